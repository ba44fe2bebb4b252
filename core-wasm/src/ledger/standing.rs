//! What is wrong with a ledger record, what others see of it, and whom it awaits.

use super::evidence::Judged;
use super::vocabulary::{self, COMPLETE, DRAFT, EVIDENCE, GOAL, IN_PROGRESS, OPEN, PROMOTED};
use super::{Entry, checks, drafts, evidence};
use crate::access::THE_LEADS;
use crate::change::{Change, awaited, blank_standing};
use crate::types::{Attribute, Awaited, Flaw, Standing};

fn references(entry: &Entry) -> impl Iterator<Item = &String> {
    entry.body.links.iter().chain(&entry.body.goal).chain(&entry.body.supersedes)
}

fn flaws(change: &Change, entry: &Entry, criteria: &[Judged]) -> Vec<Flaw> {
    let source = entry.body.source.as_deref();
    let is_set_aside = vocabulary::is_closed(&entry.status) && entry.status != COMPLETE && entry.status != PROMOTED;
    let flaw = |code: &str, detail: String, is_excused: bool| Flaw {
        code: code.into(),
        detail,
        blocking: !is_excused && !is_set_aside,
    };
    // An import may link to what another clone or another tool has.
    let dangling = references(entry).filter(|id| change.related(id).is_none());
    let mut flaws: Vec<_> = dangling
        .map(|id| {
            flaw(
                "dangling_link",
                format!("It links to {id}, which is not here. Import that, or drop it with update_goal and unlink."),
                source.is_some(),
            )
        })
        .collect();
    // Docket writes neither of the next two, so in one of its own files they are somebody's edit.
    let is_foreign = source.is_some_and(|source| source != "export");
    if entry.status == COMPLETE && criteria.iter().any(|judged| !judged.requirement.met && !judged.is_claimed) {
        flaws.push(flaw(
            "complete_without_evidence",
            "It is complete, but a criterion has no evidence. Call record_evidence, or reopen it with update_goal."
                .into(),
            is_foreign,
        ));
    }
    // Another clone may well have run it, but a file cannot prove that.
    let only_claimed = criteria.iter().filter(|judged| entry.status == COMPLETE && judged.is_claimed);
    flaws.extend(only_claimed.filter_map(|judged| judged.lacks_check).map(|name| {
        let detail = format!("Only a file says that the check {name} passed. `docket check run {name}` shows it here.");
        flaw("unchecked_here", detail, true)
    }));
    if entry.status == PROMOTED && !drafts::is_promoted(change, entry) {
        flaws.push(flaw(
            "invalid_promotion",
            "It is promoted, but to no canonical record. Reopen it with update_goal, then call promote_draft.".into(),
            is_foreign,
        ));
    }
    flaws
}

fn shown(entry: &Entry) -> Vec<Attribute> {
    let (body, attribute) = (&entry.body, |key: &str, value: &str| Attribute { key: key.into(), value: value.into() });
    let mut shown = vec![attribute("kind", entry.kind())];
    match entry.kind() {
        GOAL => shown.extend(
            evidence::stamps(body)
                .zip(&body.criteria)
                .map(|(stamp, criterion)| attribute(&format!("criterion:{stamp}"), &criterion.text)),
        ),
        EVIDENCE => shown.extend(
            body.goal
                .iter()
                .flat_map(|goal| [attribute("goal", goal), attribute("supports", &body.supports.join(","))]),
        ),
        DRAFT => {}
        _ => shown.extend(body.supersedes.iter().map(|old| attribute("supersedes", old))),
    }
    shown.extend(checks::shown(entry));
    shown
}

fn awaits(entry: &Entry) -> Option<Awaited> {
    let body = &entry.body;
    match (entry.kind(), &body.assignee) {
        _ if entry.status != OPEN && entry.status != IN_PROGRESS => None,
        (DRAFT, _) if body.submitted => Some(awaited(THE_LEADS, "Read it with get_record, then promote_draft.")),
        (DRAFT, Some(assignee)) => {
            let who = if assignee.contains(':') { assignee.clone() } else { format!("alias:{assignee}") };
            Some(awaited(&who, "Write it with update_draft, and pass ready when it is done."))
        }
        (GOAL, _) if !body.owner.is_empty() => Some(awaited(
            &body.owner,
            "Record evidence for each criterion and close_goal, or close it as deferred or parked.",
        )),
        _ => None,
    }
}

pub fn of(change: &Change, entry: &Entry) -> Standing {
    let (body, criteria) = (&entry.body, evidence::judge(change, entry));
    let mut watches: Vec<_> = references(entry).chain(&body.promoted_to).cloned().collect();
    for review in checks::witnesses(entry) {
        if !watches.iter().any(|watched| watched == review) {
            watches.push(review.into());
        }
    }
    let informed = [
        body.goal.as_ref().filter(|_| entry.kind() == EVIDENCE),
        body.supersedes.as_ref().filter(|_| entry.kind() != DRAFT),
    ];
    Standing {
        closed: vocabulary::is_closed(&entry.status),
        fulfilled: entry.status == COMPLETE,
        awaits: awaits(entry).into_iter().collect(),
        flaws: flaws(change, entry, &criteria),
        requirements: criteria.into_iter().map(|judged| judged.requirement).collect(),
        watches,
        informs: informed.into_iter().flatten().cloned().collect(),
        shown: shown(entry),
        ..blank_standing()
    }
}
