//! The ledger: search, and one record with its links.

use axum::extract::Path;
use docket_engine::base::text::inert;
use docket_engine::model::{Criterion, Kind, Requirement};
use docket_engine::service::ledger::FindRecords;
use docket_engine::service::overview::{self, Detail, LedgerSearch};
use docket_engine::service::{KeyCursor, Stored};
use maud::{Markup, html};

use super::Page;
use crate::dashboard::layout::LEDGER;
use crate::dashboard::markdown::markdown;
use crate::dashboard::visit::Visit;
use crate::dashboard::widgets::{self, badge, choose_project, empty, moment, record_list, requirements, words};

const HOW_TO_START: &str = "Agents add records with `open_goal`, `record_decision` and the other ledger tools. `docket ledger import` reads a plan.";

fn kind(stored: &Stored) -> Markup {
    html! { span { (words(stored.item.type_name())) } }
}

fn search(visit: &Visit, LedgerSearch { types, records, next_cursor }: &LedgerSearch) -> Markup {
    let (query, wanted) = (visit.query("q").unwrap_or(""), visit.query("type"));
    html! {
        form.search role="search" action=(LEDGER.path) {
            input type="hidden" name="project" value=(visit.call.project().id);
            input type="search" name="q" value=(query) aria-label="Search the ledger" placeholder="Words or an id";
            select name="type" aria-label="Type" {
                option value="" { "Any type" }
                @for kind in types { option value=(kind) selected[wanted == Some(kind)] { (words(kind)) } }
            }
            button { "Search" }
        }
        div #records data-live {
            @if types.is_empty() { (empty("The ledger is empty", HOW_TO_START)) }
            @else if records.is_empty() { (empty("Nothing matches", "Try fewer words, or any type.")) }
            @else { (record_list(visit, records, kind)) }
            @if let Some(cursor) = next_cursor {
                p { a href=(visit.href(LEDGER.path, &[("q", query), ("type", wanted.unwrap_or("")), ("cursor", cursor)])) { "Older" } }
            }
        }
    }
}

pub async fn list(visit: Visit) -> Page {
    let body = if visit.frame.is_one_project {
        let (query, kind) = (visit.query("q").map(String::from), visit.query("type").map(String::from));
        let cursor = visit.query("cursor").and_then(|key| key.parse().ok()).map(KeyCursor);
        let wanted = FindRecords { query, kind, cursor, ..Default::default() };
        search(&visit, &overview::search_ledger(&visit.call, wanted).await?)
    } else {
        choose_project(&visit, LEDGER, HOW_TO_START)
    };
    visit.page(LEDGER, move |_| ("Ledger".into(), html! { h1 { "Ledger" } (body) })).await
}

fn detail(visit: &Visit, Detail { stored, events, neighbours, .. }: &Detail) -> Markup {
    let (item, body) = (&stored.item, stored.entry());
    let judged = |(index, criterion): (usize, &Criterion)| {
        let evidence = item.standing.requirements.get(index).filter(|needed| needed.met);
        Requirement {
            name: evidence.map_or(String::new(), |needed| needed.detail.clone()),
            met: evidence.is_some(),
            detail: criterion.text.clone(),
        }
    };
    let criteria: Vec<_> = body.criteria.iter().enumerate().map(judged).collect();
    html! {
        h1 { (inert(&body.title)) }
        p.meta {
            (badge(&item.status)) code { (item.id) } (kind(stored)) span { "by " (inert(&body.author)) }
            @if let Some(assignee) = &body.assignee { span { "assigned to " (inert(assignee)) } }
            span { (moment(body.written_at)) }
        }
        @for flaw in &item.standing.flaws { p.banner.bad[flaw.blocking] { (inert(&flaw.detail)) } }
        div.columns {
            div.wide {
                @for text in body.description.iter().chain(&body.note) { div.card { (markdown(text)) } }
                @if !criteria.is_empty() { h2 { "Criteria" } (requirements(&criteria)) }
                @if !body.fields.is_empty() { dl.facts { @for field in &body.fields { dt { (words(&field.key)) } dd { (inert(&field.value)) } } } }
                h2 { "Links" }
                @if neighbours.is_empty() { p.muted { "Nothing links here, and it links to nothing." } } @else { (record_list(visit, neighbours, kind)) }
            }
            aside aria-label="History" { div.card { h2 { "Timeline" } (widgets::timeline(events)) } }
        }
    }
}

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let record = overview::record(&visit.call, Kind::Entry, &id).await?;
    let content = move |visit: &Visit| {
        (record.stored.item.id.clone(), html! { div #record data-live { (detail(visit, &record)) } })
    };
    visit.page(LEDGER, content).await
}
