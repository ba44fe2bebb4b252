//! What a reviewer must know besides the change: what the task asked for, and what the last round did.

use std::collections::BTreeSet;

use super::missed::{self, Verdict};
use super::parts::LineNote;
use super::room::Field;
use crate::base::failure::Result;
use crate::model::{Kind, Line, Question};
use crate::replies;
use crate::sandbox::Meaning;
use crate::service::call::Call;
use crate::store::{Logged, Posted, Stored, Thread};

/// More than a reply has room for.
const ROWS_READ: usize = 1000;

replies! {
    struct Answer {
        question: String,
        answer: String,
    }

    struct TaskBrief {
        task_id: String,
        description: String,
        answers?: Vec<Answer>,
    }

    /// The latest earlier revision that had a verdict.
    struct LastRound {
        revision: u32,
        verdict: String,
        reviewer: String,
        reason?: Option<String>,
        /// That revision's other verdicts, newest first.
        others?: Vec<Verdict>,
        comments?: Vec<LineNote>,
    }
}

impl TaskBrief {
    pub(super) fn read(call: &Call, review: &Stored) -> Result<Option<Self>> {
        let Some(id) = &review.review().task_id else { return Ok(None) };
        let task = call.peek(|view| Ok(view.items_at(view.key_of(review.project, id)?)?.pop()))?;
        let answer =
            |asked: &Question| Some(Answer { question: asked.question.clone(), answer: asked.resolution.clone()? });
        Ok(task.filter(|task| task.kind() == Kind::Task).map(|task| Self {
            task_id: id.clone(),
            description: task.task().description.clone(),
            answers: task.task().questions.iter().filter_map(answer).collect(),
        }))
    }

    pub(super) fn fields(&mut self) -> [Field<'_>; 2] {
        let note = "brief: get_proposal with max_bytes has all of it.";
        [(&mut self.description, note), (&mut self.answers, note)]
    }
}

impl LastRound {
    pub(super) async fn read(call: &Call, stored: &Stored) -> Result<Option<Self>> {
        let current = stored.review().revision.number;
        if current == 1 {
            return Ok(None);
        }
        let events = call.peek(|view| view.verdicts(stored, (0, stored.item.version), ROWS_READ))?;
        let names: BTreeSet<_> = events.iter().map(|event| event.name.clone()).collect();
        let deciding = call.which_mean(Meaning::Verdict, names.into_iter().collect()).await?;
        let read = |event: Logged| Some((deciding.contains(&event.name), missed::verdict(event)?));
        let mut round: Vec<_> = events.into_iter().filter_map(read).collect();
        let numbers = round.iter().filter_map(|(_, given)| u32::try_from(given.revision?).ok());
        let Some(revision) = numbers.filter(|number| *number < current).max() else { return Ok(None) };
        round.retain(|(_, given)| given.revision == Some(revision.into()));
        // A comment heads the round only if nothing decided it.
        let (_, Verdict { verdict, reviewer, reason, .. }) =
            round.remove(round.iter().position(|(decides, _)| *decides).unwrap_or(0));
        let others = round.into_iter().map(|(_, given)| given).collect();
        let mut last = Self { revision, verdict, reviewer, reason, others, comments: vec![] };
        let thread = Thread { round: Some(last.revision), on_lines: Some(true), ..Thread::default() };
        let note = |Posted { message, .. }| LineNote {
            path: message.path.unwrap_or_default(),
            line: Line::of(message.line).new,
            old_line: Line::of(message.line).old,
            body: message.body,
        };
        last.comments = call.peek(|view| view.messages(stored, &thread, ROWS_READ))?.into_iter().map(note).collect();
        Ok(Some(last))
    }

    pub(super) fn fields(&mut self) -> [Field<'_>; 4] {
        let in_timeline = "last_round: get_review_timeline has all of the verdict.";
        [
            (&mut self.reviewer, in_timeline),
            (&mut self.reason, in_timeline),
            (&mut self.others, in_timeline),
            (&mut self.comments, "last_round: get_discussion has all of the comments."),
        ]
    }
}
