//! The commit that a typed diff was written against.

use std::path::Path;

use super::Workspace;
use crate::base::digest;
use crate::base::failure::{Failure, Result};
use crate::model::{Attribute, Base};
use crate::repo::git::Git;

/// The author may have committed the change since.
const CANDIDATES: &str = "--max-count=3";

impl Workspace {
    /// Whether `tree` has each of these files with that content, or lacks it where there is none.
    async fn has(&self, tree: &str, files: &[Attribute]) -> Result<bool> {
        let mut git = self.top.git().args(["cat-file", "--batch"]).converse()?;
        for Attribute { key: path, value: hash } in files {
            let found = if path.contains('\n') { None } else { git.object(&format!("{tree}:{path}")).await? };
            if found.map(|(_, content)| digest::hex(content)).unwrap_or_default() != *hash {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The commit to give `tree_of` with this diff. A typed diff has one only if the files that it was tried on were
    /// that commit's, or that commit's with the diff applied.
    pub async fn commit_of(&self, base: &Base, diff: &[u8]) -> Result<String> {
        if let Some(commit) = &base.commit {
            return Ok(commit.clone());
        }
        let authors = Some(Path::new(&base.tree)).filter(|tree| tree.is_dir()).unwrap_or(&self.top.source.checkout);
        let recent = Git::at(authors).args(["rev-list", "--first-parent", CANDIDATES, "HEAD", "--"]).text().await;
        for commit in recent.unwrap_or_default().lines() {
            let Ok(tree) = self.tree_of(commit, diff).await else { continue };
            if self.has(commit, &base.blobs).await? || (base.applied && self.has(&tree, &base.blobs).await?) {
                return Ok(commit.into());
            }
        }
        Err(Failure::new(
            "no_tree",
            "The diff was typed against files that no commit has, so there is no tree to run it in.",
            "Make the change in your worktree, and revise with from_git.",
        ))
    }
}
