//! Reading one review.

use serde_json::{Value, json};

use super::present::{self, review};
use crate::failure::{Failure, NOT_FOUND, Result};
use crate::policy::types::Patch;
use crate::store::{Kind, Stored, View};
use crate::tools::arguments::{Timeout, arguments};
use crate::tools::call::find;
use crate::tools::waiting::News;
use crate::tools::{Call, Request, put};

use crate::{clock, limits};

arguments! {
    pub struct GetReviewStatus {
        review_id: String,
        wait: bool = "Until it changes",
        since: Option<u32> = "The version you saw",
        timeout_s: Timeout,
    }
}

pub async fn get_review_status(
    request: Request,
    GetReviewStatus { review_id, wait, since, timeout_s }: GetReviewStatus,
) -> Result<Value> {
    let (call, News { stored, seen, timed_out }) =
        request.await_news(Kind::Review, &review_id, wait, since, &timeout_s).await?;
    let (item, body) = (&stored.item, review(&stored));
    let mut reply = json!({
        "id": item.id,
        "status": item.status,
        "intent": body.revision.intent,
        "agent_type": body.agent_type,
        "agent_role": body.agent_role,
        "phase": body.phase,
        "plan": body.plan,
        "task": body.task,
        "project": call.project_label(&stored)?,
        "claimed_by": body.claimed_by,
        "verdict_reason": body.verdict_reason,
        "priority": body.priority,
        "current_round": body.revision.number,
        "category": item.category,
        "updated_at": clock::plain(item.updated_at),
        "requirements": item.standing.requirements,
    });
    put(&mut reply, "task_id", &body.task_id);
    present::put_progress(&mut reply, &call, &stored, Some(seen), timed_out)?;
    Ok(reply)
}

arguments! {
    pub struct GetProposal {
        review_id: String,
        revision: Option<u32>,
        offset: Option<u32> = "next_offset of the last page",
        max_bytes: Option<u32>,
    }
}

/// The diff and the counter-patch are paged as one text, the second after the first.
fn put_pages(
    reply: &mut Value,
    view: &View,
    stored: &Stored,
    (patch, counter): (Option<&Patch>, Option<&Patch>),
    offset: usize,
    mut room: usize,
) -> Result {
    let diff_size = patch.map_or(0, |patch| patch.size as usize);
    if let Some(patch) = patch {
        let page = present::page(&present::diff_of(view, stored, patch)?, offset, room);
        room = if page.next_offset.is_some() { 0 } else { room.saturating_sub(page.text.len()) };
        present::put_diff_page(reply, patch, page);
    }
    let Some(counter) = counter else { return Ok(()) };
    let start = offset.saturating_sub(diff_size);
    let (text, next) = match room {
        0 => (String::new(), Some(start)),
        _ => {
            let page = present::page(&present::diff_of(view, stored, counter)?, start, room);
            (page.text, page.next_offset)
        }
    };
    reply["counter_patch"] = text.into();
    if let Some(next) = next {
        reply["counter_patch_cut"] = "It follows the diff: pass next_offset as offset.".into();
        if reply.get("next_offset").is_none() {
            reply["next_offset"] = (diff_size + next).into();
        }
    }
    Ok(())
}

fn proposal(view: &View, stored: &Stored, given: &GetProposal) -> Result<Value> {
    let (item, body) = (&stored.item, review(stored));
    let current = body.revision.number;
    let revision = match given.revision.filter(|number| *number != current) {
        None => body.revision.clone(),
        Some(number) => view.old_revision(stored, number)?.ok_or_else(|| {
            Failure::new(
                NOT_FOUND,
                format!("Revision {number} not found."),
                format!("The current revision is {current}."),
            )
        })?,
    };
    let counter = body.counter_patch.as_ref().filter(|_| revision.number == current).map(|counter| &counter.patch);
    let offset = given.offset.unwrap_or(0) as usize;
    let mut reply = json!({"id": item.id, "status": item.status, "revision": revision.number, "diff": null});
    if offset == 0 {
        let first_page = json!({
            "intent": revision.intent,
            "description": revision.description,
            "affected_files": revision.patch.as_ref().map(|patch| present::files(&patch.files)),
            "project": view.project_label(stored)?,
            "category": item.category,
            "counter_patch": null,
            "counter_patch_affected_files": counter.map(|patch| present::files(&patch.files)),
            "counter_patch_status": body.counter_patch_status,
        });
        crate::tools::merge(&mut reply, first_page);
        put(&mut reply, "diff_hash", revision.patch.as_ref().map(|patch| &patch.hash));
    }
    let room = given.max_bytes.filter(|bytes| *bytes > 0).unwrap_or(limits::DEFAULT_DIFF_PAGE_BYTES) as usize;
    put_pages(&mut reply, view, stored, (revision.patch.as_ref(), counter), offset, room)?;
    Ok(reply)
}

pub async fn get_proposal(call: Call, given: GetProposal) -> Result<Value> {
    call.read(move |view| proposal(view, &find(view, Kind::Review, &given.review_id)?, &given)).await
}
