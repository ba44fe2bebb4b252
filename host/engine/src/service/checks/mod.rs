//! Checks: commands that the human sets, and that Docket runs on each revision's tree.

mod definitions;
mod dispatch;
mod on_demand;
mod review;
mod trial;

pub use definitions::{Checks, list, remove, set};
pub use dispatch::{InProgress, progress};
pub(super) use dispatch::{in_progress, run};
pub use on_demand::{Run, Target, run_on, run_review};

use super::call::Call;
use super::identity::require_human;
use crate::base::clock;
use crate::base::failure::{Failure, NOT_FOUND, Result};
use crate::model::Kind;
use crate::model::checks::{self, CheckState};
use crate::replies;
use crate::store::Stored;

replies! {
    struct ReviewChecks {
        review_id: String,
        status: String,
        revision: u32,
        checks: Vec<CheckState>,
    }

    struct Log {
        name: String,
        status: &'static str,
        summary: String,
        tree: String,
        at: String,
        log: String,
        /// The whole log is no longer kept.
        is_excerpt?: bool,
    }
}

impl From<&Stored> for ReviewChecks {
    fn from(stored: &Stored) -> Self {
        let (item, revision) = (&stored.item, stored.review().revision.number);
        Self { review_id: item.id.clone(), status: item.status.clone(), revision, checks: item.checks() }
    }
}

/// Lets the revision that the human last saw do without a check.
pub async fn waive(call: &Call, review_id: &str, name: &str, reason: &str) -> Result<ReviewChecks> {
    require_human(&call.actor)?;
    let waiver = checks::waive(name, reason, super::reviews::last_seen_revision(call, review_id)?);
    Ok((&call.send(Kind::Review, review_id, waiver).await?).into())
}

/// Has a review's checks, or one of them, run anew whatever is known of its tree.
pub async fn rerun(call: &Call, review_id: &str, name: Option<&str>) -> Result<ReviewChecks> {
    let mut stored = call.find(Kind::Review, review_id)?;
    let all = || stored.item.checks().into_iter().map(|state| state.name).collect();
    let names: Vec<String> = name.map_or_else(all, |name| vec![name.into()]);
    if names.is_empty() {
        let hint = "`docket check list` shows the checks and their paths.";
        return Err(Failure::new(NOT_FOUND, "No check applies to this review.", hint));
    }
    for name in names {
        stored = call.send(Kind::Review, review_id, checks::rerun(&name)).await?;
    }
    Ok((&stored).into())
}

/// The latest in the project, or of one review or its base.
pub fn log(call: &Call, name: Option<&str>, review_id: Option<&str>, of_base: bool) -> Result<Log> {
    let review = review_id.map(|id| call.find(Kind::Review, id)).transpose()?;
    // Of several, the one that holds the review back is the one that its reader is after.
    let states = review.iter().flat_map(|review| review.item.checks());
    let unmet = states.into_iter().find(|state| !state.is_met && !state.is_wanted).map(|state| state.name);
    let name = name.or(unmet.as_deref());
    let run = call.peek(|view| match &review {
        Some(review) => view.latest_run_of(review, name, of_base),
        None => view.latest_run(call.project().key, name),
    })?;
    let Some(run) = run else {
        if review.is_none() {
            definitions::named(call, name)?;
        }
        let hint = "A run has one once it has ended. `docket check list` shows those in progress.";
        return Err(Failure::new(NOT_FOUND, "No such log is kept.", hint));
    };
    Ok(Log {
        name: run.name,
        status: run.outcome.name(),
        summary: run.summary,
        tree: run.tree,
        at: clock::iso(run.at),
        is_excerpt: run.log.is_none(),
        log: run.log.unwrap_or(run.excerpt),
    })
}
