//! The author's tools.

use serde_json::{Value, json};

use super::intake::{Intake, tree_for};
use super::present::{self, moved, review};
use crate::failure::{Failure, Result};
use crate::policy::types::{Close, Command, Propose, Say};
use crate::store::{Kind, Stored};
use crate::tools::arguments::{Diff, Timeout, arguments};
use crate::tools::call::{find, replay};
use crate::tools::motion::{Motion, Subject};
use crate::tools::{Call, inbox, merge, put};
use crate::waiters::Topic;
use crate::write::remark;

arguments! {
    pub struct CreateReview {
        intent: Option<String> = "One line; required unless revising",
        description: Option<String>,
        from_git: Option<String> = "worktree, staged, a commit, or a range A..B",
        paths: Vec<String> = "Narrows from_git",
        diff: Option<Diff>,
        review_id: Option<String>,
        task_id: Option<String> = "The task it is for",
        wait: bool = "For the verdict",
        timeout_s: Timeout,
        agent_type: Option<String> = "Your name",
        agent_role: Option<String>,
        phase: Option<String>,
        plan: Option<String>,
        task: Option<String>,
        category: Option<String>,
        skip_diff_validation: bool,
        idempotency_key: Option<String>,
    }
}

async fn gather(call: &Call, existing: Option<&Stored>, given: &mut CreateReview) -> Result<Option<Intake>> {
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
            Intake::typed(call, project, tree.as_deref(), diff, given.skip_diff_validation).await.map(Some)
        }
        (None, Some(source)) => Intake::from_git(call, project, tree.as_deref(), source, &given.paths).await.map(Some),
        (None, None) => Ok(None),
    }
}

/// Returns the review, and what to tell the author about how it was taken in.
async fn propose(call: &Call, mut given: CreateReview) -> Result<(Stored, Value)> {
    let existing = given.review_id.as_deref().map(|id| call.peek(|view| find(view, Kind::Review, id))).transpose()?;
    let home = existing.as_ref().map_or(call.resolved.found.project.key, |stored| stored.project);
    let receipt = given.idempotency_key.take().and(call.receipt.clone());
    // Looked up before git is, because the tree may have moved on since the first try.
    if let Some(receipt) = &receipt
        && let Some(earlier) = call.peek(|view| view.earlier_result(home, receipt))?
    {
        return Ok(replay(earlier));
    }
    let intake = gather(call, existing.as_ref(), &mut given).await?;
    let CreateReview { intent, description, agent_type, agent_role, phase, plan, task, task_id, category, .. } = given;
    let patch = intake.as_ref().map(|intake| intake.patch.clone());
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
    let (is_revision, incoming) = (existing.is_some(), intake.as_ref().map(|intake| intake.diff.clone()));
    let subject = existing.map_or(Subject::New, |stored| Subject::Of(Kind::Review, stored.item.id));
    let motion = Motion::new(call, subject, command, incoming).await?;
    call.write_once(is_revision.then_some(home), receipt, move |referee, project| {
        let stored = motion.filed_in(project).carry_out(referee)?.stored;
        intake.iter().try_for_each(|intake| intake.store(referee.tx, &stored))?;
        Ok((stored, intake.map_or(json!({}), |intake| intake.remarks())))
    })
    .await
}

pub async fn create_review(call: Call, given: CreateReview) -> Result<Value> {
    let (is_revision, wants_verdict, timeout) = (given.review_id.is_some(), given.wait, Timeout(given.timeout_s.0));
    let (mut stored, remarks) = propose(&call, given).await?;
    let proposed_version = stored.item.version;
    call.saw(&stored);
    let mut wait = call.wait(wants_verdict, &timeout, || vec![Topic::Item(stored.key)]);
    if wants_verdict {
        loop {
            stored = call.peek(|view| find(view, Kind::Review, &stored.item.id))?;
            if stored.item.standing.closed || inbox::next_step(&stored, &call.actor).is_some() || wait.timed_out {
                break;
            }
            wait.next().await?;
        }
    }
    let mut reply = moved(&stored);
    reply["project"] = json!(call.project_label(&stored)?);
    put(&mut reply, "revised", is_revision);
    let body = review(&stored);
    reply["revision"] = body.revision.number.into();
    body.revision.patch.iter().for_each(|patch| present::put_file_summary(&mut reply, patch));
    merge(&mut reply, remarks);
    put(&mut reply, "task_id", &body.task_id);
    put(&mut reply, "claimed_by", &body.claimed_by);
    put(&mut reply, "verdict_reason", &body.verdict_reason);
    present::put_progress(&mut reply, &call, &stored, Some(proposed_version), wait.timed_out)?;
    Ok(reply)
}

arguments! {
    pub struct OneReview {
        review_id: String,
    }
}

pub async fn accept_counter_patch(call: Call, OneReview { review_id }: OneReview) -> Result<Value> {
    let stored = call.send(Kind::Review, review_id, Command::AcceptCounterPatch(remark(None))).await?.stored;
    let (mut reply, body) = (moved(&stored), review(&stored));
    let message = format!(
        "The counter-patch is now revision {}. Wait for its approval with get_review_status.",
        body.revision.number
    );
    merge(
        &mut reply,
        json!({"counter_patch_status": body.counter_patch_status, "revision": body.revision.number, "message": message}),
    );
    Ok(reply)
}

pub async fn reject_counter_patch(call: Call, OneReview { review_id }: OneReview) -> Result<Value> {
    let stored = call.send(Kind::Review, review_id, Command::RejectCounterPatch(remark(None))).await?.stored;
    let mut reply = moved(&stored);
    reply["counter_patch_status"] = json!(review(&stored).counter_patch_status);
    Ok(reply)
}

arguments! {
    pub struct CloseReview {
        review_id: String,
        closer_role: Option<String>,
    }
}

pub async fn close_review(call: Call, CloseReview { review_id, closer_role }: CloseReview) -> Result<Value> {
    let closed_by = closer_role.clone().unwrap_or_else(|| "proposer".into());
    let mut reply =
        moved(&call.send(Kind::Review, review_id, Command::CloseReview(Close { closer_role })).await?.stored);
    reply["closed_by"] = closed_by.into();
    Ok(reply)
}

arguments! {
    pub struct WithdrawReview {
        review_id: String,
        reason: Option<String>,
    }
}

pub async fn withdraw_review(call: Call, WithdrawReview { review_id, reason }: WithdrawReview) -> Result<Value> {
    Ok(moved(&call.send(Kind::Review, review_id, Command::WithdrawReview(remark(reason))).await?.stored))
}

arguments! {
    pub struct AddMessage {
        review_id: String,
        sender_role: String = "proposer or reviewer",
        body: String,
        metadata: Option<String>,
        idempotency_key: Option<String>,
    }
}

pub async fn add_message(
    call: Call,
    AddMessage { review_id, sender_role, body, metadata, idempotency_key }: AddMessage,
) -> Result<Value> {
    let before = call.peek(|view| find(view, Kind::Review, &review_id))?;
    let was_current = call.seen_version(&before)? >= before.item.version;
    let command = Command::Say(Say { side: sender_role, body, metadata });
    let motion = Motion::new(&call, Subject::Of(Kind::Review, review_id), command, None).await?;
    let (stored, mut reply) = call
        .write_once(Some(before.project), idempotency_key.and(call.receipt.clone()), move |referee, _| {
            let outcome = motion.carry_out(referee)?;
            Ok((outcome.stored, json!({"message_id": outcome.message_ids.first()})))
        })
        .await?;
    if was_current && stored.item.version == before.item.version + 1 {
        call.saw(&stored);
    }
    merge(&mut reply, moved(&stored));
    reply["round"] = review(&stored).revision.number.into();
    Ok(reply)
}
