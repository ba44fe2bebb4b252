//! One repository's files in a workspace: the project's own, or a submodule's.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files;
use super::listing::Listing;
use super::slot::{INDEXES, INNER_GIT, OBJECTS, TREE};
use super::source::{Source, missing_commit};
use crate::base::digest;
use crate::base::failure::{At, Result};
use crate::base::home::remove_if_present;
use crate::repo::capture::PATCH;
use crate::repo::git::Git;
use crate::repo::trial::within;

/// The user's own would leave files out, trust stale ones, or have git enter a submodule.
const SETTINGS: [&str; 9] = [
    "core.sparseCheckout=false",
    "index.sparse=false",
    "index.skipHash=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "submodule.recurse=false",
];

/// Removing a stray link or `.gitignore` can show more that is wrong.
const ROUNDS: usize = 4;

#[derive(Clone)]
pub struct Mirror {
    pub source: Arc<Source>,
    slot: PathBuf,
    /// Its path in the project with a slash at the end, or empty.
    prefix: String,
    pub directory: PathBuf,
}

/// A pattern for just this path.
pub fn pattern_for(path: &str) -> String {
    let escaped = path.chars().flat_map(|letter| r"\*?[ ".contains(letter).then_some('\\').into_iter().chain([letter]));
    std::iter::once('/').chain(escaped).collect()
}

impl Mirror {
    pub fn top(source: Source, slot: &Path) -> Self {
        Self { source: source.into(), slot: slot.into(), prefix: String::new(), directory: slot.join(TREE) }
    }

    pub fn index(&self) -> PathBuf {
        self.slot.join(INDEXES).join(digest::short(&self.prefix))
    }

    /// Where a command's own git may write.
    pub fn inner_git(&self) -> PathBuf {
        self.slot.join(INNER_GIT).join(digest::short(&self.prefix))
    }

    pub fn objects(&self) -> Vec<PathBuf> {
        self.source.objects.iter().cloned().chain(self.prefix.is_empty().then(|| self.slot.join(OBJECTS))).collect()
    }

    pub fn git<'a>(&self) -> Git<'a> {
        let git = Git::at(&self.slot)
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .env("GIT_DIR", &self.source.git_directory)
            .env("GIT_WORK_TREE", &self.directory)
            .env("GIT_INDEX_FILE", self.index())
            .with_objects_of(&self.slot.join(OBJECTS), &self.source.objects);
        self.source.filters_at_home(git).args(["-C"]).args([&self.directory])
    }

    pub async fn tree_of(&self, commit: &str, diff: &[u8]) -> Result<String> {
        if diff.is_empty() {
            return self
                .git()
                .args(["rev-parse", "--verify", "--end-of-options", &format!("{commit}^{{tree}}")])
                .text()
                .await;
        }
        // The next holder clears this directory, should this one be killed.
        let scratch = tempfile::tempdir_in(self.slot.join(OBJECTS)).at(&self.slot)?;
        let git = || self.git().args(["-c", "index.skipHash=true"]).env("GIT_INDEX_FILE", scratch.path().join("index"));
        git().args(["read-tree", "--end-of-options", commit]).run().await?;
        git().args(["apply", "--cached", "--whitespace=nowarn", "--no-ignore-whitespace"]).input(diff).run().await?;
        git().args(["write-tree", "--missing-ok"]).text().await
    }

    /// A commit of `tree`, for a command's git to stand on.
    pub async fn commit(&self, tree: &str, parent: Option<String>) -> Result<String> {
        let git = || {
            let git = self.git().args(["-c", "user.name=Docket", "-c", "user.email=docket@localhost"]);
            git.args(["commit-tree", "--no-gpg-sign", "-m", "The revision under review", tree])
        };
        match git().args(parent.iter().flat_map(|parent| ["-p", parent])).text().await {
            Err(_) if parent.is_some() => git().text().await,
            made => made,
        }
    }

    /// `spared` are untracked paths that are to stay.
    pub async fn lay_out(&self, tree: &str, spared: &[String]) -> Result<Listing> {
        let (record, mut listing) = (self.index().with_extension("attributes"), Listing::default());
        for _ in 0..ROUNDS {
            let git = if self.index().exists() { self.git() } else { self.git().patiently() };
            git.args(["read-tree", "--reset", "-u", "--end-of-options", tree]).run().await?;
            let spared = spared.iter().map(|path| format!("--exclude={}", pattern_for(path)));
            let cleaning = self.git().args(["clean", "-ffd"]).args(spared).unbounded().run();
            let strays;
            (listing, strays) = tokio::try_join!(Listing::read(self.git()), cleaning)?;
            let earlier = fs::read_to_string(&record).ok();
            if earlier.as_ref() != Some(&listing.attributes) {
                fs::write(&record, &listing.attributes).at(&record)?;
                // Filters and line ends may now differ, for files that have not changed.
                if earlier.is_some() {
                    remove_if_present(&self.index())?;
                    continue;
                }
            }
            if strays.is_empty() {
                break;
            }
        }
        Ok(listing)
    }

    /// None if the user has not initialised it, and then its directory is left empty.
    pub async fn submodule(&self, path: &str, commit: &str) -> Result<Option<Self>> {
        let Some(directory) = within(&self.directory, path) else { return Ok(None) };
        let source = self.source.submodule(path).await?;
        if source.is_none() || !files::is_directory(&directory) {
            files::remove(&directory).await?;
            fs::create_dir_all(&directory).at(&directory)?;
        }
        let Some((_, source)) = source else { return Ok(None) };
        let prefix = format!("{}{path}/", self.prefix);
        let mirror = Self { source: source.into(), slot: self.slot.clone(), prefix, directory };
        match mirror.git().args(["cat-file", "-e", commit]).attempt().await? {
            Ok(_) => Ok(Some(mirror)),
            Err(_) => Err(missing_commit(mirror.prefix.trim_end_matches('/'), commit)),
        }
    }

    /// What is neither tracked nor ignored, with zero bytes between.
    pub async fn untracked(&self) -> Result<Vec<u8>> {
        let options = ["ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory"];
        self.git().args(options).unbounded().run().await
    }

    pub async fn changes(&self) -> Result<Vec<u8>> {
        let is_in_place = within(&self.slot, &format!("{TREE}/{}", self.prefix.trim_end_matches('/')))
            .is_some_and(|_| files::is_directory(&self.directory));
        if !is_in_place {
            return Ok(format!("The directory {} was removed.\n", self.prefix).into());
        }
        let git = || self.git().args(["diff-files", "--ignore-submodules=all"]);
        let prefixes = [format!("--src-prefix=a/{}", self.prefix), format!("--dst-prefix=b/{}", self.prefix)];
        match git().args(PATCH).args(prefixes).run().await {
            Err(failure) if failure.is("too_large") => git().args(["--stat", "--stat-count=100"]).run().await,
            diff => diff,
        }
    }
}
