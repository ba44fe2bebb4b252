//! The JSON-RPC error for a message that is refused before it is parsed.

use docket_engine::base::failure::Failure;
use rmcp::ErrorData;
use rmcp::model::{RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

const LONGEST_ID: usize = 1024;

/// serde_json skips every other field without building it, however deep it is.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    #[serde(rename = "method")]
    _method: IgnoredAny,
}

/// None for a notification, a response, or what is not JSON.
pub fn request_id(json: &[u8]) -> Option<RequestId> {
    let id = serde_json::from_slice::<Envelope>(json).ok()?.id.get();
    (id.len() <= LONGEST_ID).then(|| serde_json::from_str(id).ok())?
}

pub fn message(failure: &Failure, id: Option<RequestId>) -> ServerJsonRpcMessage {
    ServerJsonRpcMessage::error(ErrorData::invalid_request(failure.to_string(), Some(failure.to_json())), id)
}
