//! The tools that are always on.

use docket_engine::service::{custom, directories, inbox, status};

use super::Tool;
use super::arguments::{arguments, nothing};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::bare(
            "status",
            "Your project, identity and role, counts of open work, and the store's health.",
            status::status,
            nothing().and(&["project", "project_id"]),
        ),
        Tool::new(
            "inbox",
            "What you hold, await or must do, with next steps. Call it after losing context.",
            inbox::read,
            arguments!(inbox::ReadInbox { wait = "Until something is new", since, timeout_s }).and(&["caller_id"]),
        ),
        Tool::bare(
            "set_working_directory",
            "Call on entering another repository or worktree.",
            directories::move_to,
            arguments!(directories::MoveTo { directory = "Absolute path" }),
        ),
        Tool::bare("reconnect", "Check the store again after a repair.", status::recheck, nothing()),
        Tool::new(
            "custom_command",
            "Send a command of the project's own policy, when a next or a hint names one.",
            custom::send,
            arguments!(custom::CustomCommand { name, id = "The record it is about", arguments = "Each as key=value" }),
        )
        .sends("custom"),
    ]
}
