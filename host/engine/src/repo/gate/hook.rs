//! What git tells a hook.

use std::env;
use std::path::{Path, PathBuf};

use super::repository::Commit;
use crate::base::failure::{Failure, Result, quoted};
use crate::base::platform;

/// `platform::command_of` may have cut a command line that is this long.
const LONG_COMMAND: usize = 290;

fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The commit that git is about to make.
#[derive(Clone, Default)]
pub struct Staging {
    /// `git commit -a` and `git commit PATH` commit a temporary index.
    pub index: Option<PathBuf>,
    /// `pre-merge-commit` runs before MERGE_HEAD is written.
    pub merging: Vec<String>,
    authored_at: Option<u64>,
}

impl Staging {
    pub fn from_environment() -> Self {
        let merged =
            |name: std::ffi::OsString| Some(name.to_str()?.strip_prefix("GITHEAD_").filter(|id| is_id(id))?.into());
        Self {
            index: env::var_os("GIT_INDEX_FILE").and_then(|index| std::path::absolute(index).ok()),
            merging: env::vars_os().filter_map(|(name, _)| merged(name)).collect(),
            authored_at: env::var("GIT_AUTHOR_DATE")
                .ok()
                .and_then(|date| date.strip_prefix('@')?.split(' ').next()?.parse().ok()),
        }
    }

    /// git does not say. An amend keeps the author's date, and Linux also shows git's arguments.
    pub fn amends(&self, head: &Commit) -> bool {
        let Some(authored_at) = self.authored_at else { return false };
        let keeps_date = authored_at == head.authored_at;
        let is_git =
            |command: &String| command.split(' ').next().is_some_and(|program| Path::new(program).ends_with("git"));
        let Some(command) =
            platform::lineage(std::process::id()).into_iter().filter_map(platform::command_of).find(is_git)
        else {
            return keeps_date;
        };
        let has = |option: &str| command.split(' ').any(|word| word.split('=').next() == Some(option));
        match has("--amend") {
            true => keeps_date || has("--reset-author") || has("--date"),
            false => keeps_date && command.len() >= LONG_COMMAND,
        }
    }
}

/// Reads the lines that `pre-push` is given, as the revisions that would be sent.
pub fn pushed(lines: &str) -> Result<Vec<String>> {
    let mut revisions = vec![];
    for line in lines.lines().filter(|line| !line.trim().is_empty()) {
        // What is pushed is named as the user typed it, which can be with spaces.
        let words: Vec<_> = line.trim_end().rsplitn(4, ' ').collect();
        match words[..] {
            [theirs, name, ours, _] if is_id(theirs) && is_id(ours) => {
                let is_deletion = ours.bytes().all(|byte| byte == b'0');
                if !is_deletion && !name.starts_with("refs/notes/") {
                    revisions.extend([ours.into(), format!("^{theirs}")]);
                }
            }
            _ => {
                let hint = "Pass on the pre-push hook's standard input unchanged.";
                return Err(Failure::invalid(format!("{} is not a line from git push.", quoted(line)), hint));
            }
        }
    }
    Ok(revisions)
}
