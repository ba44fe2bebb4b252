//! The `next` of a reply where the policy awaits nothing of the caller, and the step depends on who reviews.

use super::call::Call;
use super::prompts::{Reviewer, await_checks, await_verdict, keep_claiming};
use crate::model::THE_HUMAN;
use crate::store::{Agent, Stored};

impl Call {
    pub fn is_runners(&self) -> bool {
        self.id().starts_with(Agent::ID_PREFIX)
    }

    /// This reads files, so ask only when it matters.
    pub fn reviewer(&self) -> Reviewer {
        let chosen = self.reviewer_in.as_ref().zip(self.tree()).filter(|_| !self.is_runners());
        chosen.map(|(reviewer_in, tree)| reviewer_in(tree)).unwrap_or_default()
    }

    pub(super) fn wrote(&self, review: &Stored) -> bool {
        review.review().authors.iter().any(|author| author.party.id == self.id())
    }

    /// Nothing will come of this review until the caller starts its reviewer.
    pub(super) fn must_start_reviewer(&self, review: &Stored) -> bool {
        review.item.standing.ready && self.wrote(review) && self.reviewer() == Reviewer::Subagent
    }

    /// An author's step while the next move is someone else's.
    pub(super) fn step_to_verdict(&self, Stored { item, .. }: &Stored) -> String {
        match item.holder() {
            Some(holder) => format!("{} holds it. {}", holder.name, await_verdict()),
            None if item.is_being_checked() => await_checks(),
            None if !item.standing.ready && item.awaits(THE_HUMAN) && !self.is_runners() => Reviewer::Human.summon(),
            None => self.reviewer().summon(),
        }
    }

    /// A reviewer's step when it has found nothing to review.
    pub(super) fn step_without_review(&self, has_waited: bool) -> String {
        let was_started_for_it = self.is_runners() || (!has_waited && self.reviewer() == Reviewer::Subagent);
        if was_started_for_it { "Stop.".into() } else { keep_claiming() }
    }
}
