//! Where a client that started this process says it is working.

use std::env;
use std::path::PathBuf;

use super::parse_directory;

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

/// The client's conversation, where it tells.
pub fn conversation() -> Option<String> {
    env::var("CLAUDE_CODE_SESSION_ID").ok().filter(|id| !id.is_empty())
}
