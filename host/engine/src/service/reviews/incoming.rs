//! Turning what a caller sent into a patch: the outside facts, gathered before the write.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::overlap;
use crate::base::failure::{Failure, Result};
use crate::base::limits;
use crate::model::{Base, Patch};
use crate::repo::{self, Captured, OUTSIDE_PATHS, Tried};
use crate::service::call::Call;
use crate::store::{Blob, Stored};
use crate::write::{LeftOut, Remarks, Submission};

const LEFT_OUT_SHOWN: usize = limits::FILES_IN_A_SUMMARY / 4;
const NO_TREE: &str = "The diff was parsed but not tried against a tree: this project has no known directory. Pass project as its absolute path.";
const PATHS_KEPT: &str = "The review's paths were kept. To take more, pass other paths, or [\".\"] for everything.";

/// A diff that has been inspected and tried, and is not stored yet.
pub struct IncomingDiff {
    pub patch: Patch,
    diff: Blob,
    base_files: Vec<Blob>,
    notes: Vec<String>,
    left_out: Vec<LeftOut>,
    narrowing: Option<Vec<String>>,
}

impl IncomingDiff {
    async fn inspect(call: &Call, project: i64, diff: Vec<u8>, lenient: bool) -> Result<Self> {
        call.consult_in(project, move |policy, _| {
            let inspection = policy.inspect_diff(&diff, lenient)?;
            let diff = Blob::new(inspection.repaired.unwrap_or(diff));
            let patch =
                Patch { hash: diff.hash.clone(), size: diff.content.len() as u32, files: inspection.files, base: None };
            Ok(Self { patch, diff, base_files: vec![], notes: inspection.notes, left_out: vec![], narrowing: None })
        })
        .await
    }

    fn with_base(mut self, Tried { base, blobs }: Tried) -> Self {
        (self.patch.base, self.base_files) = (Some(base), blobs);
        self
    }

    pub async fn typed(
        call: &Call,
        project: i64,
        tree: Option<&Path>,
        diff: String,
        skip_validation: bool,
    ) -> Result<Self> {
        let mut incoming = Self::inspect(call, project, diff.into_bytes(), skip_validation).await?;
        let tried = match tree {
            Some(tree) if skip_validation => repo::keep_base(tree, &incoming.patch, true).await?,
            Some(tree) => repo::try_in_tree(tree, &incoming.diff.content, &incoming.patch).await?,
            None => {
                incoming.notes.extend((!skip_validation).then(|| NO_TREE.into()));
                return Ok(incoming);
            }
        };
        Ok(incoming.with_base(tried))
    }

    /// Without `paths`, it keeps those of the review that it `revises`.
    pub async fn from_git(
        call: &Call,
        (project, revises): (i64, Option<&Stored>),
        tree: Option<&Path>,
        source: &str,
        paths: &[String],
    ) -> Result<Self> {
        let tree = tree.ok_or_else(|| {
            let hint = "Pass project as your worktree's absolute path, or call set_working_directory. From another machine, send diff.";
            Failure::new("no_repository", "from_git needs your worktree, and this project has no known directory.", hint)
        })?;
        let kept = revises.map(|stored| call.peek(|view| view.narrowing(stored))).transpose()?.unwrap_or_default();
        let is_kept = paths.is_empty() && !kept.is_empty();
        let paths = match paths {
            [] => &kept[..],
            [everything] if everything == "." => &[],
            given => given,
        };
        let mut captured = repo::capture(tree, source, paths).await?;
        let leaves_out_more =
            |captured: &Captured| is_kept && captured.left_out.values().any(|why| *why == OUTSIDE_PATHS);
        if captured.diff.is_empty() {
            let usual =
                "Make or stage the change first. For work already committed, pass a range such as HEAD~1..HEAD.";
            let narrowed = "Nothing under paths has changed. Check their spelling, or leave paths out.";
            let usual = if is_kept || paths.is_empty() { usual } else { narrowed };
            let hint = if leaves_out_more(&captured) { PATHS_KEPT } else { usual };
            let failure =
                Failure::new("empty_change", format!("from_git found no change in {}.", tree.display()), hint);
            let shown: Vec<_> = left_out(captured.left_out).take(LEFT_OUT_SHOWN).collect();
            return Err(failure.with("left_out", serde_json::json!(shown)));
        }
        let mut incoming = Self::inspect(call, project, std::mem::take(&mut captured.diff), false).await?;
        incoming.patch.paths().iter().for_each(|path| captured.note_taken(path));
        incoming.notes.extend(leaves_out_more(&captured).then(|| PATHS_KEPT.into()));
        incoming.notes.extend(overlap::notes(call, project, revises, &incoming.patch).await?);
        let earlier_tree = revises.and_then(|stored| stored.item.patch()?.base.as_ref()).map(|base| &base.tree);
        incoming.notes.extend(earlier_tree.filter(|earlier| Path::new(earlier) != tree).map(|earlier| {
            let tree = tree.display();
            format!("This revision is from {tree}, and the last was from {earlier}. If that is wrong, revise again with that path as project.")
        }));
        incoming.narrowing = (paths != kept).then(|| paths.into());
        incoming.patch.base = Some(Base {
            tree: tree.to_string_lossy().into(),
            commit: Some(captured.commit),
            blobs: vec![],
            applied: false,
        });
        incoming.left_out = left_out(captured.left_out).collect();
        Ok(incoming)
    }

    pub async fn counter_patch(call: &Call, stored: &Stored, diff: String) -> Result<Self> {
        let project_tree = tree_for(call, stored)?;
        let based = stored.item.patch().and_then(|patch| Some((patch.clone(), patch.base.clone()?)));
        let Some((patch, base)) = based else {
            return Self::typed(call, stored.project, project_tree.as_deref(), diff, false).await;
        };
        let incoming = Self::inspect(call, stored.project, diff.into_bytes(), false).await?;
        let (subject, wanted, named) = (stored.clone(), patch.clone(), base.blobs.clone());
        let (original, kept) = call
            .read(move |view| {
                let kept = named.into_iter().map(|file| Ok((file.key, view.blob(&subject, &file.value)?)));
                Ok((view.diff(&subject, &wanted)?, kept.collect::<Result<HashMap<_, _>>>()?))
            })
            .await?;
        // The author's worktree may be gone by now.
        let authors_tree = PathBuf::from(&base.tree);
        let repository = project_tree.filter(|_| !authors_tree.is_dir()).unwrap_or(authors_tree);
        let counter = (incoming.diff.content.as_slice(), &incoming.patch);
        let tried = repo::try_against_base(&repository, &base, kept, (&original, &patch), counter).await?;
        Ok(incoming.with_base(tried))
    }

    /// Has it stored with the record, and tells the sender what was done with it.
    pub fn add_to(mut self, submission: &mut Submission) {
        let left_out_total = Some(self.left_out.len()).filter(|total| *total > LEFT_OUT_SHOWN);
        self.left_out.truncate(LEFT_OUT_SHOWN);
        self.base_files.push(self.diff);
        (submission.blobs, submission.narrowing) = (self.base_files, self.narrowing);
        submission.remarks =
            Remarks { notes: self.notes, left_out: self.left_out, left_out_total, ..Remarks::default() };
    }
}

fn left_out(reasons: BTreeMap<String, &str>) -> impl Iterator<Item = LeftOut> {
    reasons.into_iter().map(|(path, reason)| LeftOut { path, reason: reason.into() })
}

/// The tree for a diff on an existing review: the caller's own if it is in that project, else the
/// one the review came from.
pub fn tree_for(call: &Call, stored: &Stored) -> Result<Option<PathBuf>> {
    let found = &call.resolved.found;
    let has_own_tree = found.project.key == stored.project && found.is_callers_own;
    let base = stored.item.patch().and_then(|patch| patch.base.as_ref());
    let directory = call.peek(|view| view.project(stored.project))?.and_then(|project| project.directory);
    let candidates =
        [found.tree.clone().filter(|_| has_own_tree), base.map(|base| PathBuf::from(&base.tree)), directory];
    Ok(candidates.into_iter().flatten().find(|tree| tree.is_dir()))
}
