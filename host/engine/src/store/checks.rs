//! The definitions of each project's checks.

use rusqlite::params;

use super::columns::{Json, to_json};
use super::{Tx, View};
use crate::base::failure::Result;
use crate::model::checks::Check;

impl View<'_> {
    /// By name. A nested project with none of its own has its parent's, or making one would be a way round them.
    pub fn checks(&self, project: i64) -> Result<Vec<Check>> {
        let sql = "SELECT definition FROM checks WHERE project =
                   coalesce((SELECT project FROM checks WHERE project = ?1), (SELECT parent FROM projects WHERE key = ?1))
                   ORDER BY name";
        self.rows(sql, [project], |row| Ok(row.get::<_, Json<_>>(0)?.0))
    }
}

impl Tx<'_> {
    /// Replaces any of the same name. The caller refreshes the open reviews.
    pub fn set_check(&self, project: i64, check: &Check) -> Result {
        self.run("INSERT OR REPLACE INTO checks VALUES (?, ?, ?)", params![project, check.name, to_json(check)])
            .map(drop)
    }

    /// Whether there was one.
    pub fn remove_check(&self, project: i64, name: &str) -> Result<bool> {
        Ok(self.run("DELETE FROM checks WHERE project = ? AND name = ?", params![project, name])? > 0)
    }
}
