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

/// How much a page of a list has.
#[derive(Clone, Copy)]
pub struct Limit {
    rows: usize,
    pub(crate) bytes: usize,
}

impl Limit {
    /// Zero means the default, and no page is longer than the limit allows.
    pub fn new(rows: u32) -> Self {
        match rows {
            0 => Self::fitting(limits::DEFAULT_PAGE_ROWS as usize),
            _ => Self { rows: rows.min(limits::PAGE_ROWS) as usize, bytes: usize::MAX },
        }
    }

    /// A page that ends early if it fills a reply.
    pub(crate) fn fitting(rows: usize) -> Self {
        Self { rows, bytes: limits::PAGE_BYTES }
    }

    pub fn rows(self) -> usize {
        self.rows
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
