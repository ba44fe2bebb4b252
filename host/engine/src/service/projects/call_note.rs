//! What a client's hook tells the server about the call that follows it.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::digest;
use crate::base::failure::{At, Failure, Result};
use crate::base::home::Home;

/// It is kept under the call's own id, since subagents in several worktrees share one connection.
#[derive(Serialize, Deserialize)]
pub struct CallNote {
    pub directory: PathBuf,
    pub conversation: Option<String>,
    pub is_subagents: bool,
}

impl CallNote {
    pub const DIRECTORY: &str = "calls";

    pub fn leave(&self, home: &Home, call: &str) -> Result {
        let path = home.directory(Self::DIRECTORY)?.join(digest::short(call));
        fs::write(&path, serde_json::to_vec(self).map_err(Failure::internal)?).at(&path)
    }

    pub fn take(home: &Home, call: &str) -> Option<Self> {
        let path = home.join(Self::DIRECTORY).join(digest::short(call));
        let note = fs::read(&path).ok()?;
        // What is left is tidied away.
        let _ = fs::remove_file(&path);
        serde_json::from_slice(&note).ok()
    }
}
