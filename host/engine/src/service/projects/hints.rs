//! Where a client that started this process says it is working.

use std::env;
use std::path::{Path, PathBuf};

use super::{Repository, parse_directory};
use crate::base::platform;

/// Under the user's home. Clients start servers here for their own reasons, sometimes inside a clone.
const CACHES: [&str; 6] =
    [".cache", "Library/Caches", ".npm", ".codex/plugins", ".claude/plugins", ".gemini/extensions"];

pub fn from_environment() -> Option<PathBuf> {
    let claude_code = env::var("CLAUDE_PROJECT_DIR").ok();
    let cursor = env::var("WORKSPACE_FOLDER_PATHS").unwrap_or_default();
    let hinted = claude_code.as_deref().into_iter().chain([cursor.as_str()]).chain(cursor.split(','));
    hinted.filter_map(parse_directory).find(|directory| directory.is_dir())
}

pub fn working_directory() -> Option<PathBuf> {
    let caches = env::home_dir().map(|home| CACHES.map(|cache| home.join(cache))).into_iter().flatten();
    let mut caches = caches.chain(env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from));
    env::current_dir().ok().filter(|directory| !caches.any(|cache| directory.starts_with(cache)))
}

/// The counterpart of `start` in the worktree that `now` is in, if that is another of the same repository. An agent
/// that only looks into a submodule or another repository has not changed its project.
pub fn in_other_worktree(start: &Path, now: &Path) -> Option<PathBuf> {
    let (from, to) = (Repository::around(start)?, Repository::around(now)?);
    if from.common != to.common || from.worktree == to.worktree {
        return None;
    }
    let counterpart = to.worktree.join(platform::canonical(start).ok()?.strip_prefix(&from.worktree).ok()?);
    Some(if counterpart.is_dir() { counterpart.components().collect() } else { to.worktree })
}

fn is_copilot(client: &str) -> bool {
    client.to_lowercase().contains("copilot")
}

/// Whether, with no word from a hook, this process is known to serve the main agent of its `conversation`.
pub fn serves_main_agent(client: &str) -> bool {
    is_copilot(client) || env::var_os("CLAUDE_CODE_AGENT").is_some_and(|agent| agent == "docket-reviewer")
}

/// The client's conversation, where it tells. Copilot starts every server again for a subagent, under another id.
pub fn conversation(client: &str) -> Option<String> {
    env::var(if is_copilot(client) { "COPILOT_AGENT_SESSION_ID" } else { "CLAUDE_CODE_SESSION_ID" })
        .ok()
        .filter(|id| !id.is_empty())
}
