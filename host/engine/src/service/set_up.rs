//! The command that prepares each of a project's worktrees, which only the human may set.

use std::path::Path;

use tokio_util::sync::CancellationToken;

use super::call::Call;
use super::docket::Docket;
use super::identity::require_human;
use crate::base::failure::{Failure, Result, bounded};
use crate::base::process::{self, End};
use crate::base::{clock, limits};
use crate::model::SetUp;
use crate::replies;
use crate::repo::workspace::linked;
use crate::store::Scope;

replies! {
    struct ShownSetUp {
        command: Vec<String>,
        sandboxed: bool,
    }

    struct Worktrees {
        setup: Option<ShownSetUp>,
    }
}

pub fn show(call: &Call) -> Result<Worktrees> {
    let set_up = call.peek(|view| view.set_up(call.project().key))?;
    Ok(Worktrees { setup: set_up.map(|it| ShownSetUp { command: it.command, sandboxed: it.is_sandboxed }) })
}

/// `variables` are added to those of this process's that the command needs to be found.
pub async fn set(call: &Call, command: Vec<String>, variables: Vec<(String, String)>, is_sandboxed: bool) -> Result {
    require_human(&call.actor)?;
    if !call.tree().is_some_and(|tree| tree.ancestors().any(|above| above.join(".git").exists())) {
        let hint = "Run this in the repository, or pass it as --project.";
        return Err(Failure::new("no_repository", "Worktrees need a git repository, and this project has none.", hint));
    }
    if command.first().is_none_or(|program| program.trim().is_empty()) {
        return Err(Failure::invalid("The command has no program.", "Put it after `--`, with its arguments."));
    }
    bounded("The command", format!("{command:?}{variables:?}"))?;
    if is_sandboxed {
        process::require_confinement().await?;
    }
    let mut environment = process::shell_variables(true);
    environment.retain(|(name, _)| !variables.iter().any(|(given, _)| given == name));
    environment.extend(variables);
    let set_up = SetUp { command, is_sandboxed, environment, set_at: clock::now() };
    call.write_here(move |transaction, project| transaction.tx.put_set_up(project, &set_up)).await
}

pub async fn remove(call: &Call) -> Result {
    require_human(&call.actor)?;
    call.write_here(|transaction, project| transaction.tx.remove_set_up(project)).await
}

/// Prepares a worker's worktree for the commit that it is on. Whatever set-up prints goes to `log`.
pub(super) async fn prepare(
    docket: &Docket,
    project: i64,
    (repository, tree): (&Path, &Path),
    cancel: &CancellationToken,
    log: impl FnOnce(Vec<u8>),
) -> Result {
    let prepared = linked::prepare(repository, tree).await?;
    let Some(set_up) = docket.store.peek(&Scope::Everything, |view| view.set_up(project))? else { return Ok(()) };
    let Some(finished) = prepared.set_up(&docket.home, &set_up, cancel).await? else { return Ok(()) };
    let excerpt = process::excerpt(&finished.log, limits::SET_UP_EXCERPT_BYTES);
    log(finished.log);
    let fault = match finished.end {
        End::Exited(0) => return Ok(()),
        End::Exited(code) => format!("failed with exit code {code}"),
        End::Signalled(signal) => format!("was ended by signal {signal}"),
        End::TimedOut => "timed out".into(),
        End::Cancelled => "was cancelled".into(),
    };
    let message = format!("The worktree's set-up {fault}. {excerpt}");
    Err(Failure::new("set_up_failed", message.trim_end(), "The human corrects it with `docket worktree setup`."))
}
