//! An index and new objects of Docket's own, so that the user's repository is only read.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::git::{Git, scratch_directory};
use crate::base::failure::{At, Result};

pub struct Scratch {
    tree: PathBuf,
    directory: TempDir,
    users_index: PathBuf,
    users_objects: PathBuf,
}

/// Copies the index with its time, by which git knows which entries it must not trust.
fn copy_with_time(index: &Path, copy: &Path) -> std::io::Result<()> {
    let Ok(metadata) = fs::metadata(index) else { return Ok(()) };
    fs::copy(index, copy)?;
    fs::File::options().write(true).open(copy)?.set_modified(metadata.modified()?)
}

impl Scratch {
    /// Its index is empty.
    pub async fn beside(tree: &Path) -> Result<Self> {
        let places = Git::at(tree).args(["rev-parse", "--git-path", "index", "--git-path", "objects"]).text().await?;
        let (index, objects) = places.split_once('\n').unwrap_or_default();
        let (users_index, users_objects) = (tree.join(index), tree.join(objects));
        Ok(Self { tree: tree.into(), directory: scratch_directory()?, users_index, users_objects })
    }

    fn index(&self) -> PathBuf {
        self.directory.path().join("index")
    }

    pub async fn copy_users_index(&self) -> Result {
        let (index, copy) = (self.users_index.clone(), self.index());
        tokio::task::spawn_blocking(move || copy_with_time(&index, &copy).at(&index)).await?
    }

    /// A sparse index has no place for a file outside its cone, so this one is always full.
    pub fn git<'a>(&self) -> Git<'a> {
        Git::at(&self.tree)
            .args(["-c", "index.sparse=false"])
            .env("GIT_INDEX_FILE", self.index())
            .with_scratch_objects(self.directory.path(), &self.users_objects)
    }

    /// Like `git`, with an index that is known by `name` and starts empty.
    pub fn git_on<'a>(&self, name: &str) -> Git<'a> {
        self.git().args(["-c", "core.sparseCheckout=false"]).env("GIT_INDEX_FILE", self.index().with_extension(name))
    }
}
