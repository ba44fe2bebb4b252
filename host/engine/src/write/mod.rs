//! The one way in: load, decide, check, store.
//!
//! A user's component may be slow, so it sees a command before the write lock is taken. The built-in
//! policy sees it under the lock, which costs less than reading the record twice. Nothing is ever
//! compiled under the lock.

mod deciders;
mod dry_run;
mod evaluation;
mod invariants;
mod submission;
mod transaction;

use std::sync::Arc;

pub use deciders::Deciders;
pub use dry_run::{Difference, DryRun, dry_run};
pub use evaluation::Evaluator;
use submission::{Attempt, Early};
pub use submission::{CANDIDATES, LeftOut, Remarks, Subject, Submission};
pub use transaction::{Outcome, Transaction};

use crate::base::failure::{Failure, Result};
use crate::model::Actor;
use crate::sandbox::{Components, NOT_LOADED, Source};
use crate::store::{Scope, Store, View};

/// After this many evaluations have gone stale on their way to the lock, the next is made under it.
const EARLY_TRIES: usize = 3;
/// Each try after those loads a component, so this is only reached if the rules change without end.
const TRIES: usize = 100;

/// The store, and the components that decide what goes into it.
#[derive(Clone)]
pub struct Writer {
    pub store: Arc<Store>,
    pub components: Arc<Components>,
}

impl Writer {
    /// Has a command decided, and returns once what it changed is on disk. None if there was no
    /// record for it: the queue had nothing for this caller, or the key is gone.
    pub async fn submit(&self, submission: Submission) -> Result<Option<Outcome>> {
        let submission = Arc::new(submission);
        let mut is_early =
            self.components.has_users() && self.store.peek(&submission.scope, |view| view.may_have_components())?;
        for tries in 0..TRIES {
            let early = if is_early { Some(self.evaluate_early(submission.clone()).await?) } else { None };
            if early.as_ref().is_some_and(Early::is_empty) {
                return Ok(None);
            }
            let (actor, submission) = (submission.actor.clone(), submission.clone());
            let attempt = self.attempt(actor, move |transaction| {
                let source = if tries < EARLY_TRIES { Source::Nowhere } else { Source::Memory };
                submission.carry_out(transaction, early, source)
            });
            match attempt.await {
                Ok(Attempt::Done(outcome)) => return Ok(outcome.map(|outcome| *outcome)),
                Err(failure) if !failure.is(NOT_LOADED) => return Err(failure),
                Ok(Attempt::Again) | Err(_) => is_early = true,
            }
        }
        Err(Failure::internal("the rules kept changing"))
    }

    async fn evaluate_early(&self, submission: Arc<Submission>) -> Result<Early> {
        self.off_the_lock(move |evaluator| submission.evaluate_early(evaluator)).await
    }

    /// Runs work that may compile and call components, on a thread of its own and one snapshot of the store.
    pub async fn off_the_lock<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Evaluator) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (slot, Self { store, components }) = (self.components.spare_slot().await, self.clone());
        let run = move |view: &View| {
            let _slot = slot;
            work(&Evaluator { view, components: &components, source: Source::Store(&|hash| view.component(hash)) })
        };
        tokio::task::spawn_blocking(move || store.peek(&Scope::Everything, run)).await?
    }

    async fn attempt<T: Send + 'static>(
        &self,
        actor: Actor,
        work: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let components = self.components.clone();
        self.store.write(move |tx| work(&mut Transaction { tx, components: &components, actor })).await
    }

    /// For work that must be one transaction, such as an import. If `work` needs a component that is
    /// not compiled yet, it is undone, and run again once that is.
    pub async fn transaction<T: Send + 'static>(
        &self,
        actor: &Actor,
        work: impl Fn(&mut Transaction) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let work = Arc::new(work);
        for _ in 0..TRIES {
            let work = work.clone();
            match self.attempt(actor.clone(), move |transaction| work(transaction)).await {
                Err(failure) if failure.is(NOT_LOADED) => {
                    self.off_the_lock(move |it| it.components.load_missing(&failure, it.source)).await?;
                }
                outcome => return outcome,
            }
        }
        Err(Failure::internal("the rules kept changing"))
    }
}
