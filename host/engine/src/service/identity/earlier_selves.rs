//! The seats in other worktrees and roles whose work may be a conversation's own.

use super::conversation::Past;
use super::{FoundSeat, Seat, SeatHolder};
use crate::base::failure::Result;
use crate::base::home::Home;
use crate::store::{Scope, Store};

/// The dead seats of a coding agent's client and role that have open work, anywhere in its repository. A window can
/// begin where another's agent had gone, and a fork can begin anywhere.
pub(super) fn departed(home: &Home, store: &Store, holder: &SeatHolder) -> Result<Vec<String>> {
    if holder.repository.is_none() || holder.agent.is_some() || holder.token.is_some() {
        return Ok(vec![]);
    }
    let elsewhere = Seat::sight(home, |other| {
        (&other.client, &other.role, &other.repository) == (&holder.client, &holder.role, &holder.repository)
            && other.worktree != holder.worktree
            && other.agent.is_none()
    })?;
    let mut ids: Vec<_> = elsewhere.iter().filter(|seat| !seat.is_live).map(FoundSeat::id).collect();
    // They go into the record of each decision, so the idle ones are left out.
    if !ids.is_empty()
        && let Ok(at_work) = store.peek(&Scope::Everything, |view| view.actors_with_open_work())
    {
        let seats: Vec<_> = at_work.iter().filter_map(|id| id.split('/').next()).collect();
        ids.retain(|id| seats.contains(&id.as_str()));
    }
    Ok(ids)
}

impl Seat {
    /// Notes that a conversation calls from this seat. To hold one is not enough, since a reviewer's window starts
    /// the author's server too.
    pub fn note_author(&self, home: &Home, conversation: &str) -> Result {
        let mut past = Past::as_author(home, conversation);
        let ids = self.predecessors.iter().chain([&self.id]);
        let new: Vec<_> = ids.filter(|id| !past.predecessors.contains(id)).cloned().collect();
        if new.is_empty() {
            return Ok(());
        }
        past.predecessors.extend(new);
        past.keep_as_author(home, conversation)
    }

    /// The seats that `note_author` has noted for a conversation.
    pub fn authors_in(home: &Home, conversation: &str) -> Vec<String> {
        Past::as_author(home, conversation).predecessors
    }
}
