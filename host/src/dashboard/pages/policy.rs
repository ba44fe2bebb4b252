//! The rules in force, and what they have refused lately.

use maud::{Markup, html};

use super::{Page, ROWS};
use crate::dashboard::layout::POLICY;
use crate::dashboard::visit::Visit;
use crate::dashboard::widgets::{self, badge, choose_project, moment, sentence};
use crate::failure::Result;
use crate::policy::types::Setting;
use crate::store::{Project, View};
use crate::text::{inert, short_id};

fn settings_table(settings: &[Setting]) -> Markup {
    html! {
        ul.rows.settings { @for setting in settings {
            li {
                code { (inert(&setting.key)) }
                span.value.changed[setting.value != setting.default] { @if setting.value.is_empty() { span.muted { "none" } } @else { (inert(&setting.value)) } }
                span.muted { (inert(&setting.summary)) }
            }
        } }
    }
}

fn rules(visit: &Visit, view: &View, project: &Project, settings: &Result<Vec<Setting>>) -> Result<Markup> {
    let (regime, refusals, changes) =
        (view.regime(project.key)?, view.refusals(project.key, ROWS)?, view.rule_changes(project.key, ROWS)?);
    Ok(html! {
        p.meta { span { (inert(&project.name)) } span { "uses " @match &regime.policy { Some(hash) => { "the policy " code { (hash.get(..12).unwrap_or(hash)) } } None => { "the built-in policy" } } } }
        h2 { "Recent refusals" }
        @if refusals.is_empty() { p.muted { "Nothing has been refused lately." } } @else {
            ul.rows { @for refusal in &refusals {
                li { div.summary {
                    span { (inert(&refusal.message)) }
                    (badge(if refusal.monitor { "monitor" } else { &refusal.code }))
                    p.meta {
                        span { (inert(&refusal.actor)) } span { (inert(&refusal.action)) }
                        @if let Some(stored) = refusal.id.as_ref().and_then(|id| view.item(id).ok()?) { a href=(widgets::href(visit, view, &stored)?) { code { (short_id(&stored.item.id)) } } }
                        span { (moment(refusal.at)) }
                    }
                } }
            } }
        }
        h2 { "Rules" }
        @if regime.rules.is_empty() { p.muted { (sentence("None. Write one with `docket policy new`, and turn it on with `docket policy add`.")) } } @else {
            ul.rows { @for rule in &regime.rules { li { strong { (inert(&rule.name)) } " " code { (rule.hash.get(..12).unwrap_or("")) } " " (badge(if rule.monitor { "monitor" } else { "active" })) } } }
        }
        h2 { "Settings" }
        p.muted { (sentence("Try a change with `docket policy diff --set KEY VALUE`, and make it with `docket policy set KEY VALUE`.")) }
        @match settings { Ok(settings) => { (settings_table(settings)) } Err(failure) => { p.banner.bad { (sentence(&failure.to_string())) } } }
        @if !changes.is_empty() {
            h2 { "Changes" }
            ul.rows { @for change in &changes { li { (inert(&change.summary)) p.meta { span { (inert(&change.actor)) } span { (moment(change.at)) } } } } }
        }
    })
}

pub async fn page(visit: Visit) -> Page {
    let chosen = visit.docket.store.peek(&visit.scope, |view| {
        visit.single_project(view)?.map(|project| Ok((view.regime(project.key)?, project))).transpose()
    })?;
    let chosen = match chosen {
        Some((regime, project)) => Some((
            visit.docket.consult(project.key, move |policy| policy.check_settings(&regime.settings)).await,
            project,
        )),
        None => None,
    };
    let content = move |visit: &Visit, view: &View| {
        let body = match &chosen {
            Some((settings, project)) => rules(visit, view, project, settings)?,
            None => choose_project(
                visit,
                view,
                POLICY,
                "A project starts with the built-in policy. Run `docket policy show` in a repository to see its settings.",
            )?,
        };
        Ok(("Policy".into(), html! { h1 { "Policy" } div #policy data-live { (body) } }))
    };
    visit.page(POLICY, content).await
}
