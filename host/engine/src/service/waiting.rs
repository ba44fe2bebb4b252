//! A call that waits for something to change.

use tokio::time::Instant;

use super::call::{Call, Request};
use super::identity::token;
use super::inputs::Timeout;
use crate::base::failure::{Failure, Result};
use crate::base::limits;
use crate::model::Kind;
use crate::service::waiters::{Subscription, Topic};
use crate::store::{Stored, View};

/// Which record to read, and whether to wait until it changes.
#[derive(Default)]
pub struct Follow {
    pub id: String,
    pub wait: bool,
    /// The version that the caller knows. Without it, the last that it was sent.
    pub since: Option<u32>,
    pub timeout_s: Timeout,
}

impl Request {
    /// Reads a record, after waiting if asked for a version later than `since` or than the last one seen.
    pub(super) async fn follow(
        self,
        kind: Kind,
        Follow { id, wait: wanted, since, timeout_s: timeout }: Follow,
    ) -> Result<(Call, Update)> {
        let first_look = |request: &Self, view: &View| {
            let stored = view.find(&request.name(kind, &id))?;
            let seen = since.map_or_else(|| request.docket.seen.version(view, &stored, request.id()), Ok)?;
            Ok((stored, seen))
        };
        let (call, (mut stored, seen)) = self.enter_and(first_look).await?;
        // One check of several passing gives an author nothing to do.
        let is_midway = |stored: &Stored| since.is_none() && stored.item.is_being_checked() && call.wrote(stored);
        let has_news =
            |stored: &Stored| (stored.item.version > seen && !is_midway(stored)) || stored.item.standing.closed;
        let mut timed_out = false;
        if wanted && !has_news(&stored) {
            let look = || call.find(kind, &id);
            let mut wait = call.wait(true, timeout, || vec![Topic::Item(stored.key)]);
            if kind == Kind::Review {
                wait.unless_unstarted([&stored]);
            }
            stored = look()?;
            while !has_news(&stored) && wait.next().await? {
                stored = look()?;
            }
            timed_out = wait.timed_out;
        }
        Ok((call, Update { stored, seen, timed_out }))
    }
}

impl Call {
    /// Starts a wait, if the caller asked for one. Start it before the first look.
    pub(super) fn wait(&self, wanted: bool, timeout: Timeout, topics: impl FnOnce() -> Vec<Topic>) -> Wait<'_> {
        let subscription = wanted.then(|| self.docket.waiters.subscribe(topics()));
        Wait { call: self, subscription, deadline: Instant::now() + timeout.0, had_last_look: false, timed_out: false }
    }
}

pub struct Update {
    pub stored: Stored,
    /// The version that the caller knew before.
    pub seen: u32,
    pub timed_out: bool,
}

pub struct Wait<'a> {
    call: &'a Call,
    pub subscription: Option<Subscription>,
    deadline: Instant,
    had_last_look: bool,
    pub timed_out: bool,
}

impl Wait<'_> {
    /// Cuts the wait short if only the caller can start the reviewer of one of these. It may just have done so.
    pub fn unless_unstarted<'s>(&mut self, reviews: impl IntoIterator<Item = &'s Stored>) {
        if self.subscription.is_some() && reviews.into_iter().any(|review| self.call.must_start_reviewer(review)) {
            self.deadline = self.deadline.min(Instant::now() + limits::SUBAGENT_START);
        }
    }

    /// True when it is worth looking again, and false when the wait is over.
    pub async fn next(&mut self) -> Result<bool> {
        let Some(subscription) = &mut self.subscription else { return Ok(false) };
        super::request_budget::give_back();
        self.timed_out = tokio::select! {
            biased;
            () = self.call.cancelled.cancelled() => return Err(Failure::new("cancelled", "The call was cancelled.", "Call again.")),
            () = self.call.docket.stopping.cancelled() => true,
            // Not every change wakes a waiter, so one more look makes the reply current.
            () = tokio::time::sleep_until(self.deadline) => std::mem::replace(&mut self.had_last_look, true),
            () = subscription.changed() => false,
        };
        if !self.timed_out {
            token::require_live(&self.call.docket.store, &self.call.caller)?;
        }
        Ok(!self.timed_out)
    }
}
