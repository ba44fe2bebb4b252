//! Files in a tree that a command has had its way with. Nothing here follows a link.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::base::failure::{At, Result};
use crate::base::platform;
use crate::repo::git::names;

pub fn is_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|entry| entry.is_dir())
}

/// Whether there is nothing, or an empty directory.
pub fn is_vacant(path: &Path) -> bool {
    path.symlink_metadata().is_err()
        || (is_directory(path) && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()))
}

/// Names that are separated by zero bytes. A missing file has none.
pub fn read_list(file: &Path) -> Vec<String> {
    names(&fs::read(file).unwrap_or_default()).collect()
}

fn unlock(directory: &Path) {
    let mut pending = vec![directory.to_owned()];
    while let Some(directory) = pending.pop() {
        let _ = platform::open_to_owner(&directory);
        let entries = fs::read_dir(&directory).into_iter().flatten().flatten();
        pending.extend(entries.map(|entry| entry.path()).filter(|path| is_directory(path)));
    }
}

/// Removes whatever is there, with directories that were made read-only.
pub fn remove_now(path: &Path) -> io::Result<()> {
    let removed = if is_directory(path) {
        fs::remove_dir_all(path).or_else(|_| {
            unlock(path);
            fs::remove_dir_all(path)
        })
    } else {
        fs::remove_file(path)
    };
    removed.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

pub async fn remove(path: &Path) -> Result {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || remove_now(&path).at(&path)).await?
}
