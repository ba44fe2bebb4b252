//! Judging commits: one by one, and where that fails, a stretch of them by its net change.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::judge::{Effort, Judge};
use super::report::Finding;
use super::repository::{Changes, Commit};
use super::subject::Subject;
use crate::base::failure::Result;

type Ids = Rc<BTreeSet<String>>;

/// What is known of one commit and all below it.
struct Judged {
    /// Its tree has nothing that is not approved.
    is_good: bool,
    /// The nearest commits below it that are good or outside the range. Itself, if it is good.
    good: Ids,
    /// The nearest that are outside the range.
    outside: Ids,
    /// Of the change from `rests_on` to it. Empty if nothing was tried.
    findings: Vec<Finding>,
    rests_on: Vec<String>,
    /// A file that was refused, and has not changed since.
    obstacle: Option<String>,
}

struct Range<'a> {
    judge: &'a Judge<'a>,
    commits: &'a [Commit],
    changes: HashMap<String, Rc<Changes>>,
    judged: HashMap<&'a str, Judged>,
}

pub fn findings(judge: &Judge, subject: &Subject, effort: Effort) -> Result<Vec<Finding>> {
    Ok(judge
        .files(subject, effort)?
        .into_iter()
        .map(|(path, coverage)| Finding::new(subject, path, coverage))
        .collect())
}

pub fn all_pass(findings: &[Finding]) -> bool {
    findings.iter().all(|finding| finding.passes)
}

/// The commits that are no other's parent.
pub fn tips(commits: &[Commit]) -> Vec<String> {
    let parents: HashSet<_> = commits.iter().flat_map(|commit| &commit.parents).collect();
    commits.iter().map(|commit| &commit.id).filter(|id| !parents.contains(id)).cloned().collect()
}

impl<'a> Range<'a> {
    fn below(&self, commit: &Commit, of: fn(&Judged) -> &Ids) -> Ids {
        let ids = |parent: &String| {
            self.judged.get(parent.as_str()).map_or_else(|| Rc::new([parent.clone()].into()), |it| of(it).clone())
        };
        match &commit.parents[..] {
            [parent] => ids(parent),
            parents => Rc::new(parents.iter().flat_map(|parent| Rc::unwrap_or_clone(ids(parent))).collect()),
        }
    }

    fn by_itself(&self, commit: &Commit) -> Result<Vec<Finding>> {
        let changes = || Ok(self.changes.get(&commit.id).cloned().unwrap_or_default());
        findings(self.judge, &Subject::made(self.judge.repository, commit, changes)?, Effort::Full)
    }

    /// Whether a commit in the middle of a stretch looks like the end of an approved one.
    fn may_clear(&self, commit: &Commit, obstacle: Option<&String>) -> Result<bool> {
        let Some((path, change)) = obstacle.and_then(|path| self.changes.get(&commit.id)?.get_key_value(path)) else {
            return Ok(obstacle.is_none());
        };
        change.after.as_ref().map_or(Ok(true), |file| Ok(self.judge.steps(path)?.ends_in(file)))
    }

    /// `is_end` for a commit that is likely to be where a branch ended.
    fn judge(&self, commit: &Commit, is_end: bool) -> Result<Judged> {
        let (good, outside) = (self.below(commit, |it| &it.good), self.below(commit, |it| &it.outside));
        let parents = || commit.parents.iter().filter_map(|parent| self.judged.get(parent.as_str()));
        let obstacle = parents().find_map(|parent| parent.obstacle.clone());
        let mut judged = Judged { is_good: false, good, outside, findings: vec![], rests_on: vec![], obstacle };
        let is_on_good = parents().all(|parent| parent.is_good);
        let mut tried = vec![];
        if is_on_good {
            tried.push((self.by_itself(commit)?, commit.parents.clone()));
        }
        let passed = |tried: &[(Vec<Finding>, _)]| tried.last().is_some_and(|(findings, _)| all_pass(findings));
        if !passed(&tried) && (is_end || self.may_clear(commit, judged.obstacle.as_ref())?) {
            for ids in [&judged.good, &judged.outside] {
                let bases = self.judge.repository.independent(ids)?;
                if !passed(&tried) && tried.iter().all(|(_, earlier)| *earlier != bases) {
                    let whole = Subject::whole(self.judge.repository, &bases, commit)?;
                    tried.push((
                        findings(self.judge, &whole, if is_end { Effort::Full } else { Effort::Blobs })?,
                        bases,
                    ));
                }
            }
        }
        judged.is_good = passed(&tried);
        if let Some((findings, rests_on)) = if judged.is_good { tried.pop() } else { tried.into_iter().next() } {
            judged.obstacle = findings.iter().find(|finding| !finding.passes).map(|finding| finding.path.clone());
            (judged.findings, judged.rests_on) = (findings, rests_on);
        }
        if judged.is_good {
            judged.good = Rc::new([commit.id.clone()].into());
        }
        Ok(judged)
    }

    /// What the tips rest on, parents first.
    fn report(mut self) -> Result<Vec<Finding>> {
        let (mut wanted, mut parts) = (HashSet::<String>::from_iter(tips(self.commits)), vec![]);
        for (place, commit) in self.commits.iter().enumerate().rev() {
            let Some(judged) = self.judged.remove(commit.id.as_str()).filter(|_| wanted.contains(&commit.id)) else {
                continue;
            };
            let Judged { is_good, mut findings, mut rests_on, .. } = judged;
            // A review of the whole needs one commit to start from.
            if !is_good && (rests_on.len() != 1 || findings.is_empty()) && rests_on != commit.parents {
                (findings, rests_on) = (self.by_itself(commit)?, commit.parents.clone());
            }
            for finding in findings.iter_mut().filter(|finding| finding.as_a_whole) {
                let changes_it = |commit: &&Commit| {
                    self.changes.get(&commit.id).is_some_and(|changes| changes.contains_key(&finding.path))
                };
                finding.commit = Some(self.commits[..=place].iter().rfind(changes_it).unwrap_or(commit).id.clone());
            }
            wanted.extend(rests_on);
            parts.push(findings);
        }
        Ok(parts.into_iter().rev().flatten().collect())
    }
}

/// `commits` come parents first. Whatever else they descend from is taken as good.
pub fn judge_commits(judge: &Judge, commits: &[Commit]) -> Result<Vec<Finding>> {
    let changes = judge.repository.changes_of(commits)?.into_iter().map(|(id, changes)| (id, changes.into())).collect();
    let mut range = Range { judge, commits, changes, judged: HashMap::new() };
    let merges = commits.iter().filter(|commit| commit.parents.len() > 1);
    let ends: HashSet<_> =
        merges.flat_map(|merge| merge.parents.iter().chain([&merge.id])).cloned().chain(tips(commits)).collect();
    for commit in commits {
        let judged = range.judge(commit, ends.contains(&commit.id))?;
        range.judged.insert(&commit.id, judged);
    }
    range.report()
}
