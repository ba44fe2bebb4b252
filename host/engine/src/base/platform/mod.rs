//! Everything that differs between operating systems.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::{command_of, socket_is_ours, write_lock_holder};

#[cfg(target_os = "linux")]
mod lineage;
#[cfg(target_os = "linux")]
pub use lineage::*;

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
