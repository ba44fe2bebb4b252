//! What a caller holds and what awaits it, and events as they happen.

use super::call::Call;
use super::fitting::json_bytes;
use super::gate_state::{self, GateOff};
use super::inputs::Timeout;
use super::records::Headline;
use super::reviews::Missed;
use super::tasks::Decision;
use super::waiters::{Subscription, Topic};
use crate::base::failure::Result;
use crate::base::{clock, limits};
use crate::model::checks::CheckState;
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
        #[serde(skip)]
        key: i64,
        #[serde(skip)]
        changed: i64,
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
        checks?: Vec<CheckState>,
        #[serde(flatten)]
        missed: Missed,
        outcome?: Option<String>,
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
        /// The caller's own reviews, where the next move is someone else's.
        pending?: Vec<InboxEntry>,
        /// What the caller held or was waiting for, until someone else ended that. Each is listed once.
        ended?: Vec<InboxEntry>,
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
    pub pending: Vec<Stored>,
    /// Each with the version at which it ended for the caller.
    ended: Vec<(Stored, u32)>,
}

fn is_in(list: &[Stored], stored: &Stored) -> bool {
    list.iter().any(|listed| listed.key == stored.key)
}

pub(super) fn contents(view: &View, actor: &Actor, queues: &[Kind], since: Option<i64>) -> Result<Contents> {
    let id = &actor.party.id;
    let mut awaiting =
        actor.addresses().iter().map(|who| view.inbox(who, false, SHOWN + 1)).collect::<Result<Vec<_>>>()?.concat();
    awaiting.sort_by_key(|stored| std::cmp::Reverse(stored.key));
    awaiting.dedup_by_key(|stored| stored.key);
    let mut claimable = vec![];
    for kind in queues {
        claimable.extend(view.list(&Filter::offered_to(*kind, actor), Order::Queue, None, CLAIMABLE_SHOWN)?.items);
    }
    if queues.contains(&Kind::Review) {
        // The caller may be leaving the front of the queue to others, and that must not hide what arrives behind it.
        let offered = Filter::offered_to(Kind::Review, actor);
        let mut latest = view.list(&offered, Order::Recent, None, CLAIMABLE_SHOWN)?.items;
        latest.retain(|stored| !offered.bars(&stored.item.standing) && !is_in(&claimable, stored));
        claimable.extend(latest.into_iter().rev());
    }
    let holding = view.inbox(id, true, SHOWN + 1)?;
    awaiting.retain(|awaited| !is_in(&holding, awaited));
    let mut pending = view.proposed_by(id, SHOWN + 1)?;
    pending.retain(|stored| !is_in(&holding, stored) && !is_in(&awaiting, stored));
    let mut ended = view.notices(id, since, SHOWN + 1)?;
    ended.retain(|(stored, _)| !is_in(&holding, stored));
    Ok(Contents { head: view.journal_head()?, holding, awaiting, claimable, pending, ended })
}

fn entry(Stored { item, key, changed, .. }: &Stored, actor: &Actor, is_new: bool) -> InboxEntry {
    let (id, title) = (Some(item.id.clone()), Some(item.title()));
    let claim = item.claim.as_ref().filter(|claim| claim.holder.id == actor.party.id);
    let common = InboxEntry {
        record: item.into(),
        key: *key,
        changed: *changed,
        status: item.status.clone(),
        claim_generation: claim.map(|_| item.claim_generation),
        lease_expires_at: claim.zip(item.standing.due_at).map(|(claim, _)| clock::iso(claim.expires_at)),
        new: is_new,
        next: item.next_step(actor),
        ..InboxEntry::default()
    };
    match &item.body {
        Body::Review(review) => {
            let (verdict_reason, checks) = (review.verdict_reason.clone(), item.checks());
            InboxEntry { review_id: id, intent: title, verdict_reason, checks, ..common }
        }
        Body::Entry(_) => InboxEntry { id, kind: Some(item.type_name().into()), title, ..common },
        Body::Task(task) => {
            let (question, answer) = (
                item.open_question().map(Decision::from),
                task.questions.last().and_then(|last| last.resolution.clone()),
            );
            InboxEntry { task_id: id, description: title, outcome: task.outcome.clone(), question, answer, ..common }
        }
    }
}

impl Inbox {
    fn lists(&mut self) -> [&mut Vec<InboxEntry>; 5] {
        [&mut self.holding, &mut self.awaiting, &mut self.pending, &mut self.ended, &mut self.claimable]
    }

    /// Keeps what a reply has room for, with the oldest news first. Returns the keys of the records that it drops.
    fn fit(&mut self) -> Vec<i64> {
        let listed = self.lists().into_iter().flat_map(|list| list.iter());
        let mut sizes: Vec<_> = listed.map(|it| (it.new.then_some(it.changed), it.key, json_bytes(it) + 1)).collect();
        sizes.sort_by_key(|(news, ..)| news.unwrap_or(i64::MAX));
        let mut room = limits::PAGE_BYTES;
        let fits = |(.., bytes): &&(_, _, usize)| room.checked_sub(*bytes).map(|left| room = left).is_some();
        let dropped = sizes.split_off(sizes.iter().take_while(fits).count().max(1).min(sizes.len()));
        let Some((first_news, ..)) = dropped.first() else { return vec![] };
        self.since = first_news.map_or(self.since, |changed| changed - 1);
        self.more = Some("Not all fits one reply. News comes first: call again for more, or use the list tools.");
        let mut keys: Vec<_> = dropped.iter().map(|(_, key, _)| *key).collect();
        keys.retain(|key| sizes.iter().all(|(_, kept, _)| kept != key));
        self.lists().into_iter().for_each(|list| list.retain(|entry| !keys.contains(&entry.key)));
        keys
    }
}

/// One look at an inbox, as it is put into words.
struct Reading<'a> {
    call: &'a Call,
    since: Option<i64>,
    /// The bytes that are left for reviews' news.
    room: usize,
    /// What the caller will have seen, if this look becomes the reply.
    sent: Vec<&'a Stored>,
    /// Those whose news did not fit. They stay unseen, whatever other list has them.
    postponed: Vec<i64>,
    has_news: bool,
}

impl<'a> Reading<'a> {
    fn is_new(&self, stored: &Stored, is_unseen: bool) -> bool {
        self.since.map_or(is_unseen, |since| stored.changed > since)
    }

    fn send(&mut self, stored: &'a Stored, entry: InboxEntry) -> InboxEntry {
        self.sent.push(stored);
        self.has_news |= entry.new;
        entry
    }

    fn offer(&mut self, stored: &'a Stored) -> Result<InboxEntry> {
        let is_new = self.is_new(stored, self.call.seen_version(stored)? < stored.item.version);
        Ok(self.send(stored, entry(stored, &self.call.actor, is_new)))
    }

    /// A listed review counts as seen, so it brings what has been said of it. With `needs_words`, a change in
    /// which nothing was said, such as a claim, is no news.
    fn with_news(&mut self, stored: &'a Stored, needs_words: bool) -> Result<InboxEntry> {
        let seen = self.call.seen_version(stored)?;
        let is_unseen = seen < stored.item.version;
        let mut entry = entry(stored, &self.call.actor, self.is_new(stored, is_unseen));
        if stored.kind() == Kind::Review {
            entry.next = super::reviews::holders_step(self.call, stored)?.or(entry.next);
        }
        if is_unseen && stored.kind() == Kind::Review {
            if self.room == 0 {
                self.postponed.push(stored.key);
                entry.missed = Missed::postponed();
                return Ok(self.send(stored, entry));
            }
            entry.missed = Missed::beside_reason(self.call, stored, seen)?;
            let bytes = json_bytes(&entry.missed);
            self.room = self.room.saturating_sub(bytes);
            // Its checks have passed, and nobody else will start its reviewer.
            let has_step = || !entry.checks.is_empty() && self.call.must_start_reviewer(stored);
            entry.new &= !(needs_words && self.since.is_none() && entry.missed.is_empty() && !has_step());
        }
        Ok(self.send(stored, entry))
    }

    fn pending(&mut self, stored: &'a Stored) -> Result<InboxEntry> {
        Ok(InboxEntry { next: Some(self.call.step_to_verdict(stored)), ..self.with_news(stored, true)? })
    }

    fn ended(&mut self, stored: &'a Stored, version: u32) -> Result<Option<InboxEntry>> {
        let is_wanted = self.since.is_some_and(|since| stored.changed > since);
        let seen = self.call.seen_version(stored)?;
        if !is_wanted && seen >= version {
            return Ok(None);
        }
        let is_review = stored.kind() == Kind::Review && self.room > 0;
        let missed = if is_review { Missed::beside_reason(self.call, stored, seen)? } else { Missed::default() };
        self.room = self.room.saturating_sub(json_bytes(&missed));
        if is_review && stored.item.standing.closed && stored.item.standing.fulfilled && !missed.has_words() {
            self.sent.push(stored);
            return Ok(None);
        }
        let next = (!stored.item.standing.closed).then(|| "Your claim has ended. Stop work on it.".into());
        Ok(Some(self.send(stored, InboxEntry { next, missed, ..entry(stored, &self.call.actor, true) })))
    }

    fn describe(&mut self, contents: &'a Contents) -> Result<Inbox> {
        let Contents { head, holding, awaiting, claimable, pending, ended } = contents;
        let first = |list: &'a [Stored]| list.iter().take(SHOWN);
        let is_cut = [holding.len(), awaiting.len(), pending.len(), ended.len()].iter().any(|length| *length > SHOWN);
        Ok(Inbox {
            since: *head,
            holding: first(holding).map(|stored| self.with_news(stored, false)).collect::<Result<_>>()?,
            awaiting: first(awaiting).map(|stored| self.with_news(stored, false)).collect::<Result<_>>()?,
            pending: first(pending).map(|stored| self.pending(stored)).collect::<Result<_>>()?,
            claimable: first(claimable).map(|stored| self.offer(stored)).collect::<Result<_>>()?,
            ended: (ended.iter().take(SHOWN))
                .filter_map(|(stored, version)| self.ended(stored, *version).transpose())
                .collect::<Result<_>>()?,
            gate_off: vec![],
            more: is_cut
                .then_some("Each list has only its newest 50. Finish some and call again, or use the list tools."),
            timed_out: false,
            next: None,
        })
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
    loop {
        let (actor, kinds) = (call.actor.clone(), queues.clone());
        let contents = call.read(move |view| contents(view, &actor, &kinds, since)).await?;
        let (room, sent, postponed) = (limits::INBOX_NEWS_BYTES, vec![], vec![]);
        let mut reading = Reading { call: &call, since, room, sent, postponed, has_news: false };
        let mut inbox = reading.describe(&contents)?;
        wait.unless_unstarted(&contents.pending);
        if reading.has_news || !wait.next().await? {
            if call.actor.role != HUMAN {
                reading.postponed.extend(inbox.fit());
            }
            let told = reading.sent.iter().filter(|stored| !reading.postponed.contains(&stored.key));
            told.for_each(|stored| call.saw(stored));
            inbox.timed_out = wait.timed_out;
            let has_step = || contents.pending.iter().any(|review| call.must_start_reviewer(review));
            inbox.next = (wait.timed_out && !has_step()).then_some("Nothing is new yet. Call inbox with wait again.");
            if call.actor.role == HUMAN {
                inbox.gate_off = gate_state::in_scope(&call).await;
            }
            return Ok(inbox);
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
