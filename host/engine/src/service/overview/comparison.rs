//! Two revisions as one diff, from the files as the first leaves them to the files as the second does.
//!
//! Both diffs together tell every line that either touches. The lines that neither shows are the same on both sides.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use similar::{Algorithm, Change, ChangeTag, capture_diff_slices_deadline, group_diff_ops};

use crate::model::FileChange;
use crate::model::diff::{Mark, Row, rows, section};

const EFFORT: Duration = Duration::from_millis(200);
/// Over all files, the lines up to the last that a diff shows.
const MOST_LINES: u32 = 300_000;
const CONTEXT: usize = 3;

/// A diff's bytes, and where each file's part is in them.
#[derive(Default)]
pub struct LoadedDiff {
    pub text: Vec<u8>,
    pub files: Vec<FileChange>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Line<'a> {
    Known(&'a [u8]),
    Unseen(u32),
}

type Base<'a> = BTreeMap<u32, &'a [u8]>;

/// Whether a row says something that lines of text cannot: a mode, a rename, binary content, a missing newline.
fn is_special(row: &Row) -> bool {
    let is_usual = [&b"diff "[..], b"index ", b"--- ", b"+++ "].iter().any(|start| row.text.starts_with(start));
    row.mark == Mark::Note || (row.mark == Mark::Header && !is_usual && row.text != b"new file mode 100644")
}

/// The lines of the old file that the diffs show. None if they were not made from the same file.
fn base<'a>(sides: [&'a [u8]; 2]) -> Option<Base<'a>> {
    let (mut base, mut blobs) = (Base::new(), BTreeSet::new());
    for row in sides.into_iter().flat_map(rows) {
        let is_old = matches!(row.mark, Mark::Context | Mark::Removed);
        if is_special(&row) || (is_old && *base.entry(row.old).or_insert(row.text) != row.text) {
            return None;
        }
        blobs.extend(row.text.get(..13).filter(|start| row.mark == Mark::Header && start.starts_with(b"index ")));
    }
    let creates = sides.into_iter().flat_map(rows).any(|row| row.mark == Mark::Header && row.text == b"--- /dev/null");
    (blobs.len() <= 1 && (!creates || base.is_empty())).then_some(base)
}

/// The file after `diff`, as far as its old line `last`. None if the hunks are out of order.
fn applied<'a>(diff: &'a [u8], base: &Base<'a>, last: u32) -> Option<Vec<Line<'a>>> {
    let old = |number| base.get(&number).map_or(Line::Unseen(number), |text| Line::Known(text));
    let (mut lines, mut next) = (vec![], 1);
    for row in rows(diff).filter(|row| row.mark != Mark::Header) {
        // A hunk with no old lines names the line before it.
        let is_insertion = || row.text.split(|byte| *byte == b' ').nth(1).is_some_and(|range| range.ends_with(b",0"));
        match row.mark {
            Mark::Hunk => {
                let start = row.old.saturating_add(is_insertion().into());
                lines.extend((next..start).map(old));
                next = Some(start).filter(|start| *start >= next)?;
            }
            Mark::Removed => next += 1,
            mark => {
                lines.push(Line::Known(row.text));
                next += u32::from(mark == Mark::Context);
            }
        }
    }
    lines.extend((next..=last).map(old));
    Some(lines)
}

impl LoadedDiff {
    /// None if a path has more than one part.
    fn parts(&self) -> Option<BTreeMap<&str, &[u8]>> {
        let parts: BTreeMap<_, _> =
            self.files.iter().map(|file| (file.path.as_str(), section(&self.text, file))).collect();
        (parts.len() == self.files.len()).then_some(parts)
    }

    fn push(&mut self, path: &str, operation: &str, [before, after]: [&[Line]; 2], deadline: Instant) {
        let (start, mut added, mut removed) = (self.text.len() as u32, 0, 0);
        let operations = capture_diff_slices_deadline(Algorithm::Myers, before, after, Some(deadline));
        for group in group_diff_ops(operations, CONTEXT) {
            let changes: Vec<_> = group.iter().flat_map(|operation| operation.iter_changes(before, after)).collect();
            let (mut old, mut new) = (group[0].old_range().start + 1, group[0].new_range().start + 1);
            let is_known = |change: &Change<Line>| matches!(change.value(), Line::Known(_));
            // A line that neither diff shows cannot be printed, so it ends the hunk.
            for hunk in changes.chunk_by(|one, next| is_known(one) == is_known(next)) {
                let lines_without = |tag| hunk.iter().filter(|change| change.tag() != tag).count();
                let (old_lines, new_lines) = (lines_without(ChangeTag::Insert), lines_without(ChangeTag::Delete));
                if is_known(&hunk[0]) {
                    let span = |start: usize, lines: usize| format!("{},{lines}", start - usize::from(lines == 0));
                    self.text.extend(format!("@@ -{} +{} @@\n", span(old, old_lines), span(new, new_lines)).bytes());
                }
                for change in hunk {
                    let Line::Known(text) = change.value() else { continue };
                    let mark = match change.tag() {
                        ChangeTag::Equal => b' ',
                        ChangeTag::Delete => b'-',
                        ChangeTag::Insert => b'+',
                    };
                    self.text.extend([&[mark], text, b"\n"].concat());
                    (added, removed) = (added + u32::from(mark == b'+'), removed + u32::from(mark == b'-'));
                }
                (old, new) = (old + old_lines, new + new_lines);
            }
        }
        let (path, operation, end) = (path.into(), operation.into(), self.text.len() as u32);
        self.files.push(FileChange { path, old_path: None, operation, added, removed, binary: false, start, end });
    }

    /// None if lines of text cannot tell the whole difference, as after a rebase.
    pub(super) fn since(&self, earlier: &Self) -> Option<Self> {
        let (before, after) = (earlier.parts()?, self.parts()?);
        let (mut compared, mut allowance, deadline) = (Self::default(), MOST_LINES, Instant::now() + EFFORT);
        for path in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let (sides, operation) = match (before.get(path), after.get(path)) {
                (old, new) if old == new => continue,
                (Some(old), Some(new)) => ([*old, *new], "changed"),
                (Some(old), None) => ([*old, b""], "dropped"),
                (None, new) => ([b"", *new?], "added"),
            };
            let last = sides.into_iter().flat_map(rows).map(|row| row.old).max().unwrap_or(0);
            allowance = allowance.checked_sub(last)?;
            let base = base(sides)?;
            let lines = [applied(sides[0], &base, last)?, applied(sides[1], &base, last)?];
            compared.push(path, operation, [&lines[0], &lines[1]], deadline);
        }
        Some(compared)
    }
}
