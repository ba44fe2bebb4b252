//! What a review still needs, and from whom.

use super::checks::{self, steps};
use super::independence::proposers;
use super::requirements::{Need, Wanted, is_deadlocked, needs};
use super::{APPROVED, CHANGES_REQUESTED, PENDING, Review};
use crate::access::THE_HUMAN;
use crate::change::{awaited, blank_standing};
use crate::index::{Index, distinct};
use crate::settings::{Independence, Rejection, Settings};
use crate::types::{Attribute, Awaited, Standing};

/// Shown to its task by a review that is approved, but not well enough to open the gate.
pub const BY_NAME_ONLY: &str = "by-name-only";

const DECIDE_IT: &str = "Decide it with `docket review approve` or `docket review reject`.";

/// The start of the id of an agent that the runner started.
const RUNNERS: &str = "runner:";
const LEAVE_COMMIT: &str =
    "Do not commit. Once its task is done, update_task with complete commits this. Then close_review.";

fn authors_step(review: &Review, settings: &Settings) -> Option<String> {
    let to_reviewers = step_after_review(review).map(String::from);
    // A counter-patch may be the fix.
    let failure = steps::after_failure(review, settings).filter(|_| review.body.counter_patch.is_none());
    failure.or(to_reviewers).or_else(|| steps::while_held_up(review))
}

fn step_after_review(review: &Review) -> Option<&'static str> {
    match review.status.as_str() {
        APPROVED => {
            Some("Commit exactly this, and Docket's git hooks close the review. Only without them, close_review.")
        }
        _ if review.body.counter_patch.is_some() => {
            Some("Read the counter-patch with get_proposal, then accept_counter_patch, reject_counter_patch or revise.")
        }
        CHANGES_REQUESTED => Some("Revise with create_review and this review_id, or answer with add_message."),
        _ if review.body.unanswered => Some("Answer the reviewer with add_message."),
        _ => None,
    }
}

/// The particular people that a pending review waits for. Anyone else finds it in the queue.
fn wanted(review: &Review, settings: &Settings, unmet: &[&Need]) -> Vec<Awaited> {
    let claim_it = "It needs your approval. Take it with claim_review.";
    let is_agents_turn = unmet.iter().any(|need| need.from == Wanted::Agent) && !is_deadlocked(review, settings);
    let of_need = |need: &&Need| match need.from {
        Wanted::Named(names) => names
            .iter()
            .map(|name| {
                if name == "human" {
                    awaited(THE_HUMAN, DECIDE_IT)
                } else {
                    awaited(&format!("alias:{name}"), claim_it)
                }
            })
            .collect(),
        Wanted::Objector(id) => vec![awaited(id, claim_it)],
        Wanted::Human if !is_agents_turn => vec![awaited(THE_HUMAN, DECIDE_IT)],
        _ => vec![],
    };
    unmet.iter().flat_map(of_need).collect()
}

fn is_for_reviewers(review: &Review, settings: &Settings) -> bool {
    review.status == PENDING && checks::before_reviewers(review, settings).is_none()
}

fn awaits(review: &Review, settings: &Settings, unmet: &[&Need]) -> Vec<Awaited> {
    let mut all = vec![];
    if let Some(claim) = &review.claim {
        all.push(awaited(&claim.holder.id, "Give your verdict with submit_verdict, or release_review."));
    }
    if is_for_reviewers(review, settings) {
        all.extend(wanted(review, settings, unmet));
    }
    all.extend(steps::awaits(review, settings));
    if let Some(step) = authors_step(review, settings) {
        let known = Index::of(all.iter().map(|known| &known.who));
        let authors: Vec<_> = proposers(review).map(|party| &party.id).collect();
        let is_delivered = review.status == APPROVED && review.body.task_id.is_some();
        let step_of = |id: &str| if is_delivered && id.starts_with(RUNNERS) { LEAVE_COMMIT } else { &step };
        let others: Vec<_> =
            distinct(&authors).filter(|id| !known.has(id)).map(|id| awaited(id, step_of(id))).collect();
        all.extend(others);
    }
    all
}

/// The entries of `barred` that keep a review which only particular callers can help out of the others' queues.
fn only_for(unmet: &[&Need]) -> Vec<String> {
    let mut all = vec![THE_HUMAN.to_owned()];
    for need in unmet {
        match need.from {
            Wanted::Anyone | Wanted::Agent => return vec![],
            Wanted::Named(names) => all.extend(names.iter().map(|name| format!("alias:{name}"))),
            Wanted::Objector(id) => all.push(id.into()),
            Wanted::Human | Wanted::Check => {}
        }
    }
    all.iter().map(|who| format!("only:{who}")).collect()
}

/// What its task, and evidence that cites it, need to know.
fn shown(review: &Review) -> Vec<Attribute> {
    let (body, has_task) = (&review.body, review.body.task_id.is_some());
    let facts = [
        ("revision", (body.revision.number > 1).then(|| body.revision.number.to_string())),
        ("rejections", has_task.then(|| body.rejections.to_string())),
        (BY_NAME_ONLY, (has_task && body.approved && !body.opens_gate).then(|| "true".into())),
        ("hash", review.hash().filter(|_| has_task).map(String::from)),
    ];
    let facts = facts.into_iter().filter_map(|(key, value)| Some(Attribute { key: key.into(), value: value? }));
    facts.chain(steps::shown(review)).collect()
}

pub fn of(review: &Review, settings: &Settings) -> Standing {
    let closed = review.is_closed();
    let needs = needs(review, settings, |_| true);
    let unmet: Vec<_> = needs.iter().filter(|need| !need.requirement.met).collect();
    let ready = is_for_reviewers(review, settings)
        && !is_deadlocked(review, settings)
        && unmet.iter().any(|need| !matches!(need.from, Wanted::Human | Wanted::Check));
    let authors = review.body.authors.iter().map(|author| &author.party);
    let objectors = review.body.objections.iter().filter(|_| settings.rejection == Rejection::Advisory);
    let approvers = review.body.approvals.iter().chain(objectors).map(|approval| &approval.by);
    let by_connection = settings.independence == Independence::Connection;
    let barred = authors.chain(approvers).filter(|_| by_connection).map(|party| party.id.clone());
    Standing {
        closed,
        ready,
        rank: match review.body.priority.as_str() {
            "critical" => 0,
            "low" => 2,
            _ => 1,
        },
        awaits: if closed { vec![] } else { awaits(review, settings, &unmet) },
        barred: if ready { barred.chain(only_for(&unmet)).collect() } else { vec![] },
        due_at: review.claim.as_ref().map(|claim| claim.expires_at),
        requirements: needs.into_iter().map(|need| need.requirement).collect(),
        fulfilled: review.body.approved,
        watches: review.body.task_id.iter().filter(|_| !closed).cloned().collect(),
        informs: review.body.task_id.iter().cloned().collect(),
        shown: shown(review),
        ..blank_standing()
    }
}
