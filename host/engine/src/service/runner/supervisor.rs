//! One agent's life, from the request for it to the freeing of its claims.

use std::io::{PipeWriter, Write};
use std::path::Path;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::command::{self, Contact};
use super::{TICK, WORKER, find, log, request_stop, worktree};
use crate::base::failure::{Failure, POLICY_FAILED, Result};
use crate::base::process::group;
use crate::base::{clock, digest, platform};
use crate::model::{Abandon, Actor, Command, Kind};
use crate::sandbox::Meaning;
use crate::service::docket::Docket;
use crate::service::identity::token;
use crate::service::{prompts, set_up};
use crate::store::{Agent, Project, Runner, Scope, Stage, Tx, View};
use crate::write::Transaction;

/// Lets a draining agent's last call return before it is stopped.
const LAST_WORD: Duration = Duration::from_millis(500);

/// How an agent came to end.
enum End {
    /// It could not be started.
    NotStarted(String),
    Exited(ExitStatus),
    /// It held nothing, and was no longer wanted.
    Drained(String),
    /// It was cut short through no fault of its own.
    Stopped(String),
}

impl End {
    fn reason(&self) -> String {
        match self {
            Self::Exited(status) => status.to_string(),
            Self::NotStarted(reason) | Self::Drained(reason) | Self::Stopped(reason) => reason.clone(),
        }
    }
}

/// What has been seen of a running agent.
struct Watch {
    journal_read: i64,
    /// The records that it has claimed and may still hold.
    claimed: Vec<i64>,
    last_busy: Instant,
}

enum Finding {
    Fine,
    Idle,
    Over(End),
}

impl Watch {
    /// Claims are followed in the journal, since one can come and go between two looks.
    fn lost_to_cancel(&mut self, view: &View, agent: &Agent) -> Result<bool> {
        for action in view.actions_of(agent, self.journal_read)? {
            (self.journal_read, self.last_busy) = (action.key, Instant::now());
            self.claimed.extend(action.is_claim().then_some(action.item));
        }
        let (id, mut held) = (agent.id(), vec![]);
        for key in &self.claimed {
            let Some(stored) = view.readable_at(*key)? else { continue };
            let standing = &stored.item.standing;
            if !standing.closed && stored.item.is_held_by(&id) {
                held.push(*key);
            } else if stored.kind() == Kind::Task
                && standing.closed
                && let Some((closer, before)) = view.closing(&stored)?
                && closer != id
                && before.claim.is_some_and(|claim| claim.holder.id == id)
            {
                return Ok(true);
            }
        }
        self.claimed = held;
        Ok(false)
    }

    fn look(&mut self, view: &View, name: &str) -> Result<Finding> {
        let stop = |reason: &str| Ok(Finding::Over(End::Stopped(reason.into())));
        let Some(agent) = view.agent(name)? else { return stop("the store was replaced") };
        let reason = agent.reason.clone().unwrap_or_default();
        if agent.stage >= Stage::Stopping {
            return stop(&reason);
        }
        let Some(runner) = runner_of(view, &agent)? else { return stop("its runner was turned off") };
        if self.lost_to_cancel(view, &agent)? {
            return stop("its task was cancelled");
        }
        if !view.held_by(&agent.id(), 1)?.is_empty() {
            self.last_busy = Instant::now();
        }
        Ok(match (agent.stage, self.last_busy.elapsed()) {
            (Stage::Draining, idle) if idle > LAST_WORD => Finding::Over(End::Drained(reason)),
            (Stage::Active, idle) if idle.as_secs() >= runner.idle_s => Finding::Idle,
            _ => Finding::Fine,
        })
    }
}

fn runner_of(view: &View, agent: &Agent) -> Result<Option<Runner>> {
    Ok(view.runners()?.into_iter().find(|runner| runner.owns(agent)))
}

/// Counts an ending for or against the command, as `began` had it when the agent started.
fn score(transaction: &Transaction, agent: &Agent, began: &Runner, end: &End, left_work: bool) -> Result {
    let view = transaction.tx.view(&Scope::Everything);
    let Some(mut runner) = runner_of(&view, agent)?.filter(|runner| runner.set_at == began.set_at) else {
        return Ok(());
    };
    let actions = view.actions_of(agent, 0)?;
    // A policy that does not load must not keep an agent from being retired.
    let policy = match transaction.with_evaluator(|it| it.policy(agent.project)) {
        Err(failure) if !failure.is(POLICY_FAILED) => return Err(failure),
        policy => policy.ok(),
    };
    let is_release = |event: &str| {
        policy.as_ref().is_some_and(|(policy, rules)| policy.means(&rules.settings, event, Meaning::Release))
    };
    let worked = actions.iter().filter(|action| action.is_claim()).count()
        > actions.iter().filter(|action| is_release(&action.event)).count();
    let failed = match end {
        End::NotStarted(_) => true,
        End::Exited(status) => !status.success() || !worked || left_work,
        End::Drained(_) if worked => false,
        End::Drained(_) | End::Stopped(_) => return Ok(()),
    };
    if failed {
        // Agents that started together and fail together are one round.
        runner.failures = runner.failures.max(began.failures + 1);
        runner.retry_at = clock::now() + runner.pause();
    } else {
        (runner.failures, runner.retry_at) = (0, 0);
    }
    transaction.tx.put_runner(&runner)
}

struct Supervisor {
    docket: Arc<Docket>,
    contact: Arc<Contact>,
    agent: Agent,
    project: Project,
}

impl Supervisor {
    async fn amend<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Tx, &mut Agent) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let name = self.agent.name.clone();
        let amending = self.docket.store.write(move |tx| {
            let mut agent = find(&tx.view(&Scope::Everything), &name)?;
            let outcome = change(tx, &mut agent)?;
            tx.put_agent(&agent).map(|()| outcome)
        });
        amending.await
    }

    /// Set-up can take minutes, so it ends as soon as the agent is not wanted.
    async fn make_worktree(&self, tree: &Path, mut output: PipeWriter) -> Result {
        let Self { docket, agent, project, .. } = self;
        // A server that was killed may have begun it.
        worktree::discard(project, &agent.name, tree).await;
        let places = (worktree::add(project, &agent.name, tree).await?, tree);
        let cancel = docket.stopping.child_token();
        let log = move |printed: Vec<u8>| drop(output.write_all(&printed));
        let mut preparing = pin!(set_up::prepare(docket, project.key, places, &cancel, log));
        loop {
            match timeout(TICK, &mut preparing).await {
                Ok(prepared) => return prepared,
                Err(_) if self.stop_reason().is_some() => cancel.cancel(),
                Err(_) => {}
            }
        }
    }

    fn stored(&self) -> Option<Agent> {
        self.docket.store.peek(&Scope::Everything, |view| view.agent(&self.agent.name)).ok()?
    }

    fn stop_reason(&self) -> Option<String> {
        if self.docket.stopping.is_cancelled() {
            return Some("the server stopped".into());
        }
        self.stored().filter(|agent| agent.stage >= Stage::Stopping).map(|agent| agent.reason.unwrap_or_default())
    }

    /// The process, and word of when its output has all reached the log.
    async fn spawn(&self, runner: &Runner) -> Result<(Child, oneshot::Receiver<()>)> {
        let Self { docket, contact, agent, project } = self;
        let (output, logged) = log::open(&docket.home, agent)?;
        let directory = match (&agent.worktree, &project.directory) {
            (Some(tree), _) => {
                self.make_worktree(tree, output.try_clone().map_err(Failure::internal)?).await?;
                tree.clone()
            }
            (None, Some(directory)) => directory.clone(),
            (None, None) => docket.home.directory("scratch")?,
        };
        let secret = self.amend(|tx, agent| {
            let secret = token::mint(tx, &agent.name, &agent.role, Some(vec![agent.project]))?;
            (agent.token, agent.started_at) = (Some(digest::hex(&secret)), clock::now());
            Ok(secret)
        });
        let mut command = command::build(contact, runner, agent, &secret.await?, &directory);
        platform::lead_own_group(&mut command);
        command.stdin(Stdio::piped()).stderr(output.try_clone().map_err(Failure::internal)?).stdout(output);
        let child = command.kill_on_drop(true).spawn().map_err(|error| {
            let (program, directory) = (command.as_std().get_program().display(), directory.display());
            let message = format!("{program} could not be started in {directory}: {error}.");
            Failure::new("cannot_start", message, "Check the command with `docket runner show`.")
        })?;
        Ok((child, logged))
    }

    async fn watch(&self, child: &mut Child, pid: u32) -> Result<End> {
        let birth = platform::birth_of(pid);
        self.amend(move |_, agent| {
            (agent.pid, agent.birth) = (Some(pid), birth);
            if agent.stage == Stage::Starting {
                agent.stage = Stage::Active;
            }
            Ok(())
        })
        .await?;
        tracing::info!(agent = self.agent.name, pid, "started");
        if let Some(mut stdin) = child.stdin.take() {
            let prompt = if self.agent.role == WORKER {
                prompts::worker(prompts::Reviewer::Anyone, true)
            } else {
                prompts::reviewer(false)
            };
            // A command is free not to read it.
            tokio::spawn(async move { stdin.write_all(prompt.as_bytes()).await });
        }
        let (store, scope) = (&self.docket.store, Scope::of(self.agent.project));
        let mut watch = Watch { journal_read: 0, claimed: vec![], last_busy: Instant::now() };
        loop {
            tokio::select! {
                biased;
                () = self.docket.stopping.cancelled() => return Ok(End::Stopped("the server stopped".into())),
                status = child.wait() => return status.map(End::Exited).map_err(Failure::internal),
                () = sleep(TICK) => {}
            }
            // An agent outlasts a spell in which the store cannot be read or written.
            match store.peek(&scope, |view| watch.look(view, &self.agent.name)) {
                Ok(Finding::Over(end)) => return Ok(end),
                Ok(Finding::Idle) => {
                    let (scope, name) = (scope.clone(), self.agent.name.clone());
                    let _ =
                        store.write(move |tx| request_stop(tx, &scope, &name, Stage::Draining, "it was idle")).await;
                }
                Ok(Finding::Fine) | Err(_) => {}
            }
        }
    }

    async fn run(&self, runner: &Runner) -> End {
        let (mut child, logged) = match self.spawn(runner).await {
            Ok(spawned) => spawned,
            Err(failure) => return self.stop_reason().map_or(End::NotStarted(failure.message.clone()), End::Stopped),
        };
        let pid = child.id().expect("it has not been waited for");
        let end = self.watch(&mut child, pid).await.unwrap_or_else(|failure| End::NotStarted(failure.message.clone()));
        group::end(pid, Some(&mut child)).await;
        let _ = timeout(LAST_WORD, logged).await;
        end
    }

    async fn retire(&self, end: End, began: Option<Runner>) -> Result {
        let Self { docket, agent, project, .. } = self;
        tracing::info!(agent = agent.name, reason = end.reason(), "ended");
        let kept = match &agent.worktree {
            // It gets its token just before it runs.
            Some(tree) if self.stored().is_some_and(|agent| agent.token.is_none()) => {
                worktree::discard(project, &agent.name, tree).await
            }
            Some(tree) => worktree::remove(project, &agent.name, tree).await,
            None => None,
        };
        let (host, first_known) = (Actor::host(), agent.clone());
        let retiring = docket.writer.transaction(&host, move |transaction| {
            let view = transaction.tx.view(&Scope::Everything);
            let agent = view.agent(&first_known.name)?.unwrap_or_else(|| first_known.clone());
            let held = view.held_by(&agent.id(), usize::MAX)?;
            began.as_ref().map_or(Ok(()), |began| score(transaction, &agent, began, &end, !held.is_empty()))?;
            let blameless = !matches!(end, End::Exited(_)) || agent.stage == Stage::Stopping;
            for key in held.iter().map(|stored| stored.key) {
                let Some(stored) = transaction.tx.view(&Scope::Everything).item_at(key)? else { continue };
                transaction.offer(stored, Command::Abandon(Abandon { blameless }))?;
            }
            let (reason, ended_at) = (Some(end.reason()), Some(clock::now()));
            transaction.tx.put_agent(&Agent { stage: Stage::Terminated, reason, kept: kept.clone(), ended_at, ..agent })
        });
        retiring.await
    }
}

async fn try_attend(docket: Arc<Docket>, contact: Arc<Contact>, name: &str) -> Result {
    let (agent, runner, project) = docket.store.peek(&Scope::Everything, |view| {
        let agent = find(view, name)?;
        let (runner, project) = (runner_of(view, &agent)?, view.project(agent.project)?);
        Ok((agent, runner, project))
    })?;
    if agent.stage == Stage::Terminated {
        return Ok(());
    }
    let lost = || Project { key: agent.project, id: String::new(), name: "that it had".into(), directory: None };
    let supervisor = Supervisor { docket, contact, project: project.unwrap_or_else(lost), agent };
    let agent = &supervisor.agent;
    match runner.filter(|_| agent.stage == Stage::Starting && agent.token.is_none()) {
        Some(runner) => supervisor.retire(supervisor.run(&runner).await, Some(runner)).await,
        None => {
            if let Some(leader) = agent.pid {
                group::end_left_over(leader, agent.birth.clone(), ("DOCKET_AGENT", agent.name.clone())).await;
            }
            let reason = agent.reason.as_deref().unwrap_or("its server was lost");
            supervisor.retire(End::Stopped(reason.into()), None).await
        }
    }
}

/// Starts a requested agent and sees it to its end, or retires one that another server left.
/// If this fails the agent stays live in the store, and is attended to again.
pub async fn attend(docket: Arc<Docket>, contact: Arc<Contact>, name: String) {
    if let Err(failure) = try_attend(docket.clone(), contact, &name).await {
        tracing::warn!("{name} is not retired yet: {failure}");
        docket.stopping.run_until_cancelled(sleep(25 * TICK)).await;
    }
}
