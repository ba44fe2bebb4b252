//! The broker's three tools for the runner's reviewers.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::report::{agents, is_running};
use super::{REVIEWER, find, request_start, request_stop};
use crate::base::failure::{Failure, Result};
use crate::base::{clock, digest};
use crate::replies;
use crate::sandbox::Meaning;
use crate::service::call::Call;
use crate::store::{Agent, AgentAction, Runner, Stage, View};

/// Long enough for a running server to notice a new configuration.
const SERVER_PATIENCE: Duration = Duration::from_secs(2);
const AGENT_PATIENCE: Duration = Duration::from_secs(10);

pub struct StopReviewer {
    pub reviewer_id: String,
}

replies! {
    struct Reviewer {
        display_name: String,
        status: &'static str,
        pid: Option<u32>,
        project_scope: Option<String>,
        workspace_path: Option<String>,
    }

    struct Spawned {
        reviewer_id: String,
        #[serde(flatten)]
        reviewer: Reviewer,
    }

    struct Draining {
        reviewer_id: String,
        status: &'static str,
        remaining_claims: usize,
        remaining_open_reviews: usize,
        terminated: bool,
    }

    struct ReviewerCounts {
        id: String,
        spawned_at: String,
        last_active_at: String,
        reviews_completed: usize,
        total_review_seconds: f64,
        approvals: usize,
        rejections: usize,
        #[serde(flatten)]
        reviewer: Reviewer,
    }

    struct Pool {
        session_token: String,
        pool_size: usize,
        reviewers: Vec<ReviewerCounts>,
    }
}

fn pools(view: &View) -> Result<Vec<Runner>> {
    let pools: Vec<_> = view.runners()?.into_iter().filter(|runner| runner.role == REVIEWER).collect();
    if pools.is_empty() {
        let hint = "The human turns it on with `docket runner set reviewer`.";
        return Err(Failure::new("pool_not_configured", "Reviewer pool not configured.", hint));
    }
    Ok(pools)
}

/// The pools that the caller may manage.
async fn require_pools(call: &Call) -> Result<Vec<Runner>> {
    if !call.means(Meaning::Manager, &call.actor.role).await? {
        return Err(Failure::new("forbidden", "Only a lead or the human manages reviewers.", "Ask one of them."));
    }
    call.peek(pools)
}

/// Whether there is a pool that the caller may manage.
pub async fn is_manageable(call: &Call) -> bool {
    call.peek(pools).is_ok() && require_pools(call).await.is_ok()
}

/// Polls for what another process is to do. False if it has not happened in time.
async fn comes_true(patience: Duration, check: impl Fn() -> Result<bool>) -> Result<bool> {
    let began = Instant::now();
    while !check()? {
        if began.elapsed() > patience {
            return Ok(false);
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(true)
}

async fn once_at(call: &Call, name: &str, stage: Stage) -> Result<Agent> {
    let now = || call.peek(|view| find(view, name));
    comes_true(AGENT_PATIENCE, || Ok(now()?.stage >= stage || !is_running(&call.docket.home)?)).await?;
    now()
}

fn describe(view: &View, agent: &Agent) -> Result<Reviewer> {
    let project = view.project(agent.project)?;
    Ok(Reviewer {
        display_name: agent.name.clone(),
        status: if agent.stage == Stage::Stopping { Stage::Draining } else { agent.stage }.name(),
        pid: agent.pid,
        project_scope: project.as_ref().and_then(|project| project.label().map(String::from)),
        workspace_path: project.and_then(|project| Some(project.directory?.to_str()?.into())),
    })
}

fn require_room(view: &View, pool: &Runner) -> Result {
    if view.live_agents()?.iter().filter(|agent| pool.owns(agent)).count() >= pool.max {
        let hint = "Wait for one to end, or ask the human to raise --max.";
        return Err(Failure::new("pool_full", "The reviewer pool is at its cap.", hint).with("max_pool_size", pool.max));
    }
    match pool.pause_left().div_ceil(clock::SECOND) {
        0 => Ok(()),
        seconds => Err(Failure::new(
            "backing_off",
            "The reviewer's command has been failing.",
            format!("Try again in {seconds} s. `docket runner show` says how it failed."),
        )
        .with("retry_after_seconds", seconds)),
    }
}

/// Starts one more reviewer now.
pub async fn spawn(call: Call, (): ()) -> Result<Spawned> {
    require_pools(&call).await?;
    let (home, own) = (call.docket.home.clone(), call.resolved.found.project.key);
    if !comes_true(SERVER_PATIENCE, || is_running(&home)).await? {
        return Err(Failure::new("no_runner", "No server is running to start it.", "The human runs `docket serve`."));
    }
    let requested = call.write(move |transaction, scope| {
        let view = transaction.tx.view(scope);
        let pools = pools(&view)?;
        let pool = pools.iter().find(|pool| pool.project == own || pools.len() == 1);
        let pool = pool.ok_or_else(|| Failure::invalid("Several projects have a reviewer pool.", "Pass project."))?;
        require_room(&view, pool)?;
        request_start(transaction.tx, &home, pool)
    });
    let agent = once_at(&call, &requested.await?.name, Stage::Active).await?;
    if let (Stage::Terminated, None, Some(reason)) = (agent.stage, agent.pid, &agent.reason) {
        let hint = "The human corrects the command with `docket runner set reviewer`.";
        return Err(Failure::new("cannot_start", format!("The reviewer did not start: {reason}"), hint));
    }
    Ok(Spawned { reviewer: call.peek(|view| describe(view, &agent))?, reviewer_id: agent.name })
}

/// Stops a reviewer once it has decided what it holds.
pub async fn drain(call: Call, StopReviewer { reviewer_id }: StopReviewer) -> Result<Draining> {
    require_pools(&call).await?;
    let draining = call.write(move |transaction, scope| {
        let agent = request_stop(transaction.tx, scope, &reviewer_id, Stage::Draining, "kill_reviewer was called")?;
        if agent.role != REVIEWER {
            let hint = "The human stops a worker with `docket runner stop`.";
            return Err(Failure::invalid(format!("{} is not a reviewer.", agent.name), hint));
        }
        let held = transaction.tx.view(scope).held_by(&agent.id(), usize::MAX)?.len();
        Ok((agent, held))
    });
    let (agent, held) = draining.await?;
    let agent = if held == 0 { once_at(&call, &agent.name, Stage::Terminated).await? } else { agent };
    let (status, terminated) = (Stage::Draining.name(), agent.stage == Stage::Terminated);
    Ok(Draining { reviewer_id: agent.name, status, remaining_claims: held, remaining_open_reviews: held, terminated })
}

/// `releases` are the events by which a claim is given back.
fn count(agent: &Agent, reviewer: Reviewer, actions: &[AgentAction], releases: &[String]) -> ReviewerCounts {
    let (mut claimed_at, mut spent) = (HashMap::new(), 0);
    for action in actions {
        if action.is_claim() {
            claimed_at.entry(action.item).or_insert(action.at);
        } else if action.verdict.is_some() {
            spent += claimed_at.remove(&action.item).map_or(0, |claimed_at| action.at.saturating_sub(claimed_at));
        } else if releases.contains(&action.event) {
            claimed_at.remove(&action.item);
        }
    }
    let verdicts = || actions.iter().filter_map(|action| action.verdict.as_deref());
    ReviewerCounts {
        id: agent.name.clone(),
        spawned_at: clock::iso(agent.started_at),
        last_active_at: clock::iso(actions.last().map_or(agent.started_at, |action| action.at)),
        reviews_completed: verdicts().count(),
        total_review_seconds: spent as f64 / clock::SECOND as f64,
        approvals: verdicts().filter(|verdict| *verdict == "approved").count(),
        rejections: verdicts().filter(|verdict| *verdict == "changes_requested").count(),
        reviewer,
    }
}

pub async fn list(call: Call, (): ()) -> Result<Pool> {
    let set_at = require_pools(&call).await?.iter().map(|pool| pool.set_at).max().unwrap_or_default();
    let read = call.read(|view| {
        let reviewers = agents(view)?.into_iter().filter(|agent| agent.role == REVIEWER);
        reviewers
            .map(|agent| Ok((describe(view, &agent)?, view.actions_of(&agent, 0)?, agent)))
            .collect::<Result<Vec<_>>>()
    });
    let reviewers = read.await?;
    let events: BTreeSet<_> =
        reviewers.iter().flat_map(|(_, actions, _)| actions).map(|action| action.event.clone()).collect();
    let releases = call.which_mean(Meaning::Release, events.into_iter().collect()).await?;
    Ok(Pool {
        session_token: digest::short(set_at.to_string())[..8].into(),
        pool_size: reviewers.iter().filter(|(.., agent)| agent.may_claim()).count(),
        reviewers: reviewers
            .into_iter()
            .map(|(shown, actions, agent)| count(&agent, shown, &actions, &releases))
            .collect(),
    })
}
