//! Pieces of replies that several review tools share.

use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::limits;
use crate::policy::types::{Body, FileChange, Patch, Review};
use crate::store::{Posted, Stored, Thread, View};
use crate::tools::{Call, inbox, put};

const NEWS_SHOWN: usize = 50;

/// For a record that was found as a review.
pub fn review(stored: &Stored) -> &Review {
    let Body::Review(review) = &stored.item.body else { unreachable!("a record never changes its kind") };
    review
}

pub fn files(files: &[FileChange]) -> Value {
    let describe = |file: &FileChange| {
        let mut entry =
            json!({"path": file.path, "operation": file.operation, "added": file.added, "removed": file.removed});
        put(&mut entry, "old_path", &file.old_path);
        put(&mut entry, "binary", file.binary);
        entry
    };
    files.iter().map(describe).collect()
}

pub fn put_file_summary(reply: &mut Value, patch: &Patch) {
    let shown = patch.files.len().min(limits::FILES_IN_A_SUMMARY);
    reply["affected_files"] = files(&patch.files[..shown]);
    put(
        reply,
        "affected_files_cut",
        (shown < patch.files.len()).then(|| format!("{shown} of {} files; get_proposal lists all.", patch.files.len())),
    );
}

/// A stretch of a diff that ends at a line end where it can, and never inside a character.
pub struct Page {
    pub text: String,
    pub next_offset: Option<usize>,
    pub is_lossy: bool,
}

pub fn page(diff: &[u8], offset: usize, max_bytes: usize) -> Page {
    let rest = diff.get(offset..).unwrap_or_default();
    let length = if rest.len() <= max_bytes {
        rest.len()
    } else {
        let last_line_end = rest[..max_bytes].iter().rposition(|byte| *byte == b'\n').map(|end| end + 1);
        let starts_character = |index: &usize| rest[*index] & 0xc0 != 0x80;
        last_line_end
            .or_else(|| (1..=max_bytes).rev().find(starts_character))
            .or_else(|| (1..rest.len()).find(starts_character))
            .unwrap_or(rest.len())
    };
    let text = String::from_utf8_lossy(&rest[..length]);
    Page {
        is_lossy: matches!(text, std::borrow::Cow::Owned(_)),
        text: text.into_owned(),
        next_offset: (length < rest.len()).then_some(offset + length),
    }
}

pub fn diff_of(view: &View, stored: &Stored, patch: &Patch) -> Result<Vec<u8>> {
    view.blob(stored, &patch.hash)?.ok_or_else(|| {
        Failure::new("purged", "This diff is no longer in the store.", "Its author can send a new revision.")
    })
}

pub fn put_diff_page(reply: &mut Value, patch: &Patch, page: Page) {
    reply["diff"] = page.text.into();
    put(
        reply,
        "diff_not_utf8",
        page.is_lossy.then_some("Bytes that are not UTF-8 show as U+FFFD here. The stored diff has them exactly."),
    );
    if let Some(offset) = page.next_offset {
        (reply["diff_bytes"], reply["next_offset"]) = (patch.size.into(), offset.into());
        reply["diff_cut"] = "Read the rest with get_proposal, passing next_offset as offset.".into();
    }
}

fn brief(Posted { sender, message, .. }: &Posted) -> Value {
    match &message.path {
        Some(path) => json!({"path": path, "line": message.line, "body": message.body}),
        None => json!({"sender_role": message.side, "sender": sender, "body": message.body}),
    }
}

fn put_thread(reply: &mut Value, key: &str, view: &View, stored: &Stored, thread: &Thread) -> Result {
    let posted = view.messages(stored, thread, NEWS_SHOWN + 1)?;
    let mut budget = limits::DEFAULT_DIFF_PAGE_BYTES as usize;
    let fits = |posted: &&Posted| budget.checked_sub(posted.message.body.len()).map(|left| budget = left).is_some();
    let shown: Vec<_> = posted.iter().take(NEWS_SHOWN).take_while(fits).map(brief).collect();
    put(reply, &format!("{key}_cut"), (shown.len() < posted.len()).then_some("get_discussion has the rest."));
    put(reply, key, shown);
    Ok(())
}

/// Comments on the current revision's lines, and messages after `version`.
pub fn put_remarks(reply: &mut Value, view: &View, stored: &Stored, messages_after: Option<u32>) -> Result {
    let review = review(stored);
    if review.line_comments > 0 {
        put_thread(
            reply,
            "comments",
            view,
            stored,
            &Thread { round: Some(review.revision.number), on_lines: Some(true), ..Thread::default() },
        )?;
    }
    match messages_after.filter(|version| *version < stored.item.version) {
        Some(after_version) => put_thread(
            reply,
            "messages",
            view,
            stored,
            &Thread { after_version, on_lines: Some(false), ..Thread::default() },
        ),
        None => Ok(()),
    }
}

/// Where the review stands for this caller, so that it need not ask again.
pub fn put_progress(
    reply: &mut Value,
    call: &Call,
    stored: &Stored,
    messages_after: Option<u32>,
    timed_out: bool,
) -> Result {
    reply["version"] = stored.item.version.into();
    put(reply, "has_counter_patch", review(stored).counter_patch.is_some());
    if review(stored).line_comments > 0 || messages_after.is_some_and(|version| version < stored.item.version) {
        call.peek(|view| put_remarks(reply, view, stored, messages_after))?;
    }
    put(reply, "timed_out", timed_out);
    let keep_waiting = || {
        let holder = stored
            .item
            .claim
            .as_ref()
            .map_or("nobody holds it yet".into(), |claim| format!("{} holds it", claim.holder.name));
        format!("Still {}; {holder}. Call get_review_status with wait again.", stored.item.status)
    };
    put(
        reply,
        "next",
        inbox::next_step(stored, &call.actor).map(String::from).or_else(|| timed_out.then(keep_waiting)),
    );
    call.saw(stored);
    Ok(())
}

/// The reply of a tool that only moves a review on.
pub fn moved(stored: &Stored) -> Value {
    json!({"review_id": stored.item.id, "status": stored.item.status})
}
