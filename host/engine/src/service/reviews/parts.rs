//! Pieces of replies that several review services share.

use super::missed::Verdicts;
use super::room::Cut;
use crate::base::failure::Result;
use crate::base::limits;
use crate::model::checks::CheckState;
use crate::model::{FileChange, Line, Patch};
use crate::replies;
use crate::service::call::Call;
use crate::store::{Posted, Stored, Thread, View};

const NEWS_SHOWN: usize = 50;
pub(super) const IN_DISCUSSION: &str = "get_discussion has the rest.";
/// An attribute that the contract describes with the finding `committed`.
const CLOSED_BY_COMMIT: &str = "closed-by-commit";

replies! {
    /// The reply to a command that only moves a review on.
    struct Moved {
        review_id: String,
        status: String,
    }

    struct ChangedFile {
        path: String,
        operation: String,
        added: u32,
        removed: u32,
        old_path?: Option<String>,
        binary?: bool,
    }

    struct FileSummary {
        affected_files: Vec<ChangedFile>,
        affected_files_cut?: Option<String>,
    }

    #[derive(Default)]
    struct DiffPage {
        /// None if the revision has no diff.
        diff: Option<String>,
        diff_not_utf8?: Option<&'static str>,
        diff_bytes?: Option<u32>,
        next_offset?: Option<usize>,
        diff_cut?: Option<&'static str>,
    }

    struct LineNote {
        path: String,
        line: Option<u32>,
        old_line?: Option<u32>,
        body: String,
    }

    struct Said {
        sender_role: String,
        sender: String,
        body: String,
    }

    /// Comments on the current revision's lines, and the messages that the caller has not seen.
    #[derive(Default)]
    struct News {
        comments_cut?: Option<&'static str>,
        comments?: Vec<LineNote>,
        messages_cut?: Option<&'static str>,
        messages?: Vec<Said>,
    }

    /// Where a review stands for one caller, so that it need not ask again.
    struct Progress {
        version: u32,
        checks?: Vec<CheckState>,
        has_counter_patch?: bool,
        /// It was approved, and closed by itself once this commit had it.
        committed_in?: Option<String>,
        #[serde(flatten)]
        verdicts: Verdicts,
        #[serde(flatten)]
        news: News,
        timed_out?: bool,
        next?: Option<String>,
    }
}

impl From<&Stored> for Moved {
    fn from(Stored { item, .. }: &Stored) -> Self {
        Self { review_id: item.id.clone(), status: item.status.clone() }
    }
}

pub(super) fn files(files: &[FileChange]) -> Vec<ChangedFile> {
    let describe = |FileChange { path, operation, added, removed, old_path, binary, .. }| ChangedFile {
        path,
        operation,
        added,
        removed,
        old_path,
        binary,
    };
    files.iter().cloned().map(describe).collect()
}

impl From<&Patch> for FileSummary {
    fn from(patch: &Patch) -> Self {
        let mut affected_files = files(&patch.files[..patch.files.len().min(limits::FILES_IN_A_SUMMARY)]);
        affected_files.cut_to(limits::FILE_SUMMARY_BYTES);
        let (shown, all) = (affected_files.len(), patch.files.len());
        let note = || format!("{shown} of {all} files; get_proposal with max_bytes lists all.");
        Self { affected_files, affected_files_cut: (shown < all).then(note) }
    }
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

/// As much of a thread as fits a reply, and a note if that is not all.
fn excerpt(view: &View, stored: &Stored, thread: &Thread) -> Result<(Vec<Posted>, Option<&'static str>)> {
    let mut posted = view.messages(stored, thread, NEWS_SHOWN + 1)?;
    let (mut budget, all) = (limits::THREAD_BYTES, posted.len());
    let fits = |posted: &&Posted| budget.checked_sub(posted.message.body.len()).map(|left| budget = left).is_some();
    posted.truncate(posted.iter().take(NEWS_SHOWN).take_while(fits).count());
    let cut = (posted.len() < all).then_some(IN_DISCUSSION);
    Ok((posted, cut))
}

impl From<Posted> for LineNote {
    fn from(Posted { message, .. }: Posted) -> Self {
        Self {
            path: message.path.unwrap_or_default(),
            line: Line::of(message.line).new,
            old_line: Line::of(message.line).old,
            body: message.body,
        }
    }
}

impl News {
    /// For a caller that has seen the record up to version `seen`. Most calls need no read for it.
    pub(super) fn read(call: &Call, stored: &Stored, seen: u32) -> Result<Self> {
        Self::up_to(call, stored, stored.item.version, (0, seen))
    }

    /// What was said up to the version `last`: the comments after one version, and the messages after another.
    pub(super) fn up_to(call: &Call, stored: &Stored, last: u32, (comments, messages): (u32, u32)) -> Result<Self> {
        let (review, mut news) = (stored.review(), Self::default());
        let read = |thread| call.peek(|view| excerpt(view, stored, &thread));
        let after = |after_version| Thread { after_version, through_version: Some(last), ..Thread::default() };
        if review.line_comments > 0 {
            let (posted, cut) =
                read(Thread { round: Some(review.revision.number), on_lines: Some(true), ..after(comments) })?;
            (news.comments, news.comments_cut) = (posted.into_iter().map(LineNote::from).collect(), cut);
        }
        if messages < last {
            let (posted, cut) = read(Thread { on_lines: Some(false), ..after(messages) })?;
            let said = |Posted { sender, message, .. }| Said { sender_role: message.side, sender, body: message.body };
            (news.messages, news.messages_cut) = (posted.into_iter().map(said).collect(), cut);
        }
        Ok(news)
    }
}

impl Progress {
    /// Also notes that the caller has now seen the review. One that `wants_verdict` is told how to get it.
    pub(super) fn read(call: &Call, stored: &Stored, seen: u32, wants_verdict: bool, timed_out: bool) -> Result<Self> {
        let (item, news) = (&stored.item, News::read(call, stored, seen)?);
        let keep_waiting = || {
            let unheld = if item.is_being_checked() { "its checks are running" } else { "nobody holds it yet" };
            let holder = item.holder().map_or(unheld.into(), |holder| format!("{} holds it", holder.name));
            format!("Still {}; {holder}. Call get_review_status with wait again.", item.status)
        };
        call.saw(stored);
        let is_waiting_author = wants_verdict && !item.standing.closed && call.wrote(stored);
        let next = (item.next_step(&call.actor))
            .or_else(|| is_waiting_author.then(|| call.step_to_verdict(stored)))
            .or_else(|| timed_out.then(keep_waiting));
        Ok(Self {
            version: item.version,
            checks: item.checks(),
            has_counter_patch: stored.review().counter_patch.is_some(),
            committed_in: item.attributes.iter().find(|it| it.key == CLOSED_BY_COMMIT).map(|it| it.value.clone()),
            verdicts: Verdicts::beside_reason(call, stored, seen)?,
            news,
            timed_out,
            next,
        })
    }
}
