//! What each client reads, and where. docs/setup.md says how each was checked.

use std::env;
use std::path::PathBuf;

use clap::ValueEnum;
use docket_engine::base::text::BYTE_ORDER_MARK;
use serde::Serialize;
use serde_json::{Value, json};

use super::edit::Edit;
use super::json::{Hook, Server};
use super::{Site, wording};

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Client {
    Claude,
    Codex,
    Cursor,
    Vscode,
    Gemini,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reviewer {
    /// A subagent with a connection of its own (Claude Code, Codex, Gemini CLI)
    Subagent,
    /// An agent that `docket serve` starts for each review (Claude Code, Codex)
    Runner,
    /// An agent in another window
    Window,
    /// You, with `docket review`
    Human,
}

impl Reviewer {
    pub fn name(self) -> &'static str {
        ["subagent", "runner", "window", "human"][self as usize]
    }
}

const AGENTS: &str = "AGENTS.md";

/// Every file that a client may take its instructions from.
pub fn instruction_files() -> impl Iterator<Item = &'static str> {
    [AGENTS, "AGENTS.override.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md"].into_iter()
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let name = format!("{name}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&path).map(|directory| directory.join(&name)).find(|program| program.is_file())
}

impl Client {
    pub const ALL: [Self; 5] = [Self::Claude, Self::Codex, Self::Cursor, Self::Vscode, Self::Gemini];

    pub fn name(self) -> &'static str {
        ["claude", "codex", "cursor", "vscode", "gemini"][self as usize]
    }

    /// By the name that it gives over MCP. Cursor's is `cursor-vscode`.
    pub fn recognise(name: &str) -> Option<Self> {
        let name = name.to_lowercase().replace("visual studio code", "vscode");
        Self::ALL.into_iter().find(|client| name.contains(client.name()))
    }

    /// Those that init set up before, else those that the project or the user shows signs of.
    pub fn detect(site: &Site) -> Vec<Self> {
        let was_set_up = site.earlier_reviewer().is_some();
        let is_set_up = |client: &Self| was_set_up && site.glance(client.server().0).contains("docket");
        let is_used = |client: &Self| {
            let own_file = match client {
                Self::Claude => [".mcp.json", "CLAUDE.md"].as_slice(),
                Self::Gemini => &["GEMINI.md"],
                _ => &[],
            };
            own_file.iter().chain([&client.directory().as_str()]).any(|path| site.root.join(path).exists())
        };
        let is_installed = |client: &Self| {
            find_program(if *client == Self::Vscode { "code" } else { client.name() }).is_some()
                || env::home_dir().is_some_and(|home| home.join(client.directory()).is_dir())
        };
        let set_up: Vec<_> = Self::ALL.into_iter().filter(is_set_up).collect();
        if !set_up.is_empty() {
            return set_up;
        }
        Self::ALL.into_iter().filter(|client| is_used(client) || is_installed(client)).collect()
    }

    fn directory(self) -> String {
        format!(".{}", self.name())
    }

    pub(super) fn server(self) -> (&'static str, Edit) {
        let json = |table, entry| Edit::Server(Server { table, entry });
        let plain = json!({"command": "docket", "args": ["stdio"]});
        match self {
            Self::Claude => (".mcp.json", json("mcpServers", plain)),
            Self::Codex => (".codex/config.toml", Edit::TomlServer),
            Self::Cursor => (".cursor/mcp.json", json("mcpServers", plain)),
            Self::Vscode => {
                let entry =
                    json!({"type": "stdio", "command": "docket", "args": ["stdio"], "cwd": "${workspaceFolder}"});
                (".vscode/mcp.json", json("servers", entry))
            }
            Self::Gemini => (".gemini/settings.json", json("mcpServers", plain)),
        }
    }

    pub(super) fn hooks(self) -> [(&'static str, Edit); 2] {
        let (path, start, stop) = match self {
            Self::Claude => (".claude/settings.json", "SessionStart", "Stop"),
            Self::Codex => (".codex/hooks.json", "SessionStart", "Stop"),
            Self::Cursor => (".cursor/hooks.json", "sessionStart", "stop"),
            Self::Vscode => (".github/hooks/docket.json", "SessionStart", "Stop"),
            Self::Gemini => (".gemini/settings.json", "SessionStart", "AfterAgent"),
        };
        [(start, "start"), (stop, "stop")].map(|(event, name)| {
            let runs = format!("docket hook {name}");
            let command = format!("{runs} --client {}", self.name());
            let entry = match self {
                Self::Cursor => json!({"command": command}),
                Self::Vscode => json!({"type": "command", "command": command}),
                _ => json!({"hooks": [{"type": "command", "command": command}]}),
            };
            (path, Edit::Hook(Hook { event, runs, entry, needs_version: self == Self::Cursor }))
        })
    }

    /// The start hook's output.
    pub fn give_context(self, text: &str) -> Value {
        match self {
            Self::Cursor => json!({"additional_context": text}),
            _ => json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}),
        }
    }

    /// The stop hook's output. Codex refuses a field that it does not know, so no one form serves all.
    pub fn keep_going(self, reason: &str) -> Value {
        match self {
            Self::Claude | Self::Codex => json!({"decision": "block", "reason": reason}),
            Self::Cursor => json!({"followup_message": reason}),
            Self::Vscode => {
                json!({"hookSpecificOutput": {"hookEventName": "Stop", "decision": "block", "reason": reason}})
            }
            Self::Gemini => json!({"decision": "deny", "reason": reason}),
        }
    }

    /// None where a subagent can only share its parent's connection, and so is the author.
    pub(super) fn subagent(self) -> Option<(&'static str, Edit)> {
        let (path, text) = match self {
            Self::Claude => (".claude/agents/docket-reviewer.md", wording::claude_subagent()),
            Self::Codex => (".codex/agents/docket-reviewer.toml", wording::codex_subagent()),
            Self::Gemini => (".gemini/agents/docket-reviewer.md", wording::gemini_subagent()),
            Self::Cursor | Self::Vscode => return None,
        };
        Some((path, Edit::Whole(text)))
    }

    pub fn has_subagent(self) -> bool {
        self.subagent().is_some()
    }

    /// The file that this client reads its instructions from.
    pub(super) fn instructions(self, site: &Site) -> &'static str {
        let exists = |path: &str| site.root.join(path).symlink_metadata().is_ok();
        let own = match self {
            Self::Claude if !exists("CLAUDE.md") && exists(".claude/CLAUDE.md") => ".claude/CLAUDE.md",
            Self::Claude => "CLAUDE.md",
            Self::Codex if exists("AGENTS.override.md") => "AGENTS.override.md",
            Self::Gemini => "GEMINI.md",
            _ => AGENTS,
        };
        let imports: &[_] = if own.contains('/') { &["@../AGENTS.md"] } else { &["@AGENTS.md", "@./AGENTS.md"] };
        let is_import = |line: &str| imports.contains(&line.trim_start_matches(BYTE_ORDER_MARK).trim());
        if self != Self::Codex && site.glance(own).lines().any(is_import) { AGENTS } else { own }
    }

    /// What the user must still do before the client uses these files.
    pub fn last_step(self) -> &'static str {
        match self {
            Self::Claude => "Restart Claude Code, and approve the docket server when it asks.",
            Self::Codex => {
                "Restart Codex and trust this project. It runs new hooks only once you trust them in /hooks."
            }
            Self::Cursor => "Turn the docket server on in Cursor's MCP settings.",
            Self::Vscode => "In VS Code, trust the docket server when it asks.",
            Self::Gemini => "Restart Gemini CLI, and trust this folder if it asks.",
        }
    }
}
