//! `docket review`

use clap::{Args, Subcommand};
use docket_engine::base::failure::Result;
use docket_engine::base::limits;
use docket_engine::model::checks::CheckState;
use docket_engine::model::{Line, LineComment};
use docket_engine::replies;
use docket_engine::service::checks::{self, InProgress};
use docket_engine::service::identity::{Caller, Identity};
use docket_engine::service::reviews::{
    self, CloseReview, CreateReview, GetActivity, GetDiscussion, GetProposal, Moved, SubmitVerdict, WithdrawReview,
};
use docket_engine::service::{Call, Follow, Limit};

use super::output::{cell, cell_or_dash, fields, inert, print_json, quote, short_id, table};
use super::session::{Session, typed};
use super::terminal;

#[derive(Subcommand)]
pub enum Review {
    /// List reviews, most recently changed first
    List {
        #[arg(long)]
        status: Option<String>,
        /// In every project
        #[arg(long)]
        all: bool,
        #[arg(long, default_value_t = limits::DEFAULT_PAGE_ROWS)]
        limit: u32,
    },
    /// Show a review with its discussion and its diff
    Show {
        /// The review's id, or the start of it
        id: String,
        /// An earlier revision
        #[arg(long)]
        revision: Option<u32>,
    },
    /// Propose your own change
    Create(Create),
    /// Comment on a review or on one of its lines, as the human
    Comment {
        /// The review's id, or the start of it
        id: String,
        #[arg(required = true)]
        text: Vec<String>,
        /// The file that it is about
        #[arg(long)]
        path: Option<String>,
        #[arg(long, requires = "path")]
        line: Option<u32>,
        /// A line that the change removes, by its number in the file as it was
        #[arg(long, requires = "path", conflicts_with = "line")]
        old_line: Option<u32>,
    },
    /// Approve a review, as the human
    Approve(Verdict),
    /// Request changes, as the human
    Reject(Verdict),
    /// Finish an approved or rejected review. An approval still counts
    Close {
        /// The review's id, or the start of it
        id: String,
    },
    /// Drop a review, and any approval that it has
    Withdraw {
        /// The review's id, or the start of it
        id: String,
        #[arg(long, short = 'm', visible_alias = "message")]
        reason: Option<String>,
    },
}

#[derive(Args)]
pub struct Verdict {
    /// The review's id, or the start of it
    id: String,
    #[arg(long, short = 'm', visible_alias = "message")]
    reason: Option<String>,
    /// Refuse if the review is at any other revision [default: the one you last saw]
    #[arg(long)]
    revision: Option<u32>,
}

#[derive(Args)]
pub struct Create {
    /// One line on what the change is for
    #[arg(required_unless_present = "revise")]
    intent: Option<String>,
    #[arg(long, short = 'm')]
    description: Option<String>,
    /// worktree, staged, a commit or a range
    #[arg(long, default_value = "worktree", value_name = "SOURCE")]
    from_git: String,
    /// Make it a new revision of this review
    #[arg(long, value_name = "ID")]
    revise: Option<String>,
    /// Only these paths, from the repository's root. A revision keeps them; `.` is everything
    #[arg(last = true)]
    paths: Vec<String>,
}

async fn create(session: &Session, Create { intent, description, from_git, revise, paths }: Create) -> Result {
    let (intent, description, review_id) =
        (typed("intent", intent)?, typed("description", description)?, typed("revise", revise)?);
    let review = CreateReview { intent, description, from_git: Some(from_git), paths, review_id, ..Default::default() };
    let call = session.enter(session.author().await?).await?;
    let mut reply = reviews::propose(call.clone(), review).await?;
    let stalled = checks::progress(&call, &reply.review.review_id).ok().flatten().filter(InProgress::is_stalled);
    reply.remarks.notes.extend(stalled.as_ref().map(super::check::describe_progress));
    session.show(&reply, |reply| {
        let mut text = format!("Review {} is {}.\n", reply.review.review_id, cell(&reply.review.status));
        let files = reply.files.iter().flat_map(|files| &files.affected_files);
        text.extend(files.map(|file| format!("  {} +{} -{}\n", cell(&file.path), file.added, file.removed)));
        text.extend(
            reply.remarks.left_out.iter().map(|file| format!("  left out: {} ({})\n", cell(&file.path), file.reason)),
        );
        text.extend(reply.progress.checks.iter().map(|check| format!("  check {}\n", cell(describe_check(check)))));
        text.extend(reply.remarks.notes.iter().map(|note| format!("{}\n", inert(note))));
        text
    })
}

async fn list(session: &Session, status: Option<String>, all: bool, limit: u32) -> Result {
    let anywhere = session.anywhere().await?;
    let call = if all { anywhere.clone() } else { session.here().await? };
    let elsewhere = reviews::open_count(&anywhere)?.saturating_sub(reviews::open_count(&call)?);
    let wanted = GetActivity { status: typed("status", status)?, limit: Limit::new(limit), ..Default::default() };
    session.show(&reviews::activity(call, wanted).await?, |reply| {
        let row = |reviews::ActivityRow { review, .. }: &reviews::ActivityRow| {
            vec![
                short_id(&review.id),
                cell(&review.status),
                cell_or_dash(&review.project),
                cell(&review.agent_type),
                cell(&review.intent),
            ]
        };
        let mut text = match &reply.reviews[..] {
            [] => "No reviews here. Agents propose them with create_review.\n".into(),
            reviews => table(&["ID", "STATUS", "PROJECT", "AUTHOR", "INTENT"], reviews.iter().map(row)),
        };
        if reply.next_cursor.is_some() {
            text += "There are more: raise --limit, or pass --status.\n";
        }
        if elsewhere > 0 {
            text += &format!("Open in other projects: {elsewhere}. Pass --all to list them.\n");
        }
        text
    })
}

replies! {
    struct WholeReview {
        #[serde(flatten)]
        status: reviews::ReviewStatus,
        #[serde(flatten)]
        proposal: reviews::Proposal,
        messages: Vec<reviews::ShownMessage>,
    }
}

fn describe_check(CheckState { name, status, summary, .. }: &CheckState) -> String {
    format!("{name} {status}{}{summary}", if summary.is_empty() { "" } else { ": " })
}

fn describe(WholeReview { status, proposal, messages }: &WholeReview) -> String {
    let unmet = status.requirements.iter().filter(|requirement| !requirement.met);
    let checks = proposal.head.as_ref().map_or(&[][..], |head| &head.checks);
    let mut text = [
        format!("{}\n\n", cell(proposal.head.as_ref().map_or(&status.intent, |head| &head.intent))),
        fields("Review", [&status.id]),
        fields("Status", [&proposal.status]),
        fields("Revision", [proposal.revision]),
        fields("Project", &status.project),
        fields("Author", [&status.agent_type]),
        fields("Reviewer", &status.claimed_by),
        fields("Verdict", &status.verdict_reason),
        fields("Check", checks.iter().map(describe_check)),
        fields("Needs", unmet.map(|requirement| format!("{}: {}", requirement.name, requirement.detail))),
    ]
    .concat();
    text.extend(proposal.head.iter().flat_map(|head| &head.description).map(|said| format!("\n{}", quote([said]))));
    let logs = status.all_check_logs.iter().filter(|_| !checks.is_empty());
    text.extend(logs.map(|it| format!("\nFrom the log of {}:\n{}", cell(&it.name), quote([&it.log]))));
    for message in messages {
        let line = Line { new: message.line, old: message.old_line };
        let place = message.path.as_ref().map(|path| format!(" on {}{line}", cell(path)));
        let (sender, role, place) = (cell(&message.sender), cell(&message.sender_role), place.unwrap_or_default());
        text += &format!("\n{sender} ({role}){place}:\n{}", quote([&message.body]));
    }
    let mut text = inert(&text);
    for (heading, diff) in
        [("", proposal.page.diff.as_ref()), ("Counter-patch:\n", proposal.counter_patch.iter().flatten().next())]
    {
        text.extend(diff.map(|diff| format!("\n{heading}{}", terminal::coloured_diff(diff))));
    }
    text
}

async fn show(session: &Session, id: String, revision: Option<u32>) -> Result {
    let (call, caller) = (session.anywhere().await?, session.caller_anywhere().await?);
    // Reading the status counts as seeing the current revision. So it comes before the diff, which can
    // then only be newer, and an earlier revision is read as nobody.
    let reader = if revision.is_some() { Caller { identity: Identity::Unknown, ..caller } } else { caller };
    let status = reviews::status(session.request(reader), Follow { id, ..Follow::default() }).await?;
    let whole = GetProposal { review_id: status.id.clone(), revision, offset: None, max_bytes: Some(u32::MAX) };
    let proposal = reviews::proposal(call.clone(), whole).await?;
    let all = GetDiscussion { review_id: status.id.clone(), limit: Limit::new(u32::MAX), ..Default::default() };
    let review = WholeReview { status, proposal, messages: reviews::discussion(call, all).await?.messages };
    if session.json { print_json(&review) } else { terminal::page(&describe(&review)) }
}

async fn judge(
    session: &Session,
    verdict: &str,
    Verdict { id, reason, revision }: Verdict,
    comments: Vec<LineComment>,
) -> Result {
    session.require_human().await?;
    let call = session.anywhere().await?;
    let (reason, revision) = (typed("reason", reason)?, revision.or(reviews::last_seen_revision(&call, &id)?));
    let given =
        SubmitVerdict { review_id: id, verdict: verdict.into(), reason, revision, comments, ..Default::default() };
    session.show(&reviews::judge(call, given).await?, |reply| {
        let unmet = reply.requirements.iter().filter(|requirement| !requirement.met);
        let needs: String =
            unmet.map(|needed| format!("\nIt still needs {}: {}.", cell(&needed.name), cell(&needed.detail))).collect();
        describe_move(&reply.review) + &needs
    })
}

fn describe_move(Moved { review_id, status }: &Moved) -> String {
    format!("Review {} is {}.", short_id(review_id), cell(status))
}

/// For ending a review in any project. That is no verdict, so whoever may propose one can.
async fn as_author(session: &Session) -> Result<Call> {
    let directory = session.caller_anywhere().await?.directory;
    session.enter(Caller { directory, ..session.author().await? }).await
}

impl Review {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::List { status, all, limit } => list(session, status, all, limit).await,
            Self::Show { id, revision } => show(session, id, revision).await,
            Self::Approve(verdict) => judge(session, "approved", verdict, vec![]).await,
            Self::Reject(verdict) => judge(session, "changes_requested", verdict, vec![]).await,
            Self::Close { id } => {
                let closing = CloseReview { review_id: id, closer_role: None };
                let reply = reviews::close(as_author(session).await?, closing).await?;
                session.show(&reply, |reply| describe_move(&reply.review))
            }
            Self::Withdraw { id, reason } => {
                let withdrawal = WithdrawReview { review_id: id, reason: typed("reason", reason)? };
                let reply = reviews::withdraw(as_author(session).await?, withdrawal).await?;
                session.show(&reply, |reply| describe_move(&reply.review))
            }
            Self::Create(given) => create(session, given).await,
            Self::Comment { id, text, path, line, old_line } => {
                let line = Line { new: line, old: old_line }.number()?;
                let mut reason = typed("text", text.join(" "))?;
                let on_line = path.map(|path| LineComment { path, line, body: reason.take().unwrap_or_default() });
                judge(session, "comment", Verdict { id, reason, revision: None }, on_line.into_iter().collect()).await
            }
        }
    }
}
