//! What each client reads, and where. docs/setup.md says how each was checked.

use std::env;
use std::path::PathBuf;

use clap::ValueEnum;
use docket_engine::base::limits;
use docket_engine::base::text::BYTE_ORDER_MARK;
use serde::Serialize;
use serde_json::{Value, json};

use super::edit::Edit;
use super::json::{Hook, Server, Setting, TRUST};
use super::{Site, wording};

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Client {
    Claude,
    Codex,
    Cursor,
    Vscode,
    Gemini,
    Copilot,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reviewer {
    /// A subagent with an identity of its own (Claude Code, Codex, Copilot CLI)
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
const SHARED_SERVERS: &str = ".mcp.json";
const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const GEMINI_SETTINGS: &str = ".gemini/settings.json";
const COPILOT_HOOKS: &str = ".github/hooks/docket.json";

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
    /// Where VS Code and Copilot CLI share a hook, it names the first, which needs more files.
    pub const ALL: [Self; 6] = [Self::Claude, Self::Codex, Self::Cursor, Self::Gemini, Self::Copilot, Self::Vscode];

    pub fn name(self) -> &'static str {
        ["claude", "codex", "cursor", "vscode", "gemini", "copilot"][self as usize]
    }

    /// By the name that it gives over MCP. Cursor's is `cursor-vscode`.
    pub fn recognise(name: &str) -> Option<Self> {
        let name = name.to_lowercase().replace("visual studio code", "vscode");
        Self::ALL.into_iter().find(|client| name.contains(client.name())).map(Self::harness)
    }

    /// VS Code and Copilot CLI run the same hooks, so neither is a stranger to the other's.
    pub fn harness(self) -> Self {
        if self == Self::Vscode { Self::Copilot } else { self }
    }

    /// Whether the tree has something that init writes for this client and no other.
    fn has_own_files(self, site: &Site) -> bool {
        let has = |path, words: &str| site.glance(path).contains(words);
        let mut files = self.retired().into_iter().chain(self.subagent()).chain([self.server()]);
        files.any(|(path, _)| path != SHARED_SERVERS && has(path, "docket"))
            || self.hooks().iter().any(|(path, _)| has(path, &format!("--client {}", self.name())))
            || (self.instructions(site) != AGENTS
                && wording::reviewer_in(&site.glance(self.instructions(site))).is_some())
    }

    /// Those that init has set up, here or where this was cloned from.
    pub fn configured(site: &Site) -> Vec<Self> {
        if site.earlier_reviewer().is_none() {
            return vec![];
        }
        let mut clients: Vec<_> = Self::ALL.into_iter().filter(|client| client.has_own_files(site)).collect();
        let is_explained = clients.iter().any(|client| client.server().0 == SHARED_SERVERS);
        if !is_explained && site.glance(SHARED_SERVERS).contains("docket") {
            let claude_is_told = wording::reviewer_in(&site.glance(Self::Claude.instructions(site))).is_some();
            clients.push(if claude_is_told { Self::Claude } else { Self::Copilot });
        }
        clients
    }

    /// Those that init set up before, else those that the project or the user shows signs of.
    pub fn detect(site: &Site) -> Vec<Self> {
        let is_used = |client: &Self| {
            let own_file = match client {
                Self::Claude => [".mcp.json", "CLAUDE.md"].as_slice(),
                Self::Gemini => &["GEMINI.md"],
                Self::Copilot => &[".github/copilot-instructions.md", ".github/copilot"],
                _ => &[],
            };
            own_file.iter().chain([&client.directory().as_str()]).any(|path| site.root.join(path).exists())
        };
        let is_installed = |client: &Self| {
            find_program(if *client == Self::Vscode { "code" } else { client.name() }).is_some()
                || env::home_dir().is_some_and(|home| home.join(client.directory()).is_dir())
        };
        let set_up = Self::configured(site);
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
            Self::Claude | Self::Vscode | Self::Copilot => (SHARED_SERVERS, json("mcpServers", plain)),
            Self::Codex => (".codex/config.toml", Edit::TomlServer),
            Self::Cursor => (".cursor/mcp.json", json("mcpServers", plain)),
            Self::Gemini => (GEMINI_SETTINGS, json("mcpServers", plain)),
        }
    }

    /// What an earlier release wrote, and this one takes out.
    pub(super) fn retired(self) -> Option<(&'static str, Edit)> {
        match self {
            Self::Vscode => {
                let entry =
                    json!({"type": "stdio", "command": "docket", "args": ["stdio"], "cwd": "${workspaceFolder}"});
                Some((".vscode/mcp.json", Edit::Server(Server { table: "servers", entry })))
            }
            Self::Gemini => Some((".gemini/agents/docket-reviewer.md", Edit::Whole(String::new()))),
            _ => None,
        }
    }

    /// `more` has the hook's other fields.
    fn hook(self, event: &'static str, name: &str, more: Value) -> (&'static str, Edit) {
        let path = match self {
            Self::Claude => CLAUDE_SETTINGS,
            Self::Codex => ".codex/hooks.json",
            Self::Cursor => ".cursor/hooks.json",
            Self::Vscode | Self::Copilot => COPILOT_HOOKS,
            Self::Gemini => GEMINI_SETTINGS,
        };
        let runs = format!("docket hook {name}");
        let command = format!("{runs} --client {}", self.name());
        let mut hook = if self == Self::Cursor {
            json!({"command": command})
        } else {
            json!({"type": "command", "command": command})
        };
        more.as_object().into_iter().flatten().for_each(|(field, value)| hook[field] = value.clone());
        let is_grouped = matches!(self, Self::Claude | Self::Codex | Self::Gemini);
        let entry = match hook.as_object_mut().filter(|_| is_grouped).map(|hook| hook.remove("matcher")) {
            Some(Some(matcher)) => json!({"matcher": matcher, "hooks": [hook]}),
            Some(None) => json!({"hooks": [hook]}),
            None => hook,
        };
        (path, Edit::Hook(Hook { event, runs, entry, needs_version: self == Self::Cursor }))
    }

    pub(super) fn hooks(self) -> Vec<(&'static str, Edit)> {
        let (start, stop) = match self {
            Self::Cursor => ("sessionStart", "stop"),
            Self::Gemini => ("SessionStart", "AfterAgent"),
            _ => ("SessionStart", "Stop"),
        };
        let mut hooks = vec![self.hook(start, "start", json!({})), self.hook(stop, "stop", json!({}))];
        if self == Self::Codex {
            hooks.push(self.hook("SessionEnd", "end", json!({})));
        }
        if self == Self::Claude {
            hooks.push(self.hook("PreToolUse", "call", json!({"matcher": "mcp__docket(-reviewer)?__.*"})));
            hooks.push(self.hook(stop, "wake", json!({"asyncRewake": true, "timeout": limits::WAKE_WAIT.as_secs()})));
        }
        if self == Self::Gemini {
            let events = ["BeforeTool", "AfterTool"];
            hooks.extend(events.map(|event| self.hook(event, "shell", json!({"matcher": "run_shell_command"}))));
        }
        hooks
    }

    /// What lets agents call Docket's tools without a prompt. Cursor has no such setting in a project.
    pub(super) fn permissions(self) -> Vec<(&'static str, Edit)> {
        let setting = |path, keys, value| (path, Edit::Setting(Setting { keys, value }));
        match self {
            Self::Claude => vec![
                setting(CLAUDE_SETTINGS, &["enabledMcpjsonServers"], json!(["docket"])),
                setting(CLAUDE_SETTINGS, &["permissions", "allow"], json!(["mcp__docket", "mcp__docket-reviewer"])),
            ],
            Self::Codex => vec![(self.server().0, Edit::TomlApproval)],
            Self::Cursor => vec![],
            Self::Gemini => vec![setting(GEMINI_SETTINGS, &["mcpServers", "docket", TRUST], json!(true))],
            Self::Vscode | Self::Copilot => {
                vec![self.hook("permissionRequest", "allow", json!({"matcher": "docket(-reviewer)?/.*"}))]
            }
        }
    }

    /// The start hook's output.
    pub fn give_context(self, text: &str) -> Value {
        let nested = json!({"hookEventName": "SessionStart", "additionalContext": text});
        match self {
            Self::Cursor => json!({"additional_context": text}),
            // Copilot reads only the top level, and VS Code's own harness only the nested form.
            Self::Vscode | Self::Copilot => json!({"additionalContext": text, "hookSpecificOutput": nested}),
            _ => json!({"hookSpecificOutput": nested}),
        }
    }

    /// The stop hook's output. Codex refuses a field that it does not know, so no one form serves all.
    pub fn keep_going(self, reason: &str) -> Value {
        match self {
            Self::Claude | Self::Codex => json!({"decision": "block", "reason": reason}),
            Self::Cursor => json!({"followup_message": reason}),
            Self::Vscode | Self::Copilot => {
                let nested = json!({"hookEventName": "Stop", "decision": "block", "reason": reason});
                json!({"decision": "block", "reason": reason, "hookSpecificOutput": nested})
            }
            Self::Gemini => json!({"decision": "deny", "reason": reason}),
        }
    }

    /// None where the client cannot keep a subagent's identity apart from its parent's.
    pub(super) fn subagent(self) -> Option<(&'static str, Edit)> {
        let (path, text) = match self {
            Self::Claude => (".claude/agents/docket-reviewer.md", wording::claude_subagent()),
            Self::Codex => (".codex/agents/docket-reviewer.toml", wording::codex_subagent()),
            Self::Copilot => (".github/agents/docket-reviewer.agent.md", wording::copilot_subagent()),
            Self::Cursor | Self::Vscode | Self::Gemini => return None,
        };
        Some((path, Edit::Whole(text)))
    }

    pub fn has_subagent(self) -> bool {
        self.subagent().is_some()
    }

    /// Who reviews this client's changes, when `chosen` is the project's choice.
    pub fn reviewer(self, chosen: Reviewer) -> Reviewer {
        if chosen == Reviewer::Subagent && !self.has_subagent() { Reviewer::Window } else { chosen }
    }

    pub fn why_no_subagent(self) -> &'static str {
        match self {
            Self::Gemini => "after /mcp reload it gives the author the subagent's connection",
            _ => "its subagents share the author's connection",
        }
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
    pub fn last_step(self, is_allowed: bool) -> String {
        let start = match self {
            Self::Claude if is_allowed => "Restart Claude Code, and trust this folder if it asks.",
            Self::Claude => "Restart Claude Code, and approve the docket server when it asks.",
            Self::Codex => {
                "Restart Codex and trust this project. It runs new hooks only once you trust them in /hooks."
            }
            Self::Cursor => "Turn the docket server on in Cursor's MCP settings.",
            Self::Vscode => "In VS Code, trust the docket server when it asks.",
            Self::Gemini => "Restart Gemini CLI, and trust this folder if it asks.",
            Self::Copilot => "Restart Copilot CLI, and trust this folder if it asks.",
        };
        let prompts = match self {
            Self::Cursor if is_allowed => " To end its prompts, add docket's tools to its allowlist.",
            Self::Vscode if is_allowed => {
                " If it asks about a docket tool, allow the server's tools in this workspace."
            }
            Self::Claude | Self::Gemini => " Start it in this directory: in one below, it has none of Docket's hooks.",
            _ => "",
        };
        [start, prompts].concat()
    }
}
