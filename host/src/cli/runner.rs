//! `docket runner`

use clap::{Args, Subcommand, value_parser};
use docket_engine::base::failure::Result;
use docket_engine::base::limits;
use docket_engine::service::runner::{
    self, Configuration, Overview, PRESETS, REVIEWER, ShownAgent, ShownRunner, WORKER,
};
use serde_json::json;

use super::output::{cell, cell_or_dash, table};
use super::session::Session;

#[derive(Args)]
pub struct Set {
    #[arg(value_parser = [REVIEWER, WORKER])]
    role: String,
    /// A ready-made command
    #[arg(long, value_parser = PRESETS)]
    preset: Option<String>,
    /// The most agents to run at once
    #[arg(long, value_name = "N", default_value_t = Configuration::USUAL_MAX, value_parser = value_parser!(u16).range(1..=limits::AGENTS_PER_RUNNER))]
    max: u16,
    /// Stop an agent that has held no work for this long
    #[arg(long, value_name = "SECONDS", default_value_t = Configuration::USUAL_IDLE_S, value_parser = value_parser!(u32).range(1..))]
    idle: u32,
    /// The program and its arguments, or arguments to add to the preset's
    #[arg(last = true, value_name = "ARGV", required_unless_present = "preset")]
    arguments: Vec<String>,
}

#[derive(Subcommand)]
pub enum Runner {
    /// Have `docket serve` start this command whenever the role has work in this project
    Set(Set),
    /// Start no more agents, and stop those that run
    Off {
        /// [default: both]
        #[arg(value_parser = [REVIEWER, WORKER])]
        role: Option<String>,
    },
    /// Show the commands, the agents, and the worktrees that were kept
    Show,
    /// Stop an agent now and free its claims
    Stop { name: String },
    /// Print the end of an agent's log
    Log {
        name: String,
        #[arg(long, short = 'n', default_value_t = 200)]
        lines: usize,
    },
}

fn describe(Overview { running, runners, agents }: &Overview) -> String {
    let mut parts = vec![];
    if runners.is_empty() {
        parts.push("The runner is off. `docket runner set` turns it on.\n".into());
    } else {
        let row = |ShownRunner { project, role, max, failures, retry_at, command, .. }: &ShownRunner| {
            vec![
                cell_or_dash(project),
                cell(role),
                cell(max),
                cell(failures),
                cell_or_dash(retry_at),
                cell(command.join(" ")),
            ]
        };
        parts.push(table(&["PROJECT", "ROLE", "MAX", "FAILURES", "RETRY AT", "COMMAND"], runners.iter().map(row)));
        parts.extend((!running).then(|| "Agents start while `docket serve` runs.\n".into()));
    }
    if !agents.is_empty() {
        let row = |ShownAgent { name, status, pid, started_at, reason, holds, .. }: &ShownAgent| {
            vec![
                cell(name),
                cell(status),
                cell_or_dash(pid),
                cell(started_at),
                cell(reason.clone().unwrap_or(holds.join(" "))),
            ]
        };
        parts.push(table(&["AGENT", "STATUS", "PID", "STARTED", "HOLDS, OR WHY IT ENDS"], agents.iter().map(row)));
    }
    let kept =
        |agent: &ShownAgent| Some(format!("Kept {}: {}\n", cell_or_dash(&agent.worktree), cell(agent.kept.as_ref()?)));
    parts.push(agents.iter().filter_map(kept).collect());
    parts.join("\n")
}

impl Runner {
    pub async fn run(self, session: &Session) -> Result {
        session.require_human().await?;
        let is_by_name = matches!(self, Self::Stop { .. } | Self::Log { .. });
        let call = if is_by_name { session.anywhere().await? } else { session.here().await? };
        match self {
            Self::Set(Set { role, preset, max, idle, arguments }) => {
                // The command runs as the server's user, who can reach every project.
                session.require_owner().await?;
                runner::configure(
                    &call,
                    Configuration { role, preset, arguments, max: max.into(), idle_s: idle.into() },
                )
                .await?;
            }
            Self::Off { role } => runner::turn_off(&call, role).await?,
            Self::Show => {}
            Self::Stop { name } => {
                return session.show(&runner::stop(&call, name).await?, |agent| {
                    format!("{} is {}.", cell(&agent.name), agent.status)
                });
            }
            Self::Log { name, lines } => {
                let text = runner::read_log(&call, &name, lines)?;
                return session.show(&json!({"name": name.trim(), "log": text}), |_| text.clone());
            }
        }
        session.show(&runner::overview(&call).await?, describe)
    }
}
