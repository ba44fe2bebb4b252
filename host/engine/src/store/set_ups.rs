//! Each project's command for preparing a worktree.

use rusqlite::params;

use super::columns::{Json, to_json};
use super::{Tx, View};
use crate::base::failure::Result;
use crate::model::SetUp;

impl View<'_> {
    pub fn set_up(&self, project: i64) -> Result<Option<SetUp>> {
        let sql = "SELECT command, sandboxed, set_at, variables FROM set_ups WHERE project = ?";
        let found = self.row(sql, [project], |row| {
            let (Json(command), is_sandboxed, set_at, Json(environment)) = row.try_into()?;
            Ok(SetUp { command, is_sandboxed, set_at, environment })
        })?;
        Ok(found.filter(|_| self.scope.includes(project)))
    }
}

impl Tx<'_> {
    pub fn put_set_up(&self, project: i64, SetUp { command, is_sandboxed, set_at, environment }: &SetUp) -> Result {
        let sql = "INSERT OR REPLACE INTO set_ups VALUES (?, ?, ?, ?, ?)";
        self.run(sql, params![project, to_json(command), is_sandboxed, set_at, to_json(environment)]).map(drop)
    }

    pub fn remove_set_up(&self, project: i64) -> Result {
        self.run("DELETE FROM set_ups WHERE project = ?", [project]).map(drop)
    }
}
