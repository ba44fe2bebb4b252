//! The task board, and one task.

use axum::extract::Path;
use maud::{Markup, html};

use super::Page;
use super::reviews::{paged_list, status_tabs};
use crate::dashboard::graph;
use crate::dashboard::layout::TASKS;
use crate::dashboard::markdown::markdown;
use crate::dashboard::visit::Visit;
use crate::dashboard::widgets::{self, action, badge, empty, moment, question, record_list, requirements, summary};
use crate::failure::Result;
use crate::store::{Filter, Kind, Order, Stored, View};
use crate::text::{inert, short_id};
use crate::tools::find;
use crate::tools::tasks::present::{open_question, task};

const COLUMN_SHOWN: usize = 15;
const NEIGHBOURS_SHOWN: usize = 60;

fn facts(stored: &Stored) -> Markup {
    let body = task(stored);
    html! {
        @if let Some(claim) = &stored.item.claim { span { (inert(&claim.holder.name)) } }
        @if body.phased { span { (inert(&body.phase)) } }
        @if body.priority != "normal" { span { (body.priority) } }
    }
}

fn columns(visit: &Visit, view: &View) -> Result<Markup> {
    let with_status = |status: &str| Filter { status: Some(status.into()), ..Filter::open(Kind::Task) };
    let kinds = [
        ("Blocked", Filter { ready: Some(false), ..with_status("pending") }, Order::Queue),
        ("Ready", Filter::ready(Kind::Task), Order::Queue),
        ("Running", with_status("running"), Order::Recent),
        ("Waiting for you", with_status("awaiting_human"), Order::Recent),
        ("Finished", Filter { closed: Some(true), ..Filter::all(Kind::Task) }, Order::Recent),
    ];
    let read = |(name, filter, order): (_, Filter, _)| {
        Ok((name, view.count(&filter)?, view.list(&filter, order, None, COLUMN_SHOWN)?.items))
    };
    let columns = kinds.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let shown: Vec<_> = columns.iter().flat_map(|(.., tasks)| tasks).collect();
    Ok(html! {
        @if shown.is_empty() { (empty("No tasks yet", "Add one with `docket task add \"what to do\"`, or let an agent call `submit_task`.")) } @else {
            div.board { @for (name, count, tasks) in &columns {
                section {
                    h2 { (name) " " span.muted { (count) } }
                    @for stored in tasks { div.card { (summary(visit, view, stored, facts(stored))?) } }
                    @if *count > COLUMN_SHOWN as u64 { p.muted { "and " (count - COLUMN_SHOWN as u64) " more" } }
                }
            } }
        }
        @if let Some(picture) = graph::dependencies(visit, &shown) { h2 { "Dependencies" } (picture) }
    })
}

pub async fn board(visit: Visit) -> Page {
    let content = |visit: &Visit, view: &View| {
        let none = empty("No such tasks", "Choose another status above.");
        let body = html! {
            h1 { "Tasks" }
            div #board data-live {
                (status_tabs(visit, view, TASKS.path, Kind::Task)?)
                @if visit.query("status").is_some() { (paged_list(visit, view, TASKS.path, Kind::Task, facts, none)?) } @else { (columns(visit, view)?) }
            }
        };
        Ok(("Tasks".into(), body))
    };
    visit.page(TASKS, content).await
}

fn detail(visit: &Visit, view: &View, stored: &Stored) -> Result<Markup> {
    let (item, body) = (&stored.item, task(stored));
    let (tasks, others): (Vec<_>, Vec<_>) =
        view.neighbours(stored, NEIGHBOURS_SHOWN)?.into_iter().partition(|other| other.kind() == Kind::Task);
    let cancel = html! { input name="reason" aria-label="Why it is cancelled" placeholder="Why"; div.buttons { button.danger { "Cancel task" } } };
    Ok(html! {
        h1 { (widgets::title_of(stored)) }
        p.meta { (badge(&item.status)) code { (short_id(&item.id)) } (facts(stored)) span { "from " (inert(&body.submitter.name)) } span { (moment(item.created_at)) } }
        div.columns {
            div.wide {
                @if let Some(asked) = open_question(stored) { section.card { (question(visit, &item.id, asked)) } }
                div.card {
                    (markdown(&body.description))
                    @if !body.files.is_empty() { p.meta { @for file in &body.files { code { (inert(file)) } } } }
                }
                @if let Some(outcome) = &body.outcome { h2 { "Outcome" } (markdown(outcome)) }
                @if let Some(commit) = &body.commit { p { "Commit " code { (commit) } @if body.landed { ", landed." } @else { ". Merge it with " code { "docket task land" } "." } } }
                @if !others.is_empty() { h2 { "Reviews and records" } (record_list(visit, view, &others, |_| html! {})?) }
                @if let Some(picture) = graph::dependencies(visit, &tasks.iter().chain([stored]).collect::<Vec<_>>()) { h2 { "Dependencies" } (picture) }
                h2 { "Notes" }
                (widgets::discussion(view, stored)?)
            }
            aside aria-label="State and history" {
                @if !item.standing.closed {
                    div.card { (requirements(&item.standing.requirements)) (action(visit, "cancel", "cancel_task", &[("task_id", &item.id)], cancel)) }
                }
                div.card { h2 { "Timeline" } (widgets::timeline(view, stored)?) }
            }
        }
    })
}

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let content = move |visit: &Visit, view: &View| {
        let stored = find(view, Kind::Task, &id)?;
        Ok((widgets::title_of(&stored), html! { div #task data-live { (detail(visit, view, &stored)?) } }))
    };
    visit.page(TASKS, content).await
}
