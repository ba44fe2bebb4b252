//! Keeps one checkout's changes from being proposed by an agent that works in another.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use futures_util::future::join_all;

use super::call::{Call, Request};
use super::identity::{Whereabouts, WorkingDirectory};
use super::projects::{Repository, hints, parse_directory, worktree_of};
use crate::base::failure::{Failure, Result};
use crate::base::{limits, platform};
use crate::repo::Git;
use crate::store::Stored;

const CHOICES_SHOWN: usize = 5;

/// A tree that git cannot tell about in time may have changes.
async fn may_have_changes(tree: &Path) -> bool {
    let status = Git::at(tree).args(["status", "--porcelain", "--untracked-files=normal", "--no-renames"]).run();
    !matches!(tokio::time::timeout(limits::WORKTREE_LOOK, status).await, Ok(Ok(listed)) if listed.is_empty())
}

/// Those that may have uncommitted changes. Asking the agent costs less than looking into many.
async fn in_use(trees: Vec<PathBuf>) -> Vec<PathBuf> {
    if trees.len() > limits::WORKTREES_LOOKED_AT {
        return trees;
    }
    let answers = join_all(trees.iter().map(|tree| may_have_changes(tree))).await;
    trees.into_iter().zip(answers).filter_map(|(tree, has_changes)| has_changes.then_some(tree)).collect()
}

/// `root` is the project's directory, which for a nested one is below its worktree.
fn unknown_worktree(root: &Path, others: &[PathBuf]) -> Failure {
    let choice = |other: &PathBuf| hints::in_other_worktree(root, other).unwrap_or(other.clone()).display().to_string();
    let shown: Vec<_> = others.iter().take(CHOICES_SHOWN).map(choice).collect();
    let more = if others.len() > CHOICES_SHOWN { ", or another from `git worktree list`" } else { "" };
    let (root, shown) = (root.display(), shown.join(", "));
    Failure::new(
        "unknown_worktree",
        "This repository has several worktrees, and Docket cannot tell which one you work in.",
        format!("Call again with project set to the path of the one that has your changes: {root}, {shown}{more}."),
    )
}

impl Request {
    /// The repository's worktrees, but for the one that `directory` is in and Docket's own.
    fn other_worktrees(&self, directory: &Path) -> Vec<PathBuf> {
        let Some(repository) = Repository::around(directory) else { return vec![] };
        let home = platform::canonical(self.docket.home.path()).ok();
        let is_dockets = |tree: &Path| home.as_ref().is_some_and(|home| tree.starts_with(home));
        let trees = repository.worktrees().into_iter().map(|(tree, _)| tree);
        trees.filter(|tree| *tree != repository.worktree && !is_dockets(tree)).collect()
    }

    /// Where a hook says that an HTTP caller is, if that is another worktree than its pin's.
    pub(super) fn entered(&self, whereabouts: &Whereabouts) -> Option<PathBuf> {
        let Whereabouts::At(now) = whereabouts else { return None };
        hints::in_other_worktree(&parse_directory(self.caller.pin.as_deref()?)?, now)
    }

    /// Remembers that the agent works in the worktree around `directory`, and in no other that is there now.
    pub(super) fn settle_in(&self, directory: &Path) {
        let WorkingDirectory::Doubtful(_, ruled_out) = &self.caller.directory else { return };
        *ruled_out.lock() = self.other_worktrees(directory).into_iter().collect();
    }

    /// A path that a proposal names holds for later ones. Naming another repository moves nobody.
    fn follow_to(&self, named: &Path) {
        let WorkingDirectory::Doubtful(current, _) = &self.caller.directory else { return };
        let Some(before) = current.lock().clone() else { return };
        match hints::in_other_worktree(&before, named) {
            Some(counterpart) => *current.lock() = Some(counterpart),
            None if worktree_of(&before) == worktree_of(named) => {}
            None => return,
        }
        self.settle_in(named);
    }
}

impl Call {
    /// None if the caller is known to be in `tree`. Otherwise the worktrees that it is known not to be in.
    fn ruled_out(&self, tree: &Path) -> Result<Option<HashSet<PathBuf>>> {
        let is_known = match &self.caller.directory {
            WorkingDirectory::Doubtful(_, ruled_out) => return Ok(Some(ruled_out.lock().clone())),
            WorkingDirectory::Process(_) | WorkingDirectory::Store { whereabouts: Whereabouts::AsSet, .. } => true,
            WorkingDirectory::Store { whereabouts: Whereabouts::At(now), .. } => worktree_of(now) == worktree_of(tree),
            // Without a session, another window may have set the directory.
            WorkingDirectory::Store { session, whereabouts: Whereabouts::Unheard } => {
                session.is_some() && self.peek(|view| self.stored_directory(view, session.as_ref()))?.is_some()
            }
        };
        Ok((!is_known).then(HashSet::new))
    }

    /// Refuses to take `source` from a tree that may be somebody else's. `revised` is the review that it is for.
    pub(super) async fn require_own_tree(&self, tree: Option<&Path>, source: &str, revised: Option<&Stored>) -> Result {
        let is_of_a_tree = ["worktree", "staged", "HEAD"].iter().any(|own| source.contains(own));
        let Some(tree) = tree.filter(|_| is_of_a_tree && self.caller.worktree().is_none()) else { return Ok(()) };
        if let Some(named) = self.named.project.as_deref().and_then(parse_directory) {
            self.follow_to(&named);
            return Ok(());
        }
        let base = revised.and_then(|review| review.item.patch()?.base.as_ref());
        let mut others = self.other_worktrees(tree);
        if others.is_empty() || base.is_some_and(|base| Path::new(&base.tree) == tree) {
            return Ok(());
        }
        if self.resolved.found.is_callers_own || revised.is_some() {
            let Some(ruled_out) = self.ruled_out(tree)? else { return Ok(()) };
            others.retain(|other| !ruled_out.contains(other));
            // Commits leave no sign of where an agent works.
            if !source.contains("HEAD") {
                others = in_use(others).await;
            }
        }
        if others.is_empty() { Ok(()) } else { Err(unknown_worktree(&self.root().unwrap_or(tree.into()), &others)) }
    }
}
