use std::fs::{self, Metadata};
use std::io;
use std::os::windows::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// git keeps a link as a plain file that holds its target.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    fs::write(link, target.as_ref().as_os_str().as_encoded_bytes())
}

/// A user's profile is private already, and what is made in it inherits that.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub fn make_private(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub fn open_to_owner(_directory: &Path) -> io::Result<()> {
    Ok(())
}

pub fn is_executable(_metadata: &Metadata) -> bool {
    true
}

pub fn make_executable(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub fn parent_process() -> Option<u32> {
    None
}

pub fn file_identity(metadata: &Metadata) -> u64 {
    metadata.creation_time()
}

pub fn changed_at(metadata: &Metadata) -> u64 {
    metadata.last_write_time()
}

pub fn sync_directory(_path: &Path) -> io::Result<()> {
    Ok(())
}

/// Without the `\\?\` prefix, which git does not take.
pub fn canonical(path: &Path) -> io::Result<PathBuf> {
    let path = path.canonicalize()?;
    let plain = path.to_str().and_then(|text| text.strip_prefix(r"\\?\")).filter(|text| !text.starts_with("UNC"));
    Ok(plain.map_or_else(|| path.clone(), PathBuf::from))
}

pub fn raise_open_file_limit() {}

pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}

pub fn lead_own_group(command: &mut tokio::process::Command) {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

/// A console program cannot be asked to end, so both endings force its whole tree.
pub fn end_group(leader: u32, _kin: &[u32], _ending: super::Ending) {
    let _ = std::process::Command::new("taskkill").args(["/T", "/F", "/PID", &leader.to_string()]).output();
}

pub fn group_is_alive(_leader: u32) -> bool {
    false
}

pub fn tether(_leader: u32) -> Option<(tokio::process::Child, io::PipeWriter)> {
    None
}

pub fn ending_signal(_status: std::process::ExitStatus) -> i32 {
    0
}

pub const TERMINAL: &str = "CONOUT$";
