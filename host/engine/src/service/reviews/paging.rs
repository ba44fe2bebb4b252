//! Pages of a diff. An offset is always one in the stored diff, whichever files a page leaves out.

use super::parts::{DiffPage, page};
use crate::base::limits::REPLY_BYTES;
use crate::model::Spans;
use crate::model::reading::{fitting, json_widths};
use crate::service::call::Call;

/// For the fields that a page has besides its text, and the next step.
pub(super) const PAGE_NOTES_BYTES: usize = 700;

/// How much a page may take.
#[derive(Clone, Copy)]
pub(super) enum Room {
    /// Bytes of the diff, as a caller asks with `max_bytes`.
    Diff(usize),
    /// Bytes of the reply, where a quote or a line end takes two.
    Reply(usize),
}

impl Room {
    /// For a page in a reply that takes `used` bytes without it. A page counts as read, so a client that is known to
    /// cut long replies gets no longer one by asking.
    pub fn left(call: &Call, max_bytes: Option<u32>, used: usize) -> Self {
        let left = REPLY_BYTES.saturating_sub(used + PAGE_NOTES_BYTES);
        match max_bytes.filter(|bytes| *bytes > 0).map(|bytes| bytes as usize) {
            Some(asked) if call.cuts_long_replies => Self::Reply(left.min(asked)),
            Some(asked) => Self::Diff(asked),
            None => Self::Reply(left),
        }
    }

    /// How many bytes from the start of `text` it can take.
    pub fn holds(self, text: &[u8]) -> usize {
        match self {
            Self::Diff(bytes) => bytes,
            Self::Reply(bytes) => fitting(text, bytes),
        }
    }

    pub fn after(self, text: &str) -> Self {
        match self {
            Self::Diff(bytes) => Self::Diff(bytes.saturating_sub(text.len())),
            Self::Reply(bytes) => Self::Reply(bytes.saturating_sub(json_widths(text.as_bytes()).sum())),
        }
    }
}

impl DiffPage {
    /// As much of the `wanted` parts of `diff` as fits, and which bytes that is. It has at least one character.
    pub(super) fn of(diff: &[u8], wanted: &Spans, mut room: Room) -> (Self, Spans) {
        let (mut text, mut sent, mut next_offset, mut is_lossy) = (String::new(), vec![], None, false);
        for span in wanted.iter() {
            let rest = diff.get(span.clone()).unwrap_or_default();
            let holds = room.holds(rest);
            if !text.is_empty() && holds < rest.len() && !rest[..holds].contains(&b'\n') {
                next_offset = Some(span.start);
                break;
            }
            let piece = page(rest, 0, holds);
            (room, next_offset) = (room.after(&piece.text), piece.next_offset.map(|length| span.start + length));
            text += &piece.text;
            is_lossy |= piece.is_lossy;
            sent.push(span.start..next_offset.unwrap_or(span.end));
            if next_offset.is_some() {
                break;
            }
        }
        let page = Self {
            diff: Some(text),
            diff_not_utf8: is_lossy
                .then_some("Bytes that are not UTF-8 show as U+FFFD here. The stored diff has them exactly."),
            diff_bytes: next_offset.map(|_| diff.len() as u32),
            next_offset,
            diff_cut: next_offset.map(|_| "Read the rest with get_proposal, passing next_offset as offset."),
        };
        (page, sent.into_iter().collect())
    }
}
