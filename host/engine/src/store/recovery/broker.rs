//! Reading the Python broker's database, in any of its shapes.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::types::Value;

use super::copy_files;
use crate::base::failure::{At, Failure, Result};

/// A row whose columns are looked up by name, because older databases lack some.
pub struct Row(HashMap<String, Value>);

impl Row {
    pub fn text(&self, column: &str) -> Option<String> {
        match self.0.get(column)? {
            Value::Null => None,
            Value::Text(text) => Some(text.clone()),
            Value::Integer(number) => Some(number.to_string()),
            Value::Real(number) => Some(number.to_string()),
            Value::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into()),
        }
    }

    pub fn required(&self, column: &str) -> String {
        self.text(column).unwrap_or_default()
    }

    pub fn number(&self, column: &str) -> Option<u32> {
        self.text(column)?.parse().ok()
    }

    /// Both of the broker's time formats are in UTC.
    pub fn time(&self, column: &str) -> Result<u64> {
        let text = self.required(column);
        let parsed = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}Z").parse());
        parsed.ok().and_then(|time| u64::try_from(time.as_millisecond()).ok()).ok_or_else(|| {
            Failure::new(
                "invalid_database",
                format!("Row {} has the {column} \"{text}\", which is not a time.", self.required("id")),
                "Nothing was imported. Correct it in a copy, and import that.",
            )
        })
    }
}

pub struct Source {
    pub reviews: Vec<Row>,
    pub messages: Vec<Row>,
    pub events: Vec<Row>,
}

fn rows(db: &Connection, table: &str) -> rusqlite::Result<Vec<Row>> {
    if !db.table_exists(None, table)? {
        return Ok(vec![]);
    }
    let mut statement = db.prepare(&format!("SELECT * FROM {table} ORDER BY rowid"))?;
    let columns: Vec<String> = statement.column_names().map(String::from).collect();
    let read = |row: &rusqlite::Row| {
        columns
            .iter()
            .enumerate()
            .map(|(index, name)| Ok((name.clone(), row.get(index)?)))
            .collect::<Result<_, _>>()
            .map(Row)
    };
    statement.query_map([], read)?.collect()
}

impl Source {
    /// Reads a copy, because even opening the original would replay its WAL into it.
    pub fn read(file: &Path) -> Result<Self> {
        let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
        let copy = scratch.path().join("broker.db");
        // The WAL lies beside the file itself, not beside a link to it.
        copy_files(&crate::base::platform::canonical(file).at(file)?, &copy)?;
        let read = || {
            let db = Connection::open(&copy)?;
            db.prepare("SELECT id, status, intent, agent_type, created_at FROM reviews")?;
            Ok(Self {
                reviews: rows(&db, "reviews")?,
                messages: rows(&db, "messages")?,
                events: rows(&db, "audit_events")?,
            })
        };
        read().map_err(|error: rusqlite::Error| {
            let hint =
                "Nothing was imported. Pass codex_review_broker.sqlite3, with its -wal file beside it if it has one.";
            Failure::new(
                "invalid_database",
                format!("{} is not a readable database of the Python broker: {error}.", file.display()),
                hint,
            )
        })
    }
}
