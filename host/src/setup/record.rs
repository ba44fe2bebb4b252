//! What init did to one file, kept in the home so that `--remove` can give back the very bytes.

use std::fs;
use std::path::{Path, PathBuf};

use docket_engine::base::digest;
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::home::{Home, remove_if_present, write_atomically};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// The file without init's part. None if there was no file.
    pub before: Option<String>,
    pub after: String,
    /// The directories that were made for it, deepest first.
    pub directories: Vec<PathBuf>,
    /// `after` is a committed file plus init's part, and nothing else.
    pub is_generated: bool,
}

fn name(file: &Path) -> String {
    format!("{}.json", digest::short(file.as_os_str().as_encoded_bytes()))
}

impl Record {
    pub fn of(home: &Home, file: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(home.join("setup").join(name(file))).ok()?).ok()
    }

    pub fn save(&self, home: &Home, file: &Path) -> Result {
        let content = serde_json::to_vec(self).map_err(Failure::internal)?;
        write_atomically(&home.directory("setup")?.join(name(file)), &content)
    }

    pub fn forget(home: &Home, file: &Path) -> Result {
        remove_if_present(&home.join("setup").join(name(file)))
    }
}
