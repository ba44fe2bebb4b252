//! Opening the database, and the pool of read connections.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::{health, schema};
use crate::base::failure::{At, Result};
use crate::base::home::{Home, remove_if_present};
use crate::base::platform;
use crate::base::sqlite::{create, damage, has_content, open};

const IDLE_READERS: usize = 6;

pub fn make_durable(db: &Connection) -> Result {
    Ok(db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON")?)
}

pub struct Pool {
    home: Home,
    prepared: AtomicBool,
    /// Connections from an earlier epoch are closed rather than reused.
    epoch: AtomicU64,
    file: AtomicU64,
    idle: Mutex<Vec<Connection>>,
    preparing: Mutex<()>,
}

impl Pool {
    pub fn new(home: Home) -> Self {
        let (epoch, file, idle, preparing) = Default::default();
        Self { home, prepared: AtomicBool::new(false), epoch, file, idle, preparing }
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

    /// Makes sure that the store exists and has this version's tables.
    pub fn prepare(&self) -> Result {
        let _turn = self.preparing.lock();
        if self.is_prepared() {
            return Ok(());
        }
        let path = self.home.database();
        match has_content(&path).then(|| open(&path)).transpose()? {
            Some(db) if db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? && !schema::is_dockets(&db)? => {
                return Err(damage("it is some other program's database"));
            }
            Some(db) if schema::version(&db)? >= schema::CURRENT => self.keep(db, self.epoch())?,
            _ => self.set_up(&path)?,
        }
        self.file.store(self.file_identity().unwrap_or(0), Ordering::Release);
        self.prepared.store(true, Ordering::Release);
        Ok(())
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

    pub fn with_reader<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if !self.is_prepared() {
            self.prepare()?;
        }
        let epoch = self.epoch();
        let pooled = self.idle.lock().pop();
        let db = match pooled {
            Some(db) => db,
            None => {
                let db = open(&self.home.database())?;
                db.pragma_update(None, "query_only", true)?;
                db
            }
        };
        db.prepare_cached("BEGIN")?.execute([])?;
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
