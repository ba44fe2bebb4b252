//! What the human does from a page. Each is a tool call.

use axum::Json;
use axum::body::Body;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use docket_engine::base::digest;
use docket_engine::base::failure::{Failure, Result};
use docket_engine::model::Kind;
use docket_engine::service::{overview, runner};
use serde_json::{Value, json};

use super::visit::Visit;
use crate::admission::Denied;
use crate::request_body::{self, Received};
use crate::tools::{self, Object};

/// A browser proves itself with the key, and anything else with a human token.
fn require_human(visit: &Visit, headers: &HeaderMap) -> Result<(), Denied> {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let has_key =
        visit.key.as_ref().is_none_or(|hash| text("x-docket-key").is_some_and(|key| digest::hex(key) == *hash));
    let is_own_site = text(header::ORIGIN.as_str())
        .is_none_or(|origin| origin.split_once("://").map(|(_, site)| site) == text(header::HOST.as_str()));
    if visit.is_human() && has_key && is_own_site {
        return Ok(());
    }
    Err(Denied(
        StatusCode::FORBIDDEN,
        Failure::new(
            "human_only",
            "Only the human may do this, and this browser is not signed in.",
            "Run `docket open`.",
        ),
    ))
}

async fn run(Visit { call, .. }: &Visit, tool: &str, mut arguments: Object) -> Result<Value> {
    let text = |name: &str| arguments.get(name).and_then(Value::as_str);
    if tool == "stop_agent" {
        return Ok(json!({"status": runner::stop(call, text("name").unwrap_or_default().into()).await?.status}));
    }
    // A page may list several projects' records, and a tool works in one.
    let record = text("review_id").map(|id| (Kind::Review, id)).or(text("task_id").map(|id| (Kind::Task, id)));
    if let Some((kind, id)) = record
        && let Some(project) = overview::project_of(call, kind, id)?
    {
        arguments.insert("project_id".into(), project.id.into());
    }
    tools::call(call.docket.clone(), call.caller().clone(), tool, arguments).await
}

pub async fn act(
    visit: Visit,
    Path(tool): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Denied> {
    require_human(&visit, &headers)?;
    let Received { json, shape, share } = request_body::receive(body, &visit.call.docket.home).await?;
    shape.require_within_limits("The request").map_err(|failure| Denied(StatusCode::PAYLOAD_TOO_LARGE, failure))?;
    let arguments = serde_json::from_slice(&json)
        .map_err(|error| Denied(StatusCode::BAD_REQUEST, Failure::invalid(error.to_string(), "Send a JSON object.")))?;
    drop(json);
    share.during(run(&visit, &tool, arguments)).await.map(Json).map_err(|failure| Denied(StatusCode::CONFLICT, failure))
}
