//! The ways out of a review.

use super::independence::require_owner;
use super::{APPROVED, CHANGES_REQUESTED, CLOSED, PROPOSER, Review, WITHDRAWN};
use crate::change::Change;
use crate::refusal::{Ruling, filled, invalid, preview, refuse};
use crate::types::{Attribute, Close, Command, Custom, Remark};

/// The custom command that the host sends once a commit has all of a revision.
pub const CLOSE_COMMITTED: &str = "close-committed";
/// An attribute: the commit that closed a review, until someone acts on that review again.
pub const CLOSED_BY_COMMIT: &str = "closed-by-commit";

impl Review {
    pub(super) fn is_closed_by_commit(&self) -> bool {
        self.status == CLOSED && self.attributes.iter().any(|attribute| attribute.key == CLOSED_BY_COMMIT)
    }
}

/// A commit can be amended or regretted, so closing by one takes nothing from the review's authors.
pub fn outlasts_a_commit(command: &Command) -> bool {
    matches!(
        command,
        Command::Propose(_)
            | Command::AcceptCounterPatch(_)
            | Command::RejectCounterPatch(_)
            | Command::Say(_)
            | Command::CloseReview(_)
            | Command::WithdrawReview(_)
    )
}

pub fn close_committed(change: &mut Change, review: &mut Review, Custom { arguments, .. }: Custom) -> Ruling {
    let argument = |key| arguments.iter().find(|given| given.key == key).map(|given| given.value.clone());
    let commit = argument("commit").ok_or_else(|| invalid("No commit is named.", "Pass its id as commit."))?;
    if argument("revision") != Some(review.body.revision.number.to_string()) {
        return Err(refuse("stale_revision", "Another revision was committed.", "Commit the current one."));
    }
    if review.status != APPROVED {
        return Err(review.cannot(CLOSED));
    }
    change.sample_since("review.duration", review.created_at);
    review.move_to(change, CLOSED, "review_closed", "docket").with("commit", commit.as_str());
    review.attributes.push(Attribute { key: CLOSED_BY_COMMIT.into(), value: commit });
    Ok(())
}

pub fn close(change: &mut Change, review: &mut Review, close: Close) -> Ruling {
    if let Some(role) = close.closer_role.filter(|role| role != PROPOSER) {
        return Err(invalid(
            format!("Invalid closer_role \"{}\".", preview(&role)),
            "The proposer closes a review. Omit closer_role.",
        ));
    }
    require_owner(change, review, "close a review")?;
    if review.is_closed_by_commit() {
        review.attributes.retain(|attribute| attribute.key != CLOSED_BY_COMMIT);
        return Ok(());
    }
    if review.status != APPROVED && review.status != CHANGES_REQUESTED {
        return Err(review.cannot(CLOSED));
    }
    change.sample_since("review.duration", review.created_at);
    review.move_to(change, CLOSED, "review_closed", PROPOSER);
    Ok(())
}

pub fn withdraw(change: &mut Change, review: &mut Review, remark: Remark) -> Ruling {
    require_owner(change, review, "withdraw a review")?;
    review.move_to(change, WITHDRAWN, "review_withdrawn", PROPOSER).with("reason", filled(remark.text));
    Ok(())
}

pub fn drop_with_task(change: &mut Change, review: &mut Review) {
    review.move_to(change, WITHDRAWN, "review_withdrawn", "docket").with("reason", "task_cancelled");
}
