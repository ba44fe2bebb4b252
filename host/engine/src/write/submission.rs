//! One command on its way to the store: which record it is for, and what is written with it.

use std::time::{Duration, Instant};

use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::evaluation::{Evaluation, Evaluator};
use super::transaction::{Outcome, Transaction};
use crate::base::failure::{Failure, POLICY_FAILED, Result};
use crate::model::{Actor, Command, Kind};
use crate::replies;
use crate::sandbox::{Meaning, NOT_LOADED, Source};
use crate::store::{Blob, Filter, Receipt, RecordName, Registration, Scope, Stored, View};

/// An evaluation rests on the time too. One that has waited longer than this for the lock is not used.
const FRESH: Duration = Duration::from_millis(200);
/// The ready records that a claim without an id may try while it has the lock.
pub const CANDIDATES: usize = 64;

/// The record that a command is about.
pub enum Subject {
    /// None yet. The command makes one in this project, which may have to be registered first.
    New(i64, Option<Registration>),
    Named(RecordName),
    Key(i64),
    /// The first in the queue, or after this cursor in it, that the policy accepts the command for.
    Next(Kind, Option<String>),
}

replies! {
    #[derive(Clone, Deserialize)]
    struct LeftOut {
        path: String,
        reason: String,
    }

    /// What the sender should know of how its request was taken. A repeat of the request gets the same.
    #[derive(Clone, Default, Deserialize)]
    #[serde(default)]
    struct Remarks {
        notes?: Vec<String>,
        left_out?: Vec<LeftOut>,
        left_out_total?: Option<usize>,
        message_id?: Option<String>,
        message?: Option<String>,
        /// The record was there already.
        duplicate?: bool,
        /// This very request had been carried out before.
        replayed?: bool,
    }
}

/// A command, and all that the writer needs to carry it out.
pub struct Submission {
    pub actor: Actor,
    /// Where the subject is looked for.
    pub scope: Scope,
    pub subject: Subject,
    pub command: Command,
    /// Diffs and base files, which are stored with the record.
    pub blobs: Vec<Blob>,
    /// New paths for the record's later captures to keep. Empty for none.
    pub narrowing: Option<Vec<String>>,
    /// With one, a repeat of the request gets the first result.
    pub receipt: Option<Receipt>,
    pub remarks: Remarks,
    /// For a claim. The client may leave while it is queued, and must not be given work.
    pub claimant: Option<CancellationToken>,
}

/// The evaluations that were made before the lock was taken, and when they ended.
pub struct Early(Vec<Evaluation>, Instant);

impl Early {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The evaluations, if all that they rest on is unchanged. `registered` is where a new record now goes.
    fn if_current(self, view: &View, registered: Option<i64>) -> Result<Option<Vec<Evaluation>>> {
        for evaluation in &self.0 {
            if registered.is_some_and(|project| project != evaluation.project) || !evaluation.is_current(view)? {
                return Ok(None);
            }
        }
        Ok((self.1.elapsed() < FRESH).then_some(self.0))
    }
}

pub enum Attempt {
    Done(Option<Box<Outcome>>),
    /// It needs the user's components, and has no evaluation by them that still holds.
    Again,
}

/// Whether waiting, or another record, would be no help to this caller.
fn ends_a_claim(evaluation: &Evaluation) -> bool {
    let is_final = |refusal: &Failure| refusal.is(POLICY_FAILED) || refusal.data.contains_key("rule");
    evaluation.answer.outcome.as_ref().is_err_and(is_final) || evaluation.is_refused_as(Meaning::AboutCaller)
}

impl Submission {
    pub fn new(actor: Actor, scope: Scope, subject: Subject, command: Command) -> Self {
        let (blobs, narrowing, receipt, remarks, claimant) = Default::default();
        Self { actor, scope, subject, command, blobs, narrowing, receipt, remarks, claimant }
    }

    /// The first refusal that the caller should hear of, if any, then the first acceptance, if any.
    fn try_queue(&self, evaluator: &Evaluator, kind: Kind, after: Option<&str>) -> Result<Vec<Evaluation>> {
        let (view, filter) = (evaluator.view.with_scope(&self.scope), Filter::offered_to(kind, &self.actor));
        let (mut kept, mut broken_projects) = (vec![], vec![]);
        // The first nearly always does, and finding the rest costs more than the claim.
        for (skipped, limit) in [(0, 1), (1, CANDIDATES)] {
            let queue = view.in_queue_order(&filter, after, limit)?;
            if queue.is_empty() {
                break;
            }
            for (key, _) in queue.into_iter().skip(skipped) {
                // A policy that loops would spend a whole budget on each record.
                let Some(candidate) = view.readable_at(key)?.filter(|it| !broken_projects.contains(&it.project)) else {
                    continue;
                };
                let evaluation =
                    evaluator.evaluate((candidate.project, Some(candidate)), &self.actor, self.command.clone(), &[])?;
                let Err(refusal) = &evaluation.answer.outcome else {
                    kept.push(evaluation);
                    return Ok(kept);
                };
                broken_projects.extend(refusal.is(POLICY_FAILED).then_some(evaluation.project));
                if kept.is_empty() && ends_a_claim(&evaluation) {
                    kept.push(evaluation);
                }
            }
        }
        Ok(kept)
    }

    /// Tries the whole queue, which takes too long to do under the lock. The result is a subject that starts at the
    /// first record that the policy accepts.
    pub fn search_queue(&self, evaluator: &Evaluator, kind: Kind) -> Result<Option<Subject>> {
        let (view, filter) = (evaluator.view.with_scope(&self.scope), Filter::offered_to(kind, &self.actor));
        let (mut after, mut hopeless_projects) = (None, vec![]);
        loop {
            let queue = view.in_queue_order(&filter, after.as_deref(), CANDIDATES)?;
            if queue.is_empty() || self.claimant.as_ref().is_some_and(CancellationToken::is_cancelled) {
                return Ok(None);
            }
            for (key, cursor) in queue {
                if let Some(candidate) = view.readable_at(key)?.filter(|it| !hopeless_projects.contains(&it.project)) {
                    let place = (candidate.project, Some(candidate));
                    let evaluation = evaluator.evaluate(place, &self.actor, self.command.clone(), &[])?;
                    let Err(refusal) = &evaluation.answer.outcome else { return Ok(Some(Subject::Next(kind, after))) };
                    let is_hopeless = refusal.is(POLICY_FAILED) || evaluation.is_refused_as(Meaning::AboutCaller);
                    hopeless_projects.extend(is_hopeless.then_some(evaluation.project));
                }
                after = Some(cursor);
            }
        }
    }

    /// The project and the subject, unless the subject is the next in a queue or is gone.
    fn locate(&self, view: &View, registered: Option<i64>) -> Result<Option<(i64, Option<Stored>)>> {
        let view = view.with_scope(&self.scope);
        let stored = match &self.subject {
            Subject::New(project, _) => return Ok(Some((registered.unwrap_or(*project), None))),
            Subject::Named(name) => Some(view.find(name)?),
            Subject::Key(key) => view.readable_at(*key)?,
            Subject::Next(..) => None,
        };
        Ok(stored.map(|stored| (stored.project, Some(stored))))
    }

    fn evaluate(&self, evaluator: &Evaluator, place: Option<(i64, Option<Stored>)>) -> Result<Vec<Evaluation>> {
        match (place, &self.subject) {
            (Some(place), _) => Ok(vec![evaluator.evaluate(place, &self.actor, self.command.clone(), &self.blobs)?]),
            (None, Subject::Next(kind, after)) => self.try_queue(evaluator, *kind, after.as_deref()),
            (None, _) => Ok(vec![]),
        }
    }

    pub(super) fn evaluate_early(&self, evaluator: &Evaluator) -> Result<Early> {
        let evaluations = self.evaluate(evaluator, self.locate(evaluator.view, None)?)?;
        // Asked now, so that the writer finds the answer remembered.
        evaluations.iter().for_each(|evaluation| _ = is_duplicate(evaluation));
        Ok(Early(evaluations, Instant::now()))
    }

    /// `source` has the components that may be used if `early` is missing or stale.
    pub(super) fn carry_out(
        &self,
        transaction: &mut Transaction,
        early: Option<Early>,
        source: Source,
    ) -> Result<Attempt> {
        let view = transaction.tx.view(&Scope::Everything);
        if let Some(claimant) = &self.claimant {
            view.require_may_claim(&self.actor.party.id)?;
            if claimant.is_cancelled() {
                return Ok(Attempt::Done(None));
            }
        }
        let registered = match &self.subject {
            Subject::New(_, Some(registration)) => Some(transaction.tx.register(registration)?),
            _ => None,
        };
        let place = self.locate(&view, registered)?;
        if let (Some(receipt), Some((project, _))) = (&self.receipt, &place)
            && let Some(earlier) = Outcome::earlier(&view, *project, receipt)?
        {
            return Ok(Attempt::Done(Some(earlier.into())));
        }
        let early = early.map(|early| early.if_current(&view, registered)).transpose()?.flatten();
        let evaluator = Evaluator { view: &view, components: transaction.components, source };
        let mut evaluations = match early.map_or_else(|| self.evaluate(&evaluator, place), Ok) {
            // Not an error, so that a registration is kept: a nested project then has its parent's rules.
            Err(failure) if failure.is(NOT_LOADED) => return Ok(Attempt::Again),
            evaluations => evaluations?,
        };
        let Some(last) = evaluations.pop() else { return Ok(Attempt::Done(None)) };
        evaluations.iter().for_each(|refused| transaction.log_refusals(refused));
        self.write(transaction, last).map(|outcome| Attempt::Done(Some(outcome.into())))
    }

    fn write(&self, transaction: &mut Transaction, evaluation: Evaluation) -> Result<Outcome> {
        let (scope, mut remarks) = (Scope::of(evaluation.project), self.remarks.clone());
        let twin = is_duplicate(&evaluation).then(|| evaluation.input.snapshot.contenders[0].id.clone());
        let mut outcome = match (transaction.write(evaluation), twin) {
            (Err(refusal), Some(twin)) => {
                (remarks.message, remarks.duplicate) = (Some(refusal.to_string()), true);
                Outcome::unchanged(transaction.tx.view(&scope).item(&twin)?.ok_or(refusal)?)
            }
            (outcome, _) => outcome?,
        };
        self.blobs.iter().try_for_each(|blob| transaction.tx.attach(&outcome.stored, blob))?;
        self.narrowing.iter().try_for_each(|paths| transaction.tx.narrow(&outcome.stored, paths))?;
        remarks.message_id = outcome.remarks.message_id.take().filter(|_| matches!(self.command, Command::Say(_)));
        if let Some(receipt) = &self.receipt {
            transaction.tx.keep_receipt(&outcome.stored, receipt, &remarks)?;
        }
        Ok(Outcome { remarks, ..outcome })
    }
}

fn is_duplicate(evaluation: &Evaluation) -> bool {
    evaluation.subject.is_none()
        && !evaluation.input.snapshot.contenders.is_empty()
        && evaluation.is_refused_as(Meaning::Duplicate)
}
