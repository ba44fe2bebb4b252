//! Taking a task, and losing it.

use super::{AWAITING_HUMAN, PENDING, RUNNING, Task, standing};
use crate::change::Change;
use crate::claim::{History, note_claimant};
use crate::refusal::{Ruling, invalid, refuse};
use crate::types::Fence;

pub fn claim(change: &mut Change, task: &mut Task) -> Ruling {
    let party = change.party();
    if party.id.is_empty() {
        return Err(invalid("A claim needs a name.", "Pass caller_id."));
    }
    if task.status != PENDING {
        let mut refusal = task.cannot("claim");
        if task.is_held_by(party) {
            refusal.hint = "You already hold it. get_status has its brief.".into();
        }
        return Err(refusal);
    }
    let another = "Take another with claim_task and no id.";
    if let Some(obstacle) = standing::dependencies(change, task).into_iter().find(|requirement| !requirement.met) {
        return Err(refuse("blocked", format!("This task is blocked: {}.", obstacle.detail), another));
    }
    if let Some(rival) = change.snapshot.contenders.first() {
        return Err(refuse(
            "files_overlap",
            format!("Its files overlap those of task {}, which is under way.", rival.id),
            another,
        ));
    }
    task.grant(change, change.settings.task_lease_seconds);
    task.body.claimed_at = change.now();
    standing::note_claim(change, task);
    note_claimant(&mut task.body.workers, party, task.claim_generation, change.now());
    let generation = task.claim_generation;
    task.move_to(change, RUNNING, "task_claimed").with("claim_generation", generation);
    Ok(())
}

/// Refuses anyone but the holder or the human.
pub fn require_holder(change: &Change, task: &Task, mut fence: Fence, act: &str) -> Ruling {
    let caller = change.party();
    if change.actor().is_human() {
        return Ok(());
    }
    let history = History::of(&task.body.workers, caller);
    if task.claim.is_none() && !history.includes_caller && fence.generation.is_none() {
        return Err(task.cannot(act));
    }
    fence.name.take_if(|_| task.is_held_by(caller));
    task.check_fence(caller, &fence, &history, "claim_task").map(drop)
}

/// A lease does not run while the task waits for a person.
pub fn keep_lease(change: &mut Change, task: &mut Task) {
    if task.status == AWAITING_HUMAN {
        return;
    }
    if let Some(lost) = task.keep_lease(change, change.settings.task_lease_seconds) {
        task.body.lost_claims += 1;
        task.move_to(change, PENDING, "task_reclaimed")
            .with("old_holder", lost.holder.name)
            .with("reason", "claim_timeout");
    }
}

pub fn abandon(change: &mut Change, task: &mut Task, blameless: bool) {
    let Some(lost) = task.claim.take() else { return };
    let event = if task.status == AWAITING_HUMAN {
        // An agent that exits rather than wait for its answer has done nothing wrong.
        change.event(task, "task_reclaimed", &change.party().name)
    } else {
        task.body.lost_claims += u32::from(!blameless);
        task.move_to(change, PENDING, "task_reclaimed")
    };
    event.with("old_holder", lost.holder.name).with("reason", "process_exit");
}
