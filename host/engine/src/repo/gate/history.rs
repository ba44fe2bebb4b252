//! Which approvals a line of commits has spent.
//!
//! It is read from the commits each time, by their ancestry and never by their dates. So a commit that
//! failed, or was amended or reset away, has spent nothing.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::chain::{Link, Usable};
use super::lines::NetLines;
use super::repository::{Change, Commit, Repository};
use super::step::{Ground, Step};
use super::steps::Steps;
use super::version::{Version, lines_between};
use crate::base::failure::Result;
use crate::base::limits;

/// How far to look below a step's base for one whose listing serves it too.
const NEAR: usize = 64;

pub enum Use<'a> {
    /// The step itself, or another that does the same.
    Free(&'a Step),
    /// By this commit.
    Spent(String),
}

/// What one commit did to one file.
struct Touch {
    /// Its place in the listing.
    commit: usize,
    change: Change,
    lines: OnceCell<Option<NetLines>>,
}

impl Touch {
    fn takes(&self, link: &Link, repository: &Repository) -> Result<bool> {
        let (step, Change { before, after }) = (link.step, &self.change);
        if step.exactly(before.as_ref()).as_ref() == Some(after) {
            return Ok(true);
        }
        let Some(wanted) = step.lines(repository)? else { return Ok(false) };
        let [before, after] = [before, after].map(|file| file.as_ref().map(Version::of));
        if self.lines.get().is_none() {
            let _ = self.lines.set(lines_between(before.as_ref(), after.as_ref(), repository)?);
        }
        Ok(self.lines.get().and_then(Option::as_ref).is_some_and(|lines| wanted.overlaps(lines))
            && step.is_taken(before.as_ref(), after.as_ref(), repository)?)
    }
}

/// The commits being checked and their ancestors, down to a step's base.
struct Listing {
    base: Option<String>,
    /// Parents first.
    commits: Vec<Commit>,
    places: HashMap<String, usize>,
    by_path: HashMap<String, Vec<Touch>>,
}

impl Listing {
    fn places_of<'l>(&'l self, ids: &'l [String]) -> impl Iterator<Item = usize> {
        ids.iter().filter_map(|id| self.places.get(id).copied())
    }

    fn ancestry(&self, tips: &[String]) -> HashSet<usize> {
        let (mut found, mut queue) = (HashSet::new(), Vec::from_iter(self.places_of(tips)));
        while let Some(place) = queue.pop() {
            if found.insert(place) {
                queue.extend(self.places_of(&self.commits[place].parents));
            }
        }
        found
    }

    /// Oldest first, the commits under `parents` that took a step.
    fn takers(&self, link: &Link, parents: &[String], repository: &Repository) -> Result<Vec<&str>> {
        let (Some(touches), Some(last)) = (self.by_path.get(&link.step.to), self.places_of(parents).max()) else {
            return Ok(vec![]);
        };
        let mut earlier = &touches[..touches.partition_point(|touch| touch.commit <= last)];
        if link.is_exact && link.step.blobs().is_some() {
            // It was made for this blob, so it can only be spent if the file has left that blob before.
            let input = link.input.as_ref().and_then(Version::file);
            earlier =
                &earlier[earlier.iter().position(|touch| touch.change.before == input).unwrap_or(earlier.len())..];
        }
        let (mut takers, ancestry) = (vec![], OnceCell::new());
        let is_exact =
            |touch: &&Touch| link.step.exactly(touch.change.before.as_ref()).as_ref() == Some(&touch.change.after);
        // Up to the commit that took it exactly, no file has to be read.
        let taken = earlier.iter().position(|touch| is_exact(&touch) && link.step.blobs().is_some());
        let taken = taken.filter(|at| ancestry.get_or_init(|| self.ancestry(parents)).contains(&earlier[*at].commit));
        for touch in &earlier[taken.unwrap_or(0)..] {
            if touch.takes(link, repository)? && ancestry.get_or_init(|| self.ancestry(parents)).contains(&touch.commit)
            {
                takers.push(self.commits[touch.commit].id.as_str());
            }
        }
        Ok(takers)
    }
}

pub struct History<'a> {
    repository: &'a Repository,
    /// The newest commits being checked, and `^ID` for each tip from before `docket init`.
    revisions: Vec<String>,
    /// How many commits are being checked.
    checked: usize,
    listings: RefCell<HashMap<Option<String>, Rc<Listing>>>,
    ancestors: RefCell<HashMap<(String, String), bool>>,
}

impl<'a> History<'a> {
    pub fn new(repository: &'a Repository, revisions: Vec<String>, checked: usize) -> Self {
        Self { repository, revisions, checked, listings: RefCell::default(), ancestors: RefCell::default() }
    }

    fn list(&self, base: Option<&str>) -> Result<Listing> {
        let commits = match base {
            Some(base) => self.repository.commits(&[&self.revisions[..], &[format!("^{base}")]].concat(), &[])?,
            None => {
                let most = format!("--max-count={}", self.checked + limits::GATE_COMMITS_WITHOUT_BASE);
                self.repository.commits(&self.revisions, &[&most])?
            }
        };
        let (mut changes, mut by_path) = (self.repository.changes_of(&commits)?, HashMap::<_, Vec<_>>::new());
        for (commit, Commit { id, .. }) in commits.iter().enumerate() {
            for (path, change) in changes.remove(id).unwrap_or_default() {
                by_path.entry(path).or_default().push(Touch { commit, change, lines: OnceCell::new() });
            }
        }
        let places = commits.iter().enumerate().map(|(place, commit)| (commit.id.clone(), place)).collect();
        Ok(Listing { base: base.map(String::from), commits, places, by_path })
    }

    /// One that has every commit since `base`. A rebased branch has as many bases as commits, and one serves all.
    fn listing(&self, base: Option<&str>) -> Result<Rc<Listing>> {
        let mut listings = self.listings.borrow_mut();
        let (mut key, mut found) = (base.map(String::from), None);
        let mut below = key.clone();
        for step in 0..NEAR {
            found = listings.get(&below).filter(|_| step == 0 || below.is_some()).cloned();
            let Some(id) = below.filter(|_| found.is_none()) else { break };
            let commit = self.repository.commit(&id)?;
            if step == 0 && commit.is_none() {
                key = None;
                found = listings.get(&key).cloned();
            }
            below = commit.and_then(|commit| commit.parents.into_iter().next());
            if below.is_none() || listings.is_empty() {
                break;
            }
        }
        let listing = found.map_or_else(|| self.list(key.as_deref()).map(Rc::new), Ok)?;
        listings.insert(key, listing.clone());
        Ok(listing)
    }

    /// A commit that a step was made on top of cannot have spent it.
    fn may_spend(&self, taker: &str, step: &Step, listing: &Listing) -> Result<bool> {
        let Some(base) = step.ground.base_commit().filter(|base| listing.base.as_deref() != Some(base)) else {
            return Ok(true);
        };
        let (mut known, pair) = (self.ancestors.borrow_mut(), (taker.to_owned(), base.to_owned()));
        if !known.contains_key(&pair) {
            known.insert(pair.clone(), self.repository.contains(base, taker)?);
        }
        Ok(!known[&pair])
    }

    /// Whether a commit on `parents` may still take this step. Each earlier commit that took it has
    /// spent one of the steps that do the same, oldest first.
    pub fn use_of<'s>(&self, link: &Link<'s>, steps: &'s Steps, usable: Usable, parents: &[String]) -> Result<Use<'s>> {
        let (step, repository) = (link.step, self.repository);
        let is_fresh = |step: &Step| parents.iter().all(|parent| step.ground.base_commit() == Some(parent));
        if matches!(step.ground, Ground::Generated) || is_fresh(step) {
            return Ok(Use::Free(step));
        }
        let input = link.input.as_ref().and_then(Version::file);
        let mut alike: Vec<_> =
            steps.from(input.as_ref()).filter(|other| other.exactly(input.as_ref()).is_some()).collect();
        if let Some(lines) = step.lines(repository)? {
            alike.extend(steps.doing(lines, repository)?);
        }
        alike.push(step);
        alike.sort_by_key(|step| std::ptr::from_ref(*step));
        alike.dedup_by_key(|step| std::ptr::from_ref(*step));
        let mut twins = vec![];
        for other in alike.into_iter().filter(|other| usable(other) && !matches!(other.ground, Ground::Generated)) {
            let is_alike = (&other.from, &other.to) == (&step.from, &step.to);
            if std::ptr::eq(other, step)
                || (is_alike && other.gives(link.input.as_ref(), link.output.as_ref(), repository)?)
            {
                twins.push(other);
            }
        }
        if let Some(fresh) = twins.iter().find(|twin| is_fresh(twin)) {
            return Ok(Use::Free(fresh));
        }
        let (mut spenders, mut spender) = (HashSet::new(), String::new());
        for twin in twins {
            let listing = self.listing(twin.ground.base_commit())?;
            let mut takers = listing.takers(link, parents, repository)?.into_iter();
            loop {
                let Some(taker) = takers.next() else { return Ok(Use::Free(twin)) };
                if self.may_spend(taker, twin, &listing)? && spenders.insert(taker.to_owned()) {
                    spender = taker.into();
                    break;
                }
            }
        }
        Ok(Use::Spent(spender))
    }
}
