//! What agents print. A full log becomes `NAME.log.1`, in place of the last.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, PipeWriter, Read, Write};
use std::path::{Path, PathBuf};

use tokio::sync::oneshot;

use crate::base::failure::{At, Failure, Result};
use crate::base::home::{Home, remove_if_present};
use crate::base::{clock, limits};
use crate::store::Agent;

pub fn path(home: &Home, agent: &Agent) -> PathBuf {
    home.logs().join(format!("{}.log", agent.name))
}

fn older(path: &Path) -> PathBuf {
    path.with_extension("log.1")
}

fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|log| log.len() as usize + bytes.len() > limits::AGENT_LOG_BYTES) {
        fs::rename(path, older(path))?;
    }
    File::options().create(true).append(true).open(path)?.write_all(bytes)
}

/// A pipe into the agent's log, and word of when its last writer has closed it.
pub(super) fn open(home: &Home, agent: &Agent) -> Result<(PipeWriter, oneshot::Receiver<()>)> {
    home.directory(home.logs())?;
    let path = path(home, agent);
    append(&path, &[]).at(&path)?;
    let ((mut reader, writer), (finish, finished)) = (io::pipe().at(&path)?, oneshot::channel());
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = reader.read(&mut buffer) {
            // A full disk costs the log, and must not block the agent.
            let _ = append(&path, &buffer[..length]);
        }
        finish.send(())
    });
    Ok((writer, finished))
}

pub fn remove_log(home: &Home, agent: &Agent) -> Result {
    let path = path(home, agent);
    remove_if_present(&older(&path)).and(remove_if_present(&path))
}

/// Removes the logs of agents that the store no longer has. A recent one may be of an agent newer than `known`.
pub fn remove_logs_except(home: &Home, known: &HashSet<String>) -> Result {
    let is_orphan = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.trim_end_matches(".1").strip_suffix(".log").is_some_and(|agent| !known.contains(agent))
    };
    home.older_than(clock::HOUR, "logs", "").iter().filter(is_orphan).try_for_each(|path| remove_if_present(path))
}

/// The last `lines` lines. This blocks.
pub fn tail(home: &Home, agent: &Agent, lines: usize) -> Result<String> {
    let read = |path: &Path| match fs::read(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Failure::file(path, &error)),
        bytes => Ok(bytes.unwrap_or_default()),
    };
    fn from_last(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
        bytes.split_inclusive(|byte| *byte == b'\n').rev()
    }
    let path = path(home, agent);
    let mut bytes = read(&path)?;
    if from_last(&bytes).nth(lines).is_none() {
        bytes = [read(&older(&path))?, bytes].concat();
    }
    let length: usize = from_last(&bytes).take(lines).map(<[u8]>::len).sum();
    Ok(String::from_utf8_lossy(&bytes[bytes.len() - length..]).into_owned())
}
