//! Opening a SQLite database, and what its errors mean to a caller.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::failure::{At, Failure, Result, STORE_CORRUPT, WRITER_BUSY};
use super::{limits, platform};

// Earlier versions can lose writes when the WAL resets.
const _: () = assert!(rusqlite::ffi::SQLITE_VERSION_NUMBER >= 3_051_003);

const DISK_FULL: &str = "disk_full";
const READ_ONLY: &str = "read_only";
const STORE_IO: &str = "store_io";

/// Whether the cause may be only that the home takes no writes.
pub fn is_unwritable(failure: &Failure) -> bool {
    [DISK_FULL, READ_ONLY, STORE_IO].iter().any(|code| failure.is(code))
}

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

/// SQLite's own handler backs off to 100 ms, which starves a process among busy ones.
fn wait_for_lock(attempt: i32) -> bool {
    const QUICK_ATTEMPTS: i32 = 20;
    thread_local!(static WAITING_SINCE: Cell<Instant> = Cell::new(Instant::now()));
    if attempt == 0 {
        WAITING_SINCE.set(Instant::now());
    }
    let pause = if attempt < QUICK_ATTEMPTS { fastrand::u64(50..300) } else { fastrand::u64(500..1500) };
    std::thread::sleep(Duration::from_micros(pause));
    WAITING_SINCE.get().elapsed() < limits::WRITE_LOCK_WAIT
}

fn open_with(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let mut db = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.busy_handler(Some(wait_for_lock))?;
    db.set_prepared_statement_cache_capacity(128);
    Ok(db)
}

pub fn has_content(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.len() > 0)
}

pub fn open(path: &Path) -> Result<Connection> {
    // SQLite would take an empty file for a new database, and delete its WAL.
    if fs::metadata(path).is_ok_and(|metadata| metadata.len() == 0) {
        return Err(damage("the file is empty"));
    }
    open_with(path, OpenFlags::SQLITE_OPEN_READ_WRITE)
}

fn open_read_only(path: &Path, options: &str) -> Result<Connection> {
    let uri = url::Url::from_file_path(path).map_err(|()| Failure::internal("a database's path is relative"))?;
    open_with(format!("{uri}?{options}").as_ref(), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
}

/// Reads the file alone, with no lock and no WAL. The caller must make sure that nobody wrote meanwhile.
pub fn open_immutable(path: &Path) -> Result<Connection> {
    open_read_only(path, "immutable=1")
}

/// Reads the file and its WAL, with no lock and no `-shm` file. The caller must make sure that nobody wrote meanwhile.
pub fn with_private_wal_index<T>(path: &Path, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    // It is never closed, since that would drop the locks of this process's other connections.
    let db = std::mem::ManuallyDrop::new(open_read_only(
        path,
        if cfg!(windows) { "vfs=win32-none" } else { "vfs=unix-none" },
    )?);
    db.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = 16")?;
    read(&db)
}

/// A database that this process's connections share by name, until the last one closes.
pub fn open_in_memory(name: &str) -> Result<Connection> {
    let db = open_with(format!("file:{name}?mode=memory&cache=shared").as_ref(), OpenFlags::default())?;
    db.pragma_update(None, "temp_store", "MEMORY")?;
    Ok(db)
}

/// Opens a database for its owner alone, creating it if it is missing.
pub fn create(path: &Path) -> Result<Connection> {
    let db = open_with(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
    platform::make_private(path).at(path)?;
    Ok(db)
}

/// The format that a database says it has.
pub fn version(db: &Connection) -> Result<u32> {
    Ok(db.prepare_cached("PRAGMA user_version")?.query_one([], |row| row.get(0))?)
}
