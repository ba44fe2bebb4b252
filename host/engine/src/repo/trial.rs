//! Trying diffs: an author's in its worktree, and a counter-patch against the same base later.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use tokio::task::spawn_blocking;

use super::git::{Git, Ran, scratch_directory};
use super::secrets;
use crate::base::failure::{At, Failure, Result};
use crate::base::{limits, platform};
use crate::model::{Attribute, Base, Patch};
use crate::store::Blob;

/// A base and the files that it names.
pub struct Tried {
    pub base: Base,
    pub blobs: Vec<Blob>,
}

async fn apply(git: Git<'_>, options: &[&str], diff: &[u8]) -> Result<Ran> {
    git.args(["apply", "--whitespace=nowarn", "--no-ignore-whitespace"]).args(options).input(diff).attempt().await
}

fn does_not_apply(what: &str, complaint: String, hint: &str) -> Failure {
    Failure::new("diff_does_not_apply", format!("Diff validation failed: {what}: {complaint}"), hint)
        .with("validation_error", complaint)
}

/// A path under `root`, unless it climbs out or passes through a link on the way.
pub(super) fn within(root: &Path, path: &str) -> Option<PathBuf> {
    let relative = Path::new(path);
    let is_plain = relative
        .components()
        .all(|part| matches!(part, std::path::Component::Normal(name) if !name.eq_ignore_ascii_case(".git")));
    let passes_link =
        || relative.ancestors().skip(1).any(|parent| !parent.as_os_str().is_empty() && root.join(parent).is_symlink());
    (is_plain && !passes_link()).then(|| root.join(relative))
}

fn read_base(root: &Path, paths: BTreeSet<String>) -> (Vec<Attribute>, Vec<Blob>) {
    let (mut named, mut blobs, mut total) = (vec![], vec![], 0);
    for path in paths.into_iter().filter(|path| !secrets::is_usually_secret(path)) {
        let Some(full) = within(root, &path) else { continue };
        match full.symlink_metadata() {
            Err(_) => named.push(Attribute { key: path, value: String::new() }),
            Ok(metadata)
                if metadata.is_file() && metadata.len() <= limits::BASE_FILE_BYTES && total < limits::BASE_BYTES =>
            {
                let Ok(content) = fs::read(full) else { continue };
                total += content.len();
                named.push(Attribute { key: path, value: blobs.push_mut(Blob::new(content)).hash.clone() });
            }
            Ok(_) => {}
        }
    }
    (named, blobs)
}

async fn base_from(root: &Path, tree: &str, paths: BTreeSet<String>, applied: bool) -> Result<Tried> {
    let root = root.to_owned();
    let (named, blobs) = spawn_blocking(move || read_base(&root, paths)).await?;
    Ok(Tried { base: Base { tree: tree.into(), commit: None, blobs: named, applied }, blobs })
}

/// Keeps the files that a diff touches as they now are.
pub async fn keep_base(tree: &Path, patch: &Patch, applied: bool) -> Result<Tried> {
    base_from(tree, &tree.to_string_lossy(), patch.paths(), applied).await
}

/// Accepts a diff that applies to the tree, or that the tree already has.
pub async fn try_in_tree(tree: &Path, diff: &[u8], patch: &Patch) -> Result<Tried> {
    let Err(complaint) = apply(Git::at(tree), &["--check"], diff).await? else {
        return keep_base(tree, patch, false).await;
    };
    if apply(Git::at(tree), &["--check", "--reverse"], diff).await?.is_ok() {
        return keep_base(tree, patch, true).await;
    }
    let found = keep_base(tree, patch, false).await?;
    let is_not_utf8 = |file: &&Attribute| {
        found.blobs.iter().any(|blob| blob.hash == file.value && str::from_utf8(&blob.content).is_err())
    };
    let what = match found.base.blobs.iter().filter(|file| complaint.contains(&file.key)).find(is_not_utf8) {
        Some(file) => format!("{} is not UTF-8 text, so its bytes cannot be typed in a diff", file.key),
        None => format!("it does not apply in {}, and is not applied there already", tree.display()),
    };
    Err(does_not_apply(
        &what,
        complaint,
        "Make the change in your worktree and pass from_git instead of diff. If that is the wrong tree, pass project as yours.",
    ))
}

/// Lays out the base in `scratch`: kept files from the store, and any others from the worktree.
fn lay_out(scratch: &Path, tree: &Path, paths: &BTreeSet<String>, kept: &HashMap<String, Option<Vec<u8>>>) -> Result {
    for path in
        paths.iter().map(String::as_str).filter(|path| !secrets::is_docket_store(path)).chain([".gitattributes"])
    {
        let Some(target) = within(scratch, path).filter(|target| target.symlink_metadata().is_err()) else { continue };
        let live = within(tree, path).filter(|live| live.is_symlink() || live.is_file());
        let make_parent = || fs::create_dir_all(target.parent().unwrap_or(scratch));
        match (kept.get(path), live) {
            (Some(None), _) | (None, None) => Ok(()),
            (Some(Some(content)), _) => make_parent().and_then(|()| fs::write(&target, content)),
            (None, Some(live)) if live.is_symlink() => {
                make_parent().and_then(|()| platform::symlink(fs::read_link(live)?, &target))
            }
            (None, Some(live)) => make_parent().and_then(|()| fs::copy(live, &target)).map(drop),
        }
        .at(&target)?;
    }
    Ok(())
}

/// Tries a counter-patch against what `original` was made for. `kept` has the base's files, with
/// none for one that was absent. `repository` is the base's tree, or another of the same project.
pub async fn try_against_base(
    repository: &Path,
    base: &Base,
    kept: HashMap<String, Option<Vec<u8>>>,
    (original, original_patch): (&[u8], &Patch),
    (counter, counter_patch): (&[u8], &Patch),
) -> Result<Tried> {
    let refusal = |complaint| {
        let hint = "A counter-patch replaces the whole diff: write it against the files as they were before the author's change.";
        does_not_apply("the counter-patch does not apply to this revision's base", complaint, hint)
    };
    let scratch = scratch_directory()?;
    if let Some(commit) = &base.commit {
        let git = || Git::at(repository).env("GIT_INDEX_FILE", scratch.path().join("index"));
        git().args(["read-tree", "--end-of-options", commit]).run().await?;
        apply(git(), &["--cached", "--check"], counter).await?.map_err(refusal)?;
        return Ok(Tried { base: base.clone(), blobs: vec![] });
    }
    let all_paths = &original_patch.paths() | &counter_patch.paths();
    let (root, tree, wanted) = (scratch.path().to_owned(), repository.to_owned(), all_paths.clone());
    spawn_blocking(move || lay_out(&root, &tree, &wanted, &kept)).await??;
    // The repository's config decides how line ends are compared.
    let git_directory = repository.join(".git");
    let git = || match git_directory.exists() {
        true => Git::at(scratch.path()).env("GIT_DIR", &git_directory).env("GIT_WORK_TREE", scratch.path()),
        false => Git::at(scratch.path()),
    };
    if base.applied {
        // A diff that was never validated may not be in the files after all, and then they are the base.
        let _ = apply(git(), &["--reverse"], original).await?;
    }
    apply(git(), &["--check"], counter).await?.map_err(refusal)?;
    base_from(scratch.path(), &base.tree, all_paths, false).await
}
