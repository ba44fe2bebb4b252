//! Reading one review.

use super::background::TaskBrief;
use super::claimed::{CHECKS_CUT, FILES_CUT, HEAD_CUT};
use super::paging::Room;
use super::parts::{ChangedFile, DiffPage, Progress, files, page};
use super::room::{self, Field, json_bytes};
use super::sent::{self, Part};
use super::summarised::{SUMMARISED_NOTE, Summarised, SummarisedFile};
use crate::base::failure::Result;
use crate::base::{clock, limits};
use crate::model::checks::{CheckLog, CheckState};
use crate::model::{HUMAN, Kind, Patch, Requirement, Spans};
use crate::replies;
use crate::service::call::{Call, Request};
use crate::service::waiting::{Follow, Update};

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
        /// For a person, who is shown them each time.
        #[serde(skip)]
        all_check_logs: Vec<CheckLog>,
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
        /// Only of the current revision.
        checks?: Vec<CheckState>,
        /// For the claim's holder: the task's brief, and the files that its pages leave out.
        brief?: Option<TaskBrief>,
        summarised?: Vec<SummarisedFile>,
        summarised_note?: Option<&'static str>,
        /// The fields that did not fit, and how to get the rest.
        cut?: Vec<&'static str>,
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
        next?: Option<String>,
    }
}

/// It counts as having seen the review.
pub async fn status(request: Request, follow: Follow) -> Result<ReviewStatus> {
    let waits = follow.wait;
    let (call, Update { stored, seen, timed_out }) = request.follow(Kind::Review, follow).await?;
    let (project, progress) = (call.project_label(&stored)?, Progress::read(&call, &stored, seen, waits, timed_out)?);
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
        all_check_logs: item.check_logs().collect(),
        requirements: stored.item.standing.requirements,
        progress,
    })
}

impl ProposalHead {
    /// Shortens the fields until they take no more than `bytes`.
    fn fit(&mut self, bytes: usize) {
        let excess = json_bytes(self).saturating_sub(bytes);
        let mut fields: Vec<Field> = vec![
            (&mut self.intent, HEAD_CUT),
            (&mut self.description, HEAD_CUT),
            (&mut self.project, HEAD_CUT),
            (&mut self.category, HEAD_CUT),
            (&mut self.affected_files, FILES_CUT),
            (&mut self.counter_patch_affected_files, FILES_CUT),
            (&mut self.summarised, FILES_CUT),
            (&mut self.checks, CHECKS_CUT),
        ];
        fields.extend(self.brief.iter_mut().flat_map(TaskBrief::fields));
        self.cut = room::shorten(fields, excess);
    }
}

impl Proposal {
    /// Adds the `wanted` parts of the diff from `offset` on, then the counter-patch. Returns what it has of the diff.
    fn fill(
        &mut self,
        diff: Option<&[u8]>,
        wanted: &Spans,
        counter: Option<&[u8]>,
        offset: usize,
        room: Room,
    ) -> Spans {
        let rest = wanted.without(&(0..offset).into());
        let (shown, sent) = diff.map(|diff| DiffPage::of(diff, &rest, room)).unwrap_or_default();
        self.page = shown;
        let Some(counter) = counter else { return sent };
        let diff_size = diff.map_or(0, <[u8]>::len);
        let (start, used) = (offset.saturating_sub(diff_size), self.page.diff.as_ref().filter(|text| !text.is_empty()));
        let holds = used.map_or(room, |text| room.after(text)).holds(counter.get(start..).unwrap_or_default());
        let (text, next) = if (holds == 0 && used.is_some()) || self.page.next_offset.is_some() {
            (String::new(), Some(start))
        } else {
            let page = page(counter, start, holds);
            (page.text, page.next_offset)
        };
        self.counter_patch = Some(Some(text));
        self.counter_patch_cut = next.map(|_| "It follows the diff: pass next_offset as offset.");
        self.page.next_offset = self.page.next_offset.or(next.map(|next| diff_size + next));
        sent
    }
}

/// The claim's holder is sent the source, as its claim was. Anyone else is sent the diff exactly.
pub async fn proposal(call: Call, given: GetProposal) -> Result<Proposal> {
    let (name, number) = (call.name(Kind::Review, &given.review_id), given.revision);
    let read = call.read(move |view| {
        let stored = view.find(&name)?;
        let (revision, body) = (view.revision(&stored, number)?, stored.review());
        let counter = body.counter_patch.as_ref().filter(|_| revision.number == body.revision.number);
        let counter = counter.map(|counter| counter.patch.clone());
        let text = |patch: &Option<Patch>| patch.as_ref().map(|patch| view.diff(&stored, patch)).transpose();
        let texts = (text(&revision.patch)?, text(&counter)?);
        Ok((stored, revision, counter, texts))
    });
    let (stored, revision, counter, (diff, counter_diff)) = read.await?;
    let (item, patch, offset) = (&stored.item, revision.patch.as_ref(), given.offset.unwrap_or(0) as usize);
    let is_reviewer = item.is_held_by(call.id()) && call.actor.role != HUMAN;
    let summarised = match patch.filter(|_| is_reviewer) {
        Some(patch) => Summarised::find(&call, &stored, patch).await,
        None => Summarised::default(),
    };
    let max_bytes = given.max_bytes.filter(|bytes| *bytes > 0);
    let mut reply = Proposal {
        id: item.id.clone(),
        status: item.status.clone(),
        revision: revision.number,
        head: None,
        page: DiffPage::default(),
        counter_patch: (offset == 0).then_some(None),
        counter_patch_cut: None,
        next: None,
    };
    if offset == 0 {
        let head = reply.head.insert(ProposalHead {
            intent: revision.intent.clone(),
            description: revision.description.clone(),
            affected_files: patch.map(|patch| files(&patch.files)),
            project: call.project_label(&stored)?,
            category: item.category.clone(),
            counter_patch_affected_files: counter.map(|patch| files(&patch.files)),
            counter_patch_status: stored.review().counter_patch_status.clone(),
            diff_hash: patch.map(|patch| patch.hash.clone()),
            checks: if revision.number == stored.review().revision.number { item.checks() } else { vec![] },
            brief: if is_reviewer { TaskBrief::read(&call, &stored)? } else { None },
            summarised_note: summarised.files.first().map(|_| SUMMARISED_NOTE),
            summarised: summarised.files,
            cut: vec![],
        });
        if max_bytes.is_none() {
            head.fit(limits::REPLY_BYTES * 3 / 4);
        }
    }
    let room = Room::left(&call, max_bytes, json_bytes(&reply));
    let wanted = patch.map(Patch::whole).unwrap_or_default().without(&summarised.spans);
    let shown = reply.fill(diff.as_deref(), &wanted, counter_diff.as_deref(), offset, room);
    sent::note(&call, &stored, &revision, Part::Diff(shown.with(&summarised.spans))).await?;
    reply.next = sent::next_step(&call, &stored)?;
    Ok(reply)
}

/// The revision that the caller last saw, if it has been replaced since.
pub fn last_seen_revision(call: &Call, review_id: &str) -> Result<Option<u32>> {
    let stored = call.find(Kind::Review, review_id)?;
    match call.seen_version(&stored)? {
        0 => Ok(None),
        version => call.peek(|view| view.revision_replaced_after(&stored, version)),
    }
}
