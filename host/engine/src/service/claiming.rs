//! Taking a record by its id, or the next one in a queue.

use super::call::Call;
use super::inputs::Timeout;
use super::waiters::Topic;
use crate::base::failure::Result;
use crate::model::{Command, Kind};
use crate::store::{Agent, Filter};
use crate::write::{Outcome, Subject, Submission};

/// What to claim.
#[derive(Default)]
pub struct Claim {
    /// None for the next in the queue.
    pub id: Option<String>,
    pub wait: bool,
    pub timeout_s: Timeout,
}

/// None if there was nothing for this caller to take before the wait ended.
pub async fn claim(
    call: &Call,
    kind: Kind,
    Claim { id, wait, timeout_s }: Claim,
    command: Command,
) -> Result<Option<Outcome>> {
    if call.id().starts_with(Agent::ID_PREFIX) {
        call.peek(|view| view.require_may_claim(call.id()))?;
    }
    let take = async |subject| {
        let submission =
            Submission { claimant: Some(call.cancelled.clone()), ..call.submission(subject, command.clone()) };
        Ok(call.docket.writer.submit(submission).await?.inspect(|outcome| call.saw(&outcome.stored)))
    };
    if let Some(id) = id {
        return take(Subject::Named(call.name(kind, &id))).await;
    }
    let mut wait = call.wait(wait, timeout_s, || Topic::across(call.scope(), |project| Topic::Queue(kind, project)));
    loop {
        if call.peek(|view| view.count(&Filter::ready(kind)))? > 0 {
            if let Some(outcome) = take(Subject::Next(kind)).await? {
                return Ok(Some(outcome));
            }
        } else if let Some(subscription) = &mut wait.subscription {
            subscription.end_turn();
        }
        if !wait.next().await? {
            return Ok(None);
        }
    }
}
