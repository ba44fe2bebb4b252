//! The hook that outlives a turn, to start the next when a verdict or an answer comes.

use std::sync::Arc;
use std::{env, fs, process};

use docket_engine::base::failure::Result;
use docket_engine::base::home::{Home, write_atomically};
use docket_engine::base::{digest, limits, platform};
use docket_engine::service::Docket;
use docket_engine::service::identity::Caller;
use docket_engine::service::open_work::Work;

use super::{Input, gather, list};
use crate::setup::Client;

/// True only the first time that a conversation is told of this news. Where that cannot be noted, it is never true.
fn is_first_telling(home: &Home, input: &Input, work: &Work) -> bool {
    let name = digest::short(format!("told {:?} {}", input.conversation, work.state));
    home.directory("reminders").is_ok_and(|directory| fs::File::create_new(directory.join(name)).is_ok())
}

/// What another hook has said wakes nobody.
pub(super) fn note_told(home: &Home, input: &Input, all: &[Work]) {
    for work in all.iter().take(limits::HOOK_ITEMS).filter(|work| work.is_news) {
        is_first_telling(home, input, work);
    }
}

/// The news, once there is some. None when none is to come, the window has closed, or a later turn's hook has taken over.
pub async fn wake(docket: &Arc<Docket>, callers: &[Caller], input: &Input) -> Result<Option<String>> {
    // `claude --print`, and other clients that read Claude Code's settings, would wait for this hook.
    if callers.is_empty() || env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_none_or(|flag| flag != "1") {
        return Ok(None);
    }
    let client = env::var("CLAUDE_PID").ok().and_then(|pid| pid.parse().ok());
    let signs_of_life = || (platform::parent_process(), client.and_then(platform::birth_of));
    let at_first = signs_of_life();
    // A window's process outlasts `/clear`, which its conversation's id does not.
    let window = client.map(|pid| pid.to_string()).or(input.conversation.clone());
    let post = docket.home.directory("reminders")?.join(digest::short(format!("waiter {window:?}")));
    let own_mark = process::id().to_string();
    write_atomically(&post, own_mark.as_bytes())?;

    let mut last_seen = vec![];
    while signs_of_life() == at_first && fs::read_to_string(&post).is_ok_and(|mark| mark == own_mark) {
        let all = gather(docket, callers, Client::Claude, true).await?;
        let is_waiting = all.iter().any(|work| work.is_waiting);
        // News must last for two looks: an agent at work may be reading it, or the stop hook telling of it.
        let (mut news, fresh): (Vec<_>, Vec<_>) =
            all.into_iter().filter(|work| work.is_news).partition(|work| last_seen.contains(&work.state));
        last_seen = news.iter().chain(&fresh).map(|work| work.state.clone()).collect();
        news.retain(|work| is_first_telling(&docket.home, input, work));
        if !news.is_empty() {
            return Ok(Some(list("Docket has news for you:", &news, "Go on with it, using the docket tools.")));
        }
        if !is_waiting && fresh.is_empty() {
            break;
        }
        tokio::time::sleep(limits::WAKE_LOOK).await;
    }
    Ok(None)
}
