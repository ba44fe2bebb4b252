//! An agent's command line and environment. docs/runner.md says how each preset was checked.

use std::path::{Path, PathBuf};

use serde_json::json;
use tokio::process::Command;

use super::WORKER;
use crate::base::home::Home;
use crate::base::limits;
use crate::repo;
use crate::service::identity::{AGENT_MARKERS, token};
use crate::store::{Agent, Runner};

pub const PRESETS: [&str; 2] = ["claude", "codex"];

/// They describe the client that the server was started from, if one did.
const CLIENT_HINTS: [&str; 3] = ["CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SESSION_ID", "WORKSPACE_FOLDER_PATHS"];

/// The ways back to this Docket.
pub struct Contact {
    pub home: Home,
    pub url: String,
    pub program: PathBuf,
}

fn claude(is_worker: bool, program: &str) -> Vec<String> {
    let servers = json!({"mcpServers": {"docket": {"command": program, "args": ["stdio"]}}}).to_string();
    let mode = if is_worker { "acceptEdits" } else { "dontAsk" };
    let output = ["claude", "--print", "--output-format", "stream-json", "--verbose"];
    let permissions = ["--permission-mode", mode, "--allowedTools", "mcp__docket"];
    let docket = ["--mcp-config", &servers, "--strict-mcp-config"];
    output.into_iter().chain(permissions).chain(docket).map(String::from).collect()
}

fn codex(is_worker: bool, program: &str) -> Vec<String> {
    let sandbox = if is_worker { "workspace-write" } else { "read-only" };
    // These JSON values are TOML too.
    let settings = [
        ("command", json!(program)),
        ("args", json!(["stdio"])),
        ("env_vars", json!(["DOCKET_HOME", "DOCKET_TOKEN", "DOCKET_AGENT"])),
        ("required", json!(true)),
        ("default_tools_approval_mode", json!("approve")),
        ("tool_timeout_sec", json!(limits::LONGEST_WAIT.as_secs() + 30)),
    ];
    // Codex would merge the name `docket` with the user's own entry, and a url clashes with a command.
    let overrides =
        settings.map(|(key, value)| ["--config".into(), format!("mcp_servers.docket_runner.{key}={value}")]);
    let start = ["codex", "exec", "--sandbox", sandbox, "--skip-git-repo-check"].map(String::from);
    start.into_iter().chain(overrides.into_iter().flatten()).collect()
}

/// The program and its arguments, where `program` is Docket's own.
pub fn argv(runner: &Runner, program: &Path) -> Vec<String> {
    let (is_worker, program) = (runner.role == WORKER, program.to_string_lossy());
    let preset = match runner.preset.as_deref() {
        Some("claude") => claude(is_worker, &program),
        Some("codex") => codex(is_worker, &program),
        _ => vec![],
    };
    [preset, runner.arguments.clone()].concat()
}

pub fn build(contact: &Contact, runner: &Runner, agent: &Agent, secret: &str, directory: &Path) -> Command {
    let mut argv = argv(runner, &contact.program).into_iter();
    let mut command = Command::new(argv.next().unwrap_or_default());
    for (name, _) in std::env::vars_os().filter(|(_, value)| token::appears_in(&value.to_string_lossy())) {
        command.env_remove(name);
    }
    for name in CLIENT_HINTS.iter().chain(&AGENT_MARKERS).chain(&repo::INHERITED) {
        command.env_remove(name);
    }
    command.args(argv).current_dir(directory).envs([("PWD", directory), ("DOCKET_HOME", contact.home.path())]).envs([
        ("DOCKET_TOKEN", secret),
        ("DOCKET_AGENT", &agent.name),
        ("DOCKET_URL", &contact.url),
    ]);
    command
}

/// This binary, for a preset's client to start.
pub fn program() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "docket".into())
}
