//! Which files a commit's `.gitattributes` mark as generated.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use memchr::memmem;

use super::git::{Git, names, scratch_directory};
use crate::base::failure::{At, Result};
use crate::base::limits;
use crate::model::reading::ATTRIBUTES_FILE;

const MARK: &str = "linguist-generated";

/// The attributes files that could apply to these paths.
fn attributes_files(paths: &BTreeSet<String>) -> Vec<PathBuf> {
    let is_plain =
        |path: &&Path| path.components().all(|part| matches!(part, Component::Normal(name) if name != ".git"));
    let paths = paths.iter().filter(|path| !path.contains(['\n', '\r'])).map(Path::new).filter(is_plain);
    let directories: BTreeSet<_> = paths.flat_map(|path| path.ancestors().skip(1)).collect();
    directories.into_iter().map(|directory| directory.join(ATTRIBUTES_FILE)).collect()
}

fn has_mark(file: &Path) -> bool {
    file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= limits::CONFIG_BYTES)
        && fs::read(file).is_ok_and(|content| memmem::find(&content, MARK.as_bytes()).is_some())
}

/// Those of `paths` that `commit` marks.
pub async fn marked(tree: &Path, commit: &str, paths: &BTreeSet<String>) -> Result<BTreeSet<String>> {
    let files = attributes_files(paths);
    // Most repositories mark nothing, and then git is not started. A miss only means more to read.
    if !files.iter().any(|file| has_mark(&tree.join(file))) {
        return Ok(BTreeSet::new());
    }
    // In the author's repository, git would also obey files that nobody has reviewed, such as `.git/info/attributes`.
    let scratch = scratch_directory()?;
    Git::at(scratch.path()).args(["init", "--quiet", "--template="]).run().await?;
    let mut objects = Git::at(tree).args(["cat-file", "--batch"]).converse()?;
    for file in files {
        let name = file.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let Some((_, content)) = objects.object(&format!("{commit}:{name}")).await? else { continue };
        let copy = scratch.path().join(file);
        copy.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&copy, content)).at(&copy)?;
    }
    let asked: String = paths.iter().flat_map(|path| [path, "\0"]).collect();
    let check = ["-c", "core.attributesFile=/dev/null", "check-attr", "-z", "--stdin", MARK];
    let git = Git::at(scratch.path()).env("GIT_ATTR_NOSYSTEM", "1").args(check).input(asked.as_bytes());
    let answers: Vec<_> = names(&git.unbounded().run().await?).collect();
    let is_marked = |[_, _, value]: &&[String; 3]| value == "set" || value == "true";
    Ok(answers.as_chunks().0.iter().filter(is_marked).map(|[path, ..]| path.clone()).collect())
}
