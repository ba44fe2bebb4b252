//! The ledger as files in a repository: one JSON file for each record, under `.docket/ledger/`.

mod export;
mod import;
mod plan;
mod record;

use std::path::Path;

use serde_json::Value;

pub use export::{export, node};
pub use import::import;
pub use record::to_json;

use crate::failure::{Failure, Result};
use crate::store::{Kind, Stored};
use crate::text::BYTE_ORDER_MARK;

pub const DIRECTORY: &str = ".docket/ledger";

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Failure {
    let hint = "Nothing was changed. It must be UTF-8 JSON, with no merge conflict in it.";
    Failure::new("invalid_ledger_file", format!("{} cannot be read: {cause}.", path.display()), hint)
}

fn conflict(mut ids: Vec<String>, hint: &str) -> Failure {
    ids.sort();
    let message = format!("Each of these ids is used for two different records: {}.", ids.join(", "));
    Failure::new("id_conflict", message, hint).with("ids", ids)
}

fn parse(path: &Path, text: &str) -> Result<Value> {
    crate::typed_json::parse(text).map_err(|cause| unreadable(path, cause))
}

/// Whether a file's content is this record as the store has it, however it is laid out. Comments
/// are somebody's own words, so a file with any is not Docket's.
pub fn is_export_of(stored: &Stored, content: &[u8]) -> bool {
    let content = content.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(content);
    stored.kind() == Kind::Entry && serde_json::from_slice::<Value>(content).is_ok_and(|file| file == to_json(stored))
}
