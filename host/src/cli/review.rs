//! `docket review`

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::output::{cell, inert, items, print_json, table};
use super::session::Session;
use super::terminal;
use crate::caller::{Caller, Identity};
use crate::failure::Result;
use crate::limits;
use crate::store::{Filter, Kind};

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
    },
    /// Approve a review, as the human
    Approve(Verdict),
    /// Request changes, as the human
    Reject(Verdict),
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
    /// Only these paths, from the repository's root
    #[arg(last = true)]
    paths: Vec<String>,
}

async fn create(session: &Session, Create { intent, description, from_git, revise, paths }: Create) -> Result {
    let caller = session.author().await?;
    let review_id = session.whole_id(&caller, revise.as_deref().unwrap_or("")).await?;
    let arguments = json!({"intent": intent, "description": description, "from_git": from_git, "paths": paths, "review_id": review_id});
    session.show(&session.call(&caller, "create_review", arguments).await?, |reply| {
        let mut text = format!("Review {} is {}.\n", cell(&reply["review_id"]), cell(&reply["status"]));
        text.extend(
            items(&reply["affected_files"])
                .iter()
                .map(|file| format!("  {} +{} -{}\n", cell(&file["path"]), file["added"], file["removed"])),
        );
        text.extend(
            items(&reply["left_out"])
                .iter()
                .map(|file| format!("  left out: {} ({})\n", cell(&file["path"]), cell(&file["reason"]))),
        );
        text
    })
}

pub fn short_id(id: &Value) -> String {
    crate::text::short_id(&cell(id)).into()
}

async fn list(session: &Session, status: Option<String>, all: bool, limit: u32) -> Result {
    let anywhere = session.caller_anywhere().await?;
    let caller = if all { anywhere.clone() } else { session.caller().await? };
    let reply = session.call(&caller, "get_activity_feed", json!({"status": status, "limit": limit})).await?;
    let open = async |caller| session.enter(caller).await?.peek(|view| view.count(&Filter::open(Kind::Review)));
    let elsewhere = open(anywhere).await?.saturating_sub(open(caller).await?);
    session.show(&reply, |reply| {
        let row = |review: &Value| {
            [short_id(&review["id"])]
                .into_iter()
                .chain(["status", "project", "agent_type", "intent"].map(|key| cell(&review[key])))
                .collect()
        };
        let mut text = match items(&reply["reviews"]) {
            [] => "No reviews here. Agents propose them with create_review.\n".into(),
            reviews => table(&["ID", "STATUS", "PROJECT", "AUTHOR", "INTENT"], reviews.iter().map(row)),
        };
        if reply.get("next_cursor").is_some() {
            text += "There are more: raise --limit, or pass --status.\n";
        }
        if elsewhere > 0 {
            text += &format!("Open in other projects: {elsewhere}. Pass --all to list them.\n");
        }
        text
    })
}

/// Indented, so that it cannot pass for a line of ours.
pub fn quote(text: &Value) -> String {
    text.as_str().unwrap_or_default().lines().map(|line| format!("    {line}\n")).collect()
}

fn describe(review: &Value) -> String {
    let mut text = format!("{}\n\n", cell(&review["intent"]));
    for (label, key) in [
        ("Review", "id"),
        ("Status", "status"),
        ("Revision", "revision"),
        ("Project", "project"),
        ("Author", "agent_type"),
        ("Reviewer", "claimed_by"),
        ("Verdict", "verdict_reason"),
    ] {
        if !review[key].is_null() {
            text += &format!("{label:9} {}\n", cell(&review[key]));
        }
    }
    for requirement in items(&review["requirements"]).iter().filter(|requirement| requirement["met"] == false) {
        text += &format!("{:9} {}: {}\n", "Needs", cell(&requirement["name"]), cell(&requirement["detail"]));
    }
    if !review["description"].is_null() {
        text += &format!("\n{}", quote(&review["description"]));
    }
    for message in items(&review["messages"]) {
        let place =
            message.get("path").map_or(String::new(), |path| format!(" on {}:{}", cell(path), cell(&message["line"])));
        text += &format!(
            "\n{} ({}){place}:\n{}",
            cell(&message["sender"]),
            cell(&message["sender_role"]),
            quote(&message["body"])
        );
    }
    let mut text = inert(&text);
    for (heading, key) in [("", "diff"), ("Counter-patch:\n", "counter_patch")] {
        text.extend(review[key].as_str().map(|diff| format!("\n{heading}{}", terminal::coloured_diff(diff))));
    }
    text
}

async fn show(session: &Session, id: &str, revision: Option<u32>) -> Result {
    let caller = session.caller_anywhere().await?;
    let id = session.whole_id(&caller, id).await?;
    // Reading the status counts as seeing the current revision. So it comes before the diff, which can
    // then only be newer, and an earlier revision is read as nobody.
    let reader =
        if revision.is_some() { Caller { identity: Identity::Unknown, ..caller.clone() } } else { caller.clone() };
    let mut review = session.call(&reader, "get_review_status", json!({"review_id": id})).await?;
    let proposal = session
        .call(&caller, "get_proposal", json!({"review_id": id, "revision": revision, "max_bytes": u32::MAX}))
        .await?;
    crate::tools::merge(&mut review, proposal);
    review["messages"] = session
        .call(&caller, "get_discussion", json!({"review_id": id, "limit": limits::PAGE_ROWS}))
        .await?["messages"]
        .take();
    if session.json { print_json(&review) } else { terminal::page(&describe(&review)) }
}

async fn judge(session: &Session, verdict: &str, Verdict { id, reason, revision }: Verdict, comments: Value) -> Result {
    session.require_human().await?;
    let caller = session.caller_anywhere().await?;
    let id = session.whole_id(&caller, &id).await?;
    let call = session.enter(caller.clone()).await?;
    let last_seen = call.peek(|view| {
        let Some(stored) = view.item(&id)? else { return Ok(None) };
        match call.seen_version(&stored)? {
            0 => Ok(None),
            version => view.revision_replaced_after(&stored, version),
        }
    })?;
    let arguments = json!({"review_id": id, "verdict": verdict, "reason": reason, "revision": revision.or(last_seen), "comments": comments});
    let reply = session.call(&caller, "submit_verdict", arguments).await?;
    session.show(&reply, |reply| {
        let unmet = items(&reply["requirements"]).iter().filter(|requirement| requirement["met"] == false);
        let needs: String = unmet
            .map(|requirement| {
                format!("\nIt still needs {}: {}.", cell(&requirement["name"]), cell(&requirement["detail"]))
            })
            .collect();
        format!("Review {} is {}.{needs}", short_id(&reply["review_id"]), cell(&reply["status"]))
    })
}

impl Review {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::List { status, all, limit } => list(session, status, all, limit).await,
            Self::Show { id, revision } => show(session, &id, revision).await,
            Self::Approve(verdict) => judge(session, "approved", verdict, Value::Null).await,
            Self::Reject(verdict) => judge(session, "changes_requested", verdict, Value::Null).await,
            Self::Create(given) => create(session, given).await,
            Self::Comment { id, text, path, line } => {
                let on_line = path.map(|path| json!([{"path": path, "line": line, "body": text.join(" ")}]));
                let verdict = Verdict { id, reason: on_line.is_none().then(|| text.join(" ")), revision: None };
                judge(session, "comment", verdict, on_line.unwrap_or_default()).await
            }
        }
    }
}
