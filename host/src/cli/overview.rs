//! `docket status`, `inbox` and `watch`

use std::collections::BTreeMap;

use clap::Args;
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::{clock, platform};
use docket_engine::model::HUMAN;
use docket_engine::service::identity::Caller;
use docket_engine::service::inbox::{self, Events, InboxEntry, ReadInbox};
use docket_engine::service::{Logged, status, upkeep};
use serde_json::json;

use super::check::describe_progress;
use super::output::{self, cell, cell_or_dash, short_id};
use super::session::Session;
use super::task::describe_question;

#[derive(Args)]
pub struct Reach {
    /// In every project
    #[arg(long)]
    all: bool,
}

impl Reach {
    async fn caller(&self, session: &Session) -> Result<Caller> {
        if self.all { session.caller_anywhere().await } else { session.caller().await }
    }
}

fn counts(by_status: &BTreeMap<String, u64>) -> String {
    let parts: Vec<_> =
        by_status.iter().map(|(status, count)| format!("{count} {}", cell(status.replace('_', " ")))).collect();
    if parts.is_empty() { "none open".into() } else { parts.join(", ") }
}

pub async fn status(session: &Session) -> Result {
    let status = status::status(session.request(session.caller().await?), ()).await?;
    session.show(&status, |reply| {
        let mut text = format!("You      {}\nStore    {}\n", cell(&reply.you.role), reply.store.state);
        if let Some(status::OpenWork { project, reviews, tasks, ledger, checks }) = &reply.work {
            let own = format!("{} (tier: {}) {}", cell(&project.name), project.tier, cell_or_dash(&project.tree));
            let (place, [reviews, tasks]) =
                (if project.hub { "all projects" } else { &own }, [reviews, tasks].map(counts));
            let ledger = format!("{} open goals, {} open drafts", ledger.open_goals, ledger.open_drafts);
            text += &format!("Project  {place}\nReviews  {reviews}\nTasks    {tasks}\nLedger   {ledger}\n");
            text.extend(checks.iter().map(|progress| format!("Checks   {}\n", describe_progress(progress))));
        }
        text.extend(reply.gate_off.iter().map(|off| format!("Gate off {}\n", cell(off.to_string()))));
        text
    })?;
    status.problem.or(status.store.problem).map_or(Ok(()), Err)
}

fn describe_entry(InboxEntry { record, question, next, .. }: &InboxEntry) -> String {
    let step = question.as_ref().map(describe_question).or(next.as_ref().map(|step| format!("    {}\n", cell(step))));
    format!("{}  {}  {}\n{}", short_id(&record.id), cell(&record.status), cell(&record.title), step.unwrap_or_default())
}

pub async fn inbox(session: &Session, reach: Reach) -> Result {
    // Anyone may read what awaits the human, and this changes nothing.
    let caller = Caller { role: HUMAN.into(), ..reach.caller(session).await? };
    let mut reply = inbox::read(session.enter(caller).await?, ReadInbox::default()).await?;
    reply.claimable.retain(|entry| entry.review_id.is_some() && entry.next.is_none());
    session.show(&reply, |reply| {
        let sections = [
            ("Needs you", &reply.awaiting),
            ("You hold", &reply.holding),
            ("Waiting for any reviewer", &reply.claimable),
            ("Yours, in review", &reply.pending),
            ("Ended", &reply.ended),
        ];
        let filled = sections.into_iter().filter(|(_, entries)| !entries.is_empty());
        let gate_off =
            reply.gate_off.iter().map(|off| format!("The commit gate is off. {}\n\n", cell(off.to_string())));
        let lists = filled.map(|(heading, entries)| {
            format!("{heading}:\n{}\n", entries.iter().map(describe_entry).collect::<String>())
        });
        let text: String = gate_off.chain(lists).collect();
        if text.is_empty() { "Nothing needs you.".into() } else { text }
    })
}

fn describe_event(event: &Logged, json: bool) -> Result {
    let Logged { item_id, kind, name, actor_name, old_status, new_status, at, .. } = event;
    if json {
        let line = json!({"at": clock::iso(*at), "kind": kind, "id": item_id, "event": name, "by": actor_name, "old_status": old_status, "new_status": new_status});
        return output::print_json_line(&line);
    }
    let [id, name, actor] = [short_id(item_id), cell(name), cell(actor_name)];
    let status = new_status.as_ref().map_or(String::new(), |status| format!(" -> {}", cell(status)));
    output::print(&format!("{}  {kind:6} {id:8}  {name} by {actor}{status}", clock::plain(*at)))
}

/// Prints events as they happen, until it is interrupted.
pub async fn watch(session: &Session, reach: Reach) -> Result {
    let call = session.enter(reach.caller(session).await?).await?;
    tokio::spawn(upkeep::watch_other_processes(session.docket.clone()));
    let (mut events, mut stop) =
        (Events::from_now(call)?, std::pin::pin!(platform::stop_signal().map_err(Failure::internal)?));
    eprintln!("Watching. Ctrl-C stops.");
    loop {
        tokio::select! {
            new = events.next() => new?.iter().try_for_each(|event| describe_event(event, session.json))?,
            () = &mut stop => return Ok(()),
        }
    }
}
