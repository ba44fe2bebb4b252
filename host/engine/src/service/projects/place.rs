//! What the file system says about a directory: its repository and its nearest config.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lru::LruCache;
use parking_lot::Mutex;

use super::config::{self, Config};
use crate::base::failure::{Failure, Result, quoted};
use crate::base::platform;

const CONFIG_LEVELS: usize = 20;
const CACHED: NonZero<usize> = NonZero::new(100).unwrap();
/// A file changed this recently could change again and keep its time, on a coarse file system.
const SETTLING: Duration = Duration::from_secs(2);

pub struct Repository {
    /// The git directory that all its worktrees share.
    pub common: PathBuf,
    pub worktree: PathBuf,
}

impl Repository {
    /// The main worktree where there is one, else the one in use.
    pub fn main_tree(&self) -> &Path {
        self.common.parent().filter(|_| self.common.ends_with(".git")).unwrap_or(&self.worktree)
    }

    pub fn around(directory: &Path) -> Option<Self> {
        platform::canonical(directory).ok()?.ancestors().find_map(Self::at)
    }

    /// Each worktree with its own git directory, the one in use first.
    pub fn worktrees(&self) -> Vec<(PathBuf, PathBuf)> {
        let linked = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        let linked = linked.filter_map(|entry| {
            let marker = entry.path().join(fs::read_to_string(entry.path().join("gitdir")).ok()?.trim_end());
            Some((platform::canonical(marker.parent()?).ok()?, entry.path()))
        });
        let mut all: Vec<_> = linked.chain([(self.main_tree().into(), self.common.clone())]).collect();
        all.sort_by_key(|(tree, _)| (*tree != self.worktree, tree.clone()));
        all
    }

    fn at(worktree: &Path) -> Option<Self> {
        let marker = worktree.join(".git");
        let git_directory = if marker.is_dir() {
            marker
        } else {
            worktree.join(fs::read_to_string(marker).ok()?.strip_prefix("gitdir:")?.trim())
        };
        git_directory.join("HEAD").symlink_metadata().ok()?;
        let common = git_directory.join(fs::read_to_string(git_directory.join("commondir")).unwrap_or_default().trim());
        Some(Self { common: platform::canonical(&common).ok()?, worktree: worktree.into() })
    }
}

/// Whether a directory has a repository or a config of its own.
pub fn may_start_project(directory: &Path) -> bool {
    directory.join(".git").exists()
        || config::HOLDERS.iter().any(|holder| directory.join(holder).join("config.json").exists())
}

/// The root of the worktree that a directory is in.
pub fn worktree_of(directory: &Path) -> Option<PathBuf> {
    Repository::around(directory).map(|repository| repository.worktree)
}

/// Enough of a file's metadata to notice a change.
#[derive(PartialEq)]
struct Stamp {
    modified: SystemTime,
    length: u64,
    identity: u64,
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = fs::metadata(path).ok()?;
    Some(Stamp {
        modified: metadata.modified().ok()?,
        length: metadata.len(),
        identity: platform::file_identity(&metadata),
    })
}

pub struct Place {
    pub directory: PathBuf,
    pub repository: Option<Repository>,
    pub config: Option<Config>,
    /// All that was looked at. A directory's time changes when a nearer config or repository appears.
    evidence: Vec<(PathBuf, Option<Stamp>)>,
}

impl Place {
    pub fn discover(given: &Path) -> Result<Self> {
        let directory = platform::canonical(given).ok().filter(|path| path.is_dir()).ok_or_else(|| {
            let message = format!("{} is not a directory on Docket's machine.", quoted(&given.to_string_lossy()));
            Failure::new("unknown_directory", message, "Pass the absolute path of your repository or worktree.")
        })?;
        let mut place = Self { directory: directory.clone(), repository: None, config: None, evidence: vec![] };
        if given != directory {
            place.note(given.into());
        }
        let user_home = std::env::home_dir().and_then(|path| platform::canonical(&path).ok());
        for (level, ancestor) in directory.ancestors().enumerate() {
            let wants_config = place.config.is_none() && level <= CONFIG_LEVELS;
            if !wants_config && place.repository.is_some() {
                break;
            }
            place.note(ancestor.into());
            if wants_config {
                place.config = place.config_in(ancestor)?;
            }
            // A repository of dotfiles does not make everything in the home one project.
            let is_too_wide = ancestor.parent().is_none() || Some(ancestor) == user_home.as_deref();
            if place.repository.is_none() && !is_too_wide {
                place.repository = Repository::at(ancestor);
            }
        }
        Ok(place)
    }

    /// True if the path exists.
    fn note(&mut self, path: PathBuf) -> bool {
        let stamp = stamp(&path);
        self.evidence.push_mut((path, stamp)).1.is_some()
    }

    fn config_in(&mut self, directory: &Path) -> Result<Option<Config>> {
        for holder in config::HOLDERS.map(|name| directory.join(name)) {
            let path = holder.join("config.json");
            // A link to nothing is a broken config, not an absent one.
            if holder.exists() && (self.note(path.clone()) || path.is_symlink()) {
                return Config::read(directory, path).map(Some);
            }
        }
        Ok(None)
    }

    fn is_settled(&self) -> bool {
        let is_fresh = |stamp: &Stamp| stamp.modified.elapsed().is_ok_and(|age| age < SETTLING);
        !self.evidence.iter().any(|(_, stamp)| stamp.as_ref().is_some_and(is_fresh))
    }

    fn is_current(&self) -> bool {
        self.evidence.iter().all(|(path, noted)| stamp(path) == *noted)
    }

    /// Where diffs are tried.
    pub fn tree(&self) -> Option<&Path> {
        let worktree = self.repository.as_ref().map(|repository| repository.worktree.as_path());
        worktree.or(self.config.as_ref().map(|config| config.directory.as_path()))
    }
}

pub struct Places(Mutex<LruCache<PathBuf, Arc<Place>>>);

impl Default for Places {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(CACHED)))
    }
}

impl Places {
    pub fn get(&self, directory: &Path) -> Result<Arc<Place>> {
        let cached = self.0.lock().get(directory).cloned();
        if let Some(place) = cached.filter(|place| place.is_current()) {
            return Ok(place);
        }
        let place = Arc::new(Place::discover(directory)?);
        if place.is_settled() {
            self.0.lock().put(directory.into(), place.clone());
        }
        Ok(place)
    }
}

/// Reads a directory as clients send it: a path, perhaps percent-encoded, or a `file://` URI.
/// None for text that is not an absolute path.
pub fn parse_directory(text: &str) -> Option<PathBuf> {
    let text = text.trim();
    let from_uri = |uri: &str| url::Url::parse(uri).ok()?.to_file_path().ok();
    let path = match text.strip_prefix("~/") {
        Some(rest) => std::env::home_dir()?.join(rest),
        None if text.starts_with("file:") => from_uri(text)?,
        None => Some(PathBuf::from(text)).filter(|path| path.is_absolute())?,
    };
    let decoded = || from_uri(&format!("file://{text}")).filter(|decoded| decoded.exists());
    let path = if text.contains('%') && !path.exists() { decoded().unwrap_or(path) } else { path };
    Some(path.components().collect())
}
