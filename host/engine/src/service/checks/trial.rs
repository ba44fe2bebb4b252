//! The result of one check on one tree: remembered, or found by running it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::dispatch::{Turn, cancelled};
use crate::base::failure::{Failure, Result};
use crate::base::process::{self, End, Finished};
use crate::base::{clock, digest, limits};
use crate::model::checks::{Check, Outcome};
use crate::model::{Base, SetUp};
use crate::repo::workspace::{Allowances, Workspace};
use crate::service::docket::Docket;
use crate::store::{CheckRun, RunFor, Scope};

pub(super) const NO_TREE: &str = "no_tree";
const CHANGED_FILES: &str = "it changed tracked files";

/// The root of the git checkout that a directory is in.
pub(super) fn checkout_of(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|directory| directory.join(".git").exists())
}

/// A workspace that can lay out one change, and its base.
pub(super) struct Trial<'a> {
    docket: &'a Docket,
    cancel: &'a CancellationToken,
    workspace: Workspace,
    set_up: Option<SetUp>,
    pub commit: String,
    pub tree: String,
    /// No remembered result will do.
    pub is_afresh: bool,
    /// What it finds may be used again.
    pub is_trusted: bool,
}

pub(super) struct Found {
    pub run: CheckRun,
    pub was_known: bool,
}

/// One try.
struct Attempt {
    /// What went wrong, in a few words.
    fault: Option<String>,
    log: Vec<u8>,
    excerpt: String,
    /// Set-up failed, so the check itself did not run.
    is_unprepared: bool,
}

impl Attempt {
    fn of(Finished { end, log, took }: Finished) -> Result<Self> {
        let fault = match end {
            End::Exited(0) => None,
            End::Exited(code) => Some(format!("exit code {code}")),
            End::Signalled(signal) => Some(format!("ended by signal {signal}")),
            End::TimedOut => Some(format!("timed out after {} s", took.as_secs())),
            End::Cancelled => return Err(cancelled()),
        };
        let excerpt = process::excerpt(&log, limits::CHECK_EXCERPT_BYTES);
        Ok(Self { fault, log, excerpt, is_unprepared: false })
    }

    /// The diff is what the author needs, so it comes first and from its start.
    fn with_changes(mut self, diff: &[u8]) -> Self {
        let (diff, half) = (String::from_utf8_lossy(diff), limits::CHECK_EXCERPT_BYTES / 2);
        let printed = if self.fault.is_some() { process::excerpt(&self.log, half) } else { String::new() };
        let start = |bytes: usize, rest: &str| match diff.floor_char_boundary(bytes) {
            end if end < diff.len() => format!("{}\n[The diff is cut here. {rest}]\n", &diff[..end]),
            _ => diff.to_string(),
        };
        let rest = "Run the command in your worktree to get all of it.";
        self.excerpt = start(limits::CHECK_EXCERPT_BYTES - printed.len().min(half), rest) + &printed;
        self.log.extend(format!("\nIt changed tracked files:\n{}", start(limits::JOB_LOG_BYTES, rest)).bytes());
        let also = self.fault.map(|fault| format!("{fault}, and ")).unwrap_or_default();
        Self { fault: Some(format!("{also}{CHANGED_FILES}")), ..self }
    }
}

impl<'a> Trial<'a> {
    /// In the project's own checkout, whose builds are warm and whose packages are installed. Another clone may
    /// have a base that this one lacks.
    pub async fn open(
        docket: &'a Docket,
        project: i64,
        (base, diff): (&Base, &[u8]),
        cancel: &'a CancellationToken,
    ) -> Result<Self> {
        let (known, set_up) =
            docket.store.peek(&Scope::Everything, |view| Ok((view.project(project)?, view.set_up(project)?)))?;
        let places = [known.and_then(|known| known.directory), Some(PathBuf::from(&base.tree))];
        let mut checkouts: Vec<_> =
            places.iter().flatten().filter(|place| place.is_dir()).filter_map(|place| checkout_of(place)).collect();
        checkouts.dedup();
        let hint = "Make the change in a git worktree on Docket's machine, and revise with from_git.";
        let mut failure = Failure::new(NO_TREE, "The revision has no repository to run in.", hint);
        for checkout in checkouts {
            let workspace = cancel.run_until_cancelled(Workspace::take(&docket.home, checkout)).await;
            let workspace = workspace.ok_or_else(cancelled)??;
            let found: Result<_> = async {
                let commit = workspace.commit_of(base, diff).await?;
                Ok((workspace.tree_of(&commit, diff).await?, commit))
            }
            .await;
            match found {
                Ok((tree, commit)) => {
                    return Ok(Self {
                        docket,
                        cancel,
                        workspace,
                        set_up,
                        commit,
                        tree,
                        is_afresh: false,
                        is_trusted: true,
                    });
                }
                Err(cause) => failure = cause,
            }
        }
        Err(failure)
    }

    /// Whether the check fails without the change too. What cannot be shown to, does not.
    pub async fn base_fails(&self, check: &Check, own: &CheckRun, purpose: RunFor) -> bool {
        // A first commit has the empty tree for a base, on which nothing could pass.
        let base = self.workspace.tree_of(&self.commit, &[]).await.ok().filter(|base| *base != self.commit);
        let Some(base) = base else { return false };
        let found = self.result_on(check, &base, RunFor { is_base: true, ..purpose }).await;
        // Files that a formatter changes only with the revision are the author's to mend.
        let explains = |base: &CheckRun| base.summary.ends_with(CHANGED_FILES) || !own.summary.ends_with(CHANGED_FILES);
        found.is_ok_and(|found| found.run.outcome == Outcome::Failed && explains(&found.run))
    }

    /// It is in the store when this returns.
    pub async fn result(&self, check: &Check, purpose: RunFor) -> Result<Found> {
        self.result_on(check, &self.tree, purpose).await
    }

    async fn result_on(&self, check: &Check, tree: &str, purpose: RunFor) -> Result<Found> {
        let set_up = self.set_up.as_ref().map(|set_up| (&set_up.command, set_up.is_sandboxed, set_up.set_at));
        let packages = self.workspace.packages_stamp(&check.environment);
        let (stamp, store) = (digest::short(format!("{} {set_up:?} {packages:?}", check.stamp())), &self.docket.store);
        // Whoever wants the same result meanwhile waits, and then finds it.
        let _turn = Turn::wait(&self.docket.home, &format!("tree-{tree}-{stamp}"), self.cancel).await?;
        let known = store.peek(&Scope::Everything, |view| view.known_run(purpose.project, tree, &stamp))?;
        let known = known.filter(|_| !self.is_afresh).map(|known| CheckRun { name: check.name.clone(), ..known });
        let was_known = known.is_some();
        let run = match known {
            Some(known) => known,
            None => self.run(check, tree, stamp).await?,
        };
        store.write(move |tx| tx.keep_run(purpose, &run).map(|()| Found { run, was_known })).await
    }

    async fn run(&self, check: &Check, tree: &str, stamp: String) -> Result<CheckRun> {
        let began = Instant::now();
        let first = self.attempt(check, tree).await?;
        let second = if first.fault.is_some() { Some(self.attempt(check, tree).await?) } else { None };
        let took = began.elapsed();
        let passed = (Outcome::Passed, format!("in {:.1} s", took.as_secs_f64()));
        // A log that shows a failure is worth more than one that shows none.
        let ((outcome, summary), shown) = match (first.fault.clone(), second) {
            (_, Some(second)) if second.fault.is_some() => {
                ((Outcome::Failed, second.fault.clone().unwrap_or_default()), second)
            }
            (_, Some(second)) if first.is_unprepared => (passed, second),
            (Some(fault), _) => ((Outcome::Flaky, format!("first try: {fault}")), first),
            (None, _) => (passed, first),
        };
        Ok(CheckRun {
            name: check.name.clone(),
            tree: tree.into(),
            // Set-up depends on the network, so its failure says little about the tree.
            stamp: Some(stamp).filter(|_| self.is_trusted && !shown.is_unprepared),
            outcome,
            summary,
            excerpt: shown.excerpt,
            at: clock::now(),
            took_ms: took.as_millis() as u64,
            log: Some(String::from_utf8_lossy(&shown.log).into()),
        })
    }

    async fn attempt(&self, check: &Check, tree: &str) -> Result<Attempt> {
        let workspace = &self.workspace;
        workspace.lay_out(tree).await?;
        if let Some(set_up) = &self.set_up
            && let Some(finished) = workspace.set_up(set_up, self.cancel).await?
            && let attempt @ Attempt { fault: Some(_), .. } = Attempt::of(finished)?
        {
            let fault = attempt.fault.map(|fault| format!("the worktree's set-up failed: {fault}"));
            return Ok(Attempt { fault, is_unprepared: true, ..attempt });
        }
        let write = check.write.iter().map(PathBuf::from).collect();
        let allowances = check.sandboxed.then_some(Allowances { network: check.network, write });
        let timeout = Duration::from_secs(check.timeout_seconds.into());
        let job = workspace.job((check.command.clone(), check.environment.clone()), timeout, allowances);
        let attempt = Attempt::of(process::run(&self.docket.home, job, self.cancel).await?)?;
        let changes = workspace.changes().await?;
        Ok(if changes.is_empty() { attempt } else { attempt.with_changes(&changes) })
    }
}
