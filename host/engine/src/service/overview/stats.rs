//! Totals over all reviews, and the numbers for plots of the latest.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::base::clock;
use crate::base::failure::Result;
use crate::model::Kind;
use crate::sandbox::Meaning;
use crate::service::call::Call;
use crate::service::reviews::{self, Stats};
use crate::store::{Filter, Move, Order};

/// The plots cover a fixed stretch of history, so they cost the same in a store of any size.
pub const MOVES_PLOTTED: usize = 3000;
pub const REVIEWS_PLOTTED: usize = 200;

pub struct Figures {
    pub totals: Stats,
    /// The queue's length over time, as pairs of a time and a length, oldest first.
    pub reviews_waiting: Vec<(u64, u64)>,
    pub tasks_waiting: Vec<(u64, u64)>,
    /// For each review that has had a verdict, how long the first took.
    pub seconds_to_verdict: Vec<u64>,
    /// For each review, how many revisions it has.
    pub rounds: Vec<u64>,
}

/// Walks back from the present `counts`. `moves` are newest first.
fn queue_lengths(kind: Kind, counts: &BTreeMap<String, u64>, moves: &[Move], queued: &[String]) -> Vec<(u64, u64)> {
    let mut length: u64 = queued.iter().filter_map(|status| counts.get(status)).sum();
    let mut points = vec![(clock::now(), length)];
    for Move { at, from, to, .. } in moves.iter().filter(|moved| moved.kind == kind.name()) {
        points.push((*at, length));
        let has_left = from.as_ref().is_some_and(|from| queued.contains(from));
        length = (length + u64::from(has_left)).saturating_sub(u64::from(queued.contains(to)));
    }
    points.reverse();
    points
}

fn seconds_to_verdict(moves: &[Move], verdicts: &[String]) -> Vec<u64> {
    let first_verdicts: HashMap<_, _> =
        moves.iter().filter(|moved| verdicts.contains(&moved.event)).map(|moved| (moved.item, moved.at)).collect();
    let created = moves.iter().filter(|moved| moved.from.is_none());
    created
        .filter_map(|moved| Some(first_verdicts.get(&moved.item)?.saturating_sub(moved.at) / clock::SECOND))
        .collect()
}

fn distinct<'a>(words: impl Iterator<Item = &'a String>) -> Vec<String> {
    words.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// None until there is something to plot.
pub async fn figures(call: &Call) -> Result<Option<Figures>> {
    let read = call.read(|view| {
        let latest = view.list(&Filter::all(Kind::Review), Order::Recent, None, REVIEWS_PLOTTED)?.items;
        let rounds = latest.iter().map(|stored| stored.review().revision.number.into()).collect();
        Ok((
            reviews::read_stats(view)?,
            view.count_by_status(&Filter::all(Kind::Task))?,
            view.latest_moves(MOVES_PLOTTED)?,
            rounds,
        ))
    });
    let (totals, tasks, moves, rounds) = read.await?;
    let past_statuses = moves.iter().flat_map(|moved| moved.from.iter().chain([&moved.to]));
    let statuses = distinct(past_statuses.chain(totals.by_status.keys()).chain(tasks.keys()));
    let events = distinct(moves.iter().map(|moved| &moved.event));
    let queued = call.which_mean(Meaning::Queued, statuses).await?;
    let verdicts = call.which_mean(Meaning::Verdict, events).await?;
    Ok((!moves.is_empty()).then(|| Figures {
        reviews_waiting: queue_lengths(Kind::Review, &totals.by_status, &moves, &queued),
        tasks_waiting: queue_lengths(Kind::Task, &tasks, &moves, &queued),
        seconds_to_verdict: seconds_to_verdict(&moves, &verdicts),
        totals,
        rounds,
    }))
}
