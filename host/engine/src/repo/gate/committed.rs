//! Which approved reviews a branch has all of. It opens no gate, so it may give up early.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::candidates::Candidates;
use super::repository::{Change, Commit, Repository};
use super::step::Step;
use super::version::Version;
use crate::base::failure::Result;
use crate::base::{clock, limits};
use crate::repo::git::{Git, wait};
use crate::store::{ProjectArea, Stored, View};

struct Approved {
    stored: Stored,
    paths: Vec<String>,
    /// The commit that it is a change to. None for a typed diff, or if the repository lacks it.
    base: Option<String>,
}

/// The commits under a tip that changed the files of some reviews.
struct Listing {
    /// It has no commit of this one's history.
    stop: Option<String>,
    /// Newest first.
    commits: Vec<Commit>,
    /// For each path, a place in `commits` and what that commit did to it.
    touches: HashMap<String, Vec<(usize, Change)>>,
}

struct Search<'a> {
    root: &'a Path,
    repository: &'a Repository,
    candidates: Candidates<'a>,
    deadline: Instant,
}

impl Search<'_> {
    fn common_ancestor(&self, commits: BTreeSet<&str>) -> Result<Option<String>> {
        if commits.len() < 2 {
            return Ok(commits.first().map(|only| (*only).into()));
        }
        let git = Git::at(self.root).args(["merge-base", "--octopus"]).args(commits).also_accepting(1);
        Ok(Some(wait(git.text())?).filter(|id| !id.is_empty()))
    }

    /// One listing serves them all, so that many reviews cost no more processes than one.
    fn list(&self, tip: &Commit, reviews: &[Approved]) -> Result<Listing> {
        let stop = self.common_ancestor(reviews.iter().filter_map(|review| review.base.as_deref()).collect())?;
        let mut options = vec![format!("--max-count={}", limits::CLOSING_COMMITS)];
        if stop.is_none() {
            let oldest = reviews.iter().map(|review| review.stored.item.created_at).min().unwrap_or(0);
            options.push(format!("--max-age={}", oldest.saturating_sub(clock::DAY) / clock::SECOND));
        }
        // git reads the paths a line each.
        let paths: BTreeSet<_> =
            reviews.iter().flat_map(|review| &review.paths).filter(|path| !path.contains('\n')).collect();
        let mut lines = vec![tip.id.clone()];
        lines.extend(stop.iter().map(|stop| format!("^{stop}")).chain(["--".into()]).chain(paths.into_iter().cloned()));
        let mut commits = self.repository.commits(&lines, &Vec::from_iter(options.iter().map(String::as_str)))?;
        let mut changes = self.repository.changes_of(&commits)?;
        // The review of a merge's resolution is of all that the merge changes in its first parent.
        if tip.parents.len() > 1 {
            changes.insert(tip.id.clone(), self.repository.between(Some(&tip.parents[0]), &tip.id)?);
            commits.push(tip.clone());
        }
        commits.reverse();
        let mut touches = HashMap::<_, Vec<_>>::new();
        for (place, commit) in commits.iter().enumerate() {
            for (path, change) in changes.remove(&commit.id).unwrap_or_default() {
                touches.entry(path).or_default().push((place, change));
            }
        }
        Ok(Listing { stop, commits, touches })
    }

    fn takes(&self, step: &Step, Change { before, after }: &Change) -> Result<bool> {
        let [before, after] = [before, after].map(|file| file.as_ref().map(Version::of));
        let (before, after) = (before.as_ref(), after.as_ref());
        Ok(step.is_taken(before, after, self.repository)? || step.gives(before, after, self.repository)?)
    }

    /// The place of the newest commit that made this change. A branch that merely looks as if it had,
    /// such as one from before a deleted file was added, has no such commit.
    fn taker(&self, step: &Step, review: &Approved, listing: &Listing) -> Result<Option<usize>> {
        let Some(touches) = listing.touches.get(&step.to) else { return Ok(None) };
        let is_exact =
            |(_, change): &&(_, Change)| step.exactly(change.before.as_ref()).as_ref() == Some(&change.after);
        let mut found = touches.iter().find(is_exact);
        for touch in touches.iter().take(limits::CLOSING_COMMITS_PATCHED) {
            if found.is_none() && self.takes(step, &touch.1)? {
                found = Some(touch);
            }
        }
        let Some((place, _)) = found else { return Ok(None) };
        // The same change may have been made and undone before the review was proposed.
        let (commit, (last, newest)) = (&listing.commits[*place], &touches[0]);
        let is_for_it = match &review.base {
            Some(base) if commit.parents.contains(base) => true,
            Some(base) if listing.stop.as_ref() == Some(base) && *place > 0 => true,
            Some(base) => !self.repository.contains(base, &commit.id)?,
            None => place == last || step.is_in(newest.after.as_ref().map(Version::of).as_ref(), self.repository)?,
        };
        Ok(is_for_it.then_some(*place))
    }

    /// The commit that brought the last part of a review, if all of it is there.
    fn completer(&self, review: &Approved, listing: &Listing) -> Result<Option<String>> {
        let mut places = vec![];
        for path in &review.paths {
            if Instant::now() > self.deadline {
                return Ok(None);
            }
            // A path has no step if it is only the source of a copy.
            for step in self.candidates.of_one_review(review.stored.key, path)? {
                let Some(place) = self.taker(&step, review, listing)? else { return Ok(None) };
                places.push(place);
            }
        }
        Ok(places.into_iter().min().map(|place| listing.commits[place].id.clone()))
    }
}

/// Those of `reviews` that one of `tips` has all of, each with the commit that completed it. It blocks.
pub(crate) fn find_committed(
    view: &View,
    root: PathBuf,
    areas: &[ProjectArea],
    reviews: Vec<Stored>,
    tips: &[String],
) -> Result<Vec<(Stored, String)>> {
    let (repository, deadline) = (&Repository::at(root.clone()), Instant::now() + limits::CLOSING_SEARCH);
    let search = Search { root: &root, repository, candidates: Candidates::new(view, repository, areas), deadline };
    let (mut with_base, mut without, mut found) = (vec![], vec![], vec![]);
    for stored in reviews {
        let Some(patch) = stored.item.patch() else { continue };
        let named = patch.base.as_ref().and_then(|base| base.commit.as_deref());
        let base = named.map_or(Ok(None), |id| repository.commit(id))?.map(|commit| commit.id);
        let group = if base.is_some() { &mut with_base } else { &mut without };
        group.push(Approved { paths: patch.paths().into_iter().collect(), base, stored });
    }
    for tip in BTreeSet::from_iter(tips) {
        let Some(tip) = repository.commit(tip)? else { continue };
        for group in [&mut with_base, &mut without] {
            if group.is_empty() || Instant::now() > deadline {
                continue;
            }
            let listing = search.list(&tip, group)?;
            for review in std::mem::take(group) {
                match search.completer(&review, &listing)? {
                    Some(commit) => found.push((review.stored, commit)),
                    None => group.push(review),
                }
            }
        }
    }
    Ok(found)
}
