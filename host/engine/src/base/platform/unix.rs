use std::fs::{self, DirBuilder, Metadata, Permissions};
use std::io;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group, test_kill_process_group};
use tokio::signal::unix::{SignalKind, signal};

use super::Ending;

pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn make_private(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o600))
}

pub fn open_to_owner(directory: &Path) -> io::Result<()> {
    fs::set_permissions(directory, Permissions::from_mode(0o700))
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

/// For whoever may read it.
pub fn make_executable(path: &Path) -> io::Result<()> {
    let mode = fs::metadata(path)?.mode();
    fs::set_permissions(path, Permissions::from_mode(mode | (mode & 0o444) >> 2))
}

pub fn parent_process() -> Option<u32> {
    Some(std::os::unix::process::parent_id())
}

/// Changes when a path comes to name another file.
pub fn file_identity(metadata: &Metadata) -> u64 {
    metadata.ino()
}

/// Unlike the time of modification, a program cannot set this back.
pub fn changed_at(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

pub fn sync_directory(path: &Path) -> io::Result<()> {
    fs::File::open(path)?.sync_all()
}

pub fn canonical(path: &Path) -> io::Result<std::path::PathBuf> {
    path.canonicalize()
}

/// Every parked wait holds a socket, and the usual soft limit is 1,024.
pub fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(if cfg!(target_os = "macos") { 10_240 } else { 65_536 });
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

/// Listens for the signals that ask a process to stop. The future ends at the first.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

pub fn lead_own_group(command: &mut tokio::process::Command) {
    command.process_group(0);
}

/// Never 1, which as a group means every process.
fn pid(number: u32) -> Option<Pid> {
    i32::try_from(number).ok().filter(|number| *number > 1).and_then(Pid::from_raw)
}

/// Signals the group that `leader` began, and those of `kin` that have left it.
pub fn end_group(leader: u32, kin: &[u32], ending: Ending) {
    let Some(leader) = pid(leader) else { return };
    let signal = match ending {
        Ending::Ask => Signal::TERM,
        Ending::Force => Signal::KILL,
    };
    let _ = kill_process_group(leader, signal);
    for stray in kin.iter().filter_map(|number| pid(*number)).filter(|stray| getpgid(Some(*stray)) != Ok(leader)) {
        let _ = kill_process(stray, signal);
    }
}

pub fn group_is_alive(leader: u32) -> bool {
    // The dead stay in their group until they are reaped, which a container's init may never do.
    pid(leader).is_some_and(|leader| test_kill_process_group(leader).is_ok())
        && (cfg!(not(target_os = "linux")) || !super::family(&[leader]).is_empty())
}

/// A process that kills a group once its handle is dropped or this process dies. Kill it to let the group go.
pub fn tether(leader: u32) -> Option<(tokio::process::Child, io::PipeWriter)> {
    let (reader, writer) = io::pipe().ok()?;
    let mut command = tokio::process::Command::new("/bin/sh");
    command.args(["-c", "read -r _; kill -s KILL -- \"-$0\"", &pid(leader)?.as_raw_nonzero().to_string()]).env_clear();
    command.process_group(0).stdin(reader).stdout(Stdio::null()).stderr(Stdio::null());
    Some((command.spawn().ok()?, writer))
}

pub fn ending_signal(status: ExitStatus) -> i32 {
    status.signal().unwrap_or_default()
}

/// The process's terminal, wherever its output goes.
pub const TERMINAL: &str = "/dev/tty";
