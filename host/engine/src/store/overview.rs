//! What only the dashboard needs from the store: sign-ins, and a sign that anything has changed.

use rusqlite::params;

use super::{Scope, Stored, Tx, View};
use crate::base::failure::Result;

/// A sign-in link, or the browser session that it became. Only hashes of their secrets are kept.
pub struct SignIn {
    pub hash: String,
    /// The second secret, which a session needs in order to act. None for a link.
    pub key: Option<String>,
    /// The hash of the token that it was made with, if any.
    pub token: Option<String>,
    pub expires_at: u64,
}

/// A record's change of status.
pub struct Move {
    pub item: i64,
    pub kind: String,
    pub at: u64,
    pub event: String,
    pub from: Option<String>,
    pub to: String,
}

impl View<'_> {
    /// Newest first.
    pub fn latest_moves(&self, limit: usize) -> Result<Vec<Move>> {
        let (source, project) = match self.scope {
            Scope::Projects(projects) if projects.len() == 1 => {
                ("INDEXED BY journal_by_project", format!("journal.project = {}", projects[0]))
            }
            Scope::Projects(projects) => (
                "NOT INDEXED",
                format!("journal.project IN ({})", projects.iter().map(i64::to_string).collect::<Vec<_>>().join(", ")),
            ),
            Scope::Everything => ("NOT INDEXED", "TRUE".into()),
        };
        let sql = format!(
            "SELECT item, kind, at, event, old_status, new_status FROM journal {source}
             CROSS JOIN items ON items.key = item CROSS JOIN lanes ON lanes.key = lane
             WHERE {project} AND new_status IS NOT NULL AND new_status IS NOT old_status ORDER BY journal.key DESC"
        );
        self.first_rows(limit, &sql, [], |row| {
            let (item, kind, at, event, from, to) = row.try_into()?;
            Ok(Move { item, kind, at, event, from, to })
        })
    }

    /// How many records await `who`, counted no further than `limit` in each project.
    pub fn inbox_size(&self, who: &str, limit: usize) -> Result<usize> {
        Ok(self.inbox_keys(who, false, limit)?.len())
    }

    pub fn sign_in(&self, hash: &str, now: u64) -> Result<Option<SignIn>> {
        self.row(
            "SELECT key, token, expires_at FROM sign_ins WHERE hash = ? AND expires_at > ?",
            params![hash, now],
            |row| {
                let (key, token, expires_at) = row.try_into()?;
                Ok(SignIn { hash: hash.into(), key, token, expires_at })
            },
        )
    }

    /// Differs whenever a page of the visible projects may.
    pub fn pulse(&self) -> Result<String> {
        let mut latest = 0;
        for project in self.project_keys()? {
            let sql = "SELECT max(key) FROM journal INDEXED BY journal_by_project WHERE project = ?";
            latest = latest.max(self.row(sql, [project], |row| row.get::<_, Option<i64>>(0))?.flatten().unwrap_or(0));
        }
        let sql = "SELECT concat_ws('.', ?, (SELECT max(key) FROM refusals), (SELECT max(key) FROM regimes), (SELECT count(*) FROM projects))";
        Ok(self.row(sql, [latest], |row| row.get(0))?.unwrap_or_default())
    }

    /// Records that are held under a running lease.
    pub fn leased(&self, limit: usize) -> Result<Vec<Stored>> {
        let held: Vec<(i64, i64)> =
            self.rows("SELECT key, project FROM items WHERE due_at IS NOT NULL", [], |row| row.try_into())?;
        self.items_at(
            held.into_iter().filter(|(_, project)| self.scope.includes(*project)).map(|(key, _)| key).take(limit),
        )
    }
}

impl Tx<'_> {
    pub fn add_sign_in(&self, SignIn { hash, key, token, expires_at }: &SignIn, now: u64) -> Result {
        self.run("DELETE FROM sign_ins WHERE expires_at <= ?", [now])?;
        self.run("INSERT INTO sign_ins VALUES (?, ?, ?, ?)", params![hash, key, token, expires_at]).map(drop)
    }

    pub fn end_sign_in(&self, hash: &str) -> Result {
        self.run("DELETE FROM sign_ins WHERE hash = ?", [hash]).map(drop)
    }
}
