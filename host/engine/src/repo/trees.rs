//! A revision as a tree: its base commit with its diff applied.
//!
//! Only the files in question are laid out, so the cost follows the change and not the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::capture::PATCH;
use super::git::Git;
use super::scratch::Scratch;
use crate::base::failure::{Failure, Result};
use crate::base::limits;

/// With more paths than this, the whole commit is listed.
const PATHS_NAMED: usize = 100;

/// What a revision's tree is made from.
pub struct Recipe<'a> {
    pub commit: &'a str,
    pub diff: Vec<u8>,
    /// Every path that the diff touches.
    pub paths: BTreeSet<String>,
}

/// By path, a tree's entries as `git ls-tree` prints them.
type Entries = BTreeMap<String, Vec<u8>>;

async fn entries(git: Git<'_>, tree: &str, paths: &BTreeSet<String>) -> Result<Entries> {
    if paths.is_empty() {
        return Ok(Entries::new());
    }
    // A name that is not UTF-8 has lost its bytes, and can only be matched in a listing.
    let can_name = paths.len() <= PATHS_NAMED && !paths.iter().any(|path| path.contains(char::REPLACEMENT_CHARACTER));
    let git = git.args(["--literal-pathspecs", "ls-tree", "-r", "-z", "--end-of-options", tree]);
    let listed = git.args(paths.iter().filter(|_| can_name)).unbounded().run().await?;
    let wanted = |entry: &[u8]| {
        let path = String::from_utf8_lossy(&entry[memchr::memchr(b'\t', entry)? + 1..entry.len() - 1]);
        paths.contains(&*path).then(|| (path.into_owned(), entry.to_vec()))
    };
    Ok(listed.split_inclusive(|byte| *byte == 0).filter_map(wanted).collect())
}

/// The id of a tree that has the files `base` with `diff` applied. `name` tells it from others in `scratch`.
async fn build(scratch: &Scratch, name: &str, base: &Entries, diff: &[u8]) -> Result<String> {
    let (git, listed) = (|| scratch.git_on(name), base.values().flatten().copied().collect::<Vec<_>>());
    git().args(["update-index", "-z", "--index-info"]).input(&listed).run().await?;
    if !diff.is_empty() {
        git().args(["apply", "--cached", "--whitespace=nowarn", "--no-ignore-whitespace"]).input(diff).run().await?;
    }
    // A partial clone would fetch every blob, only to see that it is there.
    git().args(["write-tree", "--missing-ok"]).text().await
}

pub struct Compared {
    /// Binary files are only named.
    pub diff: Vec<u8>,
    /// The files that differ between the two bases.
    pub rebased: BTreeSet<String>,
}

/// Compares the two trees in the files that either diff touches.
pub async fn compare(repository: &Path, [earlier, later]: &[Recipe<'_>; 2]) -> Result<Compared> {
    let paths = &(&earlier.paths | &later.paths);
    let base = |commit| entries(Git::at(repository), commit, paths);
    let (scratch, before, after) =
        tokio::try_join!(Scratch::beside(repository), base(earlier.commit), base(later.commit))?;
    let (from, to) = tokio::try_join!(
        build(&scratch, "earlier", &before, &earlier.diff),
        build(&scratch, "later", &after, &later.diff)
    )?;
    let diff = scratch
        .git_on("later")
        .args(["diff-tree", "-r", "--ignore-submodules=none"])
        .args(PATCH)
        .args([from, to])
        .run()
        .await?;
    Ok(Compared { diff, rebased: paths.iter().filter(|path| before.get(*path) != after.get(*path)).cloned().collect() })
}

pub struct File {
    pub mode: String,
    /// A link's target, or a submodule's commit.
    pub content: Vec<u8>,
}

/// One file as a revision leaves it, if it has that file.
pub async fn file(repository: &Path, recipe: &Recipe<'_>, path: &str) -> Result<Option<File>> {
    let scratch = Scratch::beside(repository).await?;
    let tree = if recipe.paths.contains(path) {
        build(&scratch, "only", &entries(scratch.git(), recipe.commit, &recipe.paths).await?, &recipe.diff).await?
    } else {
        recipe.commit.into()
    };
    let Some(entry) = entries(scratch.git(), &tree, &[path.into()].into()).await?.remove(path) else { return Ok(None) };
    let entry = String::from_utf8_lossy(&entry);
    let [mode, kind, id] = entry.split([' ', '\t']).take(3).collect::<Vec<_>>()[..] else { return Ok(None) };
    if kind != "blob" {
        return Ok(Some(File { mode: mode.into(), content: id.into() }));
    }
    match scratch.git().args(["cat-file", "blob", id]).up_to(limits::WHOLE_FILE_BYTES).run().await {
        Err(failure) if failure.is("too_large") => Err(Failure::too_large(
            path,
            limits::WHOLE_FILE_BYTES,
            "Without whole_file, path gives its part of the diff.",
        )),
        content => Ok(Some(File { mode: mode.into(), content: content? })),
    }
}
