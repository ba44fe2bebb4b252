//! Random commands through the core, each checked against a model. `DOCKET_SEED` replays one game.

mod build;
mod model;
mod tasks;

use std::collections::BTreeSet;

use docket_core::types::Item;
use fastrand::Rng;
use model::{Caller, Known, Model, Move, Outcome, Proof, Rules, Verdict};

const GAMES: u64 = 4000;
const MOVES: usize = 80;
/// Few, so that the same bytes come back by other routes.
const DIFFS: u32 = 6;
const NAMES: [&str; 5] = ["ash", "birch", "cedar", "elm", "fir"];

/// Each must come up, or the games prove nothing about it.
const EXPECTED: [Outcome; 25] = [
    Ok("a result counts"),
    Ok("a stale result changes nothing"),
    Ok("an approval waits for the checks"),
    Ok("words do not answer a check"),
    Ok("waived"),
    Err("checks come first"),
    Ok("approved"),
    Ok("rejected"),
    Ok("needs more approvals"),
    Ok("a counter-patch's writer is not enough"),
    Ok("needs the human"),
    Ok("a veto stands"),
    Ok("one rejection is only advice"),
    Err("a claim must be of use"),
    Err("one holder"),
    Err("no author reviews"),
    Err("a stale holder is refused"),
    Err("nobody answers for the holder"),
    Err("nobody approves twice"),
    Err("a verdict is for the revision read"),
    Err("an approval is of what was read"),
    Err("closed never changes"),
    Err("roles deny by default"),
    Err("only an author or a lead steers a review"),
    Err("endless rounds go to the human"),
];

#[test]
fn the_core_agrees_with_the_model() {
    let mut seen = BTreeSet::new();
    if let Ok(seed) = std::env::var("DOCKET_SEED") {
        return Game::new(seed.parse().unwrap()).run(&mut seen);
    }
    for seed in 0..GAMES {
        Game::new(seed).run(&mut seen);
    }
    for outcome in EXPECTED {
        assert!(seen.contains(&outcome), "no game reached {outcome:?}");
    }
}

struct Game {
    seed: u64,
    rng: Rng,
    now: u64,
    rules: Rules,
    model: Model,
    item: Item,
    history: Vec<(u64, Caller, Move, Outcome)>,
}

impl Drop for Game {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.history.iter().for_each(|line| eprintln!("{line:?}"));
            eprintln!("{:?}\n{:?}\nreplay with DOCKET_SEED={}", self.rules, self.model, self.seed);
        }
    }
}

fn known(id: &str, name: &'static str, known: Known, role: &'static str) -> Caller {
    Caller { id: id.into(), name, known, role }
}

fn named(name: &'static str) -> Caller {
    known(&format!("name:{name}"), name, Known::Name, "lead")
}

fn host() -> Caller {
    known("host", "docket", Known::Host, "host")
}

fn human() -> Caller {
    known("human", "owner", Known::Terminal, "human")
}

fn random_rules(rng: &mut Rng) -> Rules {
    Rules {
        approvals: rng.choice([1, 1, 1, 2, 3]).unwrap(),
        names_suffice: rng.u8(..5) == 0,
        lease_seconds: rng.choice([1, 60, 3600]).unwrap(),
        max_rounds: rng.choice([2, 5, 50]).unwrap(),
        stages: rng.choice(["any", "any", "any", "any", "agent", "human", "agent,human"]).unwrap(),
        rejection: rng.choice(["veto", "veto", "lasting_veto", "advisory"]).unwrap(),
        must_read: rng.u8(..4) > 0,
        checks: [3, 6].map(|odds| (rng.u8(..odds) == 0).then(|| rng.u32(..2))),
        checks_beside: rng.bool(),
    }
}

fn random_caller(rng: &mut Rng) -> Caller {
    let usual = rng.usize(..NAMES.len());
    // Anyone can send any name.
    let name = if rng.u8(..5) == 0 { rng.choice(NAMES).unwrap() } else { NAMES[usual] };
    let role = ["worker", "lead", "lead", "reviewer", "reviewer"][usual];
    match rng.u8(..20) {
        0 => human(),
        1 => known("", "", Known::Name, "lead"),
        2 => rng.choice([host(), known("guest", name, Known::Token, "visitor")]).unwrap(),
        3..=6 => named(name),
        7..=9 => known(&format!("token:{usual}"), name, Known::Token, role),
        _ => known(&format!("seat:{usual}"), name, Known::Connection, role),
    }
}

impl Game {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let rules = random_rules(&mut rng);
        let seat = |id, name, role| known(id, name, Known::Connection, role);
        let author =
            rng.choice([seat("seat:0", "ash", "worker"), seat("seat:1", "birch", "lead"), named("ash")]).unwrap();
        let propose = build::command(&Move::Propose { bytes: Some(0) });
        let created = docket_core::decide(&build::context(&author, 0, &rules), build::snapshot(None), propose);
        let item = created.unwrap().items.remove(0);
        Self { seed, rng, now: 0, model: Model::proposed(&author, 0, &rules), rules, item, history: vec![] }
    }

    fn run(mut self, seen: &mut BTreeSet<Outcome>) {
        for _ in 0..MOVES {
            let lease_end = self.model.holder.as_ref().map_or(self.now, |(_, end)| *end);
            match self.rng.u8(..40) {
                0 => {
                    self.rules = random_rules(&mut self.rng);
                    self.play(host(), Move::Refresh);
                }
                1..=4 => self.now = self.now.max((lease_end + self.rng.u64(..3)).saturating_sub(1)),
                _ => self.now += self.rng.u64(..200),
            }
            let (caller, step) = self.random_move();
            self.play(caller, step);
        }
        seen.extend(self.history.iter().map(|(.., outcome)| *outcome));
    }

    fn random_move(&mut self) -> (Caller, Move) {
        let (rng, model) = (&mut self.rng, &self.model);
        let holder = model.holder.as_ref().map(|(holder, _)| holder);
        let caller = holder.filter(|_| rng.u8(..3) == 0).cloned().unwrap_or_else(|| random_caller(rng));
        let proof = Proof {
            name: match caller.known {
                // A caller with no session is whoever it says it is.
                Known::Name => Some(caller.name).filter(|name| !name.is_empty()),
                _ => rng.choice([None, Some(caller.name), holder.map(|holder| holder.name)]).unwrap(),
            },
            generation: rng.choice([None, Some(model.generation), model.generation.checked_sub(1)]).unwrap(),
        };
        let check = rng.usize(..model.checks.len());
        if let Some((command, status)) = model.checks[check].filter(|_| rng.u8(..3) == 0) {
            let outcomes = ["passed", "passed", "passed", "flaky", "failed", "failed", "base_failed", "unavailable"];
            let (outcome, is_stale) = (rng.choice(outcomes).unwrap(), rng.u8(..8) == 0);
            let (command, revision) = (command + u32::from(rng.u8(..8) == 0), model.revision - u32::from(is_stale));
            let (step, sender) = match rng.u8(..if status == "pending" { 12 } else { 3 }) {
                0 => (Move::Waive { check }, human()),
                1 => (Move::Rerun { check }, human()),
                _ => (Move::Report { check, command, revision, outcome }, host()),
            };
            return (if rng.u8(..6) == 0 { caller } else { sender }, step);
        }
        let step = match rng.u8(..100) {
            0..25 => Move::Claim,
            25..65 => Move::Judge {
                verdict: rng.choice([Verdict::Approve, Verdict::Approve, Verdict::Reject, Verdict::Comment]).unwrap(),
                proof,
                counter_patch: (rng.u8(..3) == 0).then(|| rng.u32(..DIFFS)),
                revision: (rng.u8(..4) == 0).then(|| model.revision - rng.u32(..2)),
                has_read: rng.u8(..6) > 0,
            },
            65..71 => Move::Propose { bytes: rng.bool().then(|| rng.u32(..DIFFS)) },
            71..79 => Move::AcceptCounterPatch,
            79..81 => Move::RejectCounterPatch,
            81..85 => Move::Release { proof },
            85..92 => Move::Say { as_proposer: rng.bool() },
            92..95 => Move::Renew,
            95..97 => return (host(), Move::Refresh),
            97..99 => Move::Close,
            _ => Move::Withdraw,
        };
        (caller, step)
    }

    fn play(&mut self, caller: Caller, step: Move) {
        let had_ended = self.model.has_ended();
        let expected = self.model.play(&caller, &step, self.now, &self.rules);
        let mut context = build::context(&caller, self.now, &self.rules);
        context.attributes.extend(build::unread(&step));
        self.history.push((self.now, caller, step, expected));
        match docket_core::decide(&context, build::snapshot(Some(self.item.clone())), build::command(&step)) {
            Err(refusal) => {
                assert!(expected.is_err(), "the core refused: {refusal:?}");
                assert!([refusal.code, refusal.message, refusal.hint].iter().all(|text| !text.is_empty()));
            }
            Ok(mut decision) => {
                assert!(expected.is_ok(), "the core broke a promise: {expected:?}");
                assert!(!had_ended || (decision.items.is_empty() && decision.events.is_empty()));
                if let Some(item) = decision.items.pop() {
                    assert!(item.status == self.item.status || !decision.events.is_empty(), "a silent transition");
                    self.item = item;
                }
            }
        }
        self.compare();
    }

    fn compare(&self) {
        let (item, model, review) = (&self.item, &self.model, build::review(&self.item));
        let hash = Some(build::hash(model.bytes));
        assert_eq!(item.status, model.status);
        assert_eq!(item.standing.closed, model.has_ended());
        assert_eq!(item.claim_generation, model.generation);
        assert_eq!(
            item.claim.as_ref().map(|claim| (&claim.holder.id, claim.expires_at)),
            model.holder.as_ref().map(|(holder, end)| (&holder.id, *end))
        );
        assert_eq!(item.standing.due_at, model.holder.as_ref().map(|(_, end)| *end));
        assert_eq!(review.revision.number, model.revision);
        assert_eq!(review.revision.patch.as_ref().map(|patch| &patch.hash), hash.as_ref());
        assert_eq!([0, 1].map(|check| build::check_status(item, check)), model.checks.map(|check| Some(check?.1)));
        assert!(model.has_met_checks() || !(review.opens_gate || item.standing.fulfilled), "it passes unchecked");
        assert!(!(item.standing.ready && model.is_checked_first(&self.rules)), "it is offered unchecked");
        let is_wanted = !model.has_ended() && model.checks.iter().flatten().any(|(_, status)| *status == "pending");
        assert_eq!(item.standing.awaits.iter().any(|awaited| awaited.who == "role:checker"), is_wanted);
        assert_eq!(review.approved, model.status == "approved" || model.ended_approved);
        assert_eq!(
            review.approvals.iter().map(|given| (&given.by.id, given.revision, &given.hash)).collect::<Vec<_>>(),
            model.approvers.iter().map(|approver| (&approver.id, model.revision, &hash)).collect::<Vec<_>>(),
        );
        assert_eq!(
            review.counter_patch.as_ref().map(|offer| offer.patch.hash.clone()),
            model.counter_patch.map(build::hash)
        );
    }
}
