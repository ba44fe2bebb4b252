//! One record with its past and its neighbours, and a review's diffs.

use super::LoadedDiff;
use crate::base::failure::Result;
use crate::base::limits;
use crate::model::{Kind, Patch, Revision};
use crate::service::call::Call;
use crate::service::reviews::{self, Changes};
use crate::store::{Logged, Posted, Project, Stored, View};

/// Only this many of the latest messages, and of the latest events, are read.
pub const HISTORY_SHOWN: usize = 200;
const TASK_NEIGHBOURS_SHOWN: usize = 60;
const LINKS_SHOWN: usize = 200;

pub struct Detail {
    pub stored: Stored,
    /// Oldest first, as the events are.
    pub messages: Vec<Posted>,
    pub events: Vec<Logged>,
    /// The records that it is linked with. For a review, only its task.
    pub neighbours: Vec<Stored>,
}

fn detail(view: &View, stored: Stored) -> Result<Detail> {
    let neighbours = match stored.kind() {
        Kind::Review => stored.review().task_id.iter().filter_map(|id| view.item(id).ok()?).collect(),
        Kind::Task => view.neighbours(&stored, TASK_NEIGHBOURS_SHOWN)?,
        Kind::Entry => view.neighbours(&stored, LINKS_SHOWN)?,
    };
    let (mut messages, mut events) =
        (view.last_messages(&stored, HISTORY_SHOWN)?, view.history(&stored, 0, usize::MAX)?);
    messages.reverse();
    events.drain(..events.len().saturating_sub(HISTORY_SHOWN));
    Ok(Detail { stored, messages, events, neighbours })
}

pub async fn record(call: &Call, kind: Kind, id: &str) -> Result<Detail> {
    let name = call.name(kind, id);
    call.read(move |view| detail(view, view.find(&name)?)).await
}

/// None if the call sees no such record.
pub fn project_of(call: &Call, kind: Kind, id: &str) -> Result<Option<Project>> {
    call.peek(|view| view.look_up(&call.name(kind, id))?.map_or(Ok(None), |stored| view.project(stored.project)))
}

/// Which of a review's revisions to show, and which earlier one to compare it with.
#[derive(Clone, Copy)]
pub struct Revisions {
    /// None for the latest.
    pub shown: Option<u32>,
    pub since: Option<u32>,
}

pub enum Comparison {
    /// From the files as one revision leaves them to the files as the other does.
    OfFiles(LoadedDiff),
    /// A diff of the two diffs, for when the files cannot be told from them.
    OfDiffs(Changes),
}

pub struct Diffs {
    pub own: LoadedDiff,
    /// Only the latest revision can have a counter-patch.
    pub counter: Option<LoadedDiff>,
    /// The earlier revision, and what has changed since.
    pub since: Option<(Revision, Comparison)>,
}

pub struct ReviewDetail {
    pub detail: Detail,
    pub revision: Revision,
    /// None unless they were asked for.
    pub diffs: Option<Diffs>,
}

fn load(view: &View, stored: &Stored, patch: Option<&Patch>) -> Result<LoadedDiff> {
    let Some(patch) = patch else { return Ok(LoadedDiff::default()) };
    Ok(LoadedDiff { text: view.diff(stored, patch)?, files: patch.files.clone() })
}

fn counter_patch(stored: &Stored) -> Option<&Patch> {
    stored.review().counter_patch.as_ref().map(|counter| &counter.patch)
}

fn diffs(view: &View, stored: &Stored, shown: &Revision, since: Option<u32>) -> Result<Diffs> {
    let own = load(view, stored, shown.patch.as_ref())?;
    let compare = |number| -> Result<_> {
        let earlier = view.revision(stored, Some(number))?;
        let comparison = match own.since(&load(view, stored, earlier.patch.as_ref())?) {
            Some(diff) => Comparison::OfFiles(diff),
            None => Comparison::OfDiffs(reviews::between(view, stored, &earlier, shown, limits::TEXT_BYTES)?),
        };
        Ok((earlier, comparison))
    };
    let counter = counter_patch(stored).filter(|_| shown.number == stored.review().revision.number);
    let counter = counter.map(|patch| load(view, stored, Some(patch))).transpose()?;
    Ok(Diffs { since: since.map(compare).transpose()?, own, counter })
}

pub async fn review(
    call: &Call,
    id: &str,
    Revisions { shown, since }: Revisions,
    with_diffs: bool,
) -> Result<ReviewDetail> {
    let name = call.name(Kind::Review, id);
    let read = call.read(move |view| {
        let stored = view.find(&name)?;
        let revision = view.revision(&stored, shown)?;
        let diffs = with_diffs.then(|| diffs(view, &stored, &revision, since)).transpose()?;
        Ok(ReviewDetail { detail: detail(view, stored)?, revision, diffs })
    });
    let mut review = read.await?;
    if let Some(Diffs { since: Some((earlier, comparison @ Comparison::OfDiffs(_))), .. }) = &mut review.diffs
        && let Some(diff) = of_trees(call, &review.detail.stored, earlier, &review.revision).await
    {
        *comparison = Comparison::OfFiles(diff);
    }
    Ok(review)
}

/// For where the two diffs alone do not tell, as after a rebase.
async fn of_trees(call: &Call, stored: &Stored, earlier: &Revision, later: &Revision) -> Option<LoadedDiff> {
    reviews::tree_diff(call, stored, earlier, later).await.map(|diff| LoadedDiff { text: diff.text, files: diff.files })
}

/// Just one of a review's diffs: the comparison if one is asked for, else the counter-patch or the revision's own.
pub async fn diff(
    call: &Call,
    id: &str,
    Revisions { shown, since }: Revisions,
    is_counter: bool,
) -> Result<LoadedDiff> {
    if since.is_some() {
        return Ok(
            match review(call, id, Revisions { shown, since }, true).await?.diffs.and_then(|diffs| diffs.since) {
                Some((_, Comparison::OfFiles(diff))) => diff,
                _ => LoadedDiff::default(),
            },
        );
    }
    let name = call.name(Kind::Review, id);
    call.read(move |view| {
        let stored = view.find(&name)?;
        let revision = view.revision(&stored, shown)?;
        load(view, &stored, if is_counter { counter_patch(&stored) } else { revision.patch.as_ref() })
    })
    .await
}
