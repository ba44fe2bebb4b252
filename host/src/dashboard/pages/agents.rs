//! Who holds what, and the runner's agents with their logs.

use axum::extract::Path;
use docket_engine::base::text::inert;
use docket_engine::service::Stored;
use docket_engine::service::overview::{self, AgentAtWork, Agents};
use maud::{Markup, html};

use super::Page;
use crate::dashboard::layout::AGENTS;
use crate::dashboard::visit::Visit;
use crate::dashboard::widgets::{action, badge, empty, moment, path_to, record_list};

fn agent_card(visit: &Visit, AgentAtWork { agent, held }: &AgentAtWork) -> Markup {
    html! {
        section.card {
            div.summary {
                a.title data-stop href=(visit.href(&path_to("agents", &agent.name), &[])) { (agent.name) }
                (badge(agent.stage.name()))
                p.meta {
                    span { (agent.role) } span { "started " (moment(agent.started_at)) }
                    @if let Some(pid) = agent.pid.filter(|_| agent.ended_at.is_none()) { span { "process " (pid) } }
                    @if let Some(reason) = &agent.reason { span { (inert(reason)) } }
                }
            }
            @if let Some((why, tree)) = agent.kept.as_ref().zip(agent.worktree.as_ref()) { p { "Its worktree is kept, as " (inert(why)) ": " code { (tree.display()) } } }
            @if !held.is_empty() { (record_list(visit, held, |_| html! {})) }
            @if agent.ended_at.is_none() { (action(visit, &format!("stop-{}", agent.name), "stop_agent", &[("name", &agent.name)], html! { button.danger { "Stop" } })) }
        }
    }
}

pub async fn list(visit: Visit) -> Page {
    let Agents { runners, started, others } = overview::agents(&visit.call).await?;
    let content = move |visit: &Visit| {
        let lease = |stored: &Stored| html! { @if let Some(due_at) = stored.item.standing.due_at { span { "lease ends " (moment(due_at)) } } };
        let body = html! {
            h1 { "Agents" }
            div #agents data-live data-restless {
                @if started.is_empty() && others.is_empty() {
                    (empty("No agent is at work", "Agents show here while they hold a review or a task. To have Docket start them, run `docket runner set reviewer --preset claude`."))
                }
                @for (name, held) in &others { h2 { (inert(name)) } (record_list(visit, held, lease)) }
                @if !started.is_empty() || !runners.is_empty() {
                    h2 { "Started by the runner" }
                    @for config in &runners {
                        p.meta { span { "Up to " (config.max) " as " (config.role) } @if config.failures > 0 { span { (config.failures) " failures in a row" } } }
                    }
                    @for agent in &started { (agent_card(visit, agent)) }
                }
            }
        };
        ("Agents".into(), body)
    };
    visit.page(AGENTS, content).await
}

pub async fn page(visit: Visit, Path(name): Path<String>) -> Page {
    let (shown, log) = overview::agent(&visit.call, &name)?;
    let content = move |visit: &Visit| {
        let body = html! {
            h1 { (shown.agent.name) }
            div #agent data-live data-restless {
                (agent_card(visit, &shown))
                h2 { "Log" }
                @match log.as_deref() {
                    None => { p.muted { "Sign in to read it." } }
                    Some("") => { p.muted { "It has printed nothing yet." } }
                    Some(log) => { pre.plain { (inert(log)) } }
                }
            }
        };
        (shown.agent.name, body)
    };
    visit.page(AGENTS, content).await
}
