//! The rules in force, and what they have refused lately.

use docket_engine::base::text::{inert, short_id};
use docket_engine::model::Setting;
use docket_engine::service::overview::{self, Rules};
use maud::{Markup, html};

use super::Page;
use crate::dashboard::layout::POLICY;
use crate::dashboard::visit::Visit;
use crate::dashboard::widgets::{self, badge, choose_project, moment, sentence};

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

fn rules(visit: &Visit, Rules { in_force, settings, changes, refusals }: &Rules) -> Markup {
    html! {
        p.meta { span { (inert(&visit.call.project().name)) } span { "uses " @match &in_force.policy { Some(hash) => { "the policy " code { (hash.get(..12).unwrap_or(hash)) } } None => { "the built-in policy" } } } }
        h2 { "Recent refusals" }
        @if refusals.is_empty() { p.muted { "Nothing has been refused lately." } } @else {
            ul.rows { @for (about, refusal) in refusals {
                li { div.summary {
                    span { (inert(&refusal.message)) }
                    (badge(if refusal.monitor { "monitor" } else { &refusal.code }))
                    p.meta {
                        span { (inert(&refusal.actor)) } span { (inert(&refusal.action)) }
                        @if let Some(stored) = about { a href=(widgets::href(visit, stored)) { code { (short_id(&stored.item.id)) } } }
                        span { (moment(refusal.at)) }
                    }
                } }
            } }
        }
        h2 { "Rules" }
        @if in_force.rules.is_empty() { p.muted { (sentence("None. Write one with `docket policy new`, and turn it on with `docket policy add`.")) } } @else {
            ul.rows { @for rule in &in_force.rules { li { strong { (inert(&rule.name)) } " " code { (rule.hash.get(..12).unwrap_or("")) } " " (badge(if rule.monitor { "monitor" } else { "active" })) } } }
        }
        h2 { "Settings" }
        p.muted { (sentence("Try a change with `docket policy diff --set KEY VALUE`, and make it with `docket policy set KEY VALUE`.")) }
        @match settings { Ok(settings) => { (settings_table(settings)) } Err(failure) => { p.banner.bad { (sentence(&failure.to_string())) } } }
        @if !changes.is_empty() {
            h2 { "Changes" }
            ul.rows { @for change in changes { li { (inert(&change.summary)) p.meta { span { (inert(&change.actor)) } span { (moment(change.at)) } } } } }
        }
    }
}

pub async fn page(visit: Visit) -> Page {
    let body = if visit.frame.is_one_project {
        rules(&visit, &overview::rules(&visit.call).await?)
    } else {
        let advice =
            "A project starts with the built-in policy. Run `docket policy show` in a repository to see its settings.";
        choose_project(&visit, POLICY, advice)
    };
    visit.page(POLICY, move |_| ("Policy".into(), html! { h1 { "Policy" } div #policy data-live { (body) } })).await
}
