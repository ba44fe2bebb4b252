//! Systems other than Linux, which cannot answer these questions.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::{Fault, Mount};

pub fn socket_is_ours(_local: SocketAddr, _remote: SocketAddr) -> Option<bool> {
    None
}

pub fn write_lock_holder(_shared_memory: &Path) -> Option<u32> {
    None
}

pub fn command_of(_pid: u32) -> Option<String> {
    None
}

pub fn birth_of(_pid: u32) -> Option<String> {
    None
}

pub fn variable_of(_pid: u32, _name: &str) -> Option<String> {
    None
}

pub fn lineage(_pid: u32) -> Vec<u32> {
    vec![]
}

pub fn family(_roots: &[u32]) -> Vec<u32> {
    vec![]
}

pub fn socket_holder(_local: SocketAddr, _remote: SocketAddr, _pids: &[u32]) -> Option<u32> {
    None
}

pub fn processes() -> Vec<u32> {
    vec![]
}

pub fn hides_its_files(_pid: u32) -> bool {
    false
}

pub const CONFINEMENT_CURE: &str = "Set the command with --no-sandbox, to run it with all your rights.";

pub fn confined(
    _mounts: &[(PathBuf, Mount)],
    _directory: &Path,
    _variables: &BTreeMap<String, String>,
    _network: bool,
) -> Result<tokio::process::Command, String> {
    Err("Docket can do that only on Linux".into())
}

pub fn confinement_fault(_log: &[u8]) -> Option<Fault<'_>> {
    None
}

pub fn is_root() -> bool {
    false
}

pub fn accounts_home() -> Option<PathBuf> {
    None
}

pub fn bound_sockets() -> Vec<PathBuf> {
    vec![]
}
