//! The dashboard. It shows what the engine's `overview` service reads, and acts through the tools, as the human.

mod actions;
mod charts;
mod colours;
mod diff;
mod graph;
mod layout;
mod markdown;
mod pages;
pub mod sign_in;
mod visit;
mod widgets;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use docket_engine::service::Docket;

use crate::admission::Admission;

pub struct Dashboard {
    docket: Arc<Docket>,
    admission: Arc<Admission>,
}

type Shared = Arc<Dashboard>;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const PROTECTION: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

async fn protect(mut response: Response) -> Response {
    response.headers_mut().extend(PROTECTION.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn asset(kind: &'static str, content: &'static str) -> MethodRouter<Shared> {
    get(move || async move { ([(header::CONTENT_TYPE, kind)], content) })
}

pub fn routes(docket: Arc<Docket>, admission: Arc<Admission>) -> Router {
    let script = |content| asset("text/javascript; charset=utf-8", content);
    Router::new()
        .route("/", get(pages::needs_you::page))
        .route("/reviews", get(pages::reviews::page))
        .route("/reviews/{id}", get(pages::review::page))
        .route("/reviews/{id}/colours", get(pages::review::colours))
        .route("/tasks", get(pages::tasks::board))
        .route("/tasks/{id}", get(pages::tasks::page))
        .route("/ledger", get(pages::ledger::list))
        .route("/ledger/{id}", get(pages::ledger::page))
        .route("/agents", get(pages::agents::list))
        .route("/agents/{name}", get(pages::agents::page))
        .route("/policy", get(pages::policy::page))
        .route("/stats", get(pages::stats::page))
        .route("/pulse", get(visit::pulse))
        .route("/sign-in", get(sign_in::arrive))
        .route("/act/{tool}", post(actions::act))
        .route("/assets/style.css", asset("text/css; charset=utf-8", include_str!("assets/style.css")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .route("/assets/theme.js", script(include_str!("assets/theme.js")))
        .route("/assets/main.js", script(include_str!("assets/main.js")))
        .route("/assets/live.js", script(include_str!("assets/live.js")))
        .route("/assets/code.js", script(include_str!("assets/code.js")))
        .route("/assets/diff.js", script(include_str!("assets/diff.js")))
        .route("/assets/keys.js", script(include_str!("assets/keys.js")))
        .layer(map_response(protect))
        .with_state(Arc::new(Dashboard { docket, admission }))
}
