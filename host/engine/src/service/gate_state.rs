//! Whether the gate is off where it should be on.

use std::path::Path;

use super::call::Call;
use super::projects::Repository;
use crate::base::failure::Result;
use crate::base::platform;
use crate::replies;
use crate::repo::hooks::scripts::{NAMES, PROGRAM_FILE};
use crate::repo::hooks::{Fault, Hooks, hooks_path};

const WORKTREES_SHOWN: usize = 5;

replies! {
    struct GateOff {
        worktree: String,
        problem: String,
        fix: String,
    }
}

impl std::fmt::Display for GateOff {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "In {}: {} {}", self.worktree, self.problem, self.fix)
    }
}

fn wording(fault: Fault) -> &'static str {
    match fault {
        Fault::NoHusky => "not set up by husky",
        Fault::Missing => "missing",
        Fault::NotExecutable => "not executable",
        Fault::Rewritten => "rewritten without the gate",
        Fault::Outdated => "edited, or from another version of Docket",
    }
}

fn examine(repository: &Repository, tree: &Path, hooks: &Hooks) -> Option<GateOff> {
    let directory = platform::canonical(&hooks.directory).unwrap_or_else(|_| hooks.directory.clone());
    let is_own = [tree, &repository.common, repository.main_tree()].iter().any(|own| directory.starts_with(own));
    let unguarded = NAMES.into_iter().filter(|name| is_own || !hooks.mentions_gate(name));
    let faults: Vec<_> = unguarded.filter_map(|name| Some((name, hooks.fault(name)?))).collect();
    let groups = faults.chunk_by(|one, other| one.1 == other.1).map(|group| {
        let names: Vec<_> = group.iter().map(|(name, _)| *name).collect();
        format!("{} {} {}", names.join(", "), if names.len() == 1 { "is" } else { "are" }, wording(group[0].1))
    });
    let fix = match (is_own, faults.iter().filter(|(_, fault)| *fault == Fault::NoHusky).count()) {
        (false, _) => "Other repositories may share those hooks. Unset core.hooksPath, or see docs/setup.md.",
        (true, 0) => "Run `docket init` there.",
        (true, count) if count == faults.len() => "Run `npx husky` there.",
        (true, _) => "Run `npx husky` and `docket init` there.",
    };
    let (shown, groups) = (directory.strip_prefix(tree).unwrap_or(&directory), groups.collect::<Vec<_>>().join("; "));
    (!faults.is_empty()).then(|| GateOff {
        worktree: tree.to_string_lossy().into(),
        problem: format!("Of the gate's git hooks in {}, {groups}.", shown.display()),
        fix: fix.into(),
    })
}

async fn in_repository(call: &Call, project: i64, directory: &Path) -> Result<Vec<GateOff>> {
    let place = call.docket.places.get(directory)?;
    let Some(repository) = &place.repository else { return Ok(vec![]) };
    let is_installed = repository.common.join(PROGRAM_FILE).exists();
    if !is_installed && call.peek(|view| view.gate_baseline(&view.areas(project)?))?.is_none() {
        return Ok(vec![]);
    }
    let (common, usual) = (&repository.common, hooks_path(&repository.worktree).await?);
    // Version 0.1.0 left no such file, and neither does `--no-git-hooks`.
    let own = Hooks::new(&repository.worktree, common, usual.as_deref());
    if !is_installed && !NAMES.iter().any(|name| own.is_marked(name)) {
        return Ok(vec![]);
    }
    // The runner lands its agents' work by itself, and removes their worktrees.
    let runners = platform::canonical(&call.docket.home.join("worktrees")).ok();
    let mut trees = repository.worktrees();
    trees.retain(|(tree, _)| !runners.as_ref().is_some_and(|runners| tree.starts_with(runners)));
    let may_differ = trees.iter().any(|(_, git_directory)| git_directory.join("config.worktree").exists());
    let (mut found, mut reported) = (vec![], vec![]);
    for (tree, _) in trees {
        let setting = if may_differ { hooks_path(&tree).await? } else { usual.clone() };
        let hooks = Hooks::new(&tree, common, setting.as_deref());
        if !reported.contains(&hooks.directory)
            && let Some(off) = examine(repository, &tree, &hooks)
        {
            found.push(off);
            reported.push(hooks.directory);
        }
        if found.len() == WORKTREES_SHOWN {
            break;
        }
    }
    Ok(found)
}

/// The worktrees of the call's repository where the gate was installed and does not run. It never fails,
/// since it only adds to other replies.
pub async fn here(call: &Call) -> Vec<GateOff> {
    let Some(tree) = call.tree() else { return vec![] };
    in_repository(call, call.project().key, tree).await.unwrap_or_default()
}

/// The same, for every project that the call sees.
pub async fn in_scope(call: &Call) -> Vec<GateOff> {
    let mut found = here(call).await;
    let others = call.peek(|view| view.projects()).unwrap_or_default().into_iter();
    for project in others.filter(|project| project.key != call.project().key || call.tree().is_none()) {
        let Some(directory) = &project.directory else { continue };
        for off in in_repository(call, project.key, directory).await.unwrap_or_default() {
            // A nested project is in its parent's repository.
            if !found.iter().any(|known| known.worktree == off.worktree) {
                found.push(off);
            }
        }
    }
    found
}
