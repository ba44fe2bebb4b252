//! What only the ledger needs from the store: numbered ids, text search, and the list of flawed records.

use std::collections::HashSet;

use rusqlite::params;

use super::{Filter, Stored, Tx, View};
use crate::base::failure::Result;
use crate::model::Body;

fn split(id: &str) -> Option<(&str, u32)> {
    let (prefix, number) = id.rsplit_once('-')?;
    Some((prefix, number.parse().ok()?))
        .filter(|_| prefix.starts_with(|first: char| first.is_ascii_uppercase()) && prefix.len() <= 40)
}

impl View<'_> {
    /// Newest first, from below the key `before`. Each of `words` must be in the record's id or text.
    pub fn search_entries(
        &self,
        project: i64,
        filter: &Filter,
        words: &[String],
        before: i64,
        limit: usize,
    ) -> Result<Vec<Stored>> {
        let lanes: HashSet<_> = self.lanes(filter)?.iter().map(|lane| lane.key).collect();
        let longest = words.iter().max_by_key(|word| word.len()).map_or("", String::as_str);
        let mut statement = self.db.prepare_cached(
            "SELECT item, text, (SELECT lane FROM items WHERE key = item) FROM entry_text
             WHERE project = ? AND item < ? AND instr(text, ?) ORDER BY item DESC",
        )?;
        let (mut rows, mut keys) = (statement.query(params![project, before, longest])?, vec![]);
        while keys.len() < limit
            && !lanes.is_empty()
            && let Some(row) = rows.next()?
        {
            let (key, text, lane): (i64, String, i64) = row.try_into()?;
            if lanes.contains(&lane) && words.iter().all(|word| text.contains(word)) {
                keys.push(key);
            }
        }
        self.items_at(keys)
    }

    /// Records whose last decision found a flaw, or only those with one that blocks commits.
    pub fn flawed(&self, project: i64, blocking_only: bool, limit: usize) -> Result<Vec<Stored>> {
        let sql = "SELECT item FROM flawed WHERE project = ? AND blocking >= ?";
        self.items_at(self.first_rows(limit, sql, params![project, blocking_only], |row| row.get(0))?)
    }

    /// The id that the next record with this prefix would get.
    pub fn next_id(&self, project: i64, prefix: &str) -> Result<String> {
        let last =
            self.row("SELECT last FROM counters WHERE project = ? AND prefix = ?", params![project, prefix], |row| {
                row.get::<_, u64>(0)
            })?;
        Ok(format!("{prefix}-{:03}", last.unwrap_or(0) + 1))
    }
}

impl Tx<'_> {
    pub(super) fn update_ledger(&self, old: Option<&Stored>, new: &Stored) -> Result {
        let (project, item) = (new.project, &new.item);
        if old.map_or(&[][..], |old| &old.item.standing.flaws) != item.standing.flaws {
            self.run("DELETE FROM flawed WHERE project = ? AND blocking IN (0, 1) AND item = ?", [project, new.key])?;
            if let Some(blocking) = item.standing.flaws.iter().map(|flaw| flaw.blocking).max() {
                self.run("INSERT INTO flawed VALUES (?, ?, ?)", params![project, blocking, new.key])?;
            }
        }
        let Body::Entry(entry) = &item.body else { return Ok(()) };
        let parts = [&item.id, &entry.title].into_iter().chain(&entry.description).chain(&entry.note);
        let parts = parts
            .chain(entry.criteria.iter().map(|criterion| &criterion.text))
            .chain(entry.fields.iter().map(|field| &field.value));
        let text = parts.chain(&item.standing.watches).map(|part| part.to_lowercase()).collect::<Vec<_>>().join("\n");
        self.run("INSERT OR REPLACE INTO entry_text VALUES (?, ?, ?)", params![project, new.key, text])?;
        // Past the ids that it links to as well, so that a new record never answers an old link.
        for (prefix, number) in [&item.id].into_iter().chain(&item.standing.watches).filter_map(|id| split(id)) {
            let sql = "INSERT INTO counters VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET last = excluded.last WHERE excluded.last > last";
            self.run(sql, params![project, prefix, number])?;
        }
        Ok(())
    }
}
