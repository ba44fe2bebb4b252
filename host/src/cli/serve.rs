//! The two commands that serve MCP.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use clap::Args;
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::home::Home;
use docket_engine::base::{limits, platform};
use docket_engine::service::identity::DEFAULT_ROLE;
use docket_engine::service::{Docket, Options, runner, upkeep};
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
        let server =
            Server::bind(docket.clone(), self.listen, self.require_token, self.shared.tools.unwrap_or_default(), pin)?;
        let url = format!("http://{}/mcp", server.address);
        let local = server.required_local_token();
        let token = local.map(|local| local.secret.as_str()).or(server.requires_token().then_some("TOKEN"));
        let header = token.map(|token| format!(" --header \"Authorization: Bearer {token}\"")).unwrap_or_default();
        let dashboard = local.map_or("See the dashboard with: docket open".into(), |local| {
            let link = format!("http://{}/view?code={}", server.address, local.viewing_code);
            format!("See the dashboard at {link}\nSign in to act there with: docket open")
        });
        output::print(&format!(
            "Docket is serving {url}\nConnect a client with: claude mcp add --transport http docket {url}{header}\n{dashboard}"
        ))?;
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
