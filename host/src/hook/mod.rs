//! What a client's start and stop hooks tell its agent. They read the store and never write to it.

mod identity;
mod input;
pub mod shell;
mod wake;

use std::fs;
use std::sync::Arc;

use docket_engine::base::failure::Result;
use docket_engine::base::home::{Home, write_atomically};
use docket_engine::base::{digest, limits};
use docket_engine::service::identity::Caller;
use docket_engine::service::open_work::{self, Work};
use docket_engine::service::{Docket, Request};
pub use identity::callers;
pub use input::Input;
pub use wake::wake;

use crate::setup::{self, Client};

/// The work of one identity, which may be at home in more than one project.
async fn gather(docket: &Arc<Docket>, callers: &[Caller], client: Client, with_waiting: bool) -> Result<Vec<Work>> {
    let (mut all, mut projects) = (vec![], vec![]);
    for caller in callers {
        let mut request = Request::new(docket.clone(), caller.clone());
        request.reviewer_in = Some(setup::reviewer_for(Some(client.name())));
        let call = request.enter().await?;
        if !projects.contains(&call.project().key) {
            projects.push(call.project().key);
            all.extend(open_work::of(&call, with_waiting)?);
        }
    }
    all.sort_by_key(|work| !work.holds_back);
    Ok(all)
}

fn list(opening: &str, all: &[Work], closing: &str) -> String {
    let lines: String = all.iter().take(limits::HOOK_ITEMS).map(|work| format!("- {}\n", work.line)).collect();
    let more = if all.len() > limits::HOOK_ITEMS { "There is more: call inbox.\n" } else { "" };
    format!("{opening}\n{lines}{more}{closing}")
}

/// The caller's open work, if it has any.
pub async fn start(docket: &Arc<Docket>, callers: &[Caller], client: Client) -> Result<Option<String>> {
    let all = gather(docket, callers, client, true).await?;
    let closing = "Go on with this rather than starting it again. The docket tool inbox has the details.";
    Ok((!all.is_empty()).then(|| list("You have open work in Docket:", &all, closing)))
}

/// Counts a reminder, and returns how many in a row there have been of this very state.
fn count_reminder(home: &Home, of_whom: &str, state: &str) -> Result<u32> {
    let (path, state) = (home.directory("reminders")?.join(digest::short(of_whom)), digest::short(state));
    let earlier = fs::read_to_string(&path).ok().and_then(|note| note.strip_prefix(&state)?.trim().parse::<u32>().ok());
    let count = earlier.unwrap_or(0).saturating_add(1);
    write_atomically(&path, format!("{state} {count}").as_bytes())?;
    Ok(count)
}

/// Why the caller should not end its turn yet, if there is a reason.
pub async fn stop(docket: &Arc<Docket>, callers: &[Caller], client: Client, input: &Input) -> Result<Option<String>> {
    let mut all = gather(docket, callers, client, false).await?;
    all.retain(|work| work.holds_back);
    let Some(caller) = callers.first().filter(|_| !all.is_empty()) else { return Ok(None) };
    // A client's word that the turn is no continuation can be missing or wrong, so this is counted too.
    let allowed = if input.is_continuation.is_some() { limits::STOP_REMINDERS } else { 1 };
    let state: String = all.iter().map(|work| work.state.as_str()).chain(input.conversation.as_deref()).collect();
    let count = count_reminder(&docket.home, &format!("{} {}", client.name(), caller.actor(None).party.id), &state);
    // Where the home takes no count, only the client's word keeps the reminders from going on for ever.
    if count.map_or(input.is_continuation != Some(false), |count| count > allowed) {
        return Ok(None);
    }
    wake::note_told(&docket.home, input, &all);
    let closing = "Use the docket tools. If you cannot go on with one, release or park it, or tell the user why.";
    Ok(Some(list("Before you stop, Docket has this for you:", &all, closing)))
}
