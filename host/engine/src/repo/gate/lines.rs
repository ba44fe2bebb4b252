//! Which lines a change adds and removes, whatever their places. It tells what a patch could do without applying it.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::model::diff::{Mark, lines, rows};

/// By the hash of each line: how many more of it there are afterwards. No count is 0.
#[derive(PartialEq, Eq, Hash, Clone)]
pub struct NetLines(Vec<(u64, isize)>);

/// Compares in blocks first, which is many times quicker.
fn shared_length<'a, I: Iterator<Item = &'a [u8]>>(
    one: &'a [u8],
    other: &'a [u8],
    blocks: fn(&'a [u8], usize) -> I,
) -> usize {
    blocks(one, 256).zip(blocks(other, 256)).take_while(|(one, other)| one == other).map(|(one, _)| one.len()).sum()
}

impl NetLines {
    fn of<'a>(counted: impl Iterator<Item = (&'a [u8], isize)>) -> Self {
        let mut counts = HashMap::<u64, isize>::default();
        counted.for_each(|(line, count)| *counts.entry(FixedState::default().hash_one(line)).or_default() += count);
        let mut counts: Vec<_> = counts.into_iter().filter(|(_, count)| *count != 0).collect();
        counts.sort_unstable();
        Self(counts)
    }

    pub fn of_diffs<'a>(diffs: impl Iterator<Item = &'a [u8]>) -> Self {
        Self::of(diffs.flat_map(rows).filter_map(|row| match row.mark {
            Mark::Added => Some((row.text, 1)),
            Mark::Removed => Some((row.text, -1)),
            _ => None,
        }))
    }

    pub fn between(before: &[u8], after: &[u8]) -> Self {
        let head = shared_length(before, after, <[u8]>::chunks);
        let head = memchr::memrchr(b'\n', &before[..head]).map_or(0, |end| end + 1);
        let (before, after) = (&before[head..], &after[head..]);
        let tail = shared_length(before, after, <[u8]>::rchunks);
        let tail = memchr::memchr(b'\n', &before[before.len() - tail..]).map_or(0, |end| tail - end - 1);
        Self::of([(before, -1), (after, 1)].into_iter().flat_map(|(text, count)| {
            lines(&text[..text.len() - tail]).map(move |line| (line.strip_suffix(b"\n").unwrap_or(line), count))
        }))
    }

    /// Each line, and whether it is added rather than removed.
    pub fn signed(&self) -> impl Iterator<Item = (u64, bool)> {
        self.0.iter().map(|(line, count)| (*line, *count > 0))
    }

    pub fn has(&self, (line, is_added): (u64, bool)) -> bool {
        self.0.binary_search_by_key(&line, |(line, _)| *line).is_ok_and(|at| (self.0[at].1 > 0) == is_added)
    }

    /// Whether `other` does some of this. A change that only moves lines could be part of any.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.is_empty() || self.signed().any(|line| other.has(line))
    }
}
