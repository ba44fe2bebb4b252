//! The policy and settings in force in each project.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::columns::{Json, to_json};
use super::errors::damage;
use super::{Scope, Tx, View};
use crate::failure::Result;
use crate::policy::types::Attribute;

#[derive(Clone, Default, PartialEq)]
pub struct Regime {
    /// The component's hash, or none for the built-in policy.
    pub policy: Option<String>,
    pub settings: Vec<Attribute>,
    /// In the order in which they are asked.
    pub rules: Vec<NamedRule>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct NamedRule {
    pub name: String,
    pub hash: String,
    /// Its refusals are only recorded.
    pub monitor: bool,
    pub settings: Vec<Attribute>,
}

#[derive(Serialize)]
pub struct RuleChange {
    pub at: u64,
    pub actor: String,
    pub summary: String,
    pub policy: Option<String>,
}

impl View<'_> {
    pub fn regime(&self, project: i64) -> Result<Regime> {
        let regime = self.row(
            "SELECT policy, settings, rules FROM projects AS own
             LEFT JOIN projects AS parent ON parent.key = own.parent
             JOIN regimes ON regimes.key = coalesce(own.regime, parent.regime) WHERE own.key = ?",
            [project],
            |row| {
                Ok(Regime {
                    policy: row.get(0)?,
                    settings: row.get::<_, Json<_>>(1)?.0,
                    rules: row.get::<_, Json<_>>(2)?.0,
                })
            },
        )?;
        Ok(regime.unwrap_or_default())
    }

    /// Newest first.
    pub fn rule_changes(&self, project: i64, limit: usize) -> Result<Vec<RuleChange>> {
        let sql = "SELECT at, actor, summary, policy FROM regimes WHERE project = ? ORDER BY key DESC";
        self.first_rows(if self.scope.includes(project) { limit } else { 0 }, sql, [project], |row| {
            let (at, actor, summary, policy) = row.try_into()?;
            Ok(RuleChange { at, actor, summary, policy })
        })
    }

    /// The project itself, and those that follow its rules.
    pub fn governed_by(&self, project: i64) -> Result<Vec<i64>> {
        self.rows("SELECT key FROM projects WHERE key = ?1 OR (parent = ?1 AND regime IS NULL)", [project], |row| {
            row.get(0)
        })
    }

    /// False if only the built-in policy judges commands in this scope.
    pub fn may_have_components(&self) -> Result<bool> {
        let were_ever_added = self.row("SELECT 1 FROM components", [], |_| Ok(()))?.is_some();
        match self.scope {
            Scope::Projects(projects) if were_ever_added && let [project] = projects[..] => {
                self.regime(project).map(|regime| regime.policy.is_some() || !regime.rules.is_empty())
            }
            _ => Ok(were_ever_added),
        }
    }

    pub fn component(&self, hash: &str) -> Result<Vec<u8>> {
        let content = self.row("SELECT content FROM components WHERE hash = ?", [hash], |row| row.get(0))?;
        content.ok_or_else(|| damage(format_args!("the component {hash} is missing")))
    }
}

impl Tx<'_> {
    pub fn add_component(&self, hash: &str, content: &[u8]) -> Result {
        self.run("INSERT OR IGNORE INTO components VALUES (?, ?)", params![hash, content]).map(drop)
    }

    pub fn set_regime(&self, project: i64, regime: &Regime, at: u64, actor: &str, summary: &str) -> Result {
        self.run(
            "INSERT INTO regimes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            params![project, at, actor, summary, regime.policy, to_json(&regime.settings), to_json(&regime.rules)],
        )?;
        self.run("UPDATE projects SET regime = ? WHERE key = ?", [self.db.last_insert_rowid(), project]).map(drop)
    }
}
