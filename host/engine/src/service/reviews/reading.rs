//! Reading one review.

use super::parts::{ChangedFile, DiffPage, Progress, files, page};
use crate::base::failure::Result;
use crate::base::{clock, limits};
use crate::model::{Kind, Requirement};
use crate::replies;
use crate::service::call::{Call, Request};
use crate::service::waiting::{Follow, Update};
use crate::store::{Stored, View};

#[derive(Default)]
pub struct GetProposal {
    pub review_id: String,
    /// None for the current one.
    pub revision: Option<u32>,
    pub offset: Option<u32>,
    pub max_bytes: Option<u32>,
}

replies! {
    struct ReviewStatus {
        id: String,
        status: String,
        intent: String,
        agent_type: String,
        agent_role: String,
        phase: Option<String>,
        plan: Option<String>,
        task: Option<String>,
        project: Option<String>,
        claimed_by: Option<String>,
        verdict_reason: Option<String>,
        priority: String,
        current_round: u32,
        category: Option<String>,
        updated_at: String,
        requirements: Vec<Requirement>,
        task_id?: Option<String>,
        #[serde(flatten)]
        progress: Progress,
    }

    /// What only the first page of a proposal has.
    struct ProposalHead {
        intent: String,
        description: Option<String>,
        affected_files: Option<Vec<ChangedFile>>,
        project: Option<String>,
        category: Option<String>,
        counter_patch_affected_files: Option<Vec<ChangedFile>>,
        counter_patch_status: Option<String>,
        diff_hash?: Option<String>,
    }

    /// The diff and the counter-patch are paged as one text, the second after the first.
    struct Proposal {
        id: String,
        status: String,
        revision: u32,
        #[serde(flatten)]
        head: Option<ProposalHead>,
        #[serde(flatten)]
        page: DiffPage,
        /// On a first page it is there even when there is none.
        counter_patch?: Option<Option<String>>,
        counter_patch_cut?: Option<&'static str>,
    }
}

/// It counts as having seen the review.
pub async fn status(request: Request, follow: Follow) -> Result<ReviewStatus> {
    let (call, Update { stored, seen, timed_out }) = request.follow(Kind::Review, follow).await?;
    let (project, progress) = (call.project_label(&stored)?, Progress::read(&call, &stored, seen, timed_out)?);
    let (item, body) = (&stored.item, stored.review());
    Ok(ReviewStatus {
        id: item.id.clone(),
        status: item.status.clone(),
        intent: body.revision.intent.clone(),
        agent_type: body.agent_type.clone(),
        agent_role: body.agent_role.clone(),
        phase: body.phase.clone(),
        plan: body.plan.clone(),
        task: body.task.clone(),
        project,
        claimed_by: body.claimed_by.clone(),
        verdict_reason: body.verdict_reason.clone(),
        priority: body.priority.clone(),
        current_round: body.revision.number,
        category: item.category.clone(),
        updated_at: clock::plain(item.updated_at),
        task_id: body.task_id.clone(),
        requirements: stored.item.standing.requirements,
        progress,
    })
}

fn read_proposal(view: &View, stored: &Stored, given: &GetProposal) -> Result<Proposal> {
    let (item, body, revision) = (&stored.item, stored.review(), view.revision(stored, given.revision)?);
    let counter =
        body.counter_patch.as_ref().filter(|_| revision.number == body.revision.number).map(|counter| &counter.patch);
    let (patch, offset) = (revision.patch.as_ref(), given.offset.unwrap_or(0) as usize);
    let head = ProposalHead {
        intent: revision.intent.clone(),
        description: revision.description.clone(),
        affected_files: patch.map(|patch| files(&patch.files)),
        project: view.project_label(stored)?,
        category: item.category.clone(),
        counter_patch_affected_files: counter.map(|patch| files(&patch.files)),
        counter_patch_status: body.counter_patch_status.clone(),
        diff_hash: patch.map(|patch| patch.hash.clone()),
    };
    let room = given.max_bytes.filter(|bytes| *bytes > 0).unwrap_or(limits::DEFAULT_DIFF_PAGE_BYTES) as usize;
    let mut reply = Proposal {
        id: item.id.clone(),
        status: item.status.clone(),
        revision: revision.number,
        head: (offset == 0).then_some(head),
        page: patch.map(|patch| DiffPage::read(view, stored, patch, offset, room)).transpose()?.unwrap_or_default(),
        counter_patch: (offset == 0).then_some(None),
        counter_patch_cut: None,
    };
    let Some(counter) = counter else { return Ok(reply) };
    let (diff_size, used) =
        (patch.map_or(0, |patch| patch.size as usize), reply.page.diff.as_ref().map_or(0, String::len));
    let (start, room) = (offset.saturating_sub(diff_size), room.saturating_sub(used));
    let (text, next) = if room == 0 || reply.page.next_offset.is_some() {
        (String::new(), Some(start))
    } else {
        let page = page(&view.diff(stored, counter)?, start, room);
        (page.text, page.next_offset)
    };
    reply.counter_patch = Some(Some(text));
    reply.counter_patch_cut = next.map(|_| "It follows the diff: pass next_offset as offset.");
    reply.page.next_offset = reply.page.next_offset.or(next.map(|next| diff_size + next));
    Ok(reply)
}

pub async fn proposal(call: Call, given: GetProposal) -> Result<Proposal> {
    let name = call.name(Kind::Review, &given.review_id);
    call.read(move |view| read_proposal(view, &view.find(&name)?, &given)).await
}

/// The revision that the caller last saw, if it has been replaced since.
pub fn last_seen_revision(call: &Call, review_id: &str) -> Result<Option<u32>> {
    let stored = call.find(Kind::Review, review_id)?;
    match call.seen_version(&stored)? {
        0 => Ok(None),
        version => call.peek(|view| view.revision_replaced_after(&stored, version)),
    }
}
