//! The reply to a claim: all that a reviewer needs for a verdict, as far as one reply can hold it.

use super::background::{LastRound, TaskBrief};
use super::interdiff::{self, Changes, Difference};
use super::paging::{PAGE_NOTES_BYTES, Room};
use super::parts::{DiffPage, FileSummary, Moved, News};
use super::room::{self, Field, json_bytes};
use super::sent;
use super::summarised::{SUMMARISED_NOTE, Summarised, SummarisedFile};
use crate::base::clock;
use crate::base::failure::Result;
use crate::base::limits::{REPLY_BYTES, WHOLE_DIFF_BYTES};
use crate::model::checks::CheckState;
use crate::model::{HUMAN, Patch, Revision, Spans};
use crate::replies;
use crate::service::call::Call;
use crate::store::{Stored, View};

replies! {
    struct ClaimedReview {
        #[serde(flatten)]
        review: Moved,
        claimed_by: Option<String>,
        claim_generation: u32,
        intent: String,
        project: Option<String>,
        category: Option<String>,
        revision: u32,
        checks?: Vec<CheckState>,
        lease_expires_at?: Option<String>,
        description?: Option<String>,
        /// Of the task that the change is for.
        brief?: Option<TaskBrief>,
        last_round?: Option<LastRound>,
        /// Of a verdict that this same revision has had.
        verdict_reason?: Option<String>,
        #[serde(flatten)]
        files: Option<FileSummary>,
        /// Files that `diff` leaves out.
        summarised?: Vec<SummarisedFile>,
        summarised_note?: Option<&'static str>,
        has_diff?: bool,
        tree?: Option<String>,
        next?: Option<String>,
        #[serde(flatten)]
        page: Option<DiffPage>,
        diff_leaves_out?: Option<&'static str>,
        /// Since the last revision that this reviewer held.
        changes_since?: Option<Changes>,
        #[serde(flatten)]
        news: News,
        /// The fields that did not fit, and how to get the rest.
        cut?: Vec<&'static str>,
    }
}

pub(super) const HEAD_CUT: &str = "intent or description: get_proposal with max_bytes has all of it.";
pub(super) const FILES_CUT: &str = "affected_files or summarised: get_proposal with max_bytes lists all.";
pub(super) const CHECKS_CUT: &str = "checks: get_review_status lists all.";
const CHANGES_CUT: &str = interdiff::REST;
const NEWS_CUT: &str = "comments or messages: get_discussion has the rest.";
const STATUS_CUT: &str = "claimed_by, project, category or verdict_reason: get_review_status has all of it.";

impl ClaimedReview {
    /// Shortens the fields until the reply takes no more than `bytes`.
    fn fit(&mut self, bytes: usize) {
        let excess = json_bytes(self).saturating_sub(bytes);
        let mut fields: Vec<Field> = vec![
            (&mut self.intent, HEAD_CUT),
            (&mut self.description, HEAD_CUT),
            (&mut self.summarised, FILES_CUT),
            (&mut self.news.comments, NEWS_CUT),
            (&mut self.news.messages, NEWS_CUT),
            (&mut self.claimed_by, STATUS_CUT),
            (&mut self.project, STATUS_CUT),
            (&mut self.category, STATUS_CUT),
            (&mut self.verdict_reason, STATUS_CUT),
            (&mut self.checks, CHECKS_CUT),
        ];
        fields.extend(self.brief.iter_mut().flat_map(TaskBrief::fields));
        fields.extend(self.last_round.iter_mut().flat_map(LastRound::fields));
        if let Some(files) = &mut self.files {
            fields.push((&mut files.affected_files, FILES_CUT));
        }
        if let Some(changes) = &mut self.changes_since {
            fields.push((&mut changes.files, CHANGES_CUT));
            fields.push((&mut changes.interdiff, CHANGES_CUT));
        }
        self.cut = room::shorten(fields, excess);
    }

    fn room_for_page(&self) -> Room {
        Room::Reply(REPLY_BYTES.saturating_sub(json_bytes(self) + PAGE_NOTES_BYTES))
    }

    /// A short diff is never cut: the rest of the reply gives way.
    fn add_whole_diff(&mut self, diff: &[u8], source: &Spans) {
        self.fit(REPLY_BYTES - PAGE_NOTES_BYTES - source.json_bytes(diff).min(WHOLE_DIFF_BYTES));
        self.page = Some(DiffPage::of(diff, source, Room::Diff(usize::MAX)).0);
    }

    /// Adds the first page of a long diff, and returns the parts that the reviewer now knows.
    fn add_first_page(&mut self, revision: &Revision, diff: &[u8], source: &Spans, earlier: Option<&Earlier>) -> Spans {
        // What changed is worth more to a returning reviewer than the start of the diff, but only if it is whole.
        if let Some(changes) = &mut self.changes_since
            && (earlier.is_none() || changes.cut.is_some() || json_bytes(changes) > REPLY_BYTES * 2 / 3)
        {
            (changes.interdiff, changes.cut) = (None, Some(CHANGES_CUT));
        }
        self.fit(if earlier.is_some() { REPLY_BYTES * 3 / 4 } else { REPLY_BYTES / 2 });
        let mut known = earlier.map(|earlier| earlier.unchanged.clone()).unwrap_or_default();
        let has_all_changes = self.changes_since.as_ref().is_some_and(|changes| changes.cut.is_none());
        if let Some(earlier) = earlier.filter(|_| has_all_changes && !self.cut.contains(&CHANGES_CUT)) {
            known =
                known.with(&sent::known_from_changes((&earlier.revision, &earlier.read), revision, &earlier.untold));
        }
        let unknown = source.without(&known);
        let all_fits = || DiffPage::of(diff, source, self.room_for_page()).0.next_offset.is_none();
        let wanted = if unknown == *source || all_fits() { source } else { &unknown };
        self.diff_leaves_out = (wanted != source)
            .then_some("Files that you have read, and that are unchanged or in changes_since. get_proposal has them.");
        let (page, sent) = DiffPage::of(diff, wanted, self.room_for_page());
        self.page = Some(page);
        known.with(&sent)
    }

    async fn add_diff(&mut self, call: &Call, stored: &Stored, patch: &Patch, earlier: Option<Earlier>) -> Result {
        let summarised = Summarised::find(call, stored, patch).await;
        let source = patch.whole().without(&summarised.spans);
        self.summarised_note = summarised.files.first().map(|_| SUMMARISED_NOTE);
        self.summarised = summarised.files;
        let (subject, own) = (stored.clone(), patch.clone());
        let read = move |view: &View| Ok((view.diff(&subject, &own)?, view.comes_with_claim(&subject, &own)?));
        let (diff, is_short) =
            if patch.size as usize <= REPLY_BYTES { call.peek(read)? } else { call.read(read).await? };
        if is_short {
            self.add_whole_diff(&diff, &source);
            return Ok(());
        }
        let known = self.add_first_page(&stored.review().revision, &diff, &source, earlier.as_ref());
        if call.actor.role != HUMAN {
            let mut parts = vec![(self.revision, known.with(&summarised.spans))];
            // The record no longer says that this reviewer held the earlier one.
            parts.extend(earlier.map(|earlier| (earlier.revision.number, earlier.read)));
            sent::note_diffs(call, stored, call.id().into(), parts).await;
            self.next = sent::next_step(call, stored)?;
        }
        Ok(())
    }

    /// `before` is the record as the claim found it.
    pub(super) async fn read(call: &Call, stored: &Stored, before: Option<Stored>) -> Result<Self> {
        let (item, body, patch) = (&stored.item, stored.review(), stored.item.patch());
        let is_newcomer = !call.peek(|view| view.was_sent_here(stored, &call.actor))?;
        let (earlier, changes_since) = Earlier::find(call, stored, before).await?.unzip();
        if is_newcomer {
            let (item, actor) = (stored.key, call.actor.clone());
            call.docket.store.write(move |tx| tx.restart_sent(item, &actor)).await?;
        }
        let earlier = earlier.filter(|_| !is_newcomer);
        let mut reply = Self {
            review: stored.into(),
            claimed_by: body.claimed_by.clone(),
            claim_generation: item.claim_generation,
            intent: body.revision.intent.clone(),
            project: call.project_label(stored)?,
            category: item.category.clone(),
            revision: body.revision.number,
            checks: item.checks(),
            lease_expires_at: item.claim.as_ref().map(|claim| clock::iso(claim.expires_at)),
            description: body.revision.description.clone(),
            brief: TaskBrief::read(call, stored)?,
            last_round: LastRound::read(call, stored).await?,
            verdict_reason: body.verdict_reason.clone(),
            files: patch.map(FileSummary::from),
            summarised: vec![],
            summarised_note: None,
            has_diff: patch.is_some(),
            tree: patch.and_then(|patch| Some(patch.base.as_ref()?.tree.clone())),
            next: item.next_step(&call.actor),
            page: None,
            diff_leaves_out: None,
            changes_since,
            news: News::read(call, stored, 0)?,
            cut: vec![],
        };
        match patch {
            Some(patch) => reply.add_diff(call, stored, patch, earlier).await?,
            None => reply.fit(REPLY_BYTES - PAGE_NOTES_BYTES),
        }
        Ok(reply)
    }
}

/// The last revision that a returning reviewer held.
struct Earlier {
    revision: Revision,
    /// What it was sent of that one's diff.
    read: Spans,
    /// The parts of the current diff that are the same as those.
    unchanged: Spans,
    /// The parts of the current diff that the changes since cannot stand for.
    untold: Spans,
}

impl Earlier {
    async fn find(call: &Call, stored: &Stored, before: Option<Stored>) -> Result<Option<(Self, Changes)>> {
        let Some(before) = before else { return Ok(None) };
        let own_claims = before.review().reviewers.iter().filter(|reviewer| reviewer.party.id == call.id());
        let number = own_claims.map(|reviewer| reviewer.revision).max();
        let Some(number) = number.filter(|number| *number != stored.review().revision.number) else { return Ok(None) };
        let Ok(revision) = call.peek(|view| view.revision(stored, Some(number))) else { return Ok(None) };
        let (stored, read) = (stored.clone(), sent::read_in(call, &before, &revision, call.id()).await?);
        let both = [&revision, &stored.review().revision];
        let difference = Difference::find(call, &stored, both, None).await?;
        let (untold, changes) = (difference.untold(both[1]), difference.first_page(both, REPLY_BYTES));
        call.read(move |view| {
            let unchanged = sent::unchanged(view, &stored, (&revision, &read))?;
            Ok(Some((Self { revision, read, unchanged, untold }, changes)))
        })
        .await
    }
}
