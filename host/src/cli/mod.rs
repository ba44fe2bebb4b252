//! The command line.

mod check;
mod dashboard;
mod gate;
mod gate_refusal;
mod gate_shell;
mod hook;
mod init;
mod init_checks;
mod ledger;
mod output;
mod overview;
mod policy;
mod recovery;
mod review;
mod runner;
mod search;
mod serve;
mod session;
mod task;
mod terminal;
mod token;
mod why;
mod worktree;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use docket_engine::base::failure::{Failure, NOT_FOUND, Result, WRITER_BUSY};
use docket_engine::base::home::Home;
use session::Session;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The referee for a team of coding agents.
#[derive(Parser)]
#[command(name = "docket", version)]
struct Cli {
    /// The directory that holds the store [default: $DOCKET_HOME, else ~/.docket]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
    /// A project's name or directory [default: the one you are in]
    #[arg(long, global = true)]
    project: Vec<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP over HTTP, for any number of agents
    Serve(serve::Serve),
    /// Serve MCP on standard input and output, for the client that starts it
    Stdio(serve::Stdio),
    /// Watch scripted agents at work, in a temporary repository and store
    Demo(dashboard::Demo),
    #[command(flatten)]
    Once(Once),
}

/// Commands that do one thing and exit.
#[derive(Subcommand)]
enum Once {
    /// Set this project up for your clients, with the commit gate and a reviewer
    Init(init::Init),
    /// Remind an agent of its work. A client's hooks run this
    Hook(hook::Hook),
    /// Check that what is staged, or a range of commits, was approved
    Gate(gate::GateCommand),
    /// Show the goal, task, review, verdicts and evidence behind a commit, a file, a line or a record
    Why(why::Why),
    /// Show the project, its open work and the store's health
    Status,
    /// List what needs you
    Inbox(overview::Reach),
    /// Print events as they happen
    Watch(overview::Reach),
    /// Sign in to the dashboard, as the human
    Open(dashboard::Open),
    /// Read and decide reviews
    #[command(subcommand)]
    Review(review::Review),
    /// Set and run the commands that each revision must pass
    #[command(subcommand)]
    Check(check::Check),
    /// Say how the trees of checks and workers are prepared
    #[command(subcommand)]
    Worktree(worktree::Worktree),
    /// Submit, follow and land tasks
    #[command(subcommand)]
    Task(task::Task),
    /// Answer a task's question, as the human
    Answer(task::Answer),
    /// Search, check, export and import the project's ledger
    #[command(subcommand)]
    Ledger(ledger::Ledger),
    /// Search the project's code
    Search(search::Search),
    /// See and change the project's rules
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Start reviewers and workers when there is work, as the human
    #[command(subcommand)]
    Runner(runner::Runner),
    /// Manage tokens for other machines and for scripts
    #[command(subcommand)]
    Token(token::Token),
    #[command(flatten)]
    Recovery(recovery::Recovery),
    /// Print a completion script for your shell
    Completions { shell: clap_complete::Shell },
    /// Print the tool reference as Markdown
    Tools,
}

impl Once {
    async fn run(self, session: &Session) -> Result {
        // These two never open the store.
        if !matches!(self, Self::Tools | Self::Completions { .. }) {
            session.require_no_job().await?;
        }
        match self {
            Self::Init(command) => command.run(session).await,
            Self::Hook(command) => command.run(session).await,
            Self::Gate(command) => command.run(session).await,
            Self::Why(command) => command.run(session).await,
            Self::Status => overview::status(session).await,
            Self::Inbox(reach) => overview::inbox(session, reach).await,
            Self::Watch(reach) => overview::watch(session, reach).await,
            Self::Open(command) => command.run(session).await,
            Self::Completions { shell } => {
                let mut script = vec![];
                clap_complete::generate(shell, &mut <Cli as clap::CommandFactory>::command(), "docket", &mut script);
                output::write(&String::from_utf8_lossy(&script))
            }
            Self::Review(command) => command.run(session).await,
            Self::Check(command) => command.run(session).await,
            Self::Worktree(command) => command.run(session).await,
            Self::Task(command) => command.run(session).await,
            Self::Answer(command) => command.run(session).await,
            Self::Ledger(command) => command.run(session).await,
            Self::Search(command) => command.run(session).await,
            Self::Policy(command) => command.run(session).await,
            Self::Runner(command) => command.run(session).await,
            Self::Token(command) => command.run(session).await,
            Self::Recovery(command) => command.run(session).await,
            Self::Tools => output::print(&crate::tools::reference::markdown()),
        }
    }
}

/// `DOCKET_LOG` takes a level, or targets as `RUST_LOG` does.
fn start_logging(usual_level: LevelFilter) {
    let wanted = ["DOCKET_LOG", "RUST_LOG"].iter().find_map(|name| std::env::var(name).ok()?.parse::<Targets>().ok());
    let filter =
        wanted.unwrap_or_else(|| Targets::new().with_target("docket", usual_level).with_default(LevelFilter::ERROR));
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(filter)
        .init();
}

/// A project typed as `.` or `../shop` is a directory.
fn absolute_if_relative(project: &str) -> String {
    let is_relative = project.starts_with('.') || (project.contains('/') && !project.starts_with("file:"));
    let directory = is_relative.then(|| docket_engine::base::platform::canonical(project.as_ref()).ok()).flatten();
    directory.map_or_else(|| project.into(), |directory| directory.display().to_string())
}

async fn run(Cli { home, project, json, command }: Cli) -> Result {
    let home = Home::locate(home)?;
    // An empty one means none, except for a token, which would then be good for all.
    let is_token = matches!(command, Command::Once(Once::Token(_)));
    let projects: Vec<_> = project
        .iter()
        .filter(|project| is_token || !project.trim().is_empty())
        .map(|project| absolute_if_relative(project))
        .collect();
    if projects.len() > 1 && !is_token {
        return Err(Failure::invalid("--project is given more than once.", "Pass one."));
    }
    let project = projects.first().cloned();
    match command {
        Command::Serve(serve) => serve.run(home, project).await,
        Command::Demo(demo) => demo.run(json).await,
        Command::Stdio(stdio) => stdio.run(home, project).await,
        Command::Once(command) => {
            let session = Session::new(home, projects, json);
            let outcome = command.run(&session).await;
            session.docket.close().await;
            outcome
        }
    }
}

/// 2 is clap's, for a command that is mistyped.
fn exit_code(failure: &Failure) -> u8 {
    match failure.code.as_str() {
        _ if failure.is(WRITER_BUSY) => 5,
        NOT_FOUND => 3,
        "human_only" | "forbidden" | "project_forbidden" | "invalid_token" => 4,
        _ => 1,
    }
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // To a client, clap's exit code of 2 would mean that the agent may not stop, every time.
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "hook") => {
            let _ = error.print();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    let (is_server, json) = (matches!(cli.command, Command::Serve(_)), cli.json);
    start_logging(if is_server { LevelFilter::INFO } else { LevelFilter::WARN });
    let mut runtime = if is_server {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    let outcome = runtime.enable_all().build().map_err(Failure::internal).and_then(|runtime| {
        let outcome = runtime.block_on(run(cli));
        // A thread blocked on standard input would otherwise keep the process alive.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) if failure.is(output::READER_GONE) => ExitCode::SUCCESS,
        Err(failure) => {
            output::report(&failure, json);
            exit_code(&failure).into()
        }
    }
}
