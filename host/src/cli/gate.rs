//! `docket gate`.

use std::path::{Path, PathBuf};

use clap::Args;
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::limits;
use docket_engine::repo::gate::hook::{self, Staging};
use docket_engine::repo::gate::{Report, Target, short};
use docket_engine::service::gate::CommitGate;
use docket_engine::service::identity::{Caller, WorkingDirectory};
use docket_engine::service::projects;
use serde_json::json;

use super::output::{cell, cell_or_dash};
use super::session::Session;

#[derive(Args)]
pub struct GateCommand {
    /// Commits to check, such as main..HEAD, or one commit [default: what is staged]
    range: Option<String>,
    /// Check a push, given git's lines on standard input
    #[arg(long, value_name = "REMOTE", conflicts_with_all = ["range", "reason"])]
    pre_push: Option<String>,
    /// As the human, let exactly this through and record why
    #[arg(long = "override", value_name = "REASON")]
    reason: Option<String>,
}

/// The top of the worktree that the command was run in or given.
async fn worktree(session: &Session) -> Result<Option<PathBuf>> {
    let directory = match session.projects.is_empty() {
        true => std::env::current_dir().ok(),
        false => session.here().await?.tree().map(PathBuf::from),
    };
    Ok(directory.as_deref().and_then(projects::worktree_of))
}

/// The gate is the whole repository's, whichever nested project the command was run in.
pub async fn open(session: &Session) -> Result<CommitGate> {
    let root = worktree(session).await?.ok_or_else(|| {
        Failure::new("no_repository", "This is not a git worktree.", "Run it in one, or name one with --project.")
    })?;
    let directory = WorkingDirectory::at(Some(root.clone()));
    CommitGate::new(session.enter(Caller { pin: None, directory, ..session.caller().await? }).await?, root)
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Each file, with the call that fixes it under the last of those that share one.
fn objections(report: &Report) -> String {
    let mut refused: Vec<_> = report.refused().take(limits::FILES_IN_A_SUMMARY).collect();
    refused.chunk_by_mut(|one, other| one.commit == other.commit).for_each(|files| files.sort_by_key(|file| &file.fix));
    let mut text = String::new();
    for group in refused.chunk_by(|one, other| one.fix == other.fix) {
        for file in group {
            let commit = file.commit.as_deref().map(|commit| format!(" in {}", short(commit))).unwrap_or_default();
            text += &format!("\n  {}{commit}: {}", cell(&file.path), cell_or_dash(&file.problem));
        }
        text += &format!("\n    call {}", cell_or_dash(&group[0].fix));
    }
    let unlisted = report.refused().count() - refused.len();
    if unlisted > 0 {
        text += &format!("\n  and {unlisted} more, which --json lists");
    }
    if report.has_invalid_ledger() {
        let errors = report.ledger_errors.iter();
        text.extend(errors.map(|error| format!("\n  ledger record {}: {}", error.id, cell(&error.problem))));
        text += "\n    call validate_ledger {}";
    }
    text
}

fn refusal(report: &Report, is_staged: bool, json: bool, unfamiliar_home: Option<&Path>) -> Failure {
    let files = report.refused().count();
    let cause = if files > 0 { count(files, "file") } else { "a commit while the ledger is not valid".into() };
    let range = if is_staged { "" } else { "RANGE " };
    let mut hint = format!(
        "Make those calls, and try again once that is settled. Only the human can let it through as it is, with `docket gate {range}--override REASON`."
    );
    if let Some(home) = unfamiliar_home {
        hint += &format!(" The store in {} has nothing of this repository: check DOCKET_HOME.", home.display());
    }
    let details = if json { String::new() } else { objections(report) };
    Failure::new("gate_refused", format!("Docket's gate refuses {cause}.{details}"), hint)
        .with("files", json!(report.refused().collect::<Vec<_>>()))
        .with("ledger_errors", json!(report.ledger_errors))
}

fn summary(report: &Report, is_staged: bool) -> String {
    let mut tally = std::collections::BTreeMap::<_, usize>::new();
    report.files.iter().for_each(|file| *tally.entry(file.status.replace('_', " ")).or_default() += 1);
    let parts: Vec<_> = tally.iter().map(|(status, files)| format!("{} {status}", count(*files, "file"))).collect();
    let files = if parts.is_empty() { "nothing needs a review".into() } else { parts.join(", ") };
    let commits = if is_staged { String::new() } else { format!(" {}", count(report.commits, "commit")) };
    format!("Docket's gate passes{commits}: {files}.")
}

fn check_reason(reason: &str) -> Result {
    if reason.len() > limits::TEXT_BYTES {
        return Err(Failure::too_large("The reason", limits::TEXT_BYTES, "Shorten it."));
    }
    if reason.trim().is_empty() {
        return Err(Failure::invalid("An override needs a reason.", "Say why this may go in without a review."));
    }
    Ok(())
}

impl GateCommand {
    async fn target(&self, session: &Session) -> Result<Target> {
        Ok(match (&self.range, &self.pre_push) {
            (Some(range), _) => Target::Range(range.clone()),
            (None, Some(_)) => {
                let lines = tokio::task::spawn_blocking(|| std::io::read_to_string(std::io::stdin())).await?;
                Target::Push(hook::pushed(&lines.map_err(Failure::internal)?)?)
            }
            // A hook's variables are about the repository that it runs in.
            _ if std::env::current_dir().ok().and_then(|here| projects::worktree_of(&here))
                == worktree(session).await? =>
            {
                Target::Staged(Staging::from_environment())
            }
            _ => Target::Staged(Staging::default()),
        })
    }

    pub async fn run(self, session: &Session) -> Result {
        if let Some(reason) = &self.reason {
            session.require_human().await?;
            check_reason(reason)?;
        }
        let (gate, target) = (open(session).await?, self.target(session).await?);
        let is_staged = matches!(target, Target::Staged(_));
        let mut report = gate.check(target).await?;
        if let Some(reason) = self.reason.as_ref().filter(|_| !report.passes()) {
            gate.overrule(&mut report, reason.trim()).await?;
        }
        if !report.passes() {
            let unfamiliar_home = (!gate.knows_repository()).then(|| session.docket.home.path());
            return Err(refusal(&report, is_staged, session.json, unfamiliar_home));
        }
        // Scripts read the output of `git push --porcelain`.
        if self.pre_push.is_some() && !session.json {
            return Ok(());
        }
        session.show(&report, |report| summary(report, is_staged))
    }
}
