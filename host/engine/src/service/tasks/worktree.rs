//! A runner's worktree across one task: where the work starts, and the commit that it ends in.

use std::path::{Path, PathBuf};

use crate::base::failure::Result;
use crate::base::text::short_id;
use crate::base::{limits, platform};
use crate::model::{Actor, Attribute, Delivery, Kind};
use crate::replies;
use crate::repo::branches::{self, Approved};
use crate::service::call::Call;
use crate::service::set_up;
use crate::store::{Agent, Stored, View};
use crate::write::Submission;

replies! {
    struct Workplace {
        worktree: String,
        work_branch: String,
        /// Files in which the work that the task builds on conflicts.
        conflicts?: Vec<String>,
        /// Why submodules or packages may not be those of this task's commit.
        worktree_problem?: Option<String>,
    }

    struct Delivered {
        commit: String,
        not_committed?: Vec<String>,
        worktree_problem?: Option<String>,
    }
}

pub struct Worktree<'c> {
    call: &'c Call,
    path: &'c Path,
}

fn approved_diff(view: &View, covered: &Attribute) -> Result<Option<Approved>> {
    let Some(stored) = view.item(&covered.key)? else { return Ok(None) };
    let Some(patch) = stored.item.patch().filter(|patch| patch.hash == covered.value) else { return Ok(None) };
    let paths = patch.paths().into_iter().collect();
    Ok(Some(Approved { review: covered.key.clone(), diff: view.diff(&stored, patch)?, paths }))
}

impl<'c> Worktree<'c> {
    /// Docket commits only in worktrees that it made itself.
    pub fn of(call: &'c Call) -> Option<Self> {
        let path = call.resolved.found.tree.as_deref().filter(|_| call.id().starts_with(Agent::ID_PREFIX))?;
        let ours = platform::canonical(&call.docket.home.join("worktrees")).ok()?;
        platform::canonical(path).ok()?.starts_with(ours).then_some(Self { call, path })
    }

    async fn start(&self, stored: &Stored, branch: &str) -> Result<Vec<String>> {
        let (related, users_tree): (_, Option<PathBuf>) = self.call.peek(|view| {
            Ok((
                view.items_at(view.watched(stored)?)?,
                view.project(stored.project)?.and_then(|project| project.directory),
            ))
        })?;
        let finished = related.iter().filter(|related| related.kind() == Kind::Task);
        let dependencies: Vec<_> = finished
            .filter(|done| !done.task().landed)
            .filter_map(|done| Some((done.item.id.clone(), done.task().commit.clone()?)))
            .collect();
        let head = branches::resolve(users_tree.as_deref().unwrap_or(self.path), "HEAD").await?;
        branches::start(self.path, branch, head, &dependencies).await
    }

    /// Returns the task as it then is, and what to tell the worker.
    pub async fn prepare(&self, mut stored: Stored) -> Result<(Stored, Workplace)> {
        let (call, id) = (self.call, stored.item.id.clone());
        let work_branch = format!("docket/task-{}-{}", short_id(&id), stored.item.claim_generation);
        let conflicts = match self.start(&stored, &work_branch).await {
            Ok(conflicts) => conflicts,
            Err(failure) => {
                if let Some(command) =
                    call.respond(&stored, "no-worktree", "cause", std::slice::from_ref(&failure.message)).await?
                {
                    call.send(Kind::Task, &id, command).await?;
                }
                return Err(failure);
            }
        };
        if !conflicts.is_empty()
            && let Some(command) = call.respond(&stored, "conflict", "path", &conflicts).await?
        {
            stored =
                call.submit(Submission { actor: Actor::host(), ..call.about(Kind::Task, &id, command) }).await?.stored;
        }
        let worktree_problem = self.equip(stored.project).await.err().map(|failure| failure.to_string());
        Ok((
            stored,
            Workplace { worktree: self.path.to_string_lossy().into(), work_branch, conflicts, worktree_problem },
        ))
    }

    /// The task's commit may have other submodules and lock files than the last one's.
    async fn equip(&self, project: i64) -> Result {
        let call = self.call;
        let Some(users) = call.peek(|view| view.project(project))?.and_then(|it| it.directory) else { return Ok(()) };
        set_up::prepare(&call.docket, project, (&users, self.path), &call.cancelled, drop).await
    }

    /// Commits the approved change. None where the policy is about to refuse in better words.
    pub async fn deliver(&self, stored: &Stored) -> Result<Option<Delivery>> {
        if !stored.item.is_held_by(self.call.id()) {
            return Ok(None);
        }
        let body = stored.task();
        let (covers, wanted) = (body.approved_reviews.clone(), body.approved_reviews.clone());
        let approved = self
            .call
            .read(move |view| {
                wanted.iter().filter_map(|covered| approved_diff(view, covered).transpose()).collect::<Result<Vec<_>>>()
            })
            .await?;
        let trailers: String =
            approved.iter().map(|approved| format!("Docket-Review: {}\n", approved.review)).collect();
        let message = format!("{}\n\nDocket-Task: {}\n{trailers}", body.title().replace('\0', ""), stored.item.id);
        Ok(Some(Delivery { commit: branches::commit_approved(self.path, &approved, &message).await?, covers }))
    }

    /// The task is complete by now, so a failure here is only reported.
    pub async fn finish(&self, commit: &str) -> Delivered {
        let left = branches::finish(self.path, commit).await;
        let worktree_problem = left.as_ref().err().map(ToString::to_string);
        let not_committed = left.into_iter().flatten().take(limits::FILES_IN_A_SUMMARY).collect();
        Delivered { commit: commit.into(), not_committed, worktree_problem }
    }
}
