//! Backups: on request, before a migration, and daily.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::base::failure::{At, Failure, Result};
use crate::base::home::{Home, remove_if_present};
use crate::base::{clock, platform, sqlite};
use crate::store::{Integrity, Store};

pub(super) const DIRECTORY: &str = "backups";
pub(super) const PARTIAL: &str = ".partial-";
const DAILY: &str = "daily";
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

/// The files in one of the home's directories whose names start with `prefix`, oldest first.
pub fn listed(home: &Home, directory: &str, prefix: &str) -> Vec<(u64, PathBuf)> {
    let entries = fs::read_dir(home.join(directory)).into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut files: Vec<_> = named
        .filter_map(|entry| Some((clock::millis(entry.metadata().ok()?.modified().ok()?), entry.path())))
        .collect();
    files.sort();
    files
}

/// The backups that Docket took by itself, oldest first.
pub fn automatic(home: &Home) -> Vec<(u64, PathBuf)> {
    listed(home, DIRECTORY, "")
        .into_iter()
        .filter(|(_, path)| path.extension().is_some_and(|extension| extension == "db"))
        .collect()
}

pub(in crate::store) fn take_automatic(db: &Connection, home: &Home, kind: &str) -> Result {
    write(db, &home.directory(DIRECTORY)?.join(dated_name(kind)))?;
    listed(home, DIRECTORY, kind).iter().rev().skip(KEPT_OF_EACH_KIND).try_for_each(|(_, old)| remove_if_present(old))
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
        let copy =
            || self.shared.pool.prepare().and_then(|()| write(&sqlite::open(&self.shared.home.database())?, file));
        copy().map_err(|failure| self.shared.explain(failure))
    }

    /// Only a store that has passed its check and holds something may push out an older backup.
    pub fn back_up_if_due(&self) -> Result {
        let home = &self.shared.home;
        let is_due = || listed(home, DIRECTORY, DAILY).last().is_none_or(|(at, _)| at + clock::DAY <= clock::now());
        if !is_due() || !matches!(self.integrity(), Integrity::Ok { .. }) || self.contents()?.records == 0 {
            return Ok(());
        }
        let turn = home.lock_file("backup")?;
        if !turn.try_take()? || !is_due() {
            return Ok(());
        }
        listed(home, DIRECTORY, PARTIAL)
            .iter()
            .filter(|(at, _)| at + clock::HOUR < clock::now())
            .try_for_each(|(_, left)| remove_if_present(left))?;
        sqlite::open(&home.database())
            .and_then(|db| take_automatic(&db, home, DAILY))
            .map_err(|failure| self.shared.explain(failure))
    }
}
