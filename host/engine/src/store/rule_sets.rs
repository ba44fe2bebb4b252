//! The policy and settings in force in each project.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::columns::{Json, to_json};
use super::{Scope, Tx, View};
use crate::base::failure::Result;
use crate::model::Attribute;

/// All that decides a project's commands: a policy, its settings, and the rules on top.
#[derive(Clone, Default, PartialEq)]
pub struct RuleSet {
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
pub struct RuleSetChange {
    #[serde(serialize_with = "crate::base::clock::serialize_plain")]
    pub at: u64,
    pub actor: String,
    pub summary: String,
    pub policy: Option<String>,
}

impl View<'_> {
    pub fn rule_set(&self, project: i64) -> Result<RuleSet> {
        let rule_set = self.row(
            "SELECT policy, settings, rules FROM projects AS own
             LEFT JOIN projects AS parent ON parent.key = own.parent
             JOIN regimes ON regimes.key = coalesce(own.regime, parent.regime) WHERE own.key = ?",
            [project],
            |row| {
                Ok(RuleSet {
                    policy: row.get(0)?,
                    settings: row.get::<_, Json<_>>(1)?.0,
                    rules: row.get::<_, Json<_>>(2)?.0,
                })
            },
        )?;
        Ok(rule_set.unwrap_or_default())
    }

    /// Newest first.
    pub fn rule_changes(&self, project: i64, limit: usize) -> Result<Vec<RuleSetChange>> {
        let sql = "SELECT at, actor, summary, policy FROM regimes WHERE project = ? ORDER BY key DESC";
        self.first_rows(if self.scope.includes(project) { limit } else { 0 }, sql, [project], |row| {
            let (at, actor, summary, policy) = row.try_into()?;
            Ok(RuleSetChange { at, actor, summary, policy })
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
                self.rule_set(project).map(|rule_set| rule_set.policy.is_some() || !rule_set.rules.is_empty())
            }
            _ => Ok(were_ever_added),
        }
    }

    /// Each rule set that is in force, with its project's name.
    pub fn rule_sets(&self) -> Result<Vec<(String, RuleSet)>> {
        let with_own: Vec<(i64, String)> =
            self.rows("SELECT key, name FROM projects WHERE regime IS NOT NULL", [], |row| row.try_into())?;
        let visible = with_own.into_iter().filter(|(project, _)| self.scope.includes(*project));
        visible.map(|(project, name)| Ok((name, self.rule_set(project)?))).collect()
    }

    pub fn component(&self, hash: &str) -> Result<Option<Vec<u8>>> {
        self.row("SELECT content FROM components WHERE hash = ?", [hash], |row| row.get(0))
    }
}

impl Tx<'_> {
    pub fn add_component(&self, hash: &str, content: &[u8]) -> Result {
        self.run("INSERT INTO components VALUES (?, ?) ON CONFLICT DO UPDATE SET content = excluded.content WHERE content != excluded.content", params![hash, content]).map(drop)
    }

    /// Puts a change in the log that leaves the rule set as it is. Its row has no settings, and is never in force.
    pub fn log_rule_change(&self, project: i64, policy: Option<&str>, at: u64, actor: &str, summary: &str) -> Result {
        let sql = "INSERT INTO regimes VALUES (NULL, ?, ?, ?, ?, ?, '', '')";
        self.run(sql, params![project, at, actor, summary, policy]).map(drop)
    }

    pub fn set_rule_set(&self, project: i64, rule_set: &RuleSet, at: u64, actor: &str, summary: &str) -> Result {
        self.run(
            "INSERT INTO regimes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            params![
                project,
                at,
                actor,
                summary,
                rule_set.policy,
                to_json(&rule_set.settings),
                to_json(&rule_set.rules)
            ],
        )?;
        self.run("UPDATE projects SET regime = ? WHERE key = ?", [self.db.last_insert_rowid(), project]).map(drop)
    }
}
