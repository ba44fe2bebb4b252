//! Making the diff for an author who passes `from_git`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::git::{Git, scratch_directory};
use super::secrets;
use crate::base::failure::{At, Failure, Result, quoted};
use crate::base::limits;

/// Plumbing commands with these options ignore the user's diff settings.
const PATCH: [&str; 7] =
    ["--patch", "--find-renames", "--binary", "--full-index", "--no-ext-diff", "--no-textconv", "--no-color"];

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

const OUTSIDE_PATHS: &str = "outside paths";

async fn from_range(tree: &Path, range: &str, paths: &[String]) -> Result<Captured> {
    let (commit, to) = range_ends(tree, range).await?;
    let diff = Git::at(tree).args(["diff-tree", "-r"]).args(PATCH).args([&commit, &to, "--"]).args(paths).run().await?;
    let mut left_out = BTreeMap::new();
    if !paths.is_empty() {
        let changed =
            Git::at(tree).args(["diff-tree", "-r", "-z", "--name-only", &commit, &to]).unbounded().run().await?;
        left_out.extend(names(&changed).map(|name| (text(name), OUTSIDE_PATHS)));
    }
    Ok(Captured { diff, commit, left_out })
}

/// Each changed path, and whether it has changes that are not staged.
async fn uncommitted(tree: &Path) -> Result<Vec<(String, bool)>> {
    let status = Git::at(tree)
        .args(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"])
        .unbounded()
        .run()
        .await?;
    Ok(names(&status).filter_map(|entry| Some((text(entry.get(3..)?), entry[1] != b' '))).collect())
}

/// The reason for a path that is partly in the diff, so that it stays listed.
const NOT_STAGED: &str = "not staged";

async fn from_index(tree: &Path, paths: &[String]) -> Result<Captured> {
    let (commit, changed) = tokio::try_join!(commit_or_empty_tree(tree, "HEAD"), uncommitted(tree))?;
    let diff = Git::at(tree)
        .args(["diff-index", "--cached", "--ita-invisible-in-index"])
        .args(PATCH)
        .args([&commit, "--"])
        .args(paths)
        .run()
        .await?;
    let left_out =
        changed.into_iter().map(|(path, unstaged)| (path, if unstaged { NOT_STAGED } else { OUTSIDE_PATHS })).collect();
    Ok(Captured { diff, commit, left_out })
}

/// Copies the index with its time, by which git knows which entries it must not trust.
fn copy_index(index: &Path, copy: &Path) -> std::io::Result<()> {
    let Ok(metadata) = fs::metadata(index) else { return Ok(()) };
    fs::copy(index, copy)?;
    fs::File::options().write(true).open(copy)?.set_modified(metadata.modified()?)
}

async fn from_worktree(tree: &Path, paths: &[String]) -> Result<Captured> {
    let commit = commit_or_empty_tree(tree, "HEAD").await?;
    let (changed, untracked, locations) = tokio::try_join!(
        uncommitted(tree),
        Git::at(tree).args(["ls-files", "-z", "--others", "--exclude-standard", "--"]).args(paths).unbounded().run(),
        Git::at(tree).args(["rev-parse", "--git-path", "index", "--git-path", "objects"]).text(),
    )?;
    let reason = if paths.is_empty() { "same as in HEAD, or inside a submodule" } else { OUTSIDE_PATHS };
    let mut left_out: BTreeMap<_, _> = changed.into_iter().map(|(path, _)| (path, reason)).collect();
    let mut new_files = vec![];
    for name in names(&untracked) {
        let path = text(name);
        if secrets::is_usually_secret(&path) {
            left_out.insert(path, "usually holds secrets; git add it to include it");
        } else if path.ends_with('/') {
            left_out.insert(path, "a repository of its own");
        } else if fs::symlink_metadata(tree.join(&path))
            .is_ok_and(|metadata| metadata.len() > limits::DIFF_BYTES as u64)
        {
            return Err(Failure::too_large(
                format_args!("The new file {path}"),
                limits::DIFF_BYTES,
                "Ignore it in git, or narrow the change with paths.",
            ));
        } else {
            new_files.extend([name, b"\0"].concat());
        }
    }

    // New files join a copy of the index, and any objects go to a directory of our own.
    let scratch = scratch_directory()?;
    let (index, objects) =
        locations.split_once('\n').map(|(index, objects)| (tree.join(index), tree.join(objects))).unwrap_or_default();
    let copy = scratch.path().join("index");
    let destination = copy.clone();
    tokio::task::spawn_blocking(move || copy_index(&index, &destination).at(&index)).await??;
    let git = || Git::at(tree).env("GIT_INDEX_FILE", &copy).with_scratch_objects(scratch.path(), &objects);
    if !new_files.is_empty() {
        git()
            .args(["--literal-pathspecs", "add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul"])
            .input(&new_files)
            .run()
            .await?;
    }
    let diff = git()
        .args(["diff-index", "--ignore-submodules=dirty"])
        .args(PATCH)
        .args([&commit, "--"])
        .args(paths)
        .run()
        .await?;
    Ok(Captured { diff, commit, left_out })
}

/// `source` is `staged`, `worktree`, a commit or a range.
pub async fn capture(tree: &Path, source: &str, paths: &[String]) -> Result<Captured> {
    match source.trim() {
        "staged" => from_index(tree, paths).await,
        "worktree" => from_worktree(tree, paths).await,
        range => from_range(tree, range, paths).await,
    }
}

impl Captured {
    /// Takes a path off the list of what was left out, unless only part of it is in the diff.
    pub fn note_taken(&mut self, path: &str) {
        if self.left_out.get(path).is_some_and(|reason| *reason != NOT_STAGED) {
            self.left_out.remove(path);
        }
    }
}
