//! Whether a connection comes from an agent that the runner started, or from a check.
//!
//! A client may drop the agent's variables, or its config may set others, so this goes by descent.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::sync::OnceCell;

use super::token;
use crate::base::failure::{Failure, Result};
use crate::base::home::Home;
use crate::base::{clock, limits, platform, process};
use crate::store::{Agent, Scope, Store, Token};

/// The process behind one connection. The default is this one.
#[derive(Default)]
pub struct Origin {
    /// The client's end of a TCP connection, then the server's.
    socket: Option<(SocketAddr, SocketAddr)>,
    token_hash: OnceCell<Option<String>>,
    is_job: OnceCell<bool>,
}

/// A process can connect a moment before the runner has recorded its pid, so this waits for that.
async fn running_agents(home: &Home, store: &Store) -> Result<Vec<Agent>> {
    if !home.logs().is_dir() {
        return Ok(vec![]);
    }
    store.ready().await?;
    loop {
        let mut agents = store.peek(&Scope::Everything, |view| view.live_agents())?;
        agents.retain(|agent| agent.token.is_some());
        let is_recent =
            |agent: &Agent| clock::now().abs_diff(agent.started_at) < limits::WRITE_LOCK_WAIT.as_millis() as u64;
        if !agents.iter().any(|agent| agent.pid.is_none() && is_recent(agent)) {
            return Ok(agents);
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

impl Origin {
    pub fn of_socket(client: SocketAddr, server: SocketAddr) -> Self {
        Self { socket: Some((client, server)), ..Self::default() }
    }

    async fn trace(&self, home: &Home, store: &Store) -> Result<Option<String>> {
        let (agents, socket) = (running_agents(home, store).await?, self.socket);
        if agents.is_empty() {
            return Ok(None);
        }
        let search = move || {
            let roots: Vec<_> = agents.iter().filter_map(|agent| agent.pid).collect();
            let pid = match socket {
                Some((client, server)) => platform::socket_holder(client, server, &platform::family(&roots))?,
                None => std::process::id(),
            };
            let agent_at =
                |pid| agents.iter().find(|agent| agent.pid == Some(pid) && agent.birth == platform::birth_of(pid));
            platform::lineage(pid).into_iter().find_map(agent_at)?.token.clone()
        };
        Ok(tokio::task::spawn_blocking(search).await?)
    }

    /// A check or a set-up command runs code that nobody has approved, so it is nobody to Docket.
    pub async fn require_no_job(&self, home: &Home) -> Result {
        let look = || async {
            let Some((client, server)) = self.socket else { return process::is_in_job(home) };
            let home = home.clone();
            tokio::task::spawn_blocking(move || process::is_jobs_socket(&home, client, server)).await.unwrap_or(true)
        };
        if *self.is_job.get_or_init(look).await {
            let hint = "To test against Docket, give it a home of its own with --home.";
            return Err(Failure::new(
                "forbidden",
                "A check or a set-up command cannot use the Docket that runs it.",
                hint,
            ));
        }
        Ok(())
    }

    /// The agent's token, whatever the connection shows. Once the agent has ended, this fails.
    pub(crate) async fn token(&self, home: &Home, store: &Store) -> Result<Option<Token>> {
        self.require_no_job(home).await?;
        match self.token_hash.get_or_try_init(|| self.trace(home, store)).await {
            Ok(Some(hash)) => token::look_up(store, hash).map(Some),
            // A store that cannot be read takes no writes either, and `status` must still answer.
            Ok(None) | Err(_) => Ok(None),
        }
    }
}
