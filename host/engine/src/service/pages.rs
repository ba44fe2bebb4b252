//! Cutting a list into pages that fit a reply.

use serde::Serialize;

use super::call::Request;
use super::fitting::json_bytes;
use super::inputs::Limit;
use crate::base::failure::Result;
use crate::store::{Filter, Order, Stored, View};

impl Limit {
    /// Asking for many rows gains nothing where the client would cut the reply.
    pub(crate) fn for_client(self, request: &Request) -> Self {
        if request.cuts_long_replies { Self::fitting(self.rows()) } else { self }
    }

    /// How many of these rows make a page. It has at least one, if there is one.
    fn holds(self, rows: &[impl Serialize]) -> usize {
        let mut room = self.bytes;
        let fits = |row: &&_| room.checked_sub(json_bytes(row) + 1).map(|left| room = left).is_some();
        rows.iter().take(self.rows()).take_while(fits).count().max(1).min(rows.len())
    }

    /// A page of records, and the cursor for the next.
    pub(crate) fn list<R: Serialize>(
        self,
        view: &View,
        (filter, order): (&Filter, Order),
        cursor: Option<&str>,
        describe: impl Fn(&Stored) -> Result<R>,
    ) -> Result<(Vec<R>, Option<String>)> {
        let mut wanted = self.rows();
        loop {
            let page = view.list(filter, order, cursor, wanted)?;
            let rows = page.items.iter().map(&describe).collect::<Result<Vec<_>>>()?;
            wanted = self.holds(&rows);
            if wanted == rows.len() {
                return Ok((rows, page.next_cursor));
            }
        }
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
