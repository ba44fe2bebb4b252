//! Parts of requests that several services take.

use std::time::Duration;

use serde::Serialize;

use super::fitting::json_bytes;
use crate::base::limits;

/// How long a wait may last.
#[derive(Clone, Copy)]
pub struct Timeout(pub Duration);

impl Default for Timeout {
    fn default() -> Self {
        Self(limits::DEFAULT_WAIT)
    }
}

/// A unified diff that a caller typed.
pub struct Diff(pub String);

/// How many rows a page has. With no number, it also ends once a reply is full.
#[derive(Clone, Copy)]
pub struct Limit(Option<usize>);

impl Limit {
    /// Zero means the default, and no page is longer than the limit allows.
    pub fn new(rows: u32) -> Self {
        Self((rows > 0).then(|| rows.min(limits::PAGE_ROWS) as usize))
    }

    pub fn rows(self) -> usize {
        self.0.unwrap_or(limits::DEFAULT_PAGE_ROWS as usize)
    }

    /// How many of these rows make a page. It has at least one, if there is one.
    pub(crate) fn holds(self, rows: &[impl Serialize]) -> usize {
        let mut room = if self.0.is_some() { usize::MAX } else { limits::PAGE_BYTES };
        let fits = |row: &&_| room.checked_sub(json_bytes(row) + 1).map(|left| room = left).is_some();
        rows.iter().take(self.rows()).take_while(fits).count().max(1).min(rows.len())
    }

    /// Like `cut`, for a reply: each row is described, and its size counts.
    pub(crate) fn page<T, R: Serialize>(
        self,
        rows: Vec<T>,
        key: impl Fn(&T) -> i64,
        describe: impl Fn(T) -> R,
    ) -> (Vec<R>, Option<String>) {
        let (keys, mut rows): (Vec<_>, Vec<_>) = rows.into_iter().map(|row| (key(&row), describe(row))).unzip();
        rows.truncate(self.holds(&rows));
        let next_cursor = (rows.len() < keys.len()).then(|| keys[rows.len() - 1].to_string());
        (rows, next_cursor)
    }

    /// Cuts `rows`, which were read with one to spare, to a page. Returns the cursor for the next, if there is one.
    pub(crate) fn cut<T>(self, rows: &mut Vec<T>, key: impl Fn(&T) -> i64) -> Option<String> {
        let has_more = rows.len() > self.rows();
        rows.truncate(self.rows());
        rows.last().filter(|_| has_more).map(|last| key(last).to_string())
    }
}

impl Default for Limit {
    fn default() -> Self {
        Self::new(0)
    }
}

/// The cursor of a list that is in the order of its rows' keys.
#[derive(Clone, Copy)]
pub struct KeyCursor(pub i64);
