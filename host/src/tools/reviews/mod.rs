//! The `reviews` set.

mod authoring;
mod history;
mod intake;
pub mod interdiff;
pub mod listing;
pub mod present;
mod reading;
mod reviewing;

use super::Tool;

pub fn tools() -> Vec<Tool> {
    let (caller, project, both) = (&["caller_id"], &["project"], &["project", "caller_id"]);
    vec![
        Tool::new("create_review", "Propose a change, or revise one by review_id (omitted fields are kept). Prefer from_git to typing a diff. Once approved, close_review.", authoring::create_review).sends("propose").shows(project),
        Tool::new("claim_review", "Take a review (the next, if no review_id) and get its diff. Then submit_verdict. Authors cannot.", reviewing::claim_review).sends("claim-review").shows(&["reviewer_id"]),
        Tool::new("submit_verdict", "Decide the review you hold.", reviewing::submit_verdict).sends("judge"),
        Tool::new("release_review", "Give back a review you hold.", reviewing::release_review).sends("release-review"),
        Tool::bare("get_review_status", "A review's state, verdict and next step.", reading::get_review_status).shows(caller),
        Tool::new("get_proposal", "Read a review's diff and counter-patch.", reading::get_proposal).shows(caller),
        Tool::new("accept_counter_patch", "Make it the new revision, which needs a new approval.", authoring::accept_counter_patch).sends("accept-counter-patch"),
        Tool::new("reject_counter_patch", "Decline it, then revise or add_message.", authoring::reject_counter_patch).sends("reject-counter-patch"),
        Tool::new("close_review", "Finish an approved or rejected review.", authoring::close_review).sends("close-review"),
        Tool::new("withdraw_review", "Drop a review you no longer want.", authoring::withdraw_review).sends("withdraw-review"),
        Tool::new("add_message", "Write to the other side. A proposer's message requeues a rejected review.", authoring::add_message).sends("say"),
        Tool::new("get_discussion", "A review's messages and line comments.", history::get_discussion).shows(caller),
        Tool::new("list_reviews", "Reviews by priority, then age.", listing::list_reviews).shows(both),
        Tool::new("get_activity_feed", "Reviews by latest change.", listing::get_activity_feed).shows(both),
        Tool::new("get_review_timeline", "One review's history.", history::get_review_timeline).shows(caller),
        Tool::new("get_audit_log", "Events, oldest first.", history::get_audit_log).shows(caller),
        Tool::new("get_review_stats", "Counts, approval rate and mean times.", listing::get_review_stats).shows(both),
    ]
}
