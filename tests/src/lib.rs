//! Drives the real `docket` binary as its users do: over MCP, on the command line and beside git.
//!
//! Everything is synchronous, and anything unexpected panics with what was sent and what came back.

pub mod chaos;
mod client;
mod damage;
mod home;
pub mod http;
mod process;
mod repo;
mod server;
pub mod storage;

pub use client::{Client, LATEST_REVISION, SESSION_REVISION};
pub use damage::Damage;
pub use home::{Home, Run, binary, workspace};
pub use process::Process;
pub use repo::Repo;
pub use server::Server;

use std::time::{Duration, Instant};

/// How long anything may take before it counts as hung. It is no measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
