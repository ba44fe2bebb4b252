//! Answers to a host's questions that need no record. The contract lists the topics.

use crate::access::{HUMAN, LEAD};
use crate::ledger::vocabulary;
use crate::settings::{self, Settings};
use crate::types::Attribute;
use crate::{pattern, review, task};

/// The default policy's answer for each value, or the value itself where it has none.
pub fn classify(settings: &[Attribute], topic: &str, values: Vec<String>) -> Vec<String> {
    let Ok(settings) = Settings::read(settings) else { return values };
    let answer = |value: &str| match (topic, value) {
        ("gate", path) => Some(if pattern::any_matches(&settings.gate_exempt, path) { "exempt" } else { "review" }),
        ("default-branch", _) if settings.gate_branches.is_empty() => Some("protected"),
        ("branch" | "default-branch", name) => Some(match name.trim_start_matches("refs/heads/") {
            name if pattern::any_matches(&settings.gate_branches, name) => "protected",
            name if pattern::any_matches(&settings.gate_free_branches, name) => "free",
            _ => "side",
        }),
        ("paths", list) => Some(if settings::patterns(list).is_ok() { "valid" } else { "invalid" }),
        ("person", "terminal") => Some(settings.gate_own_commits),
        ("status", "") => Some(vocabulary::OPEN),
        ("status", spelling) => vocabulary::known_status(spelling),
        ("refusal", "duplicate_task") => Some("duplicate"),
        ("refusal", "forbidden" | "invalid_argument") => Some("caller"),
        ("update", "complete") => Some("delivers"),
        ("role", LEAD | HUMAN) => Some("manager"),
        ("event", "verdict_submitted") => Some("verdict"),
        ("event", "review_released" | "task_released") => Some("release"),
        ("stage", task::PENDING) => Some("queued"),
        ("stage", task::RUNNING | review::CLAIMED) => Some("held"),
        ("stage", task::AWAITING_HUMAN) => Some("asking"),
        _ => None,
    };
    values.into_iter().map(|value| answer(&value).map_or(value, String::from)).collect()
}
