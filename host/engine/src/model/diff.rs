//! The host's one reader of stored diffs. The policy has repaired them, so their line counts hold.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::FileChange;

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    /// Part of a file's header, or of a binary patch.
    Header,
    Hunk,
    Context,
    Added,
    Removed,
    /// "No newline at end of file"
    Note,
}

/// One line of a diff.
pub struct Row<'a> {
    pub mark: Mark,
    /// Where it is, or would be, in the file before and after the change.
    pub old: u32,
    pub new: u32,
    /// Without its mark and its `\n`.
    pub text: &'a [u8],
    /// As the diff has it.
    pub line: &'a [u8],
}

/// Cuts `text` after each place that `end` finds.
fn pieces(mut text: &[u8], end: impl Fn(&[u8]) -> Option<usize>) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = end(text).map_or(text.len(), |end| end + 1);
        text.split_off(..length).filter(|piece| !piece.is_empty())
    })
}

/// Each with its line end.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    pieces(text, |rest| memchr::memchr(b'\n', rest))
}

/// One file's part of a diff. Empty if the policy placed it outside.
pub fn section<'a>(diff: &'a [u8], file: &FileChange) -> &'a [u8] {
    diff.get(file.start as usize..file.end as usize).unwrap_or_default()
}

/// Cuts a diff before each of git's file headers.
pub fn sections(diff: &[u8]) -> impl Iterator<Item = &[u8]> {
    static NEXT_FILE: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"\ndiff --git "));
    pieces(diff, |rest| NEXT_FILE.find(rest))
}

/// The value of a header line such as `new mode 100755`.
pub fn header<'a>(section: &'a [u8], name: &str) -> Option<&'a str> {
    let mut headers = rows(section).take_while(|row| row.mark == Mark::Header);
    headers.find_map(|row| Some(str::from_utf8(row.text.strip_prefix(name.as_bytes())?).ok()?.trim()))
}

/// The start and the length of each side in `@@ -3,7 +3,8 @@`.
fn spans(line: &[u8]) -> Option<[(u32, u32); 2]> {
    let span = |word: &[u8]| {
        let text = str::from_utf8(word.get(1..)?).ok()?;
        let (start, length) = text.split_once(',').unwrap_or((text, "1"));
        Some((start.parse().ok()?, length.parse().ok()?))
    };
    let mut words = line.strip_prefix(b"@@ ")?.split(|byte| *byte == b' ');
    Some([span(words.next()?)?, span(words.next()?)?])
}

pub fn rows(diff: &[u8]) -> impl Iterator<Item = Row<'_>> {
    // For each side, the number of its next line and how many the hunk still has.
    let mut sides = [(0_u32, 0_u32); 2];
    lines(diff).filter_map(move |line| {
        let ([(old, old_left), (new, new_left)], bare) = (sides, line.strip_suffix(b"\n").unwrap_or(line));
        let (mark, steps) = match bare.first() {
            Some(b' ') | None if old_left > 0 && new_left > 0 => (Mark::Context, [true, true]),
            Some(b'-') if old_left > 0 => (Mark::Removed, [true, false]),
            Some(b'+') if new_left > 0 => (Mark::Added, [false, true]),
            Some(b'\\') => (Mark::Note, [false; 2]),
            None => return None,
            Some(_) => {
                let hunk = spans(bare);
                sides = hunk.unwrap_or_default();
                let mark = if hunk.is_some() { Mark::Hunk } else { Mark::Header };
                return Some(Row { mark, old: sides[0].0, new: sides[1].0, text: bare, line });
            }
        };
        for ((next, left), _) in sides.iter_mut().zip(steps).filter(|(_, steps)| *steps) {
            (*next, *left) = (next.saturating_add(1), *left - 1);
        }
        Some(Row { mark, old, new, text: bare.get(1..).unwrap_or_default(), line })
    })
}

/// A run of changes with its context. Each line is as the file has it, with its line end if it has one.
pub struct Hunk<'a> {
    /// The line where it began in the old file, from 1.
    pub start: u32,
    pub lines: Vec<(Mark, &'a [u8])>,
}

pub fn hunks(section: &[u8]) -> Vec<Hunk<'_>> {
    let mut hunks: Vec<Hunk> = vec![];
    for Row { mark, old, line, .. } in rows(section) {
        match (mark, hunks.last_mut()) {
            (Mark::Hunk, _) => hunks.push(Hunk { start: old, lines: vec![] }),
            (Mark::Header, _) | (_, None) => {}
            (Mark::Note, Some(hunk)) => {
                hunk.lines
                    .last_mut()
                    .into_iter()
                    .for_each(|(_, last)| *last = last.strip_suffix(b"\n").unwrap_or(last));
            }
            (_, Some(hunk)) => hunk.lines.push((mark, if line == b"\n" { line } else { &line[1..] })),
        }
    }
    hunks
}
