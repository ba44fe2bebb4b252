//! Agents work on one store while their servers are killed. Afterwards the store must agree with
//! every reply that they got.
//!
//! The seed fixes each agent's choices and the delay of each kill, but not how they interleave.

mod agent;
mod audit;
mod checks;
mod reviews;
mod tasks;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;
use std::{fmt, io, thread};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};

use crate::{Client, Home, LATEST_REVISION, PATIENCE};
use agent::{Ack, Agent};

pub const PROCESSES: u64 = 8;
const WORKLOADS: &[Workload] = &[reviews::WORKLOAD, tasks::WORKLOAD, checks::WORKLOAD];
/// A process is killed within this long of its first write, or of its start.
const LONGEST_LIFE_MICROS: u64 = 60_000;

/// The life of one kind of record.
struct Workload {
    /// Given to `docket policy set` before the run.
    settings: &'static [(&'static str, &'static str)],
    /// An agent takes one of these at random, again and again.
    steps: &'static [fn(&mut Agent, &mut Client) -> io::Result<()>],
    /// Reads acknowledged work back through the tools, and returns what is wrong with it.
    read_back: fn(&mut Client, &Ack) -> Option<String>,
}

#[derive(Debug, Default)]
pub struct Report {
    pub kills: u64,
    /// Acknowledged writes, by tool.
    pub acknowledged: BTreeMap<&'static str, u64>,
    /// Creates that were stored but never acknowledged, so that the retry found them.
    pub replayed: usize,
    /// Claims on a record that had been claimed before.
    pub reclaimed: usize,
    pub faults: Vec<String>,
}

pub fn run(home: &Home, kills: u64, seed: u64) -> Report {
    for (name, value) in WORKLOADS.iter().flat_map(|workload| workload.settings) {
        home.human(&["policy", "set", name, value]).ok();
    }
    let project = checks::project(home);
    let mut seeds = Rng::with_seed(seed);
    let agents: Vec<Agent> = thread::scope(|scope| {
        let start = |number| {
            let mut agent = Agent::new(format!("agent-{number}"), seeds.fork(), project.dir().into());
            let mut fate = seeds.fork();
            scope.spawn(move || {
                for _ in (number..kills).step_by(PROCESSES as usize) {
                    live_once(home, &mut agent, &mut fate, number % 2 == 0);
                }
                agent
            })
        };
        let threads: Vec<_> = (0..PROCESSES).map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    audit::report(home, &agents)
}

/// Starts a server for the agent, and works through it until it has been killed.
fn live_once(home: &Home, agent: &mut Agent, fate: &mut Rng, over_http: bool) {
    let server = over_http.then(|| home.serve(&[]));
    let (pid, client) = match &server {
        Some(server) => (server.pid(), Client::http(&format!("{}?agent={}", server.url(), agent.name))),
        None => {
            let mut client = Client::stdio(home.command(&["stdio", "--agent", &agent.name]));
            (client.process().id(), client)
        }
    };
    let mut client = client.revision(LATEST_REVISION);
    let (life, dies_starting) = (Duration::from_micros(fate.u64(..LONGEST_LIFE_MICROS)), fate.u8(..5) == 0);
    let (killed, (wrote, first_write)) = (&AtomicBool::new(false), mpsc::channel());
    // The child is reaped only after this scope, so its pid cannot have passed to another process.
    thread::scope(|scope| {
        scope.spawn(move || {
            if !dies_starting {
                let _ = first_write.recv_timeout(PATIENCE);
            }
            thread::sleep(life);
            killed.store(true, Ordering::SeqCst);
            kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
        });
        let before = agent.acks.len();
        let error = loop {
            let workload = agent.rng.choice(WORKLOADS).unwrap();
            match agent.rng.choice(workload.steps).unwrap()(agent, &mut client) {
                Ok(()) if agent.acks.len() > before => drop(wrote.send(())),
                Ok(()) => {}
                Err(error) => break error,
            }
        };
        if !killed.load(Ordering::SeqCst) {
            agent.faults.push(format!("{} got no reply from a server that was not yet killed: {error}", agent.name));
        }
        drop(wrote);
    });
    agent.kills += 1;
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{} kills, {} acknowledged writes", self.kills, self.acknowledged.values().sum::<u64>())?;
        self.acknowledged.iter().try_for_each(|(tool, count)| writeln!(out, "{count:8} {tool}"))?;
        writeln!(out, "{} creates were stored as their server died, and found by the retry", self.replayed)?;
        writeln!(out, "{} claims followed an earlier claim on the same record", self.reclaimed)?;
        self.faults.iter().try_for_each(|fault| writeln!(out, "FAULT {fault}"))?;
        write!(out, "{} faults", self.faults.len())
    }
}
