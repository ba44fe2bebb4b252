//! Writing decisions, and all that follows from them.

use std::collections::{BTreeSet, HashMap};

use uuid::Uuid;

use super::evaluation::{Evaluation, Evaluator};
use super::submission::Remarks;
use crate::base::failure::{POLICY_FAILED, Result};
use crate::model::{Actor, Command, Decision, Item, Remark};
use crate::sandbox::{Components, Source, failed};
use crate::store::{Entry, Receipt, Scope, Stored, Tx, View};

/// Within one command. Only a policy that never settles comes near it.
const REFRESHES_OF_ONE_RECORD: u32 = 1000;

/// What an accepted command did.
pub struct Outcome {
    /// The record that the command was about, as it now is.
    pub stored: Stored,
    /// The same record before, if the command changed one that was there.
    pub before: Option<Stored>,
    /// New records that the decision made besides.
    pub others: Vec<Stored>,
    pub remarks: Remarks,
}

impl Outcome {
    pub(super) fn unchanged(stored: Stored) -> Self {
        Self { stored, before: None, others: vec![], remarks: Remarks::default() }
    }

    /// What the request with this receipt did, if it has been carried out.
    pub fn earlier(view: &View, project: i64, receipt: &Receipt) -> Result<Option<Self>> {
        let replay =
            |(stored, remarks)| Self { remarks: Remarks { replayed: true, ..remarks }, ..Self::unchanged(stored) };
        Ok(view.earlier_result(project, receipt)?.map(replay))
    }

    /// The keys of the records that need a refresh because of it.
    fn watchers(&self, view: &View) -> Result<Vec<i64>> {
        let seen = |Item { standing, .. }: &Item| (standing.closed, standing.fulfilled);
        let after = &self.stored.item;
        let is_news =
            self.before.as_ref().map_or(!after.standing.informs.is_empty(), |Stored { item: before, .. }| {
                seen(before) != seen(after)
                    || before.standing.shown != after.standing.shown
                    || before.standing.informs != after.standing.informs
            });
        let changed = self.others.iter().chain(is_news.then_some(&self.stored));
        Ok(changed.map(|stored| view.watchers(stored)).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// The open write transaction, for one actor. It uses only components that are compiled already.
pub struct Transaction<'a, 'db> {
    pub tx: &'a mut Tx<'db>,
    pub components: &'a Components,
    pub actor: Actor,
}

fn journal_entry(evaluation: &Evaluation) -> Entry<'_> {
    let input = &evaluation.input;
    Entry {
        at: input.context.now,
        actor: &input.context.actor.party,
        command: input.command.name(),
        policy: evaluation.policy_hash(),
    }
}

impl Transaction<'_, '_> {
    pub fn with_evaluator<T>(&self, work: impl FnOnce(&Evaluator) -> Result<T>) -> Result<T> {
        work(&Evaluator {
            view: &self.tx.view(&Scope::Everything),
            components: self.components,
            source: Source::Memory,
        })
    }

    /// Decides and writes a command for a record, or for a new one in `project`.
    pub fn apply(&mut self, project: i64, subject: Option<Stored>, command: Command) -> Result<Outcome> {
        self.write(self.with_evaluator(|it| it.evaluate((project, subject), &self.actor, command, &[]))?)
    }

    /// Sends a command that the policy is free to refuse, and returns the record either way.
    pub fn offer(&mut self, subject: Stored, command: Command) -> Result<Stored> {
        let place = (subject.project, Some(subject.clone()));
        let evaluation = self.with_evaluator(|it| it.evaluate(place, &self.actor, command, &[]))?;
        match self.store(evaluation) {
            Ok(Ok(outcome)) => self.settle(&outcome).map(|()| outcome.stored),
            Err(failure) if !failure.is(POLICY_FAILED) => Err(failure),
            _ => Ok(subject),
        }
    }

    /// Has the policy bring a record up to date with the time and the rules.
    pub fn refresh(&mut self, key: i64) -> Result {
        self.refresh_alone(key)?.map_or(Ok(()), |outcome| self.settle(&outcome))
    }

    fn refresh_alone(&mut self, key: i64) -> Result<Option<Outcome>> {
        let Some(stored) = self.tx.view(&Scope::Everything).readable_at(key)? else { return Ok(None) };
        let place = (stored.project, Some(stored));
        self.store(self.with_evaluator(|it| it.evaluate(place, &Actor::host(), Command::Refresh(Remark::NONE), &[]))?)?
            .map(Some)
    }

    /// Writes a decision and all that follows from it, or logs a refusal and returns it.
    pub(super) fn write(&mut self, evaluation: Evaluation) -> Result<Outcome> {
        if evaluation.answer.outcome.is_err() {
            self.log_refusals(&evaluation);
        }
        let outcome = self.store(evaluation)??;
        self.settle(&outcome).map(|()| outcome)
    }

    pub(super) fn log_refusals(&mut self, evaluation: &Evaluation) {
        let Evaluation { project, subject, input, answer, .. } = evaluation;
        for refusal in answer.observations.iter().chain(answer.outcome.as_ref().err()) {
            self.tx.note_refusal(
                *project,
                subject.as_ref().map(|stored| stored.key),
                &journal_entry(evaluation),
                input,
                refusal,
            );
        }
    }

    /// Refreshes the records that watch a changed one, and in turn theirs.
    fn settle(&mut self, outcome: &Outcome) -> Result {
        // A set, so that a record which many others concern is refreshed once for all of them. Newest
        // first, because that is where evidence stands to its goal.
        let mut queue = BTreeSet::from_iter(outcome.watchers(&self.tx.view(&Scope::Everything))?);
        let mut refreshes = HashMap::<i64, u32>::new();
        while let Some(key) = queue.pop_last() {
            let count = refreshes.entry(key).or_default();
            *count += 1;
            if *count > REFRESHES_OF_ONE_RECORD {
                return Err(failed("its records keep changing one another"));
            }
            if let Some(refreshed) = self.refresh_alone(key)? {
                queue.extend(refreshed.watchers(&self.tx.view(&Scope::Everything))?);
            }
        }
        Ok(())
    }

    /// The outer error is the store's. The inner one is the refusal, and nothing has been written.
    fn store(&mut self, mut evaluation: Evaluation) -> Result<Result<Outcome>> {
        let (before, items) = match &mut evaluation.answer.outcome {
            Ok(decision) => (evaluation.subject.take(), std::mem::take(&mut decision.items)),
            Err(refusal) => return Ok(Err(refusal.clone())),
        };
        let (Evaluation { project, input, answer, .. }, entry) = (&evaluation, journal_entry(&evaluation));
        let Decision { events, messages, samples, .. } = answer.outcome.as_ref().map_err(Clone::clone)?;
        let (first_row, mut remarks, mut written) = (self.tx.journal_head(), Remarks::default(), vec![]);
        let with_input = items.iter().position(|item| before.as_ref().is_some_and(|old| old.item.id == item.id));
        for (index, item) in items.into_iter().enumerate() {
            let old = before.as_ref().filter(|old| old.item.id == item.id);
            let own_events: Vec<_> = events.iter().filter(|event| event.item == item.id).collect();
            let changed = match old {
                Some(old) if own_events.is_empty() => old.changed,
                _ => self.tx.journal_head() + own_events.len().max(1) as i64,
            };
            let stored = self.tx.put(*project, old, item, changed)?;
            old.map_or(Ok(()), |old| self.tx.leave_notices(old, &stored, &entry.actor.id))?;
            let rows_before = (self.tx.journal_head() - first_row) as usize;
            let kept = (index == with_input.unwrap_or(0)).then(|| self.tx.keep_input(&stored, input, rows_before));
            let mut replay = kept.transpose()?;
            if own_events.is_empty() {
                self.tx.append(&stored, &entry, None, replay.take())?;
            }
            for event in own_events {
                self.tx.append(&stored, &entry, Some(event), replay.take())?;
            }
            for message in messages.iter().filter(|message| message.item == stored.item.id) {
                let id = Uuid::new_v4().to_string();
                self.tx.post(&stored, &id, entry.at, &entry.actor.name, message)?;
                remarks.message_id.get_or_insert(id);
            }
            written.push(stored);
        }
        samples.iter().try_for_each(|sample| self.tx.add_sample(*project, sample))?;
        let is_subject = |stored: &Stored| before.as_ref().is_none_or(|old| old.key == stored.key);
        let stored = written.iter().position(is_subject).map(|index| written.remove(index)).or_else(|| before.clone());
        let stored = stored.ok_or_else(|| failed("it accepted a create and made no record"))?;
        for observation in &answer.observations {
            self.tx.note_refusal(*project, Some(stored.key), &entry, input, observation);
        }
        Ok(Ok(Outcome { stored, before, others: written, remarks }))
    }
}
