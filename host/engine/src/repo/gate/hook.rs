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

/// The command line of the git that runs this hook, where the system shows it.
fn running_git() -> Option<String> {
    let is_git =
        |command: &String| command.split(' ').next().is_some_and(|program| Path::new(program).ends_with("git"));
    platform::lineage(std::process::id()).into_iter().filter_map(platform::command_of).find(is_git)
}

/// Whether a branch may be getting commits that its remote-tracking branch has not been told of.
pub(super) fn is_fetching() -> bool {
    env::var("GIT_REFLOG_ACTION").is_ok_and(|action| action.starts_with("pull"))
        || running_git().is_some_and(|command| command.split(' ').any(|word| word == "fetch"))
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

    /// Whether git made this index for one commit.
    pub(super) fn is_temporary(&self) -> bool {
        self.index.as_ref().is_some_and(|index| !index.ends_with("index"))
    }

    /// git does not say. An amend keeps the author's date, and Linux also shows git's arguments.
    pub(super) fn amends(&self, head: &Commit) -> bool {
        let Some(authored_at) = self.authored_at else { return false };
        let keeps_date = authored_at == head.authored_at;
        let Some(command) = running_git() else { return keeps_date };
        let has = |option: &str| command.split(' ').any(|word| word.split('=').next() == Some(option));
        match has("--amend") {
            true => keeps_date || has("--reset-author") || has("--date"),
            false => keeps_date && command.len() >= LONG_COMMAND,
        }
    }
}

/// A ref that git is about to change, here or on a remote.
#[derive(Clone)]
pub struct Move {
    /// In full, as in `refs/heads/main`.
    pub name: String,
    /// What it has now, which need not exist here.
    old: String,
    pub new: String,
}

impl Move {
    /// Names the commits that it gains.
    pub(super) fn revisions(&self) -> [String; 2] {
        [self.new.clone(), format!("^{}", self.old)]
    }
}

fn read_moves(lines: &str, hook: &str, read: impl Fn(&[&str]) -> Option<Option<Move>>) -> Result<Vec<Move>> {
    let read = |line: &str| {
        // What is pushed is named as the user typed it, which can be with spaces.
        read(&Vec::from_iter(line.trim_end().rsplitn(4, ' '))).ok_or_else(|| {
            let hint = format!("Pass on the {hook} hook's standard input unchanged.");
            Failure::invalid(format!("{} is not a line that git gives {hook}.", quoted(line)), hint)
        })
    };
    let mut moves: Vec<Move> = lines
        .lines()
        .filter(|line| !line.trim().is_empty())
        .filter_map(|line| read(line).transpose())
        .collect::<Result<_>>()?;
    moves.retain(|moved| !moved.new.bytes().all(|byte| byte == b'0'));
    Ok(moves)
}

/// Reads the lines that `pre-push` is given. Deletions and notes are left out.
pub fn pushed(lines: &str) -> Result<Vec<Move>> {
    read_moves(lines, "pre-push", |words| match *words {
        [old, name, new, source] if is_id(old) && is_id(new) => {
            let is_note = [name, source].iter().all(|name| name.starts_with("refs/notes/"));
            Some((!is_note).then(|| Move { name: name.into(), old: old.into(), new: new.into() }))
        }
        _ => None,
    })
}

/// Reads the lines that `reference-transaction` is given before it changes anything. Only branches count.
pub fn moved(lines: &str) -> Result<Vec<Move>> {
    read_moves(lines, "reference-transaction", |words| match *words {
        // git often gives no old value, so the branch is asked for its own.
        [name, new, old] => Some((name.starts_with("refs/heads/") && new != old).then(|| Move {
            name: name.into(),
            old: name.into(),
            new: new.trim_start_matches("ref:").into(),
        })),
        _ => None,
    })
}
