//! What the checks ask of the host, the author and the human, and what other records see of them.

use super::state::{BASE_FAILED, FLAKY, PASSED, State, Turn};
use crate::access::THE_HUMAN;
use crate::change::awaited;
use crate::review::Review;
use crate::settings::Settings;
use crate::types::{Attribute, Awaited};

/// The host finds its work under this name.
const THE_CHECKER: &str = "role:checker";
/// Shown to its task by a review whose revision has failed this check.
pub const FAILED_CHECK: &str = "failed-check";

/// Why the review is back with its author.
pub(super) fn reason(review: &Review) -> String {
    let sentence = |state: State| match state.summary.as_str() {
        "" => format!("The check {}.", state.in_words()),
        summary => format!("The check {}: {summary}", state.in_words()),
    };
    review.checks().filter(|state| state.turn == Turn::Author).map(sentence).collect::<Vec<_>>().join("\n")
}

/// How many revisions have failed in a row, if that is too many.
fn too_many_rounds(review: &Review, settings: &Settings) -> Option<u32> {
    Some(super::rounds(review).0).filter(|count| *count >= settings.check_max_rounds)
}

/// For a revision that has failed.
pub fn after_failure(review: &Review, settings: &Settings) -> Option<String> {
    let failed = review.check_for(Turn::Author)?.in_words();
    Some(match too_many_rounds(review, settings) {
        Some(count) => format!(
            "The check {failed}. That makes {count} revisions in a row, so the human has been called. Stop, say what \
             you tried with add_message, and wait with get_review_status."
        ),
        None => format!("The check {failed}. Fix that, then revise with create_review and this review_id."),
    })
}

/// For a revision that is held up through no fault of its own.
pub fn while_held_up(review: &Review) -> Option<String> {
    let state = review.check_for(Turn::Human)?;
    let cure = match state.status.as_str() {
        BASE_FAILED => "That is not your fault. If you can mend it, or move to a base where it passes, do so and",
        _ => "If your change is the cause, fix that and",
    };
    Some(format!(
        "The check {}. {cure} revise with create_review and this review_id. Otherwise wait with get_review_status: \
         the human has been told, and can waive it.",
        state.in_words()
    ))
}

pub fn awaits(review: &Review, settings: &Settings) -> Vec<Awaited> {
    let id = review.id.get(..8).unwrap_or(&review.id);
    let waive = |state: &State| format!("`docket check waive {id} {} REASON`", state.name);
    let mut all = vec![];
    all.extend(review.check_for(Turn::Checker).map(|_| awaited(THE_CHECKER, "Run its checks.")));
    if let Some((failed, count)) = review.check_for(Turn::Author).zip(too_many_rounds(review, settings)) {
        let step = format!(
            "Its checks have failed on {count} revisions in a row. Advise its author with `docket review comment`, \
             let it pass with {}, or withdraw it.",
            waive(&failed)
        );
        all.push(awaited(THE_HUMAN, &step));
    }
    for state in review.checks().filter(|state| state.turn == Turn::Human) {
        let cure = match state.status.as_str() {
            BASE_FAILED => "Mend the base and have the authors revise".into(),
            _ => format!("Remove the cause and run `docket check rerun {id}`"),
        };
        let step = format!(
            "The check {}, which may hold up other reviews as well. {cure}, correct it with `docket check set`, or let \
             this one pass with {}.",
            state.in_words(),
            waive(&state)
        );
        // One cause holds up many reviews. Under one topic, they are one entry of the inbox.
        all.push(awaited(&format!("{THE_HUMAN}#{}:{}", state.status, state.name), &step));
    }
    all
}

pub fn shown(review: &Review) -> impl Iterator<Item = Attribute> {
    let passed = review.checks().filter(|state| [PASSED, FLAKY].contains(&state.status.as_str()));
    let failed = review.check_for(Turn::Author).map(|state| Attribute { key: FAILED_CHECK.into(), value: state.name });
    passed.map(|state| Attribute { key: format!("passed:{}", state.name), value: state.status }).chain(failed)
}
