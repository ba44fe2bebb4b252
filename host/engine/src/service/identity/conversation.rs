//! Which seat each conversation had, so that it is the same agent in whichever process it goes on.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::seat::{SeatHolder, SeatNumber};
use crate::base::failure::{Failure, Result};
use crate::base::home::{Home, remove_if_present, write_atomically};
use crate::base::{digest, limits};

const NOTES: &str = "conversations";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Past {
    pub seat: Option<SeatNumber>,
    pub predecessors: Vec<String>,
    pub since: u64,
}

/// A thread is one agent on every server. An id from the environment is also that of the reviewer subagent.
fn path(home: &Home, conversation: &str, holder: &SeatHolder) -> PathBuf {
    let role = if holder.is_thread { "" } else { &holder.role };
    home.join(NOTES).join(digest::short(format!("{conversation}\0{role}")))
}

fn any_author() -> SeatHolder {
    SeatHolder { role: "*".into(), ..SeatHolder::default() }
}

fn read(path: &Path) -> Option<Past> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

impl Past {
    pub fn of(home: &Home, conversation: Option<&str>, holder: &SeatHolder) -> Option<Self> {
        read(&path(home, conversation?, holder))
    }

    pub fn keep(&self, home: &Home, conversation: &str, holder: &SeatHolder) -> Result {
        home.directory(NOTES)?;
        write_atomically(&path(home, conversation, holder), &serde_json::to_vec(self).map_err(Failure::internal)?)
    }

    /// What a conversation has called tools as, in any role but the reviewer's.
    pub fn as_author(home: &Home, conversation: &str) -> Self {
        Self::of(home, Some(conversation), &any_author()).unwrap_or_default()
    }

    pub fn keep_as_author(&self, home: &Home, conversation: &str) -> Result {
        self.keep(home, conversation, &any_author())
    }

    /// All that it may have acted as.
    pub fn ids(self) -> impl Iterator<Item = String> {
        self.predecessors.into_iter().chain(self.seat.map(|seat| seat.id()))
    }

    pub fn old(home: &Home) -> Vec<PathBuf> {
        home.older_than(limits::UNUSED_KEPT_FOR, NOTES, "")
    }

    /// A conversation is remembered for as long as it may be the author of something open.
    pub fn forget_unless_at_work(note: &Path, at_work: &HashSet<String>) -> Result {
        let is_at_work = read(note).unwrap_or_default().ids().any(|id| at_work.contains(&id));
        if is_at_work { Ok(()) } else { remove_if_present(note) }
    }
}
