//! The tools of whoever hands out work.

use serde_json::{Value, json};

use super::present::{self, task};
use crate::clock;
use crate::failure::{Failure, Result};
use crate::policy::types::{self, Command};
use crate::store::{Filter, Kind, Order, Scope, Stored};
use crate::tools::arguments::{Limit, Timeout, arguments};
use crate::tools::motion::{Motion, Subject};
use crate::tools::{Call, Request, inbox, merge, put};
use crate::write::remark;

arguments! {
    pub struct SubmitTask {
        description: String = "The whole brief",
        depends_on: Vec<String> = "task_ids",
        priority: Option<String> = "critical, high, normal or low",
        files: Vec<String> = "Paths it will change; overlapping tasks take turns",
        phased: Option<bool> = "refine, plan, implement, pr; with human gates",
        repo: Option<String>,
        issue_number: Option<u32>,
        branch: Option<String>,
        idempotency_key: Option<String>,
    }
}

pub async fn submit_task(call: Call, given: SubmitTask) -> Result<Value> {
    let SubmitTask { description, depends_on, priority, files, phased, repo, issue_number, branch, idempotency_key } =
        given;
    let depends_on = depends_on.iter().map(|id| id.trim().to_owned()).collect();
    let command = Command::SubmitTask(types::SubmitTask {
        description,
        repo: repo.clone(),
        issue_number,
        branch,
        priority,
        depends_on,
        files,
        phased,
    });
    let motion = Motion::new(&call, Subject::New, command, None).await?;
    let submitted = call.write_once(None, idempotency_key.and(call.receipt.clone()), move |referee, project| {
        match motion.filed_in(project).carry_out(referee) {
            Err(refusal) if refusal.is("duplicate_task") => {
                let tasks = referee.tx.view(&Scope::of(project)).tasks_for_issue(issue_number.unwrap_or(0))?;
                let first = tasks
                    .into_iter()
                    .find(|other| !other.item.standing.closed && other.item.category == repo)
                    .ok_or_else(|| refusal.clone())?;
                Ok((first, json!({"message": refusal.to_string(), "duplicate": true})))
            }
            created => Ok((created?.stored, json!({"message": "Submitted."}))),
        }
    });
    let (stored, remarks) = submitted.await?;
    call.saw(&stored);
    let mut reply = json!({"task_id": stored.item.id, "status": stored.item.status});
    merge(&mut reply, remarks);
    put(&mut reply, "blocked_by", present::obstacles(&stored));
    Ok(reply)
}

arguments! {
    pub struct GetStatus {
        task_id: String,
        wait: bool = "Until it changes",
        since: Option<u32> = "The version you saw",
        timeout_s: Timeout,
    }
}

pub async fn get_status(request: Request, GetStatus { task_id, wait, since, timeout_s }: GetStatus) -> Result<Value> {
    let (call, news) = request.await_news(Kind::Task, &task_id, wait, since, &timeout_s).await?;
    let (stored, item, body) = (&news.stored, &news.stored.item, task(&news.stored));
    let mut reply = call.peek(|view| present::brief(view, stored))?;
    let holder = item.claim.as_ref().map(|claim| &claim.holder);
    let earlier_workers = body.workers.iter().map(|worker| &worker.party).filter(|party| Some(*party) != holder);
    let coordinators_fields = json!({
        "running_agents": holder.iter().map(|party| &party.name).collect::<Vec<_>>(),
        "completed_agents": earlier_workers.map(|party| &party.name).collect::<Vec<_>>(),
        "pending_decisions": present::open_question(stored).map(present::decision).as_slice(),
        "pipeline": {"id": item.id, "repo": item.category, "issue_number": body.issue_number, "created_at": clock::iso(item.created_at)},
        "version": item.version,
    });
    merge(&mut reply, coordinators_fields);
    put(&mut reply, "claim_generation", holder.filter(|party| party.id == call.id()).map(|_| item.claim_generation));
    put(&mut reply, "ready", item.standing.ready);
    put(&mut reply, "blocked_by", present::obstacles(stored));
    put(&mut reply, "outcome", &body.outcome);
    put(&mut reply, "commit", &body.commit);
    put(&mut reply, "landed", body.landed);
    put(&mut reply, "timed_out", news.timed_out);
    put(
        &mut reply,
        "next",
        inbox::next_step(stored, &call.actor)
            .or(news.timed_out.then_some("No change yet. Call get_status with wait again.")),
    );
    call.saw(stored);
    Ok(reply)
}

const DEFAULT_ROWS: usize = 10;

arguments! {
    pub struct ListTasks {
        status_filter: Option<String> = "active (default), completed, failed, cancelled, ready or all",
        repo: Option<String>,
        issue_number: Option<u32>,
        limit: Option<Limit>,
        cursor: Option<String>,
    }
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

pub async fn list_tasks(
    call: Call,
    ListTasks { status_filter, repo, issue_number, limit, cursor }: ListTasks,
) -> Result<Value> {
    let (filter, limit) = (filter(status_filter.as_deref(), repo)?, limit.map_or(DEFAULT_ROWS, |Limit(rows)| rows));
    call.read(move |view| {
        let (tasks, total, next_cursor): (Vec<Stored>, _, _) = match issue_number {
            Some(number) => {
                let mut tasks = view.tasks_for_issue(number)?;
                tasks.retain(|stored| filter.admits(&stored.item));
                let total = tasks.len() as u64;
                (tasks.into_iter().take(limit).collect(), total, None)
            }
            None => {
                let page = view.list(&filter, Order::Recent, cursor.as_deref(), limit)?;
                (page.items, view.count(&filter)?, page.next_cursor)
            }
        };
        let mut reply = json!({"tasks": tasks.iter().map(present::row).collect::<Value>(), "total": total});
        put(&mut reply, "next_cursor", next_cursor);
        Ok(reply)
    })
    .await
}

arguments! {
    pub struct CancelTask {
        task_id: String,
        reason: Option<String>,
    }
}

pub async fn cancel_task(call: Call, CancelTask { task_id, reason }: CancelTask) -> Result<Value> {
    let item = call.send(Kind::Task, task_id, Command::CancelTask(remark(reason))).await?.stored.item;
    Ok(
        json!({"success": true, "message": format!("The task is {}.", item.status), "task_id": item.id, "status": item.status}),
    )
}
