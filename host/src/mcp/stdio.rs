//! `docket stdio`: MCP on standard input and output, for one client.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use docket_engine::base::failure::{Failure, Result};
use docket_engine::model::HUMAN;
use docket_engine::service::Docket;
use docket_engine::service::identity::{Caller, Identity, Origin, Seat, SeatHolder, WorkingDirectory, token};
use docket_engine::service::projects::{hints, parse_directory};
use docket_engine::service::request_budget::Share;
use parking_lot::Mutex;
use rmcp::ServiceExt;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::pipes::Pipes;
use super::{Context, Handler, Transport, is_stateless_revision};
use crate::tools::{Connection, ToolSets};

const ROOTS_PATIENCE: Duration = Duration::from_secs(2);

pub struct Options {
    pub agent: Option<String>,
    pub role: String,
    pub pin: Option<String>,
    pub tools: ToolSets,
}

struct StdioTransport {
    docket: Arc<Docket>,
    options: Options,
    secret: Option<String>,
    origin: Origin,
    started_in: Option<PathBuf>,
    directory: Arc<Mutex<Option<PathBuf>>>,
    seat: OnceCell<Arc<Seat>>,
    asked_for_roots: OnceCell<()>,
}

impl StdioTransport {
    async fn seat(&self, client: &str) -> Result<Arc<Seat>> {
        let take = || async {
            let (docket, directory) = (self.docket.clone(), self.started_in.clone().unwrap_or_default());
            let holder = SeatHolder {
                client: client.into(),
                role: self.options.role.clone(),
                worktree: docket_engine::service::projects::worktree_of(&directory).unwrap_or(directory.clone()),
                directory,
                conversation: hints::conversation(),
                parent: docket_engine::base::platform::parent_process(),
                pin: self.options.pin.clone(),
                agent: self.options.agent.clone(),
                token: self.secret.as_deref().map(token::hash),
            };
            tokio::task::spawn_blocking(move || docket.take_seat(holder).map(Arc::new)).await?
        };
        self.seat.get_or_try_init(take).await.cloned()
    }

    /// Roots are deprecated, but for some clients they are the only word on where they work.
    #[allow(deprecated)]
    async fn follow_roots(&self, context: &Context) {
        let has_roots = context.client_capabilities().is_some_and(|capabilities| capabilities.roots.is_some());
        if !has_roots || is_stateless_revision(context) || hints::from_environment().is_some() {
            return;
        }
        let Ok(Ok(listed)) = tokio::time::timeout(ROOTS_PATIENCE, context.peer.list_roots()).await else { return };
        let roots: Vec<_> =
            listed.roots.iter().filter_map(|root| parse_directory(&root.uri)).filter(|root| root.is_dir()).collect();
        let is_inside_one =
            self.started_in.as_ref().is_some_and(|started_in| roots.iter().any(|root| started_in.starts_with(root)));
        if let Some(first) = roots.into_iter().next().filter(|_| !is_inside_one) {
            *self.directory.lock() = Some(first);
        }
    }
}

impl Transport for StdioTransport {
    /// A seat is taken at the start. Taken later, it could be that of a window that died meanwhile.
    async fn greet(&self, client: &str, _: &Context) {
        if let Err(failure) = self.seat(client).await {
            tracing::warn!("no seat yet: {failure}");
        }
    }

    async fn connection(&self, context: &Context) -> Result<Connection> {
        self.asked_for_roots.get_or_init(|| self.follow_roots(context)).await;
        let token = match (self.docket.agents_token(&self.origin).await?, &self.secret) {
            // An agent started from the human's shell inherits the human's token, and is still an agent.
            (None, Some(secret)) => Some(self.docket.token(secret).await?).filter(|token| token.role != HUMAN),
            (agents, _) => agents,
        };
        let Options { agent, role, pin, tools } = &self.options;
        let pin = pin.clone().filter(|_| !token.as_ref().is_some_and(|token| token.is_agents));
        let role = token.as_ref().map_or(role, |token| &token.role).clone();
        let identity = match (token, agent, self.seat.get()) {
            (Some(token), ..) => Identity::Token(token),
            (None, Some(agent), _) => Identity::Agent(agent.clone()),
            (None, None, Some(seat)) => Identity::Seat(seat.clone()),
            (None, None, None) => {
                match self.seat(&context.client_info().map(|client| client.name).unwrap_or_default()).await {
                    // Reads need no seat, and a write meets the same fault itself.
                    Err(failure) if docket_engine::base::sqlite::is_unwritable(&failure) => Identity::Unknown,
                    seat => Identity::Seat(seat?),
                }
            }
        };
        let directory = WorkingDirectory::Process(self.directory.clone());
        Ok(Connection { caller: Caller { identity, role, pin, directory, is_hub: false }, tools: *tools })
    }

    fn share(context: &Context) -> Option<&Share> {
        context.extensions.get()
    }
}

pub async fn run(docket: Arc<Docket>, options: Options, interrupted: CancellationToken) -> Result {
    let started_in = hints::from_environment().or_else(hints::working_directory);
    let own = StdioTransport {
        docket: docket.clone(),
        options,
        secret: token::from_environment(),
        origin: Origin::default(),
        directory: Arc::new(Mutex::new(started_in.clone())),
        started_in,
        seat: OnceCell::new(),
        asked_for_roots: OnceCell::new(),
    };
    let transport = Pipes::new(rmcp::transport::io::stdio_pipes(), docket.stopping.clone());
    let stopping = docket.stopping.clone();
    match (Handler { docket, transport: own }).serve_with_ct(transport, interrupted).await {
        Ok(service) => service.waiting().await.map(drop).map_err(Failure::from),
        Err(_) if stopping.is_cancelled() => Ok(()),
        Err(error) => Err(Failure::new(
            "handshake_failed",
            format!("The client did not begin an MCP session: {error}."),
            "An MCP client starts this command; see docs/clients.md.",
        )),
    }
}
