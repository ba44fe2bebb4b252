//! What the human tells the runner.

use std::path::Path;

use super::{WORKER, find, log, request_stop, worktree};
use crate::base::clock;
use crate::base::failure::{At, Result};
use crate::replies;
use crate::service::call::Call;
use crate::service::identity::require_human;
use crate::store::{Runner, Stage};

/// What to start for one role.
pub struct Configuration {
    pub role: String,
    pub preset: Option<String>,
    /// The whole command, or what to add to the preset's.
    pub arguments: Vec<String>,
    pub max: usize,
    pub idle_s: u64,
}

impl Configuration {
    pub const USUAL_MAX: u16 = 3;
    pub const USUAL_IDLE_S: u32 = 120;
}

replies! {
    struct Stopped {
        name: String,
        status: &'static str,
    }
}

pub async fn configure(
    call: &Call,
    Configuration { role, preset, mut arguments, max, idle_s }: Configuration,
) -> Result {
    require_human(&call.actor)?;
    if role == WORKER {
        worktree::repository(call.project()).await?;
    }
    // `./agent` means the one here, and not a worktree's copy.
    if let (None, Some(program)) = (&preset, arguments.first_mut())
        && Path::new(program).components().count() > 1
    {
        *program = std::path::absolute(&*program).at(Path::new(program))?.to_string_lossy().into();
    }
    let runner =
        Runner { project: 0, role, preset, arguments, max, idle_s, set_at: clock::now(), failures: 0, retry_at: 0 };
    call.write_here(move |transaction, project| transaction.tx.put_runner(&Runner { project, ..runner.clone() })).await
}

pub fn has_runner(call: &Call, role: &str) -> Result<bool> {
    Ok(call.peek(|view| view.runners())?.iter().any(|runner| runner.role == role))
}

/// Starts no more agents in this role, or in any, and stops those that run.
pub async fn turn_off(call: &Call, role: Option<String>) -> Result {
    require_human(&call.actor)?;
    call.write(move |transaction, scope| {
        let view = transaction.tx.view(scope);
        for chosen in view.runners()?.iter().filter(|runner| role.as_ref().is_none_or(|role| *role == runner.role)) {
            transaction.tx.remove_runner(chosen)?;
            for agent in view.live_agents()?.iter().filter(|agent| chosen.owns(agent)) {
                request_stop(transaction.tx, scope, &agent.name, Stage::Stopping, "its runner was turned off")?;
            }
        }
        Ok(())
    })
    .await
}

/// Stops an agent now, and frees its claims.
pub async fn stop(call: &Call, name: String) -> Result<Stopped> {
    require_human(&call.actor)?;
    let stopping = call.write(move |transaction, scope| {
        request_stop(transaction.tx, scope, &name, Stage::Stopping, "the human stopped it")
    });
    stopping.await.map(|agent| Stopped { status: agent.stage.name(), name: agent.name })
}

/// The last lines that an agent printed. They may hold secrets, so they are for the human alone.
pub fn read_log(call: &Call, name: &str, lines: usize) -> Result<String> {
    require_human(&call.actor)?;
    log::tail(&call.docket.home, &call.peek(|view| find(view, name))?, lines)
}
