//! Coverage out, without applying anything, the files that no chain of steps can turn into the goal.
//!
//! Old approvals often apply again, so the chains that a file allows are far too many to try.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::repository::Repository;
use super::step::{Outcome, Step, Version, content_of};
use crate::base::failure::Result;
use crate::model::diff::{Mark, lines, rows};

pub struct Reach<'a> {
    repository: &'a Repository,
    goal: Vec<&'a [u8]>,
    added: HashSet<&'a [u8]>,
    removed: HashSet<&'a [u8]>,
}

fn bare(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\n").unwrap_or(line)
}

impl<'a> Reach<'a> {
    /// None if nothing can be ruled out.
    pub fn of(steps: &[&'a Step], goal: Option<&'a Version>, repository: &'a Repository) -> Result<Option<Self>> {
        let Some(goal) = content_of(goal, repository)? else { return Ok(None) };
        let goal = lines(goal).collect();
        let (mut reach, mut fresh_starts) =
            (Self { repository, goal, added: HashSet::new(), removed: HashSet::new() }, vec![]);
        for outcome in steps.iter().flat_map(|step| step.outcomes()) {
            match outcome {
                Outcome::Lines(diff) => reach.note(diff),
                Outcome::Whole(version) => fresh_starts.push(version),
                Outcome::Binary => return Ok(None),
            }
        }
        for version in fresh_starts {
            if reach.includes(version.as_ref())? {
                return Ok(None);
            }
        }
        Ok(Some(reach))
    }

    fn note(&mut self, diff: &'a [u8]) {
        for row in rows(diff) {
            match row.mark {
                Mark::Added => self.added.insert(row.text),
                Mark::Removed => self.removed.insert(row.text),
                _ => continue,
            };
        }
    }

    /// False if the goal has more of a line that no step adds, or fewer of one that no step removes.
    pub fn includes(&self, version: Option<&Version>) -> Result<bool> {
        let Some(start) = content_of(version, self.repository)? else { return Ok(true) };
        let start: Vec<_> = lines(start).collect();
        let head = start.iter().zip(&self.goal).take_while(|(one, other)| one == other).count();
        let (start, goal) = (&start[head..], &self.goal[head..]);
        let tail = start.iter().rev().zip(goal.iter().rev()).take_while(|(one, other)| one == other).count();
        let mut lacking = HashMap::<_, isize>::with_capacity(goal.len() - tail);
        for (side, count) in [(start, -1), (goal, 1)] {
            side[..side.len() - tail].iter().for_each(|line| *lacking.entry(bare(line)).or_default() += count);
        }
        Ok(lacking.into_iter().all(|(line, count)| match count {
            0 => true,
            1.. => self.added.contains(line),
            _ => self.removed.contains(line),
        }))
    }
}
