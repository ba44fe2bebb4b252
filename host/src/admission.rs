//! Which HTTP requests get in, and as whom.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Json;
use axum::extract::connect_info::Connected;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::serve::IncomingStream;
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::home::Home;
use docket_engine::base::{limits, platform};
use docket_engine::service::identity::{Caller, DEFAULT_ROLE, Identity, Origin, Whereabouts, WorkingDirectory};
use docket_engine::service::{Docket, Request, Token};

use crate::listener::{Listener, Progress};
use crate::local_token::LocalToken;
use crate::tools::{Connection, ToolSets};

pub const SESSION_HEADER: &str = "mcp-session-id";

/// What is learnt once, when a TCP connection is accepted.
#[derive(Clone)]
pub struct Peer {
    is_loopback: bool,
    is_same_user: Option<bool>,
    /// Only a process of this user can be one of the runner's agents.
    origin: Option<Arc<Origin>>,
    pub progress: Arc<Progress>,
}

impl Connected<IncomingStream<'_, Listener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, Listener>) -> Self {
        let remote = *stream.remote_addr();
        let local = stream.io().tcp.local_addr().ok();
        let is_same_user = local.and_then(|local| platform::socket_is_ours(remote, local));
        let origin =
            local.filter(|_| is_same_user == Some(true)).map(|local| Arc::new(Origin::of_socket(remote, local)));
        let progress = stream.io().progress.clone();
        Self { is_loopback: remote.ip().to_canonical().is_loopback(), is_same_user, origin, progress }
    }
}

pub struct Denied(pub StatusCode, pub Failure);

impl IntoResponse for Denied {
    fn into_response(self) -> Response {
        let challenge = (self.0 == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.0, challenge, Json(self.1.to_json())).into_response()
    }
}

pub fn too_large() -> Denied {
    Denied(StatusCode::PAYLOAD_TOO_LARGE, Failure::too_large("The request", limits::REQUEST_BYTES, "Split the change."))
}

fn forbidden(message: &str) -> Denied {
    Denied(
        StatusCode::FORBIDDEN,
        Failure::new("forbidden", message, "Connect to 127.0.0.1 as the user who runs Docket, or send a token."),
    )
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

fn is_loopback_name(authority: &Authority) -> bool {
    let host = authority.host();
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn parameter(query: &str, wanted: &str) -> Option<String> {
    let mut given = url::form_urlencoded::parse(query.as_bytes())
        .filter(|(name, value)| name == wanted && !value.trim().is_empty());
    given.next().map(|(_, value)| value.trim().to_owned())
}

/// A server pinned to one project must not file there what a URL meant for another.
async fn require_within_pin(docket: &Arc<Docket>, caller: &Caller, wanted: &str) -> Result<(), Denied> {
    let checked = Request::new(docket.clone(), caller.clone()).require_within_pin(wanted).await;
    // Any other failure is for the call itself to report.
    match checked {
        Err(failure) if failure.is("project_forbidden") => Err(Denied(StatusCode::FORBIDDEN, failure)),
        _ => Ok(()),
    }
}

/// Decides which requests to one server get in.
pub struct Admission {
    requires_token: bool,
    can_tell_users: bool,
    /// None if every caller needs a token of its own.
    local_token: Option<LocalToken>,
    tools: ToolSets,
    pin: Option<String>,
}

impl Admission {
    pub fn new(home: &Home, address: SocketAddr, require_token: bool, tools: ToolSets, pin: Option<String>) -> Self {
        let nobody = SocketAddr::new(if address.is_ipv4() { IpAddr::from([0; 4]) } else { IpAddr::from([0; 16]) }, 0);
        let can_tell_users = platform::socket_is_ours(address, nobody) == Some(true);
        let requires_token = require_token || !address.ip().is_loopback();
        let local_token = match (requires_token, can_tell_users) {
            (true, _) => None,
            (false, true) => LocalToken::kept(home),
            (false, false) => Some(LocalToken::kept_or_new(home)),
        };
        Self { requires_token, can_tell_users, local_token, tools, pin }
    }

    pub fn required_local_token(&self) -> Option<&LocalToken> {
        self.local_token.as_ref().filter(|_| !self.can_tell_users)
    }

    /// The cookie for a browser that has followed the printed link.
    pub fn viewing_cookie(&self, uri: &Uri, headers: &HeaderMap) -> Result<String, Denied> {
        self.check_site(headers)?;
        let code = parameter(uri.query().unwrap_or(""), "code").unwrap_or_default();
        self.local_token.as_ref().and_then(|local| local.cookie_for(&code)).ok_or_else(|| {
            let hint = "Use the link that `docket serve` printed, or run `docket open`.";
            Denied(StatusCode::FORBIDDEN, Failure::new("invalid_link", "This link is not this server's.", hint))
        })
    }

    pub fn pin(&self) -> Option<&String> {
        self.pin.as_ref()
    }

    pub fn requires_token(&self) -> bool {
        self.requires_token
    }

    /// A page on another site can make a browser send requests here, by its own name or ours.
    pub fn check_site(&self, headers: &HeaderMap) -> Result<(), Denied> {
        let host = text(headers, header::HOST).and_then(|host| host.parse::<Authority>().ok());
        let is_local = host.as_ref().is_some_and(is_loopback_name);
        if !is_local && !self.requires_token && !headers.contains_key(header::AUTHORIZATION) {
            return Err(forbidden("The Host header names another site."));
        }
        let origin = text(headers, header::ORIGIN).map(|origin| {
            origin.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some()).and_then(|uri| uri.into_parts().authority)
        });
        match origin {
            None => Ok(()),
            Some(Some(origin)) if (is_local && is_loopback_name(&origin)) || Some(&origin) == host.as_ref() => Ok(()),
            Some(_) => Err(forbidden("The Origin header names another site.")),
        }
    }

    /// The request's token, or none for a local caller that needs none.
    pub async fn authenticate(
        &self,
        docket: &Docket,
        peer: Peer,
        headers: &HeaderMap,
    ) -> Result<Option<Token>, Denied> {
        self.identify(docket, &peer, headers, false).await.inspect(|_| peer.progress.allow_idling())
    }

    async fn identify(
        &self,
        docket: &Docket,
        peer: &Peer,
        headers: &HeaderMap,
        has_viewing_cookie: bool,
    ) -> Result<Option<Token>, Denied> {
        let secret = text(headers, header::AUTHORIZATION).map(|credentials| {
            let bearer = credentials.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            bearer.map_or("", |(_, secret)| secret)
        });
        let has_local_token = secret.zip(self.local_token.as_ref()).is_some_and(|(secret, local)| local.is(secret));
        if let Some(secret) = secret.filter(|_| !has_local_token) {
            return docket.token(secret).await.map(Some).map_err(|failure| {
                Denied(
                    if failure.is("invalid_token") {
                        StatusCode::UNAUTHORIZED
                    } else {
                        StatusCode::SERVICE_UNAVAILABLE
                    },
                    failure,
                )
            });
        }
        // A proxy on this machine makes every caller look local.
        let is_proxied = ["forwarded", "x-forwarded-for", "x-real-ip"].iter().any(|name| headers.contains_key(*name));
        if self.requires_token || !peer.is_loopback || is_proxied {
            let hint = "Send the header Authorization: Bearer TOKEN. The human makes one with `docket token create`.";
            return Err(Denied(
                StatusCode::UNAUTHORIZED,
                Failure::new("token_required", "This request needs a token.", hint),
            ));
        }
        if has_local_token || has_viewing_cookie {
            return Ok(None);
        }
        if !self.can_tell_users {
            let message = "This request needs a token, because this system cannot tell which user sent it.";
            let hint = "Use the line or the link that `docket serve` printed. In a browser, `docket open` also works.";
            return Err(Denied(StatusCode::UNAUTHORIZED, Failure::new("token_required", message, hint)));
        }
        if peer.is_same_user != Some(true) {
            return Err(forbidden("The connection is from another user of this machine."));
        }
        Ok(None)
    }

    pub async fn admit(
        &self,
        docket: &Arc<Docket>,
        peer: Peer,
        uri: &Uri,
        headers: &HeaderMap,
    ) -> Result<Connection, Denied> {
        self.let_in(docket, peer, uri, headers, false).await
    }

    /// Also takes the cookie that the printed link gives.
    pub async fn admit_to_dashboard(
        &self,
        docket: &Arc<Docket>,
        peer: Peer,
        uri: &Uri,
        headers: &HeaderMap,
    ) -> Result<Connection, Denied> {
        let has_viewing_cookie = self.local_token.as_ref().is_some_and(|local| local.has_cookie(headers));
        self.let_in(docket, peer, uri, headers, has_viewing_cookie).await
    }

    async fn let_in(
        &self,
        docket: &Arc<Docket>,
        peer: Peer,
        uri: &Uri,
        headers: &HeaderMap,
        has_viewing_cookie: bool,
    ) -> Result<Connection, Denied> {
        self.check_site(headers)?;
        let mut token = self.identify(docket, &peer, headers, has_viewing_cookie).await?;
        peer.progress.allow_idling();
        if let Some(origin) = peer.origin.filter(|_| !token.as_ref().is_some_and(|token| token.is_agents)) {
            token = docket
                .agents_token(&origin)
                .await
                .map_err(|failure| Denied(StatusCode::UNAUTHORIZED, failure))?
                .or(token);
        }
        if text(headers, header::CONTENT_LENGTH)
            .and_then(|length| length.parse().ok())
            .is_some_and(|length: usize| length > limits::REQUEST_BYTES)
        {
            return Err(too_large());
        }
        let query = uri.query().unwrap_or("");
        let connection = self
            .connection(docket, token, query, headers)
            .await
            .map_err(|failure| Denied(StatusCode::BAD_REQUEST, failure))?;
        if let Some(wanted) = self.pin.as_ref().and_then(|_| parameter(query, "project")) {
            require_within_pin(docket, &connection.caller, &wanted).await?;
        }
        Ok(connection)
    }

    async fn connection(
        &self,
        docket: &Docket,
        token: Option<Token>,
        query: &str,
        headers: &HeaderMap,
    ) -> Result<Connection> {
        let parameter = |wanted| parameter(query, wanted);
        let session = text(headers, SESSION_HEADER).filter(|session| !session.is_empty()).map(String::from);
        let role = match (&token, parameter("role")) {
            (Some(token), _) => token.role.clone(),
            (None, Some(role)) => docket.require_agent_role(&role).await.map(|()| role)?,
            (None, None) => DEFAULT_ROLE.into(),
        };
        let pin =
            self.pin.clone().or(parameter("project")).filter(|_| !token.as_ref().is_some_and(|token| token.is_agents));
        let identity = token
            .map(Identity::Token)
            .or(parameter("agent").map(Identity::Agent))
            .or(session.clone().map(Identity::Session));
        let tools =
            parameter("tools").map(|sets| sets.parse::<ToolSets>()).transpose()?.unwrap_or_default().within(self.tools);
        let identity = identity.unwrap_or(Identity::Unknown);
        let directory = WorkingDirectory::Store { session, whereabouts: Whereabouts::AsSet };
        Ok(Connection { caller: Caller { identity, role, pin, directory, is_hub: true }, tools })
    }
}
