//! Which commits last changed a file, or one of its lines.

use std::path::{Component, Path, PathBuf};

use super::git::Git;
use crate::base::failure::{Failure, Result, quoted};
use crate::base::platform;

/// A file or a directory that a worktree has, or once had.
pub struct Place<'a> {
    root: &'a Path,
    /// From the root, with `/`. It is `.` for the root itself.
    pub path: String,
}

pub struct Blamed {
    pub commit: String,
    /// The file's name in that commit.
    pub path: String,
}

/// Without following the last name, since git keeps a link as a file of its own.
fn settled(path: &Path) -> PathBuf {
    let mut settled = PathBuf::new();
    for part in path.components() {
        settled = platform::canonical(&settled).unwrap_or(settled);
        match part {
            Component::ParentDir => drop(settled.pop()),
            part => settled.push(part),
        }
    }
    settled
}

impl<'a> Place<'a> {
    /// `name` is from `directory` if that is in the worktree, and else from its root.
    pub async fn find(root: &'a Path, directory: &Path, name: &str) -> Result<Option<Self>> {
        let whole = settled(&if directory.starts_with(root) { directory } else { root }.join(name));
        let Some(inside) = whole.strip_prefix(root).ok().filter(|_| !name.is_empty()) else { return Ok(None) };
        let parts: Vec<_> = inside.iter().map(|part| part.to_string_lossy()).collect();
        let place = Self { root, path: if parts.is_empty() { ".".into() } else { parts.join("/") } };
        let is_known = whole.symlink_metadata().is_ok() || !place.last_commits(1).await?.is_empty();
        Ok(is_known.then_some(place))
    }

    fn git(&self, arguments: &[&str]) -> Git<'static> {
        Git::at(self.root).args(["--literal-pathspecs"]).args(arguments).args(["--", &self.path]).unbounded()
    }

    /// Whether `path` is this file, or is in this directory.
    pub fn has(&self, path: &str) -> bool {
        self.path == "." || Path::new(path).starts_with(&self.path)
    }

    /// Newest first.
    pub async fn last_commits(&self, limit: usize) -> Result<Vec<String>> {
        let listed = self.git(&["rev-list", "--ignore-missing", "-n", &limit.to_string(), "HEAD"]).text().await?;
        Ok(listed.lines().map(String::from).collect())
    }

    pub async fn has_uncommitted_changes(&self) -> Result<bool> {
        Ok(!self.git(&["status", "--porcelain", "--untracked-files=normal"]).run().await?.is_empty())
    }

    /// The commit that git blames for a line of the file as it is now. None if the line is not committed.
    pub async fn blame(&self, line: u32) -> Result<Option<Blamed>> {
        let no_line = |cause: &str| {
            let message = format!("{} has no line {line}: {cause}", quoted(&self.path));
            Failure::invalid(message, "Count from 1 in the file as it is now, or leave the line out.")
        };
        let blamed = match self.git(&["blame", "--porcelain", "-L", &format!("{line},{line}")]).attempt().await? {
            Ok(blamed) => String::from_utf8_lossy(&blamed).into_owned(),
            // git blames nothing in a file that it does not know yet.
            Err(_) if self.root.join(&self.path).is_file() && self.last_commits(1).await?.is_empty() => {
                return Ok(None);
            }
            Err(complaint) => return Err(no_line(complaint.trim_start_matches("fatal: "))),
        };
        let commit = blamed.split(' ').next().filter(|id| id.bytes().any(|digit| digit != b'0'));
        let Some(commit) = commit else { return Ok(None) };
        let named = blamed.lines().find_map(|line| line.strip_prefix("filename "));
        // git quotes an odd name. Such a file is taken not to have been renamed.
        let path = named.filter(|name| !name.starts_with('"')).unwrap_or(&self.path);
        Ok(Some(Blamed { commit: commit.into(), path: path.into() }))
    }
}
