//! Who is calling, and how the host knows.

mod activity;
mod conversation;
mod earlier_selves;
mod origin;
mod seat;
mod seen;
mod threads;
pub mod token;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use activity::Activity;
pub use origin::Origin;
use parking_lot::Mutex;
use seat::Tenancy;
pub use seat::{FoundSeat, Seat, SeatHolder};
pub(super) use seen::Seen;
pub use threads::{Thread, Threads};

use crate::base::digest;
use crate::base::failure::{Failure, Result};
use crate::model::{Actor, HUMAN};
use crate::store::{Agent, Scope, Token};

pub const DEFAULT_ROLE: &str = "lead";

/// Variables that coding agents set for the commands they run.
pub const AGENT_MARKERS: [&str; 16] = [
    "DOCKET_AGENT",
    "AGENT",
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_THREAD_ID",
    "CODEX_CI",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "COPILOT_AGENT",
    "COPILOT_CLI",
    "OPENCODE",
    "CLINE_ACTIVE",
    "GOOSE_TERMINAL",
];

pub fn require_human(actor: &Actor) -> Result {
    if actor.role == HUMAN {
        return Ok(());
    }
    Err(Failure::new(
        "human_only",
        "Only the human may do this, and this process is not known to be the human's.",
        "Run it in your own terminal, outside any coding agent, or set DOCKET_TOKEN to a human token.",
    ))
}

/// How Docket knows who a caller is.
#[derive(Clone)]
pub enum Identity {
    Token(Token),
    /// Named in the client's config.
    Agent(String),
    Seat(Arc<Seat>),
    /// The `Mcp-Session-Id`. Whoever knows it is the caller, so only its digest is kept.
    Session(String),
    Terminal,
    /// Nothing but the name in each call.
    Unknown,
}

/// Where a caller's working directory is kept.
#[derive(Clone)]
pub enum WorkingDirectory {
    /// In this process.
    Process(Arc<Mutex<Option<PathBuf>>>),
    /// In this process, for an agent that may have gone to another worktree without a word. With it are the
    /// worktrees that the agent has since said it is not in.
    Doubtful(Arc<Mutex<Option<PathBuf>>>, Arc<Mutex<HashSet<PathBuf>>>),
    /// In the store, under the session if there is one.
    Store { session: Option<String>, whereabouts: Whereabouts },
}

/// What is known of where an HTTP call is made from.
#[derive(Clone)]
pub enum Whereabouts {
    /// A program stays where it says it is.
    AsSet,
    /// An agent's, of which no hook has told.
    Unheard,
    At(PathBuf),
}

impl WorkingDirectory {
    pub fn at(directory: Option<PathBuf>) -> Self {
        Self::Process(Arc::new(Mutex::new(directory)))
    }

    pub fn last_seen_at(directory: Option<PathBuf>) -> Self {
        Self::Doubtful(Arc::new(Mutex::new(directory)), Arc::default())
    }
}

/// One end of a connection, before any call's arguments are read.
#[derive(Clone)]
pub struct Caller {
    pub identity: Identity,
    pub role: String,
    /// The project that the connection may not leave.
    pub pin: Option<String>,
    pub directory: WorkingDirectory,
    /// In no project, it sees all that it may rather than only `default`.
    pub is_hub: bool,
}

impl Caller {
    /// A caller in this process, at work in `directory`.
    pub fn new(identity: Identity, role: &str, directory: Option<PathBuf>) -> Self {
        Self { identity, role: role.into(), pin: None, directory: WorkingDirectory::at(directory), is_hub: false }
    }

    /// False for a token that is bound to some projects.
    pub fn may_see_all(&self) -> bool {
        self.may_see() == Scope::Everything
    }

    pub fn may_enter(&self, project: i64) -> bool {
        self.may_see().includes(project)
    }

    pub(super) fn may_see(&self) -> Scope {
        match &self.identity {
            Identity::Token(Token { projects: Some(projects), .. }) => Scope::Projects(projects.clone()),
            _ => Scope::Everything,
        }
    }

    /// The worktree that the runner gave it, which is its tree whatever a call says.
    pub fn worktree(&self) -> Option<&Path> {
        match &self.identity {
            Identity::Token(token) => token.worktree.as_deref(),
            _ => None,
        }
    }

    /// The actor of a call in which the caller gave `name` for itself.
    pub fn actor(&self, name: Option<&str>) -> Actor {
        let (id, usual_name, known_by) = match &self.identity {
            // One person, by terminal or by token, so that nobody approves twice.
            Identity::Token(token) if token.role == HUMAN => (HUMAN.into(), token.name.clone(), "token"),
            Identity::Token(token) if token.is_agents => {
                (format!("{}{}", Agent::ID_PREFIX, token.name), token.name.clone(), "token")
            }
            Identity::Token(token) => (format!("token:{}", token.name), token.name.clone(), "token"),
            Identity::Agent(agent) => (format!("agent:{agent}"), agent.clone(), "connection"),
            Identity::Seat(seat) => (seat.id.clone(), seat.name.clone(), "connection"),
            Identity::Session(session) => {
                let digest = digest::short(session);
                (format!("session:{digest}"), format!("agent-{}", &digest[..6]), "connection")
            }
            Identity::Terminal => (HUMAN.into(), HUMAN.into(), "terminal"),
            Identity::Unknown => {
                (name.map(|name| format!("name:{name}")).unwrap_or_default(), "anonymous".into(), "name")
            }
        };
        let mut actor = Actor::new(id, name.map_or(usual_name.clone(), String::from), known_by, &self.role);
        if !matches!(self.identity, Identity::Unknown) {
            actor.alias = usual_name;
        }
        if let Identity::Seat(seat) = &self.identity {
            (actor.predecessors, actor.since) = (seat.predecessors.clone(), seat.taken_at);
        }
        actor
    }
}
