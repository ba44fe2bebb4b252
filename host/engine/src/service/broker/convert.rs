//! The Python broker's rows as Docket's records.

use serde_json::Value as Json;

use crate::base::failure::Result;
use crate::model::{
    Approval, Body, Claim, CounterPatch, Detail, Event, Involvement, Item, Message, Party, Patch, Review, Revision,
    Sample, Standing, Value,
};
use crate::store::recovery::broker::Row;

/// The broker knew everyone by name alone.
pub fn party(name: String) -> Party {
    Party { id: format!("name:{name}"), name, known_by: "name".into() }
}

fn verdict(event: &Row) -> Option<String> {
    event.text("new_status").filter(|_| event.required("event_type") == "verdict_submitted")
}

/// The policy fills in the standing, and cuts the lease to its own length.
pub fn item(row: &Row, events: &[&Row], patch: Option<Patch>, counter_patch: Option<Patch>, now: u64) -> Result<Item> {
    let (created_at, updated_at) = (row.time("created_at")?, row.time("updated_at")?);
    let (status, number) =
        (row.required("status").replace("in_review", "claimed"), row.number("current_round").unwrap_or(1));
    let involved = |name| Involvement { party: party(name), revision: number, at: created_at };
    let holder = party(row.text("claimed_by").unwrap_or_else(|| "reviewer".into()));
    let mut reviewers: Vec<_> = events
        .iter()
        .filter(|event| event.required("event_type") == "review_claimed")
        .filter_map(|event| event.text("actor"))
        .chain(row.text("claimed_by"))
        .collect();
    reviewers.sort();
    reviewers.dedup();
    let verdicts: Vec<_> = events.iter().filter_map(|event| verdict(event)).collect();
    let approved =
        status == "approved" || (status == "closed" && verdicts.last().is_some_and(|last| last == "approved"));
    let approval = Approval {
        by: holder.clone(),
        alias: holder.name.clone(),
        role: "reviewer".into(),
        revision: number,
        hash: patch.as_ref().map(|patch| patch.hash.clone()),
        at: updated_at,
    };
    let review = Review {
        revision: Revision { number, intent: row.required("intent"), description: row.text("description"), patch },
        agent_type: row.required("agent_type"),
        agent_role: row.required("agent_role"),
        phase: row.text("phase"),
        plan: row.text("plan"),
        task: row.text("task"),
        task_id: None,
        priority: row.text("priority").unwrap_or_else(|| "normal".into()),
        authors: vec![involved(row.required("agent_type"))],
        offers: counter_patch
            .iter()
            .map(|patch| crate::model::Offer { hash: patch.hash.clone(), by: holder.clone() })
            .collect(),
        contributors: vec![],
        reviewers: reviewers.into_iter().map(involved).collect(),
        claimed_by: row.text("claimed_by"),
        verdict_reason: row.text("verdict_reason"),
        approvals: approved.then_some(approval).into_iter().collect(),
        approved,
        opens_gate: false,
        objections: vec![],
        rejections: verdicts.iter().filter(|verdict| *verdict != "approved").count() as u32,
        ever_approved: approved || verdicts.iter().any(|verdict| verdict == "approved"),
        line_comments: 0,
        unanswered: false,
        counter_patch: counter_patch.map(|patch| CounterPatch { patch, by: holder.clone() }),
        counter_patch_status: row.text("counter_patch_status"),
    };
    Ok(Item {
        id: row.required("id"),
        version: 1,
        created_at,
        updated_at,
        status_since: updated_at,
        category: row.text("category"),
        claim: (status == "claimed").then_some(Claim { holder, renewed_at: now, expires_at: u64::MAX }),
        status,
        claim_generation: row.number("claim_generation").unwrap_or(0),
        standing: Standing {
            closed: false,
            ready: false,
            rank: 0,
            awaits: vec![],
            barred: vec![],
            due_at: None,
            requirements: vec![],
            flaws: vec![],
            fulfilled: false,
            watches: vec![],
            informs: vec![],
            shown: vec![],
            locks: vec![],
        },
        body: Body::Review(review),
        attributes: vec![],
    })
}

pub fn message(row: &Row) -> Message {
    let (item, side, body) = (row.required("review_id"), row.required("sender_role"), row.required("body"));
    Message {
        item,
        side,
        round: row.number("round").unwrap_or(1),
        body,
        metadata: row.text("metadata"),
        path: None,
        line: None,
    }
}

pub fn event(row: &Row) -> Event {
    let detail = |(key, value): (String, Json)| {
        let value = match value {
            Json::Null => Value::Absent,
            Json::Bool(flag) => Value::Flag(flag),
            Json::String(text) => Value::Text(text),
            other => other.as_i64().map_or_else(|| Value::Text(other.to_string()), Value::Number),
        };
        Detail { key, value }
    };
    let details = row.text("metadata").map(|text| {
        serde_json::from_str(&text)
            .unwrap_or_else(|_| serde_json::Map::from_iter([("text".to_owned(), Json::String(text))]))
    });
    Event {
        item: row.required("review_id"),
        name: row.required("event_type"),
        label: row.required("actor"),
        old_status: row.text("old_status"),
        new_status: row.text("new_status"),
        details: details.into_iter().flatten().map(detail).collect(),
    }
}

/// What the policy would have measured, had it been there.
pub fn samples(created_at: u64, events: &[&Row]) -> Result<Vec<Sample>> {
    let mut samples = vec![];
    let mut measure = |name: String, from: u64, event: &Row| {
        event.time("created_at").map(|to| samples.push(Sample { name, value: to.saturating_sub(from) }))
    };
    let firsts = [
        ("review.time_to_verdict", events.iter().find(|event| verdict(event).is_some())),
        (
            "review.time_to_approval",
            events.iter().find(|event| verdict(event).is_some_and(|verdict| verdict == "approved")),
        ),
        ("review.duration", events.iter().find(|event| event.required("event_type") == "review_closed")),
    ];
    firsts
        .into_iter()
        .filter_map(|(name, event)| Some((name, event?)))
        .try_for_each(|(name, event)| measure(name.into(), created_at, event))?;
    let moves: Vec<_> = events.iter().filter(|event| event.text("new_status").is_some()).collect();
    for pair in moves.windows(2) {
        measure(format!("review.time_in.{}", pair[0].required("new_status")), pair[0].time("created_at")?, pair[1])?;
    }
    Ok(samples)
}
