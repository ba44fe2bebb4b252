//! A worker's own worktree and branch.

use std::path::{Path, PathBuf};

use tokio::sync::Mutex;

use super::WORKER;
use crate::base::failure::{At, Failure, Result};
use crate::base::home::Home;
use crate::base::platform;
use crate::repo::Git;
use crate::store::Project;

/// git can trip over a worktree that another git is halfway through adding or removing.
static TURN: Mutex<()> = Mutex::const_new(());

pub(super) fn path(home: &Home, name: &str) -> Result<PathBuf> {
    let worktrees = home.directory("worktrees")?;
    Ok(platform::canonical(&worktrees).at(&worktrees)?.join(name))
}

fn branch(name: &str) -> String {
    format!("docket/{name}")
}

/// The repository that a project's workers start from.
pub async fn repository(project: &Project) -> Result<&Path> {
    match project.directory.as_deref().filter(|directory| directory.is_dir()) {
        Some(directory) if Git::at(directory).args(["rev-parse", "--verify", "HEAD"]).attempt().await?.is_ok() => {
            Ok(directory)
        }
        _ => Err(Failure::new(
            "no_repository",
            format!(
                "A worker needs a worktree, and the project {} is not a git repository with a commit.",
                project.name
            ),
            "Run this in the repository, after its first commit.",
        )),
    }
}

pub(super) async fn add(project: &Project, name: &str, tree: &Path) -> Result {
    let (repository, _turn) = (repository(project).await?, TURN.lock().await);
    let add = Git::at(repository).args(["worktree", "add", "--quiet", "--no-track", "-b", &branch(name)]);
    add.args([tree]).args(["HEAD"]).run().await.map(drop)
}

async fn unsaved_work(repository: &Path, name: &str, tree: &Path) -> Result<Option<&'static str>> {
    let status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
    if !Git::at(tree).args(status).run().await?.is_empty() {
        return Ok(Some("it has uncommitted work"));
    }
    let head = Git::at(tree).args(["rev-parse", "HEAD"]).text().await?;
    let own = ["rev-list", "--max-count=1", "--ignore-missing", &head, &format!("refs/heads/{}", branch(name))];
    // Other workers' branches are about to go too.
    let lasting = ["--not", "HEAD", &format!("--exclude={}-*", branch(WORKER)), "--branches", "--tags", "--remotes"];
    let only_here = Git::at(repository).args(own).args(lasting).args(["--"]).run().await?;
    Ok((!only_here.is_empty()).then_some("it has commits that no other branch has"))
}

async fn try_remove(project: &Project, name: &str, tree: &Path) -> Result<Option<&'static str>> {
    let (repository, _turn) = (repository(project).await?, TURN.lock().await);
    let unsaved = unsaved_work(repository, name, tree).await?;
    if unsaved.is_none() {
        Git::at(repository).args(["worktree", "remove"]).args([tree]).run().await?;
        Git::at(repository).args(["update-ref", "-d", &format!("refs/heads/{}", branch(name))]).run().await?;
    }
    Ok(unsaved)
}

/// Removes the worktree and its branch if that loses nothing. Otherwise it says why they are kept.
pub(super) async fn remove(project: &Project, name: &str, tree: &Path) -> Option<String> {
    if !tree.exists() {
        return None;
    }
    match try_remove(project, name, tree).await {
        Ok(unsaved) => unsaved.map(String::from),
        Err(failure) => Some(failure.message.clone()),
    }
}
