//! The `tasks` set.

use docket_engine::base::failure::Result;
use docket_engine::model::SubmitTask;
use docket_engine::service::tasks::{self, Asked, Dialog};
use docket_engine::service::{Claim, Follow, Request};

use super::arguments::arguments;
use super::{ONCE, Reply, Tool, json};

async fn ask(request: Request, given: tasks::AskHuman, dialog: Dialog) -> Result<Reply> {
    match tasks::ask(request.enter().await?, given, dialog).await? {
        Asked::Status(status) => json(status),
        Asked::PutToPerson(form) => Ok(Reply::Question(form)),
    }
}

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "submit_task",
            "Queue work for an agent. Follow it with get_status.",
            tasks::submit,
            arguments!(SubmitTask {
                description = "The whole brief",
                depends_on = "task_ids",
                priority = "critical, high, normal or low",
                files = "Paths it will change; overlapping tasks take turns",
                phased = "refine, plan, implement, pr; with human gates",
                repo, issue_number, branch,
            })
            .and(&[ONCE, "project"]),
        )
        .sends("submit-task"),
        Tool::bare(
            "get_status",
            "A task's state, brief, open questions and answers.",
            tasks::status,
            arguments!(Follow { id as task_id, wait = "Until it changes", since = "The version you saw", timeout_s }),
        ),
        Tool::new(
            "list_tasks",
            "Tasks by latest change.",
            tasks::list,
            arguments!(tasks::ListTasks {
                status_filter = "active (default), completed, failed, cancelled, ready or all",
                repo, issue_number, limit, cursor,
            }),
        ),
        Tool::new(
            "cancel_task",
            "Stop a task for good.",
            tasks::cancel,
            arguments!(tasks::CancelTask { task_id, reason }),
        )
        .sends("cancel-task"),
        Tool::new(
            "provide_input",
            "Answer someone else's question, from pending_decisions.",
            tasks::answer,
            arguments!(tasks::ProvideInput { task_id, decision_id, response }),
        )
        .sends("answer"),
        Tool::new(
            "claim_task",
            "Take a task (the next ready one, if no task_id) and get its brief. Then update_task.",
            tasks::claim,
            arguments!(Claim { id as task_id, wait = "Until one is ready", timeout_s }).and(&["caller_id"]),
        )
        .sends("claim-task"),
        Tool::new(
            "update_task",
            "Report on the task you hold. Get its review approved before complete.",
            tasks::update,
            arguments!(tasks::UpdateTask {
                task_id,
                action = "progress, advance, complete, fail or release",
                note,
                phase = "With advance: skip or go back to this",
                claim_generation,
            }),
        )
        .sends("update-task"),
        Tool::with_dialog(
            "ask_human",
            "Ask when you are stuck. The task stays yours until the answer comes.",
            arguments!(tasks::AskHuman {
                task_id, question, options, context, wait = "For the answer", timeout_s, claim_generation,
            }),
            ask,
        )
        .sends("ask"),
    ]
}
