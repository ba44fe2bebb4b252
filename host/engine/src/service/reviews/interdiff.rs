//! What changed between two revisions, as a diff of their diffs.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use similar::TextDiff;

use super::parts::page;
use crate::base::failure::Result;
use crate::base::limits;
use crate::model::Revision;
use crate::model::diff::{self, Mark};
use crate::replies;
use crate::store::{Stored, View};

replies! {
    struct ChangedSince {
        path: String,
        /// `added`, `changed` or `dropped`.
        change: &'static str,
    }

    struct Changes {
        /// The earlier one.
        revision: u32,
        files: Vec<ChangedSince>,
        intent_changed?: bool,
        description_changed?: bool,
        interdiff?: Option<String>,
        cut?: Option<&'static str>,
    }
}

/// After this the comparison is coarser, but still true.
const EFFORT: Duration = Duration::from_millis(200);

/// Each file's part of the diff, without the lines that change when only its position does.
fn sections(view: &View, stored: &Stored, revision: &Revision) -> Result<BTreeMap<String, String>> {
    let mut sections = BTreeMap::<String, String>::new();
    let Some(patch) = &revision.patch else { return Ok(sections) };
    let diff = view.diff(stored, patch)?;
    for file in &patch.files {
        let text = diff::section(&diff, file);
        let section = sections.entry(file.path.clone()).or_default();
        for row in diff::rows(text).filter(|row| !row.line.starts_with(b"index ")) {
            // Escaped rather than replaced, so that two different bytes never compare equal.
            match str::from_utf8(row.line) {
                _ if row.mark == Mark::Hunk => section.push_str("@@\n"),
                Ok(line) => section.push_str(line),
                Err(_) => section.push_str(&format!("{}\n", row.line.trim_ascii_end().escape_ascii())),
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
) -> Result<Changes> {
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
        files.push(ChangedSince { path: path.clone(), change });
    }
    let page = page(interdiff.as_bytes(), 0, max_bytes);
    let is_cut = page.next_offset.is_some() || files.len() > limits::FILES_IN_A_SUMMARY;
    files.truncate(limits::FILES_IN_A_SUMMARY);
    Ok(Changes {
        revision: earlier.number,
        files,
        intent_changed: earlier.intent != current.intent,
        description_changed: earlier.description != current.description,
        interdiff: Some(page.text).filter(|text| !text.is_empty()),
        cut: is_cut.then_some("get_proposal with revision gives either diff whole."),
    })
}
