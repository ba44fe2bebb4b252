//! The handle that every query goes through, which carries what the caller may see.

use rusqlite::{Connection, OptionalExtension, Params, Row};

use crate::base::failure::Result;

#[derive(Clone, PartialEq)]
pub enum Scope {
    Everything,
    Projects(Vec<i64>),
}

impl Scope {
    pub fn of(project: i64) -> Self {
        Self::Projects(vec![project])
    }

    pub fn includes(&self, project: i64) -> bool {
        match self {
            Self::Everything => true,
            Self::Projects(projects) => projects.contains(&project),
        }
    }
}

/// Records come only from a view, and their messages, history and diffs only from a record.
pub struct View<'a> {
    pub(super) db: &'a Connection,
    pub(super) scope: &'a Scope,
}

impl View<'_> {
    /// The same snapshot, for a caller who is known to be allowed `scope`.
    pub fn with_scope<'v>(&'v self, scope: &'v Scope) -> View<'v> {
        View { db: self.db, scope }
    }

    pub(super) fn project_keys(&self) -> Result<Vec<i64>> {
        match self.scope {
            Scope::Projects(projects) => Ok(projects.clone()),
            Scope::Everything => self.rows("SELECT key FROM projects", [], |row| row.get(0)),
        }
    }

    pub(super) fn row<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(sql)?.query_row(parameters, read).optional()?)
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(parameters, read)?.collect::<Result<_, _>>()?)
    }

    /// The first `limit` rows. A bound `LIMIT` would make SQLite plan the statement anew each time.
    pub(super) fn first_rows<T>(
        &self,
        limit: usize,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(parameters, read)?.take(limit).collect::<Result<_, _>>()?)
    }
}
