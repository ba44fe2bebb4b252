//! A repository's branches, and the commits that came from elsewhere and so are not judged.

use super::repository::Repository;
use super::rules::{BranchClass, Rules};
use crate::base::failure::Result;

const HEADS: &str = "refs/heads/";

const USUAL: [&str; 2] = ["main", "master"];

/// The remote's default branch. Without one, the usual names and the branch that `docket init` found.
pub fn default_branches(repository: &Repository, at_init: Option<String>) -> Result<Vec<String>> {
    let remotes = repository.symbolic_ref("refs/remotes/origin/HEAD")?;
    let names = match remotes.as_deref().and_then(|name| name.strip_prefix("refs/remotes/origin/")) {
        // `origin/HEAD` stays as it was when one usual name is changed for the other.
        Some(name) if USUAL.contains(&name) => USUAL.map(String::from).into(),
        Some(name) => vec![name.into()],
        None => USUAL.map(String::from).into_iter().chain(at_init).collect::<Vec<_>>(),
    };
    Ok(names.into_iter().map(|name| format!("{HEADS}{name}")).collect())
}

/// A remote's branch, as it was last fetched.
struct Tracked {
    remote: String,
    commit: String,
    class: BranchClass,
    /// It is what the local branch of its name follows, or would.
    is_upstream: bool,
}

pub struct Remotes(Vec<Tracked>);

impl Remotes {
    pub fn read(repository: &Repository, rules: &Rules) -> Result<Self> {
        let listed = repository.refs("%(refname) %(objectname) %(upstream:remotename) %(symref)")?;
        let refs: Vec<[&str; 4]> =
            listed.lines().filter_map(|line| Vec::from_iter(line.split(' ')).try_into().ok()).collect();
        let (locals, others): (Vec<_>, Vec<_>) = refs.into_iter().partition(|[name, ..]| name.starts_with(HEADS));
        let follows: std::collections::HashMap<_, _> =
            locals.iter().map(|[name, _, remote, _]| (*name, *remote)).collect();
        let (mut tracked, mut names) = (vec![], vec![]);
        for [name, commit, ..] in others.into_iter().filter(|[.., target]| target.is_empty()) {
            let Some((remote, branch)) = name.strip_prefix("refs/remotes/").and_then(|name| name.split_once('/'))
            else {
                continue;
            };
            let name = names.push_mut(format!("{HEADS}{branch}"));
            let is_upstream =
                remote == *follows.get(name.as_str()).filter(|remote| !remote.is_empty()).unwrap_or(&"origin");
            tracked.push(Tracked {
                remote: remote.into(),
                commit: commit.into(),
                class: BranchClass::Side,
                is_upstream,
            });
        }
        tracked.iter_mut().zip(rules.classes(&names)?).for_each(|(tracked, class)| tracked.class = class);
        Ok(Self(tracked))
    }

    /// `^ID` for each tip whose history may enter a branch of this class unjudged, here or on `remote`.
    pub fn accepted_by(&self, class: BranchClass, remote: Option<&str>) -> Vec<String> {
        let counts = |tracked: &&Tracked| {
            let is_there = remote == Some(&tracked.remote);
            match (tracked.class, class) {
                (BranchClass::Free, _) | (BranchClass::Side, BranchClass::Protected) => false,
                (BranchClass::Protected, BranchClass::Protected) => tracked.is_upstream || is_there,
                (BranchClass::Protected, _) => true,
                (BranchClass::Side, _) => is_there,
            }
        };
        self.0.iter().filter(counts).map(|tracked| format!("^{}", tracked.commit)).collect()
    }
}
