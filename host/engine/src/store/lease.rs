//! The writer lease: an OS lock that keeps other processes from writing while one holds it.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::base::failure::{Failure, Result, WRITER_BUSY};
use crate::base::home::{Home, LockFile, write_atomically};
use crate::base::{limits, platform};

const LOCK: &str = "writer";
const NOTE: &str = "locks/writer.json";

/// Other processes hold the lock for an instant to see whether it is free.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Default, Serialize, Deserialize)]
pub struct LeaseHolder {
    pub pid: Option<u32>,
    pub command: Option<String>,
}

pub struct Lease {
    home: Home,
    held: OnceLock<LockFile>,
    probe: Mutex<Option<LockFile>>,
}

impl Lease {
    pub fn new(home: Home) -> Self {
        Self { home, held: OnceLock::new(), probe: Mutex::new(None) }
    }

    pub fn take(&self) -> Result {
        if self.held.get().is_some() {
            return Ok(());
        }
        let (lock, start) = (self.home.lock_file(LOCK)?, Instant::now());
        while !lock.try_take()? {
            if start.elapsed() > PATIENCE {
                self.require_free()?;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        let command = std::env::args_os().map(|part| part.to_string_lossy().into_owned()).collect::<Vec<_>>().join(" ");
        let holder = LeaseHolder { pid: Some(std::process::id()), command: Some(command) };
        write_atomically(&self.home.join(NOTE), serde_json::json!(holder).to_string().as_bytes())?;
        self.held.get_or_init(|| lock);
        Ok(())
    }

    pub fn foreign_holder(&self) -> Result<Option<LeaseHolder>> {
        if self.held.get().is_some() {
            return Ok(None);
        }
        let mut probe = self.probe.lock();
        let lock = match probe.take() {
            Some(lock) => lock,
            None => self.home.lock_file(LOCK)?,
        };
        let is_held = probe.insert(lock).is_held()?;
        let note = || serde_json::from_slice(&std::fs::read(self.home.join(NOTE)).ok()?).ok();
        Ok(is_held.then(|| note().unwrap_or_default()))
    }

    pub fn require_free(&self) -> Result {
        self.foreign_holder()?.map_or(Ok(()), |holder| Err(self.refusal("holds the writer lease", holder)))
    }

    pub fn write_lock_holder(&self) -> Option<u32> {
        platform::write_lock_holder(&self.home.join("docket.db-shm"))
    }

    /// The refusal for a write that outlasted its wait for SQLite's lock.
    pub fn timed_out(&self) -> Failure {
        self.require_free().err().unwrap_or_else(|| {
            let pid = self.write_lock_holder();
            let held = format!("has held the write lock for over {} s", limits::WRITE_LOCK_WAIT.as_secs());
            self.refusal(&held, LeaseHolder { pid, command: pid.and_then(platform::command_of) })
        })
    }

    fn refusal(&self, what: &str, LeaseHolder { pid, command }: LeaseHolder) -> Failure {
        let who = match (pid, &command) {
            (Some(pid), Some(command)) => format!("Process {pid} ({command})"),
            _ => "Another process".into(),
        };
        let hint = "Reads still work. Try again when that process has finished; nothing needs a restart.";
        Failure::new(WRITER_BUSY, format!("{who} {what}, so nothing was written."), hint)
            .with("store", self.home.database().to_string_lossy())
            .with("pid", pid)
            .with("command", command)
    }
}
