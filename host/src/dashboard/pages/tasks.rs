//! The task board, and one task.

use axum::extract::Path;
use docket_engine::base::text::{inert, short_id};
use docket_engine::model::Kind;
use docket_engine::service::Stored;
use docket_engine::service::overview::{self, Board, Column, Detail, Group};
use maud::{Markup, html};

use super::Page;
use super::reviews::{paged_list, status_tabs};
use crate::dashboard::graph;
use crate::dashboard::layout::TASKS;
use crate::dashboard::markdown::markdown;
use crate::dashboard::visit::Visit;
use crate::dashboard::widgets::{
    self, action, badge, empty, moment, question, record_list, requirements, summary, words,
};

fn facts(stored: &Stored) -> Markup {
    let body = stored.task();
    html! {
        @if let Some(claim) = &stored.item.claim { span { (inert(&claim.holder.name)) } }
        @if body.phased { span { (inert(&body.phase)) } }
        @if body.priority != "normal" { span { (body.priority) } }
    }
}

fn heading(group: &Group) -> String {
    words(match group {
        Group::Blocked => "Blocked",
        Group::Ready => "Ready",
        Group::Held => "Running",
        Group::Asking => "Waiting for you",
        Group::Status(status) => status,
        Group::Finished => "Finished",
    })
}

fn columns(visit: &Visit, Board { counts, columns }: &Board) -> Markup {
    let shown: Vec<_> = columns.iter().flat_map(|column| &column.tasks).collect();
    html! {
        (status_tabs(visit, TASKS.path, counts))
        @if shown.is_empty() { (empty("No tasks yet", "Add one with `docket task add \"what to do\"`, or let an agent call `submit_task`.")) } @else {
            div.board { @for Column { group, count, tasks } in columns {
                section {
                    h2 { (heading(group)) " " span.muted { (count) } }
                    @for stored in tasks { div.card { (summary(visit, stored, facts(stored))) } }
                    @if *count > tasks.len() as u64 { p.muted { "and " (count - tasks.len() as u64) " more" } }
                }
            } }
        }
        @if let Some(picture) = graph::dependencies(visit, &shown) { h2 { "Dependencies" } (picture) }
    }
}

pub async fn board(visit: Visit) -> Page {
    let titled = |body: Markup| ("Tasks".into(), html! { h1 { "Tasks" } div #board data-live { (body) } });
    if visit.query("status").is_none() {
        let board = overview::board(&visit.call).await?;
        return visit.page(TASKS, move |visit| titled(columns(visit, &board))).await;
    }
    let list = overview::list(&visit.call, Kind::Task, visit.query("status"), visit.query("cursor")).await?;
    let none = empty("No such tasks", "Choose another status above.");
    visit.page(TASKS, move |visit| titled(paged_list(visit, TASKS.path, &list, facts, none))).await
}

fn detail(visit: &Visit, Detail { stored, messages, events, neighbours }: &Detail) -> Markup {
    let (item, body) = (&stored.item, stored.task());
    let (tasks, others): (Vec<_>, Vec<_>) = neighbours.iter().cloned().partition(|other| other.kind() == Kind::Task);
    let cancel = html! { input name="reason" aria-label="Why it is cancelled" placeholder="Why"; div.buttons { button.danger { "Cancel task" } } };
    html! {
        h1 { (widgets::title_of(stored)) }
        p.meta { (badge(&item.status)) code { (short_id(&item.id)) } (facts(stored)) span { "from " (inert(&body.submitter.name)) } span { (moment(item.created_at)) } }
        div.columns {
            div.wide {
                @if let Some(asked) = item.open_question() { section.card { (question(visit, &item.id, asked)) } }
                div.card {
                    (markdown(&body.description))
                    @if !body.files.is_empty() { p.meta { @for file in &body.files { code { (inert(file)) } } } }
                }
                @if let Some(outcome) = &body.outcome { h2 { "Outcome" } (markdown(outcome)) }
                @if let Some(commit) = &body.commit { p { "Commit " code { (commit) } @if body.landed { ", landed." } @else { ". Merge it with " code { "docket task land" } "." } } }
                @if !others.is_empty() { h2 { "Reviews and records" } (record_list(visit, &others, |_| html! {})) }
                @if let Some(picture) = graph::dependencies(visit, &tasks.iter().chain([stored]).collect::<Vec<_>>()) { h2 { "Dependencies" } (picture) }
                h2 { "Notes" }
                (widgets::discussion(messages))
            }
            aside aria-label="State and history" {
                @if !item.standing.closed {
                    div.card { (requirements(&item.standing.requirements)) (action(visit, "cancel", "cancel_task", &[("task_id", &item.id)], cancel)) }
                }
                div.card { h2 { "Timeline" } (widgets::timeline(events)) }
            }
        }
    }
}

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let task = overview::record(&visit.call, Kind::Task, &id).await?;
    let content = move |visit: &Visit| {
        (widgets::title_of(&task.stored), html! { div #task data-live { (detail(visit, &task)) } })
    };
    visit.page(TASKS, content).await
}
