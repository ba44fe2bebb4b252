//! Discussions.

use rusqlite::{Row, params};

use super::{Stored, Tx, View};
use crate::base::failure::Result;
use crate::model::Message;

pub struct Posted {
    pub key: i64,
    pub id: String,
    pub at: u64,
    pub sender: String,
    pub message: Message,
}

/// Which of a record's messages to read.
#[derive(Default)]
pub struct Thread {
    pub round: Option<u32>,
    /// Only comments on lines, or only the rest.
    pub on_lines: Option<bool>,
    pub after_version: u32,
    pub through_version: Option<u32>,
    pub after_key: i64,
}

macro_rules! select_messages {
    ($condition:literal) => {
        concat!("SELECT key, id, at, sender, side, round, body, metadata, path, line FROM messages WHERE ", $condition)
    };
}

fn read(stored: &Stored, row: &Row) -> rusqlite::Result<Posted> {
    let message = Message {
        item: stored.item.id.clone(),
        side: row.get(4)?,
        round: row.get(5)?,
        body: row.get(6)?,
        metadata: row.get(7)?,
        path: row.get(8)?,
        line: row.get(9)?,
    };
    Ok(Posted { key: row.get(0)?, id: row.get(1)?, at: row.get(2)?, sender: row.get(3)?, message })
}

impl View<'_> {
    /// Oldest first.
    pub fn messages(&self, stored: &Stored, thread: &Thread, limit: usize) -> Result<Vec<Posted>> {
        self.first_rows(
            limit,
            select_messages!(
                "item = ?1 AND key > ?2 AND version > ?3 AND round = coalesce(?4, round)
                 AND version <= coalesce(?6, version) AND (?5 IS NULL OR (path IS NOT NULL) = ?5) ORDER BY key"
            ),
            params![
                stored.key,
                thread.after_key,
                thread.after_version,
                thread.round,
                thread.on_lines,
                thread.through_version
            ],
            |row| read(stored, row),
        )
    }

    pub fn message_count(&self, stored: &Stored) -> Result<u64> {
        Ok(self.row("SELECT count(*) FROM messages WHERE item = ?", [stored.key], |row| row.get(0))?.unwrap_or(0))
    }

    /// Newest first.
    pub fn last_messages(&self, stored: &Stored, limit: usize) -> Result<Vec<Posted>> {
        self.first_rows(limit, select_messages!("item = ? ORDER BY key DESC"), [stored.key], |row| read(stored, row))
    }
}

impl Tx<'_> {
    pub fn post(&self, stored: &Stored, id: &str, at: u64, sender: &str, message: &Message) -> Result {
        let Message { side, round, body, metadata, path, line, .. } = message;
        self.run(
            "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![stored.key, id, stored.item.version, at, sender, side, round, path, line, metadata, body],
        )?;
        Ok(())
    }
}
