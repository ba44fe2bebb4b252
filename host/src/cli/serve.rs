//! The two commands that serve MCP.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use clap::Args;
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::home::Home;
use docket_engine::base::{limits, platform};
use docket_engine::service::identity::DEFAULT_ROLE;
use docket_engine::service::projects::Place;
use docket_engine::service::{Docket, Options, runner, upkeep};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{output, session};
use crate::mcp::{stdio, workflow};
use crate::server::Server;
use crate::tools::ToolSets;

#[derive(Args)]
struct Shared {
    /// The tool sets to offer, separated by commas [default: all]
    #[arg(long, value_name = "SETS", value_parser = |sets: &str| sets.parse::<ToolSets>().map_err(|failure| failure.to_string()))]
    tools: Option<ToolSets>,
    /// Calls a minute for each caller, or 0 for no limit
    #[arg(long, value_name = "CALLS", default_value_t = limits::CALLS_PER_MINUTE)]
    rate_limit: u32,
    /// Keep every other process from writing while this one runs
    #[arg(long)]
    exclusive: bool,
    /// An MCP server whose get_active_project tool picks the project when nothing else does
    #[arg(long, value_name = "URL", env = "DOCKET_WORKFLOW_URL")]
    workflow_url: Option<String>,
}

impl Shared {
    /// Starts Docket. The token is cancelled when a signal asks the process to stop.
    fn start(&self, home: Home) -> Result<(Arc<Docket>, CancellationToken)> {
        let active_project = self.workflow_url.clone().filter(|url| !url.is_empty()).map(workflow::ask_at);
        let docket =
            session::open(home, Options { calls_per_minute: self.rate_limit, active_project, components: None });
        if self.exclusive {
            docket.take_lease()?;
        }
        upkeep::start(&docket);
        let (signal, interrupted) = (platform::stop_signal().map_err(Failure::internal)?, CancellationToken::new());
        let to_cancel = [docket.stopping.clone(), interrupted.clone()];
        tokio::spawn(async move {
            signal.await;
            to_cancel.iter().for_each(CancellationToken::cancel);
        });
        Ok((docket, interrupted))
    }
}

fn address(text: &str) -> std::io::Result<SocketAddr> {
    text.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or(std::io::ErrorKind::AddrNotAvailable.into())
}

/// The commands that connect Claude Code, which has no session over HTTP, and so no identity but the URL's.
///
/// The author's name never changes, so that no window can approve its own work by using the line twice, or a later
/// one. The reviewer's command changes no settings, or the author's window would get its identity too.
fn connecting(url: &str, token: Option<&str>, server: &Server, is_pinned: bool) -> String {
    let here = std::env::current_dir().ok().and_then(|directory| Place::discover(&directory).ok());
    let project = match here.as_ref().and_then(Place::tree) {
        // A path on this machine means nothing to a client on another.
        _ if is_pinned || !server.address.ip().is_loopback() => None,
        Some(tree) => {
            let encoded: String = url::form_urlencoded::byte_serialize(tree.as_os_str().as_encoded_bytes()).collect();
            Some(format!("project={}", encoded.replace("%2F", "/")))
        }
        None => Some("project=$PWD".into()),
    };
    let url_for = |who: Option<&str>| {
        let query = who.into_iter().chain(project.as_deref()).collect::<Vec<_>>().join("&");
        if query.is_empty() { url.to_owned() } else { format!("{url}?{query}") }
    };
    let bearer = token.map(|token| format!("Bearer {token}"));
    let header = bearer.as_ref().map(|bearer| format!(" --header \"Authorization: {bearer}\"")).unwrap_or_default();
    let author = url_for((!server.requires_token()).then_some("agent=claude"));
    let connect = format!("Connect a client with: claude mcp add --transport http docket \"{author}\"{header}");
    if server.requires_token() {
        return connect;
    }
    let mut entry = json!({"type": "http", "url": url_for(Some("agent=claude-reviewer&role=reviewer"))});
    if let Some(bearer) = bearer {
        entry["headers"] = json!({"Authorization": bearer});
    }
    let config = json!({"mcpServers": {"docket": entry}}).to_string().replace("$PWD", "'\"$PWD\"'");
    format!("{connect}\nReview in another window with: claude --strict-mcp-config --mcp-config '{config}'")
}

#[derive(Args)]
pub struct Serve {
    /// Any address but loopback requires tokens
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8321", value_parser = address)]
    listen: SocketAddr,
    /// Require each caller's own token on loopback too, as behind a proxy
    #[arg(long)]
    require_token: bool,
    #[command(flatten)]
    shared: Shared,
}

impl Serve {
    pub async fn run(self, home: Home, pin: Option<String>) -> Result {
        let (docket, _) = self.shared.start(home)?;
        let is_pinned = pin.is_some();
        let server =
            Server::bind(docket.clone(), self.listen, self.require_token, self.shared.tools.unwrap_or_default(), pin)?;
        let url = format!("http://{}/mcp", server.address);
        let local = server.required_local_token();
        let token = local.map(|local| local.secret.as_str()).or(server.requires_token().then_some("TOKEN"));
        let connect = connecting(&url, token, &server, is_pinned);
        let dashboard = local.map_or("See the dashboard with: docket open".into(), |local| {
            let link = format!("http://{}/view?code={}", server.address, local.viewing_code);
            format!("See the dashboard at {link}\nSign in to act there with: docket open")
        });
        output::print(&format!("Docket is serving {url}\n{connect}\n{dashboard}"))?;
        tracing::info!(store = %docket.home.database().display(), "serving");
        let runner = tokio::spawn(runner::run(docket.clone(), server.address));
        let outcome = server.run().await;
        docket.stopping.cancel();
        runner.await?;
        docket.close().await;
        outcome
    }
}

#[derive(Args)]
pub struct Stdio {
    /// A name that is this connection's identity [default: a seat kept for this client, role and worktree]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// lead, worker, reviewer, or a role of your own policy
    #[arg(long, default_value = DEFAULT_ROLE)]
    role: String,
    #[command(flatten)]
    shared: Shared,
}

impl Stdio {
    pub async fn run(self, home: Home, pin: Option<String>) -> Result {
        let (docket, interrupted) = self.shared.start(home)?;
        docket.require_agent_role(&self.role).await?;
        let agent = self.agent.filter(|agent| !agent.trim().is_empty());
        let options = stdio::Options { agent, role: self.role, pin, tools: self.shared.tools.unwrap_or_default() };
        let outcome = stdio::run(docket.clone(), options, interrupted).await;
        docket.close().await;
        outcome
    }
}
