//! The host's results, and the human's waivers and second runs.

use super::state::{BASE_FAILED, FAILED, FLAKY, PASSED, State, Turn, UNAVAILABLE, WAIVED};
use crate::change::Change;
use crate::refusal::{Ruling, invalid, preview, refuse};
use crate::review::Review;
use crate::types::Custom;

pub const RECORD_CHECK: &str = "record-check";
pub const WAIVE_CHECK: &str = "waive-check";
pub const RERUN_CHECK: &str = "rerun-check";

const SUMMARY_BYTES: usize = 300;
const LOG_BYTES: usize = 4000;

fn argument<'a>(command: &'a Custom, key: &str) -> &'a str {
    command.arguments.iter().find(|given| given.key == key).map_or("", |given| given.value.trim())
}

fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}

fn one_line(text: &str) -> String {
    cut(text, SUMMARY_BYTES).replace(['\r', '\n'], " ")
}

/// A result that is no longer wanted changes nothing.
pub fn record(change: &mut Change, review: &mut Review, result: &Custom) -> Ruling {
    let (name, outcome, number) = (argument(result, "name"), argument(result, "outcome"), review.body.revision.number);
    let turn = match outcome {
        PASSED | FLAKY => Turn::Nobody,
        FAILED => Turn::Author,
        UNAVAILABLE if argument(result, "cure") == "author" => Turn::Author,
        BASE_FAILED | UNAVAILABLE => Turn::Human,
        _ => {
            let hint = "Use passed, flaky, failed, base_failed or unavailable.";
            return Err(invalid(format!("Invalid outcome \"{}\".", preview(outcome)), hint));
        }
    };
    let is_wanted =
        |state: &State| state.turn == Turn::Checker && state.name == name && state.stamp == argument(result, "stamp");
    let Some(wanted) = review.checks().find(is_wanted).filter(|_| argument(result, "revision") == number.to_string())
    else {
        return Ok(());
    };
    let state = State { status: outcome.into(), turn, summary: one_line(argument(result, "summary")), ..wanted };
    review.set_check(&state);
    if !state.is_met() && !argument(result, "log").is_empty() {
        review.keep_log(name, &cut(argument(result, "log"), LOG_BYTES));
    }
    if turn == Turn::Author {
        super::note_failure(review);
    }
    let event = change.event(review, "check_finished", "docket");
    event.with("check", name).with("outcome", outcome).with("summary", state.summary).with("revision", number);
    Ok(())
}

/// The check that the human names.
fn named(review: &Review, command: &Custom) -> Ruling<State> {
    let (name, seen, number) = (argument(command, "name"), argument(command, "revision"), review.body.revision.number);
    if !seen.is_empty() && seen != number.to_string() {
        return Err(refuse(
            "stale_revision",
            format!("This is for revision {}, but the review is at revision {number}.", preview(seen)),
            "Read the current one with `docket review show`, then try again.",
        ));
    }
    review.checks().find(|state| state.name == name).ok_or_else(|| {
        let names: Vec<_> = review.checks().map(|state| state.name).collect();
        let hint = if names.is_empty() { "None does.".into() } else { format!("These do: {}.", names.join(", ")) };
        refuse("not_found", format!("No check \"{}\" applies to this revision.", preview(name)), hint)
    })
}

pub fn waive(change: &mut Change, review: &mut Review, command: &Custom) -> Ruling {
    let (state, reason) = (named(review, command)?, argument(command, "reason"));
    if reason.is_empty() {
        return Err(invalid("A waiver needs a reason.", "Say why this revision can do without the check."));
    }
    if state.is_met() {
        let message = format!("The check {}.", state.in_words());
        return Err(refuse("invalid_transition", message, "There is nothing to waive."));
    }
    let number = review.body.revision.number;
    let event = change.event(review, "check_waived", &change.party().name);
    event.with("check", state.name.as_str()).with("reason", reason).with("revision", number);
    review.set_check(&State { status: WAIVED.into(), turn: Turn::Nobody, summary: one_line(reason), ..state });
    Ok(())
}

pub fn rerun(change: &mut Change, review: &mut Review, command: &Custom) -> Ruling {
    let State { name, stamp, reruns, .. } = named(review, command)?;
    review.set_check(&State { reruns: reruns + 1, ..State::pending(&name, &stamp) });
    let number = review.body.revision.number;
    change.event(review, "check_rerun", &change.party().name).with("check", name).with("revision", number);
    crate::review::verdict::recount(change, review);
    Ok(())
}
