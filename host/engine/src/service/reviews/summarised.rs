//! The files that a reviewer is told of and need not read: lock files, generated files and binaries.

use std::collections::BTreeSet;
use std::path::Path;

use super::incoming::tree_for;
use crate::base::failure::Result;
use crate::model::{FileChange, Patch, Spans};
use crate::replies;
use crate::repo::generated;
use crate::service::call::Call;
use crate::store::Stored;

replies! {
    struct SummarisedFile {
        path: String,
        /// `lock file`, `generated` or `binary`.
        kind: &'static str,
        operation: String,
        added: u32,
        removed: u32,
    }
}

pub(super) const SUMMARISED_NOTE: &str = "They need not be read. get_proposal with path has each one's diff.";

#[derive(Default)]
pub(super) struct Summarised {
    pub files: Vec<SummarisedFile>,
    /// Their parts of the diff.
    pub spans: Spans,
}

/// By the patch's base, so that a change cannot mark itself.
async fn generated_paths(call: &Call, stored: &Stored, patch: &Patch) -> Result<BTreeSet<String>> {
    let (Some(base), paths) = (&patch.base, patch.paths()) else { return Ok(BTreeSet::new()) };
    // A typed diff names no commit, and HEAD may have the diff in it already.
    if base.commit.is_none() && patch.files.iter().any(FileChange::sets_attributes) {
        return Ok(BTreeSet::new());
    }
    // The author's worktree may be gone by now.
    let tree = if Path::new(&base.tree).is_dir() { Some((&base.tree).into()) } else { tree_for(call, stored)? };
    let Some(tree) = tree else { return Ok(BTreeSet::new()) };
    generated::marked(&tree, base.commit.as_deref().unwrap_or("HEAD"), &paths).await
}

impl Summarised {
    pub async fn find(call: &Call, stored: &Stored, patch: &Patch) -> Self {
        // If git cannot tell, the files are read like any others.
        let generated = generated_paths(call, stored, patch).await.unwrap_or_default();
        let (mut files, mut spans) = (vec![], vec![]);
        for file in &patch.files {
            let is_generated = || !file.sets_attributes() && file.names().all(|name| generated.contains(name));
            let Some(kind) = file.summarised_as().or_else(|| is_generated().then_some("generated")) else { continue };
            let (path, operation) = (file.path.clone(), file.operation.clone());
            files.push(SummarisedFile { path, kind, operation, added: file.added, removed: file.removed });
            spans.push(file.span());
        }
        Self { files, spans: spans.into_iter().collect() }
    }
}
