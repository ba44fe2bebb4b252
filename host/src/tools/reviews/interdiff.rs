//! What changed between two revisions, as a diff of their diffs.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use similar::TextDiff;

use super::present;
use crate::diff_rows;
use crate::failure::Result;
use crate::limits;
use crate::policy::types::Revision;
use crate::store::{Stored, View};
use crate::tools::put;

/// After this the comparison is coarser, but still true.
const EFFORT: Duration = Duration::from_millis(200);

/// Each file's part of the diff, without the lines that change when only its position does.
fn sections(view: &View, stored: &Stored, revision: &Revision) -> Result<BTreeMap<String, String>> {
    let mut sections = BTreeMap::<String, String>::new();
    let Some(patch) = &revision.patch else { return Ok(sections) };
    let diff = present::diff_of(view, stored, patch)?;
    for file in &patch.files {
        let text = diff_rows::section(&diff, file);
        let section = sections.entry(file.path.clone()).or_default();
        for chunk in text.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"index ")) {
            // Escaped rather than replaced, so that two different bytes never compare equal.
            match str::from_utf8(chunk) {
                _ if chunk.starts_with(b"@@ ") => section.push_str("@@\n"),
                Ok(line) => section.push_str(line),
                Err(_) => section.push_str(&format!("{}\n", chunk.trim_ascii_end().escape_ascii())),
            }
        }
    }
    Ok(sections)
}

pub fn between(
    view: &View,
    stored: &Stored,
    earlier: &Revision,
    current: &Revision,
    max_bytes: usize,
) -> Result<Value> {
    let (before, after) = (sections(view, stored, earlier)?, sections(view, stored, current)?);
    let (mut files, mut interdiff, deadline) = (vec![], String::new(), Instant::now() + EFFORT);
    for path in after.keys().chain(before.keys().filter(|path| !after.contains_key(*path))) {
        let change = match (before.get(path), after.get(path)) {
            (Some(old), Some(new)) if old == new => continue,
            (Some(old), Some(new)) => {
                let compared = TextDiff::configure().deadline(deadline).diff_lines(old, new);
                interdiff += &compared.unified_diff().context_radius(2).header(path, path).to_string();
                "changed"
            }
            (Some(_), None) => "dropped",
            (None, _) => "added",
        };
        files.push(json!({"path": path, "change": change}));
    }
    let page = present::page(interdiff.as_bytes(), 0, max_bytes);
    let is_cut = page.next_offset.is_some() || files.len() > limits::FILES_IN_A_SUMMARY;
    files.truncate(limits::FILES_IN_A_SUMMARY);
    let mut changes = json!({"revision": earlier.number, "files": files});
    put(&mut changes, "intent_changed", earlier.intent != current.intent);
    put(&mut changes, "description_changed", earlier.description != current.description);
    put(&mut changes, "interdiff", Some(page.text).filter(|text| !text.is_empty()));
    put(&mut changes, "cut", is_cut.then_some("get_proposal with revision gives either diff whole."));
    Ok(changes)
}
