//! The commit gate: whether a commit is what was approved, and what it rests on.
//!
//! The policy says which approvals count, which paths are exempt and which branches are protected. This only
//! compares bytes.

mod candidates;
mod chain;
mod committed;
mod enclosing;
mod history;
pub mod hook;
mod judge;
mod lines;
mod patch;
mod range;
mod reach;
mod refs;
mod report;
mod repository;
mod rules;
mod section;
mod step;
mod steps;
mod subject;
mod version;

use std::path::PathBuf;

use candidates::Candidates;
pub(crate) use committed::find_committed;
pub(crate) use enclosing::enclosing_ranges;
use history::History;
use hook::{Move, Staging};
use judge::{Effort, Judge};
use refs::Remotes;
use report::LedgerError;
pub use report::{Finding, Fix, Overridden, Report, short};
use repository::{Commit, Repository};
use rules::{BranchClass, Classify, Rules};
use subject::Subject;

use crate::base::failure::{Failure, NOT_FOUND, Result, quoted};
use crate::base::limits;
use crate::store::{ProjectArea, View};

/// An override of ledger errors is filed under this path, with the change's digest as its `after`.
pub(crate) const WHOLE_CHANGE: &str = "";

#[derive(Clone)]
pub enum Target {
    Staged(Staging),
    /// What is staged, if the branch is protected.
    Committing(Staging),
    /// Every commit that this names. A tree is taken as a change to HEAD.
    Range(String),
    /// What protected branches gain.
    Moves(Vec<Move>),
    /// What this remote's branches gain.
    Push(String, Vec<Move>),
    /// One commit, even if the gate does not apply to it.
    Commit(String),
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

/// One run of the gate.
struct Examination<'a> {
    view: &'a View<'a>,
    areas: &'a [ProjectArea],
    repository: &'a Repository,
    rules: Rules<'a>,
    candidates: Candidates<'a>,
    /// `^ID` for each tip from before `docket init`.
    baseline: Vec<String>,
}

impl Examination<'_> {
    fn judge(&self, tips: &[String], commits: usize) -> Judge<'_> {
        let Self { repository, rules, candidates, .. } = self;
        let history = History::new(repository, [tips, &self.baseline].concat(), commits);
        Judge { repository, rules, candidates, history, commits, is_thorough: false }
    }

    fn judge_commits(&self, commits: &[Commit]) -> Result<Vec<Finding>> {
        range::judge_commits(&self.judge(&range::tips(commits), commits.len()), commits)
    }

    fn add_commits(&self, commits: &[Commit], report: &mut Report) -> Result {
        report.commits += commits.len();
        report.add(self.judge_commits(commits)?);
        Ok(())
    }

    /// The commits among `revisions` that a branch of this class does not take on trust.
    fn gained(&self, revisions: &[String], accepted: Vec<String>) -> Result<Vec<Commit>> {
        self.repository.commits(&[revisions, &self.baseline, &accepted].concat(), &[])
    }

    fn gained_by_protected(&self, revisions: &[String]) -> Result<Vec<Commit>> {
        self.gained(revisions, Remotes::read(self.repository, &self.rules)?.accepted_by(BranchClass::Protected, None))
    }

    fn add_moves(&self, moves: &[Move], remote: Option<&str>, report: &mut Report) -> Result {
        let classes = self.rules.classes(&Vec::from_iter(moves.iter().map(|moved| moved.name.clone())))?;
        let is_judged = |class| class == BranchClass::Protected || (class == BranchClass::Side && remote.is_some());
        let mut remotes = None;
        for (moved, class) in moves.iter().zip(classes).filter(|(_, class)| is_judged(*class)) {
            let remotes = match &mut remotes {
                Some(remotes) => remotes,
                none => none.insert(Remotes::read(self.repository, &self.rules)?),
            };
            let mut commits = self.gained(&moved.revisions(), remotes.accepted_by(class, remote))?;
            let mut findings = self.judge_commits(&commits)?;
            if !range::all_pass(&findings)
                && let Some(others) = self.gained_otherwise(moved, class, remotes, remote)?
                && others.len() != commits.len()
            {
                let again = self.judge_commits(&others)?;
                if range::all_pass(&again) {
                    (commits, findings) = (others, again);
                }
            }
            report.commits += commits.len();
            report.add(findings);
        }
        Ok(())
    }

    /// Another fair account of what a refused move gains, if there is one.
    fn gained_otherwise(
        &self,
        moved: &Move,
        class: BranchClass,
        remotes: &Remotes,
        remote: Option<&str>,
    ) -> Result<Option<Vec<Commit>>> {
        match remote {
            // A branch that was pushed before may have been approved again from its start.
            Some(_) if class == BranchClass::Side => self
                .gained(std::slice::from_ref(&moved.new), remotes.accepted_by(BranchClass::Protected, remote))
                .map(Some),
            // `git fetch origin main:main` moves the branch before its remote-tracking one.
            None if hook::is_fetching() => {
                let Some(tip) = self.repository.ask_upstream(&moved.name)? else { return Ok(None) };
                let accepted = [remotes.accepted_by(class, None), vec![format!("^{tip}")]].concat();
                self.gained(&moved.revisions(), accepted).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn add_subject(&self, subject: &Subject, report: &mut Report, is_thorough: bool) -> Result {
        let judge = Judge { is_thorough, ..self.judge(&subject.base.parents, 0) };
        report.add(range::findings(&judge, subject, Effort::Full)?);
        (report.commit, report.digest) = (subject.commit.clone(), subject.digest());
        if subject.commit.is_none() {
            report.ledger_errors = ledger_errors(self.view, self.areas, subject)?;
        }
        let overrides = self.view.overrides(self.areas[0].project, WHOLE_CHANGE, limits::GATE_REVIEWS_PER_FILE)?;
        report.ledger_override = overrides.iter().find(|given| given.after == report.digest).map(Into::into);
        Ok(())
    }

    fn staged(&self, staging: &Staging) -> Result<Report> {
        let (subject, mut report) = (Subject::staged(self.repository, staging)?, Report::default());
        let [head, merged @ ..] = &subject.base.parents[..] else {
            return self.add_subject(&subject, &mut report, false).map(|()| report);
        };
        if !merged.is_empty() {
            self.add_commits(&self.gained_by_protected(&[merged, &[format!("^{head}")]].concat())?, &mut report)?;
        }
        self.add_subject(&subject, &mut report, false)?;
        if !merged.is_empty() && !report.passes() {
            let mut whole = Report { commits: report.commits, ..Report::default() };
            self.add_subject(&Subject::staged_on(self.repository, Some(head), staging)?, &mut whole, false)?;
            if whole.passes() {
                return Ok(whole);
            }
        }
        Ok(report)
    }

    fn run(&self, target: Target) -> Result<Report> {
        let (repository, mut report) = (self.repository, Report::default());
        match target {
            Target::Staged(staging) => report = self.staged(&staging)?,
            Target::Committing(staging) => {
                let branch = Vec::from_iter(repository.symbolic_ref("HEAD")?);
                if self.rules.classes(&branch)? == [BranchClass::Protected] {
                    report = self.staged(&staging)?;
                    // `git commit -a` throws its index away, so the way out has to name what it held.
                    if !report.passes() && staging.is_temporary() {
                        report.name_staged(&repository.write_tree(staging.index.as_deref())?);
                    }
                }
            }
            Target::Range(name) if repository.is_tree(&name)? => {
                self.add_subject(&Subject::of_tree(repository, &name)?, &mut report, false)?;
                report.name_staged(&name);
            }
            Target::Range(range) => {
                self.add_commits(&repository.commits(&repository.revisions(&range)?, &[])?, &mut report)?
            }
            Target::Moves(moves) => self.add_moves(&moves, None, &mut report)?,
            Target::Push(remote, moves) => self.add_moves(&moves, Some(&remote), &mut report)?,
            Target::Commit(name) => {
                let commit = repository.commit(&name)?.ok_or_else(|| {
                    let hint = "Pass a commit, or the id of a review, a task or a ledger record.";
                    Failure::new(NOT_FOUND, format!("There is no commit or record {}.", quoted(&name)), hint)
                })?;
                report.commits = self.gained_by_protected(&repository.revisions(&commit.id)?)?.len();
                let changes = || {
                    Ok(repository
                        .changes_of(std::slice::from_ref(&commit))?
                        .remove(&commit.id)
                        .unwrap_or_default()
                        .into())
                };
                self.add_subject(&Subject::made(repository, &commit, changes)?, &mut report, true)?;
            }
        }
        report.suggest_reviews();
        Ok(report)
    }
}

/// Compares `target` with the approvals in `areas`. It blocks.
pub(crate) fn examine(
    view: &View,
    root: PathBuf,
    areas: &[ProjectArea],
    classify: Classify,
    target: Target,
) -> Result<Report> {
    let (repository, baseline) = (&Repository::at(root), view.gate_baseline(areas)?.unwrap_or_default());
    Examination {
        view,
        areas,
        repository,
        rules: Rules { classify, default_branches: refs::default_branches(repository, baseline.branch)? },
        candidates: Candidates::new(view, repository, areas),
        baseline: baseline.commits.iter().map(|id| format!("^{id}")).collect(),
    }
    .run(target)
}

/// Whether git may go on although the store or the policy is broken: it adds nothing to the default branch, and
/// sends nothing away. It blocks.
pub fn needs_no_store(root: PathBuf, target: &Target) -> Result<bool> {
    let repository = &Repository::at(root);
    let defaults = refs::default_branches(repository, None)?;
    match target {
        Target::Committing(_) => Ok(repository.symbolic_ref("HEAD")?.is_none_or(|branch| !defaults.contains(&branch))),
        Target::Moves(moves) => {
            let mut guarded = moves.iter().filter(|moved| defaults.contains(&moved.name));
            guarded.try_fold(true, |all, moved| Ok(all && repository.commits(&moved.revisions(), &[])?.is_empty()))
        }
        _ => Ok(false),
    }
}

/// The branch to protect by default in a repository with no remote, unless it has one of the usual names. It blocks.
pub(crate) fn unusual_default_branch(root: PathBuf) -> Result<Option<String>> {
    let repository = &Repository::at(root);
    for name in refs::default_branches(repository, None)? {
        if repository.commit(&name)?.is_some() {
            return Ok(None);
        }
    }
    Ok(repository.symbolic_ref("HEAD")?.and_then(|name| Some(name.strip_prefix("refs/heads/")?.into())))
}
