//! Taking a review, giving it back, and losing it.

use super::independence::{self, same};
use super::requirements::{Wanted, is_deadlocked, unmet};
use super::{CLAIMED, PENDING, Review, checks};
use crate::change::Change;
use crate::claim::{History, note_claimant};
use crate::refusal::{Ruling, filled, invalid, refuse};
use crate::types::{Claim, Fence, Party, Refusal, Release};

fn unchecked(check: &str) -> Refusal {
    refuse(
        "checks_unmet",
        format!("This review waits for its checks: {check}."),
        "Call claim_review with no id and wait true. It is offered when it needs a reviewer.",
    )
}

/// Refuses a reviewer whose approval would meet none of what is still needed.
fn require_use(change: &Change, review: &Review) -> Ruling {
    let (actor, unmet) = (change.actor(), unmet(review, change.settings));
    let can_meet = |from: &Wanted| match from {
        Wanted::Anyone | Wanted::Agent => true,
        Wanted::Human | Wanted::Check => false,
        Wanted::Named(names) => names.contains(&actor.alias) && !actor.party.is_name_only(),
        Wanted::Objector(id) => *id == actor.party.id,
    };
    match unmet.first() {
        Some(first) if !actor.is_human() && first.from == Wanted::Check => Err(unchecked(&first.requirement.detail)),
        Some(first) if !actor.is_human() && !unmet.iter().any(|need| can_meet(&need.from)) => Err(refuse(
            if first.from == Wanted::Human { "needs_human" } else { "needs_other_reviewer" },
            format!("This review needs someone else: {}, {}.", first.requirement.name, first.requirement.detail),
            "Take another with claim_review and no id.",
        )),
        _ => Ok(()),
    }
}

pub fn claim(change: &mut Change, review: &mut Review) -> Ruling {
    let party = change.party();
    if party.id.is_empty() {
        return Err(invalid("A claim needs a name.", "Pass reviewer_id."));
    }
    independence::check(change, review, party)?;
    if review.status != PENDING {
        let mut refusal = review.cannot(CLAIMED);
        if review.is_held_by(party) {
            refusal.hint = "You already hold it. Read it with get_proposal, then call submit_verdict.".into();
        }
        return Err(refusal);
    }
    if let Some(check) = checks::before_reviewers(review, change.settings).filter(|_| !change.actor().is_human()) {
        return Err(unchecked(&check.in_words()));
    }
    if is_deadlocked(review, change.settings) && !change.actor().is_human() {
        return Err(refuse(
            "needs_human",
            format!("This review has been rejected {} times, so the human decides it.", review.body.rejections),
            "Take another with claim_review and no id. The human uses `docket review approve` or `reject`.",
        ));
    }
    if review.body.approvals.iter().any(|approval| same(change.settings.independence, &approval.by, party)) {
        return Err(refuse(
            "already_approved",
            "You have approved this revision, and it needs someone else's approval too.",
            "Take another with claim_review and no id.",
        ));
    }
    require_use(change, review)?;
    review.grant(change, change.settings.review_lease_seconds);
    review.body.claimed_by = Some(party.name.clone());
    note_claimant(&mut review.body.reviewers, party, review.body.revision.number, change.now());
    let generation = review.claim_generation;
    review.move_to(change, CLAIMED, "review_claimed", &party.name).with("claim_generation", generation);
    Ok(())
}

/// Checks that the caller speaks for the claim, and returns who it speaks as.
pub fn holder(change: &Change, review: &Review, fence: &Fence, target: &str) -> Ruling<Party> {
    let caller = change.party();
    let history = History::of(&review.body.reviewers, caller);
    let lost_its_claim = review.status == PENDING && (history.includes_caller || fence.generation.is_some());
    if review.claim.is_none() && !lost_its_claim {
        return Err(review.cannot(target));
    }
    review.check_fence(caller, fence, &history, "claim_review")
}

pub fn release(change: &mut Change, review: &mut Review, release: Release) -> Ruling {
    if !change.actor().is_human() {
        independence::check(change, review, &holder(change, review, &release.fence, PENDING)?)?;
    }
    let claim = review.claim.take().ok_or_else(|| review.cannot(PENDING))?;
    let label = &change.party().name;
    requeue(change, review, &claim, "review_released", label, filled(release.reason).as_deref());
    Ok(())
}

pub fn abandon(change: &mut Change, review: &mut Review) {
    if let Some(claim) = review.claim.take() {
        requeue(change, review, &claim, "review_reclaimed", "docket", Some("reviewer_process_exit"));
    }
}

pub fn keep_lease(change: &mut Change, review: &mut Review) {
    if let Some(claim) = review.keep_lease(change, change.settings.review_lease_seconds) {
        requeue(change, review, &claim, "review_reclaimed", "docket", Some("claim_timeout"));
    }
}

fn requeue(change: &mut Change, review: &mut Review, claim: &Claim, event: &str, label: &str, reason: Option<&str>) {
    let generation = review.claim_generation;
    let event = review.move_to(change, PENDING, event, label);
    event.with("old_reviewer", claim.holder.name.as_str()).with("claim_generation", generation).with("reason", reason);
}
