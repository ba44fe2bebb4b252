//! The reviewer's tools.

use serde_json::{Value, json};

use super::intake::Intake;
use super::interdiff;
use super::present::{self, moved, review};
use crate::failure::Result;
use crate::policy::types::{Command, Fence, Judge, LineComment, Release};
use crate::store::{Filter, Kind, Stored, View};
use crate::tools::arguments::{Diff, Timeout, arguments};
use crate::tools::call::find;
use crate::tools::motion::{Motion, Subject};
use crate::tools::{Call, claiming, inbox, merge, put};
use crate::write::{Outcome, remark};
use crate::{clock, limits};

arguments! {
    pub struct ClaimReview {
        review_id: Option<String>,
        wait: bool = "Until there is one",
        timeout_s: Timeout,
    }
}

/// The parts of a claim's reply that come from outside the record.
fn material(view: &View, stored: &Stored, last_read: Option<u32>) -> Result<Value> {
    let (mut reply, revision) = (json!({}), &review(stored).revision);
    if let Some(patch) = &revision.patch {
        let page = present::page(&present::diff_of(view, stored, patch)?, 0, limits::DEFAULT_DIFF_PAGE_BYTES as usize);
        present::put_diff_page(&mut reply, patch, page);
    }
    if let Some(earlier) = last_read.map(|number| view.old_revision(stored, number)).transpose()?.flatten() {
        reply["changes_since"] =
            interdiff::between(view, stored, &earlier, revision, limits::DEFAULT_DIFF_PAGE_BYTES as usize / 3)?;
    }
    present::put_remarks(&mut reply, view, stored, Some(0))?;
    Ok(reply)
}

pub async fn claim_review(call: Call, ClaimReview { review_id, wait, timeout_s }: ClaimReview) -> Result<Value> {
    let claimed =
        claiming::claim(&call, Kind::Review, review_id, Command::ClaimReview(remark(None)), wait, &timeout_s).await?;
    let Some(Outcome { stored, before, project, .. }) = claimed else {
        let next = match call.peek(|view| view.count(&Filter::ready(Kind::Review)))? {
            0 => "No review is pending. Call claim_review with wait to take the next one.".into(),
            count => format!(
                "{count} pending, but none that you may review, such as your own. Call claim_review with wait to take the next one."
            ),
        };
        let mut reply = json!({"review_id": null, "next": next});
        put(&mut reply, "timed_out", wait);
        return Ok(reply);
    };
    let (item, body) = (&stored.item, review(&stored));
    let mut reply = json!({
        "review_id": item.id,
        "status": item.status,
        "claimed_by": body.claimed_by,
        "claim_generation": item.claim_generation,
        "intent": body.revision.intent,
        "project": project,
        "category": item.category,
        "revision": body.revision.number,
    });
    put(&mut reply, "lease_expires_at", item.claim.as_ref().map(|claim| clock::iso(claim.expires_at)));
    put(&mut reply, "description", &body.revision.description);
    if let Some(patch) = &body.revision.patch {
        present::put_file_summary(&mut reply, patch);
        reply["has_diff"] = true.into();
        put(&mut reply, "tree", patch.base.as_ref().map(|base| &base.tree));
    }
    put(&mut reply, "next", inbox::next_step(&stored, &call.actor));
    let own_readings =
        before.iter().flat_map(|before| &review(before).reviewers).filter(|reviewer| reviewer.party.id == call.id());
    let last_read =
        own_readings.map(|reviewer| reviewer.revision).max().filter(|number| *number != body.revision.number);
    let is_small = last_read.is_none()
        && body.revision.patch.as_ref().is_none_or(|patch| patch.size <= limits::DEFAULT_DIFF_PAGE_BYTES);
    let material = if is_small {
        call.peek(|view| material(view, &stored, None))?
    } else {
        call.read(move |view| material(view, &stored, last_read)).await?
    };
    merge(&mut reply, material);
    Ok(reply)
}

arguments! {
    pub struct Comment {
        path: String,
        line: Option<u32>,
        body: String,
    }
}

arguments! {
    pub struct SubmitVerdict {
        review_id: String,
        verdict: String = "approved, changes_requested or comment",
        reason: Option<String> = "Required unless approved",
        comments: Vec<Comment>,
        counter_patch: Option<Diff> = "A diff to replace the author's",
        claim_generation: Option<u32>,
        reviewer_id: Option<String>,
        revision: Option<u32>,
    }
}

pub async fn submit_verdict(call: Call, given: SubmitVerdict) -> Result<Value> {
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
    let mut intake = None;
    if let Some(Diff(diff)) = counter_patch {
        let stored = call.peek(|view| find(view, Kind::Review, &review_id))?;
        // The patch is tried against this revision's base, so it must not land on another.
        revision = revision.or(Some(review(&stored).revision.number));
        intake = Some(Intake::counter_patch(&call, &stored, diff).await?);
    }
    let (is_comment, remarks) = (verdict == "comment", intake.as_ref().map(Intake::remarks));
    let command = Command::Judge(Judge {
        verdict,
        reason,
        comments: comments.into_iter().map(|Comment { path, line, body }| LineComment { path, line, body }).collect(),
        counter_patch: intake.as_ref().map(|intake| intake.patch.clone()),
        revision,
        fence: Fence { name: reviewer_id, generation: claim_generation },
    });
    let motion = Motion::new(&call, Subject::Of(Kind::Review, review_id), command, None).await?;
    let outcome = call
        .write(move |referee, _| {
            let outcome = motion.carry_out(referee)?;
            intake.iter().try_for_each(|intake| intake.store(referee.tx, &outcome.stored))?;
            Ok(outcome)
        })
        .await?;
    call.saw_own_change(&outcome)?;
    let stored = outcome.stored;
    let mut reply = moved(&stored);
    reply["verdict_reason"] = json!(review(&stored).verdict_reason);
    put(&mut reply, "verdict", is_comment.then_some("comment"));
    put(&mut reply, "has_counter_patch", remarks.is_some());
    merge(&mut reply, remarks.unwrap_or_default());
    if !review(&stored).approvals.is_empty() && !review(&stored).approved {
        reply["requirements"] = json!(stored.item.standing.requirements);
    }
    Ok(reply)
}

arguments! {
    pub struct ReleaseReview {
        review_id: String,
        reason: Option<String>,
        claim_generation: Option<u32>,
        reviewer_id: Option<String>,
    }
}

pub async fn release_review(
    call: Call,
    ReleaseReview { review_id, reason, claim_generation, reviewer_id }: ReleaseReview,
) -> Result<Value> {
    let command =
        Command::ReleaseReview(Release { reason, fence: Fence { name: reviewer_id, generation: claim_generation } });
    Ok(moved(&call.send(Kind::Review, review_id, command).await?.stored))
}
