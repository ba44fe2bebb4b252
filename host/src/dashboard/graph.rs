//! A picture of tasks' dependencies, left to right.

use std::collections::HashMap;

use docket_engine::service::Stored;
use maud::{Markup, html};

use super::visit::Visit;
use super::widgets::{path_to, title_of, words};

const WIDTH: usize = 200;
const HEIGHT: usize = 46;
const COLUMN: usize = WIDTH + 56;
const ROW: usize = HEIGHT + 14;
const LABEL_CHARACTERS: usize = 26;

/// None if no task among them depends on another.
pub fn dependencies(visit: &Visit, tasks: &[&Stored]) -> Option<Markup> {
    let is_shown = |id: &String| tasks.iter().any(|other| other.item.id == *id);
    let is_linked = |stored: &&&Stored| {
        stored.task().depends_on.iter().any(is_shown)
            || tasks.iter().any(|other| other.task().depends_on.contains(&stored.item.id))
    };
    let mut linked: Vec<_> = tasks.iter().filter(is_linked).collect();
    // A task is always newer than what it depends on.
    linked.sort_by_key(|stored| stored.key);
    let (mut places, mut heights) = (HashMap::<&str, (usize, usize)>::new(), Vec::<usize>::new());
    for stored in &linked {
        let column = stored
            .task()
            .depends_on
            .iter()
            .filter_map(|id| places.get(id.as_str()))
            .map(|(x, _)| x / COLUMN + 1)
            .max()
            .unwrap_or(0);
        heights.resize(heights.len().max(column + 1), 0);
        places.insert(&stored.item.id, (column * COLUMN + 1, heights[column] * ROW + 1));
        heights[column] += 1;
    }
    let (width, height) =
        (heights.len().checked_sub(1)? * COLUMN + WIDTH + 2, (heights.iter().max()? - 1) * ROW + HEIGHT + 2);
    Some(html! {
        div.graph {
            svg width=(width) height=(height) role="group" aria-label="Dependencies between tasks, from left to right" {
                @for stored in &linked {
                    @let (x, y) = places[stored.item.id.as_str()];
                    @for (from_x, from_y) in stored.task().depends_on.iter().filter_map(|id| places.get(id.as_str())) {
                        @let (start, middle, from, to) = (from_x + WIDTH, (from_x + WIDTH + x) / 2, from_y + HEIGHT / 2, y + HEIGHT / 2);
                        path.edge d=(format!("M{start} {from}C{middle} {from} {middle} {to} {x} {to}m-6 -4l6 4l-6 4")) {}
                    }
                }
                @for stored in &linked {
                    @let ((x, y), title) = (places[stored.item.id.as_str()], title_of(stored));
                    @let label: String = title.chars().take(LABEL_CHARACTERS).collect();
                    a href=(visit.href(&path_to("tasks", &stored.item.id), &[])) data-status=(stored.item.status) {
                        title { (title) }
                        rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="7" {}
                        text x=(x + 10) y=(y + 19) { (label) @if label != title { "…" } }
                        text.state x=(x + 10) y=(y + 36) { (words(&stored.item.status)) }
                    }
                }
            }
        }
    })
}
