//! What whoever hands out work does.

use super::parts::{Brief, Decision, obstacles, pending_decisions};
use crate::base::clock;
use crate::base::failure::{Failure, Result};
use crate::model::{Command, Kind, Remark, SubmitTask};
use crate::replies;
use crate::service::call::{Call, Request};
use crate::service::inputs::Limit;
use crate::service::waiting::{Follow, Update};
use crate::store::{Filter, Order, Posted, Stored, Thread};
use crate::write::{Outcome, Remarks};

const DEFAULT_ROWS: usize = 10;

#[derive(Default)]
pub struct ListTasks {
    /// `active`, `ready`, `completed`, `all`, or any status.
    pub status_filter: Option<String>,
    pub repo: Option<String>,
    pub issue_number: Option<u32>,
    pub limit: Option<Limit>,
    pub cursor: Option<String>,
}

pub struct CancelTask {
    pub task_id: String,
    pub reason: Option<String>,
}

replies! {
    struct Submitted {
        task_id: String,
        status: String,
        #[serde(flatten)]
        remarks: Remarks,
        blocked_by?: Vec<String>,
    }

    struct Pipeline {
        id: String,
        repo: Option<String>,
        issue_number: Option<u32>,
        created_at: String,
    }

    struct TaskStatus {
        #[serde(flatten)]
        brief: Brief,
        running_agents: Vec<String>,
        completed_agents: Vec<String>,
        pending_decisions: Vec<Decision>,
        pipeline: Pipeline,
        version: u32,
        claim_generation?: Option<u32>,
        ready?: bool,
        blocked_by?: Vec<String>,
        outcome?: Option<String>,
        commit?: Option<String>,
        landed?: bool,
        timed_out?: bool,
        next?: Option<String>,
    }

    struct TaskRow {
        task_id: String,
        status: String,
        description: String,
        current_phase: String,
        priority: String,
        created_at: String,
        repo?: Option<String>,
        issue_number?: Option<u32>,
        holder?: Option<String>,
        blocked_by?: Vec<String>,
    }

    struct Tasks {
        tasks: Vec<TaskRow>,
        total: u64,
        next_cursor?: Option<String>,
    }

    struct Note {
        sender: String,
        role: String,
        body: String,
    }

    struct Acknowledged {
        success: bool,
        message: String,
        task_id: String,
        status: String,
    }
}

pub async fn submit(call: Call, mut task: SubmitTask) -> Result<Submitted> {
    task.depends_on = task.depends_on.iter().map(|id| call.whole_id(Kind::Task, id.trim())).collect::<Result<_>>()?;
    let mut submission = call.creating(Command::SubmitTask(task))?;
    submission.remarks.message = Some("Submitted.".into());
    let Outcome { stored: Stored { item, .. }, remarks, .. } = call.submit(submission).await?;
    Ok(Submitted { blocked_by: obstacles(&item), task_id: item.id, status: item.status, remarks })
}

/// It counts as having seen the task.
pub async fn status(request: Request, follow: Follow) -> Result<TaskStatus> {
    let (call, Update { stored, timed_out, .. }) = request.follow(Kind::Task, follow).await?;
    let (item, body, brief) = (&stored.item, stored.task(), call.peek(|view| Brief::read(view, &stored))?);
    let earlier_workers = body.workers.iter().map(|worker| &worker.party).filter(|party| Some(*party) != item.holder());
    call.saw(&stored);
    Ok(TaskStatus {
        brief,
        running_agents: item.holder().map(|holder| holder.name.clone()).into_iter().collect(),
        completed_agents: earlier_workers.map(|party| party.name.clone()).collect(),
        pending_decisions: pending_decisions(item),
        pipeline: Pipeline {
            id: item.id.clone(),
            repo: item.category.clone(),
            issue_number: body.issue_number,
            created_at: clock::iso(item.created_at),
        },
        version: item.version,
        claim_generation: item.is_held_by(call.id()).then_some(item.claim_generation),
        ready: item.standing.ready,
        blocked_by: obstacles(item),
        outcome: body.outcome.clone(),
        commit: body.commit.clone(),
        landed: body.landed,
        timed_out,
        next: item
            .next_step(&call.actor)
            .or(timed_out.then(|| "No change yet. Call get_status with wait again.".into())),
    })
}

/// All of a task's notes, whole and oldest first.
pub fn notes(call: &Call, task_id: &str) -> Result<Vec<Note>> {
    let stored = call.find(Kind::Task, task_id)?;
    let posted = call.peek(|view| view.messages(&stored, &Thread::default(), usize::MAX))?;
    Ok(posted
        .into_iter()
        .map(|Posted { sender, message, .. }| Note { sender, role: message.side, body: message.body })
        .collect())
}

fn filter(status_filter: Option<&str>, repo: Option<String>) -> Result<Filter> {
    let all = Filter { category: repo, ..Filter::all(Kind::Task) };
    Ok(match status_filter.unwrap_or("active") {
        "all" => all,
        "active" => Filter { closed: Some(false), ..all },
        "ready" => Filter { ready: Some(true), ..all },
        "completed" => Filter { status: Some("complete".into()), ..all },
        status if status.len() <= 64 => Filter { status: Some(status.into()), ..all },
        _ => {
            return Err(Failure::invalid(
                "status_filter is too long to be a status.",
                "Pass active, completed, failed or all.",
            ));
        }
    })
}

fn row(stored: &Stored) -> TaskRow {
    let (item, body) = (&stored.item, stored.task());
    TaskRow {
        task_id: item.id.clone(),
        status: item.status.clone(),
        description: body.title(),
        current_phase: body.phase.clone(),
        priority: body.priority.clone(),
        created_at: clock::iso(item.created_at),
        repo: item.category.clone(),
        issue_number: body.issue_number,
        holder: item.holder().map(|holder| holder.name.clone()),
        blocked_by: obstacles(item),
    }
}

/// By latest change.
pub async fn list(
    call: Call,
    ListTasks { status_filter, repo, issue_number, limit, cursor }: ListTasks,
) -> Result<Tasks> {
    let (filter, limit) =
        (filter(status_filter.as_deref(), repo)?, limit.unwrap_or(Limit::fitting(DEFAULT_ROWS)).for_client(&call));
    call.read(move |view| {
        if let Some(number) = issue_number {
            let mut tasks = view.tasks_for_issue(number)?;
            tasks.retain(|stored| filter.admits(&stored.item));
            return Ok(Tasks {
                tasks: tasks.iter().take(limit.rows()).map(row).collect(),
                total: tasks.len() as u64,
                next_cursor: None,
            });
        }
        let (tasks, next_cursor) = limit.list(view, (&filter, Order::Recent), cursor.as_deref(), |it| Ok(row(it)))?;
        Ok(Tasks { tasks, total: view.count(&filter)?, next_cursor })
    })
    .await
}

pub async fn cancel(call: Call, CancelTask { task_id, reason }: CancelTask) -> Result<Acknowledged> {
    let item = call.send(Kind::Task, &task_id, Command::CancelTask(Remark { text: reason })).await?.item;
    Ok(Acknowledged {
        success: true,
        message: format!("The task is {}.", item.status),
        task_id: item.id,
        status: item.status,
    })
}
