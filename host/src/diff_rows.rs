//! A stored diff, line by line. It has been repaired, so each line of a hunk starts with its mark.

use crate::policy::types::FileChange;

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

pub struct Row<'a> {
    pub mark: Mark,
    /// Where it is, or would be, in the file before and after the change.
    pub old: u32,
    pub new: u32,
    /// Without its mark and its `\n`.
    pub text: &'a [u8],
}

/// One file's part of a diff. Empty if the policy placed it outside.
pub fn section<'a>(diff: &'a [u8], file: &FileChange) -> &'a [u8] {
    diff.get(file.start as usize..file.end as usize).unwrap_or_default()
}

fn hunk_starts(header: &[u8]) -> (u32, u32) {
    let header = String::from_utf8_lossy(header);
    let start = |sign: &str| {
        header.split_once(sign).and_then(|(_, range)| range.split([',', ' ']).next()?.parse().ok()).unwrap_or(0)
    };
    (start(" -"), start(" +"))
}

pub fn rows(diff: &[u8]) -> impl Iterator<Item = Row<'_>> {
    let mut position: Option<(u32, u32)> = None;
    diff.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).map(move |line| {
        let (old, new) = position.unwrap_or_default();
        let (mark, next) = match line[0] {
            b'@' => (Mark::Hunk, Some(hunk_starts(line))),
            _ if position.is_none() => (Mark::Header, None),
            b' ' => (Mark::Context, Some((old.saturating_add(1), new.saturating_add(1)))),
            b'+' => (Mark::Added, Some((old, new.saturating_add(1)))),
            b'-' => (Mark::Removed, Some((old.saturating_add(1), new))),
            b'\\' => (Mark::Note, position),
            _ => (Mark::Header, None),
        };
        position = next;
        Row { mark, old, new, text: if matches!(mark, Mark::Header | Mark::Hunk) { line } else { &line[1..] } }
    })
}
