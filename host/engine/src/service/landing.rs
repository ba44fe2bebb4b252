//! Merging the runner's finished work into the user's branch.

use serde::Serialize;

use super::call::Call;
use crate::base::failure::{Failure, Result};
use crate::model::{Command, Kind, Remark, THE_HUMAN};
use crate::repo::branches;
use crate::store::Stored;

#[derive(Serialize)]
pub struct Finished {
    pub task_id: String,
    pub description: String,
    pub commit: String,
    pub conflicts: Vec<String>,
}

#[derive(Serialize)]
pub struct Landing {
    pub landed: Vec<Finished>,
    pub conflicting: Vec<Finished>,
}

/// In the order in which they were completed, which puts every task after its dependencies.
fn unlanded(call: &Call) -> Result<Vec<Finished>> {
    let mut tasks = call.peek(|view| view.inbox(THE_HUMAN, false, usize::MAX))?;
    tasks.retain(|stored| stored.kind() == Kind::Task && !stored.task().landed);
    tasks.sort_by_key(|stored| stored.changed);
    let describe = |stored: &Stored| {
        Some(Finished {
            commit: stored.task().commit.clone()?,
            task_id: stored.item.id.clone(),
            description: stored.item.title(),
            conflicts: vec![],
        })
    };
    Ok(tasks.iter().filter_map(describe).collect())
}

/// Lands `only` these tasks, or all for none. The branch moves once, at the end, or not at all.
pub async fn land(call: &Call, only: &[String]) -> Result<Landing> {
    let tree = call.resolved.found.tree.as_deref().ok_or_else(|| {
        Failure::new(
            "no_repository",
            "This is not a repository.",
            "Run it in the worktree whose branch should get the work.",
        )
    })?;
    let only = only.iter().map(|id| call.whole_id(Kind::Task, id)).collect::<Result<Vec<_>>>()?;
    let mut finished = unlanded(call)?;
    if let Some(missing) = only.iter().find(|id| !finished.iter().any(|task| task.task_id == **id)) {
        return Err(Failure::invalid(
            format!("Task {missing} has no commit that waits to land."),
            "`docket inbox` lists those that have.",
        ));
    }
    let mut tip = branches::resolve(tree, "HEAD").await?;
    for task in finished.iter_mut().filter(|task| only.is_empty() || only.contains(&task.task_id)) {
        let merged = branches::merge(
            tree,
            &tip,
            &task.commit,
            &format!("Merge task {}\n\n{}\n", task.task_id, task.description),
        )
        .await?;
        // A later task may have resolved this conflict, so the rest are still tried.
        if merged.conflicts.is_empty() { tip = merged.commit } else { task.conflicts = merged.conflicts }
    }
    branches::fast_forward(tree, &tip).await?;
    let mut landing = Landing { landed: vec![], conflicting: vec![] };
    for task in finished {
        if branches::is_ancestor(tree, &task.commit, &tip).await? {
            call.send(Kind::Task, &task.task_id, Command::Land(Remark::NONE)).await?;
            landing.landed.push(Finished { conflicts: vec![], ..task });
        } else if !task.conflicts.is_empty() {
            landing.conflicting.push(task);
        }
    }
    Ok(landing)
}
