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

const WORKTREES: &str = "worktrees";

/// The ways back to this Docket.
pub struct Contact {
    pub home: Home,
    pub url: String,
    pub program: PathBuf,
}

fn claude(is_worker: bool, program: &str, home: &Home) -> Vec<String> {
    let servers = json!({"mcpServers": {"docket": {"command": program, "args": ["stdio"]}}}).to_string();
    let mode = if is_worker { "acceptEdits" } else { "dontAsk" };
    let output = ["claude", "--print", "--output-format", "stream-json", "--verbose"];
    let permissions = ["--permission-mode", mode, "--allowedTools", "mcp__docket"];
    let docket = ["--mcp-config", &servers, "--strict-mcp-config"];
    let worktrees = home.join(WORKTREES).to_string_lossy().into_owned();
    let workers_trees = ["--add-dir", &worktrees].into_iter().filter(|_| !is_worker);
    output.into_iter().chain(permissions).chain(workers_trees).chain(docket).map(String::from).collect()
}

/// The `docket` server in one of Codex's directories.
fn codex_entry(directory: &Path) -> Option<toml_edit::Item> {
    let file = Some(directory.join("config.toml")).filter(|file| file.is_file())?;
    let config: toml_edit::DocumentMut = std::fs::read_to_string(file).ok()?.parse().ok()?;
    config.get("mcp_servers")?.get("docket").cloned()
}

/// Turns off a `docket` server that Codex would find, which would show every tool a second time.
fn without_second_server(directory: Option<&Path>) -> Vec<&'static str> {
    let users =
        std::env::var_os("CODEX_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".codex")));
    let projects = directory.into_iter().flat_map(Path::ancestors).find_map(|above| codex_entry(&above.join(".codex")));
    // Codex refuses an entry with no transport or with two, and skips the file of a project that is not trusted.
    let transport = match projects {
        _ if users.as_deref().and_then(codex_entry).is_some() => None,
        Some(entry) if entry.get("url").is_some() => Some(r#"mcp_servers.docket.url="http://127.0.0.1""#),
        Some(_) => Some(r#"mcp_servers.docket.command="docket""#),
        None => return vec![],
    };
    transport.into_iter().chain(["mcp_servers.docket.enabled=false"]).flat_map(|value| ["--config", value]).collect()
}

fn codex(is_worker: bool, program: &str, directory: Option<&Path>) -> Vec<String> {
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
    let second = without_second_server(directory).into_iter().map(String::from);
    start.into_iter().chain(overrides.into_iter().flatten()).chain(second).collect()
}

/// The program and its arguments, where `program` is Docket's own and the agent starts in `directory`.
pub fn argv(runner: &Runner, program: &Path, home: &Home, directory: Option<&Path>) -> Vec<String> {
    let (is_worker, program) = (runner.role == WORKER, program.to_string_lossy());
    let preset = match runner.preset.as_deref() {
        Some("claude") => claude(is_worker, &program, home),
        Some("codex") => codex(is_worker, &program, directory),
        _ => vec![],
    };
    [preset, runner.arguments.clone()].concat()
}

pub fn build(contact: &Contact, runner: &Runner, agent: &Agent, secret: &str, directory: &Path) -> Command {
    // Claude Code drops an added directory that is not there yet.
    let _ = contact.home.directory(WORKTREES);
    let mut argv = argv(runner, &contact.program, &contact.home, Some(directory)).into_iter();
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
