//! The ignored files that `.worktreeinclude` names. The list is the one in the user's checkout, never a revision's.

use std::fs;
use std::io;
use std::path::Path;

use super::files;
use crate::base::failure::{At, Result};
use crate::repo::git::{Git, names};
use crate::repo::secrets;
use crate::repo::trial::within;

const LIST: &str = ".worktreeinclude";
const PATHS_AT_ONCE: usize = 200;

/// An ignored directory is entered only if the list names it. Otherwise `.env` would have all packages searched.
fn is_mentioned(list: &str, directory: &str) -> bool {
    let name = directory.rsplit('/').next().unwrap_or(directory);
    let is_match = |part: &str| match part.split_once('*') {
        Some((start, end)) => start.len() + end.len() > 0 && name.starts_with(start) && name.ends_with(end),
        None => part == name,
    };
    let parts = list.lines().flat_map(|pattern| pattern.trim().split('/'));
    parts.clone().any(is_match) || directory.split('/').any(|above| parts.clone().any(|part| part == above))
}

/// In order.
pub async fn wanted(checkout: &Path) -> Result<Vec<String>> {
    let Ok(list) = fs::read_to_string(checkout.join(LIST)) else { return Ok(vec![]) };
    let git = || Git::at(checkout).args(["--literal-pathspecs", "ls-files", "-z", "--others", "--ignored"]).unbounded();
    let ignored = git().args(["--exclude-standard", "--directory"]).run().await?;
    let is_worth_a_look = |path: &String| path.strip_suffix('/').is_none_or(|directory| is_mentioned(&list, directory));
    let mut wanted = vec![];
    for paths in names(&ignored).filter(is_worth_a_look).collect::<Vec<_>>().chunks(PATHS_AT_ONCE) {
        wanted.extend(names(&git().args(["--exclude-from", LIST, "--"]).args(paths).run().await?));
    }
    let is_file = |file: std::path::PathBuf| file.symlink_metadata().is_ok_and(|entry| entry.is_file());
    wanted.retain(|path| !secrets::is_docket_store(path) && within(checkout, path).is_some_and(is_file));
    wanted.sort();
    wanted.dedup();
    Ok(wanted)
}

/// Those of `paths` that `tree` ignores too, so that none replaces a tracked file or ends up in a commit.
pub async fn ignored(git: Git<'_>, tree: &Path, mut paths: Vec<String>) -> Result<Vec<String>> {
    paths.retain(|path| within(tree, path).is_some());
    paths.sort();
    paths.dedup();
    if paths.is_empty() {
        return Ok(paths);
    }
    let asked: String = paths.iter().flat_map(|path| ["./", path, "\0"]).collect();
    let git = git.args(["check-ignore", "-z", "--stdin"]).input(asked.as_bytes()).also_accepting(1);
    Ok(names(&git.unbounded().run().await?).map(|path| path.trim_start_matches("./").into()).collect())
}

fn copy_if_different(from: &Path, to: &Path) -> io::Result<()> {
    let size = fs::metadata(from)?.len();
    if to.symlink_metadata().is_ok_and(|there| there.is_file() && there.len() == size) && is_same(from, to)? {
        return Ok(());
    }
    files::remove_now(to)?;
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::copy(from, to).map(drop)
}

/// For two files of one size.
fn is_same(one: &Path, other: &Path) -> io::Result<bool> {
    use io::Read;
    let (mut one, Ok(mut other)) = (fs::File::open(one)?, fs::File::open(other)) else { return Ok(false) };
    let (mut ours, mut theirs) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        let length = one.read(&mut ours)?;
        if other.read_exact(&mut theirs[..length]).is_err() || ours[..length] != theirs[..length] {
            return Ok(false);
        }
        if length == 0 {
            return Ok(true);
        }
    }
}

/// A file that is already the same keeps its time.
pub async fn copy(checkout: &Path, tree: &Path, paths: Vec<String>) -> Result {
    let (checkout, tree) = (checkout.to_owned(), tree.to_owned());
    let places = move |path: &String| within(&checkout, path).zip(within(&tree, path));
    let copy_all =
        move || paths.iter().filter_map(places).try_for_each(|(from, to)| copy_if_different(&from, &to).at(&to));
    tokio::task::spawn_blocking(copy_all).await?
}
