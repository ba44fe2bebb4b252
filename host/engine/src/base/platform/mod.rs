//! Everything that differs between operating systems.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::{command_of, socket_is_ours, write_lock_holder};

#[cfg(target_os = "linux")]
mod lineage;
#[cfg(target_os = "linux")]
pub use lineage::*;

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
pub use bubblewrap::*;

#[cfg(not(target_os = "linux"))]
mod other;
#[cfg(not(target_os = "linux"))]
pub use other::*;

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

#[derive(Clone, Copy)]
pub enum Ending {
    Ask,
    Force,
}

/// What a confined command finds at a path.
pub enum Mount {
    ReadOnly(std::path::PathBuf),
    /// Writes to it are discarded where the system can do that, and refused elsewhere.
    Lent(std::path::PathBuf),
    Writable(std::path::PathBuf),
    Link(std::path::PathBuf),
    /// A directory in memory, which ends with the command.
    Empty,
    Unreadable,
}

/// Why a confined program never ran.
pub enum Fault<'a> {
    Program(&'a str),
    Confinement(&'a str),
}

/// On a machine with no browser nothing happens, and the caller has printed the link.
pub fn open_in_browser(url: &str) {
    use std::process::{Command, Stdio};
    let opener = if cfg!(windows) {
        "explorer"
    } else if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    };
    let _ = Command::new(opener).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}
