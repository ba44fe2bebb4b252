//! Which checks apply to a revision, and what their results do to its review.
//!
//! Each is one of the review's requirements, so nothing is approved while one is unmet.

mod commands;
mod state;
pub mod steps;

pub use commands::{RECORD_CHECK, RERUN_CHECK, WAIVE_CHECK, record, rerun, waive};
pub use state::Turn;
use state::{KEY, State, WAIVED};

use super::requirements::touched;
use super::{CHANGES_REQUESTED, PENDING, Review, verdict};
use crate::change::Change;
use crate::settings::{self, CheckOrder, Settings};

/// An attribute: the revision that the states are of, as `NUMBER HASH BASE`.
const CHECKED: &str = "checks-of";
/// An attribute: only a check keeps the review in `changes_requested`.
pub const SENT_BACK: &str = "sent-back-by-check";
/// An attribute: how many revisions have failed in a row, and the last of them, as `COUNT NUMBER`.
const ROUNDS: &str = "check-rounds";
/// An attribute: the ends of the hashes of the diffs that have failed, latest first.
const FAILED_DIFFS: &str = "failed-diffs";
const FAILED_DIFFS_KEPT: usize = 64;

/// The name and the stamp of each check that applies to the current revision.
fn applicable<'c>(change: &Change<'c>, review: &Review) -> Vec<(&'c str, &'c str)> {
    let Some(patch) = &review.body.revision.patch else { return vec![] };
    // Where the patterns or the diff cannot be read, nothing shows that the check has no bearing.
    let applies = |paths: &str| match settings::patterns(paths) {
        Ok(patterns) if !patterns.is_empty() && !patch.files.is_empty() => touched(review, &patterns).is_some(),
        _ => true,
    };
    let defined = change.context.attributes.iter().filter_map(|attribute| {
        let name = attribute.key.strip_prefix(KEY)?;
        let (stamp, paths) = attribute.value.split_once(' ').unwrap_or((&attribute.value, ""));
        applies(paths).then_some((name, stamp))
    });
    defined.collect()
}

/// Makes the states those of the current revision and the checks now defined. Returns whether any changed.
pub fn update(change: &Change, review: &mut Review) -> bool {
    let (applicable, old): (_, Vec<_>) = (applicable(change, review), review.checks().collect());
    if applicable.is_empty() && old.is_empty() {
        return false;
    }
    let revision = &review.body.revision;
    let base = revision.patch.as_ref().and_then(|patch| patch.base.as_ref()?.commit.as_deref());
    let bytes = format!("{} {}", review.hash().unwrap_or_default(), base.unwrap_or_default());
    let (old_number, old_bytes) = review.attribute(CHECKED).and_then(|of| of.split_once(' ')).unwrap_or_default();
    let is_same_revision = old_number == revision.number.to_string();
    let lasts = |state: &&State| old_bytes == bytes && (is_same_revision || state.status == WAIVED);
    let state_of = |&(name, stamp): &(&str, &str)| {
        let known = old.iter().filter(lasts).find(|state| state.name == name && state.stamp == stamp);
        known.cloned().unwrap_or_else(|| State::pending(name, stamp))
    };
    let new: Vec<_> = applicable.iter().map(state_of).collect();
    review.set_attribute(CHECKED, (!new.is_empty()).then(|| format!("{} {bytes}", revision.number)));
    if new != old {
        review.set_checks(&new);
    }
    new != old
}

/// Follows a check that the human has set, changed or removed since the last decision.
pub fn follow_definitions(change: &mut Change, review: &mut Review) {
    if !review.is_closed() && update(change, review) {
        change.event(review, "checks_changed", "docket");
        settle(change, review);
        verdict::recount(change, review);
    }
}

/// Whatever a command did, a revision that has failed ends up with its author, and one that no longer has goes on.
pub fn settle(change: &mut Change, review: &mut Review) {
    if review.is_closed() {
        return;
    }
    let is_sent_back = review.status == CHANGES_REQUESTED && review.attribute(SENT_BACK).is_some();
    match review.check_for(Turn::Author) {
        Some(failed) if review.status != CHANGES_REQUESTED => {
            review.move_to(change, CHANGES_REQUESTED, "check_failed", "docket").with("check", failed.name);
            review.set_attribute(SENT_BACK, Some("true".into()));
            review.body.verdict_reason = Some(steps::reason(review));
        }
        Some(_) if is_sent_back => review.body.verdict_reason = Some(steps::reason(review)),
        None if is_sent_back => {
            review.body.verdict_reason = None;
            review.move_to(change, PENDING, "requirements_changed", "docket");
        }
        _ => {}
    }
    if review.checks().all(|state| state.is_met()) {
        review.set_attribute(ROUNDS, None);
    }
}

/// How many revisions have failed in a row, and the number of the last.
fn rounds(review: &Review) -> (u32, u32) {
    let read = |(count, last): (&str, &str)| count.parse().ok().zip(last.parse().ok());
    review.attribute(ROUNDS).and_then(|rounds| rounds.split_once(' ')).and_then(read).unwrap_or_default()
}

fn short_hash(review: &Review) -> &str {
    review.hash().map_or("", |hash| hash.get(hash.len().saturating_sub(16)..).unwrap_or(hash))
}

fn note_failure(review: &mut Review) {
    let ((count, last), number) = (rounds(review), review.body.revision.number);
    review.set_attribute(ROUNDS, Some(format!("{} {number}", count + u32::from(last != number))));
    let (hash, earlier) = (short_hash(review), review.attribute(FAILED_DIFFS).unwrap_or_default());
    let all = [hash].into_iter().chain(earlier.split_whitespace().filter(|other| *other != hash));
    review.set_attribute(FAILED_DIFFS, Some(all.take(FAILED_DIFFS_KEPT).collect::<Vec<_>>().join(" ")));
}

/// The human has had their say, so the author gets as many rounds again.
pub fn forgive_rounds(review: &mut Review) {
    review.set_attribute(ROUNDS, None);
}

/// The check that keeps reviewers from the revision, if any. Bytes that have failed are always checked first.
pub fn before_reviewers(review: &Review, settings: &Settings) -> Option<State> {
    let unmet = review.checks().find(|state| !state.is_met())?;
    let has_failed = review.attribute(FAILED_DIFFS).is_some_and(|all| all.contains(short_hash(review)));
    (settings.check_order == CheckOrder::Before || has_failed).then_some(unmet)
}
