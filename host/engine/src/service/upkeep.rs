//! What a long-running process does without being asked.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::docket::Docket;
use crate::base::clock;
use crate::base::failure::Result;
use crate::model::{Actor, Command, Remark};
use crate::store::{Scope, Stored, View};
use crate::write::{Subject, Submission};

/// How often to look for other processes' commits while someone waits. A look costs a few
/// microseconds, works on every system, and cannot be lost with a writer that is killed.
const WATCH_INTERVAL: Duration = Duration::from_millis(8);
const WATCH_LINGER: Duration = Duration::from_secs(1);
/// Past this many rows it is cheaper for every waiter to look for itself.
const WATCH_BACKLOG: i64 = 500;

const TICK: Duration = Duration::from_millis(500);
const DUE_PER_TICK: usize = 256;
const BACKUP_CHECK_INTERVAL: Duration = Duration::from_secs(600);
const SEEN_DELAY: Duration = Duration::from_millis(200);

pub fn start(docket: &Arc<Docket>) {
    docket.store.start_check();
    let components = docket.components.clone();
    std::thread::spawn(move || components.built_in());
    tokio::spawn(watch_other_processes(docket.clone()));
    tokio::spawn(watch_the_clock(docket.clone()));
    tokio::spawn(keep_time(docket.clone()));
    tokio::spawn(back_up_daily(docket.clone()));
    tokio::spawn(super::tidying::run(docket.clone()));
    tokio::spawn(super::checks::run(docket.clone()));
    tokio::spawn(save_seen(docket.clone()));
}

pub async fn watch_other_processes(docket: Arc<Docket>) {
    loop {
        docket.waiters.arrival.notified().await;
        let mut last_waiter = Instant::now();
        while last_waiter.elapsed() < WATCH_LINGER {
            sleep(WATCH_INTERVAL).await;
            if docket.waiters.is_empty() {
                continue;
            }
            last_waiter = Instant::now();
            if catch_up(&docket).is_err() {
                docket.waiters.wake_everyone();
                sleep(TICK).await;
            }
        }
    }
}

fn catch_up(docket: &Docket) -> Result {
    let told = docket.waiters.told_through.load(Ordering::Acquire);
    docket.store.peek(&Scope::Everything, |view| {
        let head = view.journal_head()?;
        match head - told {
            0 => return Ok(()),
            1..=WATCH_BACKLOG => docket.waiters.wake(view.touched_between(told, head)?),
            _ => docket.waiters.wake_everyone(),
        }
        let _ = docket.waiters.told_through.compare_exchange(told, head, Ordering::AcqRel, Ordering::Acquire);
        Ok(())
    })
}

/// After a sleep or a change of the clock, every lease is put right at once, before a process that did not see
/// it happen can end one.
async fn watch_the_clock(docket: Arc<Docket>) {
    loop {
        if clock::has_jumped() {
            let docket = docket.clone();
            tokio::spawn(async move { refresh_found(&docket, |view| view.claimed()).await });
        }
        sleep(TICK).await;
    }
}

async fn keep_time(docket: Arc<Docket>) {
    loop {
        sleep(TICK).await;
        docket.store.refresh();
        if let Err(failure) = refresh_due(&docket, DUE_PER_TICK).await {
            tracing::debug!("leases are not being expired: {failure}");
            sleep(10 * TICK).await;
        }
    }
}

/// Refreshes up to `limit` records whose time has come, which ends their leases.
pub async fn refresh_due(docket: &Docket, limit: usize) -> Result {
    refresh_found(docket, |view| view.due(clock::now(), limit)).await
}

async fn refresh_found(docket: &Docket, find: impl FnOnce(&View) -> Result<Vec<Stored>>) -> Result {
    docket.require_store().await?;
    let found = docket.store.peek(&Scope::Everything, find)?;
    // One write each, so that one project's broken policy holds up no other.
    let refreshes = found.into_iter().map(|stored| {
        let refresh = Command::Refresh(Remark::NONE);
        docket.writer.submit(Submission::new(
            Actor::host(),
            Scope::of(stored.project),
            Subject::Key(stored.key),
            refresh,
        ))
    });
    futures_util::future::join_all(refreshes).await.into_iter().try_for_each(|refreshed| refreshed.map(drop))
}

async fn back_up_daily(docket: Arc<Docket>) {
    loop {
        docket.store.await_check().await;
        let docket = docket.clone();
        if let Ok(Err(failure)) = tokio::task::spawn_blocking(move || docket.store.back_up_if_due()).await {
            tracing::warn!("the daily backup failed: {failure}");
        }
        sleep(BACKUP_CHECK_INTERVAL).await;
    }
}

async fn save_seen(docket: Arc<Docket>) {
    loop {
        docket.seen.unsaved.notified().await;
        sleep(SEEN_DELAY).await;
        docket.seen.flush(&docket.store).await;
    }
}
