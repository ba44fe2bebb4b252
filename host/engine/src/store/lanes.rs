//! Lists, queues and counts. They cost the same however many records there are.

use std::collections::BTreeMap;

use rusqlite::params;

use super::{Kind, Stored, Tx, View};
use crate::base::failure::{Failure, Result};
use crate::model::{Actor, Item, Sample};

#[derive(Clone)]
pub struct Filter {
    pub kind: Kind,
    pub status: Option<String>,
    pub category: Option<String>,
    pub ready: Option<bool>,
    pub closed: Option<bool>,
    /// Leaves out the items that bar this id, and those whose locks others hold.
    pub for_caller: Option<String>,
    /// With `for_caller`, also leaves out the items that are only for callers at other addresses.
    pub addresses: Option<[String; 3]>,
}

impl Filter {
    pub fn all(kind: Kind) -> Self {
        Self { kind, status: None, category: None, ready: None, closed: None, for_caller: None, addresses: None }
    }

    pub fn open(kind: Kind) -> Self {
        Self { closed: Some(false), ..Self::all(kind) }
    }

    pub fn ready(kind: Kind) -> Self {
        Self { ready: Some(true), ..Self::all(kind) }
    }

    /// Ignores `for_caller`.
    pub fn admits(&self, item: &Item) -> bool {
        self.kind == Kind::of(item)
            && self.status.as_ref().is_none_or(|status| *status == item.status)
            && (self.category.is_none() || self.category == item.category)
            && self.ready.is_none_or(|ready| ready == item.standing.ready)
            && self.closed.is_none_or(|closed| closed == item.standing.closed)
    }

    pub fn claimable(kind: Kind, caller: &str) -> Self {
        Self { for_caller: Some(caller.into()), ..Self::ready(kind) }
    }

    pub fn offered_to(kind: Kind, actor: &Actor) -> Self {
        Self { addresses: Some(actor.addresses()), ..Self::claimable(kind, &actor.party.id) }
    }
}

#[derive(Clone, Copy)]
pub enum Order {
    /// By rank, then oldest first.
    Queue,
    /// Most recently changed first.
    Recent,
}

pub struct Lane {
    pub(super) key: i64,
    pub(super) project: i64,
    pub status: String,
    /// Empty for none.
    pub category: String,
    pub count: u64,
}

pub struct Page {
    pub items: Vec<Stored>,
    pub next_cursor: Option<String>,
}

pub(super) fn parse_cursor<const PARTS: usize>(cursor: &str) -> Result<[i64; PARTS]> {
    let parts: Option<Vec<i64>> = cursor.split('.').map(|part| part.parse().ok()).collect();
    parts.and_then(|parts| parts.try_into().ok()).ok_or_else(|| {
        Failure::invalid(
            "This cursor is not one that the list gave.",
            "Pass next_cursor as it came, or omit cursor to start again.",
        )
    })
}

impl View<'_> {
    pub fn lanes(&self, filter: &Filter) -> Result<Vec<Lane>> {
        let mut lanes = vec![];
        for project in self.project_keys()? {
            lanes.extend(self.rows(
                "SELECT key, status, category, count FROM lanes
                 WHERE project = ? AND kind = ? AND ready BETWEEN ? AND ? AND count > 0
                   AND closed = coalesce(?, closed) AND status = coalesce(?, status) AND category = coalesce(?, category)",
                params![project, filter.kind.name(), filter.ready.unwrap_or(false), filter.ready.unwrap_or(true), filter.closed, filter.status, filter.category],
                |row| Ok(Lane { key: row.get(0)?, project, status: row.get(1)?, category: row.get(2)?, count: row.get(3)? }),
            )?);
        }
        Ok(lanes)
    }

    /// Ignores `for_caller`.
    pub fn count(&self, filter: &Filter) -> Result<u64> {
        Ok(self.lanes(filter)?.iter().map(|lane| lane.count).sum())
    }

    pub fn count_by_status(&self, filter: &Filter) -> Result<BTreeMap<String, u64>> {
        let mut counts = BTreeMap::new();
        self.lanes(filter)?.into_iter().for_each(|lane| *counts.entry(lane.status).or_default() += lane.count);
        Ok(counts)
    }

    pub fn list(&self, filter: &Filter, order: Order, cursor: Option<&str>, limit: usize) -> Result<Page> {
        let mut found = match order {
            Order::Queue => self.in_queue_order(filter, cursor, limit + 1)?,
            Order::Recent => self.in_recent_order(filter, cursor, limit + 1)?,
        };
        let has_more = found.len() > limit;
        found.truncate(limit);
        let next_cursor = found.last().filter(|_| has_more).map(|(_, cursor)| cursor.clone());
        Ok(Page { items: self.items_at(found.into_iter().map(|(key, _)| key))?, next_cursor })
    }

    fn in_recent_order(&self, filter: &Filter, cursor: Option<&str>, limit: usize) -> Result<Vec<(i64, String)>> {
        let [changed, updated_at, key] = cursor.map_or(Ok([i64::MAX; 3]), parse_cursor)?;
        let mut found: Vec<(i64, i64, i64)> = vec![];
        for lane in self.lanes(filter)? {
            // Only records that were imported together share a journal row.
            found.extend(self.first_rows(
                limit,
                "SELECT changed, updated_at, key FROM items INDEXED BY items_by_update
                 WHERE lane = ? AND (changed, updated_at, key) < (?, ?, ?) ORDER BY 1 DESC, 2 DESC, 3 DESC",
                [lane.key, changed, updated_at, key],
                |row| <(i64, i64, i64)>::try_from(row),
            )?);
        }
        found.sort_unstable();
        let with_cursor = |(changed, updated_at, key)| (key, format!("{changed}.{updated_at}.{key}"));
        Ok(found.into_iter().rev().take(limit).map(with_cursor).collect())
    }

    /// The latest time that an open record bears. It is in the future if the clock has been set back.
    pub fn latest_open_change(&self) -> Result<u64> {
        let sql = "SELECT coalesce(max(updated_at), 0) FROM items INDEXED BY items_by_update
                   WHERE lane IN (SELECT key FROM lanes WHERE NOT closed)";
        Ok(self.row(sql, [], |row| row.get(0))?.unwrap_or(0))
    }

    /// The count and the sum of the policy's samples, by name.
    pub fn samples(&self) -> Result<BTreeMap<String, (u64, f64)>> {
        let mut sums = BTreeMap::<String, (u64, f64)>::new();
        for project in self.project_keys()? {
            let sql = "SELECT name, count, total FROM samples WHERE project = ?";
            for (name, count, total) in self.rows(sql, [project], |row| <(String, u64, f64)>::try_from(row))? {
                let sum = sums.entry(name).or_default();
                *sum = (sum.0 + count, sum.1 + total);
            }
        }
        Ok(sums)
    }
}

impl Tx<'_> {
    pub(super) fn move_to_lane(&self, project: i64, old: Option<&Stored>, item: &Item) -> Result<i64> {
        fn lane_of(item: &Item) -> (bool, bool, &str, &str) {
            (item.standing.ready, item.standing.closed, &item.status, item.category.as_deref().unwrap_or(""))
        }
        match old {
            Some(old) if lane_of(&old.item) == lane_of(item) => return Ok(old.lane),
            Some(old) => drop(self.run("UPDATE lanes SET count = count - 1 WHERE key = ?", [old.lane])?),
            None => {}
        }
        let (ready, closed, status, category) = lane_of(item);
        let lane = params![project, Kind::of(item).name(), ready, closed, status, category];
        let sql = "SELECT key FROM lanes WHERE project = ? AND kind = ? AND ready = ? AND closed = ? AND status = ? AND category = ?";
        if let Some(key) = self.view(&super::Scope::Everything).row(sql, lane, |row| row.get(0))? {
            self.run("UPDATE lanes SET count = count + 1 WHERE key = ?", [key])?;
            return Ok(key);
        }
        self.run("INSERT INTO lanes VALUES (NULL, ?, ?, ?, ?, ?, ?, 1)", lane)?;
        Ok(self.db.last_insert_rowid())
    }

    pub fn add_sample(&self, project: i64, sample: &Sample) -> Result {
        let sql = "INSERT INTO samples VALUES (?, ?, 1, ?) ON CONFLICT DO UPDATE SET count = count + 1, total = total + excluded.total";
        self.run(sql, params![project, sample.name, sample.value as f64]).map(drop)
    }
}
