//! Which approvals a line of commits has spent.
//!
//! It is read from the commits each time. So the gate writes nothing, and a commit that failed, or
//! was amended or reset away, has spent nothing.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;

use super::chain::Link;
use super::repository::{Changes, Commit, Repository};
use super::step::{Ground, Step, Version};
use crate::base::clock;
use crate::base::failure::Result;

/// Commits are listed from this many seconds earlier than asked, so that one listing serves every file.
const SLACK: u64 = 600;

struct Listing {
    since: u64,
    commits: Rc<[Commit]>,
}

pub enum Use<'a> {
    /// The step itself, or another that does the same.
    Free(&'a Step),
    /// By this commit.
    Spent(String),
}

/// The commits that could have used a step: those made since it was given, or on top of what its diff was made from.
struct Window<'a> {
    step: &'a Step,
    /// In seconds.
    given_at: u64,
    base: Option<Commit>,
    descendants: HashSet<String>,
}

impl<'a> Window<'a> {
    fn of(step: &'a Step, repository: &Repository) -> Result<Self> {
        let base = step.ground.base_commit().map_or(Ok(None), |id| repository.commit(id))?;
        Ok(Self { step, given_at: step.ground.given_at() / clock::SECOND, base, descendants: HashSet::new() })
    }

    fn opens_at(&self) -> u64 {
        self.base.as_ref().map_or(self.given_at, |base| base.committed_at.min(self.given_at))
    }

    /// Commits must come parents first.
    fn follow(&mut self, commit: &Commit) {
        let Some(base) = &self.base else { return };
        if commit.parents.iter().any(|parent| *parent == base.id || self.descendants.contains(parent)) {
            self.descendants.insert(commit.id.clone());
        }
    }

    fn includes(&self, commit: &Commit) -> bool {
        let is_base = self.base.as_ref().is_some_and(|base| base.id == commit.id);
        self.descendants.contains(&commit.id) || (commit.committed_at >= self.given_at && !is_base)
    }
}

pub struct History<'a> {
    repository: &'a Repository,
    /// `^ID` for each tip from before `docket init`.
    baseline: Vec<String>,
    /// The commits being checked. They spend an approval even if it came after them.
    held: HashSet<String>,
    oldest_held: u64,
    listings: RefCell<HashMap<Vec<String>, Listing>>,
    changes: RefCell<HashMap<String, Rc<Changes>>>,
}

impl<'a> History<'a> {
    pub fn new(repository: &'a Repository, baseline: &[String]) -> Self {
        Self {
            repository,
            baseline: baseline.iter().map(|id| format!("^{id}")).collect(),
            held: HashSet::new(),
            oldest_held: u64::MAX,
            listings: RefCell::default(),
            changes: RefCell::default(),
        }
    }

    /// The commits among `revisions` that the gate applies to, parents first.
    pub fn hold(&mut self, revisions: &[String]) -> Result<Vec<Commit>> {
        let commits = self.repository.commits(&[revisions, &self.baseline].concat(), &["--not", "--remotes"])?;
        self.held.extend(commits.iter().map(|commit| commit.id.clone()));
        self.oldest_held = commits.iter().map(|commit| commit.committed_at).fold(self.oldest_held, u64::min);
        Ok(commits)
    }

    /// What `commit` changes. One process finds that out for all of `others` too.
    pub fn changes(&self, commit: &Commit, others: &[Commit]) -> Result<Rc<Changes>> {
        let mut known = self.changes.borrow_mut();
        if !known.contains_key(&commit.id) {
            let mut wanted: Vec<_> = others.iter().chain([commit]).map(|commit| commit.id.as_str()).collect();
            wanted.sort_unstable();
            wanted.dedup();
            wanted.retain(|id| !known.contains_key(*id));
            let mut found = self.repository.changes_of(&wanted)?;
            known.extend(wanted.into_iter().map(|id| (id.to_owned(), found.remove(id).unwrap_or_default().into())));
        }
        Ok(known[&commit.id].clone())
    }

    fn commits_since(&self, tips: &[String], since: u64) -> Result<Rc<[Commit]>> {
        let mut listings = self.listings.borrow_mut();
        if let Some(listing) = listings.get(tips).filter(|listing| listing.since <= since) {
            return Ok(listing.commits.clone());
        }
        let since = since.saturating_sub(SLACK);
        let options = [&*format!("--max-age={since}")];
        let commits: Rc<[_]> = self.repository.commits(&[tips, &self.baseline].concat(), &options)?.into();
        listings.insert(tips.into(), Listing { since, commits: commits.clone() });
        Ok(commits)
    }

    /// Whether a commit on `parents` may still take this step. Each earlier commit that took it has
    /// spent one of the `steps` that do the same, oldest first.
    pub fn use_of<'s>(&self, link: &Link<'s>, steps: &[&'s Step], parents: &[String]) -> Result<Use<'s>> {
        let (step, repository) = (link.step, self.repository);
        if parents.is_empty() || matches!(step.ground, Ground::Generated) {
            return Ok(Use::Free(step));
        }
        let output = step.apply(link.input.as_ref(), repository)?.flatten();
        let mut twins = vec![];
        for other in steps.iter().copied().filter(|other| !matches!(other.ground, Ground::Generated)) {
            let is_alike = (&other.from, &other.to) == (&step.from, &step.to);
            if std::ptr::eq(other, step)
                || (is_alike && other.gives(link.input.as_ref(), output.as_ref(), repository)?)
            {
                twins.push(other);
            }
        }
        let mut windows =
            twins.into_iter().map(|twin| Window::of(twin, repository)).collect::<Result<VecDeque<_>>>()?;
        let since = windows.iter().map(Window::opens_at).fold(self.oldest_held, u64::min);
        let commits = self.commits_since(parents, since)?;
        let (mut spender, mut is_counted) = (String::new(), false);
        for commit in commits.iter() {
            windows.iter_mut().for_each(|window| window.follow(commit));
            let Some(oldest) = windows.front() else { break };
            let could_use_it = oldest.includes(commit) || self.held.contains(&commit.id);
            if !could_use_it && !is_counted {
                continue;
            }
            let changes = self.changes(commit, &commits)?;
            let Some(change) = changes.get(&step.to) else { continue };
            let [before, after] = [&change.before, &change.after].map(|file| file.as_ref().map(Version::of));
            let spends = if could_use_it && step.is_taken(before.as_ref(), after.as_ref(), repository)? {
                is_counted = true;
                true
            } else {
                // A commit whose diff was typed in after it was made is outside the window, but its undoing is not.
                step.is_taken(after.as_ref(), before.as_ref(), repository)?
                    && !std::mem::take(&mut is_counted)
                    && commit.authored_at > oldest.given_at
                    && step.gives(after.as_ref(), before.as_ref(), repository)?
            };
            if spends {
                windows.pop_front();
                spender.clone_from(&commit.id);
            }
        }
        Ok(windows.front().map_or(Use::Spent(spender), |free| Use::Free(free.step)))
    }
}
