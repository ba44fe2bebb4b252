//! Records that have left someone's inbox by another's act. Without a notice they would only vanish from it.

use rusqlite::params;

use super::{Stored, Tx, View};
use crate::base::failure::Result;
use crate::model::{Body, Item};

/// Whoever lost the claim, and whoever was waiting for a record that has now closed.
fn to_be_told<'a>(before: &'a Item, after: &'a Item) -> Vec<&'a str> {
    let holder = before.holder().map(|holder| holder.id.as_str());
    let mut all: Vec<_> = holder.filter(|id| !after.is_held_by(id)).into_iter().collect();
    let has_message = matches!(&before.body, Body::Review(review) if review.unanswered);
    match &after.body {
        _ if before.standing.closed || !after.standing.closed => {}
        Body::Task(task) => all.push(&task.submitter.id),
        // The end of an approved review is no news to those who committed it, but words about it may be.
        Body::Review(review) if !after.standing.fulfilled || review.line_comments > 0 || has_message => {
            all.extend(after.proposers());
        }
        _ => {}
    }
    all
}

impl View<'_> {
    /// The latest records that `who` has a notice of and has not seen since, and any whose notice is after the
    /// journal row `since`. Each comes with the version that the notice is of.
    pub fn notices(&self, who: &str, since: Option<i64>, limit: usize) -> Result<Vec<(Stored, u32)>> {
        let sql = "SELECT changed, item, version FROM notices
                   WHERE who = ? AND seen = ? AND project = ? AND changed > ? ORDER BY changed DESC";
        let mut found: Vec<(i64, i64, u32)> = vec![];
        for project in self.project_keys()? {
            for (seen, after) in [(false, 0)].into_iter().chain(since.map(|since| (true, since))) {
                found.extend(self.first_rows(limit, sql, params![who, seen, project, after], |row| {
                    <(i64, i64, u32)>::try_from(row)
                })?);
            }
        }
        found.sort_unstable_by(|one, other| other.cmp(one));
        let read = |(_, key, version)| Ok(self.readable_at(key)?.map(|stored| (stored, version)));
        found.into_iter().take(limit).map(read).filter_map(Result::transpose).collect()
    }
}

impl Tx<'_> {
    /// `actor` knows what it did, and gets none.
    pub fn leave_notices(&self, old: &Stored, new: &Stored, actor: &str) -> Result {
        for who in to_be_told(&old.item, &new.item).into_iter().filter(|who| !who.is_empty() && *who != actor) {
            self.run(
                "INSERT OR REPLACE INTO notices VALUES (?, ?, ?, ?, ?, FALSE)",
                params![new.key, who, new.project, new.item.version, new.changed],
            )?;
        }
        Ok(())
    }

    pub fn mark_notice_seen(&self, item: i64, who: &str, version: u32) -> Result {
        let sql = "UPDATE notices SET seen = TRUE WHERE item = ? AND who = ? AND version <= ? AND NOT seen";
        self.run(sql, params![item, who, version]).map(drop)
    }
}
