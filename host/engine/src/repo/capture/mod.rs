//! Making the diff for an author who passes `from_git`.

mod new_files;
mod patch;
mod status;
mod worktree;

use std::collections::BTreeMap;
use std::path::Path;

pub(super) use patch::PATCH;
use status::Status;

use super::git::Git;
use crate::base::failure::{Failure, Result, quoted};

pub const OUTSIDE_PATHS: &str = "outside paths";
const NOT_STAGED: &str = "not staged";
const LINK_OUT: &str = "a link that points outside the repository; git add it to include it";

pub struct Captured {
    pub diff: Vec<u8>,
    /// What the diff applies to.
    pub commit: String,
    /// Changes that are not in the diff, by path, with the reason.
    pub left_out: BTreeMap<String, &'static str>,
}

fn names(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|name| !name.is_empty())
}

fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}

async fn find_commit(tree: &Path, revision: &str) -> Result<Option<String>> {
    let git =
        Git::at(tree).args(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]);
    match git.attempt().await? {
        Ok(id) => Ok(Some(text(id.trim_ascii()))),
        Err(complaint) if complaint.contains("not a git repository") || complaint.contains("dubious ownership") => {
            Err(Failure::new(
                "no_repository",
                format!("from_git cannot read {}: {complaint}", tree.display()),
                "Pass project as your repository's absolute path, or send the change as diff.",
            ))
        }
        Err(_) => Ok(None),
    }
}

async fn commit_or_empty_tree(tree: &Path, revision: &str) -> Result<String> {
    match find_commit(tree, revision).await? {
        Some(commit) => Ok(commit),
        None => Git::at(tree).args(["hash-object", "-t", "tree", "--stdin"]).text().await,
    }
}

async fn require_commit(tree: &Path, revision: &str) -> Result<String> {
    find_commit(tree, if revision.is_empty() { "HEAD" } else { revision }).await?.ok_or_else(|| {
        let hint = "from_git is staged, worktree, one commit such as HEAD, or a range such as main..HEAD.";
        Failure::invalid(format!("{} is not a commit in this repository.", quoted(revision)), hint)
    })
}

async fn range_ends(tree: &Path, range: &str) -> Result<(String, String)> {
    if let Some((from, to)) = range.split_once("...").or_else(|| range.split_once("..")) {
        let (from, to) = tokio::try_join!(require_commit(tree, from), require_commit(tree, to))?;
        // From where they part, or the diff would undo all that `from` has gained since.
        let fork = Git::at(tree).args(["merge-base", &from, &to]).also_accepting(1).text().await?;
        Ok((if fork.is_empty() { from } else { fork }, to))
    } else {
        let commit = require_commit(tree, range.trim_end_matches("^!")).await?;
        Ok((commit_or_empty_tree(tree, &format!("{commit}^")).await?, commit))
    }
}

async fn from_range(tree: &Path, range: &str, paths: &[String]) -> Result<Captured> {
    let (commit, to) = range_ends(tree, range).await?;
    let diff = patch::make(|| Git::at(tree).args(["diff-tree", "-r"]), &[&commit, &to], paths).await?;
    let mut left_out = BTreeMap::new();
    if !paths.is_empty() {
        let changed =
            Git::at(tree).args(["diff-tree", "-r", "-z", "--name-only", &commit, &to]).unbounded().run().await?;
        left_out.extend(names(&changed).map(|name| (text(name), OUTSIDE_PATHS)));
    }
    Ok(Captured { diff, commit, left_out })
}

async fn from_index(tree: &Path, paths: &[String]) -> Result<Captured> {
    let (commit, status) = tokio::try_join!(commit_or_empty_tree(tree, "HEAD"), Status::read(tree))?;
    let git = || Git::at(tree).args(["diff-index", "--cached", "--ita-invisible-in-index"]);
    let diff = patch::make(git, &[&commit], paths).await?;
    let untracked = status.untracked_names(tree, &[]).await?.into_iter().map(|path| (path, NOT_STAGED));
    let tracked = status.tracked.iter().map(|it| (it.path(), if it.is_staged() { OUTSIDE_PATHS } else { NOT_STAGED }));
    Ok(Captured { diff, commit, left_out: tracked.chain(untracked).collect() })
}

/// `source` is `staged`, `worktree`, a commit or a range.
pub async fn capture(tree: &Path, source: &str, paths: &[String]) -> Result<Captured> {
    match source.trim() {
        "staged" => from_index(tree, paths).await,
        "worktree" => worktree::capture(tree, paths).await,
        range => from_range(tree, range, paths).await,
    }
}

impl Captured {
    /// Takes a path off the list of what was left out, unless only its staged part is in the diff.
    pub fn note_taken(&mut self, path: &str) {
        if self.left_out.get(path).is_some_and(|reason| ![NOT_STAGED, LINK_OUT].contains(reason)) {
            self.left_out.remove(path);
        }
    }
}
