//! What reviewers have said since a caller last looked. A record keeps only the latest reason, so the rest is
//! read from its history.

use serde::Serialize;

use super::parts::{IN_DISCUSSION, LineNote, News};
use super::room::{self, Cut, Field};
use crate::base::failure::Result;
use crate::base::limits;
use crate::model::checks::CheckLog;
use crate::replies;
use crate::service::call::Call;
use crate::store::{Logged, Posted, Stored, Thread};
use crate::write::{Outcome, Submission};

const SHOWN: usize = 50;

replies! {
    struct Verdict {
        verdict: String,
        reviewer: String,
        revision?: Option<u64>,
        reason?: Option<String>,
    }

    struct EarlierComment {
        revision: u32,
        #[serde(flatten)]
        note: LineNote,
    }

    #[derive(Default)]
    struct Verdicts {
        /// Oldest first.
        verdicts?: Vec<Verdict>,
        verdicts_cut?: Option<&'static str>,
        /// On the lines of revisions that have been replaced.
        earlier_comments?: Vec<EarlierComment>,
        earlier_comments_cut?: Option<&'static str>,
        /// Of the checks that hold the revision back.
        check_logs?: Vec<CheckLog>,
        check_logs_cut?: Option<&'static str>,
    }

    /// For a reply that is about something else.
    #[derive(Default)]
    struct Missed {
        #[serde(flatten)]
        verdicts: Verdicts,
        #[serde(flatten)]
        news: News,
        unread?: Option<&'static str>,
    }
}

pub(super) fn verdict(Logged { details, actor_name, .. }: Logged) -> Option<Verdict> {
    let details = details?;
    let text = |key| details[key].as_str().map(String::from);
    Some(Verdict {
        verdict: text("verdict")?,
        reviewer: text("reviewer_id").unwrap_or(actor_name),
        revision: details["revision"].as_u64(),
        reason: text("reason"),
    })
}

/// Keeps the first entries that fit, and says whether any were dropped.
fn cut<T: Serialize>(entries: &mut Vec<T>) -> bool {
    let all = entries.len();
    entries.truncate(SHOWN);
    entries.cut_to(limits::MISSED_BYTES);
    entries.len() < all
}

/// Shortens the longest logs until all fit, and says whether it had to.
fn share_room(logs: &mut [CheckLog]) -> bool {
    let excess = logs.iter().map(|it| it.log.size()).sum::<usize>().saturating_sub(limits::MISSED_BYTES);
    room::shorten(logs.iter_mut().map(|it| -> Field { (&mut it.log, "") }).collect(), excess);
    excess > 0
}

impl Verdicts {
    /// Those after the version `seen` and up to `last`, without any that `is_shown` elsewhere in the reply.
    fn read(
        call: &Call,
        stored: &Stored,
        (seen, last): (u32, u32),
        is_shown: impl Fn(&Verdict) -> bool,
    ) -> Result<Self> {
        let thread =
            Thread { after_version: seen, through_version: Some(last), on_lines: Some(true), ..Thread::default() };
        let (events, posted) = call.peek(|view| {
            Ok((view.verdicts(stored, (seen, last), SHOWN + 1)?, view.messages(stored, &thread, SHOWN + 1)?))
        })?;
        let has_more = events.len() > SHOWN;
        let mut verdicts: Vec<_> = events.into_iter().filter_map(verdict).filter(|it| !is_shown(it)).collect();
        let verdicts_cut = (cut(&mut verdicts) || has_more).then_some("get_review_timeline has all of them.");
        verdicts.reverse();
        let earlier = posted.into_iter().filter(|posted| posted.message.round < stored.review().revision.number);
        let describe = |posted: Posted| EarlierComment { revision: posted.message.round, note: posted.into() };
        let mut earlier_comments: Vec<_> = earlier.map(describe).collect();
        let earlier_comments_cut = cut(&mut earlier_comments).then_some(IN_DISCUSSION);
        let mut check_logs: Vec<_> = stored.item.check_logs().filter(|log| log.version > seen).collect();
        let check_logs_cut = share_room(&mut check_logs).then_some("`docket check log` has each log whole.");
        Ok(Self { verdicts, verdicts_cut, earlier_comments, earlier_comments_cut, check_logs, check_logs_cut })
    }

    /// For a reply that has the review's `status` and `verdict_reason`, which usually say it all.
    pub(super) fn beside_reason(call: &Call, stored: &Stored, seen: u32) -> Result<Self> {
        let (item, review) = (&stored.item, stored.review());
        // What was seen of a closed record is forgotten, which is no reason to send its whole past again.
        if seen >= item.version || (seen == 0 && item.standing.closed) {
            return Ok(Self::default());
        }
        Self::read(call, stored, (seen, item.version), |it| {
            it.revision == Some(review.revision.number.into())
                && it.reason == review.verdict_reason
                && it.verdict == item.status
        })
    }
}

impl Missed {
    fn with(verdicts: Verdicts, call: &Call, stored: &Stored, (seen, last): (u32, u32)) -> Result<Self> {
        let mut news = News::up_to(call, stored, last, (seen, seen))?;
        news.comments_cut = news.comments_cut.or(cut(&mut news.comments).then_some(IN_DISCUSSION));
        news.messages_cut = news.messages_cut.or(cut(&mut news.messages).then_some(IN_DISCUSSION));
        Ok(Self { verdicts, news, unread: None })
    }

    /// For a reply that has the review's `status` and `verdict_reason`.
    pub(in crate::service) fn beside_reason(call: &Call, stored: &Stored, seen: u32) -> Result<Self> {
        Self::with(Verdicts::beside_reason(call, stored, seen)?, call, stored, (seen, stored.item.version))
    }

    /// For a reply that leaves the review unseen.
    pub(in crate::service) fn postponed() -> Self {
        Self { unread: Some("It has news: read it with get_review_status."), ..Self::default() }
    }

    fn has_messages(&self) -> bool {
        !self.news.messages.is_empty() || self.news.messages_cut.is_some()
    }

    pub(in crate::service) fn has_words(&self) -> bool {
        !self.is_empty() || !self.news.comments.is_empty()
    }

    pub(in crate::service) fn is_empty(&self) -> bool {
        let Verdicts { verdicts, verdicts_cut, check_logs, .. } = &self.verdicts;
        verdicts.is_empty() && verdicts_cut.is_none() && check_logs.is_empty() && !self.has_messages()
    }

    /// Submits a command about a review, and reads what its sender had not seen before it.
    pub(super) async fn submit(call: &Call, submission: Submission) -> Result<(Outcome, Self)> {
        let (outcome, seen) = call.submit_after(submission).await?;
        let (stored, Some(before)) = (&outcome.stored, &outcome.before) else { return Ok((outcome, Self::default())) };
        let versions = (seen, before.item.version);
        if seen >= before.item.version {
            return Ok((outcome, Self::default()));
        }
        let mut missed = Self::with(Verdicts::read(call, stored, versions, |_| false)?, call, stored, versions)?;
        if missed.has_messages() && before.item.status == stored.item.status {
            // Messages that cross are left for the next wait, where a client of 0.1.0 looks for them.
            (missed.news.messages, missed.news.messages_cut) = (vec![], None);
            missed.unread = Self::postponed().unread;
        } else {
            call.saw(stored);
        }
        Ok((outcome, missed))
    }
}
