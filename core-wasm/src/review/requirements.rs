//! Whose approvals a revision needs, and which checks.

use super::Review;
use super::independence::same;
use crate::access::HUMAN;
use crate::change::requirement;
use crate::pattern::{self, Pattern};
use crate::refusal::preview;
use crate::settings::{Rejection, Settings};
use crate::types::{Approval, Party, Requirement};

/// Who can meet a requirement.
#[derive(PartialEq)]
pub enum Wanted<'a> {
    Anyone,
    Agent,
    Human,
    /// The callers with these aliases.
    Named(&'a [String]),
    /// The caller with this id, or the human.
    Objector(&'a str),
    /// No reviewer: it takes a result or a waiver.
    Check,
}

pub struct Need<'a> {
    pub requirement: Requirement,
    pub from: Wanted<'a>,
}

/// Agents that keep rejecting each other's rounds do not get to go on for ever.
pub fn is_deadlocked(review: &Review, settings: &Settings) -> bool {
    review.body.rejections >= settings.max_rounds && !review.body.approvals.iter().any(is_human)
}

fn is_human(approval: &Approval) -> bool {
    approval.role == HUMAN
}

/// `human` is the role: an agent can be configured with that name, and the human's token with another.
fn is_from(approval: &Approval, name: &str) -> bool {
    if name == HUMAN { is_human(approval) } else { !approval.by.is_name_only() && approval.alias == name }
}

/// The first path that the change touches, before or after, and that one of `patterns` matches.
pub fn touched<'r>(review: &'r Review, patterns: &[Pattern]) -> Option<&'r String> {
    let files = review.body.revision.patch.iter().filter(|_| !patterns.is_empty()).flat_map(|patch| &patch.files);
    files
        .flat_map(|file| [Some(&file.path), file.old_path.as_ref()])
        .flatten()
        .find(|path| pattern::any_matches(patterns, path))
}

fn why_human(review: &Review, settings: &Settings) -> Option<String> {
    let for_path = touched(review, &settings.human_paths).map(|path| format!("because it touches {}", preview(path)));
    let for_rounds =
        (review.body.rejections >= settings.max_rounds).then(|| format!("after {} rejections", review.body.rejections));
    settings.stages.human.then(|| "the last stage".into()).or(for_path).or(for_rounds)
}

/// Every requirement, judged by the approvals that `counts` lets through.
pub fn needs<'a>(review: &'a Review, settings: &'a Settings, counts: impl Fn(&Approval) -> bool) -> Vec<Need<'a>> {
    let body = &review.body;
    let approvals = || body.approvals.iter().filter(|approval| counts(approval));
    let need = |name: &str, met, detail, from| Need { requirement: requirement(name, met, detail), from };
    let mut all = vec![];

    let (given, wanted) = (
        approvals().filter(|approval| !(settings.stages.agent && is_human(approval))).count(),
        settings.approvals as usize,
    );
    // Past the round limit the human's word is enough, since no agent may claim the review.
    let is_overruled = body.rejections >= settings.max_rounds && approvals().any(is_human);
    if settings.stages.agent {
        all.push(need(
            "agent_approvals",
            given >= wanted || is_overruled,
            format!("{given} of {wanted}"),
            Wanted::Agent,
        ));
    } else if !settings.stages.human {
        all.push(need("approvals", given >= wanted || is_overruled, format!("{given} of {wanted}"), Wanted::Anyone));
    }
    if !body.contributors.is_empty() {
        let contributed =
            |party: &Party| body.contributors.iter().any(|writer| same(settings.independence, writer, party));
        let met = approvals().any(|approval| !contributed(&approval.by));
        all.push(need(
            "outside_approval",
            met,
            "from someone who wrote none of its counter-patches".into(),
            Wanted::Anyone,
        ));
    }
    for owned in &settings.named_reviewers {
        let Some(path) = touched(review, std::slice::from_ref(&owned.pattern)) else { continue };
        let met = is_overruled || approvals().any(|approval| owned.names.iter().any(|name| is_from(approval, name)));
        let from = if owned.names == [HUMAN] { Wanted::Human } else { Wanted::Named(&owned.names) };
        let detail = format!("from {}, because it touches {}", owned.names.join(" or "), preview(path));
        all.push(need("named_approval", met, detail, from));
    }
    for objection in body.objections.iter().filter(|_| settings.rejection == Rejection::LastingVeto) {
        let (met, from) = (
            approvals().any(is_human),
            if is_human(objection) { Wanted::Human } else { Wanted::Objector(&objection.by.id) },
        );
        all.push(need("veto_lifted", met, format!("by {} or the human, or by another diff", objection.by.name), from));
    }
    all.extend(
        why_human(review, settings).map(|why| need("human_approval", approvals().any(is_human), why, Wanted::Human)),
    );
    all.extend(review.checks().map(|state| need("check", state.is_met(), state.in_words(), Wanted::Check)));
    all
}

pub fn unmet<'a>(review: &'a Review, settings: &'a Settings) -> Vec<Need<'a>> {
    needs(review, settings, |_| true).into_iter().filter(|need| !need.requirement.met).collect()
}

/// Anyone can send any name, so an approval with nothing else behind it does not let a commit through.
pub fn opens_gate(review: &Review, settings: &Settings) -> bool {
    needs(review, settings, |approval| settings.gate_accepts_names || !approval.by.is_name_only())
        .iter()
        .all(|need| need.requirement.met)
}
