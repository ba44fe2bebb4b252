//! What a failure means for the store as a whole.

use rusqlite::Connection;

use super::{Shared, schema};
use crate::base::failure::{Failure, STORE_CORRUPT, WRITER_BUSY};

/// What a newer Docket wrote can look like damage, and restoring a backup over it would lose writes.
pub(super) fn unless_too_new(db: &Connection, failure: Failure) -> Failure {
    let format = Some(db).filter(|_| failure.is(STORE_CORRUPT)).and_then(|db| schema::version(db).ok());
    format.and_then(|format| schema::require_known(format).err()).unwrap_or(failure)
}

impl Shared {
    /// Adds what only the store as a whole knows, and remembers damage.
    pub(super) fn explain(&self, failure: Failure) -> Failure {
        let from_sqlite = failure.data.contains_key("sqlite");
        if failure.is(STORE_CORRUPT) && failure.data.is_empty() {
            self.health.record_damage(vec![failure.message.clone()])
        } else if failure.is(WRITER_BUSY) && from_sqlite {
            self.lease.timed_out()
        } else if from_sqlite {
            // A connection that fell back to reading only would stay that way.
            self.pool.reset();
            let path = self.home.database();
            let message = format!("Cannot use the store {}: {}. Nothing was written.", path.display(), failure.message);
            Failure::new(&failure.code, message, &failure.hint)
        } else {
            failure
        }
    }
}

/// Whether the failure is the store's own, so that the transaction cannot go on.
pub fn is_fatal(failure: &Failure) -> bool {
    failure.is(STORE_CORRUPT) || failure.data.contains_key("sqlite")
}
