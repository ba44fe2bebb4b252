//! Replaying a project's history under other rules. It changes nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::deciders::Deciders;
use super::evaluation::Evaluator;
use crate::base::clock;
use crate::base::failure::{Failure, Result};
use crate::model::{Attribute, Body, Decision, Item};
use crate::replies;
use crate::store::{Effect, Input, Replay, RuleSet, View};

const CHUNK_ROWS: usize = 2000;
/// This many related records take about as much memory as a decision without any.
const RELATED_PER_ROW: usize = 20;
const CHUNK_DIFF_BYTES: usize = 64 << 20;
const THREADS: usize = 4;

replies! {
    struct Difference {
        /// None for a refused create.
        id: Option<String>,
        at: String,
        action: String,
        actor: String,
        was: String,
        would_be: String,
        why: String,
        /// Its events are the same, and only the gate or whom it awaits differs.
        #[serde(skip)]
        is_quiet: bool,
    }

    #[derive(Default)]
    struct DryRun {
        decisions: usize,
        refusals: usize,
        /// Refusals that are logged without their input, because it was a diff or a message.
        refusals_not_replayed: usize,
        differences: Vec<Difference>,
    }
}

/// What a decision's record means for others, which its events need not show.
#[derive(Clone, PartialEq)]
struct Consequences {
    opens_gate: bool,
    awaits: Vec<String>,
}

impl Consequences {
    fn of(item: &Item) -> Self {
        let mut awaits: Vec<_> = item.standing.awaits.iter().map(|awaited| awaited.who.clone()).collect();
        awaits.sort();
        Self { opens_gate: matches!(&item.body, Body::Review(review) if review.opens_gate), awaits }
    }

    /// Those of them that differ from `other`, in words.
    fn apart_from(&self, other: &Self) -> String {
        let gate = if self.opens_gate { ", opening the gate" } else { ", not opening the gate" };
        let whom = if self.awaits.is_empty() { "nobody".into() } else { self.awaits.join(" and ") };
        let gate = if self.opens_gate == other.opens_gate { "" } else { gate };
        if self.awaits == other.awaits { gate.into() } else { format!("{gate}, awaiting {whom}") }
    }
}

/// What came of a command, as far as a dry run compares it.
#[derive(PartialEq)]
struct Gist {
    /// Its events, or the code that it was refused with.
    effects: Result<Vec<Effect>, String>,
    /// None for a refusal.
    consequences: Option<Consequences>,
}

impl Gist {
    fn of(outcome: &Result<Decision>, input: &Input) -> Self {
        let decision = match outcome {
            Ok(decision) => decision,
            Err(refusal) => return Self { effects: Err(refusal.code.clone()), consequences: None },
        };
        let events =
            decision.items.iter().flat_map(|item| decision.events.iter().filter(move |event| event.item == item.id));
        let effects = events.map(|event| Effect { event: event.name.clone(), status: event.new_status.clone() });
        let subject = input.snapshot.subject.as_ref();
        let written = decision.items.iter().find(|item| subject.is_none_or(|subject| subject.id == item.id));
        Self { effects: Ok(effects.collect()), consequences: written.or(subject).map(Consequences::of) }
    }

    fn describe(&self, other: &Self) -> String {
        let effects = match &self.effects {
            Err(code) => return format!("refused ({code})"),
            Ok(effects) => effects,
        };
        let status = effects.iter().rev().find_map(|effect| effect.status.as_deref()).unwrap_or("accepted");
        let both =
            self.consequences.as_ref().zip(other.consequences.as_ref()).filter(|_| self.effects == other.effects);
        status.to_owned() + &both.map(|(own, other)| own.apart_from(other)).unwrap_or_default()
    }
}

fn reason(outcome: &Result<Decision>) -> String {
    let decision = match outcome {
        Ok(decision) => decision,
        Err(refusal) => return refusal.message.clone(),
    };
    let unmet: Vec<_> = decision
        .items
        .iter()
        .flat_map(Item::unmet)
        .map(|needed| format!("{}: {}", needed.name, needed.detail))
        .collect();
    let events: Vec<_> = decision.events.iter().map(|event| event.name.as_str()).collect();
    match (unmet.is_empty(), events.is_empty()) {
        (false, _) => format!("It would still need {}.", unmet.join("; ")),
        (true, false) => format!("It would be accepted, with the events {}.", events.join(", ")),
        (true, true) => "It would be accepted.".into(),
    }
}

/// The rules in force, or the proposed ones.
struct Side {
    deciders: Deciders,
    settings: Vec<Attribute>,
}

type Diffs = HashMap<String, Arc<Vec<u8>>>;

impl Side {
    fn decide(&self, input: &mut Input, diffs: &Diffs) -> Result<Result<Decision>> {
        input.context.settings.clone_from(&self.settings);
        Ok(self.deciders.decide(input, &mut |patch| Ok(diffs.get(&patch.hash).cloned()))?.outcome)
    }
}

/// A command as it was sent, and what came of it then.
struct Past {
    id: Option<String>,
    input: Input,
    gist: Gist,
}

struct Run<'a> {
    view: &'a View<'a>,
    project: i64,
    proposed: Side,
    current: Option<Side>,
}

fn compare(past: &mut Past, proposed: &Side, current: Option<&Side>, diffs: &Diffs) -> Result<Option<Difference>> {
    let outcome = proposed.decide(&mut past.input, diffs)?;
    let would_be = Gist::of(&outcome, &past.input);
    // What a decision left is not known if its record cannot be read.
    if would_be == past.gist || (past.gist.consequences.is_none() && would_be.effects == past.gist.effects) {
        return Ok(None);
    }
    // What the rules in force would change as well is not the proposal's doing.
    if let Some(current) = current {
        let now = Gist::of(&current.decide(&mut past.input, diffs)?, &past.input);
        if now == would_be || (would_be.effects == past.gist.effects && now.effects != would_be.effects) {
            return Ok(None);
        }
    }
    let Input { context, command, .. } = &past.input;
    Ok(Some(Difference {
        id: past.id.clone(),
        at: clock::iso(context.now),
        action: command.name().into(),
        actor: context.actor.party.name.clone(),
        was: past.gist.describe(&would_be),
        would_be: would_be.describe(&past.gist),
        why: reason(&outcome),
        is_quiet: would_be.effects == past.gist.effects,
    }))
}

impl Run<'_> {
    fn replay(&self, mut rows: &mut [Past], differences: &mut Vec<Difference>) -> Result {
        let wants_diffs = [&self.proposed].into_iter().chain(&self.current).any(|side| side.deciders.reads_diffs());
        while !rows.is_empty() {
            let (mut diffs, mut bytes, mut taken) = (Diffs::new(), 0, 0);
            while taken < rows.len() && bytes < CHUNK_DIFF_BYTES {
                let Input { snapshot, command, .. } = &rows[taken].input;
                for patch in
                    snapshot.subject.iter().flat_map(Item::patches).chain(command.patch()).filter(|_| wants_diffs)
                {
                    if !diffs.contains_key(&patch.hash)
                        && let Some(diff) = self.view.blob_in(self.project, &patch.hash)?
                    {
                        bytes += diff.len();
                        diffs.insert(patch.hash.clone(), Arc::new(diff));
                    }
                }
                taken += 1;
            }
            let (chunk, rest) = rows.split_at_mut(taken);
            differences.extend(self.compare_in_parallel(chunk, &diffs)?);
            rows = rest;
        }
        Ok(())
    }

    fn compare_in_parallel(&self, chunk: &mut [Past], diffs: &Diffs) -> Result<Vec<Difference>> {
        let (proposed, current) = (&self.proposed, self.current.as_ref());
        let share = chunk.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from).min(THREADS));
        std::thread::scope(|threads| {
            let compare_all = |part: &mut [Past]| {
                part.iter_mut()
                    .filter_map(|past| compare(past, proposed, current, diffs).transpose())
                    .collect::<Result<Vec<_>>>()
            };
            let workers: Vec<_> =
                chunk.chunks_mut(share).map(|part| threads.spawn(move || compare_all(part))).collect();
            let parts = workers
                .into_iter()
                .map(|worker| worker.join().unwrap_or_else(|_| Err(Failure::internal("a replay panicked"))));
            Ok(parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        })
    }

    /// History is read newest first, so what a decision left is what the next one found. `left` has that
    /// for each record, and starts from the record as it is now.
    fn with_consequences(&self, replay: Replay, left: &mut HashMap<i64, Consequences>) -> Result<Past> {
        let Replay { record, input, outcome: effects, .. } = replay;
        let mut consequences = None;
        if let (Some((key, _)), Ok(_)) = (&record, &effects) {
            consequences = match left.remove(key) {
                None => self.view.readable_at(*key)?.map(|stored| Consequences::of(&stored.item)),
                later => later,
            };
            left.extend(input.snapshot.subject.as_ref().map(|subject| (*key, Consequences::of(subject))));
        }
        Ok(Past { id: record.map(|(_, id)| id), input, gist: Gist { effects, consequences } })
    }
}

/// Lists what `proposed` would have decided differently. Each decision is replayed on the records as
/// they were then. Without a `current`, any difference from the past counts.
pub fn dry_run(evaluator: &Evaluator, project: i64, proposed: &RuleSet, current: Option<&RuleSet>) -> Result<DryRun> {
    let Evaluator { view, components, source } = *evaluator;
    let side = |rule_set: &RuleSet| {
        let deciders = Deciders::load(components, source, rule_set, &rule_set.rules)?;
        Ok::<_, Failure>(Side { deciders, settings: rule_set.settings.clone() })
    };
    let run = Run { view, project, proposed: side(proposed)?, current: current.map(side).transpose()? };
    run.proposed.deciders.policy.clone()?.check_settings(&proposed.settings)?;
    let (mut report, mut left) = (DryRun::default(), HashMap::new());
    let (mut chunk, mut size) = (vec![], 0);
    view.each_decision(project, |replay| {
        size += 1 + replay.input.snapshot.related.len() / RELATED_PER_ROW;
        chunk.push(run.with_consequences(replay, &mut left)?);
        report.decisions += 1;
        if size >= CHUNK_ROWS {
            size = 0;
            run.replay(&mut std::mem::take(&mut chunk), &mut report.differences)?;
        }
        Ok(())
    })?;
    run.replay(&mut chunk, &mut report.differences)?;
    report.differences.reverse();
    // Once a record has gone another way, its gate and whom it awaits differ ever after.
    let mut diverged = HashSet::new();
    report.differences.retain(|difference| diverged.insert(difference.id.clone()) || !difference.is_quiet);
    let refusals = view.recorded_refusals(project)?;
    (report.refusals, report.refusals_not_replayed) = (refusals.len(), view.refusals_without_input(project)?);
    let refusals = refusals.into_iter().map(|replay| run.with_consequences(replay, &mut left));
    run.replay(&mut refusals.collect::<Result<Vec<_>>>()?, &mut report.differences)?;
    Ok(report)
}
