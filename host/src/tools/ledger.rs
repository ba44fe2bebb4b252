//! The `ledger` set. Most of its tools write one kind of record, with the parts that this kind has.

use docket_engine::model::Content;
use docket_engine::service::ledger::{self, Write};

use super::arguments::{Shape, arguments, nothing};
use super::{ONCE, Tool};

type Text = Option<String>;
type List = Vec<String>;

fn content(title: impl Into<Text>, description: Text, links: List) -> Content {
    Content { title: title.into(), description, links, ..Content::default() }
}

fn new(kind: &str, content: Content) -> Write {
    Write { id: None, content: Content { kind: Some(kind.into()), ..content } }
}

fn writes(name: &'static str, description: &'static str, shape: Shape<Write>) -> Tool {
    Tool::new(name, description, ledger::write, shape).sends("write-entry")
}

fn recording() -> [Tool; 7] {
    [
        writes(
            "open_goal",
            "Start tracking work. Then record_evidence for each criterion, and close_goal.",
            arguments!(|title: String, criteria: List = "What must be shown; at least one", description: Text,
                links: List = "Ids of records, tasks or reviews"| {
                new("goal", Content { criteria, ..content(title, description, links) })
            })
            .and(&[ONCE]),
        ),
        writes(
            "update_goal",
            "Change a goal or request. Rewording it calls for new evidence.",
            arguments!(|goal_id: String, status: Text = "open, in_progress or blocked", title: Text, description: Text,
                criteria: List = "The whole new list", links: List, unlink: List, note: Text| {
                let content = Content { status, criteria, unlink, note, ..content(title, description, links) };
                Write { id: Some(goal_id), content }
            }),
        ),
        writes(
            "close_goal",
            "Complete a goal whose criteria all have evidence, or set it aside.",
            arguments!(|goal_id: String, status: Text = "complete (default), deferred, parked or cancelled", note: Text| {
                let content = Content { status: status.or(Some("complete".into())), note, ..Content::default() };
                Write { id: Some(goal_id), content }
            }),
        ),
        writes(
            "file_request",
            "Note something wanted, for later.",
            arguments!(|title: String, description: Text, links: List| new(
                "request",
                content(title, description, links)
            ))
            .and(&[ONCE]),
        ),
        writes(
            "record_evidence",
            "Record what you ran and saw.",
            arguments!(|title: String, description: Text, goal_id: Text,
                criteria: List = "Numbers, from 1, of the goal's criteria it shows", links: List| {
                new("evidence", Content { goal: goal_id, criteria, ..content(title, description, links) })
            })
            .and(&[ONCE]),
        ),
        writes(
            "record_decision",
            "Record a choice and why.",
            arguments!(|title: String, description: Text, supersedes: Text, links: List| {
                new("decision", Content { supersedes, ..content(title, description, links) })
            })
            .and(&[ONCE]),
        ),
        writes(
            "log_change",
            "Record a change made; link its review, task or goal.",
            arguments!(|title: String, description: Text, links: List| new(
                "change",
                content(title, description, links)
            ))
            .and(&[ONCE]),
        ),
    ]
}

fn reading() -> [Tool; 3] {
    [
        Tool::new(
            "find_records",
            "Search the ledger, newest first.",
            ledger::find,
            arguments!(ledger::FindRecords {
                query = "Words, or an id that records link to",
                kind as type = "goal, request, evidence, decision, change or draft",
                status, closed, limit, cursor,
            }),
        ),
        Tool::new(
            "get_record",
            "One record, with its links both ways.",
            ledger::get,
            arguments!(ledger::GetRecord { id }),
        ),
        Tool::new(
            "validate_ledger",
            "Find dangling links, invalid promotions and goals completed without evidence.",
            ledger::validate,
            nothing(),
        ),
    ]
}

fn drafting() -> [Tool; 3] {
    [
        writes(
            "assign_draft",
            "Give a worker a draft to write, as workers cannot write the ledger. Later, promote_draft.",
            arguments!(|assignee: String = "The worker's name or id, as its status shows", title: Text,
                description: Text, becomes: Text = "change (default), evidence, decision, request or goal",
                goal_id: Text, draft_id: Text = "To reassign"| {
                let (assignee, goal) = (Some(assignee), goal_id);
                let content = Content { assignee, becomes, goal, ..content(title, description, vec![]) };
                if draft_id.is_some() { Write { id: draft_id, content } } else { new("draft", content) }
            })
            .and(&[ONCE]),
        ),
        Tool::new(
            "update_draft",
            "Write the draft assigned to you.",
            ledger::edit_draft,
            arguments!(|draft_id: String, title: Text, description: Text, becomes: Text, criteria: List, links: List,
                ready: bool = "Hand it to the lead"| {
                (draft_id, Content { becomes, criteria, submitted: ready, ..content(title, description, links) })
            }),
        )
        .sends("edit-draft"),
        Tool::new(
            "promote_draft",
            "Turn a draft into a ledger record.",
            ledger::promote_draft,
            arguments!(|draft_id: String| draft_id),
        )
        .sends("promote-draft"),
    ]
}

pub fn tools() -> Vec<Tool> {
    let next_id = Tool::new(
        "next_id",
        "Reserve an id such as PRD-003 for a document of your own.",
        ledger::reserve_id,
        arguments!(|prefix: String| prefix).and(&[ONCE]),
    );
    recording().into_iter().chain([next_id.sends("reserve-id")]).chain(reading()).chain(drafting()).collect()
}
