//! Where a worktree is, and where its index is kept.

use std::path::{Path, PathBuf};

use docket_engine::base::digest;
use docket_engine::base::failure::Result;
use docket_engine::base::home::{Home, write_atomically};

use crate::walk::IsForeign;
use crate::watch::Watch;

const DIRECTORY: &str = "search";

/// All that it takes to bring one worktree's index up to date.
pub struct Place {
    /// Its `repository_id`.
    pub id: String,
    pub project: i64,
    pub root: PathBuf,
    pub home: Home,
    pub is_foreign: IsForeign,
    pub watch: Watch,
}

pub fn tree_id(project: i64, root: &Path) -> String {
    digest::uuid([&project.to_le_bytes(), root.as_os_str().as_encoded_bytes()].concat())
}

/// Beside each index is a note of its tree's path.
fn noted_root(note: &Path) -> Option<PathBuf> {
    std::fs::read_to_string(note).ok().map(PathBuf::from)
}

/// Worktrees come and go, and their indexes should go with them.
fn forget_vanished_trees(directory: &Path) {
    let notes = std::fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "root"));
    for note in notes.filter(|note| noted_root(note).is_some_and(|root| !root.exists())) {
        for ending in ["db", "db-wal", "db-shm", "root"] {
            let _ = std::fs::remove_file(note.with_extension(ending));
        }
    }
}

/// The root of the project's tree that has this `repository_id`.
pub fn root_of(home: &Home, project: i64, id: &str) -> Option<PathBuf> {
    let id = uuid::Uuid::try_parse(id.trim()).ok()?.to_string();
    noted_root(&home.join(DIRECTORY).join(format!("{id}.root"))).filter(|root| tree_id(project, root) == id)
}

impl Place {
    pub fn path(&self) -> PathBuf {
        self.home.join(DIRECTORY).join(format!("{}.db", self.id))
    }

    /// The index's path, with its directory and note in place.
    pub fn file(&self) -> Result<PathBuf> {
        let directory = self.home.directory(DIRECTORY)?;
        let note = directory.join(format!("{}.root", self.id));
        if !note.exists() {
            forget_vanished_trees(&directory);
            write_atomically(&note, self.root.to_string_lossy().as_bytes())?;
        }
        Ok(self.path())
    }
}
