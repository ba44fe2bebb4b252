//! Running checks because someone asks, in the process that asks.

use super::ReviewChecks;
use super::definitions::{named, no_repository};
use super::dispatch::{Turn, lock_name};
use super::review::{self, IfUnable, Progress};
use super::trial::{Found, Trial, checkout_of};
use crate::base::failure::{Failure, Result, quoted};
use crate::model::checks::{Outcome, THE_CHECKER};
use crate::model::ledger_checks::Ran;
use crate::model::{Base, HUMAN, Kind};
use crate::replies;
use crate::repo::{self, Git};
use crate::service::call::Call;
use crate::service::ledger::record_run;
use crate::store::RunFor;

#[derive(Default)]
pub struct Target {
    /// None for the caller's working tree.
    pub commit: Option<String>,
    /// A remembered result will not do.
    pub again: bool,
}

replies! {
    struct Run {
        name: String,
        status: &'static str,
        summary: String,
        tree: String,
        /// The commit that the tree is, or is a change to.
        commit: String,
        took_ms: u64,
        /// It is the result of an earlier run on the same tree.
        cached?: bool,
        /// The part that matters, unless it passed at once.
        log?: Option<String>,
        /// What was recorded for the goals that name this check.
        evidence?: Vec<String>,
        #[serde(skip)]
        has_passed: bool,
    }
}

async fn change_of(call: &Call, commit: Option<&str>) -> Result<(Base, Vec<u8>)> {
    let checkout = call.tree().and_then(checkout_of).ok_or_else(no_repository)?;
    let (commit, diff) = if let Some(revision) = commit {
        let git = Git::at(checkout).args(["rev-parse", "--verify", "--quiet", "--end-of-options"]);
        let found = git.args([format!("{revision}^{{commit}}")]).also_accepting(1).text().await?;
        if found.is_empty() {
            let message = format!("{} is not a commit in this repository.", quoted(revision));
            return Err(Failure::invalid(message, "Pass a branch, a tag or a commit's id."));
        }
        (found, vec![])
    } else {
        let captured = repo::capture(checkout, "worktree", &[]).await?;
        (captured.commit, captured.diff)
    };
    Ok((Base { tree: checkout.to_string_lossy().into(), commit: Some(commit), blobs: vec![], applied: false }, diff))
}

/// Runs one check or all, whatever their paths. `tell` hears of each as it ends.
pub async fn run_on(
    call: &Call,
    name: Option<&str>,
    Target { commit, again }: Target,
    tell: impl Fn(&Run) -> Result,
) -> Result<Vec<Run>> {
    let (checks, project) = (named(call, name)?, call.project().key);
    let (base, diff) = change_of(call, commit.as_deref()).await?;
    let mut trial = Trial::open(&call.docket, project, (&base, &diff), &call.docket.stopping).await?;
    let (mut runs, is_present) = (vec![], commit.is_none());
    let mut first_fault = None;
    for check in checks {
        // With no sandbox, the command has every variable of the shell that asks.
        (trial.is_afresh, trial.is_trusted) = (again, check.sandboxed || call.actor().role == HUMAN);
        let Found { run, was_known } =
            match trial.result(&check, RunFor { project, review: None, is_base: false }).await {
                Ok(found) => found,
                // It must not keep the others from running.
                Err(failure) => {
                    first_fault.get_or_insert(failure);
                    continue;
                }
            };
        let (commit, outcome) = (trial.commit.clone(), run.outcome);
        let ran = Ran { name: check.name.clone(), outcome, tree: run.tree.clone(), commit: commit.clone() };
        // Any commit that once passed would otherwise show a goal, and so would a run that its asker can steer.
        let speaks_for_goals = is_present && trial.is_trusted;
        tell(runs.push_mut(Run {
            name: check.name,
            status: outcome.name(),
            summary: run.summary,
            tree: run.tree,
            commit,
            took_ms: run.took_ms,
            cached: was_known,
            log: Some(run.excerpt).filter(|_| outcome != Outcome::Passed),
            evidence: if speaks_for_goals { record_run(call, ran).await? } else { vec![] },
            has_passed: outcome != Outcome::Failed,
        }))?;
    }
    first_fault.map_or(Ok(runs), Err)
}

/// Runs what a review wants, or waits for the process that is doing so.
pub async fn run_review(call: &Call, review_id: &str) -> Result<ReviewChecks> {
    let (docket, stored) = (&call.docket, call.find(Kind::Review, review_id)?);
    if stored.item.awaits(THE_CHECKER) {
        let _turn = Turn::wait(&docket.home, &lock_name(stored.key), &docket.stopping).await?;
        // What keeps this process from running a check is for its caller to hear, not for the review to keep.
        if let Progress::Left(reason) = review::check(docket, stored.key, IfUnable::Leave, &docket.stopping).await? {
            return Err(reason);
        }
    }
    Ok((&call.find(Kind::Review, review_id)?).into())
}
