//! The commit gate: whether a commit is what was approved, and what it rests on.
//!
//! The policy says which approvals count and which paths are exempt. This only compares bytes.

mod candidates;
mod chain;
mod history;
pub mod hook;
mod judge;
mod patch;
mod reach;
mod report;
mod repository;
mod step;
mod subject;

use std::path::PathBuf;

use candidates::Candidates;
use history::History;
use hook::Staging;
use judge::Judge;
use report::LedgerError;
pub(crate) use report::suggest_reviews;
pub use report::{Finding, Overridden, Report, short};
use repository::Repository;
use subject::Subject;

use crate::base::failure::{Failure, NOT_FOUND, Result, quoted};
use crate::base::limits;
use crate::store::{ProjectArea, View};

/// An override of ledger errors is filed under this path, with the change's digest as its `after`.
pub(crate) const WHOLE_CHANGE: &str = "";

pub enum Target {
    Staged(Staging),
    Range(String),
    Push(Vec<String>),
    /// One commit, even if the gate does not apply to it.
    Commit(String),
}

fn record(judge: &Judge, subject: &Subject, report: &mut Report) -> Result {
    let finding = |(path, coverage): (&str, _)| {
        Finding::new(subject.commit.clone(), path, subject.changes[path].clone(), coverage)
    };
    report.files.extend(judge.files(subject)?.into_iter().map(finding));
    Ok(())
}

fn record_commits(judge: &mut Judge, revisions: &[String], report: &mut Report) -> Result {
    let commits = judge.history.hold(revisions)?;
    report.commits = commits.len();
    commits.iter().try_for_each(|commit| {
        record(judge, &Subject::made(judge.repository, commit, || judge.history.changes(commit, &commits))?, report)
    })
}

fn ledger_errors(view: &View, areas: &[ProjectArea], subject: &Subject) -> Result<Vec<LedgerError>> {
    let is_touched = |area: &&ProjectArea| {
        area.directory.is_empty() || subject.changes.keys().any(|path| area.inside(path).is_some())
    };
    let mut errors = vec![];
    for area in areas.iter().filter(is_touched) {
        for stored in view.flawed(area.project, true, limits::DEFAULT_PAGE_ROWS as usize)? {
            let blocking = stored.item.standing.flaws.iter().filter(|flaw| flaw.blocking);
            errors
                .extend(blocking.map(|flaw| LedgerError { id: stored.item.id.clone(), problem: flaw.detail.clone() }));
        }
    }
    Ok(errors)
}

/// Compares `target` with the approvals in `areas`. It blocks.
pub(crate) fn examine(view: &View, root: PathBuf, areas: &[ProjectArea], target: Target) -> Result<Report> {
    let (repository, mut report) = (&Repository::at(root), Report::default());
    let mut judge = Judge {
        repository,
        candidates: Candidates::new(view, repository, areas),
        history: History::new(repository, &view.gate_baseline(areas)?),
        is_thorough: matches!(target, Target::Commit(_)),
    };
    let subject = match target {
        Target::Range(range) => {
            return record_commits(&mut judge, &repository.revisions(&range)?, &mut report).map(|()| report);
        }
        Target::Push(revisions) => return record_commits(&mut judge, &revisions, &mut report).map(|()| report),
        Target::Commit(name) => {
            let commit = repository.commit(&name)?.ok_or_else(|| {
                let hint = "Pass a commit, or the id of a review, a task or a ledger record.";
                Failure::new(NOT_FOUND, format!("There is no commit or record {}.", quoted(&name)), hint)
            })?;
            report.commits = judge.history.hold(&repository.revisions(&commit.id)?)?.len();
            Subject::made(repository, &commit, || judge.history.changes(&commit, &[]))?
        }
        Target::Staged(staging) => {
            let subject = Subject::staged(repository, &staging)?;
            if let [head, merged @ ..] = &subject.base.parents[..]
                && !merged.is_empty()
            {
                record_commits(&mut judge, &[merged, &[format!("^{head}")]].concat(), &mut report)?;
            }
            report.ledger_errors = ledger_errors(view, areas, &subject)?;
            subject
        }
    };
    record(&judge, &subject, &mut report)?;
    (report.commit, report.digest) = (subject.commit.clone(), subject.digest());
    let overrides = view.overrides(areas[0].project, WHOLE_CHANGE, limits::GATE_REVIEWS_PER_FILE)?;
    report.ledger_override = overrides.iter().find(|given| given.after == report.digest).map(Into::into);
    Ok(report)
}
