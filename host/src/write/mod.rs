//! The one path that every change takes: load, decide, check, store.

mod case;
mod dry_run;
mod invariants;
mod rules;
mod snapshot;
mod tribunal;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use uuid::Uuid;

pub use case::{Case, Heard};
pub use dry_run::dry_run;

use crate::failure::{Failure, POLICY_FAILED, Result};
use crate::policy::types::{Actor, Command, Decision, Item, Remark};
use crate::policy::{Library, Policy};
use crate::store::{Blob, Entry, Filter, Input, Scope, Stored, Tx, View};
use tribunal::Ruling;

/// The ready records that one claim without an id may try.
const CANDIDATES: usize = 64;
/// Within one command. Only a policy that never settles comes near it.
const REFRESHES_OF_ONE_RECORD: u32 = 1000;

pub struct Outcome {
    /// The record that the command was about, as it now is.
    pub stored: Stored,
    /// The same record before, unless it is new.
    pub before: Option<Stored>,
    pub project: Option<String>,
    pub message_ids: Vec<String>,
    /// New records that the decision made besides.
    pub others: Vec<Stored>,
}

/// Sends commands for one actor inside a write transaction.
pub struct Referee<'a, 'db> {
    pub tx: &'a mut Tx<'db>,
    pub library: Arc<Library>,
    pub actor: Actor,
}

pub fn remark(text: Option<String>) -> Remark {
    Remark { text }
}

/// A command's name in the contract.
pub fn action(command: &Command) -> &str {
    match command {
        Command::Propose(_) => "propose",
        Command::ClaimReview(_) => "claim-review",
        Command::Judge(_) => "judge",
        Command::AcceptCounterPatch(_) => "accept-counter-patch",
        Command::RejectCounterPatch(_) => "reject-counter-patch",
        Command::Say(_) => "say",
        Command::CloseReview(_) => "close-review",
        Command::ReleaseReview(_) => "release-review",
        Command::WithdrawReview(_) => "withdraw-review",
        Command::SubmitTask(_) => "submit-task",
        Command::ClaimTask(_) => "claim-task",
        Command::UpdateTask(_) => "update-task",
        Command::CancelTask(_) => "cancel-task",
        Command::Ask(_) => "ask",
        Command::Answer(_) => "answer",
        Command::Land(_) => "land",
        Command::Abandon(_) => "abandon",
        Command::WriteEntry(_) => "write-entry",
        Command::EditDraft(_) => "edit-draft",
        Command::PromoteDraft(_) => "promote-draft",
        Command::ReserveId(_) => "reserve-id",
        Command::ImportEntry(_) => "import-entry",
        Command::Renew(_) => "renew",
        Command::Refresh(_) => "refresh",
        Command::Custom(custom) => &custom.name,
    }
}

/// The record as a refresh would leave it. Nothing is written.
pub fn rehearse_refresh(view: &View, policy: &Policy, stored: &Stored) -> Result<Item> {
    let (host, refresh) = (crate::caller::host_actor(), Command::Refresh(remark(None)));
    let input = Case::open(view, stored.project, &host, Some(stored.clone()), refresh)?.input;
    let changed = policy.decide(&input.context, &input.snapshot, &input.command)?.items;
    Ok(changed.into_iter().find(|item| item.id == stored.item.id).unwrap_or_else(|| stored.item.clone()))
}

impl Referee<'_, '_> {
    pub fn create(&mut self, project: i64, command: Command) -> Result<Outcome> {
        self.enact(self.hear(project, None, command, None)?)
    }

    pub fn apply(&mut self, subject: Stored, command: Command) -> Result<Outcome> {
        self.enact(self.hear(subject.project, Some(subject), command, None)?)
    }

    /// `incoming` is a diff that the command brings. Nothing is written.
    pub fn hear(
        &self,
        project: i64,
        subject: Option<Stored>,
        command: Command,
        incoming: Option<Blob>,
    ) -> Result<Heard> {
        let view = self.tx.view(&Scope::Everything);
        Case::open(&view, project, &self.actor, subject, command)?.bringing(incoming).hear(&self.library, &view)
    }

    /// Writes a decision and all that follows from it, or logs a refusal and returns it.
    pub fn enact(&mut self, heard: Heard) -> Result<Outcome> {
        let outcome = self.record(heard, &|_| true)??;
        self.settle(outcome)
    }

    /// Refreshes the records that watch a changed one, and in turn theirs.
    fn settle(&mut self, outcome: Outcome) -> Result<Outcome> {
        let watchers = |tx: &Tx, Outcome { stored, before, .. }: &Outcome| match snapshot::concerns_watchers(
            before.as_ref().map(|before| &before.item),
            &stored.item,
        ) {
            true => tx.view(&Scope::Everything).watchers(stored),
            false => Ok(vec![]),
        };
        // A set, so that a record which many others concern is refreshed once for all of them. Newest
        // first, because that is where evidence stands to its goal.
        let mut queue = BTreeSet::from_iter(watchers(self.tx, &outcome)?);
        for other in &outcome.others {
            queue.extend(self.tx.view(&Scope::Everything).watchers(other)?);
        }
        let mut refreshes = HashMap::<i64, u32>::new();
        while let Some(key) = queue.pop_last() {
            let count = refreshes.entry(key).or_default();
            *count += 1;
            if *count > REFRESHES_OF_ONE_RECORD {
                return Err(crate::policy::failed("its records keep changing one another"));
            }
            if let Some(refreshed) = self.refresh_alone(key)? {
                queue.extend(watchers(self.tx, &refreshed)?);
            }
        }
        Ok(outcome)
    }

    /// Sends a command that the policy is free to refuse, and returns the record either way.
    pub fn offer(&mut self, subject: Stored, command: Command) -> Result<Stored> {
        match self.decide(subject.project, Some(subject.clone()), command, &|_| false) {
            Ok(Ok(outcome)) => Ok(self.settle(outcome)?.stored),
            Err(failure) if !failure.is(POLICY_FAILED) => Err(failure),
            _ => Ok(subject),
        }
    }

    /// Offers the ready records to the policy in queue order, until it accepts `command` on one.
    pub fn claim_next(&mut self, scope: &Scope, filter: &Filter, command: &Command) -> Result<Option<Outcome>> {
        // These are about the caller, or are a rule's veto, and waiting would not help.
        let about_caller = |refusal: &Failure| {
            ["forbidden", "invalid_argument", POLICY_FAILED].iter().any(|code| refusal.is(code))
                || refusal.data.contains_key("rule")
        };
        let (mut refusals, mut broken_projects) = (vec![], vec![]);
        // The first nearly always does, and finding the rest costs more than the claim.
        for (skipped, limit) in [(0, 1), (1, CANDIDATES)] {
            for (key, _) in self.tx.view(scope).in_queue_order(filter, None, limit)?.into_iter().skip(skipped) {
                let Some(candidate) = self.tx.view(scope).item_at(key)? else { continue };
                // A policy that loops would spend a whole budget on each record.
                if broken_projects.contains(&candidate.project) {
                    continue;
                }
                let is_news = |refusal: &Failure| about_caller(refusal) && !refusals.iter().any(about_caller);
                let project = candidate.project;
                match self.decide(project, Some(candidate), command.clone(), &is_news)? {
                    Ok(outcome) => return self.settle(outcome).map(Some),
                    Err(refusal) => {
                        broken_projects.extend(refusal.is(POLICY_FAILED).then_some(project));
                        refusals.push(refusal);
                    }
                }
            }
            if refusals.is_empty() {
                break;
            }
        }
        refusals.into_iter().find(about_caller).map_or(Ok(None), Err)
    }

    /// Has the policy bring a record up to date with the time and the rules.
    pub fn refresh(&mut self, key: i64) -> Result {
        self.refresh_alone(key)?.map_or(Ok(()), |outcome| self.settle(outcome).map(drop))
    }

    fn refresh_alone(&mut self, key: i64) -> Result<Option<Outcome>> {
        let Some(stored) = self.tx.view(&Scope::Everything).item_at(key)? else { return Ok(None) };
        let mut host = Referee { tx: self.tx, library: self.library.clone(), actor: crate::caller::host_actor() };
        host.decide(stored.project, Some(stored), Command::Refresh(remark(None)), &|_| false)?.map(Some)
    }

    /// The outer error is the store's. The inner one is the policy's, and nothing has been written.
    fn decide(
        &mut self,
        project: i64,
        subject: Option<Stored>,
        command: Command,
        is_logged: &dyn Fn(&Failure) -> bool,
    ) -> Result<Result<Outcome>> {
        self.record(self.hear(project, subject, command, None)?, is_logged)
    }

    /// Stores a decision, or logs a refusal.
    fn record(&mut self, heard: Heard, is_logged: &dyn Fn(&Failure) -> bool) -> Result<Result<Outcome>> {
        let Heard { case: Case { project, subject, input, .. }, policy, ruling: Ruling { outcome, observations } } =
            heard;
        let entry = Entry {
            at: input.context.now,
            actor: &input.context.actor.party,
            command: action(&input.command),
            policy: &policy,
        };
        let mut key = subject.as_ref().map(|stored| stored.key);
        let outcome = match outcome {
            Ok(decision) => Ok(self.store(project, subject, decision, &entry, &input)?),
            Err(refusal) => Err(refusal),
        };
        key = outcome.as_ref().map_or(key, |outcome| Some(outcome.stored.key));
        for refusal in observations.iter().chain(outcome.as_ref().err().filter(|refusal| is_logged(refusal))) {
            self.tx.note_refusal(project, key, &entry, &input, refusal);
        }
        Ok(outcome)
    }

    fn store(
        &mut self,
        project: i64,
        before: Option<Stored>,
        decision: Decision,
        entry: &Entry,
        input: &Input,
    ) -> Result<Outcome> {
        let Decision { items, events, messages, samples } = decision;
        let (mut replay, mut message_ids, mut written) = (Some(input), vec![], vec![]);
        for item in items {
            let old = before.as_ref().filter(|old| old.item.id == item.id);
            let own_events: Vec<_> = events.iter().filter(|event| event.item == item.id).collect();
            let changed = match old {
                Some(old) if own_events.is_empty() => old.changed,
                _ => self.tx.journal_head() + own_events.len().max(1) as i64,
            };
            let stored = self.tx.put(project, old, item, changed)?;
            if own_events.is_empty() {
                self.tx.append(&stored, entry, None, replay.take())?;
            }
            for event in own_events {
                self.tx.append(&stored, entry, Some(event), replay.take())?;
            }
            for message in messages.iter().filter(|message| message.item == stored.item.id) {
                let id = message_ids.push_mut(Uuid::new_v4().to_string());
                self.tx.post(&stored, id, entry.at, &entry.actor.name, message)?;
            }
            written.push(stored);
        }
        samples.iter().try_for_each(|sample| self.tx.add_sample(project, sample))?;
        let is_subject = |stored: &Stored| before.as_ref().is_none_or(|old| old.key == stored.key);
        let stored = written.iter().position(is_subject).map(|index| written.remove(index)).or_else(|| before.clone());
        let stored = stored.ok_or_else(|| crate::policy::failed("it accepted a create and made no record"))?;
        Ok(Outcome { stored, before, project: input.context.project.clone(), message_ids, others: written })
    }
}
