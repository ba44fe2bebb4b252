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
    let steps = prompts::Reviewer::from(reviewer).section();
    let text = format!(
        "{BEGIN} reviewer={} (`docket init` rewrites this section) -->\n## Docket\n\n{steps}{END}\n",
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
    prompts::reviewer(false) + "\n"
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

pub fn copilot_subagent() -> String {
    format!(
        "---
name: docket-reviewer
description: {ABOUT}
tools: [read, search, \"docket-reviewer/*\"]
mcp-servers:
  docket-reviewer:
    type: local
    command: docket
    args: {REVIEWER_ARGUMENTS}
    tools: [\"*\"]
---

{}",
        subagent_prompt()
    )
}

/// It can have no server of its own. It calls its parent's, where its thread is a seat.
pub fn codex_subagent() -> String {
    format!(
        "name = \"docket-reviewer\"
description = \"{ABOUT}\"
developer_instructions = '''
{}'''
",
        subagent_prompt()
    )
}
