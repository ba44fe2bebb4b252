//! What the gate found, in words.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::json;

use super::judge::{Coverage, Objection};
use super::repository::{Change, File};
use super::step::Ground;
use super::subject::Subject;
use crate::base::{clock, limits};
use crate::model::Item;
use crate::store::Override;

#[derive(Clone, PartialEq, Serialize)]
pub struct Overridden {
    pub by: String,
    pub at: String,
    pub reason: String,
}

impl From<&Override> for Overridden {
    fn from(given: &Override) -> Self {
        Self { by: given.actor.clone(), at: clock::iso(given.at), reason: given.reason.clone() }
    }
}

/// What puts a refusal right.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fix {
    /// Waiting for this review's verdict.
    Wait(String),
    /// Reading what this review asks of its author.
    Read(String),
    /// A new review, or a new revision of one. No paths means all.
    Review { from_git: String, paths: Vec<String>, revises: Option<String> },
}

impl Fix {
    pub fn as_call(&self) -> String {
        match self {
            Self::Wait(id) => format!("get_review_status {}", json!({"review_id": id, "wait": true})),
            Self::Read(id) => format!("get_review_status {}", json!({"review_id": id})),
            Self::Review { from_git, paths, revises } => {
                let mut arguments = match revises {
                    Some(id) => json!({"review_id": id, "from_git": from_git}),
                    None => json!({"intent": "(what it does)", "from_git": from_git}),
                };
                if !paths.is_empty() {
                    arguments["paths"] = json!(paths);
                }
                format!("create_review {arguments}")
            }
        }
    }
}

impl Serialize for Fix {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.as_call())
    }
}

/// One file of one commit, or of a stretch of commits.
#[derive(Serialize)]
pub struct Finding {
    pub path: String,
    /// None for what is staged.
    pub commit: Option<String>,
    pub passes: bool,
    pub status: &'static str,
    pub reviews: Vec<String>,
    pub overrides: Vec<Overridden>,
    pub problem: Option<String>,
    pub fix: Option<Fix>,
    /// It is the net change of several commits, of which `commit` is the last that changed the file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub as_a_whole: bool,
    /// The commit, range or tree that has the change, for git. None for what is staged.
    #[serde(skip)]
    pub source: Option<String>,
    #[serde(skip)]
    pub change: Change,
    /// The commit that it is a change to.
    #[serde(skip)]
    base: Option<String>,
    /// The open review that approved other bytes for it.
    #[serde(skip)]
    revises: Option<String>,
}

pub fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

/// A path as git must be given it.
fn literal(path: &str) -> String {
    if path.contains([':', '*', '?', '[', '\\']) { format!(":(literal){path}") } else { path.into() }
}

impl Finding {
    pub(super) fn new(subject: &Subject, path: &str, coverage: Coverage) -> Self {
        let since = subject.since.as_ref().map(|since| format!("{}..", short(since))).unwrap_or_default();
        let mut finding = Self {
            path: path.into(),
            commit: subject.commit.clone(),
            passes: false,
            status: "",
            reviews: vec![],
            overrides: vec![],
            problem: None,
            fix: None,
            as_a_whole: subject.is_whole,
            source: subject.commit.as_ref().map(|commit| since + short(commit)),
            change: subject.changes[path].clone(),
            base: subject.base.parents.first().cloned(),
            revises: None,
        };
        match coverage {
            Coverage::Covered(grounds) => finding.cover(&grounds),
            Coverage::Exempt => finding.let_pass("exempt"),
            Coverage::Refused(objection) => finding.object(objection),
        }
        finding
    }

    fn cover(&mut self, grounds: &[Ground]) {
        for ground in grounds {
            match ground {
                Ground::Review(stored) => self.reviews.push(stored.item.id.clone()),
                Ground::Override(given) => self.overrides.push(given.as_ref().into()),
                Ground::Generated => {}
            }
        }
        self.passes = true;
        self.status = match () {
            () if !self.overrides.is_empty() => "overridden",
            () if !self.reviews.is_empty() => "approved",
            () if !grounds.is_empty() => "generated",
            () => "from_parent",
        };
    }

    fn object(&mut self, objection: Objection) {
        let (status, problem) = match &objection {
            Objection::Unreviewed => ("unreviewed", "no approved review has this change".into()),
            Objection::NotOpen(stored) if stored.review().approved => {
                let cure = "it needs a reviewer with a connection or a token of its own";
                ("name_only", format!("the approval of review {} is name-only; {cure}", stored.item.id))
            }
            Objection::NotOpen(stored) => {
                let is_authors_move = stored.item.proposers().any(|author| stored.item.awaits(author));
                self.fix = Some(if is_authors_move { Fix::Read } else { Fix::Wait }(stored.item.id.clone()));
                let unmet = stored.item.checks().into_iter().filter(|check| !check.is_met);
                let checks: String =
                    unmet.map(|check| format!("; its check {}: {}", check.name, check.status)).collect();
                let Item { id, status, .. } = &stored.item;
                ("not_approved", format!("review {id} has this change, but is {status}{checks}"))
            }
            Objection::Spent(Ground::Review(stored), commit) => {
                ("spent", format!("the approval of review {} is spent; see commit {}", stored.item.id, short(commit)))
            }
            Objection::Spent(_, commit) => ("spent", format!("its override is spent; see commit {}", short(commit))),
            Objection::OtherBytes(stored, may_be_revised) => {
                self.revises = may_be_revised.then(|| stored.item.id.clone());
                let cause = "a hook such as a formatter, or an edit, has changed the file since";
                ("other_bytes", format!("review {} approved other bytes, or another mode: {cause}", stored.item.id))
            }
            Objection::PartOfBranch(stored, branch) => {
                let cure = "merge or squash all of that branch, or have this part reviewed";
                ("other_bytes", format!("review {} approved this file as {branch} has it; {cure}", stored.item.id))
            }
            Objection::GaveUp => {
                ("gave_up", "the gate gave up: the approvals of this file can be combined in too many ways".into())
            }
        };
        (self.status, self.problem) = (status, Some(problem));
    }

    pub(crate) fn let_pass(&mut self, status: &'static str) {
        (self.passes, self.status, self.problem, self.fix) = (true, status, None, None);
    }

    pub(crate) fn to_override(&self, at: u64, actor: &str, reason: &str) -> Override {
        let [before, after] = [&self.change.before, &self.change.after].map(|file| File::spell(file.as_ref()));
        Override {
            path: self.path.clone(),
            before,
            after,
            at,
            actor: actor.into(),
            reason: reason.into(),
            base: self.base.clone(),
        }
    }
}

#[derive(Serialize)]
pub struct LedgerError {
    pub id: String,
    pub problem: String,
}

#[derive(Default, Serialize)]
pub struct Report {
    /// The one commit that was asked about.
    #[serde(skip)]
    pub commit: Option<String>,
    /// How many commits that are already made were held to the gate.
    pub commits: usize,
    pub files: Vec<Finding>,
    pub ledger_errors: Vec<LedgerError>,
    /// The human's leave to commit this despite ledger errors.
    pub ledger_override: Option<Overridden>,
    /// Of the one change that was asked about. Empty for a range.
    #[serde(skip)]
    pub digest: String,
}

impl Report {
    /// Several branches can share a commit, and it is listed once.
    pub(super) fn add(&mut self, findings: Vec<Finding>) {
        let known: HashSet<_> = self.files.iter().map(|file| (file.source.clone(), file.path.clone())).collect();
        self.files
            .extend(findings.into_iter().filter(|file| !known.contains(&(file.source.clone(), file.path.clone()))));
    }

    /// Says which tree has what was to be committed, since the index does not.
    pub(super) fn name_staged(&mut self, tree: &str) {
        for finding in self.files.iter_mut().filter(|finding| finding.source.is_none()) {
            finding.source = Some(short(tree).into());
        }
    }

    /// Gives the files of each commit that need a review one call that asks for it.
    pub(super) fn suggest_reviews(&mut self) {
        for together in self.files.chunk_by_mut(|one, other| one.source == other.source) {
            let (from_git, is_all) = match (&together[0].commit, &together[0].source) {
                (_, None) => ("staged".to_owned(), true),
                (None, Some(_)) => ("worktree".into(), false),
                (Some(_), Some(source)) => (source.clone(), true),
            };
            let is_wanting = |finding: &Finding| !finding.passes && finding.fix.is_none();
            let revises = together.iter().find_map(|finding| finding.revises.clone());
            // A revision replaces the whole review, so it keeps the files that the review still covers.
            let is_in_it = |finding: &&Finding| {
                is_wanting(finding) || revises.as_ref().is_some_and(|id| finding.reviews.contains(id))
            };
            let mut paths: Vec<_> = together.iter().filter(is_in_it).map(|finding| literal(&finding.path)).collect();
            if (is_all && paths.len() == together.len()) || paths.len() > limits::FILES_IN_A_SUMMARY {
                paths.clear();
                // A revision that names no paths keeps those of the review.
                paths.extend(revises.iter().map(|_| ".".to_owned()));
            }
            let fix = Fix::Review { from_git, paths, revises };
            together
                .iter_mut()
                .filter(|finding| is_wanting(finding))
                .for_each(|finding| finding.fix = Some(fix.clone()));
        }
    }

    pub fn refused(&self) -> impl Iterator<Item = &Finding> {
        self.files.iter().filter(|finding| !finding.passes)
    }

    pub fn has_invalid_ledger(&self) -> bool {
        !self.ledger_errors.is_empty() && self.ledger_override.is_none()
    }

    pub fn passes(&self) -> bool {
        self.refused().next().is_none() && !self.has_invalid_ledger()
    }
}
