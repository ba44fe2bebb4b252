//! What SQLite's errors mean to a caller.

use rusqlite::{Connection, ErrorCode};

use super::{Shared, schema};
use crate::failure::{Failure, STORE_CORRUPT, WRITER_BUSY};

const DISK_FULL: &str = "disk_full";
const READ_ONLY: &str = "read_only";
const STORE_IO: &str = "store_io";

pub fn damage(finding: impl ToString) -> Failure {
    Failure::new(STORE_CORRUPT, finding.to_string(), "")
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, Utf8Error};
        let (code, hint) = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => return damage(error),
            None if matches!(error, FromSqlConversionFailure(..) | InvalidColumnType(..) | Utf8Error(..)) => {
                return damage(error);
            }
            Some(ErrorCode::DatabaseBusy) => (WRITER_BUSY, "Try again in a moment."),
            Some(ErrorCode::DiskFull) => (DISK_FULL, "Free some space on that disk, then try again."),
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                (READ_ONLY, "Make Docket's home writable by this user, or pass another with --home, then try again.")
            }
            Some(ErrorCode::SystemIoFailure) => {
                (STORE_IO, "Check that its disk has space and is writable, then try again.")
            }
            _ => return Failure::internal(format_args!("database error: {error}")),
        };
        Failure::new(code, error.to_string(), hint).with("sqlite", true)
    }
}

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
