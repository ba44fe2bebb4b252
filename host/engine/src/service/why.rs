//! The records behind a change: goal, task, review, verdicts and evidence.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::call::Call;
use super::gate::CommitGate;
use super::records::Headline;
use crate::base::failure::Result;
use crate::base::{clock, limits};
use crate::model::checks::CheckState;
use crate::model::ledger_checks::Pass;
use crate::model::{Body, Kind};
use crate::replies;
use crate::repo::blame::Place;
use crate::repo::gate::{Finding, Overridden, Target, enclosing_ranges};
use crate::store::{RecordName, Stored, View};

replies! {
    struct Verdict {
        verdict: String,
        by: String,
        known_by: Option<String>,
        revision: Option<u64>,
        reason: Option<String>,
        at: String,
    }

    struct Explained {
        #[serde(flatten)]
        record: Headline,
        #[serde(flatten)]
        particulars: Particulars,
    }

    struct ExplainedCommit {
        commit: Option<String>,
        /// False for one that the gate does not apply to.
        held: bool,
        /// The range that it is in, if it passes only by the net change of that.
        approved_within?: Option<String>,
        files: Vec<Finding>,
        overrides: Vec<Overridden>,
    }

    struct ExplainedFile {
        /// From the repository's root.
        file: String,
        line?: Option<u32>,
        /// The line, or some change to the file, is in no commit yet.
        uncommitted: bool,
        /// For a whole file: those that last changed it, newest first.
        commits?: Option<Vec<ExplainedCommit>>,
        has_older?: bool,
    }

    #[derive(Default)]
    struct Explanation {
        #[serde(flatten)]
        file: Option<ExplainedFile>,
        #[serde(flatten)]
        commit: Option<ExplainedCommit>,
        goals: Vec<Explained>,
        tasks: Vec<Explained>,
        reviews: Vec<Explained>,
        evidence: Vec<Explained>,
        records: Vec<Explained>,
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Particulars {
    Review {
        authors: Vec<String>,
        revision: u32,
        opens_gate: bool,
        verdicts: Vec<Verdict>,
        checks: Vec<CheckState>,
    },
    Task {
        commit: Option<String>,
    },
    /// With no `checks`, it is only claimed.
    Evidence {
        description: Option<String>,
        author: String,
        checked: bool,
        checks: Vec<Pass>,
    },
    Entry {
        description: Option<String>,
    },
}

const LINKS: usize = limits::PAGE_ROWS as usize;

fn is(stored: &Stored, category: &str) -> bool {
    stored.kind() == Kind::Entry && stored.item.category.as_deref() == Some(category)
}

struct Chain<'a> {
    view: &'a View<'a>,
    /// Oldest first.
    records: BTreeMap<i64, Stored>,
}

impl Chain<'_> {
    /// Adds the records that are linked to one of the chain as `leads(from, to)` wants.
    fn follow(&mut self, leads: impl Fn(&Stored, &Stored) -> bool) -> Result {
        let mut found = vec![];
        for from in self.records.values() {
            found.extend(self.view.neighbours(from, LINKS)?.into_iter().filter(|to| leads(from, to)));
        }
        self.records.extend(found.into_iter().map(|stored| (stored.key, stored)));
        Ok(())
    }

    fn verdicts(&self, stored: &Stored) -> Result<Vec<Verdict>> {
        let verdicts = self.view.history(stored, 0, usize::MAX)?.into_iter().filter_map(|event| {
            let details = event.details?;
            let text = |key: &str| details.get(key).and_then(Value::as_str).map(String::from);
            Some(Verdict {
                verdict: text("verdict")?,
                by: text("reviewer_id").unwrap_or(event.actor_name),
                known_by: text("known_by"),
                revision: details["revision"].as_u64(),
                reason: text("reason"),
                at: clock::iso(event.at),
            })
        });
        Ok(verdicts.collect())
    }

    fn describe(&self, stored: &Stored) -> Result<Explained> {
        let particulars = match &stored.item.body {
            Body::Review(review) => Particulars::Review {
                authors: review.authors.iter().map(|author| author.party.name.clone()).collect(),
                revision: review.revision.number,
                opens_gate: review.opens_gate,
                verdicts: self.verdicts(stored)?,
                checks: stored.item.checks(),
            },
            Body::Task(task) => Particulars::Task { commit: task.commit.clone() },
            Body::Entry(entry) if is(stored, "evidence") => {
                let (description, author, checks) =
                    (entry.description.clone(), entry.author.clone(), stored.item.passes());
                Particulars::Evidence { description, author, checked: !checks.is_empty(), checks }
            }
            Body::Entry(entry) => Particulars::Entry { description: entry.description.clone() },
        };
        Ok(Explained { record: (&stored.item).into(), particulars })
    }
}

/// What `seeds` were for and what shows that they worked, but not the other work for the same goal.
fn chain(view: &View, seeds: Vec<Stored>) -> Result<Explanation> {
    let mut chain = Chain { view, records: seeds.into_iter().map(|stored| (stored.key, stored)).collect() };
    let is_work = |stored: &Stored| stored.kind() != Kind::Entry;
    let is_pair = |from: &Stored, to: &Stored, kinds| (from.kind(), to.kind()) == kinds;
    chain.follow(|from, to| !is_work(from) && (is_work(to) || is(to, "evidence") || is(to, "goal")))?;
    chain.follow(|from, to| !is_work(from) && is_work(to))?;
    chain.follow(|from, to| is_pair(from, to, (Kind::Task, Kind::Review)))?;
    chain.follow(|from, to| is_pair(from, to, (Kind::Review, Kind::Task)))?;
    chain.follow(|from, to| is_work(from) && !is_work(to))?;
    chain.follow(|from, to| !is(from, "goal") && is(to, "goal"))?;
    chain.follow(|from, to| is(from, "goal") && is(to, "evidence"))?;

    let mut reply = Explanation::default();
    for stored in chain.records.values() {
        let list = match stored.kind() {
            Kind::Review => &mut reply.reviews,
            Kind::Task => &mut reply.tasks,
            Kind::Entry if is(stored, "goal") => &mut reply.goals,
            Kind::Entry if is(stored, "evidence") => &mut reply.evidence,
            Kind::Entry => &mut reply.records,
        };
        list.push(chain.describe(stored)?);
    }
    Ok(reply)
}

/// None if no record has this id or, with `may_be_short`, one that starts so.
pub async fn of_record(call: &Call, id: &str, may_be_short: bool) -> Result<Option<Explanation>> {
    let name =
        if may_be_short { call.name(None, id) } else { RecordName { shortest: usize::MAX, ..call.name(None, id) } };
    call.read(move |view| view.look_up(&name)?.map(|stored| chain(view, vec![stored])).transpose()).await
}

/// Lets the `files` that `commit` does not pass with rest on a range around it that passes as a whole, and returns that.
async fn credit_to_range(gate: &CommitGate, commit: &str, files: &mut [Finding]) -> Result<Option<String>> {
    if files.iter().all(|file| file.passes) {
        return Ok(None);
    }
    let (root, areas, commit) = (gate.root.clone(), gate.areas.clone(), commit.to_owned());
    let guess = move |view: &View| enclosing_ranges(view, root, &areas, &commit);
    for range in gate.call.docket.store.read(&gate.scope(), guess).await? {
        let report = gate.check(Target::Range(range.clone())).await?;
        let net: Vec<_> = report.files.iter().filter(|file| file.as_a_whole).collect();
        if !report.passes() || net.is_empty() {
            continue;
        }
        for file in files.iter_mut().filter(|file| !file.passes) {
            let own = net.iter().find(|whole| whole.path == file.path);
            let grounds = own.map_or(&net[..], std::slice::from_ref);
            file.let_pass(own.map_or("undone", |own| own.status));
            file.as_a_whole = true;
            file.overrides = own.map(|own| own.overrides.clone()).unwrap_or_default();
            file.reviews =
                BTreeSet::from_iter(grounds.iter().flat_map(|whole| whole.reviews.clone())).into_iter().collect();
        }
        return Ok(Some(range));
    }
    Ok(None)
}

/// What the files of a commit that are `wanted` rest on.
async fn examine(gate: &CommitGate, name: &str, wanted: impl Fn(&str) -> bool) -> Result<ExplainedCommit> {
    let mut report = gate.check(Target::Commit(name.into())).await?;
    report.files.retain(|file| wanted(&file.path));
    let approved_within = credit_to_range(gate, report.commit.as_deref().unwrap_or(name), &mut report.files).await?;
    let mut overrides = vec![];
    for given in report.files.iter().flat_map(|file| &file.overrides).chain(&report.ledger_override) {
        if !overrides.contains(given) {
            overrides.push(given.clone());
        }
    }
    Ok(ExplainedCommit {
        commit: report.commit,
        held: report.commits > 0,
        approved_within,
        files: report.files,
        overrides,
    })
}

async fn records_behind(gate: &CommitGate, commits: &[ExplainedCommit]) -> Result<Explanation> {
    let files = commits.iter().flat_map(|commit| &commit.files);
    let reviews: BTreeSet<_> = files.flat_map(|file| file.reviews.clone()).collect();
    let read = move |view: &View| {
        chain(view, reviews.iter().filter_map(|id| view.item(id).transpose()).collect::<Result<_>>()?)
    };
    gate.call.docket.store.read(&gate.scope(), read).await
}

async fn of_files_in(gate: &CommitGate, name: &str, wanted: impl Fn(&str) -> bool) -> Result<Explanation> {
    let commit = examine(gate, name, wanted).await?;
    let records = records_behind(gate, std::slice::from_ref(&commit)).await?;
    Ok(Explanation { commit: Some(commit), ..records })
}

pub async fn of_commit(gate: &CommitGate, name: &str) -> Result<Explanation> {
    of_files_in(gate, name, |_| true).await
}

async fn of_whole_file(gate: &CommitGate, place: Place<'_>) -> Result<Explanation> {
    let (last, mut commits) = (place.last_commits(limits::COMMITS_EXPLAINED + 1).await?, vec![]);
    for commit in last.iter().take(limits::COMMITS_EXPLAINED) {
        commits.push(examine(gate, commit, |path| place.has(path)).await?);
    }
    let (records, uncommitted) = (records_behind(gate, &commits).await?, place.has_uncommitted_changes().await?);
    let has_older = last.len() > commits.len();
    let file = ExplainedFile { file: place.path, line: None, uncommitted, commits: Some(commits), has_older };
    Ok(Explanation { file: Some(file), ..records })
}

async fn of_line(gate: &CommitGate, place: Place<'_>, line: u32) -> Result<Explanation> {
    let explanation = match place.blame(line).await? {
        Some(blamed) => of_files_in(gate, &blamed.commit, |path| path == blamed.path).await?,
        None => Explanation::default(),
    };
    let uncommitted = explanation.commit.is_none();
    let file = ExplainedFile { file: place.path, line: Some(line), uncommitted, commits: None, has_older: false };
    Ok(Explanation { file: Some(file), ..explanation })
}

/// `name` is `FILE` or else `FILE:LINE`, from `directory`. None if there is no such file, and never was.
pub async fn of_file(gate: &CommitGate, directory: &Path, name: &str) -> Result<Option<Explanation>> {
    let root = &gate.root;
    if let Some(place) = Place::find(root, directory, name).await? {
        return of_whole_file(gate, place).await.map(Some);
    }
    let Some((name, Ok(line))) = name.rsplit_once(':').map(|(name, line)| (name, line.parse())) else {
        return Ok(None);
    };
    let Some(place) = Place::find(root, directory, name).await? else { return Ok(None) };
    of_line(gate, place, line).await.map(Some)
}
