//! `docket serve`: MCP over Streamable HTTP, `/health`, and the dashboard.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::home::{Home, LockFile};
use docket_engine::base::platform;
use docket_engine::service::{Docket, status};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};

use crate::admission::{Admission, Denied, Peer};
use crate::mcp::http::Endpoint;
use crate::tools::ToolSets;

const GOODBYE: Duration = Duration::from_secs(3);

struct Site {
    docket: Arc<Docket>,
    admission: Arc<Admission>,
    mcp: Endpoint,
}

async fn mcp(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    request: Request,
) -> Result<Response, Denied> {
    let (parts, body) = request.into_parts();
    let connection = site.admission.admit(&site.docket, peer, &parts.uri, &parts.headers).await?;
    Ok(site.mcp.answer(connection, Request::from_parts(parts, body)).await)
}

/// Anyone may learn the state. Paths and process ids are for those who could call `status`.
async fn health(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    headers: HeaderMap,
) -> Result<Response, Denied> {
    site.admission.check_site(&headers)?;
    let health = status::store_health(&site.docket);
    let store = match site.admission.authenticate(&site.docket, peer, &headers).await {
        Ok(_) => json!(health),
        Err(_) => json!({"state": health.state, "integrity": health.integrity}),
    };
    let (code, status) = if site.docket.require_sound().is_ok() {
        (StatusCode::OK, "healthy")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "unhealthy")
    };
    Ok((
        code,
        Json(json!({"status": status, "service": "docket", "version": env!("CARGO_PKG_VERSION"), "store": store})),
    )
        .into_response())
}

pub struct Server {
    listener: TcpListener,
    pub address: SocketAddr,
    site: Arc<Site>,
}

fn listen(address: SocketAddr) -> std::io::Result<(SocketAddr, TcpListener)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok((socket.local_addr()?, socket.listen(4096)?))
}

const SERVERS: &str = "servers";

/// Tells `docket open` where this server is, for as long as the lock is held.
fn announce(home: &Home, mut address: SocketAddr) -> Result<LockFile> {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    home.lock_file(format!("{SERVERS}/{}", address.to_string().replace(':', "_")))?.wait()
}

/// The addresses of the live servers of this home.
pub fn announced(home: &Home) -> Vec<SocketAddr> {
    let names = std::fs::read_dir(home.join("locks").join(SERVERS))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let is_live =
        |name: &String| home.lock_file(format!("{SERVERS}/{name}")).and_then(|lock| lock.is_held()).unwrap_or(false);
    names.filter(is_live).filter_map(|name| name.replace('_', ":").parse().ok()).collect()
}

impl Server {
    pub fn bind(
        docket: Arc<Docket>,
        address: SocketAddr,
        require_token: bool,
        tools: ToolSets,
        pin: Option<String>,
    ) -> Result<Self> {
        platform::raise_open_file_limit();
        let (address, listener) = listen(address).map_err(|error| {
            Failure::new(
                "cannot_listen",
                format!("Cannot listen on {address}: {error}."),
                "If Docket is running there, use it. Otherwise pass another address with --listen.",
            )
        })?;
        let mcp = Endpoint::new(docket.clone());
        Ok(Self {
            listener,
            address,
            site: Arc::new(Site {
                docket,
                admission: Arc::new(Admission::new(address, require_token, tools, pin)),
                mcp,
            }),
        })
    }

    pub fn requires_token(&self) -> bool {
        self.site.admission.requires_token()
    }

    /// Serves until Docket is told to stop, then lets calls in flight finish.
    pub async fn run(self) -> Result {
        let stopping = self.site.docket.stopping.clone();
        let routes = Router::new()
            .route("/mcp", any(mcp))
            .route("/mcp/", any(mcp))
            .route("/health", get(health))
            .with_state(self.site.clone())
            .merge(crate::dashboard::routes(self.site.docket.clone(), self.site.admission.clone()));
        let _announcement = announce(&self.site.docket.home, self.address)
            .inspect_err(|failure| tracing::warn!("`docket open` will not find this server: {failure}"));
        let serving = axum::serve(self.listener, routes.into_make_service_with_connect_info::<Peer>())
            .with_graceful_shutdown(stopping.clone().cancelled_owned());
        tokio::select! {
            served = serving => served.map_err(Failure::internal),
            () = async { stopping.cancelled().await; tokio::time::sleep(GOODBYE).await } => Ok(()),
        }
    }
}
