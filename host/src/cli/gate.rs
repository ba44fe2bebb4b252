//! `docket gate`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::limits;
use docket_engine::model::HUMAN;
use docket_engine::repo::gate::hook::{self, Staging};
use docket_engine::repo::gate::{Report, Target, needs_no_store};
use docket_engine::service::gate::{CommitGate, OwnChanges};
use docket_engine::service::identity::{Caller, Identity, WorkingDirectory};
use docket_engine::service::projects;
use tokio::io::AsyncReadExt;

use super::gate_refusal::{Reader, Refusal, count, question};
use super::session::Session;
use super::terminal;

#[derive(Clone, Copy, ValueEnum)]
enum Hook {
    PreCommit,
    PreMergeCommit,
    /// With git's lines on standard input, in the state `prepared`
    ReferenceTransaction,
}

#[derive(Args)]
pub struct GateCommand {
    /// Commits to check, such as main..HEAD, or one commit [default: what is staged]
    range: Option<String>,
    /// Check a push, given git's lines on standard input
    #[arg(long, value_name = "REMOTE", conflicts_with_all = ["range", "reason"])]
    pre_push: Option<String>,
    /// Act as this git hook: judge only what a protected branch would gain
    #[arg(long, conflicts_with_all = ["range", "reason", "pre_push"])]
    hook: Option<Hook>,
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

pub async fn open(session: &Session) -> Result<CommitGate> {
    open_as(session, session.caller().await?).await
}

/// The gate is the whole repository's, whichever nested project the command was run in.
async fn open_as(session: &Session, caller: Caller) -> Result<CommitGate> {
    let root = worktree(session).await?.ok_or_else(|| {
        Failure::new("no_repository", "This is not a git worktree.", "Run it in one, or name one with --project.")
    })?;
    let directory = WorkingDirectory::at(Some(root.clone()));
    CommitGate::new(session.enter(Caller { pin: None, directory, ..caller }).await?, root)
}

fn summary(report: &Report, is_staged: bool) -> String {
    if !is_staged && report.commits == 0 {
        return "That range has no commit, so Docket's gate checked nothing.".into();
    }
    let mut tally = std::collections::BTreeMap::<_, usize>::new();
    report.files.iter().for_each(|file| *tally.entry(file.status.replace('_', " ")).or_default() += 1);
    let parts: Vec<_> = tally.iter().map(|(status, files)| format!("{} {status}", count(*files, "file"))).collect();
    let files = if parts.is_empty() { "nothing needs a review".into() } else { parts.join(", ") };
    let commits = if is_staged { String::new() } else { format!(" {}", count(report.commits, "commit")) };
    let commits =
        if report.files.iter().any(|file| file.as_a_whole) { commits + " by their net change" } else { commits };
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

async fn input() -> Result<String> {
    let mut bytes = vec![];
    tokio::io::stdin().read_to_end(&mut bytes).await.map_err(Failure::internal)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl GateCommand {
    async fn target(&self, session: &Session) -> Result<Target> {
        Ok(match (&self.range, &self.pre_push, self.hook) {
            (Some(range), ..) => Target::Range(range.clone()),
            (_, Some(remote), _) => Target::Push(remote.clone(), hook::pushed(&input().await?)?),
            (.., Some(Hook::ReferenceTransaction)) => Target::Moves(hook::moved(&input().await?)?),
            (.., Some(Hook::PreCommit | Hook::PreMergeCommit)) => Target::Committing(Staging::from_environment()),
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
        let (target, is_hook) = (self.target(session).await?, self.hook.is_some() || self.pre_push.is_some());
        if matches!(&target, Target::Moves(moves) if moves.is_empty()) {
            return Ok(());
        }
        let checked = async {
            let gate = open(session).await?;
            Ok((gate.check(target.clone()).await?, gate))
        };
        let (mut report, gate) = match checked.await {
            Ok(checked) => checked,
            Err(failure) => return unless_needless(session, target, failure).await,
        };
        if let Some(reason) = self.reason.as_ref().filter(|_| !report.passes()) {
            gate.overrule(&mut report, reason.trim()).await?;
        }
        if !report.passes() {
            let mut refusal = Refusal::new(session, &gate, &target).await?;
            if is_hook && refusal.reader == Reader::Person {
                offer_pass(session, &gate, &mut report).await?;
            }
            refusal.is_merging = matches!(self.hook, Some(Hook::PreMergeCommit));
            if !report.passes() {
                return Err(refusal.of(&report).await);
            }
        }
        gate.passed(&target).await;
        // Scripts read the output of git.
        if is_hook && !session.json {
            return Ok(());
        }
        session.show(&report, |report| summary(report, !report.digest.is_empty()))
    }
}

/// A broken store or policy stops only what needs it.
pub async fn unless_needless(session: &Session, target: Target, failure: Failure) -> Result {
    let Ok(Some(root)) = worktree(session).await else { return Err(failure) };
    match tokio::task::spawn_blocking(move || needs_no_store(root, &target)).await? {
        Ok(true) => Ok(()),
        _ => Err(failure),
    }
}

/// Lets the person at the terminal make the change their own, as the policy allows.
async fn offer_pass(session: &Session, gate: &CommitGate, report: &mut Report) -> Result {
    let reason = match gate.own_changes().await? {
        OwnChanges::Pass => "Their own change, made at a terminal",
        OwnChanges::Ask if terminal::confirm_with_key(question(report)).await? => {
            "Their own change, confirmed at a terminal"
        }
        OwnChanges::Ask | OwnChanges::Refuse => return Ok(()),
    };
    open_as(session, Caller { identity: Identity::Terminal, role: HUMAN.into(), ..session.caller().await? })
        .await?
        .overrule(report, reason)
        .await
}
