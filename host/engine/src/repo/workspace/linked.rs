//! Giving a linked worktree of the user's repository what a check's tree has.

use std::fs;
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::listing::Listing;
use super::source::{Source, missing_commit};
use super::{files, includes, set_up};
use crate::base::failure::{At, Result};
use crate::base::home::{Home, remove_if_present};
use crate::base::platform;
use crate::base::process::{self, Confinement, End, Finished};
use crate::model::SetUp;
use crate::repo::git::Git;
use crate::repo::trial::within;

/// git-crypt looks for its keys in each worktree's own git directory.
const KEYS: &str = "git-crypt";
const SET_UP: &str = "docket-set-up";

/// A worktree that is ready but for its set-up.
pub struct Prepared {
    own: Source,
    listing: Listing,
    /// Each submodule's path, with the `.git` file that it has if it is checked out.
    submodules: Vec<(String, Option<Vec<u8>>)>,
}

fn share_keys(users: &Source, git_directory: &Path) -> Result {
    let link = git_directory.join(KEYS);
    match [&users.git_directory, &users.common].map(|place| place.join(KEYS)).into_iter().find(|keys| keys.is_dir()) {
        Some(keys) if !link.exists() => platform::symlink(keys, &link).at(&link),
        _ => Ok(()),
    }
}

/// Writes the files of a worktree that was added with `--no-checkout`.
pub async fn check_out(repository: &Path, tree: &Path) -> Result {
    let (users, own) = tokio::try_join!(Source::at(repository), Source::at(tree))?;
    share_keys(&users, &own.git_directory)?;
    Git::at(tree).args(["reset", "--quiet", "--hard", "--no-recurse-submodules"]).patiently().run().await.map(drop)
}

/// Clones the user's own copy, which needs no network and has commits that were never pushed.
async fn clone(users: &Source, git_directory: &Path, directory: &Path) -> Result {
    files::remove(git_directory).await?;
    let parent = git_directory.parent().unwrap_or(git_directory);
    fs::create_dir_all(parent).at(parent)?;
    let options = ["clone", "--quiet", "--no-checkout", "--origin=origin", "--separate-git-dir"];
    let git = Git::at(&users.checkout).args(["-c", "protocol.file.allow=always"]).args(options);
    git.args([git_directory, &users.checkout, directory]).patiently().run().await?;
    share_keys(users, git_directory)?;
    if let Ok(url) = Git::at(&users.checkout).args(["config", "remote.origin.url"]).text().await {
        Git::at(directory).args(["config", "remote.origin.url", &url]).run().await?;
    }
    let mut settings: Vec<_> = users.settings.clone().into_iter().collect();
    settings.push(("lfs.storage".into(), users.common.join("lfs").to_string_lossy().into()));
    for (key, value) in settings {
        Git::at(directory).args(["config", "--", &key, &value]).run().await?;
    }
    Ok(())
}

async fn move_submodule(users: &Source, directory: &Path, path: &str, commit: &str) -> Result {
    let has_commit =
        async || Git::at(directory).args(["cat-file", "-e", commit]).attempt().await.map(|ran| ran.is_ok());
    if !has_commit().await? {
        let git = Git::at(directory).args(["-c", "protocol.file.allow=always", "fetch", "--quiet", "--no-tags"]);
        let _ = git.args([&users.checkout]).args([commit]).attempt().await?;
        if !has_commit().await? {
            return Err(missing_commit(path, commit));
        }
    }
    let options = ["checkout", "--quiet", "--detach", "--no-recurse-submodules", commit, "--"];
    Git::at(directory).args(options).patiently().run().await.map(drop)
}

/// Brings the submodules to the commits that `tree` names, and copies the files in `.worktreeinclude`.
pub async fn prepare(repository: &Path, tree: &Path) -> Result<Prepared> {
    let (users, own, listing, wanted) = tokio::try_join!(
        Source::at(repository),
        Source::at(tree),
        Listing::read(Git::at(tree)),
        includes::wanted(repository)
    )?;
    includes::copy(repository, tree, includes::ignored(Git::at(tree), tree, wanted).await?).await?;
    let mut prepared = Prepared { own, listing, submodules: vec![] };
    for (path, commit) in prepared.listing.submodules.clone() {
        let Some(directory) = within(tree, &path).filter(|it| files::is_directory(it)) else { continue };
        if let Some((name, users)) = users.submodule(&path).await? {
            if files::is_vacant(&directory) {
                clone(&users, &prepared.own.git_directory.join("modules").join(name), &directory).await?;
            }
            move_submodule(&users, &directory, &path, &commit).await?;
            let inner = Box::pin(prepare(&users.checkout, &directory)).await?;
            prepared.listing.dependencies.push_str(&inner.listing.dependencies);
            prepared.submodules.extend(inner.submodules.into_iter().map(|(it, link)| (format!("{path}/{it}"), link)));
        }
        if !directory.join(".git").is_dir() {
            prepared.submodules.push((path, fs::read(directory.join(".git")).ok()));
        }
    }
    Ok(prepared)
}

impl Prepared {
    /// Runs the set-up command if it is due, and undoes what that did to tracked files. The tree must have no work in it.
    pub async fn set_up(&self, home: &Home, command: &SetUp, cancel: &CancellationToken) -> Result<Option<Finished>> {
        let (tree, record) = (&self.own.checkout, self.own.git_directory.join(SET_UP));
        let stamp = set_up::stamp(command, &self.listing);
        if fs::read_to_string(&record).is_ok_and(|done| done == stamp) {
            return Ok(None);
        }
        remove_if_present(&record)?;
        let confinement = Confinement {
            readable: self.own.objects.iter().chain([&self.own.common]).cloned().collect(),
            shown_at: Some(tree.clone()),
            kept: vec![tree.join(".git")],
            ..Confinement::default()
        };
        let finished = process::run(home, set_up::job(command, tree, confinement), cancel).await;
        self.restore_links().await?;
        Git::at(tree).args(["reset", "--quiet", "--hard", "--no-recurse-submodules"]).run().await?;
        if matches!(&finished, Ok(Finished { end: End::Exited(0), .. })) {
            fs::write(&record, stamp).at(&record)?;
        }
        finished.map(Some)
    }

    /// git obeys the settings of whatever repository it finds in a submodule's directory.
    async fn restore_links(&self) -> Result {
        for (path, link) in &self.submodules {
            let Some(directory) = within(&self.own.checkout, path).filter(|it| files::is_directory(it)) else {
                continue;
            };
            let file = directory.join(".git");
            files::remove(&file).await?;
            link.as_ref().map_or(Ok(()), |link| fs::write(&file, link).at(&file))?;
        }
        Ok(())
    }
}

/// Whether a submodule of `tree` has commits that would go with it.
pub async fn has_own_submodule_commits(repository: &Path, tree: &Path) -> Result<bool> {
    let mut pending: Vec<(PathBuf, PathBuf)> = vec![(repository.into(), tree.into())];
    while let Some((users, own)) = pending.pop() {
        for (path, _) in Listing::read(Git::at(&own)).await?.submodules {
            let (users, own) = (users.join(&path), own.join(&path));
            if !own.join(".git").exists() {
                continue;
            }
            let unpushed = ["rev-list", "--all", "--reflog", "--not", "--remotes", "--tags"];
            let unpushed = Git::at(&own).args(unpushed).unbounded().run().await?;
            if !unpushed.is_empty() {
                let known =
                    Git::at(&users).args(["cat-file", "--batch-check"]).input(&unpushed).unbounded().text().await;
                if !known.is_ok_and(|known| !known.contains("missing")) {
                    return Ok(true);
                }
            }
            pending.push((users, own));
        }
    }
    Ok(false)
}

/// Removes a worktree in any state, without running git in it.
pub async fn discard(repository: &Path, tree: &Path) -> Result {
    let record =
        Source::at(repository).await?.common.join("worktrees").join(tree.file_name().unwrap_or(tree.as_os_str()));
    let named = fs::read_to_string(record.join("gitdir")).unwrap_or_default();
    let named = record.join(named.trim_end());
    let is_ours =
        named == record || !named.exists() || platform::canonical(&named).is_ok_and(|it| it.starts_with(tree));
    if tree.file_name().is_some() && is_ours {
        files::remove(&record).await?;
    }
    files::remove(tree).await
}
