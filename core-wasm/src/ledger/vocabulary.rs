//! The ledger's kinds of record, their prefixes, and its one list of statuses.

use crate::refusal::{Ruling, invalid, preview};

pub const GOAL: &str = "goal";
pub const EVIDENCE: &str = "evidence";
pub const DECISION: &str = "decision";
pub const DRAFT: &str = "draft";
pub const RESERVED: &str = "reserved";

pub const OPEN: &str = "open";
pub const IN_PROGRESS: &str = "in_progress";
pub const COMPLETE: &str = "complete";
pub const SUPERSEDED: &str = "superseded";
pub const PROMOTED: &str = "promoted";

/// Each kind that a tool can create, with its prefix and its first status.
const KINDS: [(&str, &str, &str); 6] = [
    (GOAL, "TRK", OPEN),
    ("request", "REQ", OPEN),
    (EVIDENCE, "EV", COMPLETE),
    (DECISION, "DEC", COMPLETE),
    ("change", "CHG", COMPLETE),
    (DRAFT, "DBR", OPEN),
];

/// Each status, whether it is closed, and the older spellings that are read as it.
const STATUSES: [(&str, bool, &[&str]); 9] = [
    (
        OPEN,
        false,
        &[
            "new",
            "todo",
            "to_do",
            "pending",
            "proposed",
            "planned",
            "draft",
            "not_started",
            "backlog",
            "ready",
            "approved",
        ],
    ),
    (IN_PROGRESS, false, &["active", "doing", "started", "wip", "inprogress", "running", "in_review"]),
    ("blocked", false, &["waiting", "stuck"]),
    (COMPLETE, true, &["done", "completed", "closed", "resolved", "finished", "implemented", "accepted"]),
    ("deferred", true, &["postponed", "later"]),
    ("parked", true, &["on_hold", "paused", "shelved"]),
    ("cancelled", true, &["canceled", "dropped", "abandoned", "rejected", "wontfix", "wont_do"]),
    (SUPERSEDED, true, &["replaced"]),
    (PROMOTED, true, &[]),
];

pub fn known_status(spelling: &str) -> Option<&'static str> {
    let spelling = spelling.trim().to_ascii_lowercase().replace(['-', ' '], "_");
    STATUSES
        .iter()
        .find(|(status, _, older)| *status == spelling || older.contains(&spelling.as_str()))
        .map(|(status, ..)| *status)
}

pub fn status(spelling: &str) -> Ruling<&'static str> {
    known_status(spelling).ok_or_else(|| {
        invalid(
            format!("Invalid status \"{}\".", preview(spelling)),
            "Use open, in_progress, blocked, complete, deferred, parked or cancelled.",
        )
    })
}

pub fn is_closed(status: &str) -> bool {
    STATUSES.iter().any(|(name, closed, _)| *name == status && *closed)
}

/// The prefixes of the kinds that a tool can create.
pub fn prefixes() -> Vec<String> {
    KINDS.iter().map(|(_, prefix, _)| (*prefix).into()).collect()
}

/// A kind's prefix and first status.
pub fn kind(name: &str) -> Ruling<(&'static str, &'static str)> {
    let found = KINDS.iter().find(|(kind, ..)| *kind == name).map(|(_, prefix, status)| (*prefix, *status));
    found.ok_or_else(|| {
        invalid(format!("Invalid type \"{}\".", preview(name)), "Use goal, request, evidence, decision or change.")
    })
}

/// One or two parts in upper case.
pub fn is_prefix(text: &str) -> bool {
    let is_part = |part: &str| (1..=16).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_uppercase());
    text.split('-').count() <= 2 && text.split('-').all(is_part)
}

/// The prefix of an id such as `IMP-TASK-017`.
pub fn prefix_of(id: &str) -> Option<&str> {
    let (prefix, number) = id.rsplit_once('-')?;
    (is_prefix(prefix) && (3..=9).contains(&number.len()) && number.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some(prefix)
}
