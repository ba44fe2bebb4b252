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
pub mod why;

use std::path::PathBuf;

pub use report::{Finding, Report, short};

use crate::failure::{Failure, NOT_FOUND, Result, quoted};
use crate::store::{Override, Scope, Territory, View};
use crate::tools::Call;
use crate::{clock, limits};
use candidates::Candidates;
use history::History;
use hook::Staging;
use judge::Judge;
use report::LedgerError;
use repository::Repository;
use subject::Subject;

/// An override of ledger errors is filed under this path, with the change's digest as its `after`.
const WHOLE_CHANGE: &str = "";

pub enum Target {
    Staged(Staging),
    Range(String),
    Push(Vec<String>),
    /// One commit, even if the gate does not apply to it.
    Commit(String),
}

fn record(judge: &Judge, subject: &Subject, report: &mut Report) -> Result {
    let finding =
        |(path, ruling): (&str, _)| Finding::new(subject.commit.clone(), path, subject.changes[path].clone(), ruling);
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

fn ledger_errors(view: &View, territories: &[Territory], subject: &Subject) -> Result<Vec<LedgerError>> {
    let is_touched = |territory: &&Territory| {
        territory.directory.is_empty() || subject.changes.keys().any(|path| territory.inside(path).is_some())
    };
    let mut errors = vec![];
    for territory in territories.iter().filter(is_touched) {
        for stored in view.flawed(territory.project, true, limits::DEFAULT_PAGE_ROWS as usize)? {
            let blocking = stored.item.standing.flaws.iter().filter(|flaw| flaw.blocking);
            errors
                .extend(blocking.map(|flaw| LedgerError { id: stored.item.id.clone(), problem: flaw.detail.clone() }));
        }
    }
    Ok(errors)
}

fn examine(view: &View, root: PathBuf, territories: &[Territory], target: Target) -> Result<Report> {
    let (repository, mut report) = (&Repository::at(root), Report::default());
    let mut judge = Judge {
        repository,
        candidates: Candidates::new(view, repository, territories),
        history: History::new(repository, &view.gate_baseline(territories)?),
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
            report.ledger_errors = ledger_errors(view, territories, &subject)?;
            subject
        }
    };
    record(&judge, &subject, &mut report)?;
    (report.commit, report.digest) = (subject.commit.clone(), subject.digest());
    let overrides = view.overrides(territories[0].project, WHOLE_CHANGE, limits::GATE_REVIEWS_PER_FILE)?;
    report.ledger_override = overrides.iter().find(|given| given.after == report.digest).map(Into::into);
    Ok(report)
}

/// A repository, under the rules of the project at its root.
pub struct Gate {
    call: Call,
    root: PathBuf,
    territories: Vec<Territory>,
}

impl Gate {
    /// `call` is in the project at `root`, the top of a worktree.
    pub fn new(call: Call, root: PathBuf) -> Result<Self> {
        // Another process may have found damage that this one's few reads would miss.
        call.docket.store.refresh();
        call.docket.store.require_sound()?;
        let territories = call.peek(|view| view.territories(call.resolved.found.project.key))?;
        Ok(Self { call, root, territories })
    }

    /// False when the store has nothing of this repository, as with the wrong home.
    pub fn knows_repository(&self) -> bool {
        self.call.resolved.found.is_registered
    }

    pub fn scope(&self) -> Scope {
        let may_see = self.call.caller.may_see();
        let projects = self.territories.iter().map(|territory| territory.project);
        Scope::Projects(projects.filter(|project| may_see.includes(*project)).collect())
    }

    pub async fn check(&self, target: Target) -> Result<Report> {
        let (root, territories, scope) = (self.root.clone(), self.territories.clone(), self.scope());
        let examined = self.call.docket.store.read(&scope, move |view| examine(view, root, &territories, target));
        // The policy loads while git runs. If it cannot, nothing passes.
        let (mut report, _) = tokio::try_join!(examined, self.call.classify("gate", vec![]))?;
        let refused: Vec<_> = report.files.iter_mut().filter(|finding| !finding.passes).collect();
        if !refused.is_empty() {
            let classes =
                self.call.classify("gate", refused.iter().map(|finding| finding.path.clone()).collect()).await?;
            for (finding, _) in refused.into_iter().zip(classes).filter(|(_, class)| class == "exempt") {
                finding.let_pass("exempt");
            }
        }
        report::suggest_reviews(&mut report.files);
        Ok(report)
    }

    /// Records the human's leave for exactly what `report` refuses.
    pub async fn overrule(&self, report: &mut Report, reason: &str) -> Result {
        crate::caller::require_human(&self.call.actor)?;
        let (at, actor) = (clock::now(), &self.call.actor.party.name);
        let mut given = vec![];
        for finding in report.files.iter_mut().filter(|finding| !finding.passes) {
            let leave = given.push_mut(finding.to_override(at, actor, reason));
            finding.overrides.push((&*leave).into());
            finding.let_pass("overridden");
        }
        if report.has_invalid_ledger() {
            let (path, before, after) = (WHOLE_CHANGE.into(), String::new(), report.digest.clone());
            let leave =
                given.push_mut(Override { path, before, after, at, actor: actor.clone(), reason: reason.into() });
            report.ledger_override = Some((&*leave).into());
        }
        self.call
            .write_here(move |referee, project| {
                given.iter().try_for_each(|given| referee.tx.add_override(project, given))
            })
            .await
    }
}
