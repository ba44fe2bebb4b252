//! The review state machine.

mod checks;
mod claiming;
mod discussion;
mod ending;
mod independence;
mod proposal;
mod requirements;
mod standing;
mod verdict;

pub use checks::steps::FAILED_CHECK;
pub use checks::{RECORD_CHECK, RERUN_CHECK, WAIVE_CHECK};
pub use ending::CLOSE_COMMITTED;
pub use proposal::create;
pub use standing::BY_NAME_ONLY;

use crate::change::{Change, Record};
use crate::refusal::{Ruling, invalid, refuse};
use crate::types::{Body, Command, Event, Item, Refusal, Summary};

const PENDING: &str = "pending";
pub const CLAIMED: &str = "claimed";
const APPROVED: &str = "approved";
pub const CHANGES_REQUESTED: &str = "changes_requested";
const CLOSED: &str = "closed";
const WITHDRAWN: &str = "withdrawn";

const PROPOSER: &str = "proposer";
const REVIEWER: &str = "reviewer";

type Review = Record<crate::types::Review>;

pub fn apply(change: &mut Change, mut review: Review, command: Command) -> Ruling<Item> {
    if review.is_closed() && !(review.is_closed_by_commit() && ending::outlasts_a_commit(&command)) {
        return match command {
            Command::Refresh(_) | Command::Renew(_) | Command::Abandon(_) => Ok(review.into_item(change)),
            // Two hooks may find the same commit.
            Command::Custom(custom) if custom.name == CLOSE_COMMITTED => Ok(review.into_item(change)),
            Command::Custom(custom) if custom.name == RECORD_CHECK => Ok(review.into_item(change)),
            _ => Err(review.cannot(target_status(&command))),
        };
    }
    if ![PENDING, CLAIMED, APPROVED, CHANGES_REQUESTED, CLOSED].contains(&review.status.as_str()) {
        // Another policy left it in a state of its own.
        review.move_to(change, PENDING, "requirements_changed", "docket");
    }
    claiming::keep_lease(change, &mut review);
    checks::follow_definitions(change, &mut review);
    if change.actor().is_human() && matches!(command, Command::Judge(_) | Command::Say(_)) {
        checks::forgive_rounds(&mut review);
    }
    match command {
        Command::Abandon(_) => claiming::abandon(change, &mut review),
        Command::Propose(proposal) => proposal::revise(change, &mut review, proposal)?,
        Command::AcceptCounterPatch(_) => proposal::accept_counter_patch(change, &mut review)?,
        Command::RejectCounterPatch(_) => proposal::reject_counter_patch(change, &mut review)?,
        Command::ClaimReview(_) => claiming::claim(change, &mut review)?,
        Command::ReleaseReview(release) => claiming::release(change, &mut review, release)?,
        Command::Judge(judgement) => verdict::judge(change, &mut review, judgement)?,
        Command::Say(message) => discussion::say(change, &mut review, message)?,
        Command::CloseReview(close) => ending::close(change, &mut review, close)?,
        Command::WithdrawReview(remark) => ending::withdraw(change, &mut review, remark)?,
        Command::Custom(custom) if custom.name == CLOSE_COMMITTED => {
            ending::close_committed(change, &mut review, custom)?;
        }
        Command::Custom(custom) if custom.name == RECORD_CHECK => checks::record(change, &mut review, &custom)?,
        Command::Custom(custom) if custom.name == WAIVE_CHECK => checks::waive(change, &mut review, &custom)?,
        Command::Custom(custom) if custom.name == RERUN_CHECK => checks::rerun(change, &mut review, &custom)?,
        Command::Refresh(_) if review.is_for_cancelled_task(change) => ending::drop_with_task(change, &mut review),
        Command::Refresh(_) => verdict::recount(change, &mut review),
        Command::Renew(_) => {}
        _ => return Err(invalid(format!("{} is a review.", review.id), "Use the review tools on it.")),
    }
    checks::settle(change, &mut review);
    if review.status == PENDING && !review.body.approvals.is_empty() {
        // The requirements may have been lowered while a reviewer held it.
        verdict::recount(change, &mut review);
    }
    Ok(review.into_item(change))
}

fn target_status(command: &Command) -> &str {
    match command {
        Command::ClaimReview(_) => CLAIMED,
        Command::Judge(judgement) => &judgement.verdict,
        Command::CloseReview(_) => CLOSED,
        Command::WithdrawReview(_) => WITHDRAWN,
        Command::Say(_) => "message",
        _ => PENDING,
    }
}

impl Review {
    fn is_closed(&self) -> bool {
        self.status == CLOSED || self.status == WITHDRAWN
    }

    fn task<'c>(&self, change: &Change<'c>) -> Option<&'c Summary> {
        change.related(self.body.task_id.as_ref()?)
    }

    fn is_for_cancelled_task(&self, change: &Change) -> bool {
        self.task(change).is_some_and(|task| task.status == crate::task::CANCELLED)
    }

    fn into_item(mut self, change: &Change) -> Item {
        self.body.opens_gate = self.body.approved && requirements::opens_gate(&self, change.settings);
        let standing = standing::of(&self, change.settings);
        self.seal(standing, Body::Review)
    }

    /// Every change of status goes through here, so that no claim or approval outlives its state.
    fn move_to<'c>(&mut self, change: &'c mut Change, status: &str, event: &str, label: &str) -> &'c mut Event {
        if status != CLAIMED {
            self.claim = None;
        }
        if status == PENDING {
            self.body.claimed_by = None;
        }
        self.body.approved = status == APPROVED || (status == CLOSED && self.body.approved);
        self.body.unanswered = false;
        self.attributes.retain(|attribute| ![ending::CLOSED_BY_COMMIT, checks::SENT_BACK].contains(&&*attribute.key));
        change.transition(self, "review", status, event, label)
    }

    fn cannot(&self, target: &str) -> Refusal {
        let hint = match self.status.as_str() {
            PENDING if self.check_for(checks::Turn::Checker).is_some() => {
                "Its checks are running. Wait with get_review_status. Its author can drop it with withdraw_review."
            }
            CHANGES_REQUESTED if self.check_for(checks::Turn::Author).is_some() => {
                "A check has failed, so it needs no verdict. Its author can revise it with create_review."
            }
            PENDING => {
                "It awaits a reviewer, who starts with claim_review. Its author can drop it with withdraw_review."
            }
            CLAIMED => "A reviewer holds it. Wait with get_review_status, or take another with claim_review and no id.",
            APPROVED => "It is approved. Its author can call close_review, or revise it with create_review.",
            CHANGES_REQUESTED => "Its author can revise it with create_review, or call close_review.",
            _ if self.is_closed_by_commit() => {
                "It closed when it was committed. Revise it with create_review, or end its approval with withdraw_review."
            }
            _ => "A closed review never changes. Start a new one with create_review.",
        };
        refuse(
            "invalid_transition",
            format!("Invalid transition: {} -> {}.", self.status, crate::refusal::preview(target)),
            hint,
        )
    }

    fn hash(&self) -> Option<&str> {
        self.body.revision.patch.as_ref().map(|patch| patch.hash.as_str())
    }
}
