//! Everything that waits for the human, each answerable in place.

use docket_engine::base::text::inert;
use docket_engine::model::{Kind, THE_HUMAN};
use docket_engine::service::gate_state;
use docket_engine::service::overview::{self, Card, NeedsYou};
use maud::{Markup, html};

use super::{Page, review};
use crate::dashboard::diff::{Paged, totals};
use crate::dashboard::layout::NEEDS_YOU;
use crate::dashboard::markdown::markdown;
use crate::dashboard::visit::Visit;
use crate::dashboard::widgets::{action, empty, question, requirements, sentence, summary, words};

fn review_card(visit: &Visit, Card { stored, diff }: &Card, is_open: bool) -> Markup {
    let body = stored.review();
    let patch = body.revision.patch.as_ref();
    let size = html! { span { "by " (inert(&body.agent_type)) } @if let Some(patch) = patch { span { (totals(&patch.files)) } } };
    html! {
        (summary(visit, stored, size))
        @if is_open { (requirements(&stored.item.standing.requirements)) }
        @if let Some(diff) = diff {
            details id=(format!("open-{}", stored.item.id)) open[is_open] {
                summary { "Read and decide here" }
                @if let Some(description) = &body.revision.description { (markdown(description)) }
                @if patch.is_some() { (Paged::new(diff).render(1, &review::look(visit, stored, body.revision.number, None))) }
                (review::verdict_form(visit, stored, body.revision.number))
            }
        }
    }
}

fn card(visit: &Visit, card: &Card) -> Markup {
    let stored = &card.stored;
    let (id, standing) = (&stored.item.id, &stored.item.standing);
    let step =
        standing.awaits.iter().find(|awaited| awaited.address() == THE_HUMAN).map_or("", |awaited| &awaited.step);
    html! {
        @if stored.kind() == Kind::Review { (review_card(visit, card, true)) } @else {
            (summary(visit, stored, html! {}))
            @if let Some(asked) = stored.item.open_question() {
                (question(visit, id, asked))
            } @else {
                p { (sentence(step)) }
                @if stored.kind() == Kind::Task && !standing.closed {
                    (requirements(&standing.requirements))
                    (action(visit, &format!("cancel-{id}"), "cancel_task", &[("task_id", id)], html! { button.danger { "Cancel task" } }))
                }
            }
        }
    }
}

pub async fn page(visit: Visit) -> Page {
    let NeedsYou { awaiting, queue, whole_queue, is_unused } = overview::needs_you(&visit.call).await?;
    let gate_off = gate_state::in_scope(&visit.call).await;
    let content = move |visit: &Visit| {
        let advice = match is_unused {
            true => "Run `docket init` in a repository to connect your agents, or `docket demo` to see Docket at work.",
            false => "Questions, gates, stuck work and reviews that want you will show here as they come.",
        };
        let body = html! {
            h1 { "Needs you" }
            div #awaiting data-live {
                @for off in &gate_off { section.card { p { strong { "The commit gate is off. " } (inert(&off.to_string())) } } }
                @if awaiting.is_empty() && gate_off.is_empty() { (empty("Nothing needs you", advice)) }
                @for awaited in &awaiting { section.card { (card(visit, awaited)) } }
            }
            div #queue data-live {
                @if !queue.is_empty() {
                    h2 { "Waiting for any reviewer" }
                    @for queued in &queue { section.card { (review_card(visit, queued, false)) } }
                    @for (status, count) in whole_queue.iter().flatten() { p { a href=(visit.href("/reviews", &[("status", status)])) { "All " (count) " " (words(status)) " reviews" } } }
                }
            }
        };
        ("Needs you".into(), body)
    };
    visit.page(NEEDS_YOU, content).await
}
