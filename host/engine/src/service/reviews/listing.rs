//! Lists and totals.

use std::collections::BTreeMap;

use crate::base::clock;
use crate::base::failure::{Failure, Result};
use crate::model::Kind;
use crate::model::checks::CheckState;
use crate::replies;
use crate::sandbox::Meaning;
use crate::service::call::Call;
use crate::service::inputs::{Limit, Timeout};
use crate::service::waiters::Topic;
use crate::store::{Filter, Order, Scope, Stored, View};

pub struct ListReviews {
    pub status: Option<String>,
    pub category: Option<String>,
    /// Names or directories. None means the call's own.
    pub projects: Vec<String>,
    /// Until one is ready to be claimed.
    pub wait: bool,
    pub timeout_s: Timeout,
    pub limit: Limit,
    pub cursor: Option<String>,
}

#[derive(Default)]
pub struct GetActivity {
    pub status: Option<String>,
    pub category: Option<String>,
    pub limit: Limit,
    pub cursor: Option<String>,
}

replies! {
    struct ReviewRow {
        id: String,
        status: String,
        intent: String,
        agent_type: String,
        phase: Option<String>,
        priority: String,
        project: Option<String>,
        category: Option<String>,
        created_at: String,
        /// While it is open.
        checks?: Vec<CheckState>,
    }

    struct Queue {
        reviews: Vec<ReviewRow>,
        next_cursor?: Option<String>,
        timed_out?: bool,
        next?: Option<&'static str>,
    }

    struct ActivityRow {
        #[serde(flatten)]
        review: ReviewRow,
        plan: Option<String>,
        task: Option<String>,
        claimed_by: Option<String>,
        verdict_reason: Option<String>,
        updated_at: String,
        message_count: u64,
        last_message_at: Option<String>,
        last_message_preview: Option<String>,
    }

    struct Activity {
        count: usize,
        reviews: Vec<ActivityRow>,
        next_cursor?: Option<String>,
    }

    struct Stats {
        total_reviews: u64,
        by_status: BTreeMap<String, u64>,
        by_category: BTreeMap<String, u64>,
        approval_rate_pct: Option<f64>,
        avg_time_to_verdict_seconds: Option<f64>,
        avg_review_duration_seconds: Option<f64>,
        avg_time_in_state_seconds: BTreeMap<&'static str, Option<f64>>,
    }
}

/// The Python broker's two lists spell a time differently.
fn row(view: &View, stored: &Stored, spell_time: fn(u64) -> String) -> Result<ReviewRow> {
    let (item, body) = (&stored.item, stored.review());
    Ok(ReviewRow {
        id: item.id.clone(),
        status: item.status.clone(),
        intent: item.title(),
        agent_type: body.agent_type.clone(),
        phase: body.phase.clone(),
        priority: body.priority.clone(),
        project: view.project_label(stored)?,
        category: item.category.clone(),
        created_at: spell_time(item.created_at),
        checks: if item.standing.closed { vec![] } else { item.checks() },
    })
}

fn scope_of(call: &Call, projects: &[String]) -> Result<Scope> {
    if projects.is_empty() {
        return Ok(call.scope().clone());
    }

    call.docket.store.peek(&Scope::Everything, |view| {
        let resolver = call.resolver(view, call.directory(view)?.as_deref())?;
        let mut keys = vec![];
        for project in projects.iter().chain(&call.named.project) {
            keys.extend(resolver.listed_with(&resolver.admit(resolver.by_text(project))?)?);
        }
        keys.sort_unstable();
        keys.dedup();
        Ok(Scope::Projects(keys))
    })
}

/// By priority, then age.
pub async fn list(
    call: Call,
    ListReviews { status, category, projects, wait, timeout_s, limit, cursor }: ListReviews,
) -> Result<Queue> {
    if wait
        && let Some(status) = &status
        && !call.means(Meaning::Queued, status).await?
    {
        return Err(Failure::invalid(
            "list_reviews can wait only for pending reviews.",
            "To wait for a verdict, use get_review_status or inbox.",
        ));
    }
    let (scope, limit) = (scope_of(&call, &projects)?, limit.for_client(&call));
    let filter = Filter { status, category, ready: wait.then_some(true), ..Filter::all(Kind::Review) };
    let mut wait = call.wait(wait, timeout_s, || Topic::across(&scope, |project| Topic::Ready(Kind::Review, project)));
    loop {
        let (filter, cursor) = (filter.clone(), cursor.clone());
        let listed = call.docket.store.read(&scope, move |view| {
            limit.list(view, (&filter, Order::Queue), cursor.as_deref(), |stored| row(view, stored, clock::plain))
        });
        let (reviews, next_cursor) = listed.await?;
        if !reviews.is_empty() || !wait.next().await? {
            let next = wait.timed_out.then_some("No review is pending yet. Call again with wait.");
            return Ok(Queue { reviews, next_cursor, timed_out: wait.timed_out, next });
        }
    }
}

/// By latest change.
pub async fn activity(call: Call, GetActivity { status, category, limit, cursor }: GetActivity) -> Result<Activity> {
    let limit = limit.for_client(&call);
    call.read(move |view| {
        let describe = |stored: &Stored| {
            let (body, last) = (stored.review(), view.last_messages(stored, 1)?.pop());
            Ok(ActivityRow {
                review: row(view, stored, clock::iso)?,
                plan: body.plan.clone(),
                task: body.task.clone(),
                claimed_by: body.claimed_by.clone(),
                verdict_reason: body.verdict_reason.clone(),
                updated_at: clock::iso(stored.item.updated_at),
                message_count: view.message_count(stored)?,
                last_message_at: last.as_ref().map(|last| clock::iso(last.at)),
                last_message_preview: last.map(|last| last.message.body.chars().take(120).collect()),
            })
        };
        let filter = Filter { status, category, ..Filter::all(Kind::Review) };
        let (reviews, next_cursor) = limit.list(view, (&filter, Order::Recent), cursor.as_deref(), describe)?;
        Ok(Activity { count: reviews.len(), reviews, next_cursor })
    })
    .await
}

pub fn open_count(call: &Call) -> Result<u64> {
    call.peek(|view| view.count(&Filter::open(Kind::Review)))
}

/// Clients of the Python broker expect these keys even when they count nothing.
const TIMED_STATUSES: [&str; 4] = ["pending", "claimed", "approved", "changes_requested"];

pub(in crate::service) fn read_stats(view: &View) -> Result<Stats> {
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
    Ok(Stats {
        total_reviews: by_status.values().sum(),
        by_status,
        by_category,
        approval_rate_pct: count("review.time_to_verdict")
            .map(|judged| one_decimal(100.0 * count("review.time_to_approval").unwrap_or(0.0) / judged)),
        avg_time_to_verdict_seconds: mean_seconds("review.time_to_verdict"),
        avg_review_duration_seconds: mean_seconds("review.duration"),
        avg_time_in_state_seconds: TIMED_STATUSES
            .map(|status| (status, mean_seconds(&format!("review.time_in.{status}"))))
            .into(),
    })
}

pub async fn stats(call: Call, (): ()) -> Result<Stats> {
    call.read(read_stats).await
}
