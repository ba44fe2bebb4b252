//! Applying one file's part of a stored diff, in memory.
//!
//! `git apply` takes all of a patch or none, and needs an index. The gate tries many small
//! combinations, which would cost three processes each.

use std::ops::Range;

use crate::model::diff::{self, Mark, lines};

type Lines<'a> = Vec<&'a [u8]>;

pub fn has_hunks(section: &[u8]) -> bool {
    diff::rows(section).any(|row| row.mark == Mark::Hunk)
}

pub fn with_unix_line_ends(section: &[u8]) -> Vec<u8> {
    lines(section)
        .flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |text| [text, b"\n"]))
        .flatten()
        .copied()
        .collect()
}

/// A line of a hunk, with its sign.
type Row<'a> = (Mark, &'a [u8]);

fn is_context(row: &Row) -> bool {
    row.0 == Mark::Context
}

struct Hunk<'a> {
    /// Where it began when the diff was made, from 0.
    line: usize,
    rows: Vec<Row<'a>>,
    old: Lines<'a>,
    new: Lines<'a>,
    /// How many lines of context it starts and ends with.
    leading: usize,
    trailing: usize,
}

fn hunks(section: &[u8]) -> Vec<Hunk<'_>> {
    let hunks = diff::hunks(section).into_iter();
    hunks.filter_map(|hunk| Hunk::new((hunk.start as usize).saturating_sub(1), hunk.lines)).collect()
}

impl<'a> Hunk<'a> {
    /// None if it changes nothing.
    fn new(line: usize, rows: Vec<Row<'a>>) -> Option<Self> {
        let without = |sign| rows.iter().filter(|row| row.0 != sign).map(|row| row.1).collect();
        let leading = rows.iter().position(|row| !is_context(row))?;
        let trailing = rows.iter().rev().position(|row| !is_context(row))?;
        Some(Self { line, old: without(Mark::Added), new: without(Mark::Removed), leading, trailing, rows })
    }

    /// Each run of changed lines as a hunk of its own, with the context on both sides of it.
    fn parts(&self) -> Vec<Self> {
        let runs: Vec<_> = self.rows.chunk_by(|one, other| is_context(one) == is_context(other)).collect();
        let (mut parts, mut line) = (vec![], self.line);
        for (number, run) in runs.iter().enumerate() {
            if !is_context(&run[0]) {
                let start = line - number.checked_sub(1).map_or(0, |context| runs[context].len());
                parts.extend(Self::new(start, runs[number.saturating_sub(1)..runs.len().min(number + 2)].concat()));
            }
            line = line.saturating_add(run.iter().filter(|row| row.0 != Mark::Added).count());
        }
        parts
    }

    fn is_in(&self, file: &[&[u8]]) -> bool {
        self.locate(&self.new, file, self.leading, self.trailing).is_some()
    }

    /// Where `side` is, without its context, given that this much of the context must be around it.
    fn locate(&self, side: &[&[u8]], file: &[&[u8]], leading: usize, trailing: usize) -> Option<Range<usize>> {
        let wanted = &side[self.leading - leading..side.len() - (self.trailing - trailing)];
        let last = file.len().checked_sub(wanted.len())?;
        // A missing side of the context means the edge of the file.
        let (at_start, at_end) = (self.leading == 0 && self.line == 0, self.trailing == 0);
        let fits = |at: &usize| {
            *at <= last && (!at_start || *at == 0) && (!at_end || *at == last) && file[*at..].starts_with(wanted)
        };
        let expected = self.line.saturating_add(self.leading - leading).min(last);
        let later = (expected..=last).find(fits);
        // On a tie the later place wins.
        let earliest = later.map_or(0, |later| (expected + 1).saturating_sub(later - expected));
        let nearest = (earliest..expected).rfind(fits).or(later);
        nearest.map(|at| at + leading..at + wanted.len() - trailing)
    }

    /// git rebases cleanly past any change that leaves one line of context, so that is the least that must match.
    fn place(&self, file: &[&[u8]]) -> Option<Range<usize>> {
        let (all, least) = (usize::MAX, self.locate(&self.old, file, self.leading.min(1), self.trailing.min(1))?);
        [(all, all), (all, 2), (2, all), (all, 1), (1, all), (2, 2), (2, 1), (1, 2)]
            .into_iter()
            .map(|(leading, trailing)| (leading.min(self.leading), trailing.min(self.trailing)))
            .find_map(|(leading, trailing)| self.locate(&self.old, file, leading, trailing))
            .or(Some(least))
    }
}

/// None if a change has no place in `content`, or if all of them are there already.
pub fn apply(section: &[u8], content: &[u8]) -> Option<Vec<u8>> {
    let (hunks, file): (_, Lines) = (hunks(section), lines(content).collect());
    let (mut placed, is_empty) = (vec![], hunks.is_empty());
    for hunk in hunks {
        if let Some(place) = hunk.locate(&hunk.old, &file, hunk.leading, hunk.trailing) {
            placed.push((place, hunk));
            continue;
        }
        // The file has changed nearby: perhaps between two parts, or in just the same way as one.
        for part in hunk.parts() {
            match part.place(&file) {
                Some(place) => placed.push((place, part)),
                None => part.is_in(&file).then_some(())?,
            }
        }
    }
    placed.sort_by_key(|(place, _)| place.start);
    let (mut result, mut done) = (Lines::new(), 0);
    for (place, hunk) in &placed {
        result.extend(file.get(done..place.start)?);
        result.extend(&hunk.new[hunk.leading..hunk.new.len() - hunk.trailing]);
        done = place.end;
    }
    result.extend(&file[done..]);
    (is_empty || !placed.is_empty()).then(|| result.concat())
}

/// Whether `content` has every hunk's outcome, with all its context.
pub fn is_in(section: &[u8], content: &[u8]) -> bool {
    let file: Lines = lines(content).collect();
    hunks(section).iter().all(|hunk| hunk.is_in(&file))
}
