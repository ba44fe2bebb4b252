//! MCP over Streamable HTTP. It keeps nothing about a session, so one survives a restart.

use std::path::PathBuf;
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
use docket_engine::service::identity::{Caller, Whereabouts, WorkingDirectory};
use docket_engine::service::projects::{CallNote, parse_directory};
use docket_engine::service::request_budget::Share;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::cancellation::{self, Listed, Waits};
use super::{Context, Handler, Transport, refusal, told};
use crate::admission::SESSION_HEADER;
use crate::request_body::Received;
use crate::tools::{Connection, Habits};

/// Travels with a request through rmcp to the handler.
struct Admitted {
    connection: Connection,
    share: Share,
    /// Set by `initialize`.
    new_session: OnceLock<String>,
}

struct HttpTransport(Arc<Waits>);

fn session(caller: &Caller) -> Option<&str> {
    match &caller.directory {
        WorkingDirectory::Store { session, .. } => session.as_deref(),
        WorkingDirectory::Process(_) | WorkingDirectory::Doubtful(..) => None,
    }
}

/// Whose request ids these are. Callers with no identity cannot be told apart, so they cancel by hanging up.
fn requester(caller: &Caller) -> Option<String> {
    let id = caller.actor(None).party.id;
    (!id.is_empty()).then(|| format!("{id}\0{}", session(caller).unwrap_or_default()))
}

fn admitted(context: &Context) -> Option<&Arc<Admitted>> {
    context.extensions.get::<Parts>()?.extensions.get()
}

impl Transport for HttpTransport {
    /// Later requests do not name their client, so the session's id does.
    async fn greet(&self, client: &str, context: &Context) {
        if let Some(admitted) = admitted(context) {
            let client = Habits::of(client).name().map(|name| format!(".{}", name.replace(' ', "_")));
            admitted
                .new_session
                .get_or_init(|| format!("{}{}", uuid::Uuid::new_v4().simple(), client.unwrap_or_default()));
        }
    }

    async fn connection(&self, context: &Context) -> Result<Connection> {
        admitted(context)
            .map(|admitted| admitted.connection.clone())
            .ok_or_else(|| Failure::internal("a request lost its caller"))
    }

    async fn calling(&self, docket: &Docket, context: &Context) -> Result<Connection> {
        let (mut connection, call) = (self.connection(context).await?, told::call(context));
        if let WorkingDirectory::Store { whereabouts, .. } = &mut connection.caller.directory
            && (call.is_some() || Self::habits(context).name().is_some())
        {
            let note = call.and_then(|call| CallNote::take(&docket.home, &call));
            *whereabouts = note.map_or(Whereabouts::Unheard, |note| Whereabouts::At(note.directory));
        }
        Ok(connection)
    }

    fn share(context: &Context) -> Option<&Share> {
        admitted(context).map(|admitted| &admitted.share)
    }

    fn habits(context: &Context) -> Habits {
        let in_session = admitted(context).and_then(|admitted| session(&admitted.connection.caller)?.split_once('.'));
        let name = in_session.map(|(_, name)| name.replace('_', " ")).or_else(|| Some(context.client_info()?.name));
        let mut habits = Habits::of(&name.unwrap_or_default());
        habits.hears_nothing = context.meta.get_progress_token().is_none();
        habits
    }

    fn first_directory(context: &Context) -> Option<PathBuf> {
        let caller = &admitted(context)?.connection.caller;
        parse_directory(caller.pin.as_ref().filter(|_| caller.may_see_all())?)
    }

    fn list_wait(&self, context: &Context) -> Option<Listed> {
        Some(self.0.list((requester(&admitted(context)?.connection.caller)?, context.id.clone())))
    }
}

pub struct Endpoint {
    service: StreamableHttpService<Handler<HttpTransport>, NeverSessionManager>,
    waits: Arc<Waits>,
}

impl Endpoint {
    pub fn new(docket: Arc<Docket>) -> Self {
        // Admission checks Host and Origin, for every route.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(limits::REQUEST_BYTES)
            .disable_allowed_hosts();
        let waits = Arc::<Waits>::default();
        let shared = waits.clone();
        let handler = move || Ok(Handler { docket: docket.clone(), transport: HttpTransport(shared.clone()) });
        Self { service: StreamableHttpService::new(handler, Arc::default(), config), waits }
    }

    pub async fn answer(&self, connection: Connection, parts: Parts, body: Received) -> Response {
        let Received { json, shape, share } = body;
        if let Err(failure) = shape.require_within_limits("The request") {
            let id = refusal::request_id(&json);
            // Clients show an error to the model only if it comes as the answer to their request.
            let status = if id.is_some() { StatusCode::OK } else { StatusCode::PAYLOAD_TOO_LARGE };
            return (status, Json(refusal::message(&failure, id))).into_response();
        }
        if let Some(key) = cancellation::cancelled_by(&json).and_then(|id| Some((requester(&connection.caller)?, id))) {
            self.waits.cancel(&key);
        }
        let admitted = Arc::new(Admitted { connection, share, new_session: OnceLock::new() });
        let mut request = Request::from_parts(parts, Body::from(json));
        request.extensions_mut().insert(admitted.clone());
        let mut response = self.service.handle(request).await.into_response();
        if let Some(session) = admitted.new_session.get().and_then(|session| HeaderValue::from_str(session).ok()) {
            response.headers_mut().insert(SESSION_HEADER, session);
        }
        response
    }
}
