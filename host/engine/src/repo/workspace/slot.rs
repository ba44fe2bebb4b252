//! The directories that hold workspaces: a few for each checkout, each under a lock.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;

use super::files;
use crate::base::failure::{At, Result};
use crate::base::home::{Home, LockFile, remove_if_present, write_atomically};
use crate::base::{clock, digest, limits, platform};

const DIRECTORY: &str = "workspaces";
pub const TREE: &str = "tree";
pub const OBJECTS: &str = "objects";
pub const INDEXES: &str = "indexes";
pub const INNER_GIT: &str = "git";
/// Names the checkout, and is dated by the last use. It is absent while the tree changes, so a slot that was left
/// halfway is never used again.
const WHOLE: &str = "whole";
/// Tells a slot's holder to remove it.
const PURGED: &str = "purged";

const LOOK_AGAIN: Duration = Duration::from_millis(25);
/// For a command that has been cancelled to let go.
const PURGE_WAIT: Duration = Duration::from_secs(5);

pub struct Slot {
    path: PathBuf,
    checkout: PathBuf,
    _lock: LockFile,
}

fn try_lock(home: &Home, name: &str) -> Result<Option<LockFile>> {
    let lock = home.lock_file(format!("workspace-{name}"))?;
    Ok(lock.try_take()?.then_some(lock))
}

fn is_usable(slot: &Path) -> bool {
    slot.join(WHOLE).exists() && !slot.join(PURGED).exists()
}

fn discard(slot: &Path) -> Result {
    let _ = fs::remove_file(slot.join(WHOLE));
    files::remove_now(slot).at(slot)
}

/// Keeps only the packs, which a partial clone has had to fetch.
fn drop_loose_objects(objects: &Path) -> Result {
    platform::create_private_directory(objects).at(objects)?;
    let entries = fs::read_dir(objects).at(objects)?.flatten();
    entries
        .filter(|entry| entry.file_name() != "pack")
        .try_for_each(|entry| files::remove_now(&entry.path()).at(objects))
}

impl Slot {
    /// The first that is free, since it is the warmest.
    pub async fn take(home: &Home, checkout: &Path) -> Result<Self> {
        let key = digest::short(checkout.as_os_str().as_encoded_bytes());
        loop {
            for name in (0..limits::WORKSPACES_PER_CHECKOUT).map(|number| format!("{key}-{number}")) {
                if let Some(lock) = try_lock(home, &name)? {
                    let (home, checkout) = (home.clone(), checkout.to_owned());
                    return spawn_blocking(move || Self::open(&home, &name, checkout, lock)).await?;
                }
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    fn open(home: &Home, name: &str, checkout: PathBuf, lock: LockFile) -> Result<Self> {
        let found = home.listed(DIRECTORY, &format!("{name}.")).into_iter().map(|(_, path)| path);
        let (mut usable, spoilt): (Vec<_>, Vec<_>) = found.partition(|slot| is_usable(slot));
        spoilt.iter().for_each(|slot| drop(discard(slot)));
        // A new one has a new name, since a git whose Docket was killed may still be writing the old one.
        let fresh = || home.directory(Path::new(DIRECTORY).join(format!("{name}.{:08x}", fastrand::u32(..))));
        let path = usable.pop().map_or_else(fresh, Ok)?;
        let slot = Self { path: platform::canonical(&path).at(&path)?, checkout, _lock: lock };
        drop_loose_objects(&slot.join(OBJECTS))?;
        slot.make_parts()?;
        slot.finish().map(|()| slot)
    }

    fn make_parts(&self) -> Result {
        [TREE, INDEXES].iter().try_for_each(|part| fs::create_dir_all(self.join(part)).at(&self.path))?;
        self.open_tree()
    }

    /// A command may have taken away its owner's rights.
    pub fn open_tree(&self) -> Result {
        platform::open_to_owner(&self.join(TREE)).at(&self.path)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn begin(&self) -> Result {
        remove_if_present(&self.join(WHOLE))
    }

    pub fn finish(&self) -> Result {
        write_atomically(&self.join(WHOLE), self.checkout.to_string_lossy().as_bytes())
    }

    /// Forgets everything but the objects.
    pub async fn empty(&self) -> Result {
        for entry in fs::read_dir(&self.path).at(&self.path)?.flatten() {
            if entry.file_name() != OBJECTS && entry.file_name() != PURGED {
                files::remove(&entry.path()).await?;
            }
        }
        self.make_parts()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.join(PURGED).exists() {
            let _ = discard(&self.path);
        }
    }
}

/// Removes the slots that are free and `is_unwanted`. False if some are held.
fn remove_where(home: &Home, is_unwanted: impl Fn(&Path) -> bool) -> Result<bool> {
    let mut are_all_free = true;
    for (_, slot) in home.listed(DIRECTORY, "").into_iter().filter(|(_, slot)| is_unwanted(slot)) {
        match try_lock(home, &slot.file_stem().unwrap_or_default().to_string_lossy())? {
            Some(_lock) if is_unwanted(&slot) => discard(&slot)?,
            Some(_) => {}
            None => are_all_free = false,
        }
    }
    Ok(are_all_free)
}

/// Erases every workspace, with its files, build output and objects. One that stays in use goes when its command ends.
pub async fn remove_all(home: &Home) -> Result {
    let (home, began) = (home.clone(), Instant::now());
    spawn_blocking(move || {
        // On a full disk there is no room for the mark, and those that are free must still go.
        let slots: Vec<_> = home.listed(DIRECTORY, "").into_iter().map(|(_, slot)| slot).collect();
        slots.iter().for_each(|slot| drop(fs::write(slot.join(PURGED), "")));
        while !remove_where(&home, |slot| slots.iter().any(|known| known == slot))? && began.elapsed() < PURGE_WAIT {
            std::thread::sleep(LOOK_AGAIN);
        }
        Ok(())
    })
    .await?
}

/// Removes those that were left halfway, have lost their checkout, or have long been unused.
pub fn remove_unused(home: &Home) -> Result {
    let is_wanted = |slot: &Path| {
        let used_at = fs::metadata(slot.join(WHOLE)).and_then(|file| file.modified());
        is_usable(slot)
            && used_at.is_ok_and(|at| clock::now().abs_diff(clock::millis(at)) < limits::WORKSPACE_KEPT_FOR)
            && fs::read_to_string(slot.join(WHOLE)).is_ok_and(|checkout| Path::new(&checkout).join(".git").exists())
    };
    remove_where(home, |slot| !is_wanted(slot)).map(drop)
}
