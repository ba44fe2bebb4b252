//! `docket stdio`: MCP on standard input and output, for one client.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::{platform, sqlite};
use docket_engine::model::HUMAN;
use docket_engine::service::Docket;
use docket_engine::service::identity::{
    Caller, FoundSeat, Identity, Origin, Seat, SeatHolder, Thread, Threads, WorkingDirectory, token,
};
use docket_engine::service::projects::{CallNote, Repository, hints, parse_directory};
use docket_engine::service::request_budget::Share;
use docket_engine::service::runner::REVIEWER;
use parking_lot::Mutex;
use rmcp::ServiceExt;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::pipes::Pipes;
use super::{Context, Handler, Transport, is_stateless_revision, told};
use crate::setup::Client;
use crate::tools::{Connection, Habits, ToolSets};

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
    /// The worktrees that its agent has said it is not in.
    ruled_out: Arc<Mutex<HashSet<PathBuf>>>,
    /// For the calls that name no thread.
    seat: OnceCell<(Arc<Seat>, SeatHolder)>,
    threads: Arc<Threads>,
    asked_for_roots: OnceCell<()>,
}

fn placed(holder: SeatHolder, directory: PathBuf) -> SeatHolder {
    let found = Repository::around(&directory);
    let worktree = found.as_ref().map_or(&directory, |found| &found.worktree).clone();
    let repository = found.filter(|_| Habits::of(&holder.client).name().is_some()).map(|found| found.common);
    SeatHolder { worktree, directory, repository, ..holder }
}

/// Once it has reloaded its servers, Gemini CLI gives the parent those of its subagents too.
fn reachable_from(docket: &Docket, own: &SeatHolder) -> Result<Vec<String>> {
    if own.role != REVIEWER || Client::recognise(&own.client) != Some(Client::Gemini) {
        return Ok(vec![]);
    }
    let parents = Seat::sight(&docket.home, |other| other.role != REVIEWER && other.has_parent_of(own))?;
    let is_reloaded = parents.iter().any(|parent| parent.holder.is_reloaded);
    Ok(parents.iter().filter(|_| is_reloaded).map(FoundSeat::id).collect())
}

impl StdioTransport {
    async fn first_seat(&self, client: &str) -> Result<&(Arc<Seat>, SeatHolder)> {
        let take = || async {
            let (directory, parent) = (self.started_in.clone().unwrap_or_default(), platform::parent_process());
            let holder = SeatHolder {
                client: client.into(),
                role: self.options.role.clone(),
                conversation: hints::conversation(client),
                parent,
                parents_birth: parent.and_then(platform::birth_of),
                pin: self.options.pin.clone(),
                agent: self.options.agent.clone(),
                token: self.secret.as_deref().map(token::hash),
                ..SeatHolder::default()
            };
            let (threads, holder) = (self.threads.clone(), placed(holder, directory));
            tokio::task::spawn_blocking(move || Ok((threads.take_first(holder.clone())?, holder))).await?
        };
        self.seat.get_or_try_init(take).await
    }

    async fn seat(&self, client: &str, context: &Context, note: Option<&CallNote>, is_call: bool) -> Result<Arc<Seat>> {
        let (first, holder) = self.first_seat(client).await?;
        if let Some(thread) = told::thread(context) {
            let (threads, holder) = (self.threads.clone(), holder.clone());
            let directory = told::directory(context).unwrap_or(holder.directory.clone());
            let there = move || placed(holder, directory);
            return tokio::task::spawn_blocking(move || threads.seat_of(&thread, there)).await?;
        }
        let mut others = reachable_from(&self.docket, holder)?;
        // A window can resume another conversation and keep its server.
        if let Some(now) = note.and_then(|note| note.conversation.as_deref()) {
            let earlier = Seat::ids_of(&self.docket.home, now, holder);
            if !earlier.contains(&first.id) {
                others.extend(earlier);
            }
        }
        let conversation = note.and_then(|note| note.conversation.as_deref()).or(holder.conversation.as_deref());
        let is_main_agent = || note.map_or_else(|| hints::serves_main_agent(client), |note| !note.is_subagents);
        // An author's conversation can be resumed as the reviewer, and is no subagent for that.
        if let Some(conversation) = conversation.filter(|_| holder.role == REVIEWER && is_main_agent()) {
            others.extend(Seat::authors_in(&self.docket.home, conversation));
        }
        let seat = if others.is_empty() { first.clone() } else { Arc::new(first.answering_for(others)) };
        if let Some(conversation) = conversation.filter(|_| is_call && holder.role != REVIEWER)
            && let Err(failure) = seat.note_author(&self.docket.home, conversation)
        {
            tracing::warn!("the conversation is not noted as an author: {failure}");
        }
        Ok(seat)
    }

    fn directory(&self, context: &Context, thread: Option<&Thread>, note: Option<&CallNote>) -> WorkingDirectory {
        let current = self.directory.lock().clone();
        if thread.is_some() {
            return self.threads.directory(thread, told::directory(context).or(current));
        }
        let Some(start) = &self.started_in else { return WorkingDirectory::Process(self.directory.clone()) };
        if let Some(entered) = note.and_then(|note| hints::in_other_worktree(start, &note.directory)) {
            return self.threads.directory(None, Some(entered));
        }
        if note.is_none() && Self::habits(context).name().is_some() {
            // Claude Code's subagents share the connection, each perhaps in a worktree of its own.
            let ruled_out = if told::call(context).is_some() { Arc::default() } else { self.ruled_out.clone() };
            return WorkingDirectory::Doubtful(self.directory.clone(), ruled_out);
        }
        WorkingDirectory::Process(self.directory.clone())
    }

    async fn connect(&self, context: &Context, is_call: bool) -> Result<Connection> {
        let client = context.client_info().map(|client| client.name).unwrap_or_default();
        // From revision 2026-07-28 there is no `initialize`, and hooks find even a named agent by its seat.
        self.greet(&client, context).await;
        self.asked_for_roots.get_or_init(|| self.follow_roots(context)).await;
        let token = match (self.docket.agents_token(&self.origin).await?, &self.secret) {
            // An agent started from the human's shell inherits the human's token, and is still an agent.
            (None, Some(secret)) => Some(self.docket.token(secret).await?).filter(|token| token.role != HUMAN),
            (agents, _) => agents,
        };
        let Options { agent, role, pin, tools } = &self.options;
        let pin = pin.clone().filter(|_| !token.as_ref().is_some_and(|token| token.is_agents));
        let role = token.as_ref().map_or(role, |token| &token.role).clone();
        let note = told::call(context).and_then(|call| CallNote::take(&self.docket.home, &call));
        let identity = match (token, agent) {
            (Some(token), _) => Identity::Token(token),
            (None, Some(agent)) => Identity::Agent(agent.clone()),
            (None, None) => match self.seat(&client, context, note.as_ref(), is_call).await {
                // Reads need no seat, and a write meets the same fault itself.
                Err(failure) if sqlite::is_unwritable(&failure) => Identity::Unknown,
                seat => Identity::Seat(seat?),
            },
        };
        let directory = self.directory(context, told::thread(context).as_ref(), note.as_ref());
        Ok(Connection { caller: Caller { identity, role, pin, directory, is_hub: false }, tools: *tools })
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
        if let Err(failure) = self.first_seat(client).await {
            tracing::warn!("no seat yet: {failure}");
        }
    }

    async fn connection(&self, context: &Context) -> Result<Connection> {
        self.connect(context, false).await
    }

    async fn calling(&self, _: &Docket, context: &Context) -> Result<Connection> {
        self.connect(context, true).await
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
        ruled_out: Arc::default(),
        seat: OnceCell::new(),
        threads: Arc::new(docket.threads()),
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
