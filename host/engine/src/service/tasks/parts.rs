//! Pieces of replies that several task services share.

use crate::base::clock;
use crate::base::failure::Result;
use crate::model::{Item, Kind, Question};
use crate::replies;
use crate::store::{Posted, Stored, View};

const MESSAGES_SHOWN: usize = 10;
const MESSAGE_CHARACTERS: usize = 2000;

replies! {
    /// A question for the human, and its answer if it has one.
    struct Decision {
        id: String,
        question: String,
        context: Option<String>,
        options: Vec<String>,
        decision_type: String,
        status: String,
        resolution: Option<String>,
        resolved_at?: Option<String>,
        resolved_by?: Option<String>,
    }

    struct Dependency {
        task_id: String,
        status: String,
        description: String,
        outcome: Option<String>,
    }

    struct LinkedReview {
        review_id: String,
        status: String,
    }

    struct RecentMessage {
        sender: String,
        role: String,
        body: String,
        created_at: String,
        cut?: Option<&'static str>,
    }

    /// Everything that a worker needs to start, or to go on after losing its context.
    struct Brief {
        task_id: String,
        status: String,
        description: String,
        current_phase: String,
        priority: String,
        phased?: bool,
        repo?: Option<String>,
        issue_number?: Option<u32>,
        branch?: Option<String>,
        files?: Vec<String>,
        depends_on?: Vec<String>,
        dependencies?: Vec<Dependency>,
        reviews?: Vec<LinkedReview>,
        answers?: Vec<Decision>,
        recent_messages: Vec<RecentMessage>,
    }
}

impl From<&Question> for Decision {
    fn from(asked: &Question) -> Self {
        let Question {
            id,
            question,
            context,
            options,
            decision_type,
            status,
            resolution,
            resolved_at,
            resolved_by,
            ..
        } = asked.clone();
        let (resolved_at, resolved_by) = (resolved_at.map(clock::iso), resolved_by.map(|party| party.name));
        Self { id, question, context, options, decision_type, status, resolution, resolved_at, resolved_by }
    }
}

pub(super) fn pending_decisions(item: &Item) -> Vec<Decision> {
    item.open_question().map(Decision::from).into_iter().collect()
}

/// What keeps it from being claimed or completed.
pub(super) fn obstacles(item: &Item) -> Vec<String> {
    item.unmet().map(|requirement| requirement.detail.clone()).collect()
}

impl Brief {
    pub(super) fn read(view: &View, stored: &Stored) -> Result<Self> {
        let (item, body) = (&stored.item, stored.task().clone());
        let (mut dependencies, mut reviews) = (vec![], vec![]);
        for related in view.items_at(view.watched(stored)?)? {
            let (id, status) = (related.item.id.clone(), related.item.status.clone());
            match related.kind() {
                Kind::Task => {
                    let (description, outcome) = (related.item.title(), related.task().outcome.clone());
                    dependencies.push(Dependency { task_id: id, status, description, outcome });
                }
                Kind::Review => reviews.push(LinkedReview { review_id: id, status }),
                Kind::Entry => {}
            }
        }
        let recent = |Posted { sender, at, message, .. }| {
            let body: String = message.body.chars().take(MESSAGE_CHARACTERS).collect();
            let cut = (body.len() < message.body.len()).then_some("`docket task show` has all of it.");
            RecentMessage { sender, role: message.side, body, created_at: clock::iso(at), cut }
        };
        Ok(Self {
            task_id: item.id.clone(),
            status: item.status.clone(),
            description: body.description,
            current_phase: body.phase,
            priority: body.priority,
            phased: body.phased,
            repo: item.category.clone(),
            issue_number: body.issue_number,
            branch: body.branch,
            files: body.files,
            depends_on: body.depends_on,
            dependencies,
            reviews,
            answers: body
                .questions
                .iter()
                .filter(|question| question.resolution.is_some())
                .map(Decision::from)
                .collect(),
            recent_messages: view.last_messages(stored, MESSAGES_SHOWN)?.into_iter().rev().map(recent).collect(),
        })
    }
}
