//! The append-only record of every decision.

use rusqlite::{Connection, Row, params};
use serde_json::{Map, Value as Json};

use super::columns::{self, to_json};
use super::inputs::{Input, Inputs};
use super::{Stored, Touched, Tx, View};
use crate::base::failure::Result;
use crate::model::{Event, Party, Value};

/// Who and what is behind some journal rows.
pub struct Entry<'a> {
    pub at: u64,
    pub actor: &'a Party,
    pub command: &'a str,
    pub policy: &'a str,
}

pub struct Logged {
    pub key: i64,
    pub item_id: String,
    pub kind: String,
    pub at: u64,
    pub actor_name: String,
    pub name: String,
    pub label: Option<String>,
    pub old_status: Option<String>,
    pub new_status: Option<String>,
    pub details: Option<Json>,
}

/// One event of a decision, as far as a dry run compares them.
#[derive(PartialEq)]
pub struct Effect {
    pub event: String,
    pub status: Option<String>,
}

/// A past decision or refusal.
pub struct Replay {
    /// The key and the id of the record that it was about. None for a refused create.
    pub record: Option<(i64, String)>,
    pub input: Input,
    /// What it did, or the code that it was refused with.
    pub outcome: Result<Vec<Effect>, String>,
}

macro_rules! select_events {
    ($index:literal, $column:literal) => {
        select_events!($index, $column, "journal.key > ? AND event IS NOT NULL ORDER BY journal.key")
    };
    ($index:literal, $column:literal, $rest:literal) => {
        concat!(
            "SELECT journal.key, items.id, at, actor_name, event, label, old_status, new_status, details, kind
             FROM journal INDEXED BY ",
            $index,
            " CROSS JOIN items ON items.key = item CROSS JOIN lanes ON lanes.key = lane
             WHERE journal.",
            $column,
            " = ? AND ",
            $rest
        )
    };
}

fn read_event(row: &Row) -> rusqlite::Result<Logged> {
    Ok(Logged {
        key: row.get(0)?,
        item_id: row.get(1)?,
        kind: row.get(9)?,
        at: row.get(2)?,
        actor_name: row.get(3)?,
        name: row.get(4)?,
        label: row.get(5)?,
        old_status: row.get(6)?,
        new_status: row.get(7)?,
        details: row.get::<_, Option<columns::Json<_>>>(8)?.map(|json| json.0),
    })
}

fn details_json(event: &Event) -> Option<String> {
    let plain = |value: &Value| match value {
        Value::Absent => Json::Null,
        Value::Text(text) => text.as_str().into(),
        Value::Number(number) => (*number).into(),
        Value::Flag(flag) => (*flag).into(),
    };
    let details: Map<_, _> = event.details.iter().map(|detail| (detail.key.clone(), plain(&detail.value))).collect();
    (!details.is_empty()).then(|| to_json(&details))
}

pub(super) fn head(db: &Connection) -> Result<i64> {
    Ok(db.prepare_cached("SELECT coalesce(max(key), 0) FROM journal")?.query_one([], |row| row.get(0))?)
}

impl View<'_> {
    pub fn journal_head(&self) -> Result<i64> {
        head(self.db)
    }

    pub fn history(&self, stored: &Stored, after: i64, limit: usize) -> Result<Vec<Logged>> {
        self.first_rows(limit, select_events!("journal_by_item", "item"), [stored.key, after], read_event)
    }

    /// The events after the version `seen`, up to `through`, that have the detail `verdict`. Newest first.
    pub fn verdicts(&self, stored: &Stored, (seen, through): (u32, u32), limit: usize) -> Result<Vec<Logged>> {
        let sql = select_events!(
            "journal_by_item",
            "item",
            "journal.key > coalesce((SELECT key FROM journal WHERE item = ?1 AND version <= ?2 ORDER BY key DESC), 0)
             AND version <= ?3 AND details ->> 'verdict' IS NOT NULL ORDER BY journal.key DESC"
        );
        self.first_rows(limit, sql, params![stored.key, seen, through], read_event)
    }

    /// Events in every visible project, oldest first.
    pub fn events(&self, after: i64, limit: usize) -> Result<Vec<Logged>> {
        let mut events = vec![];
        for project in self.project_keys()? {
            events.extend(self.first_rows(
                limit,
                select_events!("journal_by_project", "project"),
                [project, after],
                read_event,
            )?);
        }
        events.sort_unstable_by_key(|event| event.key);
        events.truncate(limit);
        Ok(events)
    }

    /// A project's decisions, newest first. Imports and purges have no input, and are left out.
    pub fn each_decision(&self, project: i64, mut visit: impl FnMut(Replay) -> Result) -> Result {
        let mut statement = self.db.prepare(
            "SELECT at, command, event, new_status, item, input FROM journal INDEXED BY journal_by_project
             WHERE project = ? ORDER BY key DESC",
        )?;
        let (mut rows, mut inputs) = (statement.query([project])?, Inputs::new(self));
        let (mut effects, mut later, mut unfinished) = (vec![], None, None);
        while let Some(row) = rows.next()? {
            let occasion: Option<(u64, String)> = Some((row.get(0)?, row.get(1)?));
            if std::mem::replace(&mut later, occasion) != later {
                (effects, unfinished) = (vec![], None);
            }
            let (event, status, item): (Option<String>, _, i64) = (row.get(2)?, row.get(3)?, row.get(4)?);
            effects.extend(event.map(|event| Effect { event, status }));
            let found = match row.get::<_, Option<Vec<u8>>>(5)? {
                // An input that cannot be read costs only its own replay.
                Some(stored) => inputs.read(item, &stored)?.or_else(|| {
                    effects.clear();
                    None
                }),
                None => unfinished.take(),
            };
            match found {
                Some((input, 0)) => {
                    let outcome = Ok(effects.drain(..).rev().collect());
                    visit(Replay { record: self.subject_of(project, item, &input)?, input, outcome })?;
                }
                Some((input, rows_before)) => unfinished = Some((input, rows_before - 1)),
                None => {}
            }
        }
        Ok(())
    }

    /// The key and the id of the record that a decision was about, whose first row is of `item`.
    fn subject_of(&self, project: i64, item: i64, input: &Input) -> Result<Option<(i64, String)>> {
        match &input.snapshot.subject {
            Some(subject) => Ok(self.key_of(project, &subject.id)?.map(|key| (key, subject.id.clone()))),
            None => self.row("SELECT key, id FROM items WHERE key = ?", [item], |row| row.try_into()),
        }
    }

    /// The records that journal rows after `after`, up to `through`, changed.
    pub fn touched_between(&self, after: i64, through: i64) -> Result<Vec<Touched>> {
        let keys =
            self.rows("SELECT DISTINCT +item FROM journal WHERE key > ? AND key <= ?", [after, through], |row| {
                row.get(0)
            })?;
        Ok(self.items_at(keys)?.iter().map(Touched::from).collect())
    }
}

impl Tx<'_> {
    /// The key of the journal's last row.
    pub fn journal_head(&self) -> i64 {
        self.journal_head
    }

    /// `input` is from `keep_input`, for one row of each decision.
    pub fn append(&mut self, stored: &Stored, entry: &Entry, event: Option<&Event>, input: Option<Vec<u8>>) -> Result {
        self.journal_head += 1;
        self.run(
            "INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.journal_head,
                stored.project,
                stored.key,
                stored.item.version,
                entry.at,
                entry.actor.id,
                entry.actor.name,
                entry.command,
                entry.policy,
                event.map(|event| &event.name),
                event.map(|event| &event.label),
                event.map(|event| &event.old_status),
                event.map(|event| &event.new_status),
                event.and_then(details_json),
                input,
            ],
        )?;
        Ok(())
    }
}
