//! Elicitation in its two protocol forms: a request to the client, or a result that it answers by retrying.

use std::sync::Arc;

use docket_engine::service::tasks::{Dialog, Form};
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest,
    InputRequiredResult,
};
use serde_json::json;

use super::{Context, is_stateless_revision};

const FIELD: &str = "answer";

/// The answer is free text even with options, because the person may know better than any of them.
fn request(Form { message, options, .. }: Form) -> ElicitRequestParams {
    let mut field = json!({"type": "string", "title": "Answer"});
    if !options.is_empty() {
        field["description"] = format!("One of: {}. Or your own words.", options.join(", ")).into();
    }
    let form = json!({"mode": "form", "message": message, "requestedSchema": {"type": "object", "properties": {FIELD: field}, "required": [FIELD]}});
    serde_json::from_value(form).expect("this is a valid form")
}

fn answer(result: ElicitResult) -> Option<String> {
    let content = result.content.filter(|_| result.action == ElicitationAction::Accept)?;
    content[FIELD].as_str().filter(|answer| !answer.trim().is_empty()).map(String::from)
}

pub fn offered(call: &CallToolRequestParams, context: &Context) -> Dialog {
    let capability = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    if !capability.is_some_and(|modes| modes.form.is_some() || modes.url.is_none()) {
        return Dialog::Unsupported;
    }
    if !is_stateless_revision(context) {
        let peer = context.peer.clone();
        return Dialog::Live(Arc::new(move |form| {
            let peer = peer.clone();
            Box::pin(async move { answer(peer.create_elicitation(request(form)).await.ok()?) })
        }));
    }
    match &call.request_state {
        Some(decision_id) => {
            let reply = call
                .input_responses
                .as_ref()
                .and_then(|replies| serde_json::from_value(replies.get(FIELD)?.clone()).ok());
            Dialog::Replied { decision_id: decision_id.clone(), answer: reply.and_then(answer) }
        }
        None => Dialog::ByRetry,
    }
}

pub fn input_required(form: Form) -> InputRequiredResult {
    let decision_id = form.decision_id.clone();
    let asked = InputRequest::Elicitation(ElicitRequest::new(request(form)));
    InputRequiredResult::new(Some([(FIELD.to_owned(), asked)].into()), Some(decision_id))
}
