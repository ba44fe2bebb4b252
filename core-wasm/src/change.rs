//! A decision under construction, and the parts of a record that every kind has.

use std::cell::OnceCell;

use crate::index::Index;
use crate::refusal::{Ruling, refuse};
use crate::settings::Settings;
use crate::types::{
    Actor, Attribute, Awaited, Body, Claim, Context, Decision, Detail, Event, Item, Message, Party, Requirement,
    Sample, Snapshot, Standing, Summary, Value,
};

/// Up to this many related records, going through them costs less than an index.
const FEW: usize = 16;

/// An [`Item`] with its body's kind known, so that handlers need not match on it.
pub struct Record<B> {
    pub id: String,
    pub version: u32,
    pub created_at: u64,
    pub updated_at: u64,
    pub status: String,
    pub status_since: u64,
    pub category: Option<String>,
    pub claim: Option<Claim>,
    pub claim_generation: u32,
    pub attributes: Vec<Attribute>,
    pub body: B,
}

impl Record<()> {
    pub fn open(item: Item) -> (Self, Body) {
        let Item {
            id,
            version,
            created_at,
            updated_at,
            status,
            status_since,
            category,
            claim,
            claim_generation,
            attributes,
            body,
            ..
        } = item;
        (
            Self {
                id,
                version,
                created_at,
                updated_at,
                status,
                status_since,
                category,
                claim,
                claim_generation,
                attributes,
                body: (),
            },
            body,
        )
    }

    pub fn with<B>(self, body: B) -> Record<B> {
        let Self {
            id,
            version,
            created_at,
            updated_at,
            status,
            status_since,
            category,
            claim,
            claim_generation,
            attributes,
            ..
        } = self;
        Record {
            id,
            version,
            created_at,
            updated_at,
            status,
            status_since,
            category,
            claim,
            claim_generation,
            attributes,
            body,
        }
    }
}

impl<B> Record<B> {
    pub fn seal(self, standing: Standing, wrap: impl FnOnce(B) -> Body) -> Item {
        let Self {
            id,
            version,
            created_at,
            updated_at,
            status,
            status_since,
            category,
            claim,
            claim_generation,
            attributes,
            body,
        } = self;
        let body = wrap(body);
        Item {
            id,
            version,
            created_at,
            updated_at,
            status,
            status_since,
            category,
            claim,
            claim_generation,
            standing,
            body,
            attributes,
        }
    }
}

/// One decision as it is being made: what it may know, and the events and records that it has so far.
pub struct Change<'a> {
    pub context: &'a Context,
    pub settings: &'a Settings,
    /// Without its subject, which the handler has.
    pub snapshot: &'a Snapshot,
    related_ids: OnceCell<Index<'a>>,
    decision: Decision,
}

impl<'a> Change<'a> {
    pub fn new(context: &'a Context, settings: &'a Settings, snapshot: &'a Snapshot) -> Self {
        let decision = Decision { items: vec![], events: vec![], messages: vec![], samples: vec![] };
        Self { context, settings, snapshot, related_ids: OnceCell::new(), decision }
    }

    pub fn related(&self, id: &str) -> Option<&'a Summary> {
        let all = &self.snapshot.related;
        if all.len() <= FEW {
            return all.iter().find(|related| related.id == id);
        }
        all.get(self.related_ids.get_or_init(|| Index::of(all.iter().map(|related| &related.id))).position(id)?)
    }

    pub fn now(&self) -> u64 {
        self.context.now
    }

    /// When the machine last slept, if the host knows of that.
    pub fn sleep(&self) -> Option<std::ops::Range<u64>> {
        let slept = self.context.attributes.iter().find(|attribute| attribute.key == "slept")?;
        let (start, end) = slept.value.split_once("..")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    }

    /// How many bytes of the diff a verdict's sender has not been sent, and the offset of the first.
    pub fn unread(&self) -> Option<(&'a str, &'a str)> {
        self.context.attributes.iter().find(|attribute| attribute.key == "unread")?.value.split_once('@')
    }

    pub fn actor(&self) -> &'a Actor {
        &self.context.actor
    }

    pub fn party(&self) -> &'a Party {
        &self.context.actor.party
    }

    pub fn new_record<B>(&self, status: &str, body: B) -> Ruling<Record<B>> {
        let no_id = || refuse("no_id", "The host issued no id for a new record.", "Pass one in the context's new-ids.");
        Ok(Record {
            id: self.context.new_ids.first().ok_or_else(no_id)?.clone(),
            version: 0,
            created_at: self.now(),
            updated_at: self.now(),
            status: status.into(),
            status_since: self.now(),
            category: None,
            claim: None,
            claim_generation: 0,
            attributes: vec![],
            body,
        })
    }

    /// Records something that leaves the status alone.
    pub fn event<B>(&mut self, record: &Record<B>, name: &str, label: &str) -> &mut Event {
        self.decision.events.push_mut(Event {
            item: record.id.clone(),
            name: name.into(),
            label: label.into(),
            old_status: None,
            new_status: None,
            details: vec![],
        })
    }

    /// Moves a record to `status`, and notes how long it spent in the one before.
    pub fn transition<B>(
        &mut self,
        record: &mut Record<B>,
        kind: &str,
        status: &str,
        name: &str,
        label: &str,
    ) -> &mut Event {
        let old_status = std::mem::replace(&mut record.status, status.into());
        self.sample_since([kind, ".time_in.", &old_status].concat(), record.status_since);
        record.status_since = self.now();
        let event = self.event(record, name, label);
        event.old_status = Some(old_status);
        event.new_status = Some(status.into());
        event
    }

    pub fn message<B>(&mut self, record: &Record<B>, side: &str, round: u32, body: String) -> &mut Message {
        let item = record.id.clone();
        let message = Message { item, side: side.into(), round, body, metadata: None, path: None, line: None };
        self.decision.messages.push_mut(message)
    }

    pub fn sample_since(&mut self, name: impl Into<String>, start: u64) {
        self.decision.samples.push(Sample { name: name.into(), value: self.now().saturating_sub(start) });
    }

    /// Adds a new record to a decision that is about another.
    pub fn also_write(&mut self, item: Item) {
        self.decision.items.push(item);
    }

    pub fn finish(mut self, item: Option<Item>) -> Decision {
        self.decision.items.extend(item);
        self.decision
    }
}

pub fn awaited(who: &str, step: &str) -> Awaited {
    Awaited { who: who.into(), step: step.into() }
}

pub fn requirement(name: &str, met: bool, detail: String) -> Requirement {
    Requirement { name: name.into(), met, detail }
}

pub fn blank_standing() -> Standing {
    Standing {
        closed: false,
        fulfilled: false,
        ready: false,
        rank: 0,
        awaits: vec![],
        barred: vec![],
        due_at: None,
        requirements: vec![],
        flaws: vec![],
        watches: vec![],
        informs: vec![],
        shown: vec![],
        locks: vec![],
    }
}

impl Summary {
    pub fn shown(&self, key: &str) -> Option<&str> {
        self.shown.iter().find(|shown| shown.key == key).map(|shown| shown.value.as_str())
    }
}

impl Event {
    pub fn with(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.details.push(Detail { key: key.into(), value: value.into() });
        self
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}
