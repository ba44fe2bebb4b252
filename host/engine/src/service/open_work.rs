//! An agent's open work, from the standing that the policy left on each record.

use super::call::Call;
use super::inbox;
use crate::base::failure::Result;
use crate::base::limits;
use crate::model::{Kind, THE_HUMAN};
use crate::store::Stored;

pub struct Work {
    pub line: String,
    /// The agent should see to it before it ends its turn.
    pub holds_back: bool,
    /// A review or a task of the agent's has moved on, and the agent has not read that.
    pub is_news: bool,
    /// A verdict or an answer is still to come.
    pub is_waiting: bool,
    /// Changes when the work moves on, and not when a lease is renewed.
    pub state: String,
}

/// One line of bounded length. Agents wrote most of this text.
fn brief(text: &str) -> String {
    let mut characters = text.chars().map(|character| if character.is_control() { ' ' } else { character });
    let start: String = characters.by_ref().take(limits::HOOK_TEXT_CHARACTERS).collect();
    if characters.next().is_some() { start + "..." } else { start }
}

fn describe(stored: &Stored, is_unread: bool, step: &str, holds_back: bool) -> Work {
    let item = &stored.item;
    let reading = match stored.kind() {
        Kind::Review if is_unread => "It has news: read it with get_review_status. ",
        Kind::Task if is_unread => "It has news: read it with get_status. ",
        _ => "",
    };
    let [kind, title, status, step] = [item.type_name(), &item.title(), &item.status, step].map(brief);
    let line = format!("{kind} {} {title:?} is {status}. {reading}{step}", item.id);
    let moment = if item.claim.is_some() { item.status_since } else { item.version.into() };
    let is_waiting = item.awaits(THE_HUMAN);
    Work {
        line,
        holds_back,
        is_news: holds_back && !reading.is_empty(),
        is_waiting,
        state: format!("{} {moment}\n", item.id),
    }
}

/// `with_waiting` adds the caller's reviews that await a verdict.
pub fn of(call: &Call, with_waiting: bool) -> Result<Vec<Work>> {
    let actor = &call.actor;
    let contents = call.peek(|view| inbox::contents(view, actor, &[], None))?;
    let [id, _, alias] = actor.addresses();
    let mut all = vec![];
    let held = contents.holding.iter().map(|stored| (stored, true));
    for (stored, is_held) in held.chain(contents.awaiting.iter().map(|stored| (stored, false))) {
        let is_unread = call.seen_version(stored)? < stored.item.version;
        // What awaits a whole role is nobody's in particular.
        let is_theirs = stored.item.awaits(&id) || stored.item.awaits(&alias);
        let is_unfinished = (is_held || stored.kind() == Kind::Entry) && !stored.item.awaits(THE_HUMAN);
        let step = stored.item.next_step(actor).unwrap_or_default();
        all.push(describe(stored, is_unread, &step, is_theirs && (is_unfinished || (is_unread && !is_held))));
    }
    if with_waiting {
        for stored in &contents.pending {
            let work = describe(stored, false, "", false);
            let step = call.step_to_verdict(stored).replace(char::is_control, " ");
            all.push(Work { line: work.line + &step, is_waiting: true, ..work });
        }
    }
    Ok(all)
}
