//! A ledger record as a file in a repository.
//!
//! It has every key of its kind, and no version or time of last change, so that one changed field
//! is one changed line.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Attribute, Body, Criterion, Entry, Imported, Item, tidy_id};
use crate::base::clock;
use crate::base::text::BYTE_ORDER_MARK;

pub const DIRECTORY: &str = ".docket/ledger";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub status: Option<String>,
    pub title: String,
    pub description: Option<String>,
    pub note: Option<String>,
    pub criteria: Vec<String>,
    pub links: Vec<String>,
    pub goal: Option<String>,
    pub supports: Vec<String>,
    pub supersedes: Option<String>,
    pub assignee: Option<String>,
    pub becomes: Option<String>,
    pub ready: bool,
    pub promoted_to: Option<String>,
    pub fields: BTreeMap<String, String>,
    pub author: String,
    pub created_at: Option<String>,
    /// Tells two records apart that two branches gave one id.
    pub origin: String,
}

/// The kind of what `next_id` makes. It gives way to the record that the id was taken for.
pub const RESERVED: &str = "reserved";

/// Keys that few kinds use. The others leave them out while they are empty.
const USED_BY: [(&str, &[&str]); 9] = [
    ("criteria", &["goal", "draft"]),
    ("goal", &["evidence", "draft"]),
    ("supports", &["evidence"]),
    ("supersedes", &["decision"]),
    ("assignee", &["draft"]),
    ("becomes", &["draft"]),
    ("ready", &["draft"]),
    ("promoted_to", &["draft"]),
    ("fields", &[]),
];

impl Record {
    /// None for a review or a task.
    pub fn of(item: &Item) -> Option<Self> {
        let Body::Entry(body) = item.body.clone() else { return None };
        Some(Self {
            id: item.id.clone(),
            kind: item.category.clone().unwrap_or_default(),
            status: Some(item.status.clone()),
            title: body.title,
            description: body.description,
            note: body.note,
            criteria: body.criteria.into_iter().map(|criterion| criterion.text).collect(),
            links: body.links,
            goal: body.goal,
            supports: body.supports,
            supersedes: body.supersedes,
            assignee: body.assignee,
            becomes: body.becomes,
            ready: body.submitted,
            promoted_to: body.promoted_to,
            fields: body.fields.into_iter().map(|field| (field.key, field.value)).collect(),
            author: body.author,
            created_at: Some(clock::iso(body.written_at)),
            origin: body.origin,
        })
    }

    pub fn to_json(&self) -> Value {
        let Ok(Value::Object(mut keys)) = serde_json::to_value(self) else { return Value::Null };
        let is_empty = |value: &Value| {
            value.is_null()
                || *value == false
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(|fields| fields.is_empty())
        };
        keys.retain(|key, value| {
            !is_empty(value) || USED_BY.iter().all(|(name, kinds)| name != key || kinds.contains(&self.kind.as_str()))
        });
        keys.into()
    }

    pub fn written_at(&self) -> Option<u64> {
        self.created_at.as_ref()?.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok()
    }

    pub fn into_imported(self, source: &str) -> Imported {
        let written_at = self.written_at();
        let entry = Entry {
            title: self.title,
            description: self.description,
            criteria: self.criteria.into_iter().map(|text| Criterion { text, changed_at: 0 }).collect(),
            links: self.links.into_iter().map(tidy_id).collect(),
            goal: self.goal.map(tidy_id),
            supports: self.supports,
            cited_revisions: vec![],
            supersedes: self.supersedes.map(tidy_id),
            assignee: self.assignee,
            becomes: self.becomes,
            submitted: self.ready,
            promoted_to: self.promoted_to.map(tidy_id),
            note: self.note,
            fields: self.fields.into_iter().map(|(key, value)| Attribute { key, value }).collect(),
            author: self.author,
            owner: String::new(),
            written_at: written_at.unwrap_or(0),
            origin: self.origin,
            source: Some(source.into()),
        };
        Imported { id: self.id, kind: self.kind, status: self.status, entry }
    }
}

/// Null for a review or a task.
pub fn to_json(item: &Item) -> Value {
    Record::of(item).map(|record| record.to_json()).unwrap_or_default()
}

/// Whether a file's content is this record, however it is laid out. Comments are somebody's own words,
/// so a file with any is not Docket's.
pub fn is_export_of(item: &Item, content: &[u8]) -> bool {
    let content = content.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(content);
    serde_json::from_slice::<Value>(content).is_ok_and(|file| !file.is_null() && file == to_json(item))
}
