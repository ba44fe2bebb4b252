//! The `tasks` set.

mod asking;
mod coordinating;
pub mod present;
mod working;
mod worktree;

use super::Tool;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("submit_task", "Queue work for an agent. Follow it with get_status.", coordinating::submit_task)
            .sends("submit-task")
            .shows(&["project"]),
        Tool::bare("get_status", "A task's state, brief, open questions and answers.", coordinating::get_status),
        Tool::new("list_tasks", "Tasks by latest change.", coordinating::list_tasks),
        Tool::new("cancel_task", "Stop a task for good.", coordinating::cancel_task).sends("cancel-task"),
        Tool::new("provide_input", "Answer someone else's question, from pending_decisions.", asking::provide_input)
            .sends("answer"),
        Tool::new(
            "claim_task",
            "Take a task (the next ready one, if no task_id) and get its brief. Then update_task.",
            working::claim_task,
        )
        .sends("claim-task")
        .shows(&["caller_id"]),
        Tool::new(
            "update_task",
            "Report on the task you hold. Get its review approved before complete.",
            working::update_task,
        )
        .sends("update-task"),
        Tool::new(
            "ask_human",
            "Ask when you are stuck. The task stays yours until the answer comes.",
            asking::ask_human,
        )
        .sends("ask"),
    ]
}
