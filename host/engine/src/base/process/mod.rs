//! Running a command that executes an agent's code: bounded, and confined unless the human said otherwise.

mod descent;
mod environment;
mod excerpt;
pub mod group;
mod layout;
mod output;
mod places;
mod settings;
mod view;

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub use descent::{is_in_job, is_jobs_socket};
pub use environment::shell_variables;
pub use excerpt::excerpt;
use output::Output;
use tokio::process::Command;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
pub use view::require_writable;

use crate::base::failure::{Failure, Result};
use crate::base::home::Home;
use crate::base::platform::{self, Mount};

pub const CANNOT_CONFINE: &str = "cannot_confine";

/// What a command may do beyond writing its directory and reading the system's programs.
#[derive(Clone, Default)]
pub struct Confinement {
    /// What the human allows. None may be in the home or in a git directory.
    pub writable: Vec<PathBuf>,
    /// Directories that Docket made for this job, and that it may write.
    pub own: Vec<PathBuf>,
    /// Read-only, even under a hidden directory such as the home, or under a writable one.
    pub readable: Vec<PathBuf>,
    /// The job's directory appears at this path.
    pub shown_at: Option<PathBuf>,
    /// It also appears at these, whose files the command must not take for its own.
    pub also_at: Vec<PathBuf>,
    /// Real paths under `shown_at` that stay visible, read-only.
    pub kept: Vec<PathBuf>,
    /// The user's installed packages under `shown_at`. What the command writes there is discarded, or refused.
    pub lent: Vec<PathBuf>,
    /// Where tools' caches last from one run to the next. It is made if missing, and is the caller's to remove.
    pub cache: Option<PathBuf>,
    pub network: bool,
    pub package_caches: bool,
}

#[derive(Clone)]
pub struct Job {
    pub command: Vec<String>,
    pub directory: PathBuf,
    pub timeout: Duration,
    pub confinement: Option<Confinement>,
    /// From `shell_variables` when the command was set. If it is empty, those of this process count.
    pub environment: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Cancelled,
}

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signalled(platform::ending_signal(status)), Self::Exited)
    }
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub end: End,
    /// Both streams. Of a long one, the start and the end.
    pub log: Vec<u8>,
    pub took: Duration,
}

fn cannot_confine(cause: &str) -> Failure {
    let message = format!("The command cannot be confined: {}.", cause.trim_end_matches(['.', '\n']));
    Failure::new(CANNOT_CONFINE, message, platform::CONFINEMENT_CURE)
}

fn cannot_start(program: &str, cause: impl std::fmt::Display) -> Failure {
    let hint = "Set the command again from a shell in which it works, or with its full path.";
    Failure::new("cannot_start", format!("{program} could not be started: {cause}."), hint)
}

/// This blocks.
fn prepare(home: &Home, job: &Job) -> Result<Command> {
    let Some((program, arguments)) = job.command.split_first() else {
        return Err(Failure::invalid("The command is empty.", "Name a program."));
    };
    let mut command = if let Some(confinement) = &job.confinement {
        let variables = environment::confined(job, confinement.network);
        let (mounts, directory) = view::of(home, job, confinement)?;
        let mut command = platform::confined(&mounts, &directory, &variables, confinement.network)
            .map_err(|cause| cannot_confine(&cause))?;
        command.arg(program);
        command
    } else {
        // Systems differ in what a relative path starts from.
        let mut command =
            Command::new(if program.contains('/') { job.directory.join(program) } else { program.into() });
        command.current_dir(&job.directory).env("PWD", &job.directory);
        let own = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in own.filter(|name| environment::is_replaced(name, &job.environment)) {
            command.env_remove(name);
        }
        for name in environment::NEVER_PASSED {
            command.env_remove(name);
        }
        command.envs(environment::given(job));
        command
    };
    command.args(arguments).envs([descent::mark(home)]).stdin(Stdio::null()).kill_on_drop(true);
    platform::lead_own_group(&mut command);
    Ok(command)
}

/// Fails only if the command could not be started. Nothing that it started outlives this call, or this process.
pub async fn run(home: &Home, job: Job, cancel: &CancellationToken) -> Result<Finished> {
    if cancel.is_cancelled() {
        return Ok(Finished { end: End::Cancelled, log: vec![], took: Duration::ZERO });
    }
    let (home, is_confined) = (home.clone(), job.confinement.is_some());
    let preparing = tokio::task::spawn_blocking(move || -> Result<_> {
        let reaches_servers = job.confinement.as_ref().is_none_or(|confinement| confinement.network);
        Ok((prepare(&home, &job)?, reaches_servers.then(|| descent::announce(&home)).transpose()?, job))
    });
    let (command, _announced, job) = preparing.await??;
    let (began, program) = (Instant::now(), &job.command[0]);
    let (mut child, output) = Output::spawn(command).await.map_err(|error| cannot_start(program, error))?;
    let leader = child.id().expect("it has not been waited for");
    let tether = if is_confined { None } else { platform::tether(leader) };
    let end = tokio::select! {
        biased;
        status = child.wait() => status.map_err(Failure::internal)?.into(),
        () = cancel.cancelled() => End::Cancelled,
        () = sleep(job.timeout) => End::TimedOut,
    };
    let took = began.elapsed();
    // The system ends what a confined command leaves behind.
    if child.id().is_some() || (!is_confined && platform::group_is_alive(leader)) {
        group::end(leader, Some(&mut child)).await;
    }
    if let Some((mut tether, _line)) = tether {
        let _ = tether.kill().await;
    }
    let log = output.finish().await;
    match platform::confinement_fault(&log).filter(|_| is_confined && end == End::Exited(1)) {
        Some(platform::Fault::Program(cause)) => Err(cannot_start(program, cause)),
        Some(platform::Fault::Confinement(cause)) => Err(cannot_confine(cause)),
        None => Ok(Finished { end, log, took }),
    }
}

/// Fails, with the cure, where commands cannot be confined.
pub async fn require_confinement() -> Result {
    let root = PathBuf::from("/");
    let mut command =
        platform::confined(&[(root.clone(), Mount::ReadOnly(root.clone()))], &root, &Default::default(), false)
            .map_err(|cause| cannot_confine(&cause))?;
    let tried = command.args(["/bin/sh", "-c", ":"]).stdin(Stdio::null()).output().await;
    match tried.map_err(|error| cannot_confine(&error.to_string()))? {
        output if output.status.success() => Ok(()),
        output => Err(cannot_confine(&String::from_utf8_lossy(&output.stderr))),
    }
}
