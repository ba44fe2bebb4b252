//! What a caller holds and what awaits it, and events as they happen.

use super::call::Call;
use super::gate_state::{self, GateOff};
use super::inputs::Timeout;
use super::records::Headline;
use super::tasks::Decision;
use super::waiters::{Subscription, Topic};
use crate::base::failure::Result;
use crate::base::{clock, limits};
use crate::model::{Actor, Body, HUMAN, Kind};
use crate::replies;
use crate::store::{Filter, Logged, Order, Stored, View};

const SHOWN: usize = 50;
const CLAIMABLE_SHOWN: usize = 5;
const QUEUES: [(Kind, &str); 2] = [(Kind::Review, "claim-review"), (Kind::Task, "claim-task")];

#[derive(Default)]
pub struct ReadInbox {
    /// Until something is new.
    pub wait: bool,
    /// The `since` of an earlier reply. Without it, what the caller has not seen is new.
    pub since: Option<i64>,
    pub timeout_s: Timeout,
}

replies! {
    /// Its JSON names the record as the tools for its kind do.
    #[derive(Default)]
    struct InboxEntry {
        #[serde(skip)]
        record: Headline,
        review_id?: Option<String>,
        task_id?: Option<String>,
        id?: Option<String>,
        #[serde(rename = "type")]
        kind?: Option<String>,
        status: String,
        intent?: Option<String>,
        description?: Option<String>,
        title?: Option<String>,
        verdict_reason?: Option<String>,
        question?: Option<Decision>,
        answer?: Option<String>,
        claim_generation?: Option<u32>,
        lease_expires_at?: Option<String>,
        new?: bool,
        next?: Option<String>,
    }

    struct Inbox {
        since: i64,
        holding: Vec<InboxEntry>,
        awaiting: Vec<InboxEntry>,
        claimable: Vec<InboxEntry>,
        /// Only the human is told.
        gate_off?: Vec<GateOff>,
        more?: Option<&'static str>,
        timed_out?: bool,
        next?: Option<&'static str>,
    }
}

pub(super) struct Contents {
    head: i64,
    pub holding: Vec<Stored>,
    pub awaiting: Vec<Stored>,
    claimable: Vec<Stored>,
}

pub(super) fn contents(view: &View, actor: &Actor, queues: &[Kind]) -> Result<Contents> {
    let id = &actor.party.id;
    let mut awaiting =
        actor.addresses().iter().map(|who| view.inbox(who, false, SHOWN + 1)).collect::<Result<Vec<_>>>()?.concat();
    awaiting.sort_by_key(|stored| std::cmp::Reverse(stored.key));
    awaiting.dedup_by_key(|stored| stored.key);
    let mut claimable = vec![];
    for kind in queues {
        claimable.extend(view.list(&Filter::claimable(*kind, id), Order::Queue, None, CLAIMABLE_SHOWN)?.items);
    }
    let holding = view.inbox(id, true, SHOWN + 1)?;
    awaiting.retain(|awaited| !holding.iter().any(|held| held.key == awaited.key));
    Ok(Contents { head: view.journal_head()?, holding, awaiting, claimable })
}

fn entry(Stored { item, .. }: &Stored, actor: &Actor, is_new: bool) -> InboxEntry {
    let (id, title) = (Some(item.id.clone()), Some(item.title()));
    let claim = item.claim.as_ref().filter(|claim| claim.holder.id == actor.party.id);
    let common = InboxEntry {
        record: item.into(),
        status: item.status.clone(),
        claim_generation: claim.map(|_| item.claim_generation),
        lease_expires_at: claim.zip(item.standing.due_at).map(|(claim, _)| clock::iso(claim.expires_at)),
        new: is_new,
        next: item.next_step(actor),
        ..InboxEntry::default()
    };
    match &item.body {
        Body::Review(review) => {
            InboxEntry { review_id: id, intent: title, verdict_reason: review.verdict_reason.clone(), ..common }
        }
        Body::Entry(_) => InboxEntry { id, kind: Some(item.type_name().into()), title, ..common },
        Body::Task(task) => {
            let (question, answer) = (
                item.open_question().map(Decision::from),
                task.questions.last().and_then(|last| last.resolution.clone()),
            );
            InboxEntry { task_id: id, description: title, question, answer, ..common }
        }
    }
}

pub async fn read(call: Call, ReadInbox { wait, since, timeout_s }: ReadInbox) -> Result<Inbox> {
    let allowed = call.actions().await;
    let may = |action: &str| allowed.as_ref().is_none_or(|allowed| allowed.iter().any(|name| name == action));
    let queues: Vec<_> = QUEUES.into_iter().filter(|(_, action)| may(action)).map(|(kind, _)| kind).collect();
    let mut wait = call.wait(wait, timeout_s, || {
        let ready = queues.iter().flat_map(|kind| Topic::across(call.scope(), |project| Topic::Ready(*kind, project)));
        ready.chain(call.actor.addresses().map(Topic::Inbox)).collect()
    });
    let describe = |stored: &Stored| {
        let is_new = match since {
            Some(since) => stored.changed > since,
            None => call.seen_version(stored)? < stored.item.version,
        };
        Ok(entry(stored, &call.actor, is_new))
    };
    loop {
        let (actor, kinds) = (call.actor.clone(), queues.clone());
        let Contents { head, holding, awaiting, claimable } =
            call.read(move |view| contents(view, &actor, &kinds)).await?;
        let lists = [holding, awaiting, claimable];
        let [holding, awaiting, claimable] =
            lists.each_ref().map(|list| list.iter().take(SHOWN).map(describe).collect::<Result<Vec<_>>>());
        let (holding, awaiting, claimable) = (holding?, awaiting?, claimable?);
        if holding.iter().chain(&awaiting).chain(&claimable).any(|entry| entry.new) || !wait.next().await? {
            lists.iter().flat_map(|list| list.iter().take(SHOWN)).for_each(|stored| call.saw(stored));
            let is_cut = lists.iter().any(|list| list.len() > SHOWN);
            let more = is_cut.then_some("Only the newest 50 are shown. Finish some, or use the list tools.");
            let next = wait.timed_out.then_some("Nothing is new yet. Call inbox with wait again.");
            let gate_off = if call.actor.role == HUMAN { gate_state::in_scope(&call).await } else { vec![] };
            return Ok(Inbox {
                since: head,
                holding,
                awaiting,
                claimable,
                gate_off,
                more,
                timed_out: wait.timed_out,
                next,
            });
        }
    }
}

/// The events of a call's projects, from when it was made.
pub struct Events {
    call: Call,
    changes: Subscription,
    last: i64,
}

impl Events {
    pub fn from_now(call: Call) -> Result<Self> {
        let changes = call.docket.waiters.subscribe(Topic::across(call.scope(), Topic::Anything));
        Ok(Self { changes, last: call.peek(|view| view.journal_head())?, call })
    }

    /// Waits until there are some.
    pub async fn next(&mut self) -> Result<Vec<Logged>> {
        loop {
            // A restore can take the journal back.
            self.last = self.last.min(self.call.peek(|view| view.journal_head())?);
            let events = self.call.peek(|view| view.events(self.last, limits::PAGE_ROWS as usize))?;
            if let Some(event) = events.last() {
                self.last = event.key;
                return Ok(events);
            }
            self.changes.changed().await;
        }
    }
}
