//! Noting what a reviewer is sent, so that the policy can refuse the approval of a change that was not read.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::summarised::Summarised;
use crate::base::digest;
use crate::base::failure::Result;
use crate::model::{FileChange, HUMAN, Revision, Spans, diff};
use crate::service::call::Call;
use crate::store::{OWN_DIFF, Stored, View};

/// What a reply has of a revision.
pub(super) enum Part {
    /// These bytes of its diff, as the store has it. `FileChange::span` gives one file's.
    Diff(Spans),
    /// The bytes `span` of a text of `length` bytes, which shows what changed since an earlier revision. Once all of
    /// that text is sent, it stands for the files that the caller had read then.
    Changes {
        since: u32,
        /// If the text is for one file only.
        path: Option<String>,
        /// The parts of the diff that the text cannot stand for.
        untold: Spans,
        span: Range<usize>,
        length: usize,
    },
}

/// Whose reading a call is, if it could lead to an approval that needs it.
async fn reader(call: &Call, stored: &Stored) -> Option<String> {
    // The Python broker's reviewers give their name when they claim, and none when they read.
    let nameless = stored.item.holder().filter(|holder| call.id().is_empty() && holder.known_by == "name");
    let who = nameless.map_or(call.id(), |holder| &holder.id);
    if stored.item.is_held_by(who) {
        return (call.actor.role != HUMAN).then(|| who.into());
    }
    let is_author = stored.review().authors.iter().any(|author| author.party.id == who);
    if who.is_empty() || is_author || call.actor.role == HUMAN || stored.item.standing.closed {
        return None;
    }
    call.actions().await.is_none_or(|actions| actions.iter().any(|action| action == "judge")).then(|| who.into())
}

/// What `who` has read of an earlier revision. A summary is no reading, should the file have become source since.
pub(super) async fn read_in(call: &Call, stored: &Stored, earlier: &Revision, who: &str) -> Result<Spans> {
    let Some(patch) = &earlier.patch else { return Ok(Spans::default()) };
    let sent = call.peek(|view| view.sent(stored, earlier, who))?;
    Ok(sent.without(&Summarised::find(call, stored, patch).await.spans))
}

/// The files of `revision` that a reader of `read` in `earlier` knows, once it has seen what changed.
pub(super) fn known_from_changes((earlier, read): (&Revision, &Spans), revision: &Revision, untold: &Spans) -> Spans {
    let mut was_read = HashMap::<&str, bool>::new();
    for file in earlier.patch.iter().flat_map(|patch| &patch.files) {
        let is_read = read.covers(&file.span());
        file.names().for_each(|name| *was_read.entry(name).or_insert(true) &= is_read);
    }
    let is_known = |file: &&FileChange| {
        !untold.covers(&file.span()) && file.names().all(|name| was_read.get(name) != Some(&false))
    };
    revision.patch.iter().flat_map(|patch| &patch.files).filter(is_known).map(FileChange::span).collect()
}

/// The files of the current revision whose part of the diff is just what was `read` in `earlier`.
pub(super) fn unchanged(view: &View, stored: &Stored, (earlier, read): (&Revision, &Spans)) -> Result<Spans> {
    let (Some(old), Some(new)) = (&earlier.patch, stored.item.patch()) else { return Ok(Spans::default()) };
    let (before, after) = (view.diff(stored, old)?, view.diff(stored, new)?);
    let read_files = old.files.iter().filter(|file| read.covers(&file.span()));
    let known: HashSet<_> = read_files.map(|file| diff::section(&before, file)).collect();
    Ok(new.files.iter().filter(|file| known.contains(diff::section(&after, file))).map(FileChange::span).collect())
}

/// Notes parts of several revisions' diffs, in one write.
pub(super) async fn note_diffs(call: &Call, stored: &Stored, who: String, parts: Vec<(u32, Spans)>) {
    let item = stored.key;
    let written = call.docket.store.write(move |tx| {
        parts.iter().try_for_each(|(revision, spans)| tx.note_sent(item, &who, *revision, OWN_DIFF, spans).map(drop))
    });
    // The reply is still worth having. An approval is then refused, with the call that sends the page again.
    if let Err(failure) = written.await {
        tracing::warn!("Could not note what a reviewer was sent: {failure}");
    }
}

/// Notes that the caller is being sent `part` of `revision`. It is on disk when this returns, so that any process
/// can take the verdict. Nothing is written for an author, or for a diff that comes whole with its claim.
pub(super) async fn note(call: &Call, stored: &Stored, revision: &Revision, part: Part) -> Result {
    let (Some(patch), Some(who)) = (&revision.patch, reader(call, stored).await) else { return Ok(()) };
    // A caller that reads under another's claim may send that claim's verdict.
    let is_anothers = stored.item.holder().is_some_and(|holder| holder.id != who);
    if !is_anothers && call.peek(|view| view.comes_with_claim(stored, patch))? {
        return Ok(());
    }
    let spans = match part {
        Part::Diff(spans) => spans,
        Part::Changes { since, path, untold, span, length } => {
            let mut pages = Spans::from(span);
            if !pages.covers(&(0..length)) {
                let text = digest::short(format!("{since} {length} {path:?}"));
                let (item, who, number, page) = (stored.key, who.clone(), revision.number, pages.clone());
                let written = call.docket.store.write(move |tx| tx.note_sent(item, &who, number, &text, &page));
                pages = written.await.unwrap_or(pages);
            }
            if !pages.covers(&(0..length)) {
                return Ok(());
            }
            let earlier = call.peek(|view| view.revision(stored, Some(since)))?;
            let read = read_in(call, stored, &earlier, &who).await?;
            known_from_changes((&earlier, &read), revision, &untold)
        }
    };
    if !spans.without(&call.peek(|view| view.sent(stored, revision, &who))?).is_empty() {
        note_diffs(call, stored, who, vec![(revision.number, spans)]).await;
    }
    Ok(())
}

/// What the caller should do next, if it holds the review: read on, or what the policy says.
pub(in crate::service) fn next_step(call: &Call, stored: &Stored) -> Result<Option<String>> {
    if !stored.item.is_held_by(call.id()) {
        return Ok(None);
    }
    let unread = call.peek(|view| view.unread(stored, call.id()))?;
    let read_on = |offset| {
        format!("Before you approve, read the other {} bytes: call get_proposal with offset {offset}.", unread.bytes())
    };
    Ok(unread.start().filter(|_| call.actor.role != HUMAN).map(read_on).or_else(|| stored.item.next_step(&call.actor)))
}
