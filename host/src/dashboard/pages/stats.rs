//! Totals over all reviews, and plots of the latest.

use docket_engine::service::overview::{self, Figures, MOVES_PLOTTED, REVIEWS_PLOTTED};
use maud::{Markup, html};

use super::Page;
use crate::dashboard::charts;
use crate::dashboard::layout::STATS;
use crate::dashboard::visit::Visit;
use crate::dashboard::widgets::empty;

/// A bar's label, and the number that its values are below.
type Bar = (&'static str, u64);

const SECONDS: [Bar; 5] =
    [("< 1 min", 60), ("< 5 min", 300), ("< 30 min", 1800), ("< 2 h", 7200), ("longer", u64::MAX)];
const ROUNDS: [Bar; 5] = [("1", 2), ("2", 3), ("3", 4), ("4", 5), ("5 or more", u64::MAX)];

fn histogram(label: &str, bars: [Bar; 5], values: &[u64]) -> Markup {
    let bar_of = |value: &u64| bars.iter().find(|(_, bound)| value < bound);
    charts::bars(label, &bars.map(|bar| (bar.0, values.iter().filter(|value| bar_of(value) == Some(&bar)).count())))
}

fn duration(seconds: Option<f64>) -> String {
    match seconds {
        None => "–".into(),
        Some(seconds) if seconds < 120.0 => format!("{seconds:.1} s"),
        Some(seconds) if seconds < 7200.0 => format!("{:.0} min", seconds / 60.0),
        Some(seconds) => format!("{:.1} h", seconds / 3600.0),
    }
}

fn plots(Figures { totals, reviews_waiting, tasks_waiting, seconds_to_verdict, rounds }: &Figures) -> Markup {
    let tiles = [
        ("Reviews", totals.total_reviews.to_string()),
        ("Approved in the end", totals.approval_rate_pct.map_or("–".into(), |rate| format!("{rate:.0}%"))),
        ("Mean time to a verdict", duration(totals.avg_time_to_verdict_seconds)),
        ("Mean time to close", duration(totals.avg_review_duration_seconds)),
    ];
    html! {
        dl.tiles { @for (name, value) in tiles { div.card { dt { (name) } dd { (value) } } } }
        div.plots {
            @for (name, points) in [("Reviews waiting", reviews_waiting), ("Tasks waiting", tasks_waiting)] { section.card { h2 { (name) } (charts::steps(name, points)) } }
            section.card { h2 { "Time to first verdict" } (histogram("Reviews by time to their first verdict", SECONDS, seconds_to_verdict)) }
            section.card { h2 { "Rounds per review" } (histogram("Reviews by number of revisions", ROUNDS, rounds)) }
        }
        p.muted { "The plots cover the latest " (MOVES_PLOTTED) " changes of status and " (REVIEWS_PLOTTED) " reviews." }
    }
}

pub async fn page(visit: Visit) -> Page {
    let figures = overview::figures(&visit.call).await?;
    let none = || empty("Nothing to plot yet", "Plots appear with the first review or task. `docket demo` makes some.");
    let content = move |_: &Visit| {
        ("Stats".into(), html! { h1 { "Stats" } div #stats data-live { (figures.as_ref().map_or_else(none, plots)) } })
    };
    visit.page(STATS, content).await
}
