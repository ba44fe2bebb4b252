//! What init writes for agents to read.

use clap::ValueEnum;
use docket_engine::base::text::BYTE_ORDER_MARK;
use docket_engine::service::prompts;

use super::Reviewer;
use super::section::{Position, Section};

const BEGIN: &str = "<!-- docket:begin";
const END: &str = "<!-- docket:end -->";

const ABOUT: &str = "Reviews the changes that wait in Docket. Use it after each create_review.";
const REVIEWER_ARGUMENTS: &str = r#"["stdio", "--role", "reviewer"]"#;

pub fn instructions(reviewer: Reviewer) -> Section {
    let review = match reviewer {
        Reviewer::Subagent => {
            "Start the `docket-reviewer` subagent, then read its verdict with `get_review_status`. If you have no \
             such subagent, ask the user for a reviewer."
        }
        Reviewer::Runner => "Docket starts a reviewer. Wait for the verdict with `get_review_status` and `wait`.",
        Reviewer::Window => {
            "An agent in another window reviews. Wait for the verdict with `get_review_status` and `wait`; if nobody \
             claims the review, tell the user."
        }
        Reviewer::Human => {
            "The user reviews. Give them the review's id, and wait for the verdict with `get_review_status` and `wait`."
        }
    };
    let text = format!(
        "{BEGIN} reviewer={} (`docket init` rewrites this section) -->
## Docket

Changes here are reviewed through the `docket` MCP server.

- Call `inbox` first, and after losing context. Finish what is yours before you start more.
- Before you commit, call `create_review` with an `intent` and `from_git: \"worktree\"`. You cannot review your own change.
- {review}
- Commit exactly what was approved. Never skip the git hooks, which close its review.
- Keep goals, decisions and evidence with the ledger tools. Do not edit `.docket/` by hand.
{END}
",
        reviewer.name()
    );
    Section { begin: BEGIN, end: END, text, position: Position::End }
}

/// The choice that a file's section records.
pub fn reviewer_in(text: &str) -> Option<Reviewer> {
    let marker = text.trim_start_matches(BYTE_ORDER_MARK).lines().find_map(|line| line.strip_prefix(BEGIN))?;
    let name = marker.split_whitespace().find_map(|word| word.strip_prefix("reviewer="));
    Some(name.and_then(|name| Reviewer::from_str(name, true).ok()).unwrap_or(Reviewer::Window))
}

fn subagent_prompt() -> String {
    let haste = "The author is waiting for you, so leave out wait, and stop when claim_review returns no review.";
    format!("{}\n\n{haste}\n", prompts::REVIEWER)
}

pub fn claude_subagent() -> String {
    format!(
        "---
name: docket-reviewer
description: {ABOUT}
disallowedTools: mcp__docket, Edit, Write, NotebookEdit
mcpServers:
  - docket-reviewer:
      type: stdio
      command: docket
      args: {REVIEWER_ARGUMENTS}
---

{}",
        subagent_prompt()
    )
}

/// Gemini CLI's manual says `mcpServers`, but its loader takes only `mcp_servers`.
pub fn gemini_subagent() -> String {
    format!(
        "---
name: docket-reviewer
description: {ABOUT}
tools: [read_file, grep_search, glob, list_directory, \"mcp_docket-reviewer_*\"]
mcp_servers:
  docket-reviewer:
    command: docket
    args: {REVIEWER_ARGUMENTS}
---

{}",
        subagent_prompt()
    )
}

/// The server has the parent's name, so that it takes the place of the parent's.
pub fn codex_subagent() -> String {
    format!(
        "name = \"docket-reviewer\"
description = \"{ABOUT}\"
sandbox_mode = \"read-only\"
developer_instructions = '''
{}'''

[mcp_servers.docket]
command = \"docket\"
args = {REVIEWER_ARGUMENTS}
env_vars = [\"DOCKET_HOME\"]
",
        subagent_prompt()
    )
}
