//! Lists and totals.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::present::review;
use crate::clock;
use crate::failure::{Failure, Result};
use crate::project::Resolver;
use crate::store::{Filter, Kind, Order, Scope, Stored, View};
use crate::tools::arguments::{Limit, Nothing, Timeout, arguments};
use crate::tools::{Call, merge, put};
use crate::waiters::Topic;

fn summary(view: &View, stored: &Stored) -> Result<Value> {
    let (item, body) = (&stored.item, review(stored));
    Ok(json!({
        "id": item.id,
        "status": item.status,
        "intent": body.revision.intent,
        "agent_type": body.agent_type,
        "phase": body.phase,
        "priority": body.priority,
        "project": view.project_label(stored)?,
        "category": item.category,
        "created_at": clock::plain(item.created_at),
    }))
}

fn activity(view: &View, stored: &Stored) -> Result<Value> {
    let (item, body, last) = (&stored.item, review(stored), view.last_messages(stored, 1)?.pop());
    let mut entry = summary(view, stored)?;
    let more = json!({
        "plan": body.plan,
        "task": body.task,
        "claimed_by": body.claimed_by,
        "verdict_reason": body.verdict_reason,
        "created_at": clock::iso(item.created_at),
        "updated_at": clock::iso(item.updated_at),
        "message_count": view.message_count(stored)?,
        "last_message_at": last.as_ref().map(|last| clock::iso(last.at)),
        "last_message_preview": last.map(|last| last.message.body.chars().take(120).collect::<String>()),
    });
    merge(&mut entry, more);
    Ok(entry)
}

arguments! {
    pub struct ListReviews {
        status: Option<String>,
        category: Option<String>,
        projects: Vec<String>,
        wait: bool = "Until one is pending",
        timeout_s: Timeout,
        limit: Limit,
        cursor: Option<String>,
    }
}

fn scope_of(call: &Call, projects: &[String]) -> Result<Scope> {
    if projects.is_empty() {
        return Ok(call.scope().clone());
    }

    call.docket.store.peek(&Scope::Everything, |view| {
        let resolver = Resolver::new(&call.docket, view, &call.caller, call.directory(view)?.as_deref())?;
        let mut keys = vec![];
        for project in projects.iter().chain(&call.named.project) {
            keys.extend(resolver.listed_with(&resolver.admit(resolver.by_text(project))?)?);
        }
        keys.sort_unstable();
        keys.dedup();
        Ok(Scope::Projects(keys))
    })
}

pub async fn list_reviews(
    call: Call,
    ListReviews { status, category, projects, wait, timeout_s, limit, cursor }: ListReviews,
) -> Result<Value> {
    if wait && status.as_deref().is_some_and(|status| status != "pending") {
        return Err(Failure::invalid(
            "list_reviews can wait only for pending reviews.",
            "To wait for a verdict, use get_review_status or inbox.",
        ));
    }
    let scope = scope_of(&call, &projects)?;
    let filter = Filter { status, category, ready: wait.then_some(true), ..Filter::all(Kind::Review) };
    let mut wait = call.wait(wait, &timeout_s, || Topic::across(&scope, |project| Topic::Ready(Kind::Review, project)));
    loop {
        let (filter, cursor) = (filter.clone(), cursor.clone());
        let listed = call.docket.store.read(&scope, move |view| {
            let page = view.list(&filter, Order::Queue, cursor.as_deref(), limit.0)?;
            Ok((page.items.iter().map(|stored| summary(view, stored)).collect::<Result<Vec<_>>>()?, page.next_cursor))
        });
        let (reviews, next_cursor) = listed.await?;
        if !reviews.is_empty() || !wait.next().await? {
            let mut reply = json!({"reviews": Value::Array(reviews)});
            put(&mut reply, "next_cursor", next_cursor);
            put(&mut reply, "timed_out", wait.timed_out);
            put(&mut reply, "next", wait.timed_out.then_some("No review is pending yet. Call again with wait."));
            return Ok(reply);
        }
    }
}

arguments! {
    pub struct GetActivityFeed {
        status: Option<String>,
        category: Option<String>,
        limit: Limit,
        cursor: Option<String>,
    }
}

pub async fn get_activity_feed(
    call: Call,
    GetActivityFeed { status, category, limit, cursor }: GetActivityFeed,
) -> Result<Value> {
    call.read(move |view| {
        let page = view.list(
            &Filter { status, category, ..Filter::all(Kind::Review) },
            Order::Recent,
            cursor.as_deref(),
            limit.0,
        )?;
        let mut reply = json!({"count": page.items.len()});
        reply["reviews"] = page.items.iter().map(|stored| activity(view, stored)).collect::<Result<_>>()?;
        put(&mut reply, "next_cursor", page.next_cursor);
        Ok(reply)
    })
    .await
}

/// Clients of the Python broker expect these keys even when they count nothing.
const TIMED_STATUSES: [&str; 4] = ["pending", "claimed", "approved", "changes_requested"];

pub fn stats(view: &View) -> Result<Value> {
    let mut by_status: BTreeMap<String, u64> =
        TIMED_STATUSES.iter().chain(&["closed"]).map(|status| (status.to_string(), 0)).collect();
    let mut by_category = BTreeMap::<String, u64>::new();
    for lane in view.lanes(&Filter::all(Kind::Review))? {
        *by_category
            .entry(if lane.category.is_empty() { "uncategorized".into() } else { lane.category })
            .or_default() += lane.count;
        *by_status.entry(lane.status).or_default() += lane.count;
    }
    let samples = view.samples()?;
    let one_decimal = |number: f64| (number * 10.0).round() / 10.0;
    let count = |name: &str| samples.get(name).map(|(count, _)| *count as f64);
    let mean_seconds = |name: &str| samples.get(name).map(|(count, total)| one_decimal(total / *count as f64 / 1000.0));
    let time_in_state: BTreeMap<_, _> =
        TIMED_STATUSES.map(|status| (status, mean_seconds(&format!("review.time_in.{status}")))).into();
    Ok(json!({
        "total_reviews": by_status.values().sum::<u64>(),
        "by_status": by_status,
        "by_category": by_category,
        "approval_rate_pct": count("review.time_to_verdict").map(|judged| one_decimal(100.0 * count("review.time_to_approval").unwrap_or(0.0) / judged)),
        "avg_time_to_verdict_seconds": mean_seconds("review.time_to_verdict"),
        "avg_review_duration_seconds": mean_seconds("review.duration"),
        "avg_time_in_state_seconds": time_in_state,
    }))
}

pub async fn get_review_stats(call: Call, _: Nothing) -> Result<Value> {
    call.read(stats).await
}
