//! Taking a record by its id, or the next one in a queue.

use super::call::Call;
use super::inputs::Timeout;
use super::waiters::Topic;
use crate::base::failure::Result;
use crate::model::{Command, Kind};
use crate::store::{Agent, Filter};
use crate::write::{CANDIDATES, Outcome, Subject, Submission};

/// What to claim.
#[derive(Default)]
pub struct Claim {
    /// None for the next in the queue.
    pub id: Option<String>,
    pub wait: bool,
    pub timeout_s: Timeout,
}

fn submission(call: &Call, subject: Subject, command: &Command) -> Submission {
    Submission { claimant: Some(call.cancelled.clone()), ..call.submission(subject, command.clone()) }
}

async fn take(call: &Call, subject: Subject, command: &Command) -> Result<Option<Outcome>> {
    let outcome = call.docket.writer.submit(submission(call, subject, command)).await?;
    Ok(outcome.inspect(|outcome| call.saw(&outcome.stored)))
}

/// The first of the `ready` records that this caller may take, however many before it are for others.
async fn take_next(call: &Call, kind: Kind, command: &Command, ready: u64) -> Result<Option<Outcome>> {
    let at_the_front = take(call, Subject::Next(kind, None), command).await;
    // A rule's veto is of one record, and one further back may pass.
    let is_settled = at_the_front.as_ref().map_or_else(|failure| !failure.data.contains_key("rule"), Option::is_some);
    if is_settled || ready <= CANDIDATES as u64 {
        return at_the_front;
    }
    loop {
        let search = submission(call, Subject::Next(kind, None), command);
        let found = call.docket.writer.off_the_lock(move |evaluator| search.search_queue(evaluator, kind)).await?;
        let Some(further_back) = found else { return at_the_front };
        if let Some(outcome) = take(call, further_back, command).await? {
            return Ok(Some(outcome));
        }
    }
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
    if let Some(id) = id {
        return take(call, Subject::Named(call.name(kind, &id)), &command).await;
    }
    let mut wait = call.wait(wait, timeout_s, || Topic::across(call.scope(), |project| Topic::Queue(kind, project)));
    loop {
        let ready = call.peek(|view| view.count(&Filter::ready(kind)))?;
        if ready > 0 {
            if let Some(outcome) = take_next(call, kind, &command, ready).await? {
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
