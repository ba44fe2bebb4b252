//! `docket why`.

use clap::Args;
use docket_engine::base::failure::{NOT_FOUND, Result};
use docket_engine::service::Headline;
use docket_engine::service::why::{self, ExplainedCommit, Explanation, Particulars, Verdict};

use super::output::{cell, cell_or_dash};
use super::session::Session;

#[derive(Args)]
pub struct Why {
    /// A commit, or the id of a review, a task or a ledger record
    #[arg(value_name = "COMMIT|ID")]
    subject: String,
}

fn describe_commit(commit: &ExplainedCommit) -> String {
    let mut text = format!("commit {}\n", cell_or_dash(&commit.commit));
    if !commit.held {
        text += "  It is on a remote or from before `docket init`, so the gate does not check it.\n";
    }
    for file in &commit.files {
        let reviews = if file.reviews.is_empty() { String::new() } else { format!(" ({})", file.reviews.join(", ")) };
        text += &format!("  {}: {}{reviews}\n", cell(&file.path), cell(file.problem.as_deref().unwrap_or(file.status)));
    }
    text
}

fn describe(reply: &Explanation) -> String {
    let mut text = reply.commit.as_ref().map(describe_commit).unwrap_or_default();
    for explained in [&reply.goals, &reply.tasks, &reply.reviews, &reply.evidence, &reply.records].into_iter().flatten()
    {
        let Headline { id, kind, status, title } = &explained.record;
        text += &(cell(format_args!("{kind} {id} ({status}): {title}")) + "\n");
        let Particulars::Review { verdicts, .. } = &explained.particulars else { continue };
        for Verdict { verdict, by, known_by, revision, reason, at } in verdicts {
            let (known_by, revision) = (cell_or_dash(known_by), cell_or_dash(revision));
            let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            text +=
                &(cell(format_args!("  {verdict} by {by} (known by {known_by}), revision {revision}, {at}{reason}"))
                    + "\n");
        }
    }
    for given in reply.commit.iter().flat_map(|commit| &commit.overrides) {
        text += &format!("override by {}, {}: {}\n", cell(&given.by), given.at, cell(&given.reason));
    }
    text
}

impl Why {
    /// A whole id comes before a commit, and a commit before the start of an id.
    async fn explain(&self, session: &Session) -> Result<Explanation> {
        let call = session.here().await?;
        if let Some(reply) = why::of_record(&call, &self.subject, false).await? {
            return Ok(reply);
        }
        match async { why::of_commit(&super::gate::open(session).await?, &self.subject).await }.await {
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
