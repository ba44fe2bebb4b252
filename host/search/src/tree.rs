//! One worktree and its index, and those that this process has open.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use docket_engine::base::failure::Result;
use docket_engine::base::home::Home;
use docket_engine::base::platform;
use lru::LruCache;
use parking_lot::Mutex;

use crate::index::{INDEX_DAMAGED, SearchIndex};
use crate::job::Job;
use crate::place::{Place, tree_id};
use crate::rank::{self, Found, Query};
use crate::walk::IsForeign;
use crate::watch::Watch;

const TREES_KEPT: NonZero<usize> = NonZero::new(32).unwrap();
const JOBS_KEPT: NonZero<usize> = NonZero::new(256).unwrap();
/// How long a search waits for the index before it answers from what there is.
const PATIENCE: Duration = Duration::from_secs(2);

/// One worktree of one project.
pub struct Tree {
    pub place: Place,
    job: Mutex<Option<Arc<Job>>>,
    /// Each with the identity of the file that it opened, since that may be deleted and built again.
    readers: Mutex<Vec<(u64, SearchIndex)>>,
}

pub struct Searched {
    pub found: Found,
    /// The tree had no index before this search.
    pub started_index: bool,
    /// A run that had not finished, so that results may be missing.
    pub unfinished: Option<Arc<Job>>,
}

impl Tree {
    fn running(&self) -> Option<Arc<Job>> {
        self.job.lock().clone().filter(|job| !job.is_over())
    }

    fn start(self: &Arc<Self>, afresh: bool) -> Arc<Job> {
        let (tree, job) = (self.clone(), Arc::new(Job::new()));
        let worker = job.clone();
        std::thread::spawn(move || worker.run(&tree.place, afresh));
        job
    }

    /// A run that looks at the whole tree. It takes its turn after any that is under way.
    pub fn index(self: &Arc<Self>, afresh: bool) -> Arc<Job> {
        self.place.watch.mark([String::new()]);
        self.job.lock().insert(self.start(afresh)).clone()
    }

    fn catch_up(self: &Arc<Self>) -> Option<Arc<Job>> {
        let mut current = self.job.lock();
        if current.as_ref().is_none_or(|job| job.is_over()) {
            *current = self.place.watch.has_changes().then(|| self.start(false));
        }
        current.clone()
    }

    fn look(&self, query: &Query) -> Result<Found> {
        let Ok(file) = self.place.path().metadata().map(|metadata| platform::file_identity(&metadata)) else {
            return Ok(Found::unbuilt());
        };
        let pooled = self.readers.lock().pop().filter(|(opened, _)| *opened == file);
        let index = pooled.map_or_else(|| SearchIndex::open(&self.place.path()), |(_, index)| Ok(index))?;
        let found = index.at_one_moment(|| rank::search(&index, &self.place.root, query))?;
        self.readers.lock().push((file, index));
        Ok(found.unwrap_or_else(Found::unbuilt))
    }

    pub async fn search(self: &Arc<Self>, query: Query) -> Result<Searched> {
        let (query, deadline) = (Arc::new(query), tokio::time::Instant::now() + PATIENCE);
        let started_index = !self.place.path().exists();
        if started_index {
            self.readers.lock().clear();
            self.place.watch.mark([String::new()]);
        }
        let mut attempts_left = 2;
        loop {
            // Twice, since changes may have come in during a run that was already under way.
            for _ in 0..2 {
                let Some(job) = self.catch_up() else { break };
                let _ = tokio::time::timeout_at(deadline, job.ended()).await;
                if let Some(Err(failure)) = job.outcome.borrow().as_ref().filter(|_| !job.cancel.is_cancelled()) {
                    return Err(failure.clone());
                }
            }
            let (tree, asked, unfinished) = (self.clone(), query.clone(), self.running());
            attempts_left -= 1;
            match tokio::task::spawn_blocking(move || tree.look(&asked)).await? {
                Ok(found) if !found.stale.is_empty() && attempts_left > 0 => self.place.watch.mark(found.stale),
                Ok(found) => {
                    return Ok(Searched { found, started_index, unfinished });
                }
                Err(failure) if failure.is(INDEX_DAMAGED) && attempts_left > 0 => {
                    self.readers.lock().clear();
                    self.index(true);
                }
                Err(failure) => return Err(failure),
            }
        }
    }
}

/// The trees that this process has searched, and its latest runs.
pub struct Searches {
    /// By their home and id.
    trees: Mutex<LruCache<PathBuf, Arc<Tree>>>,
    jobs: Mutex<LruCache<String, (i64, Arc<Job>)>>,
}

/// The system limits each user's watches, so a process has one set of them.
pub static SEARCHES: LazyLock<Searches> = LazyLock::new(|| Searches {
    trees: Mutex::new(LruCache::new(TREES_KEPT)),
    jobs: Mutex::new(LruCache::new(JOBS_KEPT)),
});

impl Searches {
    pub fn tree(&self, home: &Home, project: i64, root: PathBuf, is_foreign: impl FnOnce() -> IsForeign) -> Arc<Tree> {
        let id = tree_id(project, &root);
        let open = || {
            let (watch, is_foreign) = (Watch::new(&root), is_foreign());
            let place = Place { id: id.clone(), project, root, home: home.clone(), is_foreign, watch };
            Arc::new(Tree { place, job: Mutex::default(), readers: Mutex::default() })
        };
        self.trees.lock().get_or_insert(home.join(&id), open).clone()
    }

    pub fn remember(&self, tree: &Tree, job: &Arc<Job>) {
        self.jobs.lock().put(job.id.clone(), (tree.place.project, job.clone()));
    }

    /// The run and its project.
    pub fn job(&self, id: &str) -> Option<(i64, Arc<Job>)> {
        self.jobs.lock().get(id.trim()).cloned()
    }
}
