//! The gate's refusal, worded for whoever is there: calls for an agent, commands for a person.

use std::collections::BTreeSet;
use std::path::PathBuf;

use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::limits;
use docket_engine::model::HUMAN;
use docket_engine::repo::Git;
use docket_engine::repo::gate::hook::Move;
use docket_engine::repo::gate::{Finding, Fix, Report, Target, short};
use docket_engine::service::gate::CommitGate;
use docket_engine::service::identity::Identity;
use serde_json::json;

use super::output::{cell, cell_or_dash};
use super::session::{Session, is_inside_agent};
use super::terminal;

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Agent,
    /// At a terminal.
    Person,
    /// An editor, a script, or an agent that does not say so.
    Unknown,
}

pub struct Refusal {
    pub reader: Reader,
    /// git is in the middle of a merge.
    pub is_merging: bool,
    /// The branches that git was about to move.
    moves: Vec<Move>,
    unfamiliar_home: Option<PathBuf>,
    json: bool,
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn for_shell(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_alphanumeric() || "._/-".contains(letter));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn command(fix: &Fix) -> String {
    match fix {
        Fix::Wait(id) | Fix::Read(id) => format!("docket review show {id}"),
        Fix::Review { from_git, paths, revises } => {
            let subject = revises.as_ref().map_or("'What it does'".into(), |id| format!("--revise {id}"));
            let paths: String = paths.iter().map(|path| format!(" {}", for_shell(path))).collect();
            format!(
                "docket review create {subject} --from-git {from_git}{}{paths}",
                if paths.is_empty() { "" } else { " --" }
            )
        }
    }
}

fn line(file: &Finding) -> String {
    let commit = file.commit.as_deref().map(|commit| format!(" in {}", short(commit))).unwrap_or_default();
    format!("\n  {}{commit}: {}", cell(&file.path), cell_or_dash(&file.problem))
}

/// Each file and ledger error. With a reader, what fixes them stands under the last of those that share it.
fn objections(report: &Report, reader: Option<Reader>) -> String {
    let mut refused: Vec<_> = report.refused().take(limits::FILES_IN_A_SUMMARY).collect();
    refused.chunk_by_mut(|one, other| one.source == other.source).for_each(|files| files.sort_by_key(|file| &file.fix));
    let way_on = |call: String, command: String| match reader {
        Some(Reader::Person) => format!("\n    run {}", cell(command)),
        Some(_) => format!("\n    call {}", cell(call)),
        None => String::new(),
    };
    let mut text = String::new();
    for group in refused.chunk_by(|one, other| one.fix == other.fix) {
        text.extend(group.iter().map(|file| line(file)));
        text.extend(group[0].fix.as_ref().map(|fix| way_on(fix.as_call(), command(fix))));
    }
    let unlisted = report.refused().count() - refused.len();
    if unlisted > 0 {
        text += &format!("\n  and {unlisted} more, which --json lists");
    }
    if report.has_invalid_ledger() {
        let errors = report.ledger_errors.iter();
        text.extend(errors.map(|error| format!("\n  ledger record {}: {}", error.id, cell(&error.problem))));
        text += &way_on("validate_ledger {}".into(), "docket ledger validate".into());
    }
    text
}

pub fn question(report: &Report) -> String {
    format!("Docket has no approval for this:{}\nLet it through as your own change? [y/n] ", objections(report, None))
}

/// One command line that lets exactly what was refused through.
fn override_command(report: &Report) -> String {
    let mut seen = BTreeSet::new();
    let sources =
        report.refused().map(|file| file.source.as_deref()).chain(report.has_invalid_ledger().then_some(None));
    let commands = sources.filter(|source| seen.insert(*source)).take(limits::FILES_IN_A_SUMMARY).map(|source| {
        format!(
            "docket gate {}--override 'My own change'",
            source.map(|source| format!("{source} ")).unwrap_or_default()
        )
    });
    commands.collect::<Vec<_>>().join(" && ")
}

impl Refusal {
    pub async fn new(session: &Session, gate: &CommitGate, target: &Target) -> Result<Self> {
        let caller = session.caller().await?;
        let has_agents_token = matches!(caller.identity, Identity::Token(_)) && caller.role != HUMAN;
        let reader = match () {
            () if is_inside_agent() || has_agents_token => Reader::Agent,
            () if terminal::is_attended() => Reader::Person,
            () => Reader::Unknown,
        };
        let moves = if let Target::Moves(moves) = target { moves.clone() } else { vec![] };
        let unfamiliar_home = (!gate.knows_repository()).then(|| session.docket.home.path().to_owned());
        Ok(Self { reader, is_merging: false, moves, unfamiliar_home, json: session.json })
    }

    /// git changes the files before it moves the branch, and leaves them so when that is refused.
    async fn way_back(&self) -> Option<String> {
        if self.is_merging {
            return Some("git merge --abort".into());
        }
        // Only `git commit` sets this, and what it leaves staged is the user's work.
        if self.moves.is_empty() || std::env::var_os("GIT_AUTHOR_DATE").is_some() {
            return None;
        }
        let here = std::env::current_dir().ok()?;
        let state =
            Git::at(&here).args(["rev-parse", "--git-dir", "--symbolic-full-name", "HEAD"]).text().await.ok()?;
        let (directory, head) = state.rsplit_once('\n')?;
        let under_way = [
            ("rebase-merge", "git rebase --abort"),
            ("rebase-apply/applying", "git am --abort"),
            ("rebase-apply", "git rebase --abort"),
            ("sequencer", "git cherry-pick --abort"),
        ];
        if let Some((_, command)) = under_way.iter().find(|(marker, _)| here.join(directory).join(marker).exists()) {
            return Some((*command).into());
        }
        let new = &self.moves.iter().find(|moved| moved.name == head)?.new;
        for tree in [new, "HEAD"] {
            if Git::at(&here).args(["diff-index", "--cached", "--quiet", tree, "--"]).attempt().await.ok()?.is_ok() {
                return Some("git reset --merge".into());
            }
        }
        // A fast-forward keeps what the user had staged, and a reset would throw that away.
        Some(format!("git read-tree -m -u {} HEAD", short(new)))
    }

    pub async fn of(&self, report: &Report) -> Failure {
        let files = report.refused().count();
        let cause = if files > 0 { count(files, "file") } else { "a commit while the ledger is not valid".into() };
        let own = override_command(report);
        let mut hint = match self.reader {
            Reader::Agent => format!(
                "Make those calls, and try again once that is settled. Only the human can let it through as it is, with `{own}`."
            ),
            Reader::Person => format!("Have it reviewed, or let it through with `{own}`. Then try again."),
            Reader::Unknown => {
                format!("An agent makes those calls. A person runs `{own}` in a terminal. Then try again.")
            }
        };
        if let Some(command) = self.way_back().await {
            hint += &format!(" The branch has not moved, and `{command}` takes back what git has begun.");
        }
        if let Some(home) = &self.unfamiliar_home {
            hint += &format!(" The store in {} has nothing of this repository: check DOCKET_HOME.", home.display());
        }
        let details = if self.json { String::new() } else { objections(report, Some(self.reader)) };
        Failure::new("gate_refused", format!("Docket's gate refuses {cause}.{details}"), hint)
            .with("files", json!(report.refused().collect::<Vec<_>>()))
            .with("ledger_errors", json!(report.ledger_errors))
    }
}
