//! The runner's state, for people.

use super::{LOCK, command, log};
use crate::base::clock;
use crate::base::failure::Result;
use crate::base::home::Home;
use crate::replies;
use crate::service::call::Call;
use crate::store::{Agent, Runner, View};

const ENDED_SHOWN: usize = 20;

replies! {
    struct ShownRunner {
        project: Option<String>,
        role: String,
        preset: Option<String>,
        command: Vec<String>,
        max: usize,
        idle_s: u64,
        failures: u32,
        retry_at: Option<String>,
    }

    struct ShownAgent {
        name: String,
        project: Option<String>,
        role: String,
        status: &'static str,
        reason: Option<String>,
        pid: Option<u32>,
        holds: Vec<String>,
        started_at: String,
        ended_at: Option<String>,
        worktree: Option<String>,
        kept: Option<String>,
        log: String,
    }

    struct Overview {
        running: bool,
        runners: Vec<ShownRunner>,
        agents: Vec<ShownAgent>,
    }
}

/// Whether a server is acting on the configuration.
pub fn is_running(home: &Home) -> Result<bool> {
    home.is_locked(LOCK)
}

/// The live agents, then the latest to end and all whose worktree is still there.
pub fn agents(view: &View) -> Result<Vec<Agent>> {
    let mut ended = view.ended_agents(ENDED_SHOWN)?;
    for agent in &mut ended {
        agent.kept.take_if(|_| !agent.worktree.as_ref().is_some_and(|tree| tree.exists()));
    }
    ended.sort_by_key(|agent| std::cmp::Reverse(agent.ended_at));
    let shown = ended.into_iter().enumerate().filter(|(age, agent)| *age < ENDED_SHOWN || agent.kept.is_some());
    Ok(view.live_agents()?.into_iter().chain(shown.map(|(_, agent)| agent)).collect())
}

fn describe(home: &Home, view: &View) -> Result<Overview> {
    let project = |key| view.project(key).map(|project| project.map(|project| project.name));
    let describe_runner = |runner: Runner| {
        let directory = view.project(runner.project)?.and_then(|project| project.directory);
        Ok(ShownRunner {
            project: project(runner.project)?,
            command: command::argv(&runner, &command::program(), home, directory.as_deref()),
            retry_at: (runner.pause_left() > 0).then(|| clock::iso(runner.retry_at)),
            role: runner.role,
            preset: runner.preset,
            max: runner.max,
            idle_s: runner.idle_s,
            failures: runner.failures,
        })
    };
    let describe_agent = |agent: Agent| {
        let worktree = agent.worktree.as_ref().filter(|_| agent.ended_at.is_none() || agent.kept.is_some());
        Ok(ShownAgent {
            project: project(agent.project)?,
            holds: view.held_by(&agent.id(), 100)?.into_iter().map(|stored| stored.item.id).collect(),
            worktree: worktree.map(|tree| tree.to_string_lossy().into()),
            log: log::path(home, &agent).to_string_lossy().into(),
            name: agent.name,
            role: agent.role,
            status: agent.stage.name(),
            reason: agent.reason,
            pid: agent.pid,
            started_at: clock::iso(agent.started_at),
            ended_at: agent.ended_at.map(clock::iso),
            kept: agent.kept,
        })
    };
    Ok(Overview {
        running: is_running(home)?,
        runners: view.runners()?.into_iter().map(describe_runner).collect::<Result<_>>()?,
        agents: agents(view)?.into_iter().map(describe_agent).collect::<Result<_>>()?,
    })
}

/// Every runner and agent that the call can see.
pub async fn overview(call: &Call) -> Result<Overview> {
    let home = call.docket.home.clone();
    call.read(move |view| describe(&home, view)).await
}
