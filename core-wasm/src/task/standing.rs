//! What a task still needs, and from whom.

use std::collections::BTreeSet;

use super::submission::{PRIORITIES, lock};
use super::{AWAITING_HUMAN, COMPLETE, PENDING, Task, phases, questions, workers};
use crate::access::{THE_HUMAN, THE_LEADS};
use crate::change::{Change, awaited, blank_standing, requirement};
use crate::review::{BY_NAME_ONLY, CHANGES_REQUESTED, FAILED_CHECK};
use crate::types::{Attribute, Awaited, Requirement, Standing, Summary};

/// The attribute that says how many reviews the task had when it was last claimed.
const REVIEWS_BEFORE_CLAIM: &str = "reviews-before-claim";

pub fn note_claim(change: &Change, task: &mut Task) {
    let count = change.snapshot.related.iter().filter(|related| related.kind == "review").count();
    task.attributes.retain(|attribute| attribute.key != REVIEWS_BEFORE_CLAIM);
    task.attributes.push(Attribute { key: REVIEWS_BEFORE_CLAIM.into(), value: count.to_string() });
}

pub fn dependencies(change: &Change, task: &Task) -> Vec<Requirement> {
    let describe = |id: &String| match change.related(id) {
        Some(dependency) if dependency.fulfilled => None,
        Some(dependency) if dependency.closed => Some(format!("its dependency {id} is {}", dependency.status)),
        _ => Some(format!("its dependency {id} is not complete")),
    };
    task.body.depends_on.iter().filter_map(describe).map(|detail| requirement("dependency", false, detail)).collect()
}

/// Anyone can send any name, so an approval that opens no gate completes no task either.
fn is_approved(review: &Summary) -> bool {
    review.fulfilled && review.shown(BY_NAME_ONLY).is_none()
}

/// The reviews that speak for the task. Once its holder has an approval, those that an earlier
/// holder left behind no longer do.
fn own_reviews<'c>(change: &Change<'c>, task: &Task) -> Vec<&'c Summary> {
    let mut reviews: Vec<_> = change.snapshot.related.iter().filter(|related| related.kind == "review").collect();
    // They come oldest first. A claim from before they were counted has only its time to go by.
    let by_time = || reviews.iter().filter(|review| review.created_at < task.body.claimed_at).count();
    let counted = task.attributes.iter().find(|attribute| attribute.key == REVIEWS_BEFORE_CLAIM);
    let earlier = counted.and_then(|count| count.value.parse().ok()).unwrap_or_else(by_time);
    let recent = reviews.iter().skip(earlier).map(|review| &review.id).collect::<BTreeSet<_>>();
    let is_recent = |review: &&Summary| recent.contains(&review.id);
    if reviews.iter().any(|review| is_recent(review) && is_approved(review)) {
        reviews.retain(|review| is_recent(review) || (is_approved(review) && review.closed));
    }
    reviews
}

pub fn reviews(change: &Change, task: &Task) -> Vec<Requirement> {
    let reviews = own_reviews(change, task);
    // Withdrawing a review is no way round it.
    let has_successor = reviews.iter().any(|review| is_approved(review) || !review.closed);
    let unapproved = reviews.iter().filter(|review| !(is_approved(review) || (review.closed && has_successor)));
    let describe = |review: &&Summary| {
        let fault = if review.fulfilled { "is approved only by a caller known by name" } else { "is not approved" };
        requirement("review", false, format!("its review {} {fault}", review.id))
    };
    let mut unmet: Vec<_> = unapproved.map(describe).collect();
    if reviews.is_empty() && change.settings.task_require_review {
        unmet.push(requirement("review", false, "it has no review".into()));
    }
    unmet
}

/// What to do about the reviews that hold the task open.
pub fn way_to_approval(change: &Change, task: &Task) -> &'static str {
    if own_reviews(change, task).iter().any(|review| review.fulfilled && !is_approved(review)) {
        "Revise it with create_review (or propose it again, if it is closed) for a reviewer with its own connection \
         or token. The human can also approve it, or set gate.accept_name_only."
    } else {
        "Wait for the verdict with get_review_status, or propose the change with create_review and this task_id."
    }
}

pub fn take_note_of_reviews(change: &Change, task: &mut Task) {
    let rejections =
        change.snapshot.related.iter().filter_map(|related| related.shown("rejections")?.parse::<u32>().ok());
    task.body.rejections = rejections.sum();
    let approved = own_reviews(change, task).into_iter().filter(|review| is_approved(review));
    task.body.approved_reviews = approved
        .filter_map(|review| Some(Attribute { key: review.id.clone(), value: review.shown("hash")?.into() }))
        .collect();
}

fn awaits(change: &Change, task: &Task) -> Vec<Awaited> {
    let mut all = vec![];
    if let Some(claim) = &task.claim {
        // It may be an earlier holder's, which its present one would not know of.
        let rejected = own_reviews(change, task).into_iter().rfind(|review| review.status == CHANGES_REQUESTED);
        let revise = rejected.map(|review| {
            let how = review.shown(FAILED_CHECK).map_or("was rejected".into(), |name| format!("failed the check {name}"));
            format!("Its review {} {how}. Read why with get_review_status, and revise it with create_review and that review_id.", review.id)
        });
        let step = match (task.status.as_str(), phases::is_last(change.settings, task)) {
            (AWAITING_HUMAN, _) => "Wait for the answer with get_status. The task stays yours.",
            _ if let Some(revise) = &revise => revise,
            (_, true) => {
                "Do the work, get it approved (create_review with this task_id), then update_task with complete."
            }
            (_, false) => "Do this phase, then update_task with advance and a note of the result.",
        };
        all.push(awaited(&claim.holder.id, step));
    }
    if let Some(question) = questions::pending(task) {
        all.push(awaited(THE_HUMAN, "Answer with `docket answer`."));
        if !questions::is_the_humans_alone(change, question) {
            all.push(awaited(THE_LEADS, "Answer with provide_input, unless you asked."));
        }
    } else if let Some(question) =
        task.body.questions.last().filter(|question| question.resolved_at == Some(task.status_since))
        && !question.escalated
        && !task.is_held_by(&question.asked_by)
        && !task.is_closed()
    {
        all.push(awaited(&question.asked_by.id, "Your question has its answer."));
    }
    let is_lost = |id: &String| change.related(id).is_some_and(|dependency| dependency.closed && !dependency.fulfilled);
    if task.status == PENDING && task.body.depends_on.iter().any(is_lost) {
        all.push(awaited(
            THE_HUMAN,
            "It depends on a task that will never complete. Cancel it, and submit both again.",
        ));
    }
    if task.body.commit.is_some() && !task.body.landed {
        all.push(awaited(THE_HUMAN, "Merge it with `docket task land`."));
    }
    all
}

pub fn of(change: &Change, task: &Task) -> Standing {
    let (closed, body) = (task.is_closed(), &task.body);
    let obstacles = if closed { vec![] } else { dependencies(change, task) };
    // Reviews keep a task from completing, not from being claimed.
    let unapproved = if task.claim.is_some() { reviews(change, task) } else { vec![] };
    Standing {
        closed,
        fulfilled: task.status == COMPLETE,
        ready: task.status == PENDING && obstacles.is_empty(),
        rank: PRIORITIES.iter().position(|priority| *priority == body.priority).unwrap_or(0) as u32,
        awaits: awaits(change, task),
        due_at: task.claim.as_ref().filter(|_| task.status != AWAITING_HUMAN).map(|claim| claim.expires_at),
        requirements: [obstacles, unapproved].concat(),
        watches: body.depends_on.clone(),
        shown: if closed { vec![] } else { workers::show(&body.workers) },
        locks: body.files.iter().map(|file| lock(file)).collect(),
        ..blank_standing()
    }
}
