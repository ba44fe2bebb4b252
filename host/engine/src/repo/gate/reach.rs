//! Ruling out, without applying anything, the steps that cannot be part of a change.
//!
//! Old approvals often apply again, so the chains that a file allows are far too many to try.

use foldhash::HashMap;

use super::lines::NetLines;
use super::step::Step;

/// The steps that are left, oldest first.
pub struct Reach<'a> {
    pub steps: Vec<&'a Step>,
    /// How many of them add, or remove, each line.
    doers: HashMap<(u64, bool), usize>,
}

impl<'a> Reach<'a> {
    /// A step stays while each of its lines is wanted, or is undone by another that stays.
    pub fn of(mut steps: Vec<(&'a Step, &NetLines)>, wanted: &NetLines) -> Self {
        let mut doers = HashMap::<_, usize>::default();
        steps.iter().flat_map(|(_, lines)| lines.signed()).for_each(|line| *doers.entry(line).or_default() += 1);
        // Newest first, as a step is mostly undone by a later one.
        steps.reverse();
        loop {
            let before = steps.len();
            steps.retain(|(_, lines)| {
                let is_undone = |(line, is_added): (u64, bool)| doers.get(&(line, !is_added)).is_some_and(|n| *n > 0);
                let stays = lines.signed().all(|line| wanted.has(line) || is_undone(line));
                lines.signed().filter(|_| !stays).for_each(|line| *doers.entry(line).or_default() -= 1);
                stays
            });
            if steps.len() == before {
                return Self { steps: steps.into_iter().rev().map(|(step, _)| step).collect(), doers };
            }
        }
    }

    /// False if it has a line that no step adds, or lacks one that no step removes.
    pub fn includes(&self, change: &NetLines) -> bool {
        change.signed().all(|line| self.doers.get(&line).is_some_and(|doers| *doers > 0))
    }
}
