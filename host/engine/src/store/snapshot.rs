//! Reading a store that SQLite cannot share, or that cannot be migrated, because the home takes no writes.
//!
//! SQLite's readers need `-wal` and `-shm` files, and make them if they are missing. Without them no lock keeps a
//! writer away, so the files' sizes and times must show that none came.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::recovery::{copy_pages, with_suffix};
use super::schema;
use crate::base::failure::{Failure, Result};
use crate::base::{platform, sqlite};

pub const STORE_CHANGED: &str = "store_changed";

/// A larger store is read in place, and the read fails if a writer came meanwhile.
const COPIED_BYTES: u64 = 64 << 20;
/// Two writes this close together can leave a file with the same time.
const FILE_TIME_STEP: Duration = Duration::from_millis(20);
/// A commit becomes visible only after its sync, which is some time after the WAL was written.
const LONGEST_SYNC: Duration = Duration::from_secs(10);

#[derive(PartialEq)]
struct FileState {
    identity: u64,
    bytes: u64,
    modified: SystemTime,
}

/// What any write to the store changes.
#[derive(PartialEq)]
struct Stamp {
    main: Option<FileState>,
    wal: Option<FileState>,
}

impl Stamp {
    fn of(path: &Path) -> Self {
        let [main, wal] = ["", "-wal"].map(|suffix| {
            let file = fs::metadata(with_suffix(path, suffix)).ok().filter(|file| file.len() > 0)?;
            Some(FileState {
                identity: platform::file_identity(&file),
                bytes: file.len(),
                modified: file.modified().ok()?,
            })
        });
        Self { main, wal }
    }

    fn is_newer_than(&self, age: Duration) -> bool {
        self.main
            .iter()
            .chain(&self.wal)
            .any(|file| file.modified.elapsed().unwrap_or_else(|ahead| ahead.duration()) < age)
    }
}

/// The store at one moment, in this version's format.
pub struct Snapshot {
    path: PathBuf,
    stamp: Stamp,
    may_be_reused: bool,
    /// The name of a copy in memory, and the connection that keeps it alive. None to read the file itself.
    copy: Option<(String, Mutex<Connection>)>,
}

fn require_unchanged(path: &Path, stamp: &Stamp) -> Result {
    if Stamp::of(path) == *stamp {
        return Ok(());
    }
    let message = format!("Another process changed {} while this one, which cannot lock it, read it.", path.display());
    Err(Failure::new(STORE_CHANGED, message, "Try again."))
}

fn copy_and_migrate(source: &Connection) -> Result<(String, Mutex<Connection>)> {
    if !schema::is_dockets(source)? {
        let hint = "Make the home writable, then run `docket doctor`.";
        return Err(Failure::new("read_only", "Docket's home holds no store yet, and takes no writes.", hint));
    }
    let name = uuid::Uuid::new_v4().to_string();
    let mut copy = sqlite::open_in_memory(&name)?;
    copy_pages(source, &mut copy)?;
    schema::upgrade(&mut copy, schema::CURRENT)?;
    Ok((name, Mutex::new(copy)))
}

impl Snapshot {
    /// Of a store that SQLite can read as usual, but whose format is old.
    pub fn of_outdated(path: &Path, db: &Connection) -> Result<Arc<Self>> {
        let stamp = Stamp::of(path);
        let may_be_reused = !stamp.is_newer_than(LONGEST_SYNC);
        Ok(Arc::new(Self { path: path.into(), stamp, may_be_reused, copy: Some(copy_and_migrate(db)?) }))
    }

    /// Of a store that no process has open. It fails with `STORE_CHANGED` if one writes meanwhile.
    pub fn of_unshared(path: &Path) -> Result<Arc<Self>> {
        let stamp = Stamp::of(path);
        if stamp.is_newer_than(FILE_TIME_STEP) {
            std::thread::sleep(FILE_TIME_STEP);
            require_unchanged(path, &stamp)?;
        }
        let take = || {
            if stamp.wal.is_some() {
                return sqlite::with_private_wal_index(path, copy_and_migrate).map(Some);
            }
            let db = sqlite::open_immutable(path)?;
            let is_large = stamp.main.as_ref().is_some_and(|file| file.bytes > COPIED_BYTES);
            if is_large && schema::version(&db)? >= schema::CURRENT {
                Ok(None)
            } else {
                copy_and_migrate(&db).map(Some)
            }
        };
        let copy = take();
        // First, since a torn read can look like damage.
        require_unchanged(path, &stamp)?;
        Ok(Arc::new(Self { path: path.into(), stamp, may_be_reused: true, copy: copy? }))
    }

    pub fn is_current(&self) -> bool {
        self.may_be_reused && Stamp::of(&self.path) == self.stamp
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if let Some((name, _)) = &self.copy {
            return query(&sqlite::open_in_memory(name)?);
        }
        let outcome = sqlite::open_immutable(&self.path).and_then(|db| query(&db));
        require_unchanged(&self.path, &self.stamp).and(outcome)
    }
}
