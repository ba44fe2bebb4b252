//! How Linux's processes are related, from /proc.

use std::collections::HashMap;
use std::fs;
use std::iter::successors;
use std::net::SocketAddr;

/// /proc is not read in one step, so parents could seem to form a ring.
const DEPTH: usize = 256;

struct Process {
    parent: u32,
    group: u32,
    /// In clock ticks since the machine started.
    started: u64,
}

/// None if it has ended, even if its parent has not noticed.
fn process(pid: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let (&[state, parent, group], started) = (fields.first_chunk()?, fields.get(19)?);
    (state != "Z").then_some(Process {
        parent: parent.parse().ok()?,
        group: group.parse().ok()?,
        started: started.parse().ok()?,
    })
}

/// Differs between two processes that have had one pid. None if there is no such process now.
pub fn birth_of(pid: u32) -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    Some(format!("{}/{}", boot.trim(), process(pid)?.started))
}

/// A variable as the process was given it.
pub fn variable_of(pid: u32, name: &str) -> Option<String> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut entries = environment.split(|byte| *byte == 0);
    let value = entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    String::from_utf8(value.into()).ok()
}

/// Each process is followed by its group's leader, which still tells where an orphan came from.
fn climb(pid: u32, links: impl Fn(u32) -> Option<(u32, u32)>) -> Vec<u32> {
    let steps = successors(links(pid).map(|next| (pid, next)), |&(_, (parent, _))| Some((parent, links(parent)?)));
    let mut line: Vec<_> = steps.take(DEPTH).flat_map(|(pid, (_, group))| [pid, group]).collect();
    line.dedup();
    line
}

/// A process and those that it comes from, nearest first.
pub fn lineage(pid: u32) -> Vec<u32> {
    climb(pid, |pid| process(pid).map(|process| (process.parent, process.group)))
}

pub fn processes() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Whether a living process keeps this user from seeing what it has open.
pub fn hides_its_files(pid: u32) -> bool {
    fs::read_dir(format!("/proc/{pid}/fd")).is_err() && process(pid).is_some()
}

/// The living processes that have one of `roots` in their lineage.
pub fn family(roots: &[u32]) -> Vec<u32> {
    let pids = processes().into_iter();
    let links: HashMap<u32, _> =
        pids.filter_map(|pid| process(pid).map(|process| (pid, (process.parent, process.group)))).collect();
    let is_kin = |pid: &u32| climb(*pid, |pid| links.get(&pid).copied()).iter().any(|pid| roots.contains(pid));
    links.keys().copied().filter(is_kin).collect()
}

/// The one of `pids` that has open the TCP socket with these two ends.
pub fn socket_holder(local: SocketAddr, remote: SocketAddr, pids: &[u32]) -> Option<u32> {
    let (_, inode) = super::linux::socket_owner_and_inode(local, remote)?;
    let socket = format!("socket:[{inode}]");
    pids.iter().copied().find(|pid| {
        let mut files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        files.any(|file| fs::read_link(file.path()).is_ok_and(|target| target.as_os_str() == socket.as_str()))
    })
}
