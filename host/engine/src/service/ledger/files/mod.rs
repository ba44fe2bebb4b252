//! The ledger as files in a repository: one JSON file for each record, under `.docket/ledger/`.

mod export;
mod import;
mod plan;

use std::path::Path;

pub use export::{Exported, export};
pub use import::{Report, import};
use serde_json::Value;

use crate::base::failure::{Failure, Result};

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
    crate::base::typed_json::parse(text).map_err(|cause| unreadable(path, cause))
}
