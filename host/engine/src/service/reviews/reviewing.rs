//! What a reviewer does.

use serde::Serialize;

use super::claimed::ClaimedReview;
use super::incoming::IncomingDiff;
use super::parts::Moved;
use crate::base::failure::Result;
use crate::model::checks::THE_CHECKER;
use crate::model::{Command, Fence, HUMAN, Judge, Kind, LineComment, Release, Remark, Requirement};
use crate::replies;
use crate::service::call::Call;
use crate::service::claiming::{self, Claim};
use crate::service::inputs::Diff;
use crate::service::prompts;
use crate::store::{Filter, Stored};
use crate::write::{Outcome, Remarks};

const CHECKED_LOOKED_AT: usize = 8;

#[derive(Default)]
pub struct SubmitVerdict {
    pub review_id: String,
    /// `approved`, `changes_requested` or `comment`.
    pub verdict: String,
    pub reason: Option<String>,
    pub comments: Vec<LineComment>,
    pub counter_patch: Option<Diff>,
    pub claim_generation: Option<u32>,
    pub reviewer_id: Option<String>,
    /// The revision that the verdict is for.
    pub revision: Option<u32>,
}

pub struct ReleaseReview {
    pub review_id: String,
    pub reason: Option<String>,
    pub claim_generation: Option<u32>,
    pub reviewer_id: Option<String>,
}

replies! {
    struct NoReview {
        review_id: (),
        next: String,
        timed_out?: bool,
    }

    struct Judged {
        #[serde(flatten)]
        review: Moved,
        verdict_reason: Option<String>,
        verdict?: Option<String>,
        has_counter_patch?: bool,
        #[serde(flatten)]
        remarks: Remarks,
        /// When it has an approval and needs more.
        requirements?: Vec<Requirement>,
        /// Only if there is more to do, so that no reviewer has to call to find that there is not.
        next?: Option<String>,
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum ReviewClaim {
    Taken(Box<ClaimedReview>),
    Nothing(NoReview),
}

/// It may be this caller's to review once its checks have passed.
fn is_coming(call: &Call, stored: &Stored) -> bool {
    stored.item.is_being_checked() && stored.review().approvals.is_empty() && !call.wrote(stored)
}

pub async fn claim(call: Call, wanted: Claim) -> Result<ReviewClaim> {
    let timed_out = wanted.wait;
    let claimed = claiming::claim(&call, Kind::Review, wanted, Command::ClaimReview(Remark::NONE)).await?;
    let Some(Outcome { stored, before, .. }) = claimed else {
        let pending = match call.peek(|view| view.count(&Filter::ready(Kind::Review)))? {
            0 => "No review is pending".into(),
            count => format!("{count} pending, but none that you may review, such as your own"),
        };
        let in_checks = call.peek(|view| view.inbox(THE_CHECKER, false, CHECKED_LOOKED_AT))?;
        // The runner starts another reviewer when there is work.
        let next = match !call.is_runners() && in_checks.iter().any(|stored| is_coming(&call, stored)) {
            true => prompts::await_checks_as_reviewer(),
            false => format!("{pending}. {}", call.step_without_review(timed_out)),
        };
        return Ok(ReviewClaim::Nothing(NoReview { review_id: (), next, timed_out }));
    };
    Ok(ReviewClaim::Taken(Box::new(ClaimedReview::read(&call, &stored, before).await?)))
}

pub async fn judge(call: Call, given: SubmitVerdict) -> Result<Judged> {
    let SubmitVerdict {
        review_id,
        verdict,
        reason,
        comments,
        counter_patch,
        claim_generation,
        reviewer_id,
        mut revision,
    } = given;
    let mut incoming = None;
    if let Some(Diff(diff)) = counter_patch {
        let stored = call.find(Kind::Review, &review_id)?;
        // The patch is tried against this revision's base, so it must not land on another.
        revision = revision.or(Some(stored.review().revision.number));
        incoming = Some(IncomingDiff::counter_patch(&call, &stored, diff).await?);
    }
    let (echoed, has_counter_patch) = ((verdict == "comment").then(|| verdict.clone()), incoming.is_some());
    let counter_patch = incoming.as_ref().map(|incoming| incoming.patch.clone());
    let fence = Fence { name: reviewer_id, generation: claim_generation };
    let command = Command::Judge(Judge { verdict, reason, comments, counter_patch, revision, fence });
    let mut submission = call.about(Kind::Review, &review_id, command);
    incoming.into_iter().for_each(|incoming| incoming.add_to(&mut submission));
    let Outcome { stored, remarks, .. } = call.submit(submission).await?;
    let body = stored.review();
    let needs_more = !body.approvals.is_empty() && !body.approved;
    // The verdict is in, whether or not the queue can be read.
    let pending = call.peek(|view| view.count(&Filter::ready(Kind::Review))).unwrap_or(0);
    let is_another = pending > u64::from(stored.item.standing.ready) && call.actor.role != HUMAN;
    Ok(Judged {
        next: stored.item.next_step(&call.actor).or_else(|| is_another.then(|| prompts::ANOTHER.into())),
        review: (&stored).into(),
        verdict_reason: body.verdict_reason.clone(),
        verdict: echoed,
        has_counter_patch,
        remarks,
        requirements: if needs_more { stored.item.standing.requirements } else { vec![] },
    })
}

pub async fn release(
    call: Call,
    ReleaseReview { review_id, reason, claim_generation, reviewer_id }: ReleaseReview,
) -> Result<Moved> {
    let command =
        Command::ReleaseReview(Release { reason, fence: Fence { name: reviewer_id, generation: claim_generation } });
    Ok((&call.send(Kind::Review, &review_id, command).await?).into())
}
