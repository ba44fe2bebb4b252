//! Messages between the two sides.

use super::checks::{SENT_BACK, Turn};
use super::independence::{holds_task, is_proposer, require_owner};
use super::{CHANGES_REQUESTED, PENDING, PROPOSER, REVIEWER, Review};
use crate::access::LEAD;
use crate::change::Change;
use crate::refusal::{Ruling, invalid, preview};
use crate::types::Say;

/// The side of a caller that names none. A lead may write for either, so it must have had a part in the review.
fn side_of(change: &Change, review: &Review) -> Ruling<&'static str> {
    let caller = change.party();
    let proposes = is_proposer(review, caller) || holds_task(change, review);
    let reviews = review.body.reviewers.iter().any(|reviewer| reviewer.party.id == caller.id);
    match (proposes, reviews) {
        (true, false) if !caller.id.is_empty() => Ok(PROPOSER),
        (false, _) if reviews || change.actor().role != LEAD => Ok(REVIEWER),
        _ => Err(invalid("Docket cannot tell which side you write for.", "Pass sender_role: proposer or reviewer.")),
    }
}

pub fn say(change: &mut Change, review: &mut Review, Say { side, body, metadata }: Say) -> Ruling {
    let side = if side.is_empty() { side_of(change, review)?.into() } else { side };
    match side.as_str() {
        PROPOSER => require_owner(change, review, "write as the proposer")?,
        REVIEWER => {}
        other => {
            return Err(invalid(format!("Invalid sender_role \"{}\".", preview(other)), "Use proposer or reviewer."));
        }
    }
    if body.trim().is_empty() {
        return Err(invalid("The message is empty.", "Pass its text as body."));
    }
    let round = review.body.revision.number;
    change.event(review, "message_sent", &side).with("round", round).with("body_preview", preview(&body));
    change.message(review, &side, round, body).metadata = metadata;
    review.body.unanswered = side == REVIEWER && !is_proposer(review, change.party());
    if side != PROPOSER || review.status != CHANGES_REQUESTED {
        return Ok(());
    }
    if review.check_for(Turn::Author).is_some() {
        // Words answer a reviewer, but not a check.
        review.set_attribute(SENT_BACK, Some("true".into()));
    } else {
        review.move_to(change, PENDING, "review_reclaimed", PROPOSER).with("reason", "proposer_message");
    }
    Ok(())
}
