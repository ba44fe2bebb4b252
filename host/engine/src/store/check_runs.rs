//! What came of running checks: the results that need not be found again, and their logs.

use rusqlite::{Row, params};

use super::columns::{Json, to_json};
use super::{Scope, Stored, Tx, View};
use crate::base::failure::Result;
use crate::base::limits;
use crate::model::checks::{Outcome, THE_CHECKER};

/// One check on one tree, with its second try if it needed one.
#[derive(Clone)]
pub struct CheckRun {
    pub name: String,
    pub tree: String,
    /// What the result rests on besides the tree. None if it is not to be used again.
    pub stamp: Option<String>,
    pub outcome: Outcome,
    pub summary: String,
    pub excerpt: String,
    pub at: u64,
    pub took_ms: u64,
    /// Only the latest runs keep theirs.
    pub log: Option<String>,
}

/// What a run was made for.
#[derive(Clone, Copy)]
pub struct RunFor {
    pub project: i64,
    /// A review's key and revision.
    pub review: Option<(i64, u32)>,
    /// It was on the revision's base.
    pub is_base: bool,
}

fn read(row: &Row) -> rusqlite::Result<CheckRun> {
    let (name, tree, stamp, Json(outcome), summary, excerpt, at, took_ms, log) = row.try_into()?;
    Ok(CheckRun { name, tree, stamp, outcome, summary, excerpt, at, took_ms, log })
}

macro_rules! select_latest {
    ($condition:literal) => {
        concat!(
            "SELECT name, tree, stamp, outcome, summary, excerpt, at, took_ms, log FROM check_runs WHERE key = ",
            "(SELECT max(key) FROM check_runs WHERE ",
            $condition,
            ")"
        )
    };
}

impl View<'_> {
    /// The keys of the reviews that want a result, oldest first.
    pub fn awaiting_checks(&self) -> Result<Vec<i64>> {
        let sql = "SELECT project, item FROM awaits WHERE who = ? AND held = 0 ORDER BY item";
        let found: Vec<(i64, i64)> = self.rows(sql, [THE_CHECKER], |row| row.try_into())?;
        Ok(found.into_iter().filter(|(project, _)| self.scope.includes(*project)).map(|(_, key)| key).collect())
    }

    pub fn known_run(&self, project: i64, tree: &str, stamp: &str) -> Result<Option<CheckRun>> {
        self.row(select_latest!("project = ? AND tree = ? AND stamp = ?"), params![project, tree, stamp], read)
    }

    /// Of any check, without a name.
    pub fn latest_run(&self, project: i64, name: Option<&str>) -> Result<Option<CheckRun>> {
        let sql = select_latest!("project = ? AND name = coalesce(?, name) AND NOT is_base");
        Ok(self.row(sql, params![project, name], read)?.filter(|_| self.scope.includes(project)))
    }

    /// On the newest revision that has one.
    pub fn latest_run_of(&self, review: &Stored, name: Option<&str>, is_base: bool) -> Result<Option<CheckRun>> {
        let sql = select_latest!("item = ? AND name = coalesce(?, name) AND is_base = ?");
        self.row(sql, params![review.key, name, is_base], read)
    }
}

impl Tx<'_> {
    /// Keeps nothing for a review that was purged during the run.
    pub fn keep_run(&self, RunFor { project, review, is_base }: RunFor, run: &CheckRun) -> Result {
        let (item, revision) = review.unzip();
        if let Some(item) = item
            && self.view(&Scope::Everything).readable_at(item)?.is_none_or(|stored| stored.item.patch().is_none())
        {
            return Ok(());
        }
        let CheckRun { name, tree, stamp, outcome, summary, excerpt, at, took_ms, log } = run;
        let outcome = to_json(outcome);
        self.run(
            "INSERT INTO check_runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![project, item, revision, is_base, name, tree, stamp, outcome, summary, at, took_ms, excerpt, log],
        )?;
        self.run(
            "DELETE FROM check_runs WHERE key IN
             (SELECT key FROM check_runs WHERE project = ? ORDER BY key DESC LIMIT -1 OFFSET ?)",
            params![project, limits::CHECK_RESULTS_KEPT],
        )?;
        self.run(
            "UPDATE check_runs SET log = NULL WHERE key IN
             (SELECT key FROM check_runs WHERE project = ? AND log IS NOT NULL ORDER BY key DESC LIMIT -1 OFFSET ?)",
            params![project, limits::CHECK_LOGS_KEPT],
        )
        .map(drop)
    }

    /// The logs stay.
    pub fn forget_failed_runs(&self, project: i64, name: &str) -> Result {
        let sql = "UPDATE check_runs SET stamp = NULL WHERE project = ? AND name = ? AND outcome = ?";
        self.run(sql, params![project, name, to_json(&Outcome::Failed)]).map(drop)
    }

    /// A review's own, those on the same trees, and those on a working tree, which may have had the same content.
    pub(super) fn purge_runs(&self, stored: &Stored) -> Result {
        let sql = "DELETE FROM check_runs WHERE item = ?1 OR project = ?2 AND
                   (item IS NULL OR tree IN (SELECT tree FROM check_runs WHERE item = ?1 AND NOT is_base))";
        self.run(sql, [stored.key, stored.project]).map(drop)
    }
}
