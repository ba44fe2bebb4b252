//! Small pieces that several pages share.

use docket_engine::base::clock;
use docket_engine::base::text::{inert, short_id};
use docket_engine::model::{Kind, Line, Question, Requirement};
use docket_engine::service::overview::HISTORY_SHOWN;
use docket_engine::service::{Logged, Posted, Project, Stored};
use maud::{Markup, html};

use super::layout::{Section, project_title};
use super::markdown::markdown;
use super::visit::Visit;

const TITLE_CHARACTERS: usize = 300;

/// Docket's own words, with what is in backticks set as code.
pub fn sentence(text: &str) -> Markup {
    html! { @for (index, part) in inert(text).split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn words(name: &str) -> String {
    inert(&name.replace('_', " "))
}

pub fn badge(status: &str) -> Markup {
    html! { span.badge data-status=(status) { (words(status)) } }
}

/// The page's script keeps it relative to now.
pub fn moment(at: u64) -> Markup {
    html! { time datetime=(clock::iso(at)) { (clock::plain(at)) " UTC" } }
}

pub fn title_of(stored: &Stored) -> String {
    inert(&stored.item.title().chars().take(TITLE_CHARACTERS).collect::<String>())
}

pub fn path_to(section: &str, id: &str) -> String {
    format!("/{section}/{}", url::form_urlencoded::byte_serialize(id.as_bytes()).collect::<String>())
}

pub fn href(visit: &Visit, stored: &Stored) -> String {
    match stored.kind() {
        Kind::Review => visit.href(&path_to("reviews", &stored.item.id), &[]),
        Kind::Task => visit.href(&path_to("tasks", &stored.item.id), &[]),
        Kind::Entry => {
            let project = visit.project_of(stored).map_or("", |project| &project.id);
            visit.href(&path_to("ledger", &stored.item.id), &[("project", project)])
        }
    }
}

/// A record in a list: its title as a link, its status, and where and when.
pub fn summary(visit: &Visit, stored: &Stored, more: Markup) -> Markup {
    let (item, project) =
        (&stored.item, visit.project_of(stored).and_then(Project::label).filter(|_| visit.chosen().is_none()));
    html! {
        div.summary {
            a.title href=(href(visit, stored)) data-stop { (title_of(stored)) }
            (badge(&item.status))
            p.meta {
                code { (short_id(&item.id)) }
                @if let Some(project) = project { span { (inert(project)) } }
                (more)
                span { (moment(item.updated_at)) }
            }
        }
    }
}

pub fn record_list(visit: &Visit, records: &[Stored], more: impl Fn(&Stored) -> Markup) -> Markup {
    html! { ul.rows { @for stored in records { li { (summary(visit, stored, more(stored))) } } } }
}

pub fn empty(title: &str, advice: &str) -> Markup {
    html! { div.empty { p.lead { (title) } p { (sentence(advice)) } } }
}

pub fn choose_project(visit: &Visit, section: Section, when_none: &str) -> Markup {
    let projects = &visit.frame.projects;
    html! {
        @if projects.is_empty() { (empty("No projects yet", when_none)) } @else {
            p { "Each project has its own. Choose one:" }
            ul.rows { @for project in projects {
                li { a.title data-stop href=(visit.href(section.path, &[("project", &project.id)])) { (inert(&project_title(project, projects))) } }
            } }
        }
    }
}

pub fn requirements(all: &[Requirement]) -> Markup {
    html! {
        ul.checks { @for needed in all {
            li data-met=(needed.met) { span.mark role="img" aria-label=(if needed.met { "Met" } else { "Not met" }) { @if needed.met { "✓" } @else { "○" } } " " strong { (words(&needed.name)) } " " (inert(&needed.detail)) }
        } }
    }
}

/// A form that calls a tool. Its `id` lets a half-typed field outlive a live update.
pub fn action(visit: &Visit, id: &str, tool: &str, fixed: &[(&str, &str)], fields: Markup) -> Markup {
    html! {
        form.action id=(id) method="post" data-tool=(tool) {
            fieldset disabled[!visit.is_human()] {
                @for (name, value) in fixed { input type="hidden" name=(name) value=(value); }
                (fields)
            }
            p.refusal role="alert" {}
        }
    }
}

pub fn question(visit: &Visit, task_id: &str, asked: &Question) -> Markup {
    let is_gate = asked.next_phase.is_some();
    let fields = html! {
        textarea name="response" rows="2" aria-label="Your answer" placeholder=(if is_gate { "Or say what should change" } else { "Your answer" }) {}
        div.buttons {
            @for option in asked.options.iter().filter(|option| !is_gate || *option == "approve") { button name="response" value=(option) { (inert(option)) } }
            button.primary data-default { "Send" }
        }
    };
    html! {
        div.question {
            p.meta { span { @if asked.escalated { "Docket" } @else { (inert(&asked.asked_by.name)) } " asks" } span { (moment(asked.asked_at)) } }
            (markdown(&asked.question))
            @if let Some(context) = &asked.context { (markdown(context)) }
            (action(visit, &format!("answer-{}", asked.id), "provide_input", &[("task_id", task_id), ("decision_id", &asked.id)], fields))
        }
    }
}

pub fn message(Posted { at, sender, message, .. }: &Posted) -> Markup {
    let line = Line::of(message.line);
    html! {
        article.message data-path=[&message.path] data-line=[line.new] data-old-line=[line.old] data-round=(message.round) {
            p.meta {
                strong { (inert(sender)) } @if *sender != message.side { span { (words(&message.side)) } }
                @if let Some(path) = &message.path { code.place { (inert(path)) (line) } span.place { "revision " (message.round) } }
                span { (moment(*at)) }
            }
            (markdown(&message.body))
        }
    }
}

pub fn discussion(posted: &[Posted]) -> Markup {
    html! {
        @if posted.is_empty() { p.muted { "Nobody has written anything yet." } }
        @if posted.len() == HISTORY_SHOWN { p.muted { "The latest " (HISTORY_SHOWN) " are shown." } }
        @for entry in posted { (message(entry)) }
    }
}

pub fn timeline(events: &[Logged]) -> Markup {
    html! {
        ol.timeline { @for event in events {
            li {
                (words(&event.name))
                @if let Some(status) = event.new_status.as_ref().filter(|status| event.old_status.as_ref() != Some(status)) { " " (badge(status)) }
                p.meta { span { (inert(&event.actor_name)) } span { (moment(event.at)) } }
                @if let Some(reason) = event.details.as_ref().and_then(|details| details["reason"].as_str()) { p.reason { (inert(reason)) } }
            }
        } }
    }
}
