//! `docket worktree`

use clap::{Args, Subcommand};
use docket_engine::base::failure::Result;
use docket_engine::service::set_up::{self, ShownSetUp, Worktrees};

use super::check::variable;
use super::output::cell;
use super::session::Session;

#[derive(Args)]
pub struct Setup {
    /// Prepare worktrees with no command
    #[arg(long, conflicts_with = "command")]
    remove: bool,
    /// Give it this variable, with the value that it has now unless you give one
    #[arg(long, value_name = "NAME[=VALUE]", requires = "command")]
    env: Vec<String>,
    /// Do not confine it. Code that agents wrote then runs with all of your rights
    #[arg(long, requires = "command")]
    no_sandbox: bool,
    /// The program and its arguments. No shell reads them [default: show the command]
    #[arg(last = true, value_name = "ARGV")]
    command: Vec<String>,
}

#[derive(Subcommand)]
pub enum Worktree {
    /// Run this in each new worktree, and again when a lock file changes, as the human
    Setup(Setup),
}

fn describe(worktrees: &Worktrees) -> String {
    let Some(ShownSetUp { command, sandboxed }) = &worktrees.setup else {
        return "There is no set-up command. `docket worktree setup -- PROGRAM ARGS` sets one.".into();
    };
    let how = if *sandboxed { "confined, with the network" } else { "not confined" };
    format!("Each worktree is set up with `{}` ({how}).", cell(command.join(" ")))
}

impl Worktree {
    pub async fn run(self, session: &Session) -> Result {
        let Self::Setup(Setup { remove, env, no_sandbox, command }) = self;
        let call = session.here().await?;
        if remove {
            set_up::remove(&call).await?;
        } else if !command.is_empty() {
            // It runs as this user, who can reach every project.
            session.require_owner().await?;
            let variables = env.iter().map(|given| variable(given)).collect::<Result<_>>()?;
            set_up::set(&call, command, variables, !no_sandbox).await?;
        }
        session.show(&set_up::show(&call)?, describe)
    }
}
