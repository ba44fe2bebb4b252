//! What matters in a tree's list of files, for preparing it.

use std::collections::BTreeSet;

use crate::base::failure::Result;
use crate::repo::git::Git;

/// Manifests count as well, since many projects have no lock file.
const MANIFESTS: [&str; 13] = [
    "Cargo.toml",
    "Gemfile",
    "Package.resolved",
    "Pipfile",
    "composer.json",
    "go.mod",
    "go.sum",
    "npm-shrinkwrap.json",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
];
const LOCK_ENDINGS: [&str; 7] = [".lock", ".lockb", ".lockfile", "lock.json", "lock.yaml", "lock.toml", ".lock.hcl"];

#[derive(Clone, Default)]
pub struct Listing {
    /// Each one's path and commit.
    pub submodules: Vec<(String, String)>,
    /// The entries of the files that say what is to be installed.
    pub dependencies: String,
    /// The directories that have such a file, and the top one. Each can be put before a name.
    pub packages: BTreeSet<String>,
    /// The entries of the `.gitattributes` files.
    pub attributes: String,
}

fn names_dependencies(directory: &str, name: &str) -> bool {
    MANIFESTS.contains(&name)
        || LOCK_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (name.strip_suffix(".txt"))
            .is_some_and(|it| it.contains("requirements") || directory.ends_with("requirements/"))
}

impl Listing {
    /// Of the index that `git` has.
    pub async fn read(git: Git<'_>) -> Result<Self> {
        let listed = git.args(["ls-files", "--stage", "-z"]).unbounded().run().await?;
        let mut listing = Self { packages: [String::new()].into(), ..Self::default() };
        for entry in String::from_utf8_lossy(&listed).split('\0') {
            let Some((about, path)) = entry.split_once('\t') else { continue };
            let (directory, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
            if let Some((commit, _)) = about.strip_prefix("160000 ").and_then(|rest| rest.split_once(' ')) {
                listing.submodules.push((path.into(), commit.into()));
            } else if name == ".gitattributes" {
                listing.attributes.push_str(entry);
            } else if names_dependencies(directory, name) {
                listing.dependencies.push_str(entry);
                listing.packages.insert(directory.into());
            }
        }
        Ok(listing)
    }
}
