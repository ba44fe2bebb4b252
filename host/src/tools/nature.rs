//! What a client is told about each tool beside its arguments: a title, and what a call can do.

use Effect::{Adds, Destroys, Launches, Reads, Settles};

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// It changes no record. Docket may note what the caller was sent, or bring an index up to date.
    Reads,
    /// It makes a record, or moves one on and keeps what was there.
    Adds,
    /// Like `Adds`, and a repeat changes nothing more.
    Settles,
    /// It can end work for good, or write over it.
    Destroys,
    /// It starts a program, which can reach beyond Docket.
    Launches,
}

/// What a review needs on both sides. Some clients otherwise show only a tool's name until it is searched for.
pub const ALWAYS_LOADED: [&str; 5] = ["inbox", "create_review", "get_review_status", "claim_review", "submit_verdict"];

/// Every tool must be here, so that none gets a hint by default.
pub fn of(tool: &str) -> (&'static str, Effect) {
    match tool {
        "status" => ("Status", Reads),
        "inbox" => ("Inbox", Reads),
        "set_working_directory" => ("Set directory", Settles),
        "reconnect" => ("Recheck store", Settles),
        "custom_command" => ("Policy command", Destroys),
        "create_review" => ("Propose change", Adds),
        "claim_review" => ("Take review", Adds),
        "submit_verdict" => ("Give verdict", Adds),
        "release_review" => ("Release review", Adds),
        "get_review_status" => ("Review status", Reads),
        "get_proposal" => ("Read diff", Reads),
        "accept_counter_patch" => ("Accept patch", Adds),
        "reject_counter_patch" => ("Decline patch", Destroys),
        "close_review" => ("Close review", Destroys),
        "withdraw_review" => ("Withdraw review", Destroys),
        "add_message" => ("Send message", Adds),
        "get_discussion" => ("Discussion", Reads),
        "list_reviews" => ("Reviews", Reads),
        "get_activity_feed" => ("Activity", Reads),
        "get_review_timeline" => ("Timeline", Reads),
        "get_audit_log" => ("Audit log", Reads),
        "get_review_stats" => ("Statistics", Reads),
        "spawn_reviewer" => ("Start reviewer", Launches),
        "kill_reviewer" => ("Stop reviewer", Destroys),
        "list_reviewers" => ("Reviewers", Reads),
        "submit_task" => ("Queue task", Adds),
        "get_status" => ("Task status", Reads),
        "list_tasks" => ("Tasks", Reads),
        "cancel_task" => ("Cancel task", Destroys),
        "provide_input" => ("Answer", Adds),
        "claim_task" => ("Take task", Adds),
        "update_task" => ("Update task", Destroys),
        "ask_human" => ("Ask the user", Adds),
        "open_goal" => ("Open goal", Adds),
        "update_goal" => ("Update goal", Destroys),
        "close_goal" => ("Close goal", Destroys),
        "file_request" => ("File request", Adds),
        "record_evidence" => ("Add evidence", Adds),
        "record_decision" => ("Add decision", Adds),
        "log_change" => ("Log change", Adds),
        "next_id" => ("Reserve id", Adds),
        "find_records" => ("Search ledger", Reads),
        "get_record" => ("Read record", Reads),
        "validate_ledger" => ("Check ledger", Reads),
        "assign_draft" => ("Assign draft", Destroys),
        "update_draft" => ("Write draft", Destroys),
        "promote_draft" => ("Promote draft", Adds),
        "search_code" => ("Search code", Reads),
        "index_repository" => ("Build index", Settles),
        // It can cancel a run.
        "get_indexing_status" => ("Index status", Settles),
        _ => panic!("{tool} has no title or effect"),
    }
}
