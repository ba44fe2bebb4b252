//! Finding the range, approved as a whole, that a commit is in the middle of.
//!
//! These are guesses. The gate says whether one passes.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Instant;

use super::candidates::Candidates;
use super::repository::{Changes, Commit, Repository};
use super::step::Step;
use super::version::{Version, same};
use crate::base::failure::Result;
use crate::base::limits;
use crate::store::{ProjectArea, Stored, View};

/// A commit whose changes were all undone shares no file with its review, but its neighbours do.
const NEIGHBOURS: usize = 5;
/// How many ends are tried for one review.
const ENDS: usize = 16;
const RANGES: usize = 8;

/// The commits before and after one, parents first.
struct Surroundings<'a> {
    repository: &'a Repository,
    commits: Vec<Commit>,
    changes: Vec<Changes>,
    /// The place of that one.
    middle: usize,
}

impl<'a> Surroundings<'a> {
    fn of(repository: &'a Repository, commit: &str) -> Result<Self> {
        let most = format!("--max-count={}", limits::WHY_COMMITS_AROUND);
        let mut commits = repository.commits(&[commit.into()], &["--first-parent", &most])?;
        let middle = commits.len().saturating_sub(1);
        let tips = ["--ancestry-path", "--branches", "--remotes", "--tags"];
        let later = repository.commits(&["HEAD".into(), format!("^{commit}")], &tips)?;
        commits.extend(later.into_iter().take(limits::WHY_COMMITS_AROUND));
        let mut found = repository.changes_of(&commits)?;
        let changes = commits.iter().map(|commit| found.remove(&commit.id).unwrap_or_default()).collect();
        Ok(Self { repository, commits, changes, middle })
    }

    fn touching(&self, path: &str) -> Vec<usize> {
        (0..self.commits.len()).filter(|place| self.changes[*place].contains_key(path)).collect()
    }

    /// Where the file became the very blob that the step names: the first time from the middle on, else the last before.
    fn exact_end(&self, step: &Step) -> Option<usize> {
        let (_, blob) = step.blobs()?;
        let mut ends = self.touching(&step.to);
        ends.retain(|place| self.changes[*place][&step.to].after.as_ref().map_or("", |file| &file.id) == blob);
        ends.iter().find(|end| **end >= self.middle).or(ends.last()).copied()
    }

    /// The first and the last of the commits that together make this change.
    fn span(&self, step: &Step) -> Result<Option<(usize, usize)>> {
        let (mut starts, mut ends) = (self.touching(&step.from), self.touching(&step.to));
        starts.sort_by_key(|start| (*start > self.middle, start.abs_diff(self.middle)));
        ends.sort_by_key(|end| *end < self.middle);
        for start in starts {
            let before = self.changes[start][&step.from].before.as_ref().map(Version::of);
            let Some(result) = step.apply(before.as_ref(), self.repository)? else { continue };
            for end in ends.iter().copied().filter(|end| *end >= start) {
                let after = self.changes[end][&step.to].after.as_ref().map(Version::of);
                if same(result.as_ref(), after.as_ref(), self.repository)? {
                    return Ok(Some((start, end)));
                }
            }
        }
        Ok(None)
    }

    /// Where a range that has `steps` may start, and the place at which it ends at the earliest.
    fn bounds(&self, steps: &[Step]) -> Result<Option<(Vec<String>, usize)>> {
        let (mut first, mut last) = (self.middle, None);
        for step in steps {
            let span = self.span(step)?;
            first = span.map_or(first, |(start, _)| first.min(start));
            last = last.max(self.exact_end(step)).max(span.map(|(_, end)| end));
        }
        // Its own base, or where it begins after a rebase.
        let base = steps.first().and_then(|step| step.ground.base_commit());
        let mut starts: Vec<_> =
            base.map(String::from).into_iter().chain(self.commits[first].parents.first().cloned()).collect();
        starts.dedup();
        Ok(last.map(|last| (starts, last)))
    }

    /// The ranges around the middle whose net change may be that of `steps`.
    fn ranges(&self, steps: &[Step]) -> Result<Vec<String>> {
        let Some((starts, last)) = self.bounds(steps)? else { return Ok(vec![]) };
        let (repository, mut ranges) = (self.repository, vec![]);
        let reviewed: BTreeSet<_> = steps.iter().map(|step| &step.to).collect();
        let leaves_it = |end: &usize| *end == last || !self.changes[*end].keys().any(|path| reviewed.contains(path));
        let ends: Vec<_> =
            (last..self.commits.len()).take_while(leaves_it).filter(|end| *end >= self.middle).take(ENDS).collect();
        for start in starts.iter().filter(|_| !ends.is_empty()) {
            if repository.commit(start)?.is_none() || repository.contains(start, &self.commits[self.middle].id)? {
                continue;
            }
            // The branch may go on to take back what is not in the review. It ends where least of that is left.
            let mut tried = vec![];
            for end in ends.iter().map(|end| &self.commits[*end].id) {
                let others =
                    repository.between(Some(start), end)?.keys().filter(|path| !reviewed.contains(path)).count();
                tried.push((others, end));
                if others == 0 {
                    break;
                }
            }
            ranges
                .extend(tried.into_iter().min_by_key(|(others, _)| *others).map(|(_, end)| format!("{start}..{end}")));
        }
        Ok(ranges)
    }
}

/// Ranges that have `commit`, and that an approved review may be of. It blocks.
pub(crate) fn enclosing_ranges(view: &View, root: PathBuf, areas: &[ProjectArea], commit: &str) -> Result<Vec<String>> {
    let (repository, deadline) = (&Repository::at(root), Instant::now() + limits::WHY_SEARCH);
    let (around, candidates) = (Surroundings::of(repository, commit)?, Candidates::new(view, repository, areas));
    let near =
        around.changes.iter().take(around.middle + NEIGHBOURS + 1).skip(around.middle.saturating_sub(NEIGHBOURS));
    // For each review, how far from the commit its blobs appear. Those of a rebased one never do.
    let mut distances = HashMap::<i64, (usize, Stored)>::new();
    for path in near.flat_map(Changes::keys).collect::<BTreeSet<_>>() {
        for area in areas.iter().filter(|area| area.inside(path).is_some() && Instant::now() < deadline) {
            let keys = view.reviews_of_path(area.project, path, limits::GATE_REVIEWS_PER_FILE)?;
            for stored in view.items_at(keys)?.into_iter().filter(|stored| stored.review().opens_gate) {
                let end = candidates.of_one_review(stored.key, path)?.iter().find_map(|step| around.exact_end(step));
                let distance = end.map_or(NEIGHBOURS, |end| end.abs_diff(around.middle));
                let known = distances.entry(stored.key).or_insert((distance, stored));
                known.0 = known.0.min(distance);
            }
        }
    }
    let mut reviews: Vec<_> = distances.into_values().collect();
    reviews.sort_by_key(|(distance, stored)| (*distance, -stored.key));
    let mut ranges = vec![];
    for (_, stored) in reviews.iter().take_while(|_| Instant::now() < deadline + limits::WHY_SEARCH) {
        let paths = stored.item.patch().into_iter().flat_map(|patch| patch.paths());
        let steps = paths.map(|path| candidates.of_one_review(stored.key, &path)).collect::<Result<Vec<_>>>()?;
        ranges.extend(around.ranges(&Vec::from_iter(steps.into_iter().flatten()))?);
        if ranges.len() >= RANGES {
            break;
        }
    }
    Ok(ranges)
}
