//! Getting a review the results that it wants, and telling the policy.

use tokio_util::sync::CancellationToken;

use super::dispatch::cancelled;
use super::trial::{NO_TREE, Trial};
use crate::base::failure::{Failure, Result};
use crate::model::Actor;
use crate::model::checks::{CheckState, Checked, Cure, Outcome, THE_CHECKER};
use crate::sandbox::failed;
use crate::service::docket::Docket;
use crate::service::waiters::Topic;
use crate::store::{RunFor, Scope, Stored, View};
use crate::write::{Subject, Submission};

/// What to do about a check that this process cannot run. Another may have what it lacks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfUnable {
    Leave,
    Report,
}

pub(super) enum Progress {
    Done,
    /// With the reason for the first check that it could not run.
    Left(Failure),
}

/// One result that a review wants.
#[derive(PartialEq)]
struct Wanted {
    revision: u32,
    state: CheckState,
}

fn all_wanted(stored: &Stored) -> impl Iterator<Item = Wanted> {
    let states = stored.item.checks().into_iter().filter(|state| state.is_wanted);
    states.map(|state| Wanted { revision: stored.review().revision.number, state })
}

fn read(docket: &Docket, key: i64) -> Result<Option<Stored>> {
    docket.store.peek(&Scope::Everything, |view| view.item_at(key))
}

fn is_still_wanted(docket: &Docket, key: i64, wanted: &Wanted) -> Result<bool> {
    Ok(read(docket, key)?.is_some_and(|stored| all_wanted(&stored).any(|still| still == *wanted)))
}

async fn judge(docket: &Docket, stored: &Stored, wanted: &Wanted, cancel: &CancellationToken) -> Result<Checked> {
    let (Wanted { revision, state }, project, subject) = (wanted, stored.project, stored.clone());
    let patch = stored.item.patch().cloned().ok_or_else(|| Failure::internal("the revision has no diff"))?;
    let base = patch.base.clone().ok_or_else(|| {
        let hint = "Make the change in a git worktree on Docket's machine, and revise with from_git.";
        Failure::new(NO_TREE, "The diff was not tried against any tree.", hint)
    })?;
    let look = move |view: &View| Ok((view.checks(project)?, view.diff(&subject, &patch)?));
    let (checks, diff) = docket.store.read(&Scope::Everything, look).await?;
    let check = checks.into_iter().find(|check| check.name == state.name && check.stamp() == state.stamp);
    let check = check.ok_or_else(|| Failure::new("no_check", "Its definition is gone.", "Set it again."))?;
    let mut trial = Trial::open(docket, project, (&base, &diff), cancel).await?;
    trial.is_afresh = state.reruns > 0;
    let purpose = RunFor { project, review: Some((stored.key, *revision)), is_base: false };
    let run = trial.result(&check, purpose).await?.run;
    let base_fails = run.outcome == Outcome::Failed && trial.base_fails(&check, &run, purpose).await;
    let outcome = if base_fails { Outcome::BaseFailed } else { run.outcome };
    Ok(Checked { outcome, summary: run.summary, log: run.excerpt, ..wanted.unavailable() })
}

impl Wanted {
    fn unavailable(&self) -> Checked {
        let (name, stamp) = (self.state.name.clone(), self.state.stamp.clone());
        let (summary, log, cure) = Default::default();
        Checked { revision: self.revision, name, stamp, outcome: Outcome::Unavailable, summary, log, cure }
    }
}

/// None if the review stopped wanting it first.
async fn judge_while_wanted(
    docket: &Docket,
    stored: &Stored,
    wanted: &Wanted,
    stop: &CancellationToken,
) -> Option<Result<Checked>> {
    let (cancel, mut changes) = (stop.child_token(), docket.waiters.subscribe(vec![Topic::Item(stored.key)]));
    let watch = async {
        while is_still_wanted(docket, stored.key, wanted).unwrap_or(true) {
            changes.changed().await;
        }
        cancel.cancel();
        // The run ends its command before it returns.
        std::future::pending().await
    };
    let judged = tokio::select! {
        judged = judge(docket, stored, wanted, &cancel) => judged,
        never = watch => never,
    };
    (!cancel.is_cancelled()).then_some(judged)
}

async fn report(docket: &Docket, stored: &Stored, checked: &Checked) -> Result {
    let (project, finding) = (stored.project, checked.finding());
    let answer = docket.writer.off_the_lock(move |evaluator| {
        let (policy, rule_set) = evaluator.policy(project)?;
        policy.respond(&rule_set.settings, &finding)
    });
    let Some(command) = answer.await? else { return Ok(()) };
    let submission = Submission::new(Actor::host(), Scope::of(project), Subject::Key(stored.key), command);
    docket.writer.submit(submission).await.map(drop)
}

/// Goes on until the review wants nothing that this process can give. The caller holds the review's lock.
pub(super) async fn check(
    docket: &Docket,
    key: i64,
    if_unable: IfUnable,
    stop: &CancellationToken,
) -> Result<Progress> {
    let (mut left, mut reason) = (vec![], None);
    while let Some(stored) = read(docket, key)?.filter(|stored| stored.item.awaits(THE_CHECKER)) {
        if stop.is_cancelled() {
            return Err(cancelled());
        }
        let Some(wanted) = all_wanted(&stored).find(|wanted| !left.contains(wanted)) else {
            return reason.map(Progress::Left).ok_or_else(|| failed("it awaits the checker, and wants no check"));
        };
        let checked = match judge_while_wanted(docket, &stored, &wanted, stop).await {
            None => continue,
            Some(Ok(checked)) => checked,
            Some(Err(failure)) if failure.is(NO_TREE) || if_unable == IfUnable::Report => {
                let cure = Some(if failure.is(NO_TREE) { Cure::Author } else { Cure::Human });
                Checked { summary: failure.to_string(), cure, ..wanted.unavailable() }
            }
            Some(Err(failure)) => {
                tracing::debug!("the check {} is left to another process: {failure}", wanted.state.name);
                left.push(wanted);
                reason.get_or_insert(failure);
                continue;
            }
        };
        let version = |stored: Stored| stored.item.version;
        let before = read(docket, key)?.map(version);
        report(docket, &stored, &checked).await?;
        if read(docket, key)?.map(version) == before && is_still_wanted(docket, key, &wanted)? {
            return Err(failed(format_args!("it asks for the check {}, and ignores the result", checked.name)));
        }
    }
    Ok(Progress::Done)
}
