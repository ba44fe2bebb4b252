//! Revisions that git made, which can be read as trees for as long as their repository has their base.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::incoming::tree_for;
use crate::base::failure::{Failure, Result};
use crate::model::{FileChange, Patch, Revision};
use crate::repo::trees::{self, Compared, File, Recipe};
use crate::service::call::Call;
use crate::store::Stored;

struct Tree<'r> {
    repository: PathBuf,
    commit: &'r str,
    patch: &'r Patch,
    diff: Vec<u8>,
}

impl<'r> Tree<'r> {
    async fn of(call: &Call, stored: &Stored, revision: &'r Revision) -> Result<Option<Self>> {
        let Some((patch, base)) = revision.patch.as_ref().and_then(|patch| Some((patch, patch.base.as_ref()?))) else {
            return Ok(None);
        };
        // The author's worktree may be gone by now.
        let repository = if Path::new(&base.tree).is_dir() { Some((&base.tree).into()) } else { tree_for(call, stored)? };
        let Some((repository, commit)) = repository.zip(base.commit.as_deref()) else { return Ok(None) };
        let (subject, wanted) = (stored.clone(), patch.clone());
        Ok(Some(Self { repository, commit, patch, diff: call.read(move |view| view.diff(&subject, &wanted)).await? }))
    }

    fn recipe(&self) -> Recipe<'_> {
        Recipe { commit: self.commit, diff: &self.diff }
    }
}

/// None if the revision has no such file.
pub(super) async fn file(call: &Call, stored: &Stored, revision: &Revision, path: &str) -> Result<Option<File>> {
    let no_tree = |cause: &str| {
        let message = format!("Revision {} cannot give whole files: {cause}", revision.number);
        Failure::new("no_tree", message, "Without whole_file, path gives that file's part of the diff.")
    };
    let tree = Tree::of(call, stored, revision).await?;
    let tree = tree.ok_or_else(|| no_tree("it was not made with from_git, or its repository is gone."))?;
    let found = trees::file(&tree.repository, tree.recipe(), &tree.patch.paths(), path).await;
    found.map_err(|failure| if failure.is("git_failed") { no_tree(&failure.message) } else { failure })
}

pub(in crate::service) struct TreeDiff {
    pub text: Vec<u8>,
    pub files: Vec<FileChange>,
    /// The files that differ between the two bases.
    pub rebased: BTreeSet<String>,
}

/// Over the files that either touches. None if git cannot compare them, and then only their diffs can be.
pub(in crate::service) async fn tree_diff(call: &Call, stored: &Stored, earlier: &Revision, later: &Revision) -> Option<TreeDiff> {
    let (earlier, later) = (Tree::of(call, stored, earlier).await.ok()??, Tree::of(call, stored, later).await.ok()??);
    let paths = &earlier.patch.paths() | &later.patch.paths();
    let Compared { diff, rebased } =
        trees::compare(&later.repository, [earlier.recipe(), later.recipe()], &paths).await.ok()?;
    if diff.is_empty() {
        return Some(TreeDiff { text: diff, files: vec![], rebased });
    }
    let inspected = call.consult_in(stored.project, move |policy, _| {
        let inspection = policy.inspect_diff(&diff, true)?;
        Ok(TreeDiff { text: inspection.repaired.unwrap_or(diff), files: inspection.files, rebased })
    });
    inspected.await.ok().filter(|diff| !diff.files.is_empty())
}
