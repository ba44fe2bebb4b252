//! The task state machine.

mod claiming;
mod phases;
mod progress;
mod questions;
mod standing;
mod submission;
pub mod workers;

pub use submission::submit;

use crate::change::{Change, Record};
use crate::refusal::{Ruling, invalid, refuse};
use crate::types::{Body, Command, Event, Item, Refusal};

pub const PENDING: &str = "pending";
pub const RUNNING: &str = "running";
pub const AWAITING_HUMAN: &str = "awaiting_human";
const COMPLETE: &str = "complete";
const FAILED: &str = "failed";
pub const CANCELLED: &str = "cancelled";

type Task = Record<crate::types::Task>;

pub fn apply(change: &mut Change, mut task: Task, command: Command) -> Ruling<Item> {
    if task.is_closed() {
        match command {
            Command::Land(_) => progress::land(change, &mut task)?,
            Command::Refresh(_) | Command::Renew(_) | Command::Abandon(_) => {}
            Command::Answer(answer) => return Err(questions::not_pending(&task, &answer.decision_id)),
            _ => return Err(task.cannot("change")),
        }
        return Ok(task.into_item(change));
    }
    if ![PENDING, RUNNING, AWAITING_HUMAN].contains(&task.status.as_str()) {
        // Another policy left it in a state of its own.
        task.move_to(change, if task.claim.is_some() { RUNNING } else { PENDING }, "requirements_changed");
    }
    claiming::keep_lease(change, &mut task);
    standing::take_note_of_reviews(change, &mut task);
    questions::escalate(change, &mut task);
    match command {
        Command::ClaimTask(_) => claiming::claim(change, &mut task)?,
        Command::Abandon(abandon) => claiming::abandon(change, &mut task, abandon.blameless),
        Command::UpdateTask(update) => progress::update(change, &mut task, update)?,
        Command::CancelTask(remark) => progress::cancel(change, &mut task, remark.text)?,
        Command::Ask(ask) => questions::ask(change, &mut task, ask)?,
        Command::Answer(answer) => questions::answer(change, &mut task, answer)?,
        Command::Refresh(_) | Command::Renew(_) => {}
        Command::Land(_) => return Err(task.cannot("land")),
        _ => return Err(invalid(format!("{} is a task.", task.id), "Use the task tools on it.")),
    }
    questions::escalate(change, &mut task);
    Ok(task.into_item(change))
}

impl Task {
    fn is_closed(&self) -> bool {
        [COMPLETE, FAILED, CANCELLED].contains(&self.status.as_str())
    }

    fn into_item(self, change: &Change) -> Item {
        let standing = standing::of(change, &self);
        self.seal(standing, Body::Task)
    }

    fn move_to<'c>(&mut self, change: &'c mut Change, status: &str, event: &str) -> &'c mut Event {
        if status != RUNNING && status != AWAITING_HUMAN {
            self.claim = None;
        }
        let label = &change.party().name;
        change.transition(self, "task", status, event, label)
    }

    /// Adds a line to the task's discussion, where the next worker will find it.
    fn note(&self, change: &mut Change, text: Option<String>) {
        if let Some(text) = text {
            change.message(self, &change.actor().role, self.claim_generation, text);
        }
    }

    fn cannot(&self, act: &str) -> Refusal {
        let hint = match self.status.as_str() {
            PENDING => "Nobody holds it. Take it with claim_task.",
            RUNNING => "A worker holds it. Take another with claim_task and no id.",
            AWAITING_HUMAN => "It waits for an answer. Wait with get_status; the human uses `docket answer`.",
            _ => "A finished task never changes. Submit a new one with submit_task.",
        };
        refuse("invalid_transition", format!("Invalid transition: cannot {act} a task that is {}.", self.status), hint)
    }
}
