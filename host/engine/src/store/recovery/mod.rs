//! The ways back: backup, restore, repair, export, import and purge. All of it blocks.

pub mod backup;
pub mod broker;
mod dump;
mod purge;
mod rows;
mod salvage;

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};
use rusqlite::config::DbConfig;
pub use salvage::Salvaged;
use serde::Serialize;
use tempfile::TempDir;

use super::{Store, connection, health, schema};
use crate::base::failure::{At, Failure, Result, STORE_CORRUPT};
use crate::base::home::{LockFile, remove_if_present};
use crate::base::sqlite::damage;
use crate::base::{clock, platform, sqlite};

const STAGING: &str = "staging-";
const REPLACED: &str = "replaced";

/// A directory in the home that is removed when this is dropped, or later if the process is killed.
struct Scratch {
    directory: TempDir,
    _in_use: LockFile,
}

impl Scratch {
    fn path(&self) -> &Path {
        self.directory.path()
    }
}

/// A complete store that is to replace the live one.
pub struct Staged {
    db: Connection,
    _directory: Scratch,
}

#[derive(Default, Serialize)]
pub struct Contents {
    pub format: u32,
    pub projects: u64,
    pub records: u64,
    pub last_write: Option<String>,
}

fn contents(db: &Connection) -> Result<Contents> {
    let sql = "SELECT (SELECT count(*) FROM projects), (SELECT coalesce(sum(count), 0) FROM lanes),
                      (SELECT at FROM journal ORDER BY key DESC LIMIT 1)";
    let (projects, records, last_write): (u64, u64, Option<u64>) = db.query_one(sql, [], |row| row.try_into())?;
    Ok(Contents { format: schema::version(db)?, projects, records, last_write: last_write.map(clock::iso) })
}

impl Staged {
    pub fn contents(&self) -> Result<Contents> {
        contents(&self.db)
    }
}

pub(super) fn copy_pages(from: &Connection, to: &mut Connection) -> Result {
    // All in one step, which is one transaction: a kill leaves the destination as it was.
    match Backup::new(from, to)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(rusqlite::Error::SqliteFailure(rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_BUSY), None).into()),
    }
}

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Copies a database that this process does not have open, with its WAL.
fn copy_files(from: &Path, to: &Path) -> Result {
    for suffix in ["", "-wal"].into_iter().filter(|suffix| suffix.is_empty() || with_suffix(from, suffix).exists()) {
        let (from, to) = (with_suffix(from, suffix), with_suffix(to, suffix));
        fs::metadata(&from).at(&from)?;
        fs::copy(&from, &to)
            .and_then(|_| platform::make_private(&to))
            .and_then(|()| fs::File::options().write(true).open(&to)?.sync_all())
            .at(&to)?;
    }
    Ok(())
}

impl Store {
    fn scratch(&self) -> Result<Scratch> {
        let home = self.shared.home.directory("")?;
        let _in_use = backup::begin_copy(&self.shared.home)?;
        Ok(Scratch { directory: tempfile::Builder::new().prefix(STAGING).tempdir_in(&home).at(&home)?, _in_use })
    }

    /// An empty store of the given format.
    fn stage_empty(&self, format: u32) -> Result<Staged> {
        let directory = self.scratch()?;
        let mut db = sqlite::create(&directory.path().join("staged.db"))?;
        db.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")?;
        schema::upgrade(&mut db, format)?;
        Ok(Staged { db, _directory: directory })
    }

    /// Reads a backup and checks it, without touching it or the live store.
    pub fn stage_backup(&self, file: &Path) -> Result<Staged> {
        let unusable = |cause: &str| {
            Failure::new(
                "invalid_backup",
                format!("{} cannot be restored: {cause}.", file.display()),
                "Nothing was changed. `docket doctor` lists other backups.",
            )
        };
        if platform::canonical(file).ok()
            == Some(platform::canonical(self.shared.home.path()).unwrap_or_default().join("docket.db"))
        {
            return Err(unusable("it is the live store"));
        }
        if file.is_dir() {
            return Err(unusable("it is a directory"));
        }
        let directory = self.scratch()?;
        let copy = directory.path().join("staged.db");
        copy_files(file, &copy)?;
        let check = || {
            let mut db = sqlite::open(&copy)?;
            if !schema::is_dockets(&db).unwrap_or(false) {
                return Err(damage(
                    "it is not a Docket store (for an export or the Python broker's database, use `docket import`)",
                ));
            }
            schema::require_known(schema::version(&db)?)?;
            if let Some(finding) = health::findings(&db, true)?.first() {
                return Err(damage(format_args!("it is damaged ({finding})")));
            }
            schema::upgrade(&mut db, schema::CURRENT)?;
            Ok(db)
        };
        let db = check()
            .map_err(|failure: Failure| if failure.is(STORE_CORRUPT) { unusable(&failure.message) } else { failure })?;
        Ok(Staged { db, _directory: directory })
    }

    /// The live store's size and contents, without creating it.
    pub fn contents(&self) -> Result<Contents> {
        if !self.shared.home.database().exists() {
            return Ok(Contents::default());
        }
        self.shared.read(&super::Scope::Everything, |view| contents(view.db))
    }

    /// Keeps the live store under another name. A sound one is copied through SQLite, and a damaged
    /// one byte for byte.
    fn keep_replaced(&self) -> Result<Option<PathBuf>> {
        let live = self.shared.home.database();
        if !live.exists() {
            return Ok(None);
        }
        let kept = self.shared.home.directory(REPLACED)?.join(backup::dated_name("docket"));
        let through_sqlite = || {
            let db = sqlite::open(&live)?;
            if schema::is_dockets(&db)? && health::findings(&db, false)?.is_empty() {
                backup::write(&db, &kept)
            } else {
                Err(damage(""))
            }
        };
        match through_sqlite() {
            Err(failure) if failure.is(STORE_CORRUPT) => {
                self.shared.pool.reset();
                copy_files(&live, &kept)?;
            }
            outcome => outcome?,
        }
        Ok(Some(kept))
    }

    /// Gives a missing or emptied store a first page. Without one SQLite would delete the WAL, and
    /// running servers would go on writing to the deleted file.
    fn seed(&self, live: &Path) -> Result {
        if !live.exists() {
            ["-wal", "-shm"].into_iter().try_for_each(|suffix| remove_if_present(&with_suffix(live, suffix)))?;
        }
        let scratch = self.scratch()?;
        let blank = scratch.path().join("blank.db");
        sqlite::create(&blank)?.pragma_update(None, "journal_mode", "WAL")?;
        self.shared.pool.reset();
        copy_files(&blank, live)
    }

    /// Replaces the live store's contents, and returns where the old ones are kept.
    ///
    /// It is one transaction on the same file, so running servers see it like any other commit.
    pub fn install(&self, staged: &Staged) -> Result<Option<PathBuf>> {
        self.take_lease()?;
        let replace = || {
            // A write that began before the lease was taken ends before the copy is made.
            let path = self.shared.home.database();
            if path.exists() {
                let settled = sqlite::open(&path).and_then(|db| Ok(db.execute_batch("BEGIN IMMEDIATE; ROLLBACK")?));
                settled.or_else(|failure| if failure.is(STORE_CORRUPT) { Ok(()) } else { Err(failure) })?;
            }
            let kept = self.keep_replaced()?;
            if !sqlite::has_content(&path) {
                self.seed(&path)?;
            }
            let mut live = sqlite::create(&path)?;
            carry_over_revocations(&live, &staged.db)?;
            if connection::make_durable(&live).is_err() || !health::findings(&live, false)?.is_empty() {
                // Lets SQLite overwrite a file whose header it cannot read.
                live.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, true)?;
            }
            copy_pages(&staged.db, &mut live)?;
            live.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, false)?;
            connection::make_durable(&live)?;
            live.pragma_update(None, "journal_mode", "WAL")?;
            if let Some(finding) = health::findings(&live, false)?.first() {
                return Err(damage(finding));
            }
            live.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
            health::record_clean(&self.shared.home)?;
            Ok(kept)
        };
        let kept = replace().map_err(|failure| self.shared.explain(failure))?;
        self.shared.pool.reset();
        self.shared.health.follow_verdicts();
        Ok(kept)
    }
}

/// Going back in time must not bring a revoked token back to life.
fn carry_over_revocations(live: &Connection, staged: &Connection) -> Result {
    let revoked = || -> rusqlite::Result<Vec<(String, u64)>> {
        live.prepare("SELECT hash, revoked_at FROM tokens WHERE revoked_at IS NOT NULL")?
            .query_map([], |row| row.try_into())?
            .collect()
    };
    for (hash, at) in revoked().unwrap_or_default() {
        staged.execute("UPDATE tokens SET revoked_at = ?2 WHERE hash = ?1", rusqlite::params![hash, at])?;
    }
    // The runner's older agents are deleted with their tokens, so one that a store with agents lacks has ended.
    let names = live
        .query_one("SELECT json_group_array(name) FROM agents HAVING count(*) > 0", [], |row| row.get::<_, String>(0));
    if let Ok(names) = names {
        let sql = "UPDATE tokens SET revoked_at = coalesce(revoked_at, ?)
                   WHERE hash IN (SELECT token FROM agents WHERE name NOT IN (SELECT value FROM json_each(?)))";
        staged.execute(sql, rusqlite::params![clock::now(), names])?;
    }
    Ok(())
}
