//! `docket check`

use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};
use docket_engine::base::failure::{At, Failure, Result, quoted};
use docket_engine::base::{limits, platform};
use docket_engine::model::checks::{Check as Definition, CheckState};
use docket_engine::service::checks::{self, Checks, InProgress, ReviewChecks, Run, Target};
use docket_engine::service::upkeep;
use serde_json::json;

use super::output::{self, cell, quote, short_id, table};
use super::session::{Session, typed};

#[derive(Args)]
pub struct Set {
    name: String,
    /// Only for revisions that touch these patterns, separated by commas [default: all]
    #[arg(long, value_delimiter = ',', value_name = "PATTERNS")]
    paths: Vec<String>,
    /// For each try
    #[arg(long, value_name = "SECONDS", default_value_t = limits::CHECK_SECONDS, value_parser = value_parser!(u32).range(1..))]
    timeout: u32,
    /// Let it use the network
    #[arg(long)]
    network: bool,
    /// Let it write in this directory too
    #[arg(long, value_name = "DIR")]
    write: Vec<PathBuf>,
    /// Give it this variable, with the value that it has now unless you give one
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Do not confine it. Code that agents wrote then runs with all of your rights
    #[arg(long)]
    no_sandbox: bool,
    /// The program and its arguments. No shell reads them
    #[arg(last = true, required = true, value_name = "ARGV")]
    command: Vec<String>,
}

#[derive(Args)]
pub struct RunArguments {
    /// [default: all]
    #[arg(conflicts_with = "review")]
    name: Option<String>,
    /// On this commit
    #[arg(long, value_name = "REV", conflicts_with = "review")]
    commit: Option<String>,
    /// Run what this review still waits for, and show its results
    #[arg(long, value_name = "ID")]
    review: Option<String>,
    /// Even if this tree has a result
    #[arg(long, conflicts_with = "review")]
    again: bool,
}

#[derive(Subcommand)]
pub enum Check {
    /// Have each revision pass this command before it is reviewed, as the human
    Set(Set),
    /// List the checks, and the reviews that wait for them
    List,
    /// Remove a check, as the human
    Remove { name: String },
    /// Run the checks on your working tree, a commit or a review
    Run(RunArguments),
    /// Print the latest log
    Log {
        name: Option<String>,
        #[arg(long, value_name = "ID")]
        review: Option<String>,
        /// Of the run without the review's change
        #[arg(long, requires = "review")]
        base: bool,
    },
    /// Have a review checked again, as the human
    Rerun {
        /// The review's id, or the start of it
        review: String,
        /// [default: all]
        name: Option<String>,
    },
    /// Let a review's current revision do without a check, as the human
    Waive {
        /// The review's id, or the start of it
        review: String,
        name: String,
        #[arg(required = true)]
        reason: Vec<String>,
    },
}

pub fn variable(given: &str) -> Result<(String, String)> {
    let from_here = || Some((given.into(), std::env::var(given).ok()?));
    let found = given.split_once('=').map(|(name, value)| (String::from(name), value.into())).or_else(from_here);
    found.filter(|(name, _)| !name.is_empty()).ok_or_else(|| {
        Failure::invalid(format!("The variable {} is not set.", quoted(given)), "Pass --env NAME=VALUE.")
    })
}

impl Set {
    fn definition(self) -> Result<Definition> {
        let directory = |path: &PathBuf| Ok(platform::canonical(path).at(path)?.to_string_lossy().into());
        Ok(Definition {
            name: self.name,
            command: self.command,
            paths: self.paths.iter().map(|pattern| pattern.trim().into()).collect(),
            timeout_seconds: self.timeout,
            network: self.network,
            write: self.write.iter().map(directory).collect::<Result<_>>()?,
            sandboxed: !self.no_sandbox,
            environment: self.env.iter().map(|given| variable(given)).collect::<Result<_>>()?,
        })
    }
}

pub fn describe_progress(progress: &InProgress) -> String {
    let (id, names) = (short_id(&progress.review_id), cell(progress.checks.join(", ")));
    if progress.is_stalled() {
        format!("{names} on {id}: no Docket process is alive to check it. Run `docket check run --review {id}`.")
    } else {
        format!("{names} on {id}: {}.", progress.state)
    }
}

fn describe(Checks { checks, in_progress, missing_programs, warning }: &Checks) -> String {
    if checks.is_empty() {
        return "No checks. Set one with `docket check set NAME -- PROGRAM ARGS`.".into();
    }
    let word = |word: &String| if word.is_empty() || word.contains(' ') { format!("'{word}'") } else { word.clone() };
    let row = |check: &Definition| {
        let granted = check.network.then(|| "network".into()).into_iter().chain(check.write.iter().cloned());
        let sandbox = granted.fold(String::from("yes"), |text, granted: String| format!("{text} +{granted}"));
        vec![
            cell(&check.name),
            if check.paths.is_empty() { "all".into() } else { cell(check.paths.join(",")) },
            format!("{} s", check.timeout_seconds),
            if check.sandboxed { cell(sandbox) } else { "no".into() },
            cell(check.command.iter().map(word).collect::<Vec<_>>().join(" ")),
        ]
    };
    let mut text = table(&["NAME", "PATHS", "TIMEOUT", "SANDBOX", "COMMAND"], checks.iter().map(row));
    text.extend(in_progress.iter().map(|progress| format!("\n{}", describe_progress(progress))));
    text.extend(missing_programs.iter().map(|missing| format!("\n{}", cell(missing))));
    text.extend(warning.map(|warning| format!("\n{warning}")));
    text
}

fn line(name: &str, status: &str, summary: &str) -> String {
    let summary = if summary.is_empty() { String::new() } else { format!(" ({})", cell(summary)) };
    format!("{}: {}{summary}\n", cell(name), cell(status))
}

fn describe_review(ReviewChecks { review_id, status, checks, .. }: &ReviewChecks) -> String {
    let lines: String = checks.iter().map(|state| line(&state.name, &state.status, &state.summary)).collect();
    let lines = if lines.is_empty() { "No check applies to it.\n".into() } else { lines };
    format!("Review {} is {}.\n{lines}", short_id(review_id), cell(status))
}

fn describe_run(run: &Run) -> String {
    let known = if run.cached { "    This is the result of an earlier run. --again runs it anew.\n" } else { "" };
    let evidence = run.evidence.iter().map(|id| format!("    Recorded as evidence {}.\n", cell(id)));
    line(&run.name, run.status, &run.summary) + &quote(&run.log) + known + &evidence.collect::<String>()
}

fn require_none_failed<'a>(failed: impl Iterator<Item = &'a str>, log_command: &str) -> Result {
    let failed: Vec<_> = failed.collect();
    let Some(first) = failed.first() else { return Ok(()) };
    let hint = format!("`docket check log {first}{log_command}` has the whole log.");
    Err(Failure::new("check_failed", format!("Not passed: {}.", failed.join(", ")), hint))
}

async fn run(session: &Session, RunArguments { name, commit, review, again }: RunArguments) -> Result {
    let (signal, stopping) = (platform::stop_signal().map_err(Failure::internal)?, session.docket.stopping.clone());
    tokio::spawn(async move {
        signal.await;
        stopping.cancel();
    });
    if let Some(id) = review {
        tokio::spawn(upkeep::watch_other_processes(session.docket.clone()));
        let reply = checks::run_review(&session.anywhere().await?, &id).await?;
        session.show(&reply, describe_review)?;
        let unmet = reply.checks.iter().filter(|state| !state.is_met).map(|CheckState { name, .. }| &**name);
        return require_none_failed(unmet, &format!(" --review {}", short_id(&reply.review_id)));
    }
    let target = Target { commit, again };
    let tell = |run: &Run| if session.json { Ok(()) } else { output::print(&describe_run(run)) };
    let runs = checks::run_on(&session.here().await?, name.as_deref(), target, tell).await?;
    if session.json {
        output::print_json(&json!({"runs": runs}))?;
    }
    require_none_failed(runs.iter().filter(|run| !run.has_passed).map(|run| &*run.name), "")
}

impl Check {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::Set(set) => {
                // The command runs as the user of any Docket process, who can reach every project.
                session.require_owner().await?;
                session.show(&checks::set(&session.here().await?, set.definition()?).await?, describe)
            }
            Self::List => session.show(&checks::list(&session.here().await?).await?, describe),
            Self::Remove { name } => session.show(&checks::remove(&session.here().await?, name).await?, describe),
            Self::Run(arguments) => run(session, arguments).await,
            Self::Log { name, review, base } => {
                let call = if review.is_some() { session.anywhere().await? } else { session.here().await? };
                session.show(&checks::log(&call, name.as_deref(), review.as_deref(), base)?, |log| {
                    let cut = if log.is_excerpt { "Only this part of its log is still kept.\n" } else { "" };
                    format!("{}{cut}\n{}", line(&log.name, log.status, &log.summary), log.log)
                })
            }
            Self::Rerun { review, name } => {
                session.require_human().await?;
                let call = session.anywhere().await?;
                let reply = checks::rerun(&call, &review, name.as_deref()).await?;
                let progress = checks::progress(&call, &review)?;
                session.show(&reply, |reply| {
                    describe_review(reply) + &progress.iter().map(describe_progress).collect::<String>()
                })
            }
            Self::Waive { review, name, reason } => {
                let reason = typed("reason", reason.join(" "))?.unwrap_or_default();
                session
                    .show(&checks::waive(&session.anywhere().await?, &review, &name, &reason).await?, describe_review)
            }
        }
    }
}
