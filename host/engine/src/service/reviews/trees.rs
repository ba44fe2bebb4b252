//! Revisions that git made, which can be read as trees for as long as their repository has their base.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::incoming::tree_for;
use crate::base::failure::{Failure, Result};
use crate::model::{FileChange, Patch, Revision, diff};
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
        let repository =
            if Path::new(&base.tree).is_dir() { Some((&base.tree).into()) } else { tree_for(call, stored)? };
        let Some((repository, commit)) = repository.zip(base.commit.as_deref()) else { return Ok(None) };
        let (subject, wanted) = (stored.clone(), patch.clone());
        Ok(Some(Self { repository, commit, patch, diff: call.read(move |view| view.diff(&subject, &wanted)).await? }))
    }

    /// By path, the parts of the diff that no other part depends on. Leaving one out changes no other file.
    fn separate_parts(&self) -> HashMap<&str, &[u8]> {
        let mut uses = HashMap::<&str, u32>::new();
        self.patch.files.iter().flat_map(FileChange::names).for_each(|name| *uses.entry(name).or_default() += 1);
        let separate = self.patch.files.iter().filter(|file| file.names().all(|name| uses[name] == 1));
        separate.map(|file| (file.path.as_str(), diff::section(&self.diff, file))).collect()
    }

    fn recipe(&self, is_needed: impl Fn(&FileChange) -> bool) -> Recipe<'_> {
        let needed = || self.patch.files.iter().filter(|file| is_needed(file));
        Recipe {
            commit: self.commit,
            diff: needed().map(|file| diff::section(&self.diff, file)).collect::<Vec<_>>().concat(),
            paths: needed().flat_map(FileChange::names).map(String::from).collect(),
        }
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
    let separate = tree.separate_parts();
    let recipe = tree.recipe(|file| file.names().any(|name| name == path) || !separate.contains_key(&*file.path));
    let found = trees::file(&tree.repository, &recipe, path).await;
    found.map_err(|failure| if failure.is("git_failed") { no_tree(&failure.message) } else { failure })
}

pub(in crate::service) struct TreeDiff {
    pub text: Vec<u8>,
    pub files: Vec<FileChange>,
    /// The files that differ between the two bases.
    pub rebased: BTreeSet<String>,
}

/// Over the files that either touches. None if git cannot compare them, and then only their diffs can be.
pub(in crate::service) async fn tree_diff(
    call: &Call,
    stored: &Stored,
    earlier: &Revision,
    later: &Revision,
) -> Option<TreeDiff> {
    let (earlier, later) = (Tree::of(call, stored, earlier).await.ok()??, Tree::of(call, stored, later).await.ok()??);
    let (before, after) = (earlier.separate_parts(), later.separate_parts());
    let may_differ = |file: &FileChange| {
        earlier.commit != later.commit
            || before.get(&*file.path).is_none_or(|part| after.get(&*file.path) != Some(part))
    };
    let recipes = [earlier.recipe(may_differ), later.recipe(may_differ)];
    let Compared { diff, rebased } = trees::compare(&later.repository, &recipes).await.ok()?;
    if diff.is_empty() {
        return Some(TreeDiff { text: diff, files: vec![], rebased });
    }
    let inspected = call.consult_in(stored.project, move |policy, _| {
        let inspection = policy.inspect_diff(&diff, true)?;
        Ok(TreeDiff { text: inspection.repaired.unwrap_or(diff), files: inspection.files, rebased })
    });
    inspected.await.ok().filter(|diff| !diff.files.is_empty())
}
