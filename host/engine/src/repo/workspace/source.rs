//! The user's checkout, or one of its submodules: where objects and settings come from.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::failure::{At, Failure, Result};
use crate::base::platform;
use crate::repo::git::{Git, names};
use crate::repo::trial::within;

const SETTINGS: &str = r"^(filter\..*\.(clean|smudge|process)|submodule\..*\.(url|active)|core\.(autocrlf|eol|filemode|symlinks|ignorecase))$";

pub struct Source {
    pub checkout: PathBuf,
    pub git_directory: PathBuf,
    /// What its linked worktrees share.
    pub common: PathBuf,
    pub object_format: String,
    /// Its own first.
    pub objects: Vec<PathBuf>,
    pub settings: BTreeMap<String, String>,
}

async fn settings(git: Git<'_>, pattern: &str) -> Result<BTreeMap<String, String>> {
    let listed = git.args(["-z", "--get-regexp", pattern]).also_accepting(1).run().await?;
    Ok(names(&listed).filter_map(|it| it.split_once('\n').map(|(key, value)| (key.into(), value.into()))).collect())
}

/// An object directory and those that it borrows from.
fn with_alternates(own: PathBuf) -> Vec<PathBuf> {
    let (mut all, mut next) = (vec![own], 0);
    while let Some(objects) = all.get(next).cloned() {
        let listed = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
        for borrowed in listed.lines().filter_map(|line| platform::canonical(&objects.join(line)).ok()) {
            if !all.contains(&borrowed) {
                all.push(borrowed);
            }
        }
        next += 1;
    }
    all
}

impl Source {
    pub async fn at(checkout: &Path) -> Result<Self> {
        let checkout = platform::canonical(checkout).at(checkout)?;
        let places = Git::at(&checkout).args(["rev-parse", "--git-dir", "--git-common-dir", "--show-object-format"]);
        let (places, settings) =
            tokio::try_join!(places.text(), settings(Git::at(&checkout).args(["config"]), SETTINGS))?;
        let [own, common, object_format] = places.lines().collect::<Vec<_>>()[..] else {
            return Err(Failure::internal("git did not say where the repository is"));
        };
        let place = |path: PathBuf| platform::canonical(&path).at(&path);
        let (git_directory, common) = (place(checkout.join(own))?, place(checkout.join(common))?);
        let objects = with_alternates(place(common.join("objects"))?);
        Ok(Self { checkout, git_directory, common, object_format: object_format.into(), objects, settings })
    }

    /// The repository's linked worktrees that lie apart from this checkout, the newest first.
    pub fn other_worktrees(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        let read = |entry: fs::DirEntry| {
            let link = entry.path().join(fs::read_to_string(entry.path().join("gitdir")).ok()?.trim_end_matches('\n'));
            Some((entry.metadata().ok()?.modified().ok()?, platform::canonical(&link).ok()?.parent()?.to_owned()))
        };
        let mut all: Vec<_> = entries.filter_map(read).collect();
        all.sort_by(|one, other| other.cmp(one));
        let is_apart = |path: &PathBuf| !path.starts_with(&self.checkout) && !self.checkout.starts_with(path);
        all.into_iter().map(|(_, path)| path).filter(is_apart).collect()
    }

    /// Branches and tags, as `packed-refs` has them.
    pub async fn refs(&self) -> Result<Vec<u8>> {
        let git = Git::at(&self.checkout).args(["for-each-ref", "--format=%(objectname) %(refname)"]);
        git.args(["refs/heads", "refs/remotes", "refs/tags"]).unbounded().run().await
    }

    /// The submodule at `path` with its name, if the user has initialised it. No other repository in the checkout
    /// counts: its settings are not the user's.
    pub async fn submodule(&self, path: &str) -> Result<Option<(String, Self)>> {
        let is_there = |checkout: &PathBuf| !checkout.is_symlink() && checkout.join(".git").exists();
        let Some(checkout) = within(&self.checkout, path).filter(is_there) else { return Ok(None) };
        let declared = Git::at(&self.checkout).args(["config", "--file", ".gitmodules"]);
        let declared = settings(declared, r"^submodule\..*\.path$").await?;
        let at_path = declared.iter().filter(|(_, declared)| *declared == path);
        let mut named = at_path.filter_map(|(key, _)| key.strip_prefix("submodule.")?.strip_suffix(".path"));
        let is_initialised = |name: &&str| {
            within(&self.common, name).is_some()
                && ["url", "active"].iter().any(|key| self.settings.contains_key(&format!("submodule.{name}.{key}")))
        };
        let Some(name) = named.find(is_initialised) else { return Ok(None) };
        let mut source = Self::at(&checkout).await?;
        // Each linked worktree has its own clone of a submodule, and an author may have moved it there.
        let worktrees = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        for git_directory in worktrees.map(|entry| entry.path()).chain([self.common.clone()]) {
            let objects = git_directory.join("modules").join(name).join("objects");
            if objects.is_dir() && !source.objects.contains(&objects) {
                source.objects.push(objects);
            }
        }
        Ok(Some((name.into(), source)))
    }

    /// Makes each filter run in the user's checkout, as it does for them. In a revision's tree it would find that
    /// revision's scripts, modules and settings.
    pub fn filters_at_home<'a>(&self, mut git: Git<'a>) -> Git<'a> {
        for (key, command) in self.settings.iter().filter(|(key, it)| key.starts_with("filter.") && !it.is_empty()) {
            // git-lfs takes a file's size from the one of that name where it runs.
            let place = if key.starts_with("filter.lfs.") { "$GIT_DIR" } else { "$DOCKET_CHECKOUT" };
            let going_home = format!(
                "cd \"{place}\" || exit; GIT_WORK_TREE=$DOCKET_CHECKOUT; \
                 unset GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES"
            );
            git = git.args(["-c", &format!("{key}={going_home}; {command}")]);
        }
        git.env("DOCKET_CHECKOUT", &self.checkout)
    }
}

pub fn missing_commit(path: &str, commit: &str) -> Failure {
    Failure::new(
        "no_tree",
        format!("The submodule {path} is at {commit}, which the project's checkout does not have."),
        format!("Run `git -C {path} fetch` there."),
    )
}
