//! A worker's own worktree and branch.

use std::path::{Path, PathBuf};

use tokio::sync::Mutex;

use super::{TICK, WORKER};
use crate::base::failure::{At, Failure, Result};
use crate::base::home::Home;
use crate::base::platform;
use crate::repo::Git;
use crate::repo::workspace::linked;
use crate::store::Project;

/// git can trip over a worktree that another git is halfway through adding or removing.
static TURN: Mutex<()> = Mutex::const_new(());

const DISCARD_TRIES: usize = 25;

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

/// Returns the repository.
pub(super) async fn add<'p>(project: &'p Project, name: &str, tree: &Path) -> Result<&'p Path> {
    let (repository, turn) = (repository(project).await?, TURN.lock().await);
    let add = ["worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", &branch(name)];
    Git::at(repository).args(add).args([tree]).args(["HEAD"]).run().await?;
    drop(turn);
    linked::check_out(repository, tree).await.map(|()| repository)
}

async fn remove_branch(repository: &Path, name: &str) -> Result {
    Git::at(repository).args(["update-ref", "-d", &format!("refs/heads/{}", branch(name))]).run().await.map(drop)
}

/// Removes whatever was made for an agent that never ran. If it cannot, it says why.
pub(super) async fn discard(project: &Project, name: &str, tree: &Path) -> Option<String> {
    let (repository, _turn) = (repository(project).await.ok()?, TURN.lock().await);
    let mut removed = linked::discard(repository, tree).await;
    // A git whose server was killed may still be writing files.
    for _ in 0..DISCARD_TRIES {
        if removed.is_err() {
            tokio::time::sleep(TICK).await;
            removed = linked::discard(repository, tree).await;
        }
    }
    removed.and(remove_branch(repository, name).await).err().map(|failure| failure.message.clone())
}

async fn unsaved_work(repository: &Path, name: &str, tree: &Path) -> Result<Option<&'static str>> {
    let status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
    if !Git::at(tree).args(status).run().await?.is_empty() {
        return Ok(Some("it has uncommitted work"));
    }
    if linked::has_own_submodule_commits(repository, tree).await? {
        return Ok(Some("a submodule has commits that yours lacks"));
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
        // git asks for force whenever there are submodules.
        Git::at(repository).args(["worktree", "remove", "--force"]).args([tree]).run().await?;
        remove_branch(repository, name).await?;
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
