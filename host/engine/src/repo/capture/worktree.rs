//! Everything that is not committed yet, new files included.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::new_files::{self, NewFile, NewFiles};
use super::status::{Status, list_untracked};
use super::{Captured, LINK_OUT, OUTSIDE_PATHS, commit_or_empty_tree, names, patch, text};
use crate::base::failure::Result;
use crate::base::{limits, platform};
use crate::repo::git::Git;
use crate::repo::scratch::Scratch;
use crate::repo::secrets;

/// Where a link to nothing would lead.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}

fn is_link_out(tree: &Path, path: &str) -> bool {
    let Ok(target) = fs::read_link(tree.join(path)) else { return false };
    let root = platform::canonical(tree).unwrap_or_else(|_| tree.into());
    let target = root.join(path).with_file_name("").join(target);
    !platform::canonical(&target).unwrap_or_else(|_| without_dots(&target)).starts_with(root)
}

fn reason_to_leave(tree: &Path, path: &str) -> Option<&'static str> {
    if secrets::is_usually_secret(path) {
        Some("usually holds secrets; git add it to include it")
    } else if path.ends_with('/') {
        Some("a repository of its own")
    } else {
        is_link_out(tree, path).then_some(LINK_OUT)
    }
}

/// Gives each an entry that is out of date, so that git reads the file. `git add` would match every name against
/// every other, and refuses a file outside a sparse checkout.
async fn make_known(scratch: &Scratch, NewFiles(files): &NewFiles) -> Result {
    if files.is_empty() {
        return Ok(());
    }
    let start = format!("100644 {}\t", scratch.git().args(["hash-object", "-w", "--stdin"]).text().await?);
    let entries: Vec<u8> = files.iter().flat_map(|file| [start.as_bytes(), &file.name, b"\0"].concat()).collect();
    scratch.git().args(["update-index", "-z", "--index-info"]).input(&entries).run().await?;
    // A diff would run the filter several times over each.
    let filtered: Vec<u8> =
        files.iter().filter(|file| file.bytes.is_none()).flat_map(|file| [&file.name[..], b"\0"].concat()).collect();
    if !filtered.is_empty() {
        scratch.git().args(["update-index", "-z", "--stdin"]).input(&filtered).run().await?;
    }
    Ok(())
}

pub async fn capture(tree: &Path, paths: &[String]) -> Result<Captured> {
    let commit = commit_or_empty_tree(tree, "HEAD").await?;
    let (status, untracked, scratch) =
        tokio::try_join!(Status::read(tree), list_untracked(Git::at(tree), paths), Scratch::beside(tree))?;
    new_files::require_few(&untracked, &status)?;

    let reason = if paths.is_empty() { "same as in HEAD, or inside a submodule" } else { OUTSIDE_PATHS };
    let mut left_out: BTreeMap<_, _> = status.tracked.iter().map(|file| (file.path(), reason)).collect();
    if !paths.is_empty() {
        let taken: Vec<_> = names(&untracked).map(text).collect();
        left_out.extend(status.untracked_names(tree, &taken).await?.into_iter().map(|path| (path, reason)));
    }
    let mut new = NewFiles(vec![]);
    for name in names(&untracked) {
        let path = text(name);
        if let Some(reason) = reason_to_leave(tree, &path) {
            left_out.insert(path, reason);
        } else {
            let bytes = fs::symlink_metadata(tree.join(path)).map_or(0, |metadata| metadata.len() as usize);
            new.0.push(NewFile { name: name.into(), bytes: Some(bytes) });
        }
    }
    new.require_room(tree, &commit, &status).await?;

    scratch.copy_users_index().await?;
    make_known(&scratch, &new).await?;
    let mut as_staged = vec![];
    for file in status.tracked.iter().filter(|file| file.is_edited_since_staged() && is_link_out(tree, &file.path())) {
        left_out.insert(file.path(), LINK_OUT);
        as_staged.extend([&file.name[..], b"\0"].concat());
    }
    if !as_staged.is_empty() {
        scratch.git().args(["update-index", "--assume-unchanged", "-z", "--stdin"]).input(&as_staged).run().await?;
    }
    match patch::make(|| scratch.git().args(["diff-index", "--ignore-submodules=dirty"]), &[&commit], paths).await {
        Err(failure) if failure.is("too_large") && new.bytes() > limits::DIFF_BYTES / 2 => Err(new.too_large(&status)),
        diff => Ok(Captured { diff: diff?, commit, left_out }),
    }
}
