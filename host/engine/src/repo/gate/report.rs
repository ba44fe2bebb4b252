//! What the gate found, in words.

use serde::Serialize;
use serde_json::json;

use super::judge::{Coverage, Objection};
use super::repository::{Change, File};
use super::step::Ground;
use crate::base::clock;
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

/// One file of one commit.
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
    /// The tool call that puts it right.
    pub fix: Option<String>,
    #[serde(skip)]
    pub change: Change,
}

pub fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

impl Finding {
    pub(super) fn new(commit: Option<String>, path: &str, change: Change, coverage: Coverage) -> Self {
        let mut finding = Self {
            path: path.into(),
            commit,
            passes: false,
            status: "",
            reviews: vec![],
            overrides: vec![],
            problem: None,
            fix: None,
            change,
        };
        match coverage {
            Coverage::Covered(grounds) => finding.cover(&grounds),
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
                self.fix = Some(format!("get_review_status {}", json!({"review_id": stored.item.id, "wait": true})));
                ("not_approved", format!("review {} has this change, but is {}", stored.item.id, stored.item.status))
            }
            Objection::Spent(Ground::Review(stored), commit) => {
                ("spent", format!("the approval of review {} is spent; see commit {}", stored.item.id, short(commit)))
            }
            Objection::Spent(_, commit) => ("spent", format!("its override is spent; see commit {}", short(commit))),
            Objection::OtherBytes(stored) => {
                ("other_bytes", format!("review {} approved other bytes, or another mode", stored.item.id))
            }
        };
        (self.status, self.problem) = (status, Some(problem));
    }

    pub(crate) fn let_pass(&mut self, status: &'static str) {
        (self.passes, self.status, self.problem, self.fix) = (true, status, None, None);
    }

    pub(crate) fn to_override(&self, at: u64, actor: &str, reason: &str) -> Override {
        let [before, after] = [&self.change.before, &self.change.after].map(|file| File::spell(file.as_ref()));
        Override { path: self.path.clone(), before, after, at, actor: actor.into(), reason: reason.into() }
    }
}

/// Gives the files of each commit that need a new review one call that asks for it.
pub fn suggest_reviews(findings: &mut [Finding]) {
    for of_commit in findings.chunk_by_mut(|one, other| one.commit == other.commit) {
        let (source, total) = (of_commit[0].commit.as_deref().map_or("staged", short).to_owned(), of_commit.len());
        let wanting: Vec<_> = of_commit.iter_mut().filter(|finding| !finding.passes && finding.fix.is_none()).collect();
        let mut arguments = json!({"intent": "(what it does)", "from_git": source});
        if wanting.len() < total && wanting.len() <= crate::base::limits::FILES_IN_A_SUMMARY {
            let literal = |path: &str| {
                if path.contains([':', '*', '?', '[', '\\']) { format!(":(literal){path}") } else { path.into() }
            };
            arguments["paths"] = wanting.iter().map(|finding| literal(&finding.path)).collect();
        }
        let call = format!("create_review {arguments}");
        wanting.into_iter().for_each(|finding| finding.fix = Some(call.clone()));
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
    /// Of the staged change.
    #[serde(skip)]
    pub(crate) digest: String,
}

impl Report {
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
