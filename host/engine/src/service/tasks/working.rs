//! What a worker does.

use serde::Serialize;

use super::parts::{Brief, Decision, pending_decisions};
use super::worktree::{Delivered, Workplace, Worktree};
use crate::base::clock;
use crate::base::failure::Result;
use crate::model::{self, Command, Kind, Remark};
use crate::replies;
use crate::sandbox::Meaning;
use crate::service::call::Call;
use crate::service::claiming::{self, Claim};
use crate::store::{Filter, View};

pub struct UpdateTask {
    pub task_id: String,
    /// `progress`, `advance`, `complete`, `fail` or `release`.
    pub action: String,
    pub note: Option<String>,
    pub phase: Option<String>,
    pub claim_generation: Option<u32>,
}

replies! {
    struct ClaimedTask {
        #[serde(flatten)]
        brief: Brief,
        claim_generation: u32,
        lease_expires_at?: Option<String>,
        pending_decisions?: Vec<Decision>,
        /// For one of the runner's workers.
        #[serde(flatten)]
        workplace: Option<Workplace>,
        next?: Option<String>,
    }

    struct NoTask {
        task_id: (),
        next: String,
        timed_out?: bool,
    }

    struct Updated {
        task_id: String,
        status: String,
        current_phase: String,
        pending_decisions?: Vec<Decision>,
        #[serde(flatten)]
        delivered: Option<Delivered>,
        next?: Option<String>,
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum TaskClaim {
    Taken(Box<ClaimedTask>),
    Nothing(NoTask),
}

fn nothing_to_claim(view: &View) -> Result<String> {
    let (open, ready) = (view.count(&Filter::open(Kind::Task))?, view.count(&Filter::ready(Kind::Task))?);
    Ok(match (open, ready) {
        (0, _) => "There are no open tasks.".into(),
        (_, 0) => format!(
            "{open} open, each held by someone or waiting on a dependency or an answer. Call claim_task with wait."
        ),
        _ => format!("{ready} waiting for files that tasks under way hold. Call claim_task with wait."),
    })
}

pub async fn claim(call: Call, wanted: Claim) -> Result<TaskClaim> {
    let timed_out = wanted.wait;
    let Some(claimed) = claiming::claim(&call, Kind::Task, wanted, Command::ClaimTask(Remark::NONE)).await? else {
        return Ok(TaskClaim::Nothing(NoTask { task_id: (), next: call.peek(nothing_to_claim)?, timed_out }));
    };
    let (stored, workplace) = match Worktree::of(&call) {
        Some(worktree) => worktree.prepare(claimed.stored).await.map(|(stored, place)| (stored, Some(place)))?,
        None => (claimed.stored, None),
    };
    let item = &stored.item;
    Ok(TaskClaim::Taken(Box::new(ClaimedTask {
        brief: call.peek(|view| Brief::read(view, &stored))?,
        claim_generation: item.claim_generation,
        lease_expires_at: item.standing.due_at.map(clock::iso),
        pending_decisions: pending_decisions(item),
        workplace,
        next: item.next_step(&call.actor),
    })))
}

pub async fn update(
    call: Call,
    UpdateTask { task_id, action, note, phase, claim_generation }: UpdateTask,
) -> Result<Updated> {
    let (worktree, delivery) = match Worktree::of(&call) {
        Some(worktree) if call.means(Meaning::Delivers, &action).await? => {
            let delivery = worktree.deliver(&call.find(Kind::Task, &task_id)?).await?;
            (Some(worktree), delivery)
        }
        _ => (None, None),
    };
    let command =
        Command::UpdateTask(model::UpdateTask { action, note, phase, delivery, fence: call.fence(claim_generation) });
    let stored = call.send(Kind::Task, &task_id, command).await?;
    let (item, body) = (&stored.item, stored.task());
    Ok(Updated {
        task_id: item.id.clone(),
        status: item.status.clone(),
        current_phase: body.phase.clone(),
        pending_decisions: pending_decisions(item),
        delivered: match worktree.zip(body.commit.as_ref()) {
            Some((worktree, commit)) => Some(worktree.finish(commit).await),
            None => None,
        },
        next: item.next_step(&call.actor),
    })
}
