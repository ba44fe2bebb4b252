//! Signing in as the human, by a link that works once.
//!
//! A browser sends its cookies to every port of localhost, where an agent may be running a server.
//! So the cookie only reads. Acting also takes a key, which the page keeps in its own origin's storage.

use std::collections::HashMap;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use docket_engine::base::failure::Result;
use docket_engine::base::{clock, digest};
use docket_engine::service::Docket;
use docket_engine::service::identity::Caller;
use docket_engine::service::sign_in::{self, SESSION_LASTS, Secrets};
use maud::html;

use super::Shared;
use super::layout::{Problem, bare_page};

/// Each store has its own, so that two servers on one machine do not sign each other out.
fn cookie_name(docket: &Docket) -> String {
    format!("docket-{}", digest::short(docket.home.path().as_os_str().as_encoded_bytes()))
}

/// A link for the human `caller`, to the server at `origin`.
pub async fn link(docket: &Docket, caller: &Caller, origin: &str) -> Result<String> {
    let code = sign_in::invite(docket, caller).await?;
    Ok(format!("{}/sign-in?code={code}", origin.trim_end_matches('/')))
}

/// The human whose cookie this is, and the hash of their key.
pub(super) async fn session(docket: &Docket, headers: &HeaderMap) -> Option<(Caller, String)> {
    sign_in::session(docket, crate::local_token::cookie(headers, &cookie_name(docket))?).await
}

pub(super) async fn arrive(
    State(dashboard): State<Shared>,
    headers: HeaderMap,
    Query(query): Query<HashMap<String, String>>,
) -> Result<Response, Problem> {
    dashboard.admission.check_site(&headers)?;
    let Secrets { session, key } =
        sign_in::accept(&dashboard.docket, query.get("code").map_or("", String::as_str)).await?;
    let secure = if headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https") { "; Secure" } else { "" };
    let cookie = format!(
        "{}={session}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{secure}",
        cookie_name(&dashboard.docket),
        SESSION_LASTS / clock::SECOND
    );
    let page = bare_page(
        "Signed in",
        html! { p data-key=(key) { "You are signed in. " a href="/" { "Go to the dashboard." } } },
    );
    Ok(([(header::SET_COOKIE, cookie)], page).into_response())
}
