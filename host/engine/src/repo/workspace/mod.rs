//! Warm trees for commands to run in, each holding exactly one revision at a time.
//!
//! A command can write anything in its tree. So the host's git keeps its index and its objects beside the tree, takes
//! its settings from the user's repository, and is never left to find a repository by itself.

mod files;
mod includes;
mod inner_git;
pub mod linked;
mod listing;
mod mirror;
mod set_up;
mod slot;
mod source;
mod typed;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::listing::Listing;
use self::mirror::Mirror;
use self::slot::Slot;
pub use self::slot::{remove_all, remove_unused};
use self::source::Source;
use super::trial::within;
use crate::base::failure::{At, Failure, Result};
use crate::base::home::{Home, remove_if_present, write_atomically};
use crate::base::platform;
use crate::base::process::{Confinement, End, Finished, Job};
pub use crate::model::SetUp;

/// The stamp of the set-up that last succeeded here.
const SET_UP: &str = "set-up";
/// The files that set-up made and git does not ignore.
const SET_UP_LEFT: &str = "set-up-left";
const INCLUDED: &str = "included";
/// Where a project's installed packages usually are.
const INSTALLED: [&str; 3] = [".venv", "venv", "node_modules"];

/// Each is a mount, which takes time.
const OTHER_WORKTREES: usize = 64;

/// What a confined command may do beyond writing its tree.
#[derive(Default)]
pub struct Allowances {
    pub network: bool,
    pub write: Vec<PathBuf>,
}

/// What the tree holds now.
#[derive(Clone)]
struct Laid {
    tree: String,
    listing: Listing,
    submodules: Vec<Mirror>,
}

/// One tree, held until this is dropped.
pub struct Workspace {
    home: Home,
    slot: Slot,
    top: Mirror,
    /// For each tree that `tree_of` gave, its base and whether it differs from that.
    bases: Mutex<HashMap<String, (String, bool)>>,
    laid: Mutex<Option<Laid>>,
}

impl Workspace {
    /// Waits for a free one. `repository` is the user's checkout, at whose path confined commands see the tree.
    pub async fn take(home: &Home, repository: &Path) -> Result<Self> {
        let source = Source::at(repository).await?;
        let slot = Slot::take(home, &source.checkout).await?;
        let top = Mirror::top(source, slot.path());
        Ok(Self { home: home.clone(), slot, top, bases: Mutex::default(), laid: Mutex::default() })
    }

    /// The id of `commit`'s tree with `diff` applied. Only this workspace can lay it out.
    pub async fn tree_of(&self, commit: &str, diff: &[u8]) -> Result<String> {
        let tree = self.top.tree_of(commit, diff).await.map_err(|failure| {
            let message = format!("The revision's tree cannot be made from its base {commit}: {}", failure.message);
            Failure::new("no_tree", message, "Revise it with from_git, on a commit that the project's repository has.")
        })?;
        // A repository with no commit has the empty tree for a base.
        if tree != commit {
            self.bases.lock().insert(tree.clone(), (commit.into(), !diff.is_empty()));
        }
        Ok(tree)
    }

    /// Makes the files exactly those of `tree`, touching only what differs. What git ignores stays.
    pub async fn lay_out(&self, tree: &str) -> Result {
        self.slot.begin()?;
        let laid = match self.try_lay_out(tree).await {
            // Nothing is half written, so the build output need not be lost.
            Err(failure) if failure.is("no_tree") => return self.slot.finish().and(Err(failure)),
            // A command may have left what git cannot remove.
            Err(_) => {
                self.slot.empty().await?;
                self.try_lay_out(tree).await
            }
            laid => laid,
        };
        *self.laid.lock() = Some(laid?);
        self.slot.finish()
    }

    async fn head_for(&self, tree: &str) -> Result<String> {
        let base = self.bases.lock().get(tree).cloned();
        match base {
            Some((commit, false)) => Ok(commit),
            base => self.top.commit(tree, base.map(|(parent, _)| parent)).await,
        }
    }

    async fn try_lay_out(&self, tree: &str) -> Result<Laid> {
        let (source, spared) = (&self.top.source, files::read_list(&self.slot.join(SET_UP_LEFT)));
        let (listing, head, refs, wanted) = tokio::try_join!(
            self.top.lay_out(tree, &spared),
            self.head_for(tree),
            source.refs(),
            includes::wanted(&source.checkout)
        )?;
        files::remove(&self.slot.join(slot::INNER_GIT)).await?;
        inner_git::make(&self.top, &head, &refs, &spared).await?;
        let mut laid = Laid { tree: tree.into(), listing: listing.clone(), submodules: vec![] };
        let mut pending = vec![(self.top.clone(), listing.submodules)];
        while let Some((parent, submodules)) = pending.pop() {
            for (path, commit) in submodules {
                let Some(mirror) = parent.submodule(&path, &commit).await? else { continue };
                let (listing, refs) = tokio::try_join!(mirror.lay_out(&commit, &[]), mirror.source.refs())?;
                inner_git::make(&mirror, &commit, &refs, &[]).await?;
                laid.listing.dependencies.push_str(&listing.dependencies);
                laid.submodules.push(mirror.clone());
                pending.push((mirror, listing.submodules));
            }
        }
        self.include(wanted).await?;
        Ok(laid)
    }

    /// Copies the files that are named now, and removes those that no longer are.
    async fn include(&self, wanted: Vec<String>) -> Result {
        let (record, tree) = (self.slot.join(INCLUDED), &self.top.directory);
        let mut named = files::read_list(&record);
        if named.is_empty() && wanted.is_empty() {
            return Ok(());
        }
        named.extend(wanted.iter().cloned());
        let ignored = includes::ignored(self.top.git(), tree, named).await?;
        let (wanted, dropped): (Vec<_>, Vec<_>) =
            ignored.into_iter().partition(|path| wanted.binary_search(path).is_ok());
        for path in dropped.iter().filter_map(|path| within(tree, path)) {
            files::remove(&path).await?;
        }
        write_atomically(&record, wanted.join("\0").as_bytes())?;
        includes::copy(&self.top.source.checkout, tree, wanted).await
    }

    fn laid(&self) -> Result<Laid> {
        self.laid.lock().clone().ok_or_else(|| Failure::internal("no tree is laid out"))
    }

    /// Runs the set-up command if it is due. If that does not succeed, it is due again.
    pub async fn set_up(&self, command: &SetUp, cancel: &CancellationToken) -> Result<Option<Finished>> {
        let (laid, record) = (self.laid()?, self.slot.join(SET_UP));
        let stamp = set_up::stamp(command, &laid.listing);
        if std::fs::read_to_string(&record).is_ok_and(|done| done == stamp) {
            return Ok(None);
        }
        remove_if_present(&record)?;
        // Where the user's packages were shown, an empty directory is left.
        for (_, own) in self.installed() {
            let _ = std::fs::remove_dir(own);
        }
        let job = set_up::job(command, &self.top.directory, self.confinement());
        let finished = crate::base::process::run(&self.home, job, cancel).await?;
        if matches!(finished.end, End::Exited(0)) {
            write_atomically(&self.slot.join(SET_UP_LEFT), &self.top.untracked().await?)?;
            // It may have rewritten a lock file.
            self.lay_out(&laid.tree).await?;
            std::fs::write(&record, stamp).at(&record)?;
        }
        Ok(Some(finished))
    }

    /// The user's directories of installed packages that the tree lacks, each with its place in the tree.
    fn installed(&self) -> Vec<(PathBuf, PathBuf)> {
        let packages = self.laid.lock().as_ref().map(|laid| laid.listing.packages.clone()).unwrap_or_default();
        let paths = packages.iter().flat_map(|package| INSTALLED.map(|name| format!("{package}{name}")));
        let places = |path: String| within(&self.top.source.checkout, &path).zip(within(&self.top.directory, &path));
        paths.filter_map(places).filter(|(users, own)| users.is_dir() && files::is_vacant(own)).collect()
    }

    /// Changes when the user installs or removes a package that a command may be using.
    pub fn packages_stamp(&self, environment: &[(String, String)]) -> Vec<Option<SystemTime>> {
        let named = environment.iter().filter(|(name, _)| name == "VIRTUAL_ENV").map(|(_, path)| PathBuf::from(path));
        let places = INSTALLED.iter().map(|name| self.top.source.checkout.join(name)).chain(named);
        let lists = |place: PathBuf| {
            let versions = std::fs::read_dir(place.join("lib")).into_iter().flatten().flatten();
            versions
                .map(|version| version.path().join("site-packages"))
                .chain([place.join(".package-lock.json"), place])
        };
        places.flat_map(lists).map(|path| path.metadata().and_then(|found| found.modified()).ok()).collect()
    }

    fn confinement(&self) -> Confinement {
        let (checkout, laid) = (&self.top.source.checkout, self.laid.lock());
        let mirrors = laid.iter().flat_map(|laid| &laid.submodules).chain([&self.top]);
        let (kept, readable) = mirrors.flat_map(Mirror::objects).partition(|objects| objects.starts_with(checkout));
        Confinement {
            own: vec![self.slot.join(slot::INNER_GIT)],
            readable,
            shown_at: Some(checkout.clone()),
            kept,
            cache: Some(self.slot.join("cache")),
            ..Confinement::default()
        }
    }

    /// A command to run in the tree. With no allowances it is not confined at all.
    pub fn job(
        &self,
        (command, environment): (Vec<String>, Vec<(String, String)>),
        timeout: Duration,
        allowances: Option<Allowances>,
    ) -> Job {
        let confinement = allowances.map(|Allowances { network, write }| {
            let mut confinement = Confinement { network, ..self.confinement() };
            confinement.writable.extend(write);
            confinement.lent.extend(self.installed().into_iter().map(|(users, _)| users));
            // An editable install may lead to any worktree, and must find the revision there too.
            let home = platform::canonical(self.home.path()).unwrap_or_default();
            let others = self.top.source.other_worktrees().into_iter().filter(|other| !other.starts_with(&home));
            confinement.also_at = others.take(OTHER_WORKTREES).collect();
            let packages = confinement.also_at.iter().flat_map(|other| INSTALLED.map(|name| other.join(name)));
            let is_in_use =
                |path: &PathBuf| environment.iter().any(|(_, value)| value.contains(&*path.to_string_lossy()));
            confinement.lent.extend(packages.filter(|path| path.is_dir() && is_in_use(path)));
            confinement
        });
        Job { command, directory: self.top.directory.clone(), timeout, environment, confinement }
    }

    /// What has been done to tracked files since they were laid out, as a diff.
    pub async fn changes(&self) -> Result<Vec<u8>> {
        self.slot.open_tree()?;
        let mut diff = self.top.changes().await?;
        for submodule in self.laid()?.submodules {
            diff.extend(submodule.changes().await?);
        }
        Ok(diff)
    }
}
