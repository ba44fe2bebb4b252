//! `docket why`.

use clap::Args;
use docket_engine::base::failure::{Failure, NOT_FOUND, Result, quoted};
use docket_engine::model::checks::CheckState;
use docket_engine::model::ledger_checks::Pass;
use docket_engine::repo::gate::short;
use docket_engine::service::Headline;
use docket_engine::service::why::{self, ExplainedCommit, ExplainedFile, Explanation, Particulars, Verdict};

use super::output::{cell, cell_or_dash};
use super::session::Session;

#[derive(Args)]
pub struct Why {
    /// A commit, a file, one of its lines, or the id of a review, a task or a ledger record
    #[arg(value_name = "COMMIT|FILE[:LINE]|ID")]
    subject: String,
}

fn describe_commit(commit: &ExplainedCommit) -> String {
    let mut text = format!("commit {}\n", cell_or_dash(&commit.commit));
    if !commit.held {
        text += "  It is on a remote or from before `docket init`, so the gate does not check it.\n";
    }
    if let Some((start, end)) = commit.approved_within.as_ref().and_then(|range| range.split_once("..")) {
        text += &format!("  It is part of {}..{}, which was approved as a whole.\n", short(start), short(end));
    }
    for file in &commit.files {
        let reviews = if file.reviews.is_empty() { String::new() } else { format!(" ({})", file.reviews.join(", ")) };
        text += &format!("  {}: {}{reviews}\n", cell(&file.path), cell(file.problem.as_deref().unwrap_or(file.status)));
    }
    for given in &commit.overrides {
        text += &format!("  override by {}, {}: {}\n", cell(&given.by), given.at, cell(&given.reason));
    }
    text
}

fn describe_file(ExplainedFile { file, line, uncommitted, commits, has_older }: &ExplainedFile) -> String {
    let mut text = match line {
        _ if !uncommitted => String::new(),
        Some(line) => format!("Line {line} of {} is not committed yet.\n", cell(file)),
        None => format!("{} has changes that are not committed yet.\n", cell(file)),
    };
    match commits.as_deref() {
        Some([]) if !uncommitted => text += &format!("No commit has {}.\n", cell(file)),
        commits => text.extend(commits.into_iter().flatten().map(describe_commit)),
    }
    if *has_older {
        text += "Older commits changed it too: pass one that `git log` lists, or FILE:LINE.\n";
    }
    text
}

fn describe_verdict(Verdict { verdict, by, known_by, revision, reason, at }: &Verdict) -> String {
    let (known_by, revision) = (cell_or_dash(known_by), cell_or_dash(revision));
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{verdict} by {by} (known by {known_by}), revision {revision}, {at}{reason}")
}

fn describe_check(CheckState { name, status, summary, .. }: &CheckState, revision: u32) -> String {
    format!("check {name} {status}, revision {revision}{}{summary}", if summary.is_empty() { "" } else { ": " })
}

fn describe_pass(Pass { name, review_id }: &Pass) -> String {
    let place = review_id.as_ref().map_or("in `docket check run`".into(), |id| format!("on review {id}"));
    format!("checked: {name} passed {place}")
}

/// The lines under a record.
fn details(particulars: &Particulars) -> Vec<String> {
    match particulars {
        Particulars::Review { verdicts, checks, revision, .. } => {
            let unchecked = checks.is_empty().then(|| "no check was run on it".into());
            let checks = checks.iter().map(|check| describe_check(check, *revision));
            verdicts.iter().map(describe_verdict).chain(checks).chain(unchecked).collect()
        }
        Particulars::Evidence { checked: false, author, .. } => vec![format!("claimed by {author}, and not checked")],
        Particulars::Evidence { checks, .. } => checks.iter().map(describe_pass).collect(),
        Particulars::Task { .. } | Particulars::Entry { .. } => vec![],
    }
}

fn describe(reply: &Explanation) -> String {
    let mut text: String =
        reply.file.iter().map(describe_file).chain(reply.commit.iter().map(describe_commit)).collect();
    for explained in [&reply.goals, &reply.tasks, &reply.reviews, &reply.evidence, &reply.records].into_iter().flatten()
    {
        let Headline { id, kind, status, title } = &explained.record;
        text += &(cell(format_args!("{kind} {id} ({status}): {title}")) + "\n");
        text.extend(details(&explained.particulars).iter().map(|line| format!("  {}\n", cell(line))));
    }
    text
}

impl Why {
    async fn explain_in_repository(&self, session: &Session) -> Result<Explanation> {
        let gate = super::gate::open(session).await?;
        match why::of_commit(&gate, &self.subject).await {
            Err(failure) if failure.is(NOT_FOUND) => {
                let directory = std::env::current_dir().unwrap_or_default();
                why::of_file(&gate, &directory, &self.subject).await?.ok_or_else(|| {
                    let hint = "Pass a commit, FILE or FILE:LINE from this directory, or the id of a review, a task or a ledger record.";
                    Failure::new(NOT_FOUND, format!("There is no commit or record {}, and no such file.", quoted(&self.subject)), hint)
                })
            }
            reply => reply,
        }
    }

    /// A name is tried as a whole id, a commit, a file, a line, and the start of an id, in that order.
    async fn explain(&self, session: &Session) -> Result<Explanation> {
        let call = session.here().await?;
        if let Some(reply) = why::of_record(&call, &self.subject, false).await? {
            return Ok(reply);
        }
        match self.explain_in_repository(session).await {
            Err(failure) if failure.is(NOT_FOUND) || failure.is("no_repository") => {
                why::of_record(&call, &self.subject, true).await?.ok_or(failure)
            }
            reply => reply,
        }
    }

    pub async fn run(self, session: &Session) -> Result {
        session.show(&self.explain(session).await?, describe)
    }
}
