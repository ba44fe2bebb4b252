//! Parts of requests that several services take.

use std::time::Duration;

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

/// How many rows a page has.
#[derive(Clone, Copy)]
pub struct Limit(usize);

impl Limit {
    /// Zero means the default, and no page is longer than the limit allows.
    pub fn new(rows: u32) -> Self {
        Self(if rows == 0 { limits::DEFAULT_PAGE_ROWS } else { rows.min(limits::PAGE_ROWS) } as usize)
    }

    pub fn rows(self) -> usize {
        self.0
    }

    /// Cuts `rows`, which were read with one to spare, to a page. Returns the cursor for the next, if there is one.
    pub(crate) fn cut<T>(self, rows: &mut Vec<T>, key: impl Fn(&T) -> i64) -> Option<String> {
        let has_more = rows.len() > self.0;
        rows.truncate(self.0);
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
