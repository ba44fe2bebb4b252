//! What a capture from git needs to know of reviews: its own one's paths, and who else has its files.

use rusqlite::params;

use super::columns::{Json, to_json};
use super::{Stored, Tx, View};
use crate::base::failure::Result;
use crate::base::limits;

impl View<'_> {
    /// The `paths` that a review was last captured with.
    pub fn narrowing(&self, stored: &Stored) -> Result<Vec<String>> {
        let sql = "SELECT paths FROM narrowings WHERE item = ?";
        Ok(self.row(sql, [stored.key], |row| Ok(row.get::<_, Json<_>>(0)?.0))?.unwrap_or_default())
    }

    /// The keys of the open reviews among the latest that touch a path.
    pub fn open_reviews_of_path(&self, project: i64, path: &str) -> Result<Vec<i64>> {
        let sql =
            "SELECT item FROM (SELECT item FROM review_paths WHERE project = ? AND path = ? ORDER BY item DESC LIMIT ?)
                   CROSS JOIN items ON items.key = item CROSS JOIN lanes ON lanes.key = lane WHERE NOT closed";
        self.rows(sql, params![project, path, limits::OVERLAP_REVIEWS_PER_FILE], |row| row.get(0))
    }
}

impl Tx<'_> {
    pub fn narrow(&self, stored: &Stored, paths: &[String]) -> Result {
        self.run("INSERT OR REPLACE INTO narrowings VALUES (?, ?)", params![stored.key, to_json(&paths)]).map(drop)
    }
}
