use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send, socket_with};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const REQUEST_BYTES: u32 = 72;

fn padded(address: IpAddr) -> [u8; 16] {
    let mut bytes = [0; 16];
    match address {
        IpAddr::V4(address) => bytes[..4].copy_from_slice(&address.octets()),
        IpAddr::V6(address) => bytes = address.octets(),
    }
    bytes
}

/// Whether the TCP socket with these two ends belongs to this user. None if the kernel has no answer.
pub fn socket_is_ours(local: SocketAddr, remote: SocketAddr) -> Option<bool> {
    // A socket that its owner has closed has no inode, and reads as root's.
    let (owner, inode) = socket_owner_and_inode(local, remote)?;
    Some(owner == rustix::process::geteuid().as_raw() && inode != 0)
}

/// This is one sock_diag(7) lookup; reading /proc/net/tcp would cost milliseconds per connection.
pub(super) fn socket_owner_and_inode(local: SocketAddr, remote: SocketAddr) -> Option<(u32, u32)> {
    let (local_ip, remote_ip) = (local.ip().to_canonical(), remote.ip().to_canonical());
    let family = if local_ip.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let ports = [local.port().to_be_bytes(), remote.port().to_be_bytes()].concat();
    let (request_flag, tcp, any_state, any_interface, no_cookie) = (1u16, 6, [0xff; 4], [0; 4], [0xff; 8]);
    let request = [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &request_flag.to_ne_bytes(),
        &[0; 8],
        &[family.as_raw() as u8, tcp, 0, 0],
        &any_state,
        &ports,
        &padded(local_ip),
        &padded(remote_ip),
        &any_interface,
        &no_cookie,
    ]
    .concat();
    let socket =
        socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG)).ok()?;
    send(&socket, &request, SendFlags::empty()).ok()?;
    let mut reply = [0; 512];
    recv(&socket, &mut reply, RecvFlags::DONTWAIT).ok()?;
    if reply[4..6] != SOCK_DIAG_BY_FAMILY.to_ne_bytes() || reply[20..24] != ports {
        return None;
    }
    let number_at = |offset: usize| reply[offset..].first_chunk().copied().map(u32::from_ne_bytes);
    number_at(80).zip(number_at(84))
}

/// The process that holds SQLite's write lock, which is byte 120 of the `-shm` file.
pub fn write_lock_holder(shared_memory: &Path) -> Option<u32> {
    let inode = format!(":{}", fs::metadata(shared_memory).ok()?.ino());
    fs::read_to_string("/proc/locks").ok()?.lines().find_map(|line| {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, _, _, "WRITE", pid, file, "120", _] if file.ends_with(&inode) => pid.parse().ok(),
            _ => None,
        }
    })
}

pub fn command_of(pid: u32) -> Option<String> {
    let arguments = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some(String::from_utf8_lossy(&arguments).replace('\0', " ").trim_end().chars().take(300).collect())
}
