//! How records bear on one another: who watches whom, and who holds which paths.

use std::collections::BTreeSet;
use std::ops::Bound;

use rusqlite::params;

use super::columns::{Json, pack};
use super::{Scope, Stored, Tx, View};
use crate::base::failure::Result;
use crate::base::{digest, limits};
use crate::model::{Item, Kind, Summary};

/// The locks of one project's claimed records.
#[derive(Default)]
pub struct HeldPaths(BTreeSet<(String, i64)>);

impl HeldPaths {
    /// A record other than `asking` that holds one of `paths`, a directory above one, or a path below one.
    pub fn rival(&self, paths: &[String], asking: i64) -> Option<i64> {
        let from = |path: &str| self.0.range((Bound::Included((path.to_owned(), i64::MIN)), Bound::Unbounded));
        paths.iter().find_map(|path| {
            let inside = if path.is_empty() { String::new() } else { format!("{path}/") };
            let below = from(&inside).take_while(|(held, _)| held.starts_with(&inside));
            let ancestors = path.match_indices('/').map(|(end, _)| &path[..end]).chain(["", path]);
            let above = ancestors.flat_map(|ancestor| from(ancestor).take_while(move |(held, _)| held == ancestor));
            below.chain(above).map(|(_, item)| *item).find(|item| *item != asking)
        })
    }
}

fn held_locks(item: &Item) -> &[String] {
    if item.claim.is_some() { &item.standing.locks } else { &[] }
}

/// Equal for ledger records that look the same to those that they inform. 0 for a record that is like no other.
pub(super) fn likeness(item: &Item) -> i64 {
    if Kind::of(item) != Kind::Entry || item.standing.informs.is_empty() {
        return 0;
    }
    digest::number(pack(&Summary { id: String::new(), created_at: 0, ..item.summary() }))
}

impl View<'_> {
    pub fn held_paths(&self, project: i64) -> Result<HeldPaths> {
        let held = self.rows("SELECT item, paths FROM locks WHERE project = ?", [project], |row| {
            <(i64, Json<Vec<String>>)>::try_from(row)
        })?;
        Ok(HeldPaths(
            held.into_iter().flat_map(|(item, Json(paths))| paths.into_iter().map(move |path| (path, item))).collect(),
        ))
    }

    /// The keys of the records that this one's decisions see, oldest first. Of those that are alike, only the newest.
    pub fn watched(&self, stored: &Stored) -> Result<Vec<i64>> {
        let (mut keys, mut done) = (vec![], -1);
        let next = "SELECT likeness FROM links WHERE item = ? AND likeness > ? ORDER BY likeness";
        while let Some(likeness) = self.row(next, [stored.key, done], |row| row.get(0))? {
            let limit = if likeness == 0 { usize::MAX } else { limits::ALIKE_RECORDS_SEEN };
            let sql = "SELECT watched FROM links INDEXED BY links_by_likeness WHERE item = ? AND likeness = ?
                       ORDER BY watched DESC";
            keys.extend(self.first_rows(limit, sql, [stored.key, likeness], |row| row.get::<_, i64>(0))?);
            done = likeness;
        }
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }

    /// The keys of the records whose decisions see this one.
    pub fn watchers(&self, stored: &Stored) -> Result<Vec<i64>> {
        self.rows("SELECT DISTINCT item FROM links WHERE watched = ? ORDER BY item", [stored.key], |row| row.get(0))
    }

    /// The newest records that this one watches or is watched by.
    pub fn neighbours(&self, stored: &Stored, limit: usize) -> Result<Vec<Stored>> {
        let sql =
            "SELECT watched FROM links WHERE item = ?1 UNION SELECT item FROM links WHERE watched = ?1 ORDER BY 1 DESC";
        self.items_at(self.first_rows(limit, sql, [stored.key], |row| row.get(0))?)
    }

    pub fn tasks_for_issue(&self, issue_number: u32) -> Result<Vec<Stored>> {
        let mut keys = vec![];
        for project in self.project_keys()? {
            let sql = "SELECT key FROM items WHERE project = ? AND issue_number = ? ORDER BY key DESC";
            keys.extend(self.rows(sql, params![project, issue_number], |row| row.get::<_, i64>(0))?);
        }
        self.items_at(keys)
    }
}

impl Tx<'_> {
    /// Ties a record to those that it names and that have arrived since it was written.
    pub fn relink(&self, stored: &Stored) -> Result {
        self.update_relations(None, stored)
    }

    pub(super) fn update_relations(&self, old: Option<&Stored>, new: &Stored) -> Result {
        let locks = held_locks(&new.item);
        if locks != old.map_or(&[][..], |old| held_locks(&old.item)) {
            self.run("DELETE FROM locks WHERE project = ? AND item = ?", [new.project, new.key])?;
            if !locks.is_empty() {
                self.run(
                    "INSERT INTO locks VALUES (?, ?, ?)",
                    params![new.project, new.key, super::columns::to_json(&locks)],
                )?;
            }
        }
        let (before, after) = (old.map(|old| &old.item.standing), &new.item.standing);
        let directions = [
            (before.map(|before| &before.watches), &after.watches, false),
            (before.map(|before| &before.informs), &after.informs, true),
        ];
        let likeness = likeness(&new.item);
        if old.is_some_and(|old| self::likeness(&old.item) != likeness) {
            self.run("UPDATE links SET likeness = ? WHERE watched = ? AND informs", [likeness, new.key])?;
        }
        for (before, after, informs) in directions.into_iter().filter(|(before, after, _)| *before != Some(after)) {
            let (before, after) = (BTreeSet::from_iter(before.into_iter().flatten()), BTreeSet::from_iter(after));
            // All of `after`, as a record that was missing the last time may be there now.
            for id in before.union(&after) {
                let Some(other) = self.view(&Scope::Everything).key_of(new.project, id)? else { continue };
                let (item, watched, likeness) = if informs { (other, new.key, likeness) } else { (new.key, other, 0) };
                if after.contains(id) {
                    self.run(
                        "INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?)",
                        params![item, watched, informs, likeness],
                    )?;
                } else {
                    let sql = "DELETE FROM links WHERE item = ? AND watched = ? AND informs = ?";
                    self.run(sql, params![item, watched, informs])?;
                }
            }
        }
        Ok(())
    }
}
