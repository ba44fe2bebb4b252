//! Records of every kind, and the rows that are derived from them.

use rusqlite::{Row, params};

use super::columns::{Json, Packed, pack, to_json};
use super::queue::barred_text;
use super::{Touched, Tx, View, schema};
use crate::base::failure::{Failure, NOT_FOUND, RECORD_UNREADABLE, Result, quoted};
use crate::model::{Body, Entry, Item, Kind, Review, Revision, Summary, Task, tidy_id};

/// A record, with its place in the store.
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

    /// For a record that was found as a review.
    pub fn review(&self) -> &Review {
        let Body::Review(review) = &self.item.body else { unreachable!("a record never changes its kind") };
        review
    }

    /// For a record that was found as a task.
    pub fn task(&self) -> &Task {
        let Body::Task(task) = &self.item.body else { unreachable!("a record never changes its kind") };
        task
    }

    /// For a record that was found in the ledger.
    pub fn entry(&self) -> &Entry {
        let Body::Entry(entry) = &self.item.body else { unreachable!("a record never changes its kind") };
        entry
    }
}

/// A row's project, and its record if that can be decoded. One that cannot is no reason to refuse the others.
fn read(row: &Row) -> rusqlite::Result<(i64, Result<Stored>)> {
    let (key, project, changed, lane) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
    let Ok(Packed(item)) = row.get(4) else {
        let message = format!("The record {} is damaged and cannot be read.", row.get::<_, String>(5)?);
        let hint = "Other records still work. Tell the human: `docket restore FILE` brings it back, and `docket repair` drops it.";
        return Ok((project, Err(Failure::new(RECORD_UNREADABLE, message, hint))));
    };
    Ok((project, Ok(Stored { key, project, changed, lane, item })))
}

/// A record as a caller names it: by its id, or by the start of that.
#[derive(Clone)]
pub struct RecordName {
    /// None for any kind.
    pub kind: Option<Kind>,
    pub text: String,
    /// Shorter text is not taken for the start of an id.
    pub shortest: usize,
}

macro_rules! select_items {
    ($condition:literal) => {
        concat!("SELECT key, project, changed, lane, body, id FROM items WHERE ", $condition)
    };
}

/// The name in `awaits` under which a caller's own reviews are listed while they wait for others.
fn as_proposer(id: &str) -> String {
    format!("proposer:{id}")
}

pub(super) fn waiting_proposers(item: &Item) -> impl Iterator<Item = String> {
    item.proposers().filter(|id| !item.standing.closed && !id.is_empty() && !item.awaits(id)).map(as_proposer)
}

/// Who has the item in their inbox, and whether as its holder.
fn inboxes(item: &Item) -> Vec<(String, bool)> {
    let holder = item.claim.as_ref().map(|claim| claim.holder.id.as_str());
    let awaited = item.standing.awaits.iter().map(|awaited| awaited.who.as_str()).filter(|who| Some(*who) != holder);
    let others = awaited.map(String::from).chain(waiting_proposers(item));
    others.map(|who| (who, false)).chain(holder.map(|who| (who.into(), true))).collect()
}

impl View<'_> {
    pub fn item(&self, id: &str) -> Result<Option<Stored>> {
        let mut found = self.rows(select_items!("id = ?"), [id], read)?;
        found.retain(|(project, _)| self.scope.includes(*project));
        if found.len() > 1 {
            return Err(Failure::new(
                "ambiguous_id",
                format!("Several projects have a record {id}."),
                "Name the project.",
            ));
        }
        self.decoded(found.pop())
    }

    pub fn item_at(&self, key: i64) -> Result<Option<Stored>> {
        self.decoded(
            self.row(select_items!("key = ?"), [key], read)?.filter(|(project, _)| self.scope.includes(*project)),
        )
    }

    /// What a newer Docket wrote is not damaged, and must not be passed over.
    fn decoded(&self, found: Option<(i64, Result<Stored>)>) -> Result<Option<Stored>> {
        let unless_too_new = |failure| schema::require_known(schema::version(self.db)?).and(Err(failure));
        found.map(|(_, stored)| stored.or_else(unless_too_new)).transpose()
    }

    /// Like `item_at`, for work on many records, which passes over one that cannot be decoded.
    pub fn readable_at(&self, key: i64) -> Result<Option<Stored>> {
        self.item_at(key).or_else(|failure| if failure.is(RECORD_UNREADABLE) { Ok(None) } else { Err(failure) })
    }

    pub fn items_at(&self, keys: impl IntoIterator<Item = i64>) -> Result<Vec<Stored>> {
        keys.into_iter().filter_map(|key| self.readable_at(key).transpose()).collect()
    }

    pub fn key_of(&self, project: i64, id: &str) -> Result<Option<i64>> {
        self.row("SELECT key FROM items WHERE id = ? AND project = ?", params![id, project], |row| row.get(0))
    }

    /// A record that cannot be decoded shows as unfinished, so that nothing goes ahead on its word.
    pub fn summary_at(&self, key: i64) -> Result<Option<Summary>> {
        if let Some(stored) = self.readable_at(key)? {
            return Ok(Some(stored.item.summary()));
        }
        let sql = "SELECT id, kind, status, created_at FROM items JOIN lanes ON lanes.key = lane WHERE items.key = ?";
        self.row(sql, [key], |row| {
            let (id, kind, status, created_at) = row.try_into()?;
            Ok(Summary { id, kind, status, created_at, closed: false, fulfilled: false, holder: None, shown: vec![] })
        })
    }

    /// The ids of the records that cannot be decoded.
    pub fn unreadable(&self) -> Result<Vec<String>> {
        let mut ids = vec![];
        self.rows(select_items!("TRUE"), [], |row| {
            ids.extend(read(row)?.1.is_err().then(|| row.get::<_, String>(5)).transpose()?);
            Ok(())
        })?;
        Ok(ids)
    }

    /// The record that a caller means, if there is one. This is the only place where a short id is resolved.
    pub fn look_up(&self, RecordName { kind, text, shortest }: &RecordName) -> Result<Option<Stored>> {
        let (text, is_wanted) = (text.trim(), |stored: &Stored| kind.is_none_or(|kind| stored.kind() == kind));
        if let Some(stored) =
            self.item(text)?.map_or_else(|| self.item(&tidy_id(text.into())), |exact| Ok(Some(exact)))?
        {
            return Ok(Some(stored).filter(is_wanted));
        }
        if text.len() < *shortest.max(&1) {
            return Ok(None);
        }
        // A ledger id is never shortened, and is in upper case.
        let sql = "SELECT id, project, kind FROM items CROSS JOIN (SELECT key AS lane, kind FROM lanes) USING (lane)
        WHERE id >= ?1 AND id < ?1 || char(1114111)";
        let mut found: Vec<(String, i64, String)> =
            self.first_rows(10_000, sql, [text.to_lowercase()], |row| row.try_into())?;
        found.retain(|(_, project, its)| self.scope.includes(*project) && kind.is_none_or(|kind| kind.name() == its));
        match &found[..] {
            [] => Ok(None),
            [(id, ..)] => self.item(id),
            several => {
                let ids: Vec<_> = several.iter().take(5).map(|(id, ..)| id.as_str()).collect();
                let message = format!("Several ids start with {}.", quoted(text));
                Err(Failure::new("ambiguous_id", message, format!("Type more of one: {}.", ids.join(", "))))
            }
        }
    }

    /// Like `look_up`, for a record that must exist. One in another project does not.
    pub fn find(&self, name: &RecordName) -> Result<Stored> {
        self.look_up(name)?.ok_or_else(|| {
            let (title, list) = match name.kind {
                Some(Kind::Review) => ("Review", "list_reviews"),
                Some(Kind::Task) => ("Task", "list_tasks"),
                Some(Kind::Entry) | None => ("Record", "find_records"),
            };
            let hint = format!("inbox and {list} show this project's. For another project, pass project.");
            Failure::new(NOT_FOUND, format!("{title} not found: {}.", quoted(&name.text)), hint)
        })
    }

    /// The newest items that `who` holds, or that await it without being held.
    pub fn inbox(&self, who: &str, held: bool, limit: usize) -> Result<Vec<Stored>> {
        self.items_at(self.inbox_keys(who, held, limit)?.into_iter().take(limit))
    }

    /// Newest first, and no more than `limit` of each project besides the oldest of each topic.
    pub(super) fn inbox_keys(&self, who: &str, held: bool, limit: usize) -> Result<Vec<i64>> {
        let mut keys: Vec<i64> = vec![];
        for project in self.project_keys()? {
            let sql = "SELECT item FROM awaits WHERE who = ? AND held = ? AND project = ? ORDER BY item DESC";
            keys.extend(self.first_rows(limit, sql, params![who, held, project], |row| row.get::<_, i64>(0))?);
        }
        if who.starts_with("role:") && !held {
            let sql = "SELECT project, min(item) FROM awaits WHERE who > ?1 || '#' AND who < ?1 || '$'
                       GROUP BY who, held, project";
            let oldest: Vec<(i64, i64)> = self.rows(sql, [who], |row| row.try_into())?;
            keys.extend(oldest.into_iter().filter(|(project, _)| self.scope.includes(*project)).map(|(_, key)| key));
        }
        keys.sort_unstable_by(|one, other| other.cmp(one));
        keys.dedup();
        Ok(keys)
    }

    /// The newest open reviews that `id` proposed, and in which the next move is someone else's.
    pub fn proposed_by(&self, id: &str, limit: usize) -> Result<Vec<Stored>> {
        self.inbox(&as_proposer(id), false, limit)
    }

    /// Items in any project that `who` holds.
    pub fn held_by(&self, who: &str, limit: usize) -> Result<Vec<Stored>> {
        self.items_at(
            self.first_rows(limit, "SELECT item FROM awaits WHERE who = ? AND held = 1", [who], |row| row.get(0))?,
        )
    }

    /// The records that anyone holds.
    pub fn claimed(&self) -> Result<Vec<Stored>> {
        self.items_at(self.rows("SELECT item FROM awaits WHERE held", [], |row| row.get(0))?)
    }

    /// The records whose `due-at` has passed.
    pub fn due(&self, now: u64, limit: usize) -> Result<Vec<Stored>> {
        self.items_at(self.first_rows(
            limit,
            "SELECT key FROM items WHERE due_at <= ? ORDER BY due_at",
            [now],
            |row| row.get(0),
        )?)
    }

    /// A review's revision by its number, or the current one.
    pub fn revision(&self, stored: &Stored, number: Option<u32>) -> Result<Revision> {
        let current = &stored.review().revision;
        let Some(number) = number.filter(|number| *number != current.number) else { return Ok(current.clone()) };
        let sql = "SELECT body FROM revisions WHERE item = ? AND number = ?";
        self.row(sql, params![stored.key, number], |row| Ok(row.get::<_, Json<_>>(0)?.0))?.ok_or_else(|| {
            let hint = format!("The current revision is {}.", current.number);
            Failure::new(NOT_FOUND, format!("Revision {number} not found."), hint)
        })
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
        let (barred, due_at) = (barred_text(standing), standing.due_at.map(|at| at.min(i64::MAX as u64)));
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
        self.update_sent(&stored)?;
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
