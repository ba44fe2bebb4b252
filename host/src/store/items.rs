//! Records of every kind, and the rows that are derived from them.

use rusqlite::{Row, params};

use super::columns::{Json, Packed, pack, to_json};
use super::{Scope, Touched, Tx, View};
use crate::failure::{Failure, Result};
use crate::policy::types::{Body, Item, Revision};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Review,
    Task,
    Entry,
}

impl Kind {
    pub fn of(item: &Item) -> Self {
        match item.body {
            Body::Review(_) => Self::Review,
            Body::Task(_) => Self::Task,
            Body::Entry(_) => Self::Entry,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::Task => "task",
            Self::Entry => "record",
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct Stored {
    pub key: i64,
    pub project: i64,
    /// The journal row of its latest event.
    pub changed: i64,
    pub item: Item,
    pub(super) lane: i64,
}

impl Stored {
    pub fn kind(&self) -> Kind {
        Kind::of(&self.item)
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let Packed(item) = row.get(4)?;
        Ok(Self { key: row.get(0)?, project: row.get(1)?, changed: row.get(2)?, lane: row.get(3)?, item })
    }
}

macro_rules! select_items {
    ($condition:literal) => {
        concat!("SELECT key, project, changed, lane, body FROM items WHERE ", $condition)
    };
}

/// Who has the item in their inbox, and whether as its holder.
fn inboxes(item: &Item) -> Vec<(&str, bool)> {
    let holder = item.claim.as_ref().map(|claim| claim.holder.id.as_str());
    let awaited = item.standing.awaits.iter().map(|awaited| awaited.who.as_str()).filter(|who| Some(*who) != holder);
    awaited.map(|who| (who, false)).chain(holder.map(|who| (who, true))).collect()
}

/// Each id between line ends, so that `instr` matches whole ids.
pub(super) fn barred_text<'a>(ids: impl IntoIterator<Item = &'a String>) -> String {
    ids.into_iter().flat_map(|id| ["\n", id, "\n"]).collect()
}

impl View<'_> {
    pub fn item(&self, id: &str) -> Result<Option<Stored>> {
        if let Scope::Projects(projects) = self.scope
            && let [project] = projects[..]
        {
            return self.row(select_items!("id = ? AND project = ?"), params![id, project], Stored::read);
        }
        let mut found = self.rows(select_items!("id = ?"), [id], Stored::read)?;
        found.retain(|stored| self.scope.includes(stored.project));
        if found.len() > 1 {
            return Err(Failure::new(
                "ambiguous_id",
                format!("Several projects have a record {id}."),
                "Name the project.",
            ));
        }
        Ok(found.pop())
    }

    pub fn item_at(&self, key: i64) -> Result<Option<Stored>> {
        Ok(self
            .row(select_items!("key = ?"), [key], Stored::read)?
            .filter(|stored| self.scope.includes(stored.project)))
    }

    pub(super) fn items_at(&self, keys: impl IntoIterator<Item = i64>) -> Result<Vec<Stored>> {
        keys.into_iter().filter_map(|key| self.item_at(key).transpose()).collect()
    }

    /// Up to `limit` ids that start with `prefix`.
    pub fn ids_from(&self, prefix: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT id, project FROM items WHERE id >= ?1 AND id < ?1 || char(1114111)";
        let found: Vec<(String, i64)> = self.first_rows(10_000, sql, [prefix], |row| row.try_into())?;
        Ok(found
            .into_iter()
            .filter(|(_, project)| self.scope.includes(*project))
            .map(|(id, _)| id)
            .take(limit)
            .collect())
    }

    /// The newest items that `who` holds, or that await it without being held.
    pub fn inbox(&self, who: &str, held: bool, limit: usize) -> Result<Vec<Stored>> {
        let mut keys: Vec<i64> = vec![];
        for project in self.project_keys()? {
            let sql = "SELECT item FROM awaits WHERE who = ? AND held = ? AND project = ? ORDER BY item DESC";
            keys.extend(self.first_rows(limit, sql, params![who, held, project], |row| row.get::<_, i64>(0))?);
        }
        keys.sort_unstable_by(|one, other| other.cmp(one));
        self.items_at(keys.into_iter().take(limit))
    }

    /// Items in any project that `who` holds.
    pub fn held_by(&self, who: &str, limit: usize) -> Result<Vec<Stored>> {
        self.items_at(
            self.first_rows(limit, "SELECT item FROM awaits WHERE who = ? AND held = 1", [who], |row| row.get(0))?,
        )
    }

    pub fn due(&self, now: u64, limit: usize) -> Result<Vec<i64>> {
        self.first_rows(limit, "SELECT key FROM items WHERE due_at <= ? ORDER BY due_at", [now], |row| row.get(0))
    }

    pub fn old_revision(&self, stored: &Stored, number: u32) -> Result<Option<Revision>> {
        let sql = "SELECT body FROM revisions WHERE item = ? AND number = ?";
        self.row(sql, params![stored.key, number], |row| Ok(row.get::<_, Json<_>>(0)?.0))
    }

    /// The revision that was current at `version`, if it has been replaced since.
    pub fn revision_replaced_after(&self, stored: &Stored, version: u32) -> Result<Option<u32>> {
        let sql = "SELECT number FROM revisions WHERE item = ? AND until > ? ORDER BY number";
        self.row(sql, params![stored.key, version], |row| row.get(0))
    }
}

impl Tx<'_> {
    /// Writes a record over `old`, or as a new one. `changed` is the journal row of its latest event.
    pub fn put(&mut self, project: i64, old: Option<&Stored>, item: Item, changed: i64) -> Result<Stored> {
        let lane = self.move_to_lane(project, old, &item)?;
        let (standing, body) = (&item.standing, pack(&item));
        let (barred, due_at) = (barred_text(&standing.barred), standing.due_at.map(|at| at.min(i64::MAX as u64)));
        let locks = Some(&standing.locks).filter(|locks| !locks.is_empty()).map(to_json);
        let key = if let Some(old) = old {
            self.run(
                "UPDATE items SET lane = ?, rank = ?, updated_at = ?, due_at = ?, changed = ?, barred = ?, locks = ?, body = ? WHERE key = ?",
                params![lane, standing.rank, item.updated_at, due_at, changed, barred, locks, body, old.key],
            )?;
            self.archive_revision(old, &item)?;
            old.key
        } else {
            let issue_number = if let Body::Task(task) = &item.body { task.issue_number } else { None };
            self.run(
"INSERT INTO items (id, project, lane, rank, created_at, updated_at, due_at, changed, barred, locks, issue_number, body)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    item.id,
                    project,
                    lane,
                    standing.rank,
                    item.created_at,
                    item.updated_at,
                    due_at,
                    changed, barred, locks, issue_number, body],
            )?;
            self.db.last_insert_rowid()
        };
        let stored = Stored { key, project, changed, item, lane };
        self.update_inboxes(old, &stored)?;
        self.update_relations(old, &stored)?;
        self.update_ledger(old, &stored)?;
        self.update_review_paths(old, &stored)?;
        self.touched.push(Touched::from(&stored));
        Ok(stored)
    }

    /// Rebuilds a record's derived rows, which must be absent.
    pub(super) fn reindex(&self, key: i64, project: i64, item: Item) -> Result {
        let lane = self.move_to_lane(project, None, &item)?;
        self.run("UPDATE items SET project = ?, lane = ? WHERE key = ?", [project, lane, key])?;
        let stored = Stored { key, project, changed: 0, item, lane };
        self.update_inboxes(None, &stored)?;
        self.update_ledger(None, &stored)?;
        self.update_review_paths(None, &stored)?;
        self.update_relations(None, &stored)
    }

    fn update_inboxes(&self, old: Option<&Stored>, new: &Stored) -> Result {
        let (before, after) = (old.map(|old| inboxes(&old.item)).unwrap_or_default(), inboxes(&new.item));
        for (who, held) in before.iter().filter(|entry| !after.contains(entry)) {
            self.run(
                "DELETE FROM awaits WHERE who = ? AND held = ? AND project = ? AND item = ?",
                params![who, held, new.project, new.key],
            )?;
        }
        for (who, held) in after.iter().filter(|entry| !before.contains(entry)) {
            self.run("INSERT OR IGNORE INTO awaits VALUES (?, ?, ?, ?)", params![who, held, new.project, new.key])?;
        }
        Ok(())
    }

    fn archive_revision(&self, old: &Stored, new: &Item) -> Result {
        let (Body::Review(before), Body::Review(after)) = (&old.item.body, &new.body) else { return Ok(()) };
        if before.revision.number != after.revision.number {
            let revision = &before.revision;
            self.run(
                "INSERT OR IGNORE INTO revisions VALUES (?, ?, ?, ?)",
                params![old.key, revision.number, new.version, to_json(revision)],
            )?;
        }
        Ok(())
    }
}
