//! Approving, rejecting and commenting.

use std::collections::BTreeSet;

use super::independence::{self, same};
use super::requirements::unmet;
use super::{APPROVED, CHANGES_REQUESTED, PENDING, REVIEWER, Review, claiming, proposal};
use crate::change::Change;
use crate::refusal::{Ruling, filled, invalid, preview, refuse};
use crate::settings::Rejection;
use crate::types::{Approval, CounterPatch, Judge, Offer, Party};

const COMMENT: &str = "comment";
/// Added to the number of a line in the file as it was.
const OLD_LINE: u32 = 1 << 31;

pub fn judge(change: &mut Change, review: &mut Review, mut judgement: Judge) -> Ruling {
    judgement.reason = filled(judgement.reason);
    check_form(&judgement)?;
    proposal::check_size(change, judgement.counter_patch.as_ref())?;
    let sender = sender(change, review, &judgement)?;
    if judgement.verdict == APPROVED {
        require_read(change, review)?;
    }
    check_removed_lines(review, &judgement)?;
    let Judge { verdict, reason, comments, counter_patch, .. } = judgement;
    let number = review.body.revision.number;

    for comment in comments {
        let message = change.message(review, REVIEWER, number, comment.body);
        (message.path, message.line) = (Some(comment.path), comment.line);
        review.body.line_comments += 1;
    }
    let has_counter_patch = counter_patch.is_some();
    if let Some(patch) = counter_patch {
        let offer = Offer { hash: patch.hash.clone(), by: sender.clone() };
        if !review.body.offers.contains(&offer) {
            review.body.offers.push(offer);
        }
        review.body.counter_patch = Some(CounterPatch { patch, by: sender.clone() });
        review.body.counter_patch_status = Some("pending".into());
    }
    if verdict != COMMENT || (reason.is_some() && !has_verdict(review)) {
        review.body.verdict_reason.clone_from(&reason);
    }

    let (generation, hash) = (review.claim_generation, review.hash().map(str::to_owned));
    let event = if verdict == COMMENT {
        review.body.unanswered = true;
        let event = change.event(review, "verdict_comment", REVIEWER);
        (event.old_status, event.new_status) = (Some(review.status.clone()), Some(review.status.clone()));
        event.with("verdict", verdict)
    } else {
        let status = count(change, review, &verdict, &sender);
        review.body.claimed_by = Some(sender.name.clone());
        review.move_to(change, status, "verdict_submitted", REVIEWER).with("verdict", verdict)
    };
    event
        .with("reason", reason)
        .with("has_counter_patch", has_counter_patch)
        .with("reviewer_id", sender.name)
        .with("claim_generation", generation)
        .with("known_by", sender.known_by)
        .with("revision", number)
        .with("diff_hash", hash);
    Ok(())
}

fn has_verdict(review: &Review) -> bool {
    let body = &review.body;
    review.status == CHANGES_REQUESTED
        || body.approvals.iter().chain(&body.objections).any(|given| given.revision == body.revision.number)
}

fn check_form(judgement: &Judge) -> Ruling {
    let verdict = judgement.verdict.as_str();
    if ![APPROVED, CHANGES_REQUESTED, COMMENT].contains(&verdict) {
        return Err(invalid(
            format!("Invalid verdict \"{}\".", preview(verdict)),
            "Use approved, changes_requested or comment.",
        ));
    }
    if verdict == APPROVED && judgement.counter_patch.is_some() {
        return Err(invalid(
            "An approval cannot carry a counter-patch.",
            "Approve it as it is, or send the patch with changes_requested.",
        ));
    }
    if verdict != APPROVED && judgement.reason.is_none() && judgement.comments.is_empty() {
        return Err(invalid(
            format!("The verdict {verdict} needs a reason."),
            "Pass reason, and say what the author should do.",
        ));
    }
    if judgement.comments.iter().any(|comment| {
        comment.path.is_empty() || comment.body.trim().is_empty() || matches!(comment.line, Some(0 | OLD_LINE))
    }) {
        return Err(invalid(
            "A comment lacks its path or body, or is on line 0.",
            "Send each as {path, line, body}; lines count from 1.",
        ));
    }
    Ok(())
}

fn check_removed_lines(review: &Review, judgement: &Judge) -> Ruling {
    let mut on_old_lines = judgement.comments.iter().filter(|comment| comment.line > Some(OLD_LINE)).peekable();
    if on_old_lines.peek().is_none() {
        return Ok(());
    }
    let shrunk = review.body.revision.patch.iter().flat_map(|patch| &patch.files).filter(|file| file.removed > 0);
    let paths: BTreeSet<_> = shrunk.flat_map(|file| file.old_path.iter().chain([&file.path])).collect();
    match on_old_lines.find(|comment| !paths.contains(&comment.path)) {
        Some(comment) => Err(invalid(
            format!("This revision removes no line of \"{}\".", preview(&comment.path)),
            "Pass line in place of old_line, or correct the path.",
        )),
        None => Ok(()),
    }
}

/// A fault can be found on the first page, but an approval is for all of them.
fn require_read(change: &Change, review: &Review) -> Ruling {
    match change.unread().filter(|_| change.settings.must_read && !change.actor().is_human()) {
        Some((bytes, offset)) => Err(refuse(
            "unread",
            format!("You have not been sent {bytes} bytes of this change, so you cannot approve it yet."),
            format!("Call get_proposal with review_id {} and offset {offset}, then with each next_offset.", review.id),
        )),
        None => Ok(()),
    }
}

/// Who the verdict is from, if they may give it.
fn sender(change: &Change, review: &Review, judgement: &Judge) -> Ruling<Party> {
    // A holder is judged by the name on its claim, below.
    if !review.is_held_by(change.party()) {
        independence::check(change, review, change.party())?;
    }
    let number = review.body.revision.number;
    if let Some(read) = judgement.revision.filter(|read| *read != number) {
        return Err(refuse(
            "stale_revision",
            format!("This verdict is for revision {read}, but the review is at revision {number}."),
            "Read the current revision, then give your verdict on that.",
        ));
    }
    if change.actor().is_human() {
        return Ok(change.party().clone());
    }
    let sender = claiming::holder(change, review, &judgement.fence, &judgement.verdict)?;
    independence::check(change, review, &sender)?;
    Ok(sender)
}

/// Counts an approval or a rejection, and returns the status that follows.
fn count(change: &mut Change, review: &mut Review, verdict: &str, sender: &Party) -> &'static str {
    if review.body.rejections == 0 && review.body.objections.is_empty() && !review.body.ever_approved {
        change.sample_since("review.time_to_verdict", review.created_at);
    }
    let counted = Approval {
        by: sender.clone(),
        alias: change.actor().alias.clone(),
        role: change.actor().role.clone(),
        revision: review.body.revision.number,
        hash: review.hash().map(str::to_owned),
        at: change.now(),
    };
    let (body, settings) = (&mut review.body, change.settings);
    for earlier in [&mut body.approvals, &mut body.objections] {
        earlier.retain(|earlier| !same(settings.independence, &earlier.by, sender));
    }
    if verdict == CHANGES_REQUESTED {
        body.objections.push(counted);
        let is_outvoted =
            settings.rejection == Rejection::Advisory && body.objections.len() < settings.approvals as usize;
        if is_outvoted && !change.actor().is_human() {
            return PENDING;
        }
        body.rejections += 1;
        body.approvals.clear();
        return CHANGES_REQUESTED;
    }
    body.approvals.push(counted);
    if !std::mem::replace(&mut body.ever_approved, true) {
        change.sample_since("review.time_to_approval", review.created_at);
    }
    if unmet(review, settings).is_empty() { APPROVED } else { PENDING }
}

/// Applies the settings now in force to the approvals that a review already has.
pub fn recount(change: &mut Change, review: &mut Review) {
    let (independence, authors) = (change.settings.independence, &review.body.authors);
    review
        .body
        .approvals
        .retain(|approval| !authors.iter().any(|author| same(independence, &author.party, &approval.by)));
    let satisfied = unmet(review, change.settings).is_empty();
    let status = match review.status.as_str() {
        APPROVED if !satisfied => PENDING,
        PENDING if satisfied => APPROVED,
        _ => return,
    };
    review.move_to(change, status, "requirements_changed", "docket");
}
