//! A worker's updates, and the ways a task ends.

use super::{
    AWAITING_HUMAN, CANCELLED, COMPLETE, FAILED, PENDING, RUNNING, Task, claiming, phases, questions, standing,
};
use crate::change::Change;
use crate::refusal::{Ruling, filled, invalid, preview, refuse};
use crate::types::{Delivery, UpdateTask};

pub fn update(change: &mut Change, task: &mut Task, update: UpdateTask) -> Ruling {
    let UpdateTask { action, note, phase, delivery, fence } = update;
    if !["progress", "advance", "complete", "fail", "release"].contains(&action.as_str()) {
        return Err(invalid(
            format!("Invalid action \"{}\".", preview(&action)),
            "Use progress, advance, complete, fail or release.",
        ));
    }
    claiming::require_holder(change, task, fence, &action)?;
    let note = filled(note);
    task.note(change, note.clone());
    match action.as_str() {
        "advance" | "complete" if task.status == AWAITING_HUMAN => return Err(task.cannot(&action)),
        "advance" => phases::advance(change, task, phase, note.as_deref())?,
        "complete" => complete(change, task, note, delivery)?,
        "fail" => end(change, task, FAILED, note),
        "release" => release(change, task)?,
        _ => drop(change.event(task, "task_progress", &change.party().name)),
    }
    Ok(())
}

fn release(change: &mut Change, task: &mut Task) -> Ruling {
    task.claim.take().ok_or_else(|| task.cannot("release"))?;
    if task.status == RUNNING {
        task.move_to(change, PENDING, "task_released");
    } else {
        change.event(task, "task_released", &change.party().name);
    }
    Ok(())
}

fn complete(change: &mut Change, task: &mut Task, note: Option<String>, delivery: Option<Delivery>) -> Ruling {
    if !change.actor().is_human() {
        if !phases::is_last(change.settings, task) {
            return Err(refuse(
                "invalid_transition",
                format!("The task is still in the phase {}.", task.body.phase),
                "Go on with the action advance.",
            ));
        }
        if let Some(unmet) = standing::reviews(change, task).into_iter().find(|requirement| !requirement.met) {
            let hint = standing::way_to_approval(change, task);
            return Err(refuse("review_required", format!("The task cannot complete: {}.", unmet.detail), hint));
        }
    }
    if let Some(Delivery { commit, covers }) = delivery {
        if covers != task.body.approved_reviews {
            return Err(refuse(
                "stale_revision",
                "A review changed while its work was being committed.",
                "Send complete again.",
            ));
        }
        task.body.commit = Some(commit);
    }
    change.sample_since("task.duration", task.created_at);
    end(change, task, COMPLETE, note);
    Ok(())
}

pub fn end(change: &mut Change, task: &mut Task, status: &str, outcome: Option<String>) {
    questions::withdraw(task);
    task.body.outcome = outcome;
    let event = if status == COMPLETE { "task_completed".into() } else { format!("task_{status}") };
    task.move_to(change, status, &event);
}

pub fn cancel(change: &mut Change, task: &mut Task, reason: Option<String>) -> Ruling {
    if !change.actor().oversees() && task.body.submitter.id != change.party().id {
        return Err(refuse(
            "forbidden",
            "Unauthorized: only its submitter or a lead may cancel a task.",
            "If you hold it, use update_task with fail or release.",
        ));
    }
    end(change, task, CANCELLED, filled(reason));
    Ok(())
}

pub fn land(change: &mut Change, task: &mut Task) -> Ruling {
    if task.body.commit.is_none() {
        return Err(task.cannot("land"));
    }
    if !std::mem::replace(&mut task.body.landed, true) {
        change.event(task, "task_landed", &change.party().name);
    }
    Ok(())
}
