//! Which evidence speaks for which criterion.

use super::vocabulary::{COMPLETE, EVIDENCE, GOAL, SUPERSEDED};
use super::{Entry, checks};
use crate::change::{Change, requirement};
use crate::index::Index;
use crate::refusal::{Ruling, invalid, preview, refuse};
use crate::types::{self, Attribute, Criterion, Requirement, Summary};

/// Takes an FNV-1a hash on through one more text.
fn hash_on(hash: u64, text: &str) -> u64 {
    text.bytes().chain([0]).fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// Names each criterion by its words and its goal's, so that it means the same in every clone.
pub fn stamps(goal: &types::Entry) -> impl Iterator<Item = String> {
    let words = [goal.title.as_str(), goal.description.as_deref().unwrap_or_default()];
    let start = words.into_iter().fold(0xcbf2_9ce4_8422_2325, hash_on);
    goal.criteria.iter().map(move |criterion| format!("{:016x}", hash_on(start, &criterion.text)))
}

/// A goal's criteria, as stamps and words.
pub fn criteria_of(goal: &Summary) -> impl Iterator<Item = (&str, &str)> {
    goal.shown.iter().filter_map(|shown| Some((shown.key.strip_prefix("criterion:")?, shown.value.as_str())))
}

fn cite_revisions(change: &Change, body: &mut types::Entry) {
    let cited = body.links.iter().filter_map(|id| change.related(id)).filter(|linked| linked.kind == "review");
    body.cited_revisions =
        cited.map(|review| Attribute { key: review.id.clone(), value: revision(review).into() }).collect();
}

/// Notes the goal's words and the reviews' revisions as a draft's writer has them.
pub fn date_draft(change: &Change, draft: &mut types::Entry) {
    cite_revisions(change, draft);
    let goal = draft.goal.as_ref().and_then(|id| change.related(id));
    draft.supports = goal.into_iter().flat_map(criteria_of).map(|(stamp, _)| stamp.into()).collect();
}

/// Evidence is as old as the draft that it comes from.
pub fn require_fresh_draft(change: &Change, draft: &Entry, evidence: &types::Entry) -> Ruling {
    let seen = Index::of(&draft.body.supports);
    if is_current(change, &draft.body) && evidence.supports.iter().all(|stamp| seen.has(stamp)) {
        return Ok(());
    }
    Err(refuse(
        "stale_evidence",
        format!("{} was written before its goal or review last changed.", draft.id),
        "Have it checked again and rewritten with update_draft.",
    ))
}

/// Turns the criteria that new evidence names, by number or by their words, into stamps.
pub fn bind(change: &Change, body: &mut types::Entry) -> Ruling {
    cite_revisions(change, body);
    let named = std::mem::take(&mut body.criteria);
    let Some(goal) = body.goal.as_ref().and_then(|id| change.related(id)) else {
        return if named.is_empty() {
            Ok(())
        } else {
            Err(invalid("criteria belong to a goal, and none is named.", "Pass goal_id."))
        };
    };
    let criteria: Vec<_> = criteria_of(goal).collect();
    let listed = || {
        criteria
            .iter()
            .zip(1..)
            .map(|((_, text), number)| format!("{number}: {}", preview(text)))
            .collect::<Vec<_>>()
            .join("; ")
    };
    let words: Vec<_> = criteria.iter().map(|(_, text)| text.to_ascii_lowercase()).collect();
    let words = Index::of(&words);
    let find = |name: &str| {
        let by_number = name.parse::<usize>().ok().and_then(|number| criteria.get(number.checked_sub(1)?));
        let found = words.position(&name.to_ascii_lowercase()).map(|at| &criteria[at]).or(by_number);
        found.map(|(stamp, _)| (*stamp).to_owned()).ok_or_else(|| {
            invalid(format!("{} has no criterion \"{}\".", goal.id, preview(name)), format!("They are {}.", listed()))
        })
    };
    body.supports = match (named.as_slice(), criteria.as_slice()) {
        ([], [] | [_]) => criteria.iter().map(|(stamp, _)| (*stamp).to_owned()).collect(),
        ([], _) => {
            return Err(invalid(
                format!("Say which of {}'s criteria this shows.", goal.id),
                format!("Pass criteria, by number. They are {}.", listed()),
            ));
        }
        _ => named.iter().map(|criterion| find(&criterion.text)).collect::<Ruling<_>>()?,
    };
    Ok(())
}

fn revision(review: &Summary) -> &str {
    review.shown("revision").unwrap_or("1")
}

/// Evidence about a review is stale once that review is revised.
fn is_current(change: &Change, body: &types::Entry) -> bool {
    body.cited_revisions
        .iter()
        .all(|cited| change.related(&cited.key).is_none_or(|review| revision(review) == cited.value))
}

/// Writes staleness into the evidence itself, so that it holds in a clone, which has neither the
/// reviews nor the goal's past.
pub fn age(change: &mut Change, evidence: &mut Entry) {
    if evidence.kind() != EVIDENCE {
        return;
    }
    let before = evidence.body.supports.len();
    if let Some(goal) = evidence.body.goal.as_ref().and_then(|id| change.related(id)) {
        let current = Index::of(criteria_of(goal).map(|(stamp, _)| stamp));
        evidence.body.supports.retain(|stamp| current.has(stamp));
    }
    if evidence.status == COMPLETE && !(is_current(change, &evidence.body) && checks::still_hold(change, evidence)) {
        evidence.move_to(change, SUPERSEDED, "evidence_outdated");
    } else if evidence.body.supports.len() < before {
        change.event(evidence, "evidence_outdated", &change.party().name);
    }
}

pub fn require_criteria(goal: &types::Entry) -> Ruling {
    if goal.criteria.is_empty() {
        return Err(invalid(
            "A goal needs acceptance criteria.",
            "Pass criteria: what must be shown for it to be complete.",
        ));
    }
    Ok(())
}

/// How one criterion of a goal stands.
pub struct Judged<'g> {
    pub requirement: Requirement,
    /// The check that it names, if that has not shown it.
    pub lacks_check: Option<&'g str>,
    /// Some evidence says that it holds, whether or not that counts.
    pub is_claimed: bool,
}

/// Finds the newest evidence for each of a goal's criteria. Rewording a criterion takes its stamp off older
/// evidence, so no times need comparing.
pub fn judge<'g>(change: &Change, goal: &'g Entry) -> Vec<Judged<'g>> {
    if goal.kind() != GOAL {
        return vec![];
    }
    let (criteria, wanted) = (&goal.body.criteria, checks::Wanted::of(&goal.attributes));
    let stamps: Vec<_> = stamps(&goal.body).collect();
    let (index, mut newest, mut claimed) = (Index::of(&stamps), vec![None; stamps.len()], vec![false; stamps.len()]);
    let speaks_for_it = |evidence: &&Summary| {
        (evidence.fulfilled || goal.status == COMPLETE) && evidence.shown("goal") == Some(&goal.id)
    };
    for evidence in change.snapshot.related.iter().filter(speaks_for_it) {
        for at in evidence.shown("supports").unwrap_or_default().split(',').filter_map(|stamp| index.position(stamp)) {
            claimed[at] = true;
            if wanted.by(&criteria[at].text).is_none_or(|name| checks::has_passed(evidence, name)) {
                newest[at] = Some(&evidence.id);
            }
        }
    }
    let judge = |(own, criterion): (usize, &'g Criterion)| {
        // Criteria with the same words share a stamp.
        let at = index.position(&stamps[own]).unwrap_or(own);
        let lacks_check = wanted.by(&criterion.text).filter(|_| newest[at].is_none());
        let detail = match (newest[at], lacks_check) {
            (Some(id), _) => id.clone(),
            (_, Some(name)) => format!("\"check:{}\" has no pass of that check", preview(name)),
            _ => format!("\"{}\" has no evidence newer than its last change", preview(&criterion.text)),
        };
        let requirement = requirement(&format!("criterion {}", own + 1), newest[at].is_some(), detail);
        Judged { requirement, lacks_check, is_claimed: claimed[at] }
    };
    criteria.iter().enumerate().map(judge).collect()
}

pub fn require(change: &Change, goal: &Entry) -> Ruling {
    if goal.kind() == GOAL {
        require_criteria(&goal.body)?;
    }
    let unmet: Vec<_> = judge(change, goal).into_iter().filter(|judged| !judged.requirement.met).collect();
    if unmet.is_empty() {
        return Ok(());
    }
    let mut hint =
        "Call record_evidence with this goal_id and those criteria, or close it as deferred or parked.".to_owned();
    if let Some(name) = unmet.iter().find_map(|judged| judged.lacks_check) {
        hint += &format!(" For check:{name}, {}", checks::how_to_show(name));
    }
    let unmet: Vec<_> =
        unmet.iter().map(|Judged { requirement, .. }| format!("{} {}", requirement.name, requirement.detail)).collect();
    Err(refuse("evidence_required", format!("{} cannot complete: {}.", goal.id, unmet.join("; ")), hint))
}
