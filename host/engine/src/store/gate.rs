//! What the commit gate needs from the store.

use rusqlite::params;

use super::columns::{Json, to_json};
use super::{Stored, Tx, View};
use crate::base::failure::Result;
use crate::model::{Body, Item, Patch};

/// A project, and the part of a repository that its approvals count for.
#[derive(Clone)]
pub struct ProjectArea {
    pub project: i64,
    /// Empty for the whole repository, else with `/` at its end.
    pub directory: String,
}

impl ProjectArea {
    /// The path from this directory, if it is inside.
    pub fn inside<'p>(&self, path: &'p str) -> Option<&'p str> {
        path.strip_prefix(&self.directory)
    }
}

/// The human's leave for one file to go from `before` to `after`.
pub struct Override {
    pub path: String,
    pub before: String,
    pub after: String,
    pub at: u64,
    pub actor: String,
    pub reason: String,
    /// The commit that the change was made on.
    pub base: Option<String>,
}

/// A repository as `docket init` found it.
#[derive(Default)]
pub struct Baseline {
    /// Its tips. They and their ancestors are free from the gate.
    pub commits: Vec<String>,
    /// Its branch, if it had none of the usual default branches.
    pub branch: Option<String>,
}

/// The patch of a review that is approved or may yet be.
fn live_patch(item: &Item) -> Option<&Patch> {
    let Body::Review(review) = &item.body else { return None };
    review.revision.patch.as_ref().filter(|_| review.approved || review.opens_gate || !item.standing.closed)
}

impl View<'_> {
    /// A repository's project, then those that are nested in it.
    pub fn areas(&self, project: i64) -> Result<Vec<ProjectArea>> {
        // A nested project's anchor is its repository's, then `#` and its directory.
        let sql = "SELECT DISTINCT nested.project, replace(substr(nested.anchor, length(own.anchor) + 2), '\\', '/') || '/'
             FROM anchors AS own JOIN anchors AS nested ON nested.anchor > own.anchor || '#' AND nested.anchor < own.anchor || '$'
             JOIN projects ON key = nested.project WHERE own.project = ?1 AND own.anchor GLOB 'git:*' AND parent = ?1";
        let nested =
            self.rows(sql, [project], |row| Ok(ProjectArea { project: row.get(0)?, directory: row.get(1)? }))?;
        Ok([ProjectArea { project, directory: String::new() }].into_iter().chain(nested).collect())
    }

    /// From the first `docket init` in any of them, so that a later one frees nothing. None while the gate is not
    /// meant to be installed.
    pub fn gate_baseline(&self, areas: &[ProjectArea]) -> Result<Option<Baseline>> {
        let projects: Vec<_> = areas.iter().map(|area| area.project).collect();
        let sql =
            "SELECT commits, branch FROM baselines WHERE project IN (SELECT value FROM json_each(?)) ORDER BY key";
        self.row(sql, [to_json(&projects)], |row| {
            Ok(Baseline { commits: row.get::<_, Json<_>>(0)?.0, branch: row.get(1)? })
        })
    }

    /// The keys of the newest reviews that touch a path, and that are approved or open.
    pub fn reviews_of_path(&self, project: i64, path: &str, limit: usize) -> Result<Vec<i64>> {
        let sql = "SELECT item FROM review_paths WHERE project = ? AND path = ? ORDER BY item DESC";
        self.first_rows(limit, sql, params![project, path], |row| row.get(0))
    }

    pub fn generated(&self, project: i64, path: &str) -> Result<Vec<String>> {
        self.rows("SELECT blob_id FROM generated WHERE project = ? AND path = ?", params![project, path], |row| {
            row.get(0)
        })
    }

    /// Newest first.
    pub fn overrides(&self, project: i64, path: &str, limit: usize) -> Result<Vec<Override>> {
        let sql = "SELECT path, old, new, at, actor, reason, base FROM overrides WHERE project = ? AND path = ? ORDER BY key DESC";
        self.first_rows(limit, sql, params![project, path], |row| {
            let (path, before, after, at, actor, reason, base) = row.try_into()?;
            Ok(Override { path, before, after, at, actor, reason, base })
        })
    }
}

impl Tx<'_> {
    /// Lets exactly this git blob be committed without a review. `path` is from the repository's root, with `/`.
    pub fn note_generated(&self, project: i64, path: &str, blob_id: &str) -> Result {
        self.run("INSERT OR IGNORE INTO generated VALUES (?, ?, ?)", params![project, path, blob_id]).map(drop)
    }

    /// Only a project's first call counts.
    pub fn set_gate_baseline(&self, project: i64, Baseline { commits, branch }: &Baseline) -> Result {
        self.run("INSERT OR IGNORE INTO baselines VALUES (NULL, ?, ?, ?)", params![project, to_json(commits), branch])
            .map(drop)
    }

    pub fn end_gate_baseline(&self, project: i64) -> Result {
        self.run("DELETE FROM baselines WHERE project = ?", [project]).map(drop)
    }

    pub fn add_override(&self, project: i64, given: &Override) -> Result {
        let Override { path, before, after, at, actor, reason, base } = given;
        let sql = "INSERT INTO overrides VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.run(sql, params![project, path, before, after, at, actor, reason, base]).map(drop)
    }

    pub(super) fn update_review_paths(&self, old: Option<&Stored>, new: &Stored) -> Result {
        let (before, after) = (old.and_then(|old| live_patch(&old.item)), live_patch(&new.item));
        if before.map(|patch| &patch.hash) == after.map(|patch| &patch.hash) {
            return Ok(());
        }
        for (patch, sql) in [
            (before, "DELETE FROM review_paths WHERE project = ? AND path = ? AND item = ?"),
            (after, "INSERT OR IGNORE INTO review_paths VALUES (?, ?, ?)"),
        ] {
            for path in patch.iter().flat_map(|patch| patch.paths()) {
                self.run(sql, params![new.project, path, new.key])?;
            }
        }
        Ok(())
    }
}
