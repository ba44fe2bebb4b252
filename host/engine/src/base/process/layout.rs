//! A set of mounts, in which the deepest one over a path decides what is there.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::failure::{At, Result};
use crate::base::platform::{self, Mount};

/// Without links, as far as it exists.
pub fn real(path: &Path) -> PathBuf {
    platform::canonical(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(parent).join(name),
        _ => path.into(),
    })
}

/// What the command finds at a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Sight {
    Hidden,
    /// Another directory stands there.
    Replaced,
    ReadOnly,
    Writable,
}

pub struct Layout {
    mounts: BTreeMap<PathBuf, Mount>,
    /// The names by which tools know what was mounted at its real path.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Layout {
    /// The whole system, read-only.
    pub fn new() -> Self {
        Self { mounts: [("/".into(), Mount::ReadOnly("/".into()))].into(), links: vec![] }
    }

    fn over<'a>(&'a self, path: &'a Path) -> Option<(&'a Path, &'a Mount)> {
        path.ancestors().find_map(|place| Some((place, self.mounts.get(place)?)))
    }

    pub fn sight(&self, path: &Path) -> Sight {
        match self.over(path) {
            Some((place, Mount::ReadOnly(source) | Mount::Lent(source))) if place == source => Sight::ReadOnly,
            Some((place, Mount::Writable(source))) if place == source => Sight::Writable,
            Some((_, Mount::ReadOnly(_) | Mount::Lent(_) | Mount::Writable(_) | Mount::Link(_))) => Sight::Replaced,
            _ => Sight::Hidden,
        }
    }

    pub fn is_exposed(&self, path: &Path) -> bool {
        matches!(self.sight(path), Sight::ReadOnly | Sight::Writable)
    }

    /// The real path, which `path` will lead to inside as well.
    pub fn follow(&mut self, path: &Path) -> PathBuf {
        let target = real(path);
        if target != path {
            self.links.push((path.into(), target.clone()));
        }
        target
    }

    pub fn put(&mut self, place: &Path, mount: Mount) {
        self.mounts.insert(place.into(), mount);
    }

    pub fn read_only(&mut self, place: &Path) {
        self.put(place, Mount::ReadOnly(place.into()));
    }

    pub fn writable(&mut self, place: &Path) {
        self.put(place, Mount::Writable(place.into()));
    }

    /// Keeps a path where it is: under a writable directory, its parents could be renamed and others put there.
    pub fn pin(&mut self, place: &Path) {
        for parent in place.ancestors().skip(1) {
            if self.sight(parent) == Sight::Writable {
                self.writable(parent);
            }
        }
    }

    /// A mount's place is made from outside, so a link that a command left on the way there must not be followed.
    /// Only the job's own directories stand in another's place, and the link is removed from them.
    fn clear_way_to(&self, place: &Path) -> Result {
        let over = place.parent().and_then(|parent| self.over(parent));
        let Some((top, Mount::Writable(source))) =
            over.filter(|_| place.parent().is_some_and(|it| !self.is_exposed(it)))
        else {
            return Ok(());
        };
        let mut path = source.clone();
        for step in place.strip_prefix(top).unwrap_or(place) {
            path.push(step);
            if path.is_symlink() {
                return fs::remove_file(&path).at(&path);
            }
        }
        if matches!(self.mounts.get(place), Some(Mount::Link(_))) {
            let _ = fs::remove_dir(path);
        }
        Ok(())
    }

    /// Each after those that it lies in.
    pub fn finish(mut self) -> Result<Vec<(PathBuf, Mount)>> {
        let mut links = std::mem::take(&mut self.links);
        links.sort();
        for (name, target) in links {
            let is_free = self.mounts.range(name.clone()..).next().is_none_or(|(next, _)| !next.starts_with(&name));
            if is_free && self.sight(&name) == Sight::Hidden && !name.components().any(|it| it.as_os_str() == "..") {
                self.put(&name, Mount::Link(target));
            }
        }
        self.mounts.keys().try_for_each(|place| self.clear_way_to(place))?;
        Ok(self.mounts.into_iter().collect())
    }
}
