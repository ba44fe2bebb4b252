//! Rows of any table, for the jobs that move a whole store.

use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, Row, params_from_iter};

use crate::base::failure::Result;

pub struct Table {
    pub name: String,
    pub columns: Vec<String>,
    /// Its primary key's columns, if it has no rowid.
    pub key: Option<Vec<String>>,
}

/// The tables of a sound store. Full-text indexes are rebuilt rather than moved.
pub fn tables(db: &Connection) -> Result<Vec<Table>> {
    let names = |sql: &str, table: &str| -> rusqlite::Result<Vec<String>> {
        db.prepare(sql)?.query_map([table], |row| row.get(0))?.collect()
    };
    let mut listing = db.prepare("SELECT name, wr FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name")?;
    let tables = listing.query_map([], |row| {
        let (name, lacks_rowid): (String, bool) = row.try_into()?;
        let key = lacks_rowid
            .then(|| names("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", &name))
            .transpose()?;
        Ok(Table { columns: names("SELECT name FROM pragma_table_info(?)", &name)?, key, name })
    })?;
    Ok(tables.collect::<Result<_, _>>()?)
}

impl Table {
    pub fn select(&self) -> String {
        format!("SELECT {} FROM {} NOT INDEXED", self.columns.join(", "), self.name)
    }

    pub fn values(&self, row: &Row) -> rusqlite::Result<Vec<Value>> {
        (0..self.columns.len()).map(|column| row.get(column)).collect()
    }

    /// The outer error is the store's, such as a full disk; the inner one is this row's.
    pub fn insert(&self, db: &Connection, values: &[Value]) -> Result<rusqlite::Result<()>> {
        let sql = format!("INSERT INTO {} VALUES ({})", self.name, vec!["?"; self.columns.len()].join(", "));
        let is_the_rows = |error: &rusqlite::Error| {
            matches!(
                error.sqlite_error_code(),
                Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig)
            )
        };
        match db.prepare_cached(&sql)?.execute(params_from_iter(values)) {
            Err(error) if !is_the_rows(&error) => Err(error.into()),
            outcome => Ok(outcome.map(drop)),
        }
    }
}
