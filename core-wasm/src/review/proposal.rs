//! Creating a review and giving it new revisions.

use super::independence::{add_workers, require_owner};
use super::{PENDING, PROPOSER, Review, checks};
use crate::change::Change;
use crate::claim::involve;
use crate::refusal::{Ruling, filled, invalid, preview, refuse};
use crate::settings::Rejection;
use crate::types::{self, CounterPatch, Item, Patch, Propose, Revision, Summary};

fn priority(agent_type: &str, phase: Option<&str>) -> &'static str {
    if agent_type.to_ascii_lowercase().contains("planner") {
        "critical"
    } else if phase.is_some_and(|phase| phase.to_ascii_lowercase().contains("verify")) {
        "low"
    } else {
        "normal"
    }
}

pub fn check_size(change: &Change, patch: Option<&Patch>) -> Ruling {
    match patch.map(|patch| (patch.size, change.settings.max_diff_bytes)) {
        Some((size, limit)) if size > limit => Err(refuse(
            "too_large",
            format!("The diff has {size} bytes, and this project's review.max_diff_bytes is {limit}."),
            "Split the change into several reviews; with from_git, pass paths.",
        )),
        _ => Ok(()),
    }
}

/// The task that a proposal is for: the one it names, or the only one that its sender holds.
fn task_of(change: &Change, proposal: &Propose) -> Ruling<Option<String>> {
    let tasks = || change.snapshot.related.iter().filter(|related| related.kind == "task");
    let is_held = |task: &&Summary| task.holder.as_ref() == Some(&change.party().id);
    let named = proposal.task_id.as_ref().or(proposal.task.as_ref()).and_then(|id| tasks().find(|task| task.id == *id));
    match (named, &proposal.task_id) {
        (Some(task), _) if is_held(&task) || (change.actor().oversees() && !task.closed) => Ok(Some(task.id.clone())),
        (Some(task), _) => Err(refuse(
            "not_holder",
            format!("Unauthorized: you do not hold the task {}, which is {}.", task.id, task.status),
            "Claim it with claim_task first, or leave it out.",
        )),
        (None, Some(id)) => Err(refuse(
            "not_found",
            format!("Task not found: \"{}\".", preview(id)),
            "inbox shows the tasks that you hold.",
        )),
        (None, None) => {
            let held: Vec<_> = tasks().filter(is_held).collect();
            Ok(if let [only] = held[..] { Some(only.id.clone()) } else { None })
        }
    }
}

pub fn create(change: &mut Change, proposal: Propose) -> Ruling<Item> {
    check_size(change, proposal.patch.as_ref())?;
    let task_id = task_of(change, &proposal)?;
    let intent = filled(proposal.intent).ok_or_else(|| {
        invalid(
            "A new review needs an intent.",
            "Pass intent: one line on what the change is for. To revise, pass review_id.",
        )
    })?;
    let agent_type = proposal.agent_type.unwrap_or_else(|| change.party().name.clone());
    let body = types::Review {
        revision: Revision { number: 1, intent, description: proposal.description, patch: proposal.patch },
        priority: priority(&agent_type, proposal.phase.as_deref()).into(),
        agent_type,
        agent_role: proposal.agent_role.unwrap_or_else(|| PROPOSER.into()),
        phase: proposal.phase,
        plan: proposal.plan,
        task: proposal.task,
        task_id,
        authors: vec![],
        offers: vec![],
        contributors: vec![],
        reviewers: vec![],
        claimed_by: None,
        verdict_reason: None,
        approvals: vec![],
        objections: vec![],
        approved: false,
        opens_gate: false,
        rejections: 0,
        ever_approved: false,
        line_comments: 0,
        unanswered: false,
        counter_patch: None,
        counter_patch_status: None,
    };
    let mut review = change.new_record(PENDING, body)?;
    review.category = proposal.category;
    involve(&mut review.body.authors, change.party(), 1, change.now());
    add_workers(change, &mut review);
    checks::update(change, &mut review);
    let project = change.context.project.as_deref();
    let event = change.event(&review, "review_created", &review.body.agent_type);
    event.new_status = Some(PENDING.into());
    event
        .with("intent", preview(&review.body.revision.intent))
        .with("project", project)
        .with("category", review.category.as_deref());
    Ok(review.into_item(change))
}

pub fn revise(change: &mut Change, review: &mut Review, proposal: Propose) -> Ruling {
    require_owner(change, review, "revise a review")?;
    check_size(change, proposal.patch.as_ref())?;
    if review.is_for_cancelled_task(change) {
        // It was committed before that, and would now be withdrawn as soon as it opened again.
        review.body.task_id = None;
    }
    if review.body.task_id.is_none() && proposal.task_id.is_some() {
        review.body.task_id = task_of(change, &proposal)?;
    }
    let revision = &mut review.body.revision;
    if let Some(intent) = filled(proposal.intent) {
        revision.intent = intent;
    }
    revision.description = proposal.description.or(revision.description.take());
    revision.patch = proposal.patch.or(revision.patch.take());
    review.body.counter_patch = None;
    review.body.counter_patch_status = None;
    begin_revision(change, review);
    let label = proposal.agent_type.unwrap_or_else(|| review.body.agent_type.clone());
    let (number, project) = (review.body.revision.number, change.context.project.as_deref());
    review
        .move_to(change, PENDING, "review_revised", &label)
        .with("revised", true)
        .with("project", project)
        .with("revision", number);
    Ok(())
}

/// Whatever was said of the last revision does not carry over to the next.
fn begin_revision(change: &Change, review: &mut Review) {
    let body = &mut review.body;
    body.revision.number += 1;
    body.approvals.clear();
    body.verdict_reason = None;
    body.line_comments = 0;
    // By the bytes, so that it makes no difference whether a counter-patch is accepted or pasted in.
    let hash = body.revision.patch.as_ref().map(|patch| &patch.hash);
    // Sending the same bytes again does not answer an objection to them.
    let is_lasting = change.settings.rejection == Rejection::LastingVeto;
    body.objections.retain(|objection| is_lasting && hash.is_some() && objection.hash.as_ref() == hash);
    for offer in body.offers.iter().filter(|offer| Some(&offer.hash) == hash) {
        if !body.contributors.contains(&offer.by) {
            body.contributors.push(offer.by.clone());
        }
    }
    if !change.party().id.is_empty() {
        involve(&mut body.authors, change.party(), body.revision.number, change.now());
    }
    add_workers(change, review);
    checks::update(change, review);
}

fn take_counter_patch(change: &Change, review: &mut Review, outcome: &str) -> Ruling<CounterPatch> {
    require_owner(change, review, "answer a counter-patch")?;
    let counter_patch = review.body.counter_patch.take().ok_or_else(|| {
        refuse(
            "no_counter_patch",
            "No pending counter-patch on this review.",
            "get_proposal shows counter_patch_status.",
        )
    })?;
    review.body.counter_patch_status = Some(outcome.into());
    Ok(counter_patch)
}

pub fn accept_counter_patch(change: &mut Change, review: &mut Review) -> Ruling {
    review.body.revision.patch = Some(take_counter_patch(change, review, "accepted")?.patch);
    begin_revision(change, review);
    let number = review.body.revision.number;
    review.move_to(change, PENDING, "counter_patch_accepted", PROPOSER).with("revision", number);
    Ok(())
}

pub fn reject_counter_patch(change: &mut Change, review: &mut Review) -> Ruling {
    take_counter_patch(change, review, "rejected")?;
    change.event(review, "counter_patch_rejected", PROPOSER);
    Ok(())
}
