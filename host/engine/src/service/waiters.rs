//! Parked waits, and which of them a change wakes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::Kind;
use crate::model::checks::THE_CHECKER;
use crate::store::{Committed, Scope, Touched};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Item(i64),
    Inbox(String),
    /// Any change in this project, or in any.
    Anything(Option<i64>),
    /// A record became ready in this project, or in any. Wakes every waiter.
    Ready(Kind, Option<i64>),
    /// The same, but wakes one waiter, who passes it on if the record is not for it.
    Queue(Kind, Option<i64>),
}

impl Topic {
    pub fn across(scope: &Scope, topic: impl Fn(Option<i64>) -> Self) -> Vec<Self> {
        match scope {
            Scope::Everything => vec![topic(None)],
            Scope::Projects(projects) => projects.iter().map(|project| topic(Some(*project))).collect(),
        }
    }
}

#[derive(Default)]
struct Bell {
    notify: Notify,
    rung: AtomicBool,
}

impl Bell {
    fn ring(&self) {
        self.rung.store(true, Ordering::Release);
        self.notify.notify_one();
    }
}

#[derive(Default)]
struct Registry {
    last_ticket: u64,
    parked: HashMap<Topic, BTreeMap<u64, Arc<Bell>>>,
}

impl Registry {
    fn ring_all(&self, topic: &Topic) {
        self.parked.get(topic).into_iter().flat_map(BTreeMap::values).for_each(|bell| bell.ring());
    }

    fn ring_next(&self, topic: &Topic, after_ticket: u64) {
        if let Some((_, bell)) = self.parked.get(topic).and_then(|line| line.range(after_ticket + 1..).next()) {
            bell.ring();
        }
    }
}

#[derive(Default)]
pub struct Waiters {
    registry: Mutex<Registry>,
    /// Tells the watcher of other processes that someone is waiting.
    pub arrival: Notify,
    /// This process has committed a review that wants a check.
    pub check_wanted: Notify,
    /// Waiters have been told of the journal up to this row.
    pub told_through: AtomicI64,
}

impl Waiters {
    /// Subscribe before looking, and no change can fall between the look and the wait.
    pub fn subscribe(self: &Arc<Self>, topics: Vec<Topic>) -> Subscription {
        let bell = Arc::new(Bell::default());
        let mut registry = self.registry.lock();
        registry.last_ticket += 1;
        let ticket = registry.last_ticket;
        for topic in &topics {
            registry.parked.entry(topic.clone()).or_default().insert(ticket, bell.clone());
        }
        self.arrival.notify_one();
        Subscription { waiters: self.clone(), topics, ticket, bell, has_turn: false }
    }

    pub fn is_empty(&self) -> bool {
        self.registry.lock().parked.is_empty()
    }

    pub fn announce(&self, Committed { journal: (before, after), touched }: Committed) {
        let _ = self.told_through.compare_exchange(before, after, Ordering::AcqRel, Ordering::Acquire);
        if touched.iter().any(|touched| touched.inboxes.iter().any(|who| who == THE_CHECKER)) {
            self.check_wanted.notify_one();
        }
        self.wake(touched);
    }

    pub fn wake(&self, touched: Vec<Touched>) {
        let registry = self.registry.lock();
        if registry.parked.is_empty() {
            return;
        }
        for Touched { key, project, kind, ready, inboxes } in touched {
            [Topic::Item(key), Topic::Anything(Some(project)), Topic::Anything(None)]
                .iter()
                .for_each(|topic| registry.ring_all(topic));
            inboxes.into_iter().for_each(|who| registry.ring_all(&Topic::Inbox(who)));
            for project in [Some(project), None].into_iter().filter(|_| ready) {
                registry.ring_all(&Topic::Ready(kind, project));
                registry.ring_next(&Topic::Queue(kind, project), 0);
            }
        }
    }

    /// For when it is not known what changed.
    pub fn wake_everyone(&self) {
        let registry = self.registry.lock();
        for topic in registry.parked.keys() {
            match topic {
                Topic::Queue(..) => registry.ring_next(topic, 0),
                _ => registry.ring_all(topic),
            }
        }
    }
}

pub struct Subscription {
    waiters: Arc<Waiters>,
    topics: Vec<Topic>,
    ticket: u64,
    bell: Arc<Bell>,
    /// This waiter was woken for a queue that may still hold work for those behind it.
    has_turn: bool,
}

impl Subscription {
    pub async fn changed(&mut self) {
        if std::mem::take(&mut self.has_turn) {
            self.pass_turn(&self.waiters.registry.lock());
        }
        self.bell.notify.notified().await;
        self.bell.rung.store(false, Ordering::Release);
        self.has_turn = true;
    }

    /// The queue is empty, so there is nothing to pass on.
    pub fn end_turn(&mut self) {
        self.has_turn = false;
    }

    fn pass_turn(&self, registry: &Registry) {
        let queues = self.topics.iter().filter(|topic| matches!(topic, Topic::Queue(..)));
        queues.for_each(|queue| registry.ring_next(queue, self.ticket));
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut registry = self.waiters.registry.lock();
        if self.has_turn || self.bell.rung.load(Ordering::Acquire) {
            self.pass_turn(&registry);
        }
        for topic in &self.topics {
            if let Some(line) = registry.parked.get_mut(topic)
                && line.remove(&self.ticket).is_some()
                && line.is_empty()
            {
                registry.parked.remove(topic);
            }
        }
    }
}
