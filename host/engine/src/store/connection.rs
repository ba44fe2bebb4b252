//! Opening the database, and the pool of read connections.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use rusqlite::Connection;

use super::snapshot::{STORE_CHANGED, Snapshot};
use super::{Store, health, schema};
use crate::base::failure::{At, Result};
use crate::base::home::{Home, remove_if_present};
use crate::base::sqlite::{create, damage, has_content, is_unwritable, open};
use crate::base::{limits, platform};

const IDLE_READERS: usize = 6;

pub fn make_durable(db: &Connection) -> Result {
    Ok(db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON")?)
}

enum Source {
    Live(Connection),
    Snapshot(Arc<Snapshot>),
}

pub struct Pool {
    home: Home,
    prepared: AtomicBool,
    /// Connections from an earlier epoch are closed rather than reused.
    epoch: AtomicU64,
    file: AtomicU64,
    idle: Mutex<Vec<Connection>>,
    preparing: Mutex<()>,
    /// The last that was needed, while the home takes no writes.
    snapshot: Mutex<Option<Arc<Snapshot>>>,
}

impl Pool {
    pub fn new(home: Home) -> Self {
        let (epoch, file, idle, preparing, snapshot) = Default::default();
        Self { home, prepared: AtomicBool::new(false), epoch, file, idle, preparing, snapshot }
    }

    pub fn is_prepared(&self) -> bool {
        self.prepared.load(Ordering::Acquire)
    }

    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    fn file_identity(&self) -> Option<u64> {
        fs::metadata(self.home.database())
            .ok()
            .filter(|metadata| metadata.len() > 0)
            .map(|metadata| platform::file_identity(&metadata))
    }

    /// Makes sure that the store exists and has this version's tables, as far as the home can be written.
    pub fn prepare(&self) -> Result {
        let _turn = self.preparing.lock();
        if self.is_prepared() {
            return Ok(());
        }
        let path = self.home.database();
        match self.bring_up_to_date(&path) {
            // Reads make do with a snapshot, and each write tries again.
            Err(failure) if is_unwritable(&failure) && has_content(&path) => {}
            outcome => outcome?,
        }
        self.file.store(self.file_identity().unwrap_or(0), Ordering::Release);
        self.prepared.store(true, Ordering::Release);
        Ok(())
    }

    fn bring_up_to_date(&self, path: &Path) -> Result {
        match has_content(path).then(|| open(path)).transpose()? {
            Some(db) if db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? && !schema::is_dockets(&db)? => {
                Err(damage("it is some other program's database"))
            }
            Some(db) if schema::version(&db)? >= schema::CURRENT => self.keep(db, self.epoch()),
            _ => self.set_up(path),
        }
    }

    /// Under a lock of our own, because the busy handler does not cover the switch to WAL.
    fn set_up(&self, path: &Path) -> Result {
        let _turn = self.home.lock_file("setup")?.wait()?;
        if !path.exists() {
            health::forget(&self.home)?;
            remove_if_present(&self.home.join("docket.db-shm"))?;
        } else if health::was_ever_checked(&self.home) && schema::version(&open(path)?)? == 0 {
            return Err(damage("it holds nothing, but has been used before"));
        }
        let mut db = create(path)?;
        db.pragma_update(None, "journal_mode", "WAL")?;
        make_durable(&db)?;
        schema::migrate(&mut db, &self.home)?;
        platform::sync_directory(self.home.path()).at(self.home.path())?;
        self.keep(db, self.epoch())
    }

    fn keep(&self, db: Connection, epoch: u64) -> Result {
        db.pragma_update(None, "query_only", true)?;
        self.give_back(db, epoch);
        Ok(())
    }

    fn give_back(&self, db: Connection, epoch: u64) {
        // One that fell back to reading only would keep this process's view of the WAL that way.
        let is_writable = db.is_readonly(rusqlite::MAIN_DB) == Ok(false);
        let mut idle = self.idle.lock();
        if is_writable && epoch == self.epoch() && idle.len() < IDLE_READERS {
            idle.push(db);
        }
    }

    /// A new connection within a read transaction, or a snapshot where none can be had.
    fn try_source(&self) -> Result<Source> {
        let path = self.home.database();
        let live = open(&path).and_then(|db| {
            db.execute_batch("BEGIN")?;
            Ok((schema::version(&db)?, db))
        });
        let outdated = match live {
            Ok((format, db)) if format >= schema::CURRENT || format == 0 => {
                self.snapshot.lock().take();
                return Ok(Source::Live(db));
            }
            Ok((_, db)) => Some(db),
            Err(failure) if is_unwritable(&failure) && has_content(&path) => None,
            Err(failure) => return Err(failure),
        };
        let mut last = self.snapshot.lock();
        let snapshot = match (last.take().filter(|last| last.is_current()), outdated) {
            (Some(current), _) => current,
            (None, Some(db)) => {
                db.execute_batch("ROLLBACK")?;
                Snapshot::of_outdated(&path, &db)?
            }
            (None, None) => Snapshot::of_unshared(&path)?,
        };
        Ok(Source::Snapshot(last.insert(snapshot).clone()))
    }

    fn source(&self) -> Result<Source> {
        let began = Instant::now();
        loop {
            match self.try_source() {
                Err(failure) if failure.is(STORE_CHANGED) && began.elapsed() < limits::WRITE_LOCK_WAIT => {}
                source => return source,
            }
        }
    }

    /// Reads through a connection that has cached nothing and is in no transaction.
    pub fn with_new_reader<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.prepare()?;
        match self.source()? {
            Source::Live(db) => {
                db.execute_batch("ROLLBACK")?;
                query(&db)
            }
            Source::Snapshot(snapshot) => snapshot.read(query),
        }
    }

    pub fn with_reader<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if !self.is_prepared() {
            self.prepare()?;
        }
        let epoch = self.epoch();
        let pooled = self.idle.lock().pop();
        let db = match pooled {
            Some(db) => {
                db.prepare_cached("BEGIN")?.execute([])?;
                db
            }
            None => match self.source()? {
                Source::Live(db) => {
                    db.pragma_update(None, "query_only", true)?;
                    db
                }
                Source::Snapshot(snapshot) => return snapshot.read(query),
            },
        };
        let outcome = query(&db);
        // After some errors SQLite has ended the transaction itself.
        if db.is_autocommit() || db.prepare_cached("ROLLBACK").and_then(|mut end| end.execute([])).is_ok() {
            self.give_back(db, epoch);
        }
        outcome
    }

    pub fn open_writer(&self) -> Result<Connection> {
        self.prepare()?;
        let db = open(&self.home.database())?;
        if schema::version(&db)? < schema::CURRENT {
            self.bring_up_to_date(&self.home.database())?;
        }
        make_durable(&db)?;
        db.execute_batch(
            "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16000;
             PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432",
        )?;
        Ok(db)
    }

    pub fn close_idle(&self) {
        drop(std::mem::take(&mut *self.idle.lock()));
    }

    /// Makes every later use open the store afresh.
    pub fn reset(&self) {
        self.prepared.store(false, Ordering::Release);
        self.epoch.fetch_add(1, Ordering::AcqRel);
        self.close_idle();
    }

    /// Writes to a file that has been deleted, emptied or replaced would be acknowledged and lost.
    pub fn follow_replacement(&self) {
        if self.is_prepared() && self.file_identity() != Some(self.file.load(Ordering::Acquire)) {
            tracing::warn!("the store's file was replaced; opening it again");
            self.reset();
        }
    }
}

impl Store {
    /// Fails if the home takes no writes now.
    pub fn require_writable(&self) -> Result {
        let shared = &self.shared;
        shared.home.require_writable()?;
        shared
            .pool
            .open_writer()
            .and_then(|db| {
                if db.is_readonly(rusqlite::MAIN_DB)? {
                    let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_READONLY);
                    return Err(rusqlite::Error::SqliteFailure(code, Some("it is read-only".into())).into());
                }
                Ok(())
            })
            .map_err(|failure| shared.explain(failure))
    }
}
