//! What is kept about callers: tokens, working directories, idempotency keys, and what each has seen.

use std::path::PathBuf;

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, to_json};
use super::{Stored, Tx, View};
use crate::base::failure::{Failure, Result};

#[derive(Clone)]
pub struct Token {
    pub hash: String,
    pub name: String,
    pub role: String,
    /// None for every project.
    pub projects: Option<Vec<i64>>,
    pub created_at: u64,
    pub revoked_at: Option<u64>,
    /// The runner made it for an agent.
    pub is_agents: bool,
    pub worktree: Option<PathBuf>,
}

impl Token {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            hash: row.get(0)?,
            name: row.get(1)?,
            role: row.get(2)?,
            projects: row.get::<_, Option<Json<_>>>(3)?.map(|json| json.0),
            created_at: row.get(4)?,
            revoked_at: row.get(5)?,
            is_agents: row.get(6)?,
            worktree: row.get::<_, Option<String>>(7)?.map(PathBuf::from),
        })
    }
}

/// An idempotency key, with digests of it and of the request that it came with.
#[derive(Clone)]
pub struct Receipt {
    pub token: String,
    pub request: String,
    pub actor: String,
}

macro_rules! select_tokens {
    ($condition:literal) => {
        concat!(
            "SELECT tokens.*, token IS NOT NULL, worktree FROM tokens LEFT JOIN agents ON token = hash WHERE ",
            $condition
        )
    };
}

impl View<'_> {
    pub fn token(&self, hash: &str) -> Result<Option<Token>> {
        self.row(select_tokens!("hash = ?"), [hash], Token::read)
    }

    /// Those that the human made.
    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.rows(select_tokens!("token IS NULL ORDER BY created_at"), [], Token::read)
    }

    /// A connection's directory and when it was last used.
    pub fn working_directory(&self, connection: &str) -> Result<Option<(String, u64)>> {
        self.row("SELECT directory, used_at FROM connections WHERE id = ?", [connection], |row| row.try_into())
    }

    pub fn seen(&self, stored: &Stored, who: &str) -> Result<Option<u32>> {
        self.row("SELECT version FROM seen WHERE item = ? AND who = ?", params![stored.key, who], |row| row.get(0))
    }

    /// The record that this request made before. The same request from a new connection is a
    /// retry; another caller's different request under the same key is its own.
    pub fn earlier_result<T: DeserializeOwned + Clone>(
        &self,
        project: i64,
        receipt: &Receipt,
    ) -> Result<Option<(Stored, T)>> {
        let sql = "SELECT request, actor, item, reply FROM receipts WHERE project = ? AND token = ?";
        let uses =
            self.rows(sql, params![project, receipt.token], |row| <(String, String, i64, Json<T>)>::try_from(row))?;
        if let Some((.., item, Json(reply))) = uses.iter().find(|(request, ..)| *request == receipt.request) {
            return Ok(self.item_at(*item)?.map(|stored| (stored, reply.clone())));
        }
        if uses.iter().any(|(_, actor, ..)| *actor == receipt.actor) {
            return Err(Failure::new(
                "idempotency_conflict",
                "You have used this idempotency_key for a different request.",
                "Use a new key for a new request, or repeat the first one exactly.",
            ));
        }
        Ok(None)
    }
}

impl Tx<'_> {
    pub fn add_token(&self, token: &Token) -> Result {
        let projects = token.projects.as_ref().map(to_json);
        self.run(
            "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, NULL)",
            params![token.hash, token.name, token.role, projects, token.created_at],
        )
        .map(drop)
    }

    /// False if no live token has this name.
    pub fn revoke_token(&self, name: &str, now: u64) -> Result<bool> {
        Ok(self.run("UPDATE tokens SET revoked_at = ? WHERE name = ? AND revoked_at IS NULL", params![now, name])? > 0)
    }

    /// Also forgets the connections last used before `stale`.
    pub fn set_working_directory(&self, connection: &str, directory: &str, now: u64, stale: u64) -> Result {
        self.run("DELETE FROM connections WHERE used_at < ?", [stale])?;
        self.run("INSERT OR REPLACE INTO connections VALUES (?, ?, ?)", params![connection, directory, now]).map(drop)
    }

    pub fn touch_connection(&self, connection: &str, now: u64) -> Result {
        self.run("UPDATE connections SET used_at = ? WHERE id = ?", params![now, connection]).map(drop)
    }

    pub fn mark_seen(&self, item: i64, who: &str, version: u32) -> Result {
        let sql =
            "INSERT INTO seen VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET version = max(version, excluded.version)";
        self.run(sql, params![item, who, version]).map(drop)
    }

    pub fn forget_seen(&self, item: i64) -> Result {
        self.run("DELETE FROM seen WHERE item = ?", [item]).map(drop)
    }

    pub fn keep_receipt(&self, stored: &Stored, receipt: &Receipt, reply: &impl Serialize) -> Result {
        let Receipt { token, request, actor } = receipt;
        self.run(
            "INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?)",
            params![stored.project, token, request, actor, stored.key, to_json(reply)],
        )
        .map(drop)
    }
}
