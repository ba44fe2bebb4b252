//! `docket serve`: MCP over Streamable HTTP, `/health`, and the dashboard.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::home::{Home, LockFile};
use docket_engine::base::platform;
use docket_engine::service::{Docket, status};
use serde_json::json;

use crate::admission::{Admission, Denied, Peer};
use crate::listener::Listener;
use crate::local_token::LocalToken;
use crate::mcp::http::Endpoint;
use crate::request_body;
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
    let body = request_body::receive(body, &site.docket.home).await?;
    Ok(site.mcp.answer(connection, parts, body).await)
}

/// Where the printed link leads. It lets a browser read the dashboard.
async fn view(State(site): State<Arc<Site>>, uri: Uri, headers: HeaderMap) -> Result<Response, Denied> {
    let cookie = site.admission.viewing_cookie(&uri, &headers)?;
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response())
}

/// Keeps a connection open for as long as its request is being answered.
async fn track_progress(ConnectInfo(peer): ConnectInfo<Peer>, request: Request, next: Next) -> Response {
    peer.progress.header_arrived();
    let response = next.run(request).await;
    peer.progress.answered();
    response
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
    listener: Listener,
    pub address: SocketAddr,
    site: Arc<Site>,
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
        let (address, listener) = Listener::bind(address).map_err(|error| {
            Failure::new(
                "cannot_listen",
                format!("Cannot listen on {address}: {error}."),
                "If Docket is running there, use it. Otherwise pass another address with --listen.",
            )
        })?;
        let mcp = Endpoint::new(docket.clone());
        let admission = Arc::new(Admission::new(&docket.home, address, require_token, tools, pin));
        Ok(Self { listener, address, site: Arc::new(Site { docket, admission, mcp }) })
    }

    /// What this user's clients must send, where the system cannot tell whose they are.
    pub fn required_local_token(&self) -> Option<&LocalToken> {
        self.site.admission.required_local_token()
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
            .route("/view", get(view))
            .with_state(self.site.clone())
            .merge(crate::dashboard::routes(self.site.docket.clone(), self.site.admission.clone()))
            .layer(middleware::from_fn(track_progress));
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
