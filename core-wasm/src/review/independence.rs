//! Who counts as an author, and what follows from it.

use std::collections::BTreeSet;

use super::Review;
use crate::change::Change;
use crate::refusal::{Ruling, refuse};
use crate::settings::Independence;
use crate::task::workers;
use crate::types::{Involvement, Party};

/// Whether two parties must be taken for one.
pub fn same(independence: Independence, one: &Party, other: &Party) -> bool {
    match independence {
        Independence::Name => one.has_name_of(other),
        Independence::Connection => one.is(other),
    }
}

/// A subagent's id is its parent's seat, a slash, and its own part.
fn parent_of(party: &Party) -> Option<Party> {
    let (parent, _) = party.id.split_once('/').filter(|_| party.id.starts_with("seat:"))?;
    Some(Party { id: parent.into(), ..party.clone() })
}

/// Refuses `judge` if it wrote the change.
pub fn check(change: &Change, review: &Review, judge: &Party) -> Ruling {
    let independence = change.settings.independence;
    let actor = change.actor();
    // Or an author could have a subagent propose its change, and approve that.
    let worked_for_the_caller = |author: &Involvement| {
        parent_of(&author.party).is_some_and(|parent| parent.id == judge.id || actor.was(&parent, author.at))
    };
    let was_the_caller = |author: &Involvement| {
        independence == Independence::Connection
            && (actor.was(&author.party, author.at) || worked_for_the_caller(author))
    };
    let wrote = |author: &&Involvement| same(independence, &author.party, judge) || was_the_caller(author);
    let Some(author) = review.body.authors.iter().find(wrote) else { return Ok(()) };
    let way_out = if actor.role == crate::access::HUMAN {
        "Have an agent review it, or commit it as your own change, which the gate asks about at a terminal."
    } else {
        "Another agent must review it, such as a reviewer that the user starts (docket stdio --role reviewer), or else \
         the human (docket review approve). The human can also relax the setting review.independence to name."
    };
    Err(refuse(
        "self_review",
        format!("Unauthorized: you are an author of this change (as {}), so you cannot review it.", author.party.name),
        way_out,
    ))
}

/// Whoever has held the review's task may have written part of the change, so none of them may judge it.
pub fn add_workers(change: &Change, review: &mut Review) {
    let Some(task) = review.task(change) else { return };
    let known: BTreeSet<_> = review.body.authors.iter().map(|author| (&author.party.id, &author.party.name)).collect();
    let others = workers::shown_by(task).filter(|(party, _)| !known.contains(&(&party.id, &party.name)));
    let others: Vec<_> = others.map(|(party, at)| Involvement { party, revision: 0, at }).collect();
    review.body.authors.extend(others);
}

/// The authors who sent a revision. One who only held the task has no say in the review, and is not awaited.
pub fn proposers(review: &Review) -> impl Iterator<Item = &Party> {
    review.body.authors.iter().filter(|author| author.revision > 0).map(|author| &author.party)
}

pub fn is_proposer(review: &Review, party: &Party) -> bool {
    proposers(review).any(|proposer| proposer.id == party.id)
}

pub fn holds_task(change: &Change, review: &Review) -> bool {
    review.task(change).is_some_and(|task| task.holder.as_ref() == Some(&change.party().id))
}

/// Refuses anyone but a proposer, the holder of the review's task, a lead or the human.
pub fn require_owner(change: &Change, review: &Review, act: &str) -> Ruling {
    if change.actor().oversees() || is_proposer(review, change.party()) || holds_task(change, review) {
        return Ok(());
    }
    Err(refuse(
        "not_author",
        format!("Unauthorized: only an author or a lead may {act}."),
        "Ask the author with add_message, as sender_role reviewer.",
    ))
}
