//! Matching the number of agents to the queue.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use tokio::task::JoinHandle;

use super::command::Contact;
use super::{LOCK, TICK, kind_for, request_start, request_stop, supervisor};
use crate::base::failure::Result;
use crate::base::home::LockFile;
use crate::service::docket::Docket;
use crate::store::{Agent, Filter, Runner, Scope, Stage, View};

enum Step {
    Start,
    Drain(String, &'static str),
}

fn steps(view: &View, runner: &Runner, live: &[Agent]) -> Result<Vec<Step>> {
    let claimable = |id: &str, limit| -> Result<usize> {
        Ok(view.in_queue_order(&Filter::claimable(kind_for(&runner.role), id), None, limit)?.len())
    };
    let own: Vec<_> = live.iter().filter(|agent| runner.owns(agent)).collect();
    let (mut idle, mut busy) = (vec![], vec![]);
    for agent in own.iter().filter(|agent| agent.may_claim()) {
        if view.held_by(&agent.id(), 1)?.is_empty() { idle.push(agent) } else { busy.push(agent) }
    }
    if let excess @ 1.. = (idle.len() + busy.len()).saturating_sub(runner.max) {
        let leaving = idle.iter().chain(&busy).take(excess);
        return Ok(leaving.map(|agent| Step::Drain(agent.name.clone(), "the cap was lowered")).collect());
    }
    let mut unserved = claimable(Agent::ID_PREFIX, runner.max)?;
    if unserved == 0 || runner.pause_left() > 0 {
        return Ok(vec![]);
    }
    // A reviewer who has given one of two approvals is idle, and no use for the second.
    let mut barred = None;
    for agent in &idle {
        match claimable(&agent.id(), 1)? {
            0 => barred = Some(agent),
            _ => unserved = unserved.saturating_sub(1),
        }
    }
    let (room, is_one_leaving) = (runner.max.saturating_sub(own.len()), own.len() > idle.len() + busy.len());
    Ok(match barred.filter(|_| room == 0 && unserved > 0 && !is_one_leaving) {
        Some(agent) => vec![Step::Drain(agent.name.clone(), "it could take none of the waiting work")],
        None => (0..unserved.min(room)).map(|_| Step::Start).collect(),
    })
}

struct Scheduler {
    docket: Arc<Docket>,
    contact: Arc<Contact>,
    lock: Option<LockFile>,
    supervised: HashMap<String, JoinHandle<()>>,
}

impl Scheduler {
    fn take_lock(&mut self) -> Result<bool> {
        if self.lock.is_none() && self.docket.store.lease_holder().is_none() {
            let lock = self.docket.home.lock_file(LOCK)?;
            self.lock = lock.try_take()?.then_some(lock);
        }
        Ok(self.lock.is_some())
    }

    /// Decides again inside the transaction, where no other process can add an agent meanwhile.
    async fn take_steps(&self, runner: Runner) -> Result<Vec<Agent>> {
        let home = self.docket.home.clone();
        let taking = self.docket.store.write(move |tx| {
            let scope = Scope::of(runner.project);
            let view = tx.view(&scope);
            if let Some(runner) = view.runners()?.iter().find(|current| current.role == runner.role) {
                for step in steps(&view, runner, &view.live_agents()?)? {
                    match step {
                        Step::Start => request_start(tx, &home, runner)?,
                        Step::Drain(name, reason) => request_stop(tx, &scope, &name, Stage::Draining, reason)?,
                    };
                }
            }
            tx.view(&Scope::Everything).live_agents()
        });
        taking.await
    }

    async fn tick(&mut self) -> Result {
        let docket = self.docket.clone();
        docket.store.require_sound()?;
        docket.store.ready().await?;
        self.supervised.retain(|_, task| !task.is_finished());
        let (runners, mut live) =
            docket.store.peek(&Scope::Everything, |view| Ok((view.runners()?, view.live_agents()?)))?;
        if (runners.is_empty() && live.is_empty()) || !self.take_lock()? {
            return Ok(());
        }
        for runner in runners {
            if !docket.store.peek(&Scope::of(runner.project), |view| steps(view, &runner, &live))?.is_empty() {
                live = self.take_steps(runner).await?;
            }
        }
        for agent in live {
            let attend = || tokio::spawn(supervisor::attend(docket.clone(), self.contact.clone(), agent.name.clone()));
            self.supervised.entry(agent.name.clone()).or_insert_with(attend);
        }
        Ok(())
    }
}

/// Runs until Docket is told to stop and its agents have ended. `address` is where this server listens.
pub async fn run(docket: Arc<Docket>, mut address: SocketAddr) {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    let contact =
        Contact { home: docket.home.clone(), url: format!("http://{address}/mcp"), program: super::command::program() };
    let stopping = docket.stopping.clone();
    let mut scheduler = Scheduler { docket, contact: Arc::new(contact), lock: None, supervised: HashMap::new() };
    let ticking = async {
        loop {
            tokio::time::sleep(TICK).await;
            if let Err(failure) = scheduler.tick().await {
                tracing::debug!("no agents are being started: {failure}");
            }
        }
    };
    stopping.run_until_cancelled(ticking).await;
    futures_util::future::join_all(scheduler.supervised.values_mut()).await;
}
