//! Confining a command on Linux.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tokio::process::Command;

use super::{Fault, Mount};

pub const CONFINEMENT_CURE: &str =
    "Install bubblewrap and allow it user namespaces, or set the command with --no-sandbox.";

/// That takes bubblewrap 0.11, and a kernel and a file system that allow it.
fn can_overlay(program: &Path, source: &Path) -> bool {
    static KNOWN: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());
    *KNOWN.lock().entry(source.into()).or_insert_with(|| {
        let mut trial = std::process::Command::new(program);
        trial.env_clear().args(["--unshare-user-try", "--ro-bind", "/", "/", "--overlay-src"]).arg(source);
        trial.arg("--tmp-overlay").arg(source).args(["/bin/sh", "-c", ":"]);
        trial.output().is_ok_and(|output| output.status.success())
    })
}

/// A command that lacks only the program and its arguments. It dies with the thread that spawns it.
pub fn confined(
    mounts: &[(PathBuf, Mount)],
    directory: &Path,
    variables: &BTreeMap<String, String>,
    network: bool,
) -> Result<Command, String> {
    // A client may give this process a shorter PATH than the one that the command was set with.
    let given = variables.get("PATH").map(Into::into);
    let paths = [std::env::var_os("PATH"), given];
    let mut candidates =
        paths.iter().flatten().flat_map(std::env::split_paths).map(|directory| directory.join("bwrap"));
    let program = candidates.find(|path| path.is_absolute() && path.is_file()).ok_or("bwrap is not on the PATH")?;
    let mut command = Command::new(&program);
    // Root would keep its capabilities, and with them could undo the mounts.
    command.env_clear().args(["--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent"]);
    command.args(network.then_some("--share-net"));
    for (place, mount) in mounts {
        match mount {
            Mount::Lent(source) if can_overlay(&program, source) => {
                command.arg("--overlay-src").arg(source).arg("--tmp-overlay")
            }
            Mount::ReadOnly(source) | Mount::Lent(source) => command.arg("--ro-bind").arg(source),
            Mount::Writable(source) => command.arg("--bind").arg(source),
            Mount::Link(target) => command.arg("--symlink").arg(target),
            Mount::Empty => command.arg("--tmpfs"),
            // A device cannot be opened on such a mount.
            Mount::Unreadable => command.args(["--ro-bind", "/dev/null"]),
        };
        command.arg(place);
        if place.parent().is_none() {
            command.args(["--dev", "/dev", "--proc", "/proc"]);
        }
    }
    for (name, value) in variables {
        // Anyone can read arguments, but these must not reach the loader of bwrap itself.
        if name.starts_with("LD_") {
            command.args(["--setenv", name, value]);
        } else {
            command.env(name, value);
        }
    }
    command.arg("--chdir").arg(directory).arg("--");
    Ok(command)
}

/// Why the program never ran, if that is all that a failed command printed.
pub fn confinement_fault(log: &[u8]) -> Option<Fault<'_>> {
    let cause = str::from_utf8(log.strip_prefix(b"bwrap: ")?).ok()?.trim_end();
    (!cause.contains('\n')).then(|| match cause.strip_prefix("execvp ").and_then(|rest| rest.rsplit_once(": ")) {
        Some((_, cause)) => Fault::Program(cause),
        None => Fault::Confinement(cause),
    })
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// The home that the system has on record for this user, whatever `HOME` says.
pub fn accounts_home() -> Option<PathBuf> {
    let (accounts, user) = (fs::read_to_string("/etc/passwd").ok()?, rustix::process::geteuid().as_raw().to_string());
    let account = accounts.lines().find(|account| account.split(':').nth(2) == Some(&user))?;
    // A service's account may name a directory of the system.
    account.split(':').nth(5).filter(|home| *home == "/root" || home.contains("/home/")).map(PathBuf::from)
}

/// The paths of the unix sockets that are in use.
pub fn bound_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut paths: Vec<_> = table.lines().filter_map(|row| Some(PathBuf::from(&row[row.find(" /")? + 1..]))).collect();
    paths.sort();
    paths.dedup();
    paths
}
