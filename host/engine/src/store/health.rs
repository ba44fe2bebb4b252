//! The integrity gate. Verdicts are files in the home, so that all processes share them.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rusqlite::Connection;
use tokio::sync::watch;

use super::{Shared, schema};
use crate::base::clock;
use crate::base::failure::{Failure, Result, STORE_CORRUPT, WRITER_BUSY};
use crate::base::home::{Home, remove_if_present, write_atomically};

/// Its modification time is that of the last clean check.
const CHECKED: &str = "checked";

const RECENT: u64 = 6 * clock::HOUR;
/// Up to this size the check takes a moment, and also compares indexes with their tables.
const SMALL_STORE_BYTES: u64 = 32 << 20;
pub const FINDINGS_SHOWN: usize = 10;

#[derive(Clone, PartialEq)]
pub enum Integrity {
    /// With the reason why no check has finished.
    Unchecked(String),
    Ok {
        checked_at: u64,
    },
    Busy,
    Corrupt(Vec<String>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum CheckWhen {
    IfStale,
    IfCheap,
    Always,
}

#[derive(Clone)]
struct State {
    integrity: Integrity,
    checking: bool,
}

pub struct Health {
    home: Home,
    state: watch::Sender<State>,
    /// The time of the last clean check, as it stood when damage was found.
    checked_before_damage: AtomicU64,
}

/// The findings of a failed check, as JSON. Each format has its own, since what is damage to one is another's data.
fn findings_file(home: &Home) -> PathBuf {
    home.join(format!("damaged-{}.json", schema::CURRENT))
}

fn last_clean_check(home: &Home) -> Option<u64> {
    fs::metadata(home.join(CHECKED)).and_then(|metadata| metadata.modified()).ok().map(clock::millis)
}

pub fn was_ever_checked(home: &Home) -> bool {
    last_clean_check(home).is_some()
}

pub fn forget(home: &Home) -> Result {
    remove_if_present(&home.join(CHECKED))?;
    remove_if_present(&findings_file(home))
}

pub fn record_clean(home: &Home) -> Result {
    write_atomically(&home.join(CHECKED), b"")?;
    remove_if_present(&findings_file(home))
}

fn shared_findings(home: &Home) -> Option<Vec<String>> {
    Some(serde_json::from_slice(&fs::read(findings_file(home)).ok()?).unwrap_or_default())
}

/// What SQLite finds wrong with a database.
pub fn findings(db: &Connection, thorough: bool) -> Result<Vec<String>> {
    let mut found = vec![];
    let scan = db.pragma_query(None, if thorough { "integrity_check" } else { "quick_check" }, |row| {
        found.extend(
            row.get::<_, String>(0)?.lines().filter(|line| *line != "ok" && !line.starts_with("***")).map(String::from),
        );
        Ok(())
    });
    match scan.map_err(Failure::from) {
        Err(failure) if failure.is(STORE_CORRUPT) => found.push(failure.message.clone()),
        outcome => outcome?,
    }
    Ok(found)
}

impl Health {
    pub fn new(home: Home) -> Self {
        let state = State { integrity: Integrity::Unchecked("the check has not finished".into()), checking: false };
        Self { home, state: watch::Sender::new(state), checked_before_damage: AtomicU64::new(0) }
    }

    pub fn current(&self) -> Integrity {
        self.state.borrow().integrity.clone()
    }

    pub fn start(&self, shared: &Arc<Shared>, when: CheckWhen) {
        if !self.state.send_if_modified(|state| !std::mem::replace(&mut state.checking, true)) {
            return;
        }
        let shared = shared.clone();
        std::thread::spawn(move || {
            let integrity = match shared.health.check(&shared, when) {
                Ok(integrity) => integrity,
                Err(failure) if failure.is(STORE_CORRUPT) => shared.health.share(vec![failure.message.clone()]),
                Err(failure) if failure.is(WRITER_BUSY) => Integrity::Busy,
                Err(failure) => Integrity::Unchecked(failure.message.clone()),
            };
            shared.health.state.send_replace(State { integrity, checking: false });
        });
    }

    /// Returns once a check has ended, starting one if the last could not run.
    pub async fn await_verdict(&self, shared: &Arc<Shared>) {
        let (settled, checking) = {
            let state = self.state.borrow();
            (matches!(state.integrity, Integrity::Ok { .. } | Integrity::Corrupt(_)), state.checking)
        };
        if settled && !checking {
            return;
        }
        if !settled {
            self.start(shared, CheckWhen::IfStale);
        }
        let _ = self.state.subscribe().wait_for(|state| !state.checking).await;
    }

    fn check(&self, shared: &Shared, when: CheckWhen) -> Result<Integrity> {
        let asked_at = clock::now();
        shared.pool.prepare()?;
        let path = self.home.database();
        let is_small = fs::metadata(&path).is_ok_and(|metadata| metadata.len() <= SMALL_STORE_BYTES);
        let good_since = if when == CheckWhen::Always || (when == CheckWhen::IfCheap && is_small) {
            asked_at
        } else {
            asked_at - RECENT
        };
        let standing_verdict = || match shared_findings(&self.home) {
            Some(found) => (when == CheckWhen::IfStale).then_some(Integrity::Corrupt(found)),
            None => last_clean_check(&self.home)
                // One from the future says nothing: the clock has been set back since.
                .filter(|at| *at > good_since && *at <= clock::now())
                .map(|checked_at| Integrity::Ok { checked_at }),
        };
        if let Some(verdict) = standing_verdict() {
            return Ok(verdict);
        }
        // One process scans, and those that waited for it take its verdict.
        let _turn = self.home.lock_file("check").and_then(|lock| lock.wait());
        if let Some(verdict) = standing_verdict() {
            return Ok(verdict);
        }
        let found = shared.pool.with_new_reader(|db| findings(db, is_small || when == CheckWhen::Always))?;
        if !found.is_empty() {
            return Ok(self.share(found));
        }
        if let Err(failure) = record_clean(&self.home) {
            tracing::debug!("the clean check is not recorded: {failure}");
        }
        Ok(Integrity::Ok { checked_at: clock::now() })
    }

    fn share(&self, found: Vec<String>) -> Integrity {
        self.checked_before_damage.store(last_clean_check(&self.home).unwrap_or(0), Ordering::Release);
        tracing::error!(findings = ?found.first(), "the store is damaged");
        if let Err(failure) =
            write_atomically(&findings_file(&self.home), serde_json::json!(found).to_string().as_bytes())
        {
            tracing::warn!("other processes are not told of the damage: {failure}");
        }
        Integrity::Corrupt(found)
    }

    /// Closes the gate on damage that a query met, and returns the refusal.
    pub fn record_damage(&self, found: Vec<String>) -> Failure {
        if let Err(known) = self.require_sound() {
            return known;
        }
        let refusal = self.refusal(&found);
        let integrity = self.share(found);
        self.state.send_modify(|state| state.integrity = integrity);
        refusal
    }

    /// Takes on another process's finding of damage, or its restore.
    pub fn follow_verdicts(&self) {
        let was_corrupt = matches!(self.state.borrow().integrity, Integrity::Corrupt(_));
        let integrity = match (shared_findings(&self.home), was_corrupt) {
            (Some(found), false) => Integrity::Corrupt(found),
            // The finding may never have reached the disk, so only a later clean check clears it.
            (None, true) => {
                match last_clean_check(&self.home)
                    .filter(|at| *at != self.checked_before_damage.load(Ordering::Acquire))
                {
                    Some(checked_at) => Integrity::Ok { checked_at },
                    None => return,
                }
            }
            _ => return,
        };
        self.state.send_modify(|state| state.integrity = integrity);
    }

    pub fn require_sound(&self) -> Result {
        match &self.state.borrow().integrity {
            Integrity::Corrupt(found) => Err(self.refusal(found)),
            _ => Ok(()),
        }
    }

    fn refusal(&self, found: &[String]) -> Failure {
        let path = self.home.database();
        Failure::new(
            STORE_CORRUPT,
            format!("The store {} is damaged: {}.", path.display(), found.first().map_or("see `docket doctor`", String::as_str)),
            "Tell the human: `docket doctor` lists backups, and `docket restore FILE` or `docket repair` puts it right. Then call reconnect.",
        )
        .with("store", path.to_string_lossy())
        .with("errors", &found[..found.len().min(FINDINGS_SHOWN)])
        .with("error_count", found.len())
    }
}
