//! Which files of a tree are indexed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use docket_engine::repo::secrets;
use ignore::{DirEntry, WalkBuilder};

pub const IGNORE_FILES: [&str; 2] = [".gitignore", ".mcpignore"];

/// Says whether a directory is the root of another project, or Docket's own home.
pub type IsForeign = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// From the root, with `/` between its parts. None if it is outside, or is not text.
pub fn relative(root: &Path, path: &Path) -> Option<String> {
    Some(path.strip_prefix(root).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/"))
}

/// The directories and plain files at or below `under`, in a fixed order. Links are never followed: one
/// that stays in the tree leads to a file that is indexed under its own name.
pub fn entries(
    root: &Path,
    under: &[String],
    is_foreign: IsForeign,
) -> impl Iterator<Item = Result<DirEntry, ignore::Error>> + use<> {
    let wanted: HashSet<PathBuf> = under.iter().map(|path| root.join(path).components().collect()).collect();
    let on_the_way: HashSet<PathBuf> = wanted.iter().flat_map(|path| path.ancestors()).map(PathBuf::from).collect();
    let (is_everything, base) = (wanted.contains(root), root.to_owned());
    let keep = move |entry: &DirEntry| {
        let (path, kind) = (entry.path(), entry.file_type());
        let is_wanted =
            is_everything || on_the_way.contains(path) || path.ancestors().any(|above| wanted.contains(above));
        let is_safe_file = || {
            relative(&base, path).is_some_and(|path| {
                !secrets::is_usually_secret(&path) && !path.ends_with(".min.js") && !path.ends_with(".map")
            })
        };
        is_wanted
            && entry.file_name() != ".git"
            && kind.is_some_and(|kind| if kind.is_dir() { !is_foreign(path) } else { kind.is_file() && is_safe_file() })
    };
    // Rules from above a repository are not git's, but a project that is no repository has only these.
    let is_in_git = root.ancestors().any(|above| above.join(".git").exists());
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false)
        .ignore(false)
        .require_git(is_in_git)
        .add_custom_ignore_filename(IGNORE_FILES[1])
        .filter_entry(keep);
    walk.build()
}
