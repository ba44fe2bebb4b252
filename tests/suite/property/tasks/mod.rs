//! The same for a handful of tasks, with their dependencies, files, questions and reviews.

mod host;
mod model;

use std::collections::BTreeSet;

use docket_core::types::Command;
use fastrand::Rng;
use host::Host;
use model::{Action, Agent, Model, Move, PHASES, Task};

use super::build;
use super::model::{self as reviews, Outcome, Proof, Verdict};

const GAMES: u64 = 1000;
const MOVES: usize = 150;
const MOST_TASKS: usize = 6;
const FILES: [&str; 5] = ["src", "src/a.rs", "src/b.rs", "src-gen/a.rs", "docs"];
const HUMAN: Agent = Agent { name: "owner", role: "human" };
const REVIEWER: Agent = Agent { name: "fir", role: "reviewer" };
const AGENTS: [Agent; 5] = [
    Agent { name: "ash", role: "worker" },
    Agent { name: "birch", role: "worker" },
    Agent { name: "cedar", role: "lead" },
    Agent { name: "elm", role: "lead" },
    REVIEWER,
];

/// Each must come up, or the games prove nothing about it.
const EXPECTED: [Outcome; 23] = [
    Ok("complete"),
    Ok("advanced"),
    Ok("stopped at a gate"),
    Ok("answered by a lead"),
    Ok("lost claims go to the human"),
    Ok("rejected rounds go to the human"),
    Ok("reviewed by an outsider"),
    Err("no holder reviews"),
    Err("no earlier holder reviews"),
    Err("a task has one holder"),
    Err("dependencies come first"),
    Err("overlapping tasks take turns"),
    Err("only the holder works on a task"),
    Err("a stale generation is refused"),
    Err("work waits for the answer"),
    Err("an unapproved review holds a task open"),
    Err("a task completes from its last phase"),
    Err("an answer is given once"),
    Err("no worker answers"),
    Err("no holder answers"),
    Err("no asker answers"),
    Err("gates and escalations are the human's"),
    Err("an ended task never changes"),
];

#[test]
fn the_core_agrees_with_the_task_model() {
    let mut seen = BTreeSet::new();
    if let Ok(seed) = std::env::var("DOCKET_SEED") {
        return Game::new(seed.parse().unwrap()).run(&mut seen);
    }
    (0..GAMES).for_each(|seed| Game::new(seed).run(&mut seen));
    for outcome in EXPECTED {
        assert!(seen.contains(&outcome), "no game reached {outcome:?}");
    }
}

/// The task, who moved (nobody, for a lapse or a verdict), and what came of it.
type Turn = (usize, Option<(Agent, Move)>, Outcome);

struct Game {
    seed: u64,
    rng: Rng,
    model: Model,
    host: Host,
    history: Vec<Turn>,
}

impl Drop for Game {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.history.iter().for_each(|line| eprintln!("{line:?}"));
            eprintln!("{:?}\nreplay with DOCKET_SEED={}", self.model, self.seed);
        }
    }
}

fn id(index: usize) -> String {
    format!("task{index}")
}

impl Game {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let leads_relay = rng.u8(..3) == 0;
        let (model, host) = (Model { tasks: vec![], leads_relay }, Host { leads_relay, ..Host::default() });
        Self { seed, rng, model, host, history: vec![] }
    }

    fn run(mut self, seen: &mut BTreeSet<Outcome>) {
        self.submit();
        for _ in 0..MOVES {
            self.host.now += self.rng.u64(1..200);
            let index = self.rng.usize(..self.model.tasks.len());
            match self.rng.u8(..40) {
                0..2 if self.model.tasks.len() < MOST_TASKS => self.submit(),
                2..4 => self.reach_end_of_lease(index),
                4..10 => self.review(index),
                _ => self.play(index),
            }
            self.compare();
        }
        seen.extend(self.history.iter().map(|(.., outcome)| *outcome));
    }

    fn submit(&mut self) {
        let (rng, index) = (&mut self.rng, self.model.tasks.len());
        let depends_on: Vec<_> = (0..index).filter(|_| rng.u8(..5) == 0).collect();
        let files: Vec<_> = FILES.into_iter().filter(|_| rng.u8(..4) == 0).collect();
        let (submitter, phased) = (AGENTS[rng.usize(..4)], rng.u8(..3) == 0);
        let cycle = host::submission(vec![id(index)], &files, phased);
        assert!(self.host.send(submitter, &id(index), cycle).is_err(), "a task depends on itself");
        let submission = host::submission(depends_on.iter().copied().map(id).collect(), &files, phased);
        self.host.send(submitter, &id(index), submission).unwrap();
        self.model.tasks.push(Task::submitted(submitter, depends_on, files, phased));
    }

    /// Goes to within a millisecond of it. One move may get in before the host's refresh.
    fn reach_end_of_lease(&mut self, index: usize) {
        let Some((_, end)) = self.model.tasks[index].holder else { return };
        self.host.now = self.host.now.max(end + self.rng.u64(..3) - 1);
        self.settle_leases(Some(index));
        self.play(index);
    }

    fn settle_leases(&mut self, except: Option<usize>) {
        for (index, task) in self.model.tasks.iter_mut().enumerate().filter(|(index, _)| Some(*index) != except) {
            self.history.extend(task.keep_lease(self.host.now).map(|outcome| (index, None, outcome)));
            self.host.refresh(&id(index));
        }
    }

    /// The holder proposes or revises the task's one review, and gets a verdict.
    fn review(&mut self, index: usize) {
        self.settle_leases(None);
        let task = &mut self.model.tasks[index];
        let Some((holder, _)) = task.holder else { return };
        let review = format!("review{index}");
        let Command::Propose(mut proposal) = build::command(&reviews::Move::Propose { bytes: Some(0) }) else {
            unreachable!()
        };
        proposal.task_id = Some(id(index));
        self.host.send(holder, &review, Command::Propose(proposal)).unwrap();
        let approved = self.rng.u8(..3) == 0;
        let verdict = if approved { Verdict::Approve } else { Verdict::Reject };
        let proof = Proof { name: None, generation: None };
        for reviewer in [self.rng.choice(AGENTS).unwrap(), REVIEWER] {
            let expected = task.admit_reviewer(reviewer);
            self.history.push((index, None, expected));
            let claimed = self.host.send(reviewer, &review, build::command(&reviews::Move::Claim));
            assert_eq!(claimed.is_ok(), expected.is_ok(), "{reviewer:?} got {claimed:?}");
            if claimed.is_ok() {
                let judge =
                    reviews::Move::Judge { verdict, proof, counter_patch: None, revision: None, has_read: true };
                self.host.send(reviewer, &review, build::command(&judge)).unwrap();
                break;
            }
        }
        self.history.push((index, None, task.receive_verdict(approved)));
    }

    fn random_move(&mut self, index: usize) -> (Agent, Move) {
        let (rng, task) = (&mut self.rng, &self.model.tasks[index]);
        let anyone = rng.choice(AGENTS).unwrap();
        let agent = task.holder.filter(|_| rng.u8(..3) > 0).map_or(anyone, |(holder, _)| holder);
        let generation = rng.choice([None, Some(task.generation), task.generation.checked_sub(1)]).unwrap();
        let action = match rng.u8(..100) {
            0..25 => return (anyone, Move::Claim),
            25..33 => return (agent, Move::Ask { generation }),
            33..58 => {
                let number = task.questions_asked.saturating_sub(u32::from(rng.u8(..6) == 0));
                let response = rng.choice(["approve", "approve", "try again", "cancel"]).unwrap();
                return (if rng.bool() { HUMAN } else { anyone }, Move::Answer { number, response });
            }
            58 => return (anyone, Move::Cancel),
            59 => Action::Fail,
            60..66 => Action::Release,
            66..72 => Action::Progress,
            72..88 => Action::Advance { to: (rng.u8(..3) == 0).then(|| rng.usize(..PHASES.len())) },
            _ => Action::Complete,
        };
        (agent, Move::Update { action, generation })
    }

    fn play(&mut self, index: usize) {
        let (agent, step) = self.random_move(index);
        // A task that ends refreshes its dependents, whose leases must then be as the model has them.
        self.settle_leases(Some(index));
        let expected = self.model.play(agent, index, step, self.host.now);
        self.history.push((index, Some((agent, step)), expected));
        match self.host.send(agent, &id(index), host::command(&id(index), step, self.history.len())) {
            Ok(()) => assert!(expected.is_ok(), "the core broke a promise: {expected:?}"),
            Err(refusal) => {
                assert!(expected.is_err(), "the core refused: {refusal:?}");
                assert!([refusal.code, refusal.message, refusal.hint].iter().all(|text| !text.is_empty()));
            }
        }
    }

    fn compare(&self) {
        for (index, model) in self.model.tasks.iter().enumerate() {
            let item = self.host.item(&id(index));
            let (standing, task) = (&item.standing, host::task(item));
            assert_eq!(item.status, model.status());
            assert_eq!((standing.closed, standing.ready), (model.has_ended(), self.model.is_ready(model)));
            assert!(!standing.ready || standing.requirements.iter().all(|requirement| requirement.met));
            assert_eq!(
                item.claim.as_ref().map(|claim| claim.holder.name.as_str()),
                model.holder.map(|(holder, _)| holder.name)
            );
            assert_eq!((item.claim_generation, standing.due_at), (model.generation, model.due_at()));
            assert_eq!((task.phase.as_str(), task.questions_asked), (PHASES[model.phase], model.questions_asked));
            assert_eq!(
                standing.awaits.iter().any(|awaited| awaited.who == "role:human"),
                self.model.needs_human(model)
            );
            if let Some(review) = self.host.items.iter().find(|item| item.id == format!("review{index}")) {
                assert_eq!(review.status == "withdrawn", model.status() == "cancelled");
            }
        }
    }
}
