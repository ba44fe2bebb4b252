//! What changed between two revisions: a diff of their trees or, where they have none, a diff of their diffs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use similar::TextDiff;

use super::parts::page;
use super::summarised::Summarised;
use super::trees::{TreeDiff, tree_diff};
use crate::base::failure::Result;
use crate::base::limits;
use crate::model::diff::{self, Mark};
use crate::model::{FileChange, Patch, Revision, Spans};
use crate::replies;
use crate::service::call::Call;
use crate::store::{Stored, View};

replies! {
    struct ChangedSince {
        path: String,
        /// `added`, `changed` or `dropped`.
        change: &'static str,
        /// It need not be read, so the comparison leaves it out.
        summarised?: bool,
    }

    struct Changes {
        /// The earlier one.
        revision: u32,
        files: Vec<ChangedSince>,
        intent_changed?: bool,
        description_changed?: bool,
        note?: Option<&'static str>,
        interdiff?: Option<String>,
        cut?: Option<&'static str>,
    }
}

pub(super) const REST: &str = "changes_since: get_proposal with since gives all of it.";
const REBASED: &str = "The base has moved, so this also shows what others changed in these files.";
const OF_DIFFS: &str = "This compares the two diffs, and has no added or dropped file.";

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

/// Whether `path` is the file or directory `wanted`, or is inside it.
pub(super) fn is_under(path: &str, wanted: &str) -> bool {
    path.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn files_of(revision: &Revision) -> impl Iterator<Item = &FileChange> {
    revision.patch.iter().flat_map(|patch| &patch.files)
}

#[derive(Default)]
pub(super) struct Difference {
    files: Vec<ChangedSince>,
    note: Option<&'static str>,
    pub text: Vec<u8>,
    /// The files whose change in the later revision a reader of the earlier one cannot tell from `text`.
    untold: BTreeSet<String>,
}

impl Difference {
    fn of_diffs(view: &View, stored: &Stored, [earlier, later]: [&Revision; 2], only: Option<&str>) -> Result<Self> {
        let (before, after) = (sections(view, stored, earlier)?, sections(view, stored, later)?);
        let (mut found, deadline) = (Self::default(), Instant::now() + EFFORT);
        for path in after.keys().chain(before.keys().filter(|path| !after.contains_key(*path))) {
            let is_wanted = only.is_none_or(|only| is_under(path, only));
            let change = match (before.get(path), after.get(path)) {
                (Some(old), Some(new)) if old == new => continue,
                (Some(old), Some(new)) if is_wanted => {
                    let compared = TextDiff::configure().deadline(deadline).diff_lines(old, new);
                    found.text.extend(compared.unified_diff().context_radius(2).header(path, path).to_string().bytes());
                    "changed"
                }
                (Some(_), None) => "dropped",
                _ => {
                    found.untold.insert(path.clone());
                    "added"
                }
            };
            found.files.extend(is_wanted.then(|| ChangedSince { path: path.clone(), change, summarised: false }));
        }
        found.note = found.files.first().map(|_| OF_DIFFS);
        Ok(found)
    }

    fn of_trees(
        trees: &TreeDiff,
        [earlier, later]: [&Revision; 2],
        summarised: &Summarised,
        only: Option<&str>,
    ) -> Self {
        let [before, after] = [earlier, later].map(|it| it.patch.as_ref().map(Patch::paths).unwrap_or_default());
        let summarised: BTreeSet<_> = summarised.files.iter().map(|file| &file.path).collect();
        let renames: BTreeSet<_> = files_of(later).map(|file| (&file.old_path, &file.path)).collect();
        let mut found = Self { note: trees.rebased.first().map(|_| REBASED), ..Self::default() };
        for file in &trees.files {
            let is_wanted = only.is_none_or(|only| file.names().any(|name| is_under(name, only)));
            let change = match (file.names().any(|name| before.contains(name)), after.contains(&file.path)) {
                (true, true) => "changed",
                (true, false) => "dropped",
                (false, _) => "added",
            };
            let is_dropped_summary = change == "dropped" && file.summarised_as().is_some();
            let summarised = only.is_none() && (summarised.contains(&file.path) || is_dropped_summary);
            if is_wanted {
                found.files.push(ChangedSince { path: file.path.clone(), change, summarised });
                found.text.extend(if summarised { &[] } else { diff::section(&trees.text, file) });
            }
            // Such a rename may come from a file that nobody read.
            let is_other_rename = file.old_path.is_some() && !renames.contains(&(&file.old_path, &file.path));
            if !is_wanted || summarised || file.binary || is_other_rename {
                found.untold.extend(file.names().map(String::from));
            }
        }
        found
    }

    /// `only` narrows it to a file or a directory.
    pub async fn find(call: &Call, stored: &Stored, revisions: [&Revision; 2], only: Option<&str>) -> Result<Self> {
        let ([earlier, later], subject) = (revisions.map(Revision::clone), stored.clone());
        let Some((trees, patch)) = tree_diff(call, stored, &earlier, &later).await.zip(revisions[1].patch.as_ref())
        else {
            let only = only.map(String::from);
            return call.read(move |view| Self::of_diffs(view, &subject, [&earlier, &later], only.as_deref())).await;
        };
        let mut found = Self::of_trees(&trees, revisions, &Summarised::find(call, stored, patch).await, only);
        if !trees.rebased.is_empty() {
            // A change that undoes what the base gained looks like no change between the trees.
            let read =
                call.read(move |view| Ok((sections(view, &subject, &earlier)?, sections(view, &subject, &later)?)));
            let (before, after) = read.await?;
            let is_new = |file: &&FileChange| {
                file.names().any(|name| trees.rebased.contains(name)) && before.get(&file.path) != after.get(&file.path)
            };
            found.untold.extend(patch.files.iter().filter(is_new).map(|file| file.path.clone()));
        }
        Ok(found)
    }

    /// The parts of the later revision's diff that this cannot stand for.
    pub fn untold(&self, later: &Revision) -> Spans {
        let is_untold = |file: &&FileChange| file.names().any(|name| self.untold.contains(name));
        files_of(later).filter(is_untold).map(FileChange::span).collect()
    }

    /// Without its text.
    pub fn outline(&mut self, [earlier, later]: [&Revision; 2]) -> Changes {
        Changes {
            revision: earlier.number,
            files: std::mem::take(&mut self.files),
            intent_changed: earlier.intent != later.intent,
            description_changed: earlier.description != later.description,
            note: self.note,
            interdiff: None,
            cut: None,
        }
    }

    pub fn first_page(mut self, revisions: [&Revision; 2], max_bytes: usize) -> Changes {
        let (mut changes, page) = (self.outline(revisions), page(&self.text, 0, max_bytes));
        changes.cut = (page.next_offset.is_some() || changes.files.len() > limits::FILES_IN_A_SUMMARY).then_some(REST);
        changes.files.truncate(limits::FILES_IN_A_SUMMARY);
        changes.interdiff = Some(page.text).filter(|text| !text.is_empty());
        changes
    }
}

/// A diff of the two diffs.
pub fn between(
    view: &View,
    stored: &Stored,
    earlier: &Revision,
    later: &Revision,
    max_bytes: usize,
) -> Result<Changes> {
    Ok(Difference::of_diffs(view, stored, [earlier, later], None)?.first_page([earlier, later], max_bytes))
}
