//! Rows that nobody will ask for again, and what takes the store's space.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::params;

use super::{Tx, View};
use crate::base::failure::Result;
use crate::base::{clock, limits};

/// Rows whose record closed long ago. `?1` is the time before which a record counts as quiet.
const SPENT_RECEIPTS: &str = "FROM receipts WHERE EXISTS (
    SELECT 1 FROM items JOIN lanes ON lanes.key = lane WHERE items.key = receipts.item AND closed AND updated_at < ?1)";

/// Nobody waits on a closed record, and sessions and the runner's agents do not come back.
const SPENT_SEEN: &str = "FROM seen WHERE EXISTS (
    SELECT 1 FROM items JOIN lanes ON lanes.key = lane WHERE items.key = seen.item
    AND (closed OR (updated_at < ?1 AND (who GLOB 'session:*' OR who GLOB 'runner:*'))))";

/// A review that has been left open. Whoever comes back to it reads it again.
const SPENT_SENT: &str = "FROM sent WHERE EXISTS (SELECT 1 FROM items WHERE items.key = sent.item AND updated_at < ?1)";

/// An ending that is no longer news.
const SPENT_NOTICES: &str =
    "FROM notices WHERE EXISTS (SELECT 1 FROM items WHERE items.key = notices.item AND updated_at < ?1)";

const SPENT: [&str; 4] = [SPENT_RECEIPTS, SPENT_SEEN, SPENT_SENT, SPENT_NOTICES];

fn quiet_since() -> u64 {
    clock::now().saturating_sub(limits::UNUSED_KEPT_FOR)
}

impl View<'_> {
    /// The ended agents past each project's latest, except those whose worktree is still there.
    fn spent_agents(&self) -> Result<Vec<String>> {
        // The last hour's stay whatever their place, which a clock that was set back makes the last.
        let sql = "SELECT name, worktree FROM (
                       SELECT *, row_number() OVER (PARTITION BY project ORDER BY ended_at DESC) AS place
                       FROM agents WHERE ended_at IS NOT NULL)
                   WHERE place > ? AND abs(ended_at - ?) > ?";
        let old: Vec<(String, Option<String>)> =
            self.rows(sql, params![limits::ENDED_AGENTS_KEPT, clock::now(), clock::HOUR], |row| row.try_into())?;
        let has_worktree = |tree: &Option<String>| tree.as_ref().is_some_and(|tree| Path::new(tree).exists());
        Ok(old.into_iter().filter(|(_, tree)| !has_worktree(tree)).map(|(name, _)| name).collect())
    }

    pub fn has_leftovers(&self) -> Result<bool> {
        let sql = format!("SELECT {}", SPENT.map(|rows| format!("EXISTS (SELECT 1 {rows})")).join(" OR "));
        Ok(self.db.query_one(&sql, [quiet_since()], |row| row.get(0))? || !self.spent_agents()?.is_empty())
    }

    pub fn agent_names(&self) -> Result<HashSet<String>> {
        Ok(self.rows("SELECT name FROM agents", [], |row| row.get(0))?.into_iter().collect())
    }

    /// Everyone whom a record awaits, or who has acted on one that is still open.
    pub fn actors_with_open_work(&self) -> Result<HashSet<String>> {
        let sql = "SELECT who FROM awaits UNION
                   SELECT actor FROM lanes CROSS JOIN items ON lane = lanes.key CROSS JOIN journal ON item = items.key
                   WHERE NOT closed";
        Ok(self.rows(sql, [], |row| row.get(0))?.into_iter().collect())
    }

    /// The bytes of each table with its indexes, and of the pages that are free for reuse.
    pub fn table_sizes(&self) -> Result<Vec<(String, u64)>> {
        let sql =
            "SELECT tbl_name, sum(pgsize) FROM dbstat('main', 1) JOIN sqlite_schema USING (name) GROUP BY tbl_name
                   UNION ALL SELECT 'free', freelist_count * page_size FROM pragma_freelist_count, pragma_page_size";
        self.rows(sql, [], |row| row.try_into())
    }
}

impl Tx<'_> {
    pub fn delete_leftovers(&self) -> Result {
        for rows in SPENT {
            self.run(&format!("DELETE {rows}"), [quiet_since()])?;
        }
        for name in self.view(&super::Scope::Everything).spent_agents()? {
            self.run("DELETE FROM tokens WHERE hash = (SELECT token FROM agents WHERE name = ?)", [&name])?;
            self.run("DELETE FROM agents WHERE name = ?", [&name])?;
        }
        Ok(())
    }
}
