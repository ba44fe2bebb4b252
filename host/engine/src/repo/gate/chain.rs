//! Finding the steps that lead from a file as it was to the file as it is.

use std::collections::VecDeque;

use super::reach::Reach;
use super::repository::Repository;
use super::step::{Step, Version, same};
use crate::base::failure::Result;
use crate::base::limits;

/// A try costs its file's size, and at least this.
const LEAST_COST: usize = 64 << 10;

/// This many steps are quicker to try than to rule out.
const FEW_STEPS: usize = 2;

#[derive(Clone)]
pub struct State<'a> {
    pub path: &'a str,
    pub version: Option<Version>,
}

/// A step, and the file that it was applied to.
#[derive(Clone)]
pub struct Link<'a> {
    pub step: &'a Step,
    pub input: Option<Version>,
}

#[derive(Clone)]
struct Walk<'a> {
    state: State<'a>,
    links: Vec<Link<'a>>,
}

impl Walk<'_> {
    fn has(&self, step: &Step) -> bool {
        self.links.iter().any(|link| std::ptr::eq(link.step, step))
    }
}

/// One look for a chain.
struct Search<'a, 's> {
    repository: &'s Repository,
    goal: &'s State<'a>,
    reach: Option<Reach<'s>>,
    budget: usize,
}

impl<'a> Search<'a, '_> {
    fn is_hopeful(&self, state: &State) -> Result<bool> {
        self.reach.as_ref().map_or(Ok(true), |reach| reach.includes(state.version.as_ref()))
    }

    fn advance(&mut self, walk: &Walk<'a>, step: &'a Step) -> Result<Option<Walk<'a>>> {
        if step.from != walk.state.path || walk.has(step) {
            return Ok(None);
        }
        let input = walk.state.version.clone();
        let output = step.apply(input.as_ref(), self.repository)?;
        self.budget = self.budget.saturating_sub(input.as_ref().map_or(0, Version::weight).max(LEAST_COST));
        let links = || walk.links.iter().cloned().chain([Link { step, input }]).collect();
        Ok(output.map(|version| Walk { state: State { path: &step.to, version }, links: links() }))
    }

    fn is_at(&self, walk: &Walk, state: &State) -> Result<bool> {
        Ok(walk.state.path == state.path && same(walk.state.version.as_ref(), state.version.as_ref(), self.repository)?)
    }

    /// A squash: after a first step, every later one that applies, in the order of their approval.
    fn run(&mut self, openings: &[Walk<'a>], steps: &[&'a Step]) -> Result<Option<Walk<'a>>> {
        for opening in openings {
            let mut walk = opening.clone();
            for step in steps.iter().skip_while(|step| !opening.has(step)) {
                if self.budget == 0 {
                    return Ok(None);
                }
                let Some(next) = self.advance(&walk, step)? else { continue };
                if self.is_at(&next, self.goal)? {
                    return Ok(Some(next));
                }
                if self.is_hopeful(&next.state)? {
                    walk = next;
                }
            }
        }
        Ok(None)
    }

    /// Any steps in any order, fewest first.
    fn any(&mut self, openings: &[Walk<'a>], steps: &[&'a Step]) -> Result<Option<Walk<'a>>> {
        let mut queue = VecDeque::from(openings.to_vec());
        while let Some(walk) = queue.pop_front().filter(|_| self.budget > 0) {
            for step in steps.iter().rev() {
                let Some(next) = self.advance(&walk, step)? else { continue };
                if self.is_at(&next, self.goal)? {
                    return Ok(Some(next));
                }
                if !queue.iter().any(|queued| self.is_at(queued, &next.state).unwrap_or(false))
                    && self.is_hopeful(&next.state)?
                {
                    queue.push_back(next);
                }
            }
        }
        Ok(None)
    }
}

/// `steps` are oldest first. Chains are made of those that were given nearest to `around`.
pub fn find<'a>(
    repository: &Repository,
    starts: &[State<'a>],
    goal: &State<'a>,
    steps: &[&'a Step],
    around: u64,
) -> Result<Option<Vec<Link<'a>>>> {
    let reach = if steps.len() > FEW_STEPS { Reach::of(steps, goal.version.as_ref(), repository)? } else { None };
    let mut search = Search { repository, goal, reach, budget: 0 };
    let mut near = steps.to_vec();
    near.sort_by_cached_key(|step| step.ground.given_at().abs_diff(around));
    near.truncate(limits::GATE_CHAIN_STEPS);
    near.sort_by_key(|step| step.ground.given_at());
    let mut openings = vec![];
    for state in starts {
        if !search.is_hopeful(state)? {
            continue;
        }
        let start = Walk { state: state.clone(), links: vec![] };
        for step in steps.iter().rev() {
            let Some(walk) = search.advance(&start, step)? else { continue };
            if search.is_at(&walk, goal)? {
                return Ok(Some(walk.links));
            }
            if near.iter().any(|step| walk.has(step)) && search.is_hopeful(&walk.state)? {
                openings.push(walk);
            }
        }
    }
    for strategy in [Search::run, Search::any] {
        search.budget = limits::GATE_SEARCH_BYTES;
        if let Some(walk) = strategy(&mut search, &openings, &near)? {
            return Ok(Some(walk.links));
        }
    }
    Ok(None)
}
