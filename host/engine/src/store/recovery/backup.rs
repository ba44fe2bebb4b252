//! Backups: on request, before a migration, and daily.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::Connection;

use super::{REPLACED, STAGING};
use crate::base::failure::{At, Failure, Result};
use crate::base::home::{Home, LockFile, remove_if_present};
use crate::base::{clock, platform, sqlite};
use crate::store::snapshot::STORE_CHANGED;
use crate::store::{Integrity, Store};

const DIRECTORY: &str = "backups";
pub(super) const PARTIAL: &str = ".partial-";
const DAILY: &str = "daily";
/// Shared by whoever has an unfinished copy of the store in the home.
const COPYING: &str = "copying";
const KEPT_OF_EACH_KIND: usize = 3;

pub fn dated_name(kind: &str) -> String {
    format!("{kind}-{}.db", clock::iso(clock::now()).replace([':', '-'], ""))
}

/// Writes a compact copy of one snapshot. The file appears whole or not at all.
pub(in crate::store) fn write(db: &Connection, file: &Path) -> Result {
    let directory = file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(directory).at(file)?;
    db.execute("VACUUM INTO ?", [std::path::absolute(draft.path()).at(file)?.to_string_lossy()]).map_err(|error| {
        match Failure::from(error) {
            failure if failure.data.is_empty() => failure,
            failure => Failure::new(
                &failure.code,
                format!("Cannot write {}: {}.", file.display(), failure.message),
                &failure.hint,
            ),
        }
    })?;
    draft.as_file().sync_all().at(file)?;
    draft.persist_noclobber(file).map_err(|failed| failed.error).at(file)?;
    platform::sync_directory(directory).at(directory)
}

/// The backups that Docket took by itself, oldest first.
pub fn automatic(home: &Home) -> Vec<(u64, PathBuf)> {
    home.listed(DIRECTORY, "")
        .into_iter()
        .filter(|(_, path)| path.extension().is_some_and(|extension| extension == "db"))
        .collect()
}

fn unfinished(home: &Home) -> Vec<(u64, PathBuf)> {
    [(DIRECTORY, PARTIAL), (REPLACED, PARTIAL), ("", STAGING)]
        .map(|(place, prefix)| home.listed(place, prefix))
        .concat()
}

/// The lock shows that nobody is at work on them.
fn remove_unfinished_under(home: &Home, _nobody_copies: &LockFile) -> Result {
    unfinished(home).iter().try_for_each(|(_, path)| {
        if path.is_dir() { fs::remove_dir_all(path).at(path) } else { remove_if_present(path) }
    })
}

/// Removes what a killed backup, restore, repair or import left, unless one is under way.
pub fn remove_unfinished(home: &Home) -> Result {
    if unfinished(home).is_empty() {
        return Ok(());
    }
    let lock = home.lock_file(COPYING)?;
    if lock.try_take()? { remove_unfinished_under(home, &lock) } else { Ok(()) }
}

/// Waits for the copies that are under way, and removes those that were never finished. No other
/// starts while the locks are held.
pub(super) fn stop_copying(home: &Home) -> Result<[LockFile; 2]> {
    let locks = [home.lock_file("backup")?.wait()?, home.lock_file(COPYING)?.wait()?];
    remove_unfinished_under(home, &locks[1]).map(|()| locks)
}

/// Makes room for a copy of the store, and keeps it from being taken for an unfinished one while the lock is held.
pub(super) fn begin_copy(home: &Home) -> Result<LockFile> {
    if let Err(failure) = remove_unfinished(home) {
        tracing::warn!("an unfinished copy of the store stays: {failure}");
    }
    home.lock_file(COPYING)?.wait_shared()
}

/// After the clock is set back, earlier backups would pass for newer than the next. This keeps their order.
fn date_in_the_past(backups: &[(u64, PathBuf)]) -> Result {
    let ahead = backups.iter().rev().filter(|(at, _)| *at > clock::now());
    ahead.zip(1..).try_for_each(|((_, path), seconds)| {
        let time = SystemTime::now() - Duration::from_secs(seconds);
        fs::File::options().write(true).open(path).and_then(|file| file.set_modified(time)).at(path)
    })
}

pub(in crate::store) fn take_automatic(db: &Connection, home: &Home, kind: &str) -> Result {
    let (_copying, earlier) = (begin_copy(home)?, home.listed(DIRECTORY, kind));
    write(db, &home.directory(DIRECTORY)?.join(dated_name(kind)))?;
    let (old, kept) = earlier.split_at(earlier.len().saturating_sub(KEPT_OF_EACH_KIND - 1));
    old.iter().try_for_each(|(_, old)| remove_if_present(old))?;
    date_in_the_past(kept)
}

impl Store {
    pub fn back_up(&self, file: &Path) -> Result {
        if file.exists() {
            return Err(Failure::new(
                "file_exists",
                format!("{} exists already.", file.display()),
                "Choose a new name. Docket overwrites no backup.",
            ));
        }
        self.require_sound()?;
        // A home that takes no lock is not tidied either.
        let _copying = begin_copy(&self.shared.home);
        let copied = self.shared.pool.with_new_reader(|db| write(db, file));
        if copied.as_ref().is_err_and(|failure| failure.is(STORE_CHANGED)) {
            remove_if_present(file)?;
        }
        copied.map_err(|failure| self.shared.explain(failure))
    }

    /// Only a store that has passed its check and holds something may push out an older backup.
    pub fn back_up_if_due(&self) -> Result {
        let home = &self.shared.home;
        let is_due =
            || home.listed(DIRECTORY, DAILY).last().is_none_or(|(at, _)| !clock::is_within_last(clock::DAY, *at));
        if !is_due() || !matches!(self.integrity(), Integrity::Ok { .. }) || self.contents()?.records == 0 {
            return Ok(());
        }
        let turn = home.lock_file("backup")?;
        if !turn.try_take()? || !is_due() {
            return Ok(());
        }
        sqlite::open(&home.database())
            .and_then(|db| take_automatic(&db, home, DAILY))
            .map_err(|failure| self.shared.explain(failure))
    }
}
