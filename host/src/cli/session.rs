//! Who is running a command, and their way to the services.

use std::io::IsTerminal;
use std::sync::Arc;

use docket_engine::base::failure::{Failure, Result, bounded};
use docket_engine::base::home::Home;
use docket_engine::model::HUMAN;
use docket_engine::sandbox::Components;
use docket_engine::service::identity::{self, AGENT_MARKERS, Caller, Identity, Origin, WorkingDirectory, token};
use docket_engine::service::{Call, Docket, Options, Request};
use serde::Serialize;

use super::output;

/// No policy gives this role a command, so it can only read.
const READER: &str = "onlooker";

pub fn is_inside_agent() -> bool {
    AGENT_MARKERS.iter().any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}

/// Opens Docket for this process.
pub fn open(home: Home, options: Options) -> Arc<Docket> {
    #[allow(unsafe_code)]
    fn return_free_memory() {
        // SAFETY: it takes no pointer and may be called from any thread at any time.
        unsafe { libmimalloc_sys::mi_collect(true) }
    }
    let components = Components::new(home.clone()).after_compiling(return_free_memory);
    Docket::open(home, Options { components: Some(components.into()), ..options })
}

/// Text that was typed for an argument. Blank text is none, as it is for a tool.
pub fn typed(name: &str, text: impl Into<Option<String>>) -> Result<Option<String>> {
    text.into().filter(|text| !text.trim().is_empty()).map(|text| bounded(name, text)).transpose()
}

/// One run of the command line.
pub struct Session {
    pub docket: Arc<Docket>,
    /// What `--project` gave. Only a new token takes more than one.
    pub projects: Vec<String>,
    pub json: bool,
    origin: Origin,
}

impl Session {
    pub fn new(home: Home, projects: Vec<String>, json: bool) -> Self {
        Self { docket: open(home, Options::default()), projects, json, origin: Origin::default() }
    }

    /// The caller in the project that the command was run in or given.
    pub async fn caller(&self) -> Result<Caller> {
        let token = match (self.docket.agents_token(&self.origin).await?, token::from_environment()) {
            (None, Some(secret)) => Some(self.docket.token(&secret).await?),
            (agents, _) => agents,
        };
        let (identity, role) = match token {
            Some(token) => {
                let role = if token.role == HUMAN { HUMAN } else { READER };
                (Identity::Token(token), role)
            }
            None if std::io::stdin().is_terminal() && !is_inside_agent() => (Identity::Terminal, HUMAN),
            None => (Identity::Unknown, READER),
        };
        Ok(Caller {
            pin: self.projects.first().cloned(),
            is_hub: true,
            ..Caller::new(identity, role, std::env::current_dir().ok())
        })
    }

    /// The caller across all projects, unless the command was given one.
    pub async fn caller_anywhere(&self) -> Result<Caller> {
        let caller = self.caller().await?;
        Ok(if caller.pin.is_some() { caller } else { Caller { directory: WorkingDirectory::at(None), ..caller } })
    }

    /// The caller for adding work, which is neither a verdict nor a rule: the human, a token's holder
    /// in its role, or a plain script as a lead.
    pub async fn author(&self) -> Result<Caller> {
        let caller = self.caller().await?;
        Ok(match &caller.identity {
            Identity::Token(token) => Caller { role: token.role.clone(), ..caller },
            Identity::Unknown if !is_inside_agent() => {
                Caller { identity: Identity::Agent("script".into()), role: identity::DEFAULT_ROLE.into(), ..caller }
            }
            _ => self.require_human().await.map(|()| caller)?,
        })
    }

    pub async fn require_no_job(&self) -> Result {
        self.origin.require_no_job(&self.docket.home).await
    }

    pub async fn require_human(&self) -> Result {
        identity::require_human(&self.caller().await?.actor(None))
    }

    /// The caller across all projects, whatever the command was given.
    pub async fn caller_everywhere(&self) -> Result<Caller> {
        Ok(Caller { pin: None, directory: WorkingDirectory::at(None), ..self.caller().await? })
    }

    /// The human, and not by a token that is bound to some projects.
    pub async fn require_owner(&self) -> Result {
        self.require_human().await?;
        if self.caller().await?.may_see_all() {
            return Ok(());
        }
        Err(Failure::new(
            "project_forbidden",
            "This acts on all projects, and your token has only some.",
            "Use a terminal, or a token for all.",
        ))
    }

    /// Anyone but an agent. A script must be able to recover a store too damaged to vouch for its token.
    pub async fn require_operator(&self) -> Result {
        match self.caller().await {
            Ok(Caller { identity: Identity::Token(_), .. }) => self.require_owner().await,
            _ if is_inside_agent() => self.require_human().await,
            _ => Ok(()),
        }
    }

    pub fn request(&self, caller: Caller) -> Request {
        Request::new(self.docket.clone(), caller)
    }

    pub async fn enter(&self, caller: Caller) -> Result<Call> {
        self.request(caller).enter().await
    }

    /// A call in the project that the command was run in or given.
    pub async fn here(&self) -> Result<Call> {
        self.enter(self.caller().await?).await
    }

    /// A call across all projects, unless the command was given one.
    pub async fn anywhere(&self) -> Result<Call> {
        self.enter(self.caller_anywhere().await?).await
    }

    /// Prints a reply as JSON, or as `describe` words it.
    pub fn show<T: Serialize>(&self, reply: &T, describe: impl FnOnce(&T) -> String) -> Result {
        if self.json { output::print_json(reply) } else { output::print(&describe(reply)) }
    }
}
