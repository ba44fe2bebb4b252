//! Clearing the home of what nobody will use again.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use super::docket::Docket;
use super::identity::Seat;
use super::projects::CallNote;
use super::runner;
use crate::base::failure::Result;
use crate::base::home::{DRAFT, Home, remove_if_present, write_atomically};
use crate::base::{clock, limits};
use crate::repo::workspace;
use crate::store::Scope;
use crate::store::recovery::backup;

/// Its modification time is that of the last round. Sessions can be short, so no process's own timer will do.
const TIDIED: &str = "tidied";
const LOOK_INTERVAL: Duration = Duration::from_secs(600);

/// Where `write_atomically` is used.
const WITH_DRAFTS: [&str; 8] = ["", "cache", "conversations", "locks", "locks/seats", "reminders", "search", "setup"];
/// The lock files that are named for something that comes and goes, by directory and prefix.
const PASSING_LOCKS: [(&str, &str); 5] =
    [("locks", "workspace-"), ("locks", "compile-"), ("locks/checks", ""), ("locks", "search-"), ("locks/servers", "")];

/// Tidies when a server starts and while it runs, but once an hour among all of the home's processes.
pub async fn run(docket: Arc<Docket>) {
    loop {
        docket.store.await_check().await;
        if let Err(failure) = tidy_if_due(&docket).await {
            tracing::debug!("the home is not tidied: {failure}");
        }
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
}

async fn tidy_if_due(docket: &Arc<Docket>) -> Result {
    let stamp = docket.home.join(TIDIED);
    let last = fs::metadata(&stamp).and_then(|file| file.modified());
    if last.is_ok_and(|at| clock::is_within_last(clock::HOUR, clock::millis(at))) {
        return Ok(());
    }
    let turn = docket.home.lock_file("tidy")?;
    if !turn.try_take()? {
        return Ok(());
    }
    // Files go first: on a full disk that makes the room to delete rows.
    let owned = docket.clone();
    let files = tokio::task::spawn_blocking(move || remove_files(&owned)).await?;
    docket.require_sound()?;
    if docket.store.read(&Scope::Everything, |view| view.has_leftovers()).await? {
        docket.store.write(|tx| tx.delete_leftovers()).await?;
    }
    let home = docket.home.clone();
    let by_the_store = docket.store.read(&Scope::Everything, move |view| {
        runner::remove_logs_except(&home, &view.agent_names()?)?;
        Seat::remove_abandoned(&home, || view.actors_with_open_work())
    });
    files.and(by_the_store.await).and(write_atomically(&stamp, b""))
}

fn remove_older(home: &Home, directory: &str, prefix: &str, age: u64) -> Result {
    home.older_than(age, directory, prefix).iter().try_for_each(|file| remove_if_present(file))
}

/// One step's failure does not stop the others.
fn remove_files(docket: &Docket) -> Result {
    let home = &docket.home;
    let mut outcomes = vec![
        backup::remove_unfinished(home),
        docket.components.remove_unused_code(),
        workspace::remove_unused(home),
        remove_older(home, "reminders", "", limits::UNUSED_KEPT_FOR),
        remove_older(home, CallNote::DIRECTORY, "", clock::DAY),
    ];
    outcomes.extend(WITH_DRAFTS.map(|directory| remove_older(home, directory, DRAFT, clock::HOUR)));
    let locks = PASSING_LOCKS.iter().flat_map(|(directory, prefix)| home.older_than(clock::HOUR, directory, prefix));
    outcomes.extend(locks.map(|path| home.lock_file(path)?.remove_if_free().map(drop)));
    outcomes.into_iter().collect()
}
