//! Whose hook this is. When that cannot be told, it is nobody's: another agent's work would mislead.

use std::path::PathBuf;
use std::sync::Arc;

use docket_engine::base::failure::Result;
use docket_engine::base::platform;
use docket_engine::model::HUMAN;
use docket_engine::service::Docket;
use docket_engine::service::identity::{Caller, DEFAULT_ROLE, FoundSeat, Identity, Seat, WorkingDirectory};
use docket_engine::service::projects::worktree_of;
use docket_engine::service::runner::REVIEWER;

use super::Input;
use crate::setup::Client;

/// The seats that rank lowest.
fn best<K: Ord>(seats: &[&FoundSeat], rank: impl Fn(&FoundSeat) -> K) -> Vec<FoundSeat> {
    let lowest = seats.iter().map(|seat| rank(seat)).min();
    seats.iter().copied().filter(|seat| Some(rank(seat)) == lowest).cloned().collect()
}

/// The seats that fit this hook best, and equally well.
fn find_seats(docket: &Docket, client: Option<Client>, agent: Option<&str>, input: &Input) -> Result<Vec<FoundSeat>> {
    let lineage = platform::lineage(std::process::id());
    let ancestors: Vec<_> = platform::parent_process().into_iter().chain(lineage.iter().copied()).collect();
    let worktrees: Vec<_> = input.directories.iter().map(|path| worktree_of(path).unwrap_or(path.clone())).collect();
    let all = Seat::sight(&docket.home, |holder| {
        let is_other_clients = client.zip(Client::recognise(&holder.client)).is_some_and(|(own, its)| own != its);
        let is_near = worktrees.contains(&holder.worktree)
            || holder.parent.is_some_and(|parent| ancestors.contains(&parent))
            || input.conversation.as_deref().is_some_and(|id| holder.has_conversation(id));
        is_near && !is_other_clients && agent.is_none_or(|agent| holder.agent.as_deref() == Some(agent))
    })?;

    let place =
        |seat: &FoundSeat| worktrees.iter().position(|path| *path == seat.holder.worktree).unwrap_or(usize::MAX);
    let distance = |seat: &FoundSeat| ancestors.iter().position(|pid| Some(*pid) == seat.holder.parent);
    let is_same_conversation = |seat: &FoundSeat| {
        let is_its = seat.is_of(&docket.home, input.conversation.as_ref()?);
        (is_its || seat.holder.conversation.is_some()).then_some(is_its)
    };
    // A reviewer subagent shares its parent's conversation and process, but not its hooks.
    let rank = |seat: &FoundSeat| (distance(seat).unwrap_or(usize::MAX), seat.holder.role == REVIEWER, place(seat));
    // A conversation's id changes when it is cleared, so another id counts against a seat only in a new process,
    // or where one process has many conversations.
    let is_strangers = |seat: &FoundSeat| {
        (input.is_new_process || (seat.holder.is_thread && !input.is_cleared))
            && is_same_conversation(seat) == Some(false)
    };
    let is_here = |seat: &FoundSeat| place(seat) != usize::MAX;
    let those = |is_live: bool, test: &dyn Fn(&FoundSeat) -> bool| -> Vec<_> {
        all.iter().filter(|seat| seat.is_live == is_live && test(seat)).collect()
    };

    let mut found = [
        those(true, &|seat| is_same_conversation(seat) == Some(true)),
        those(true, &|seat| distance(seat).is_some() && !is_strangers(seat)),
        those(false, &|seat| is_same_conversation(seat) == Some(true) && seat.holder.role != REVIEWER),
    ]
    .into_iter();
    if let Some(seats) = found.find(|seats| !seats.is_empty()) {
        return Ok(best(&seats, rank));
    }
    // Where descent is known, a live seat that a new process did not start is another window's.
    let live =
        those(true, &|seat| is_here(seat) && !is_strangers(seat) && (!input.is_new_process || lineage.is_empty()));
    if !live.is_empty() {
        return Ok(best(&live, place));
    }
    // A new server takes the first free seat of its row.
    let turn = |seat: &FoundSeat| if input.is_new_process { seat.number } else { 0 };
    let dead = those(false, &|seat| is_here(seat) && (input.is_new_process || !is_strangers(seat)));
    Ok(best(&dead, |seat| (seat.holder.role == REVIEWER, place(seat), turn(seat))))
}

/// The agent behind this hook, once for each directory that it may have work in. `own` is who this process is.
pub fn callers(
    docket: &Docket,
    own: Caller,
    client: Option<Client>,
    agent: Option<&str>,
    input: &Input,
) -> Result<Vec<Caller>> {
    let own_token = match &own.identity {
        Identity::Token(token) if token.role != HUMAN => Some(token.clone()),
        _ => None,
    };
    let mut seats = if own_token.is_some() { vec![] } else { find_seats(docket, client, agent, input)? };
    if let Some(conversation) = input.conversation.as_deref().filter(|_| input.is_cleared)
        && let Err(failure) = FoundSeat::note_clearing(&docket.home, &seats, conversation)
    {
        tracing::warn!("the cleared conversation is not noted: {failure}");
    }
    let seat = seats.pop().filter(|_| seats.is_empty());
    let holder = seat.as_ref().map(|seat| &seat.holder);
    let seats_token = holder.and_then(|holder| holder.token.as_ref()).map(|hash| docket.token_by_hash(hash));
    let token = own_token.or(seats_token.transpose()?.filter(|token| token.role != HUMAN));
    let role = token.as_ref().map(|token| &token.role).or(holder.map(|holder| &holder.role));
    let role = role.map_or(DEFAULT_ROLE.into(), String::clone);
    let identity = match (token, agent.or(holder.and_then(|holder| holder.agent.as_deref())), &seat) {
        (Some(token), ..) => Identity::Token(token),
        (None, Some(agent), _) => Identity::Agent(agent.into()),
        (None, None, Some(seat)) => Identity::Seat(Arc::new(seat.seat())),
        (None, None, None) => return Ok(vec![]),
    };
    let pin = own.pin.clone().or(holder.and_then(|holder| holder.pin.clone()));
    let caller = Caller { identity, role, pin, is_hub: false, ..own };
    let began_in = holder.map(|holder| &holder.directory).filter(|directory| directory.is_dir());
    let at = |directory: &PathBuf| WorkingDirectory::at(Some(directory.clone()));
    let directories = input.directories.iter().chain(began_in);
    Ok(directories.map(|directory| Caller { directory: at(directory), ..caller.clone() }).collect())
}
