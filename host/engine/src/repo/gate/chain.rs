//! Finding the steps that lead from a file as it was to the file as it is.

use std::collections::{HashSet, VecDeque};

use super::lines::NetLines;
use super::reach::Reach;
use super::repository::Repository;
use super::step::{Edit, Step};
use super::steps::Steps;
use super::version::{Version, lines_between, same};
use crate::base::failure::Result;
use crate::base::limits;

/// A try costs its file's size, and at least this.
const LEAST_COST: usize = 4 << 10;
/// These are tried even if their lines do not fit, as the base may have got part of one by another way.
const NEWEST: usize = 4;

#[derive(Clone)]
pub struct State<'a> {
    pub path: &'a str,
    pub version: Option<Version>,
}

/// A step, with the file that it was applied to and what came of it.
#[derive(Clone)]
pub struct Link<'a> {
    pub step: &'a Step,
    pub input: Option<Version>,
    pub output: Option<Version>,
    /// It was made for this very blob.
    pub is_exact: bool,
}

#[derive(Clone)]
struct Walk<'a> {
    state: State<'a>,
    links: Vec<Link<'a>>,
}

impl<'a> Walk<'a> {
    fn at(state: &State<'a>) -> Self {
        Self { state: state.clone(), links: vec![] }
    }

    fn may_take(&self, step: &Step) -> bool {
        step.from == self.state.path && !self.links.iter().any(|link| std::ptr::eq(link.step, step))
    }

    fn then(&self, step: &'a Step, output: Option<Version>, is_exact: bool) -> Self {
        let link = Link { step, input: self.state.version.clone(), output: output.clone(), is_exact };
        Self { state: State { path: &step.to, version: output }, links: [&self.links[..], &[link]].concat() }
    }
}

/// The look for one file's chain, which may be taken up again without a step that turned out to be spent.
pub struct Search<'a> {
    repository: &'a Repository,
    steps: &'a Steps,
    starts: &'a [State<'a>],
    goal: &'a State<'a>,
    /// Bytes that it may still patch. None until it has to try steps together.
    budget: Option<usize>,
}

pub type Usable<'u> = &'u dyn Fn(&Step) -> bool;

impl<'a> Search<'a> {
    pub fn new(repository: &'a Repository, steps: &'a Steps, starts: &'a [State<'a>], goal: &'a State<'a>) -> Self {
        Self { repository, steps, starts, goal, budget: None }
    }

    pub fn gave_up(&self) -> bool {
        self.budget == Some(0)
    }

    fn is_at(&self, walk: &Walk, state: &State) -> Result<bool> {
        Ok(walk.state.path == state.path && same(walk.state.version.as_ref(), state.version.as_ref(), self.repository)?)
    }

    /// Follows blob ids, and reads no file.
    pub fn by_blobs(&self, usable: Usable) -> Result<Option<Vec<Link<'a>>>> {
        let (mut queue, mut seen) = (VecDeque::from_iter(self.starts.iter().map(Walk::at)), HashSet::new());
        while let Some(walk) = queue.pop_front() {
            let input = walk.state.version.as_ref().and_then(Version::file);
            for step in self.steps.from(input.as_ref()).filter(|step| step.from == walk.state.path && usable(step)) {
                let Some(output) = step.exactly(input.as_ref()) else { continue };
                let next = walk.then(step, output.as_ref().map(Version::of), true);
                if self.is_at(&next, self.goal)? {
                    return Ok(Some(next.links));
                }
                queue.extend(seen.insert((&step.to, output)).then_some(next));
            }
        }
        Ok(None)
    }

    /// For a base that has moved, and for diffs that were typed.
    pub fn by_patches(&mut self, usable: Usable) -> Result<Option<Vec<Link<'a>>>> {
        if !self.steps.all.iter().any(usable) {
            return Ok(None);
        }
        let mut starts: Vec<_> = self.starts.iter().map(Walk::at).collect();
        for step in self.steps.all.iter().filter(|step| matches!(step.edit, Edit::Write { .. }) && usable(step)) {
            starts.extend(self.advance(&starts[0], step)?);
        }
        for start in &starts {
            if let Some(walk) = self.from(start, usable)? {
                return Ok(Some(walk.links));
            }
        }
        Ok(None)
    }

    fn missing(&self, walk: &Walk) -> Result<Option<NetLines>> {
        lines_between(walk.state.version.as_ref(), self.goal.version.as_ref(), self.repository)
    }

    fn from(&mut self, start: &Walk<'a>, usable: Usable) -> Result<Option<Walk<'a>>> {
        let Some(wanted) = self.missing(start)? else { return Ok(None) };
        let newest = self.steps.all.iter().rev().filter(|step| usable(step)).take(NEWEST);
        for step in self.steps.doing(&wanted, self.repository)?.filter(|step| usable(step)).chain(newest) {
            if step.lines(self.repository)?.is_some_and(|lines| wanted.overlaps(lines))
                && let Some(walk) = self.advance(start, step)?
                && self.is_at(&walk, self.goal)?
            {
                return Ok(Some(walk));
            }
        }
        let mut patches = vec![];
        for step in self.steps.all.iter().filter(|step| usable(step)) {
            patches.extend(step.lines(self.repository)?.map(|lines| (step, lines)));
        }
        let reach = Reach::of(patches, &wanted);
        if !reach.includes(&wanted) {
            return Ok(None);
        }
        let size = self.goal.version.as_ref().map_or(0, Version::weight).max(LEAST_COST);
        self.budget.get_or_insert(limits::GATE_SEARCH_BYTES + 3 * size * reach.steps.len());
        self.in_order(start, &reach)?.map_or_else(|| self.in_any_order(start, &reach), |walk| Ok(Some(walk)))
    }

    fn advance(&self, walk: &Walk<'a>, step: &'a Step) -> Result<Option<Walk<'a>>> {
        if !walk.may_take(step) {
            return Ok(None);
        }
        Ok(step.apply(walk.state.version.as_ref(), self.repository)?.map(|output| walk.then(step, output, false)))
    }

    /// Like `advance`, within the budget, and only to a file from which the goal is still in reach.
    fn approach(&mut self, walk: &Walk<'a>, step: &'a Step, reach: &Reach) -> Result<Option<Walk<'a>>> {
        if self.gave_up() || !walk.may_take(step) {
            return Ok(None);
        }
        let next = self.advance(walk, step)?;
        let cost = walk.state.version.as_ref().map_or(0, Version::weight).max(LEAST_COST);
        self.budget = self.budget.map(|budget| budget.saturating_sub(cost));
        let Some(next) = next else { return Ok(None) };
        Ok(self.missing(&next)?.is_some_and(|missing| reach.includes(&missing)).then_some(next))
    }

    /// A squash: every step that applies, in the order in which they were proposed.
    fn in_order(&mut self, start: &Walk<'a>, reach: &Reach<'a>) -> Result<Option<Walk<'a>>> {
        let mut walk = start.clone();
        for step in &reach.steps {
            let Some(next) = self.approach(&walk, step, reach)? else { continue };
            if self.is_at(&next, self.goal)? {
                return Ok(Some(next));
            }
            walk = next;
        }
        Ok(None)
    }

    /// Any steps in any order, fewest first.
    fn in_any_order(&mut self, start: &Walk<'a>, reach: &Reach<'a>) -> Result<Option<Walk<'a>>> {
        let mut queue = VecDeque::from([start.clone()]);
        while let Some(walk) = queue.pop_front() {
            for step in reach.steps.iter().rev() {
                let Some(next) = self.approach(&walk, step, reach)? else { continue };
                if self.is_at(&next, self.goal)? {
                    return Ok(Some(next));
                }
                if !queue.iter().any(|queued| self.is_at(queued, &next.state).unwrap_or(false)) {
                    queue.push_back(next);
                }
            }
        }
        Ok(None)
    }
}
