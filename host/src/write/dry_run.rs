//! Replaying a project's history under other rules. It changes nothing.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use super::action;
use super::tribunal::Tribunal;
use crate::clock;
use crate::failure::{Failure, Result};
use crate::policy::Library;
use crate::policy::types::{Attribute, Body, Command, Decision, Patch};
use crate::store::{Effect, Input, Regime, Replay, View};

const CHUNK_ROWS: usize = 2000;
const CHUNK_DIFF_BYTES: usize = 64 << 20;
const THREADS: usize = 4;

#[derive(Serialize)]
pub struct Difference {
    /// None for a refused create.
    pub id: Option<String>,
    pub at: String,
    pub action: String,
    pub actor: String,
    pub was: String,
    pub would_be: String,
    pub why: String,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub decisions: usize,
    pub refusals: usize,
    /// Refusals that are logged without their input, because it was a diff or a message.
    pub refusals_not_replayed: usize,
    pub differences: Vec<Difference>,
}

/// What a decision did, or the code that it was refused with.
type Gist = Result<Vec<Effect>, String>;

fn gist(outcome: &Result<Decision>) -> Gist {
    let effects = |decision: &Decision| {
        let in_journal_order =
            decision.items.iter().flat_map(|item| decision.events.iter().filter(move |event| event.item == item.id));
        in_journal_order.map(|event| Effect { event: event.name.clone(), status: event.new_status.clone() }).collect()
    };
    outcome.as_ref().map(effects).map_err(|failure| failure.code.clone())
}

fn describe(gist: &Gist) -> String {
    match gist {
        Err(code) => format!("refused ({code})"),
        Ok(effects) => {
            effects.iter().rev().find_map(|effect| effect.status.clone()).unwrap_or_else(|| "accepted".into())
        }
    }
}

fn reason(outcome: &Result<Decision>) -> String {
    let requirements =
        || outcome.iter().flat_map(|decision| &decision.items).flat_map(|item| &item.standing.requirements);
    let unmet: Vec<_> = requirements()
        .filter(|needed| !needed.met)
        .map(|needed| format!("{}: {}", needed.name, needed.detail))
        .collect();
    match outcome {
        Err(refusal) => refusal.message.clone(),
        Ok(_) if !unmet.is_empty() => format!("It would still need {}.", unmet.join("; ")),
        Ok(decision) => format!(
            "It would be accepted, with the events {}.",
            decision.events.iter().map(|event| event.name.as_str()).collect::<Vec<_>>().join(", ")
        ),
    }
}

struct Side {
    tribunal: Tribunal,
    settings: Vec<Attribute>,
}

type Loaded = HashMap<String, Arc<Vec<u8>>>;

impl Side {
    fn rule_on(&self, input: &mut Input, diffs: &Loaded) -> Result<Result<Decision>> {
        input.context.settings.clone_from(&self.settings);
        Ok(self.tribunal.rule_on(input, &mut |patch| Ok(diffs.get(&patch.hash).cloned()))?.outcome)
    }
}

fn compare(replay: &mut Replay, proposed: &Side, current: Option<&Side>, diffs: &Loaded) -> Result<Option<Difference>> {
    let outcome = proposed.rule_on(&mut replay.input, diffs)?;
    let would_be = gist(&outcome);
    // What the rules in force would change as well is not the proposal's doing.
    let is_so_already = |input: &mut Input| {
        current.map_or(Ok(false), |current| current.rule_on(input, diffs).map(|now| gist(&now) == would_be))
    };
    if would_be == replay.outcome || is_so_already(&mut replay.input)? {
        return Ok(None);
    }
    let Input { context, command, .. } = &replay.input;
    Ok(Some(Difference {
        id: replay.item_id.clone(),
        at: clock::iso(context.now),
        action: action(command).into(),
        actor: context.actor.party.name.clone(),
        was: describe(&replay.outcome),
        would_be: describe(&would_be),
        why: reason(&outcome),
    }))
}

fn patches(Input { snapshot, command, .. }: &Input) -> Vec<&Patch> {
    let review = snapshot
        .subject
        .as_ref()
        .and_then(|item| if let Body::Review(review) = &item.body { Some(review) } else { None });
    let kept = review.into_iter().flat_map(|review| {
        review.revision.patch.iter().chain(review.counter_patch.as_ref().map(|counter| &counter.patch))
    });
    kept.chain(if let Command::Propose(proposal) = command { proposal.patch.as_ref() } else { None }).collect()
}

struct Run<'a> {
    view: &'a View<'a>,
    project: i64,
    proposed: Side,
    current: Option<Side>,
    report: Report,
}

impl Run<'_> {
    fn replay(&mut self, mut rows: &mut [Replay]) -> Result {
        let wants_diffs = self.proposed.tribunal.reads_diffs()
            || self.current.as_ref().is_some_and(|current| current.tribunal.reads_diffs());
        while !rows.is_empty() {
            let (mut diffs, mut bytes, mut taken) = (Loaded::new(), 0, 0);
            while taken < rows.len() && bytes < CHUNK_DIFF_BYTES {
                for patch in patches(&rows[taken].input).into_iter().filter(|_| wants_diffs) {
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
            self.report.differences.extend(self.compare_in_parallel(chunk, &diffs)?);
            rows = rest;
        }
        Ok(())
    }

    fn compare_in_parallel(&self, chunk: &mut [Replay], diffs: &Loaded) -> Result<Vec<Difference>> {
        let (proposed, current) = (&self.proposed, self.current.as_ref());
        let share = chunk.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from).min(THREADS));
        std::thread::scope(|threads| {
            let compare_all = |part: &mut [Replay]| {
                part.iter_mut()
                    .filter_map(|replay| compare(replay, proposed, current, diffs).transpose())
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
}

/// Lists what `proposed` would have decided differently. Each decision is replayed on the records as
/// they were then. Without a `current`, any difference from the past counts.
pub fn dry_run(
    library: &Library,
    view: &View,
    project: i64,
    proposed: &Regime,
    current: Option<&Regime>,
) -> Result<Report> {
    let side = |regime: &Regime| {
        Ok::<_, Failure>(Side {
            tribunal: Tribunal::convene(library, view, regime)?,
            settings: regime.settings.clone(),
        })
    };
    let mut run = Run {
        view,
        project,
        proposed: side(proposed)?,
        current: current.map(side).transpose()?,
        report: Report::default(),
    };
    run.proposed.tribunal.policy.check_settings(&proposed.settings)?;
    let mut after = 0;
    loop {
        let mut decisions = view.recorded_decisions(project, after, CHUNK_ROWS)?;
        let Some(last) = decisions.last() else { break };
        (after, run.report.decisions) = (last.key, run.report.decisions + decisions.len());
        run.replay(&mut decisions)?;
    }
    let mut refusals = view.recorded_refusals(project)?;
    run.report.refusals = refusals.len();
    run.report.refusals_not_replayed = view.refusals_without_input(project)?;
    run.replay(&mut refusals)?;
    Ok(run.report)
}
