//! Telling a job's processes from the user's own, so that Docket takes no call from them.
//!
//! The mark names the home, as a project's tests may run a Docket of their own. A process can drop it from its
//! children's variables, so those of its ancestors count too.

use std::ffi::OsString;
use std::net::SocketAddr;

use crate::base::digest;
use crate::base::failure::Result;
use crate::base::home::{Home, LockFile};
use crate::base::platform;

const MARK: &str = "DOCKET_JOB";
const LOCK: &str = "jobs";

fn name_of(home: &Home) -> String {
    let path = platform::canonical(home.path()).unwrap_or_else(|_| home.path().into());
    digest::short(path.as_os_str().as_encoded_bytes())
}

pub(super) fn mark(home: &Home) -> (OsString, OsString) {
    (MARK.into(), name_of(home).into())
}

/// While this is held, servers look at where each new connection comes from. It blocks.
pub(super) fn announce(home: &Home) -> Result<LockFile> {
    home.lock_file(LOCK)?.wait_shared()
}

fn is_marked(pid: u32, name: &str) -> bool {
    platform::variable_of(pid, MARK).is_some_and(|value| value == name)
}

/// Whether this process descends from one of the home's jobs.
pub fn is_in_job(home: &Home) -> bool {
    let name = name_of(home);
    std::env::var(MARK).is_ok_and(|value| value == name)
        || platform::lineage(std::process::id()).into_iter().any(|pid| is_marked(pid, &name))
}

/// Whether the client's end of a connection from this user may be a job's. It blocks.
pub fn is_jobs_socket(home: &Home, client: SocketAddr, server: SocketAddr) -> bool {
    let is_quiet = || home.lock_file(LOCK).and_then(|lock| lock.try_take()).unwrap_or(false);
    if home.join("locks").join(LOCK).exists() && !is_quiet() {
        let (name, everyone) = (name_of(home), platform::processes());
        let jobs = platform::family(&Vec::from_iter(everyone.iter().copied().filter(|pid| is_marked(*pid, &name))));
        // If a job hides its files, the connection must be shown to be another's.
        let may_hide_it = || jobs.iter().any(|pid| platform::hides_its_files(*pid));
        let others = || Vec::from_iter(everyone.iter().copied().filter(|pid| !jobs.contains(pid)));
        let is_held_by = |pids: &[u32]| platform::socket_holder(client, server, pids).is_some();
        if is_held_by(&jobs) || (may_hide_it() && !is_held_by(&others())) {
            return true;
        }
    }
    // One that has hung up can no longer be traced.
    platform::socket_is_ours(client, server) != Some(true)
}
