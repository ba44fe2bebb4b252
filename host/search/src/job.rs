//! Bringing an index up to date with its tree.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::limits;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::index::{INDEX_DAMAGED, SearchIndex, Totals, Update};
use crate::place::Place;
use crate::{documents, walk};

/// Each commit is a point that a killed run resumes from, and that searches see.
const FILES_PER_COMMIT: usize = 1500;
const READ_AHEAD: usize = 64;
const READERS: usize = 6;
const ERRORS_KEPT: usize = 20;
const LOCK_POLL: Duration = Duration::from_millis(20);
/// A file written this recently may be written again within the same tick of the file system's clock.
const SETTLING: Duration = Duration::from_millis(20);

pub struct Finished {
    /// What the index holds in all.
    pub files: u64,
    pub pieces: u64,
    pub took: Duration,
}

pub struct Job {
    pub id: String,
    pub cancel: CancellationToken,
    /// Files that need reading, and how many have been.
    pub total: AtomicUsize,
    pub done: AtomicUsize,
    pub pieces: AtomicUsize,
    pub errors: Mutex<Vec<String>>,
    pub outcome: watch::Sender<Option<Result<Finished>>>,
}

impl Job {
    pub(super) fn new() -> Self {
        let (cancel, total, done, pieces, errors) = Default::default();
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            cancel,
            total,
            done,
            pieces,
            errors,
            outcome: watch::Sender::new(None),
        }
    }

    pub fn is_over(&self) -> bool {
        self.outcome.borrow().is_some()
    }

    pub async fn ended(&self) {
        let _ = self.outcome.subscribe().wait_for(Option::is_some).await;
    }

    fn note(&self, error: impl ToString) {
        let mut errors = self.errors.lock();
        if errors.len() < ERRORS_KEPT {
            errors.push(error.to_string());
        }
    }

    fn require_wanted(&self) -> Result {
        if self.cancel.is_cancelled() {
            Err(Failure::new(
                "cancelled",
                "Indexing was cancelled.",
                "What was indexed is kept, and the next run goes on from there.",
            ))
        } else {
            Ok(())
        }
    }

    pub(super) fn run(&self, place: &Place, afresh: bool) {
        let start = Instant::now();
        let attempt = || {
            let turn = place.home.lock_file(format!("search-{}", place.id))?;
            while !turn.try_take()? {
                self.require_wanted()?;
                std::thread::sleep(LOCK_POLL);
            }
            match self.update(place, afresh) {
                Err(failure) if failure.is(INDEX_DAMAGED) => self.update(place, true),
                outcome => outcome,
            }
        };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt))
            .unwrap_or_else(|_| Err(Failure::internal("indexing panicked")));
        if outcome.is_err() {
            place.watch.mark([String::new()]);
        }
        self.outcome.send_replace(Some(outcome.map(|Totals { files, pieces, .. }| Finished {
            files,
            pieces,
            took: start.elapsed(),
        })));
    }

    fn update(&self, place: &Place, afresh: bool) -> Result<Totals> {
        let index = SearchIndex::open_for_update(&place.file()?, afresh)?;
        let changed = place.watch.take();
        let under = if index.totals()?.is_whole { changed } else { vec![String::new()] };
        let mut known = index.stamps(&under)?;
        let mut stale = vec![];
        for entry in walk::entries(&place.root, &under, place.is_foreign.clone()) {
            self.require_wanted()?;
            let Ok(entry) = entry.map_err(|error| self.note(error)) else { continue };
            if entry.file_type().is_some_and(|kind| kind.is_dir()) {
                place.watch.cover(entry.path());
            } else if let (Some(path), Ok(metadata)) = (walk::relative(&place.root, entry.path()), entry.metadata())
                && known.remove(&path) != Some(documents::stamp(&metadata))
            {
                stale.push(path);
            }
        }
        self.total.store(stale.len(), Relaxed);
        self.done.store(0, Relaxed);
        if !known.is_empty() {
            index.apply(known.into_keys().map(|path| Update { path, stamp: None, pieces: vec![] }))?;
        }
        self.pieces.store(0, Relaxed);
        self.read_into(&index, place, &stale)?;
        index.declare_whole()?;
        index.totals()
    }

    fn read(&self, place: &Place, path: &str) -> Update {
        let stamp_and_read = || {
            let file = place.root.join(path);
            if file.symlink_metadata()?.modified()?.elapsed().is_ok_and(|age| age < SETTLING) {
                std::thread::sleep(SETTLING / 4);
            }
            let metadata = file.symlink_metadata()?;
            let is_wanted = metadata.is_file() && metadata.len() <= limits::INDEXED_FILE_BYTES;
            Ok::<_, std::io::Error>((
                documents::stamp(&metadata),
                if is_wanted { documents::read(&place.root, path)? } else { vec![] },
            ))
        };
        match stamp_and_read() {
            Ok((stamp, pieces)) => Update { path: path.into(), stamp: Some(stamp), pieces },
            Err(error) => {
                if error.kind() != std::io::ErrorKind::NotFound {
                    self.note(format_args!("{path}: {error}"));
                }
                Update { path: path.into(), stamp: None, pieces: vec![] }
            }
        }
    }

    /// Several threads read and split files while this one writes.
    fn read_into(&self, index: &SearchIndex, place: &Place, paths: &[String]) -> Result {
        let next = AtomicUsize::new(0);
        std::thread::scope(|threads| {
            let (sender, updates) = mpsc::sync_channel(READ_AHEAD);
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from).min(READERS).min(paths.len()) {
                let (sender, next) = (sender.clone(), &next);
                threads.spawn(move || {
                    while !self.cancel.is_cancelled()
                        && paths
                            .get(next.fetch_add(1, Relaxed))
                            .is_some_and(|path| sender.send(self.read(place, path)).is_ok())
                    {}
                });
            }
            drop(sender);
            let count = |update: &Update| {
                self.done.fetch_add(1, Relaxed);
                self.pieces.fetch_add(update.pieces.len(), Relaxed);
            };
            let mut updates = updates.into_iter().inspect(count).peekable();
            while updates.peek().is_some() {
                index.apply(updates.by_ref().take(FILES_PER_COMMIT))?;
            }
            self.require_wanted()
        })
    }
}
