//! What an author does.

use super::incoming::{IncomingDiff, tree_for};
use super::missed::Missed;
use super::parts::{FileSummary, Moved, Progress};
use crate::base::failure::{Failure, Result};
use crate::model::{Close, Command, Kind, Propose, Remark, Say};
use crate::replies;
use crate::service::call::Call;
use crate::service::inputs::{Diff, Timeout};
use crate::service::waiters::Topic;
use crate::store::Stored;
use crate::write::{Outcome, Remarks};

/// A new review or, with `review_id`, a revision, which keeps what is omitted.
#[derive(Default)]
pub struct CreateReview {
    pub intent: Option<String>,
    pub description: Option<String>,
    /// `worktree`, `staged`, a commit or a range.
    pub from_git: Option<String>,
    pub paths: Vec<String>,
    pub diff: Option<Diff>,
    pub review_id: Option<String>,
    pub task_id: Option<String>,
    /// For the verdict.
    pub wait: bool,
    pub timeout_s: Timeout,
    pub agent_type: Option<String>,
    pub agent_role: Option<String>,
    pub phase: Option<String>,
    pub plan: Option<String>,
    pub task: Option<String>,
    pub category: Option<String>,
    pub skip_diff_validation: bool,
}

pub struct OneReview {
    pub review_id: String,
}

pub struct CloseReview {
    pub review_id: String,
    pub closer_role: Option<String>,
}

pub struct WithdrawReview {
    pub review_id: String,
    pub reason: Option<String>,
}

pub struct AddMessage {
    pub review_id: String,
    /// None to let the policy tell.
    pub sender_role: Option<String>,
    pub body: String,
    pub metadata: Option<String>,
}

replies! {
    struct Proposed {
        #[serde(flatten)]
        review: Moved,
        project: Option<String>,
        revised?: bool,
        revision: u32,
        #[serde(flatten)]
        files: Option<FileSummary>,
        #[serde(flatten)]
        remarks: Remarks,
        task_id?: Option<String>,
        claimed_by?: Option<String>,
        verdict_reason?: Option<String>,
        #[serde(flatten)]
        progress: Progress,
    }

    struct CounterPatchAnswered {
        #[serde(flatten)]
        review: Moved,
        counter_patch_status: Option<String>,
        revision?: Option<u32>,
        message?: Option<String>,
        #[serde(flatten)]
        missed: Missed,
    }

    struct Closed {
        #[serde(flatten)]
        review: Moved,
        closed_by: String,
        #[serde(flatten)]
        missed: Missed,
    }

    struct Withdrawn {
        #[serde(flatten)]
        review: Moved,
        #[serde(flatten)]
        missed: Missed,
    }

    struct MessageAdded {
        #[serde(flatten)]
        remarks: Remarks,
        #[serde(flatten)]
        review: Moved,
        round: u32,
        #[serde(flatten)]
        missed: Missed,
        /// If the message has put the review back in the queue.
        next?: Option<String>,
    }
}

async fn gather(call: &Call, existing: Option<&Stored>, given: &mut CreateReview) -> Result<Option<IncomingDiff>> {
    if given.from_git.is_none() && !given.paths.is_empty() {
        return Err(Failure::invalid("paths narrows from_git, which is missing.", "Pass from_git too, or omit paths."));
    }
    let (project, tree) = match existing {
        Some(stored) => (stored.project, tree_for(call, stored)?),
        None => (call.resolved.found.rules_key(), call.resolved.found.tree.clone()),
    };
    match (given.diff.take(), &given.from_git) {
        (Some(_), Some(_)) => Err(Failure::invalid("diff and from_git are both given.", "Pass only one.")),
        (Some(Diff(diff)), None) => {
            IncomingDiff::typed(call, project, tree.as_deref(), diff, given.skip_diff_validation).await.map(Some)
        }
        (None, Some(source)) => {
            call.require_own_tree(tree.as_deref(), source, existing).await?;
            IncomingDiff::from_git(call, (project, existing), tree.as_deref(), source, &given.paths).await.map(Some)
        }
        (None, None) => Ok(None),
    }
}

/// Also returns the version that the caller had seen before.
async fn submit(call: &Call, mut given: CreateReview) -> Result<(Outcome, u32)> {
    let existing = given.review_id.as_deref().map(|id| call.find(Kind::Review, id)).transpose()?;
    // Looked up before git is, because the tree may have moved on since the first try.
    if let Some(receipt) = &call.receipt {
        let project = existing.as_ref().map_or(call.project().key, |stored| stored.project);
        if let Some(earlier) = call.peek(|view| Outcome::earlier(view, project, receipt))? {
            let seen = call.seen_version(&earlier.stored)?;
            return Ok((earlier, seen));
        }
    }
    let incoming = gather(call, existing.as_ref(), &mut given).await?;
    let CreateReview { intent, description, agent_type, agent_role, phase, plan, task, task_id, category, .. } = given;
    let patch = incoming.as_ref().map(|incoming| incoming.patch.clone());
    let task_id = task_id.map(|id| call.whole_id(Kind::Task, &id)).transpose()?;
    let command = Command::Propose(Propose {
        intent,
        description,
        patch,
        agent_type,
        agent_role,
        phase,
        plan,
        task,
        task_id,
        category,
    });
    let mut submission = match existing {
        Some(stored) => call.about(Kind::Review, &stored.item.id, command),
        None => call.creating(command)?,
    };
    incoming.into_iter().for_each(|incoming| incoming.add_to(&mut submission));
    call.submit_after(submission).await
}

pub async fn propose(call: Call, given: CreateReview) -> Result<Proposed> {
    let (revised, wants_verdict, timeout) = (given.review_id.is_some(), given.wait, given.timeout_s);
    let (Outcome { mut stored, remarks, .. }, seen) = submit(&call, given).await?;
    let waits = wants_verdict || (stored.item.is_being_checked() && call.reviewer().is_summoned());
    let mut wait = call.wait(waits, timeout, || vec![Topic::Item(stored.key)]);
    if waits && !call.must_start_reviewer(&stored) {
        loop {
            stored = call.find(Kind::Review, &stored.item.id)?;
            let has_step = stored.item.next_step(&call.actor).is_some() || call.must_start_reviewer(&stored);
            let is_wanted = wants_verdict || stored.item.is_being_checked();
            if stored.item.standing.closed || has_step || !is_wanted || wait.timed_out {
                break;
            }
            wait.next().await?;
        }
    }
    let body = stored.review();
    Ok(Proposed {
        review: (&stored).into(),
        project: call.project_label(&stored)?,
        revised,
        revision: body.revision.number,
        files: stored.item.patch().map(FileSummary::from),
        remarks,
        task_id: body.task_id.clone(),
        claimed_by: body.claimed_by.clone(),
        verdict_reason: body.verdict_reason.clone(),
        progress: Progress::read(&call, &stored, seen, true, wait.timed_out)?,
    })
}

async fn send(call: &Call, review_id: &str, command: Command) -> Result<(Outcome, Missed)> {
    Missed::submit(call, call.about(Kind::Review, review_id, command)).await
}

fn answered(call: &Call, stored: &Stored, revision: Option<u32>, missed: Missed) -> CounterPatchAnswered {
    let message =
        revision.map(|number| format!("The counter-patch is now revision {number}. {}", call.step_to_verdict(stored)));
    CounterPatchAnswered {
        review: stored.into(),
        counter_patch_status: stored.review().counter_patch_status.clone(),
        revision,
        message,
        missed,
    }
}

pub async fn accept_counter_patch(call: Call, OneReview { review_id }: OneReview) -> Result<CounterPatchAnswered> {
    let (Outcome { stored, .. }, missed) = send(&call, &review_id, Command::AcceptCounterPatch(Remark::NONE)).await?;
    Ok(answered(&call, &stored, Some(stored.review().revision.number), missed))
}

pub async fn reject_counter_patch(call: Call, OneReview { review_id }: OneReview) -> Result<CounterPatchAnswered> {
    let (Outcome { stored, .. }, missed) = send(&call, &review_id, Command::RejectCounterPatch(Remark::NONE)).await?;
    Ok(answered(&call, &stored, None, missed))
}

pub async fn close(call: Call, CloseReview { review_id, closer_role }: CloseReview) -> Result<Closed> {
    let closed_by = closer_role.clone().unwrap_or_else(|| "proposer".into());
    let (Outcome { stored, .. }, missed) = send(&call, &review_id, Command::CloseReview(Close { closer_role })).await?;
    Ok(Closed { review: (&stored).into(), closed_by, missed })
}

pub async fn withdraw(call: Call, WithdrawReview { review_id, reason }: WithdrawReview) -> Result<Withdrawn> {
    let (Outcome { stored, .. }, missed) =
        send(&call, &review_id, Command::WithdrawReview(Remark { text: reason })).await?;
    Ok(Withdrawn { review: (&stored).into(), missed })
}

pub async fn add_message(
    call: Call,
    AddMessage { review_id, sender_role, body, metadata }: AddMessage,
) -> Result<MessageAdded> {
    let command = Command::Say(Say { side: sender_role.unwrap_or_default(), body, metadata });
    let (Outcome { stored, remarks, before, .. }, missed) = send(&call, &review_id, command).await?;
    let is_queued = stored.item.standing.ready && before.is_some_and(|before| !before.item.standing.ready);
    let next = is_queued.then(|| call.step_to_verdict(&stored));
    Ok(MessageAdded { remarks, review: (&stored).into(), round: stored.review().revision.number, missed, next })
}
