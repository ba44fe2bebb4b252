//! A review's past: its discussion and its events.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::base::clock;
use crate::base::failure::Result;
use crate::model::{Kind, Line};
use crate::replies;
use crate::service::call::Call;
use crate::service::inputs::{KeyCursor, Limit};
use crate::store::{Logged, Posted, Thread};

#[derive(Default)]
pub struct GetDiscussion {
    pub review_id: String,
    pub round: Option<u32>,
    pub limit: Limit,
    pub cursor: Option<KeyCursor>,
}

pub struct GetAuditLog {
    /// None for every record.
    pub review_id: Option<String>,
    pub limit: Limit,
    pub cursor: Option<KeyCursor>,
}

pub struct GetTimeline {
    pub review_id: String,
    pub limit: Limit,
    pub cursor: Option<KeyCursor>,
}

replies! {
    struct ShownMessage {
        id: String,
        sender_role: String,
        sender: String,
        round: u32,
        body: String,
        /// As JSON, if it was sent as that.
        metadata: Option<Value>,
        created_at: String,
        path?: Option<String>,
        line?: Option<u32>,
        old_line?: Option<u32>,
    }

    struct Discussion {
        review_id: String,
        count: usize,
        messages: Vec<ShownMessage>,
        next_cursor?: Option<String>,
    }

    struct AuditEntry {
        id: i64,
        /// The record's id, as `review_id`, `task_id` or `record_id`.
        #[serde(flatten)]
        record: BTreeMap<String, String>,
        event_type: String,
        actor: Option<String>,
        by: String,
        old_status: Option<String>,
        new_status: Option<String>,
        metadata: Option<Value>,
        created_at: String,
    }

    struct AuditLog {
        review_id?: Option<String>,
        count: usize,
        events: Vec<AuditEntry>,
        next_cursor?: Option<String>,
    }

    struct TimelineEntry {
        event_type: String,
        actor: Option<String>,
        by: String,
        timestamp: String,
        old_status?: Option<String>,
        new_status?: Option<String>,
        metadata?: Option<Value>,
    }

    struct Timeline {
        review_id: String,
        intent: String,
        current_status: String,
        project: Option<String>,
        category: Option<String>,
        event_count: usize,
        events: Vec<TimelineEntry>,
        next_cursor?: Option<String>,
    }
}

fn after(cursor: Option<KeyCursor>) -> i64 {
    cursor.map_or(0, |KeyCursor(key)| key)
}

pub async fn discussion(
    call: Call,
    GetDiscussion { review_id, round, limit, cursor }: GetDiscussion,
) -> Result<Discussion> {
    let describe = |Posted { id, at, sender, message, .. }| ShownMessage {
        id,
        sender_role: message.side,
        sender,
        round: message.round,
        body: message.body,
        metadata: message.metadata.map(|text| serde_json::from_str(&text).unwrap_or(Value::String(text))),
        created_at: clock::plain(at),
        path: message.path,
        line: Line::of(message.line).new,
        old_line: Line::of(message.line).old,
    };
    let (name, limit) = (call.name(Kind::Review, &review_id), limit.for_client(&call));
    call.read(move |view| {
        let (stored, thread) = (view.find(&name)?, Thread { round, after_key: after(cursor), ..Thread::default() });
        let posted = view.messages(&stored, &thread, limit.rows() + 1)?;
        let (messages, next_cursor) = limit.page(posted, |posted| posted.key, describe);
        Ok(Discussion { review_id: stored.item.id, count: messages.len(), messages, next_cursor })
    })
    .await
}

pub async fn audit_log(call: Call, GetAuditLog { review_id, limit, cursor }: GetAuditLog) -> Result<AuditLog> {
    let describe = |event: Logged| AuditEntry {
        id: event.key,
        record: [(format!("{}_id", event.kind), event.item_id)].into(),
        event_type: event.name,
        actor: event.label,
        by: event.actor_name,
        old_status: event.old_status,
        new_status: event.new_status,
        metadata: event.details,
        created_at: clock::iso(event.at),
    };
    let (name, limit) = (review_id.map(|id| call.name(Kind::Review, &id)), limit.for_client(&call));
    call.read(move |view| {
        let stored = name.map(|name| view.find(&name)).transpose()?;
        let events = match &stored {
            Some(stored) => view.history(stored, after(cursor), limit.rows() + 1)?,
            None => view.events(after(cursor), limit.rows() + 1)?,
        };
        let (events, next_cursor) = limit.page(events, |event| event.key, describe);
        Ok(AuditLog { review_id: stored.map(|stored| stored.item.id), count: events.len(), events, next_cursor })
    })
    .await
}

pub async fn timeline(call: Call, GetTimeline { review_id, limit, cursor }: GetTimeline) -> Result<Timeline> {
    let describe = |Logged { name, label, actor_name, at, old_status, new_status, details, .. }| TimelineEntry {
        event_type: name,
        actor: label,
        by: actor_name,
        timestamp: clock::iso(at),
        old_status,
        new_status,
        metadata: details,
    };
    let (name, limit) = (call.name(Kind::Review, &review_id), limit.for_client(&call));
    call.read(move |view| {
        let stored = view.find(&name)?;
        let events = view.history(&stored, after(cursor), limit.rows() + 1)?;
        let (events, next_cursor) = limit.page(events, |event| event.key, describe);
        Ok(Timeline {
            next_cursor,
            project: view.project_label(&stored)?,
            intent: stored.item.title(),
            review_id: stored.item.id,
            current_status: stored.item.status,
            category: stored.item.category,
            event_count: events.len(),
            events,
        })
    })
    .await
}
