//! Which process checks which review. Lock files settle it, so that the system frees what a dead process held.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::review::{self, IfUnable, Progress};
use crate::base::failure::{Failure, Result};
use crate::base::home::{Home, LockFile};
use crate::base::limits;
use crate::model::Kind;
use crate::replies;
use crate::service::call::Call;
use crate::service::docket::Docket;
use crate::store::{Scope, Stored, View};

/// How often to look for what another process wrote, or left by dying. A process's own writes wake it at once.
const LOOK_INTERVAL: Duration = Duration::from_millis(500);
const LOCK_INTERVAL: Duration = Duration::from_millis(20);
/// How long the others have to take a review that this process could not check.
const OTHERS_TURN: Duration = Duration::from_secs(2);
const AFTER_A_FAULT: Duration = Duration::from_secs(15);
/// Shared by every process that runs checks.
const ALIVE: &str = "checkers";
const STALLED: &str = "stalled";

/// A lock whose file goes with it.
pub(super) struct Turn(Option<LockFile>);

impl Turn {
    fn try_take(home: &Home, name: &str) -> Result<Option<Self>> {
        let lock = home.lock_file(format!("checks/{name}"))?;
        Ok(lock.try_take()?.then(|| Self(Some(lock))))
    }

    pub async fn wait(home: &Home, name: &str, cancel: &CancellationToken) -> Result<Self> {
        loop {
            if let Some(turn) = Self::try_take(home, name)? {
                return Ok(turn);
            }
            cancel.run_until_cancelled(sleep(LOCK_INTERVAL)).await.ok_or_else(cancelled)?;
        }
    }

    /// One of the few that all of the home's processes share.
    fn any_slot(home: &Home) -> Result<Option<Self>> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let slots = (cores / 2).clamp(*limits::CHECKS_AT_ONCE.start(), *limits::CHECKS_AT_ONCE.end());
        (0..slots).find_map(|slot| Self::try_take(home, &format!("slot-{slot}")).transpose()).transpose()
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = self.0.take().map(LockFile::remove_if_free);
    }
}

pub(super) fn cancelled() -> Failure {
    Failure::new("cancelled", "The check was stopped before it had a result.", "Run it again.")
}

pub(super) fn lock_name(review: i64) -> String {
    format!("review-{review}")
}

/// A review that this process keeps away from for now.
struct Left {
    until: Instant,
    then: IfUnable,
}

struct Dispatcher {
    docket: Arc<Docket>,
    running: JoinSet<(i64, Result<Progress>)>,
    left: HashMap<i64, Left>,
}

impl Dispatcher {
    async fn start_wanted(&mut self) -> Result {
        let (docket, home) = (&self.docket, &self.docket.home);
        docket.require_store().await?;
        let wanted = docket.store.peek(&Scope::Everything, |view| view.awaiting_checks())?;
        self.left.retain(|key, _| wanted.binary_search(key).is_ok());
        if wanted.is_empty() || docket.store.lease_holder().is_some() {
            return Ok(());
        }
        for key in wanted {
            if self.left.get(&key).is_some_and(|left| left.until > Instant::now()) {
                continue;
            }
            // If the others had no room, or one of them has it now, this process is not the last resort.
            let if_unable = self.left.remove(&key).map_or(IfUnable::Leave, |left| left.then);
            let Some(slot) = Turn::any_slot(home)? else {
                self.left.values_mut().for_each(|left| left.then = IfUnable::Leave);
                break;
            };
            let Some(turn) = Turn::try_take(home, &lock_name(key))? else { continue };
            let docket = docket.clone();
            self.running.spawn(async move {
                let _held = (turn, slot);
                (key, review::check(&docket, key, if_unable, &docket.stopping).await)
            });
        }
        Ok(())
    }

    fn note(&mut self, key: i64, progress: Result<Progress>) {
        let (pause, then) = match progress {
            Ok(Progress::Done) => return,
            Ok(Progress::Left(_)) => (OTHERS_TURN, IfUnable::Report),
            Err(failure) => {
                tracing::warn!("a review is not being checked: {failure}");
                (AFTER_A_FAULT, IfUnable::Leave)
            }
        };
        self.left.insert(key, Left { until: Instant::now() + pause, then });
    }
}

/// Runs the checks that reviews want, until the process stops.
pub async fn run(docket: Arc<Docket>) {
    let home = docket.home.clone();
    let _alive = tokio::task::spawn_blocking(move || home.lock_file(ALIVE)?.wait_shared()).await;
    let mut dispatcher = Dispatcher { docket: docket.clone(), running: JoinSet::new(), left: HashMap::new() };
    loop {
        tokio::select! {
            biased;
            () = docket.stopping.cancelled() => break,
            Some(ended) = dispatcher.running.join_next() => match ended {
                Ok((key, progress)) => dispatcher.note(key, progress),
                Err(_) => sleep(AFTER_A_FAULT).await,
            },
            () = docket.waiters.check_wanted.notified() => {}
            () = sleep(LOOK_INTERVAL) => {}
        }
        if let Err(failure) = dispatcher.start_wanted().await {
            tracing::debug!("checks are not being run: {failure}");
        }
    }
    dispatcher.running.join_all().await;
}

replies! {
    /// The checks that a review still wants.
    struct InProgress {
        review_id: String,
        checks: Vec<String>,
        /// `running`, `queued`, or `stalled` while no process is alive to run them.
        state: &'static str,
    }
}

impl InProgress {
    pub fn is_stalled(&self) -> bool {
        self.state == STALLED
    }
}

fn progress_of(home: &Home, stored: Stored) -> Result<InProgress> {
    let state = if home.is_locked(&format!("checks/{}", lock_name(stored.key)))? {
        "running"
    } else if home.lock_file(ALIVE)?.try_take()? {
        STALLED
    } else {
        "queued"
    };
    let checks = stored.item.checks().into_iter().filter(|state| state.is_wanted).map(|state| state.name).collect();
    Ok(InProgress { review_id: stored.item.id, checks, state })
}

/// For the oldest reviews that want any.
pub(in crate::service) fn in_progress(call: &Call, view: &View) -> Result<Vec<InProgress>> {
    let oldest = view.items_at(view.awaiting_checks()?.into_iter().take(limits::CHECKED_REVIEWS_SHOWN))?;
    // A home that cannot be written still has a status.
    Ok(oldest.into_iter().filter_map(|stored| progress_of(&call.docket.home, stored).ok()).collect())
}

/// None if the review wants no check.
pub fn progress(call: &Call, review_id: &str) -> Result<Option<InProgress>> {
    let stored = call.find(Kind::Review, review_id)?;
    Ok(Some(progress_of(&call.docket.home, stored)?).filter(|progress| !progress.checks.is_empty()))
}
