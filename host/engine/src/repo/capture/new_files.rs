//! Untracked files that a capture takes, and refusing them by name when they are too much.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::status::{Status, directories_of};
use super::{names, text};
use crate::base::failure::{Failure, Result};
use crate::base::limits;
use crate::repo::git::Git;

pub struct NewFile {
    pub name: Vec<u8>,
    /// None behind a filter such as LFS, which stores something else than the file.
    pub bytes: Option<usize>,
}

pub struct NewFiles(pub Vec<NewFile>);

const WAY_OUT: &str = "Add it to .gitignore, or name what the review is for in paths.";

/// The untracked file or directory that has the greatest weight, and that weight.
fn heaviest<'n>(status: &Status, files: impl Iterator<Item = (&'n [u8], usize)>) -> (String, usize) {
    let untracked: HashSet<_> = status.untracked.iter().map(String::as_str).collect();
    let mut weights = BTreeMap::<String, usize>::new();
    for (name, weight) in files {
        let path = text(name);
        let whole = directories_of(&path).find(|directory| untracked.contains(directory));
        *weights.entry(whole.unwrap_or(&path).into()).or_default() += weight;
    }
    weights.into_iter().max_by_key(|(_, weight)| *weight).unwrap_or_default()
}

/// The size of what the change deletes, which may only have been moved.
async fn deleted_bytes(tree: &Path, commit: &str, status: &Status) -> Result<usize> {
    let deleted = status.tracked.iter().filter(|file| file.is_deleted() && !file.name.contains(&b'\n'));
    let asked: Vec<u8> = deleted.flat_map(|file| [commit.as_bytes(), b":", &file.name, b"\n"].concat()).collect();
    let git = Git::at(tree).args(["cat-file", "--batch-check=%(objectsize)"]).input(&asked).unbounded();
    Ok(git.text().await?.lines().filter_map(|size| size.parse::<usize>().ok()).sum())
}

impl NewFiles {
    pub fn bytes(&self) -> usize {
        self.0.iter().filter_map(|file| file.bytes).sum()
    }

    async fn discount_filtered(&mut self, tree: &Path) -> Result {
        let asked: Vec<u8> = self.0.iter().flat_map(|file| [&file.name[..], b"\0"].concat()).collect();
        let answers =
            Git::at(tree).args(["check-attr", "-z", "--stdin", "filter"]).input(&asked).unbounded().run().await?;
        let answers: Vec<_> = answers.split(|byte| *byte == 0).collect();
        for (file, [_, _, filter]) in self.0.iter_mut().zip(answers.as_chunks().0) {
            if !matches!(*filter, b"unspecified" | b"unset") {
                file.bytes = None;
            }
        }
        Ok(())
    }

    /// Refuses what could not fit a diff, before git reads it.
    pub async fn require_room(&mut self, tree: &Path, commit: &str, status: &Status) -> Result {
        if self.bytes() > limits::DIFF_BYTES / 2 {
            self.discount_filtered(tree).await?;
        }
        let excess = self.bytes().saturating_sub(limits::CAPTURED_BYTES);
        if excess > 0 && excess > deleted_bytes(tree, commit, status).await? {
            return Err(self.too_large(status));
        }
        Ok(())
    }

    pub fn too_large(&self, status: &Status) -> Failure {
        let (name, bytes) = heaviest(status, self.0.iter().map(|file| (&file.name[..], file.bytes.unwrap_or(0))));
        let what = format_args!("The change, with {} in the untracked {name},", limits::describe(bytes));
        Failure::too_large(what, limits::DIFF_BYTES, WAY_OUT)
    }
}

/// `untracked` is in git's `-z` form.
pub fn require_few(untracked: &[u8], status: &Status) -> Result {
    let count = names(untracked).count();
    if count <= limits::NEW_FILES {
        return Ok(());
    }
    let (name, inside) = heaviest(status, names(untracked).map(|name| (name, 1)));
    let limit = limits::NEW_FILES;
    let message = format!("There are {count} new files, over the limit of {limit}. The untracked {name} has {inside}.");
    Err(Failure::new("too_large", message, WAY_OUT))
}
