//! Making the work of the runner's agents add up. These write only to a runner's worktree and to
//! branches under `docket/`, until the human lands them.

use std::path::Path;

use super::git::{Git, names, scratch_directory};
use super::secrets;
use crate::base::failure::{Failure, Result};

/// Where a task's work began. Each worktree has its own.
const START: &str = "refs/worktree/docket-start";

/// Commits are Docket's own, so they need neither the user's identity nor a signing key.
fn committer(tree: &Path) -> Git<'static> {
    Git::at(tree).args(["-c", "user.name=Docket", "-c", "user.email=docket@localhost", "-c", "commit.gpgSign=false"])
}

async fn commit(tree: &Path, content: &str, parents: &[&str], message: &str) -> Result<String> {
    committer(tree)
        .args(["commit-tree", content])
        .args(parents.iter().flat_map(|parent| ["-p", parent]))
        .input(message.as_bytes())
        .text()
        .await
}

pub async fn resolve(tree: &Path, revision: &str) -> Result<String> {
    Git::at(tree).args(["rev-parse", "--verify", "--end-of-options", revision]).text().await
}

pub async fn is_ancestor(tree: &Path, ancestor: &str, of: &str) -> Result<bool> {
    Ok(Git::at(tree).args(["merge-base", "--is-ancestor", "--end-of-options", ancestor, of]).attempt().await?.is_ok())
}

pub struct Merged {
    pub commit: String,
    /// Files that have conflict markers in that commit.
    pub conflicts: Vec<String>,
}

/// Merges without touching any working tree or branch.
pub async fn merge(tree: &Path, ours: &str, theirs: &str, message: &str) -> Result<Merged> {
    for (older, newer) in [(theirs, ours), (ours, theirs)] {
        if is_ancestor(tree, older, newer).await? {
            return Ok(Merged { commit: newer.into(), conflicts: vec![] });
        }
    }
    let arguments = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
    let printed = Git::at(tree).args(arguments).also_accepting(1).run().await?;
    let mut printed = names(&printed);
    let content = printed.next().ok_or_else(|| {
        Failure::new("git_failed", format!("git cannot merge {theirs}."), "Check that the commit still exists.")
    })?;
    Ok(Merged { commit: commit(tree, &content, &[ours, theirs], message).await?, conflicts: printed.collect() })
}

pub async fn changed_paths(tree: &Path) -> Result<Vec<String>> {
    let status = Git::at(tree)
        .args(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"])
        .unbounded()
        .run()
        .await?;
    Ok(names(&status).filter_map(|entry| entry.get(3..).map(String::from)).collect())
}

/// Puts what an earlier task left behind on a branch of its own, so the next starts clean.
async fn set_aside_leftovers(tree: &Path) -> Result {
    let paths: String = changed_paths(tree)
        .await?
        .iter()
        .filter(|path| !secrets::is_usually_secret(path))
        .flat_map(|path| [path, "\0"])
        .collect();
    if paths.is_empty() {
        return Ok(());
    }
    Git::at(tree)
        .args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
        .input(paths.as_bytes())
        .run()
        .await?;
    let content = Git::at(tree).args(["write-tree"]).text().await?;
    let saved = commit(tree, &content, &["HEAD"], "Work that no review covered").await?;
    Git::at(tree).args(["branch", &format!("docket/unsaved-{}", &saved[..8]), &saved]).run().await.map(drop)
}

/// Moves a runner's worktree to a new branch: the user's `head` with `dependencies` merged in.
/// Returns the files in conflict.
pub async fn start(tree: &Path, branch: &str, head: String, dependencies: &[(String, String)]) -> Result<Vec<String>> {
    let mut start = Merged { commit: head, conflicts: vec![] };
    for (task, commit) in dependencies {
        let merged = merge(tree, &start.commit, commit, &format!("Merge task {task}")).await?;
        start.commit = merged.commit;
        start.conflicts.extend(merged.conflicts);
    }
    set_aside_leftovers(tree).await?;
    Git::at(tree).args(["checkout", "--quiet", "--force", "-B", branch, &start.commit]).run().await?;
    Git::at(tree).args(["update-ref", START, &start.commit]).run().await?;
    Ok(start.conflicts)
}

pub struct Approved {
    pub review: String,
    pub diff: Vec<u8>,
    pub paths: Vec<String>,
}

/// A commit on the task's start that holds the approved diffs and nothing else.
pub async fn commit_approved(tree: &Path, approved: &[Approved], message: &str) -> Result<String> {
    let start = resolve(tree, START).await?;
    let scratch = scratch_directory()?;
    let git = || Git::at(tree).env("GIT_INDEX_FILE", scratch.path().join("index"));
    let apply =
        |diff| git().args(["apply", "--cached", "--whitespace=nowarn", "--no-ignore-whitespace"]).input(diff).attempt();
    git().args(["read-tree", &start]).run().await?;
    for Approved { review, diff, paths } in approved {
        if apply(diff).await?.is_ok() {
            continue;
        }
        // A later review of the whole worktree repeats the earlier ones, and replaces them.
        let paths = paths.join("\0");
        git()
            .args(["--literal-pathspecs", "reset", "--quiet", &start, "--pathspec-from-file=-", "--pathspec-file-nul"])
            .input(paths.as_bytes())
            .run()
            .await?;
        apply(diff).await?.map_err(|complaint| {
            let message = format!(
                "The approved review {review} does not apply to the commit that this task started from: {complaint}"
            );
            Failure::new(
                "diff_does_not_apply",
                message,
                format!("Commit your work, and revise that review with from_git \"{start}..HEAD\"."),
            )
        })?;
    }
    let content = git().args(["write-tree"]).text().await?;
    let commit = if content == resolve(tree, &format!("{start}^{{tree}}")).await? {
        start
    } else {
        commit(tree, &content, &[&start], message).await?
    };
    require_no_markers(tree, &commit).await?;
    Ok(commit)
}

/// The markers of Docket's own merges, which git labels with commit ids.
async fn require_no_markers(tree: &Path, commit: &str) -> Result {
    let search = ["grep", "-l", "-z", "-E", "^<{7} [0-9a-f]{40}", commit];
    let found = Git::at(tree).args(search).also_accepting(1).run().await?;
    let Some(file) = names(&found).next() else { return Ok(()) };
    let message =
        format!("{} still has conflict markers.", file.split_once(':').map_or(file.as_str(), |(_, path)| path));
    Err(Failure::new("merge_conflict", message, "Resolve them, and get that approved with create_review."))
}

/// Points the task's branch at its commit, keeping the files. Returns those that differ from it.
pub async fn finish(tree: &Path, commit: &str) -> Result<Vec<String>> {
    let head = resolve(tree, "HEAD").await?;
    if !is_ancestor(tree, &head, commit).await? {
        // The agent made commits of its own, which must stay reachable.
        Git::at(tree).args(["branch", "--force", &format!("docket/unsaved-{}", &head[..8]), &head]).run().await?;
    }
    Git::at(tree).args(["reset", "--quiet", "--mixed", commit]).run().await?;
    changed_paths(tree).await
}

/// Moves the user's branch forward. git refuses if that would overwrite uncommitted work.
pub async fn fast_forward(tree: &Path, commit: &str) -> Result {
    let moved =
        Git::at(tree).args(["merge", "--ff-only", "--quiet", "--no-overwrite-ignore", commit]).attempt().await?;
    moved.map(drop).map_err(|complaint| {
        Failure::new(
            "git_failed",
            format!("Nothing was landed: {complaint}"),
            "Commit or stash your changes, then run it again.",
        )
    })
}
