//! Systems other than Linux, which cannot answer these questions.

use std::net::SocketAddr;
use std::path::Path;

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
