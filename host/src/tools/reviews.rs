//! The `reviews` set.

use docket_engine::base::failure::Result;
use docket_engine::model::{Line, LineComment};
use docket_engine::service::runner::pool;
use docket_engine::service::{Claim, Follow, reviews};
use serde_json::Value;

use super::arguments::{Argument, Shape, arguments, nothing};
use super::{ONCE, Tool};

const CALLER: &[&str] = &["caller_id"];
const PROJECT_AND_CALLER: &[&str] = &["project", "caller_id"];

fn line_comment() -> Shape<LineComment> {
    arguments!(|path: String, line: Option<u32>, old_line: Option<u32> = "If removed", body: String| {
        LineComment { path, line: Line { new: line, old: old_line }.number()?, body }
    })
}

impl Argument for LineComment {
    fn schema() -> Value {
        line_comment().schema().into()
    }

    fn decode(name: &str, value: Value) -> Result<Self> {
        line_comment().decode_inner(name, value)
    }
}

fn deciding() -> [Tool; 6] {
    [
        Tool::new(
            "create_review",
            "Propose a change, or revise one by review_id (omitted fields are kept). Prefer from_git to diff.",
            reviews::propose,
            arguments!(reviews::CreateReview {
                intent = "One line; needed if new",
                description,
                from_git = "worktree, staged, a commit, or a range A..B",
                paths = "Narrows from_git; . is all",
                diff,
                review_id,
                task_id = "The task it is for",
                wait = "For the verdict",
                timeout_s,
                agent_type = "Your name",
                agent_role,
                phase = "A label",
                plan = "A label",
                task = "A label; see task_id",
                category, skip_diff_validation,
            })
            .and(&[ONCE, "project"]),
        )
        .sends("propose"),
        Tool::new(
            "claim_review",
            "Take another's review (the next, if no review_id) and get its diff.",
            reviews::claim,
            arguments!(Claim { id as review_id, wait = "Until there is one", timeout_s }).and(&["reviewer_id"]),
        )
        .sends("claim-review")
        .fitting_itself(),
        Tool::new(
            "submit_verdict",
            "Decide the review you hold.",
            reviews::judge,
            arguments!(reviews::SubmitVerdict {
                review_id,
                verdict = "approved, changes_requested or comment",
                reason = "Required unless approved",
                comments,
                counter_patch = "A diff to replace the author's",
                claim_generation, reviewer_id, revision,
            }),
        )
        .sends("judge"),
        Tool::new(
            "release_review",
            "Give back a review you hold.",
            reviews::release,
            arguments!(reviews::ReleaseReview { review_id, reason, claim_generation, reviewer_id }),
        )
        .sends("release-review"),
        Tool::bare(
            "get_review_status",
            "A review's state, verdict and next step.",
            reviews::status,
            arguments!(Follow { id as review_id, wait = "Until it changes", since = "The version you saw", timeout_s })
                .and(CALLER),
        ),
        Tool::new(
            "get_proposal",
            "Read a review's diff and counter-patch.",
            reviews::read_proposal,
            arguments!(reviews::ReadProposal {
                review_id, revision,
                path = "Only this file's diff",
                whole_file = "All of path, as changed",
                since = "A revision to compare with",
                offset = "The last next_offset",
                max_bytes,
            })
            .and(CALLER),
        )
        .fitting_itself(),
    ]
}

fn answering() -> [Tool; 5] {
    let one_review = || arguments!(reviews::OneReview { review_id });
    [
        Tool::new(
            "accept_counter_patch",
            "Make it a new revision, to be approved.",
            reviews::accept_counter_patch,
            one_review(),
        )
        .sends("accept-counter-patch"),
        Tool::new(
            "reject_counter_patch",
            "Decline it, then revise or add_message.",
            reviews::reject_counter_patch,
            one_review(),
        )
        .sends("reject-counter-patch"),
        Tool::new(
            "close_review",
            "Finish a decided review, if no commit has.",
            reviews::close,
            arguments!(reviews::CloseReview { review_id, closer_role }),
        )
        .sends("close-review"),
        Tool::new(
            "withdraw_review",
            "Drop your review.",
            reviews::withdraw,
            arguments!(reviews::WithdrawReview { review_id, reason }),
        )
        .sends("withdraw-review"),
        Tool::new(
            "add_message",
            "Write to the other side. A proposer's requeues a rejected review.",
            reviews::add_message,
            arguments!(reviews::AddMessage { review_id, sender_role = "proposer or reviewer", body, metadata })
                .and(&[ONCE]),
        )
        .sends("say"),
    ]
}

fn listing() -> [Tool; 6] {
    [
        Tool::new(
            "get_discussion",
            "A review's messages and line comments.",
            reviews::discussion,
            arguments!(reviews::GetDiscussion { review_id, round, limit, cursor }).and(CALLER),
        ),
        Tool::new(
            "list_reviews",
            "Reviews by priority, then age.",
            reviews::list,
            arguments!(reviews::ListReviews {
                status, category, projects, wait = "Until one is pending", timeout_s, limit, cursor,
            })
            .and(PROJECT_AND_CALLER),
        ),
        Tool::new(
            "get_activity_feed",
            "Reviews by latest change.",
            reviews::activity,
            arguments!(reviews::GetActivity { status, category, limit, cursor }).and(PROJECT_AND_CALLER),
        ),
        Tool::new(
            "get_review_timeline",
            "One review's history.",
            reviews::timeline,
            arguments!(reviews::GetTimeline { review_id, limit, cursor }).and(CALLER),
        ),
        Tool::new(
            "get_audit_log",
            "Events, oldest first.",
            reviews::audit_log,
            arguments!(reviews::GetAuditLog { review_id, limit, cursor }).and(CALLER),
        ),
        Tool::new(
            "get_review_stats",
            "Counts, approval rate and mean times.",
            reviews::stats,
            nothing().and(PROJECT_AND_CALLER),
        ),
    ]
}

fn managing() -> [Tool; 3] {
    [
        Tool::new(
            "spawn_reviewer",
            "Start one more reviewer now. The runner starts them by itself when reviews wait.",
            pool::spawn,
            nothing().and(&["project"]),
        ),
        Tool::new(
            "kill_reviewer",
            "Stop a started reviewer, once it has decided what it holds.",
            pool::drain,
            arguments!(pool::StopReviewer { reviewer_id }),
        ),
        Tool::new("list_reviewers", "The reviewers that the runner started, and their counts.", pool::list, nothing()),
    ]
    .map(Tool::for_pool)
}

pub fn tools() -> Vec<Tool> {
    deciding().into_iter().chain(answering()).chain(listing()).chain(managing()).collect()
}
