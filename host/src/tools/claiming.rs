//! Taking a record by its id, or the next one in a queue.

use super::Call;
use super::arguments::Timeout;
use super::motion::{Motion, Subject};
use super::waiting::Wait;
use crate::failure::Result;
use crate::policy::types::Command;
use crate::runner::require_may_claim;
use crate::store::{Agent, Filter, Kind};
use crate::waiters::Topic;
use crate::write::Outcome;

/// None if there was nothing for this caller to take before the wait ended.
pub async fn claim(
    call: &Call,
    kind: Kind,
    id: Option<String>,
    command: Command,
    wait: bool,
    timeout: &Timeout,
) -> Result<Option<Outcome>> {
    if call.id().starts_with(Agent::ID_PREFIX) {
        call.peek(|view| require_may_claim(view, call.id()))?;
    }
    let claimed = match id {
        Some(id) => {
            let motion = Motion::new(call, Subject::Of(kind, id), command, None).await?;
            let claimed = call.write(move |referee, scope| {
                require_may_claim(&referee.tx.view(scope), &referee.actor.party.id)?;
                motion.carry_out(referee)
            });
            Some(claimed.await?)
        }
        None => {
            next_in_queue(
                call,
                kind,
                command,
                call.wait(wait, timeout, || Topic::across(call.scope(), |project| Topic::Queue(kind, project))),
            )
            .await?
        }
    };
    if let Some(outcome) = &claimed {
        call.saw(&outcome.stored);
    }
    Ok(claimed)
}

async fn next_in_queue(call: &Call, kind: Kind, command: Command, mut wait: Wait<'_>) -> Result<Option<Outcome>> {
    loop {
        if call.peek(|view| view.count(&Filter::ready(kind)))? > 0 {
            let (filter, command, cancelled) =
                (Filter::claimable(kind, call.id()), command.clone(), call.cancelled.clone());
            // The client may leave while this is queued, and must not be given work.
            let claimed = call.write(move |referee, scope| {
                require_may_claim(&referee.tx.view(scope), &referee.actor.party.id)?;
                if cancelled.is_cancelled() { Ok(None) } else { referee.claim_next(scope, &filter, &command) }
            });
            if let Some(outcome) = claimed.await? {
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
