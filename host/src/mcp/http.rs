//! MCP over Streamable HTTP. It keeps nothing about a session, so one survives a restart.

use std::sync::{Arc, OnceLock};

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::limits;
use docket_engine::service::Docket;
use docket_engine::service::request_budget::Share;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::{Context, Handler, Transport, refusal};
use crate::admission::SESSION_HEADER;
use crate::request_body::Received;
use crate::tools::Connection;

/// Travels with a request through rmcp to the handler.
struct Admitted {
    connection: Connection,
    share: Share,
    /// Set by `initialize`.
    new_session: OnceLock<String>,
}

struct HttpTransport;

fn admitted(context: &Context) -> Option<&Arc<Admitted>> {
    context.extensions.get::<Parts>()?.extensions.get()
}

impl Transport for HttpTransport {
    async fn greet(&self, _client: &str, context: &Context) {
        if let Some(admitted) = admitted(context) {
            admitted.new_session.get_or_init(|| uuid::Uuid::new_v4().simple().to_string());
        }
    }

    async fn connection(&self, context: &Context) -> Result<Connection> {
        admitted(context)
            .map(|admitted| admitted.connection.clone())
            .ok_or_else(|| Failure::internal("a request lost its caller"))
    }

    fn share(context: &Context) -> Option<&Share> {
        admitted(context).map(|admitted| &admitted.share)
    }
}

pub struct Endpoint(StreamableHttpService<Handler<HttpTransport>, NeverSessionManager>);

impl Endpoint {
    pub fn new(docket: Arc<Docket>) -> Self {
        // Admission checks Host and Origin, for every route.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(limits::REQUEST_BYTES)
            .disable_allowed_hosts();
        let handler = move || Ok(Handler { docket: docket.clone(), transport: HttpTransport });
        Self(StreamableHttpService::new(handler, Arc::default(), config))
    }

    pub async fn answer(&self, connection: Connection, parts: Parts, body: Received) -> Response {
        let Received { json, shape, share } = body;
        if let Err(failure) = shape.require_within_limits("The request") {
            let id = refusal::request_id(&json);
            // Clients show an error to the model only if it comes as the answer to their request.
            let status = if id.is_some() { StatusCode::OK } else { StatusCode::PAYLOAD_TOO_LARGE };
            return (status, Json(refusal::message(&failure, id))).into_response();
        }
        let admitted = Arc::new(Admitted { connection, share, new_session: OnceLock::new() });
        let mut request = Request::from_parts(parts, Body::from(json));
        request.extensions_mut().insert(admitted.clone());
        let mut response = self.0.handle(request).await.into_response();
        if let Some(session) = admitted.new_session.get().and_then(|session| HeaderValue::from_str(session).ok()) {
            response.headers_mut().insert(SESSION_HEADER, session);
        }
        response
    }
}
