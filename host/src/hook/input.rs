//! What a client tells its hook, in any client's words. Whatever cannot be read counts as untold.

use std::io::{BufRead, IsTerminal};
use std::path::PathBuf;

use docket_engine::base::failure::Result;
use docket_engine::base::home::Home;
use docket_engine::base::text::BYTE_ORDER_MARK;
use docket_engine::service::projects::{CallNote, hints, parse_directory};
use serde::Deserialize;
use serde_json::Value;

use super::shell::ShellCall;

pub struct Input {
    pub conversation: Option<String>,
    /// Where the agent is now, and then where its client began.
    pub directories: Vec<PathBuf>,
    /// A stop hook has kept this turn going already.
    pub is_continuation: Option<bool>,
    /// The user or an error ended the turn.
    pub was_cut_short: bool,
    /// The client has just begun, so its server may have no seat yet.
    pub is_new_process: bool,
    /// The conversation has just taken the place of another in its window.
    pub is_cleared: bool,
    /// The id of the tool call that is about to be made.
    call: Option<String>,
    is_subagents: bool,
    /// The tool that permission is asked for, as `server/tool`.
    pub tool: Option<String>,
    pub shell: Option<ShellCall>,
}

/// One value, without waiting for the end of the input, which some clients never close.
fn first_value() -> Option<Value> {
    let mut stdin = Some(std::io::stdin()).filter(|stdin| !stdin.is_terminal())?.lock();
    let mark = BYTE_ORDER_MARK.as_bytes();
    if stdin.fill_buf().ok()?.starts_with(mark) {
        stdin.consume(mark.len());
    }
    Value::deserialize(&mut serde_json::Deserializer::from_reader(stdin)).ok()
}

impl Input {
    /// Tells the server where the coming call is made from.
    pub fn pass_on(&self, home: &Home) -> Result {
        let (Some(call), Some(directory)) = (&self.call, self.directories.first()) else { return Ok(()) };
        let conversation = self.conversation.clone();
        CallNote { directory: directory.clone(), conversation, is_subagents: self.is_subagents }.leave(home, call)
    }

    pub fn read() -> Self {
        let told = first_value().unwrap_or_default();
        let text = |name: &str| told[name].as_str().filter(|text| !text.is_empty());
        let named =
            [text("cwd"), told["workspace_roots"][0].as_str()].into_iter().flatten().filter_map(parse_directory);
        let mut directories: Vec<_> = named.chain(hints::from_environment()).filter(|path| path.is_dir()).collect();
        if directories.is_empty() {
            directories.extend(hints::working_directory());
        }
        let asked = &told["tool_input"];
        let shell = asked["command"].as_str().zip(directories.first()).map(|(line, here)| ShellCall {
            line: line.into(),
            directory: here.join(asked["dir_path"].as_str().unwrap_or_default()),
            has_run: told.get("tool_response").is_some(),
        });
        Self {
            shell,
            conversation: ["session_id", "sessionId", "conversation_id"].into_iter().find_map(text).map(String::from),
            directories,
            tool: text("toolName").map(String::from),
            is_continuation: told["stop_hook_active"].as_bool().or(told["loop_count"].as_u64().map(|count| count > 0)),
            was_cut_short: matches!(text("status"), Some("aborted" | "error")),
            is_new_process: matches!(text("source"), Some("startup" | "resume" | "fork")),
            is_cleared: text("source") == Some("clear"),
            is_subagents: text("agent_id").is_some(),
            call: text("tool_use_id").map(String::from),
        }
    }
}
