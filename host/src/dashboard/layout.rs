//! What every page has around it, and the page for a failure.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use docket_engine::base::failure::{Failure, NOT_FOUND, STORE_CORRUPT};
use docket_engine::service::Project;
use docket_engine::service::overview::MOST_COUNTED;
use maud::{DOCTYPE, Markup, html};

use super::visit::Visit;
use super::widgets::sentence;
use crate::admission::Denied;

#[derive(Clone, Copy, PartialEq)]
pub struct Section {
    pub path: &'static str,
    name: &'static str,
    key: char,
}

pub const NEEDS_YOU: Section = Section { path: "/", name: "Needs you", key: 'n' };
pub const REVIEWS: Section = Section { path: "/reviews", name: "Reviews", key: 'r' };
pub const TASKS: Section = Section { path: "/tasks", name: "Tasks", key: 't' };
pub const LEDGER: Section = Section { path: "/ledger", name: "Ledger", key: 'l' };
pub const AGENTS: Section = Section { path: "/agents", name: "Agents", key: 'a' };
pub const POLICY: Section = Section { path: "/policy", name: "Policy", key: 'p' };
pub const STATS: Section = Section { path: "/stats", name: "Stats", key: 's' };
const SECTIONS: [Section; 7] = [NEEDS_YOU, REVIEWS, TASKS, LEDGER, AGENTS, POLICY, STATS];

fn document(title: &str, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Docket" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/style.css";
                script src="/assets/theme.js" {}
                script type="module" src="/assets/main.js" {}
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

pub fn bare_page(title: &str, body: Markup) -> Html<String> {
    document(title, html! { main.bare { h1 { (title) } (body) } })
}

/// A project's name, with its directory if another has the same name.
pub fn project_title(project: &Project, all: &[Project]) -> String {
    match project
        .directory
        .as_ref()
        .filter(|_| all.iter().any(|other| other.name == project.name && other.key != project.key))
    {
        Some(directory) => format!("{} ({})", project.name, directory.display()),
        None => project.name.clone(),
    }
}

fn switcher(visit: &Visit, section: Section, projects: &[Project]) -> Markup {
    html! {
        form #switcher action=(section.path) {
            select name="project" aria-label="Project" {
                option value="" { "All projects" }
                @for project in projects {
                    option value=(project.id) selected[visit.chosen().is_some_and(|chosen| chosen.key == project.key)] { (project_title(project, projects)) }
                }
            }
        }
    }
}

fn shortcuts() -> Markup {
    html! {
        dialog #shortcuts aria-label="Keyboard shortcuts" {
            h2 { "Keyboard" }
            dl.facts {
                @for section in SECTIONS { dt { kbd { "g" } " " kbd { (section.key) } } dd { (section.name) } }
                dt { kbd { "j" } " " kbd { "k" } } dd { "Next and previous item or file" }
                dt { kbd { "/" } } dd { "Search, or write" }
                dt { kbd { "Ctrl" } " " kbd { "Enter" } } dd { "Send a comment or an answer" }
            }
            form method="dialog" { button { "Close" } }
        }
    }
}

/// `projects` are those that the switcher offers.
pub fn page(visit: &Visit, projects: &[Project], current: Section, title: &str, body: &Markup) -> Html<String> {
    let waiting = visit.frame.waiting;
    let count = if waiting > MOST_COUNTED { format!("{MOST_COUNTED}+") } else { waiting.to_string() };
    let body = html! {
        a.skip href="#main" { "Skip to content" }
        header.top data-pulse=(visit.frame.pulse) {
            a.brand href=(visit.href("/", &[])) { img src="/assets/icon.svg" alt="" width="22" height="22"; "Docket" }
            nav #sections data-live aria-label="Sections" {
                @for section in SECTIONS {
                    a href=(visit.href(section.path, &[])) data-go=(section.key) aria-current=[(section == current).then_some("page")] {
                        (section.name)
                        @if section == NEEDS_YOU && waiting > 0 { " " span.count { (count) } }
                    }
                }
            }
            div.tools {
                div #projects data-live { (switcher(visit, current, projects)) }
                button #theme.quiet type="button" aria-label="Switch between light and dark" { "◐" }
                button #help.quiet type="button" aria-label="Keyboard shortcuts" { "?" }
            }
        }
        p #offline.banner.bad role="status" hidden { "The server is not answering. This page will catch up when it is back." }
        @if !visit.is_human() {
            p.banner role="status" { "You can read but not act. Run " code { "docket open" } " in your terminal to sign in." }
        }
        main #main { (body) }
        (shortcuts())
    };
    document(&if waiting > 0 { format!("({count}) {title}") } else { title.into() }, body)
}

pub struct Problem(pub StatusCode, pub Failure);

impl From<Denied> for Problem {
    fn from(Denied(status, failure): Denied) -> Self {
        match failure.is("token_required") {
            true => Self(
                status,
                Failure::new(&failure.code, "This server needs you to sign in.", "Run `docket open` on its machine."),
            ),
            false => Self(status, failure),
        }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let status = match failure.code.as_str() {
            NOT_FOUND | "unknown_project" => StatusCode::NOT_FOUND,
            "project_forbidden" | "invalid_link" => StatusCode::FORBIDDEN,
            STORE_CORRUPT | "internal_error" | "policy_failed" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self(status, failure)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(status, failure) = self;
        // The tools' advice on a missing record is written for agents.
        let hint =
            if failure.is(NOT_FOUND) { "Check the address, and the project that it names." } else { &failure.hint };
        let body = html! { p { (sentence(&failure.message)) } p { (sentence(hint)) } p { a href="/" { "Back to the dashboard" } } };
        (status, bare_page(status.canonical_reason().unwrap_or("Problem"), body)).into_response()
    }
}
