//! The runner starts reviewers and workers when there is work for them.
//!
//! Any process may ask for an agent or for its end, by writing to the store. Only the server that
//! holds the runner's lock acts on that.

mod command;
mod control;
mod log;
pub mod pool;
mod report;
mod scheduler;
mod supervisor;
mod worktree;

use std::time::Duration;

pub use command::PRESETS;
pub use control::{Configuration, Stopped, configure, has_runner, read_log, stop, turn_off};
pub(super) use log::{remove_log, remove_logs_except};
pub(super) use report::agents;
pub use report::{Overview, ShownAgent, ShownRunner, overview};
pub use scheduler::run;
use uuid::Uuid;

use crate::base::clock;
use crate::base::failure::{Failure, NOT_FOUND, Result, quoted};
use crate::base::home::Home;
use crate::model::Kind;
use crate::store::{Agent, Runner, Scope, Stage, Tx, View};

pub const REVIEWER: &str = "reviewer";
pub const WORKER: &str = "worker";

const LOCK: &str = "runner";
const TICK: Duration = Duration::from_millis(200);

fn kind_for(role: &str) -> Kind {
    if role == WORKER { Kind::Task } else { Kind::Review }
}

pub(super) fn find(view: &View, name: &str) -> Result<Agent> {
    view.agent(name.trim())?.ok_or_else(|| {
        let hint = "list_reviewers and `docket runner show` give this project's.";
        Failure::new(NOT_FOUND, format!("Agent not found: {}.", quoted(name)), hint)
    })
}

/// Asks for one more agent.
fn request_start(tx: &Tx, home: &Home, runner: &Runner) -> Result<Agent> {
    let name = loop {
        let name = format!("{}-{}", runner.role, &Uuid::new_v4().simple().to_string()[..8]);
        if tx.view(&Scope::Everything).agent(&name)?.is_none() {
            break name;
        }
    };
    let agent = Agent {
        worktree: (runner.role == WORKER).then(|| worktree::path(home, &name)).transpose()?,
        name,
        project: runner.project,
        role: runner.role.clone(),
        stage: Stage::Starting,
        reason: None,
        token: None,
        pid: None,
        birth: None,
        kept: None,
        started_at: clock::now(),
        ended_at: None,
    };
    tx.put_agent(&agent)?;
    Ok(agent)
}

/// Asks for an agent's end: with `Draining` once it holds nothing, and with `Stopping` at once.
fn request_stop(tx: &Tx, scope: &Scope, name: &str, stage: Stage, reason: &str) -> Result<Agent> {
    let mut agent = find(&tx.view(scope), name)?;
    if agent.stage < stage {
        (agent.stage, agent.reason) = (stage, Some(reason.into()));
        tx.put_agent(&agent)?;
    }
    Ok(agent)
}
