//! The gate for a client whose shell turns git's hooks off, as Gemini CLI's does. The hooks stay off: the client's own
//! hook shows Docket each command line first. This catches mistakes, and is no shell.

use std::path::Path;

use docket_engine::base::failure::{Failure, Result};
use docket_engine::repo::Git;
use docket_engine::repo::gate::Target;
use docket_engine::repo::gate::hook::{self, Staging};
use docket_engine::repo::hooks::scripts::PROGRAM_FILE;
use docket_engine::service::projects;

use super::gate::{open, unless_needless};
use super::gate_refusal::{Reader, Refusal};
use super::session::Session;
use crate::hook::shell::{GitCommand, ShellCall, git_commands};

/// git's answer, if it has one.
async fn ask(root: &Path, arguments: &[&str]) -> Option<String> {
    Git::at(root).args(arguments).text().await.ok().filter(|answer| !answer.is_empty())
}

async fn resolve(root: &Path, name: &str) -> Result<String> {
    let id = ask(root, &["rev-parse", "--verify", "--quiet", "--end-of-options", name]).await;
    id.ok_or_else(|| unclear("Name each branch or commit plainly."))
}

fn unclear(way_out: &str) -> Failure {
    let cause = "This shell turns git's hooks off, so Docket's gate judges a command before it runs, and cannot tell \
                 what this one would do.";
    Failure::new("unclear_command", cause, way_out)
}

/// As `pre-push` would be told, but with the remote's tip unknown.
async fn pushing(root: &Path, push: &GitCommand, branch: &str) -> Result<Target> {
    if push.has("", &["--all", "--branches", "--mirror", "--tags"]) {
        return Err(unclear("Name the branches and tags to push."));
    }
    let operands = push.operands("o", &["--push-option"]);
    let (remote, named) = operands.split_first().unwrap_or((&"origin", &[]));
    let mut lines = String::new();
    for refspec in if named.is_empty() { &["HEAD"] } else { named } {
        let refspec = refspec.trim_start_matches('+');
        let (source, name) = refspec.split_once(':').unwrap_or((refspec, refspec));
        if source.is_empty() || push.has("d", &["--delete"]) {
            continue;
        }
        let name = match name {
            "HEAD" => branch.into(),
            _ => ask(root, &["rev-parse", "--verify", "--quiet", "--symbolic-full-name", name])
                .await
                .unwrap_or_else(|| if name.starts_with("refs/") { name.into() } else { format!("refs/heads/{name}") }),
        };
        let new = resolve(root, source).await?;
        lines += &format!("{source} {new} {name} {}\n", "0".repeat(new.len()));
    }
    Ok(Target::Push((*remote).into(), hook::pushed(&lines)?))
}

async fn target(root: &Path, command: &GitCommand) -> Result<Target> {
    let branch = ask(root, &["symbolic-ref", "--quiet", "HEAD"]).await.unwrap_or_else(|| "HEAD".into());
    match command.verb.as_str() {
        "push" => pushing(root, command, &branch).await,
        "merge" if !command.has("", &["--continue"]) => {
            let mut lines = String::new();
            for name in command.operands("mFsX", &["--message", "--file", "--strategy", "--strategy-option"]) {
                let name = if name == "-" { "@{-1}" } else { name };
                lines += &format!("unknown {} {branch}\n", resolve(root, name).await?);
            }
            // A squash only stages, and its commit is judged.
            Ok(Target::Moves(if command.has("", &["--squash"]) { vec![] } else { hook::moved(&lines)? }))
        }
        _ => Ok(Target::Committing(Staging::default())),
    }
}

fn commits_only_the_index(commit: &GitCommand) -> bool {
    let with_values = ["--message", "--file", "--author", "--date", "--fixup", "--squash", "--trailer"];
    !commit.has("aip", &["--all", "--include", "--patch", "--interactive", "--pathspec-from-file"])
        && commit.operands("mFCct", &with_values).is_empty()
}

/// Refuses a call that would commit, merge or push what the gate would not let through. After one, closes its reviews.
pub async fn guard(session: &Session, call: &ShellCall) -> Result {
    let commands = git_commands(&call.line);
    let Some(root) = projects::worktree_of(&call.directory).filter(|_| !commands.is_empty()) else { return Ok(()) };
    let common = ask(&root, &["rev-parse", "--git-common-dir"]).await.unwrap_or_default();
    if !root.join(common).join(PROGRAM_FILE).exists() {
        return Ok(());
    }
    std::env::set_current_dir(&root).map_err(Failure::internal)?;
    if call.has_run {
        if let (Ok(gate), Ok(head)) = (open(session).await, resolve(&root, "HEAD").await) {
            gate.close_committed(&[head]).await;
        }
        return Ok(());
    }
    if let Some(late) = commands.iter().find(|command| !command.comes_first) {
        let verb = &late.verb;
        return Err(unclear(&format!("Make a call of its own that starts with `git {verb}`. dir_path sets where.")));
    }
    let (command, target) = (&commands[0], target(&root, &commands[0]).await?);
    let checked = async {
        let gate = open(session).await?;
        Ok((gate.check(target.clone()).await?, gate))
    };
    let (report, gate) = match checked.await {
        Ok(checked) => checked,
        Err(failure) => return unless_needless(session, target, failure).await,
    };
    let is_judged = !report.digest.is_empty();
    if is_judged && command.verb == "commit" && !commits_only_the_index(command) {
        return Err(unclear(
            "Stage with `git add` in one call. Then run `git commit -m 'MESSAGE'`, with no -a or paths.",
        ));
    }
    if report.passes() {
        return Ok(());
    }
    // git has begun nothing, so there is no move to take back.
    let mut refusal = Refusal::new(session, &gate, &Target::Staged(Staging::default())).await?;
    refusal.reader = Reader::Agent;
    Err(refusal.of(&report).await)
}
