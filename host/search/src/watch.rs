//! Knowing which paths have changed since the index last looked.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use crate::walk::{self, IGNORE_FILES};

/// Past this many, looking at everything is no slower.
const PATHS_KEPT: usize = 5000;
/// Without notices from the system, this is how stale a search may be.
const BLIND_INTERVAL: Duration = Duration::from_secs(1);
/// Linux watches one directory at a time, which also keeps ignored ones out. Others watch a whole tree.
const WATCHES_TREES: bool = !cfg!(target_os = "linux");

#[derive(Default)]
struct Changes {
    /// The empty path stands for everything.
    paths: BTreeSet<String>,
    /// Directories whose watch may have gone with them.
    unwatched: Vec<PathBuf>,
}

impl Changes {
    fn add(&mut self, path: String) {
        let (directory, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let moves_borders = IGNORE_FILES.contains(&name) || [".git", ".docket", ".codebase-mcp"].contains(&name);
        if self.paths.len() >= PATHS_KEPT {
            self.paths = BTreeSet::from([String::new()]);
        }
        self.paths.insert(if moves_borders { directory.into() } else { path });
    }
}

pub struct Watch {
    root: PathBuf,
    changes: Arc<Mutex<Changes>>,
    /// None once the system has refused a watch.
    watcher: Mutex<Option<(RecommendedWatcher, HashSet<PathBuf>)>>,
    last_look: Mutex<Instant>,
}

impl Watch {
    /// Everything counts as changed at first.
    pub fn new(root: &Path) -> Self {
        let changes = Arc::new(Mutex::new(Changes { paths: BTreeSet::from([String::new()]), unwatched: vec![] }));
        let (noted, base) = (changes.clone(), root.to_owned());
        let note = move |event: notify::Result<notify::Event>| {
            let mut changes = noted.lock();
            let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
                return changes.add(String::new());
            };
            let paths = event.paths.iter().filter_map(|path| walk::relative(&base, path));
            paths.filter(|path| !path.starts_with(".git/") && path != ".git").for_each(|path| changes.add(path));
            if matches!(
                event.kind,
                notify::EventKind::Remove(_) | notify::EventKind::Modify(notify::event::ModifyKind::Name(_))
            ) && changes.unwatched.len() < PATHS_KEPT
            {
                changes.unwatched.extend(event.paths);
            }
        };
        let watcher = RecommendedWatcher::new(
            note,
            Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false),
        );
        Self {
            root: root.into(),
            changes,
            watcher: Mutex::new(watcher.ok().map(|watcher| (watcher, HashSet::new()))),
            last_look: Mutex::new(Instant::now()),
        }
    }

    /// Call it on reaching a directory, before reading what is in it.
    pub fn cover(&self, directory: &Path) {
        let mut slot = self.watcher.lock();
        let Some((watcher, covered)) = slot.as_mut().filter(|_| !WATCHES_TREES || directory == self.root) else {
            return;
        };
        let mode = if WATCHES_TREES { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
        if covered.insert(directory.into())
            && let Err(error) = watcher.watch(directory, mode)
            && directory.exists()
        {
            tracing::warn!(
                "cannot watch {}, so searches will look for changes themselves: {error}",
                directory.display()
            );
            *slot = None;
        }
    }

    pub fn mark(&self, paths: impl IntoIterator<Item = String>) {
        let mut changes = self.changes.lock();
        paths.into_iter().for_each(|path| changes.add(path));
    }

    pub fn has_changes(&self) -> bool {
        if self.watcher.lock().is_none() && self.last_look.lock().elapsed() > BLIND_INTERVAL {
            self.mark([String::new()]);
        }
        !self.changes.lock().paths.is_empty()
    }

    pub fn take(&self) -> Vec<String> {
        *self.last_look.lock() = Instant::now();
        let Changes { paths, unwatched } = std::mem::take(&mut *self.changes.lock());
        if let Some((_, covered)) = self.watcher.lock().as_mut() {
            let is_overflow = unwatched.len() >= PATHS_KEPT;
            let gone: Vec<_> = unwatched.into_iter().filter(|path| covered.contains(path)).collect();
            covered.retain(|directory| !is_overflow && !gone.iter().any(|gone| directory.starts_with(gone)));
        }
        if paths.contains("") { vec![String::new()] } else { paths.into_iter().collect() }
    }
}
