//! What is not committed, found without a walk through any large untracked directory.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{names, text};
use crate::base::failure::Result;
use crate::repo::git::Git;

/// An untracked directory with more entries than this is named in place of its files.
const FEW_ENTRIES: usize = 20;
const DIRECTORIES_OPENED: usize = 100;

/// A changed file that git knows.
pub struct Tracked {
    pub name: Vec<u8>,
    /// git's letters for the index and for the worktree.
    state: [u8; 2],
}

impl Tracked {
    pub fn path(&self) -> String {
        text(&self.name)
    }

    /// All of its change is.
    pub fn is_staged(&self) -> bool {
        self.state[1] == b' '
    }

    pub fn is_edited_since_staged(&self) -> bool {
        matches!(self.state[1], b'M' | b'T')
    }

    pub fn is_deleted(&self) -> bool {
        self.state.contains(&b'D')
    }
}

pub struct Status {
    pub tracked: Vec<Tracked>,
    /// A directory with no tracked file is one entry, which ends in `/`.
    pub untracked: Vec<String>,
}

fn has_few_entries(directory: PathBuf) -> bool {
    let (mut directories, mut count) = (vec![directory], 0);
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            count += 1;
            if count > FEW_ENTRIES {
                return false;
            }
            directories.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
        }
    }
    true
}

/// Each directory that `path` is in, with its `/`, from the top.
pub fn directories_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..=end])
}

/// The untracked files that git does not ignore, in git's `-z` form.
pub async fn list_untracked(git: Git<'_>, paths: &[String]) -> Result<Vec<u8>> {
    git.args(["ls-files", "-z", "--others", "--exclude-standard", "--"]).args(paths).unbounded().run().await
}

impl Status {
    pub async fn read(tree: &Path) -> Result<Self> {
        let arguments = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"];
        let mut status = Self { tracked: vec![], untracked: vec![] };
        for entry in names(&Git::at(tree).args(arguments).unbounded().run().await?) {
            match entry {
                [b'?', _, _, name @ ..] => status.untracked.push(text(name)),
                [index, worktree, _, name @ ..] => {
                    status.tracked.push(Tracked { name: name.into(), state: [*index, *worktree] });
                }
                _ => {}
            }
        }
        Ok(status)
    }

    /// The untracked files, with a large directory as one name unless some of `taken` are in it.
    pub async fn untracked_names(&self, tree: &Path, taken: &[String]) -> Result<Vec<String>> {
        let entered: HashSet<_> = taken.iter().flat_map(|path| directories_of(path)).collect();
        let (mut listed, mut opened) = (vec![], vec![]);
        for path in &self.untracked {
            let is_entered = entered.contains(path.as_str());
            let may_open = path.ends_with('/') && opened.len() < DIRECTORIES_OPENED;
            if may_open && (is_entered || has_few_entries(tree.join(path))) {
                opened.push(path.clone());
            } else if !is_entered {
                listed.push(path.clone());
            }
        }
        if !opened.is_empty() {
            let files = list_untracked(Git::at(tree).args(["--literal-pathspecs"]), &opened).await?;
            listed.extend(names(&files).map(text));
        }
        Ok(listed)
    }
}
