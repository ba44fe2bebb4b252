//! The list of reviews.

use std::collections::BTreeMap;

use docket_engine::base::text::inert;
use docket_engine::model::Kind;
use docket_engine::service::Stored;
use docket_engine::service::overview::{self, List};
use maud::{Markup, html};

use super::Page;
use crate::dashboard::diff::totals;
use crate::dashboard::layout::REVIEWS;
use crate::dashboard::visit::Visit;
use crate::dashboard::widgets::{empty, record_list, words};

/// A link for each status that has records, with its count.
pub fn status_tabs(visit: &Visit, path: &str, counts: &BTreeMap<String, u64>) -> Markup {
    let current = |status: Option<&str>| (visit.query("status") == status).then_some("page");
    html! {
        @if !counts.is_empty() {
            nav.tabs aria-label="Status" {
                a href=(visit.href(path, &[])) aria-current=[current(None)] { "all " span.muted { (counts.values().sum::<u64>()) } }
                @for (status, count) in counts {
                    a href=(visit.href(path, &[("status", status)])) aria-current=[current(Some(status))] { (words(status)) " " span.muted { (count) } }
                }
            }
        }
    }
}

/// One page of records, under the tabs that choose their status.
pub fn paged_list(
    visit: &Visit,
    path: &str,
    list: &List,
    more: impl Fn(&Stored) -> Markup,
    when_empty: Markup,
) -> Markup {
    html! {
        (status_tabs(visit, path, &list.counts))
        @if list.records.is_empty() { (when_empty) } @else { (record_list(visit, &list.records, more)) }
        @if let Some(cursor) = &list.next_cursor {
            p { a href=(visit.href(path, &[("status", visit.query("status").unwrap_or("")), ("cursor", cursor)])) { "Older" } }
        }
    }
}

fn people(stored: &Stored) -> Markup {
    let body = stored.review();
    html! {
        span { "by " (inert(&body.agent_type)) }
        @if let Some(reviewer) = &body.claimed_by { span { "with " (inert(reviewer)) } }
        @if body.revision.number > 1 { span { "revision " (body.revision.number) } }
        @if let Some(patch) = &body.revision.patch { span { (totals(&patch.files)) } }
    }
}

pub async fn page(visit: Visit) -> Page {
    let list = overview::list(&visit.call, Kind::Review, visit.query("status"), visit.query("cursor")).await?;
    let content = move |visit: &Visit| {
        let none = empty(
            "No reviews here",
            "An agent proposes one with `create_review`, and you can with `docket review create`.",
        );
        let body = html! {
            h1 { "Reviews" }
            div #list data-live { (paged_list(visit, REVIEWS.path, &list, people, none)) }
        };
        ("Reviews".into(), body)
    };
    visit.page(REVIEWS, content).await
}
