//! What a request's `_meta` says of the agent behind it, in each client's words.

use std::path::PathBuf;

use docket_engine::service::identity::Thread;
use docket_engine::service::projects::parse_directory;
use serde_json::Value;

use super::Context;

/// Codex says where a thread works only to a server that has this capability.
pub const CODEX_SANDBOX: &str = "codex/sandbox-state-meta";
const CODEX_TURN: &str = "x-codex-turn-metadata";

const LONGEST_ID: usize = 200;

fn id(value: Option<&Value>) -> Option<String> {
    value?.as_str().filter(|id| (1..=LONGEST_ID).contains(&id.len())).map(String::from)
}

pub fn thread(context: &Context) -> Option<Thread> {
    let of_turn = |name| id(context.meta.get(CODEX_TURN)?.get(name));
    let own = id(context.meta.get("threadId"))?;
    let root = id(context.meta.get("sessionId")).or_else(|| of_turn("session_id")).unwrap_or(own.clone());
    Some(Thread { id: own, root, forked_from: of_turn("forked_from_thread_id") })
}

pub fn directory(context: &Context) -> Option<PathBuf> {
    parse_directory(context.meta.get(CODEX_SANDBOX)?["sandboxCwd"].as_str()?)
}

/// The id by which Claude Code's hooks know this call.
pub fn call(context: &Context) -> Option<String> {
    id(context.meta.get("claudecode/toolUseId"))
}
