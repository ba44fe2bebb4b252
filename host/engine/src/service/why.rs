//! The records behind a change: goal, task, review, verdicts and evidence.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::call::Call;
use super::gate::CommitGate;
use super::records::Headline;
use crate::base::failure::Result;
use crate::base::{clock, limits};
use crate::model::{Body, Kind};
use crate::replies;
use crate::repo::gate::{Finding, Overridden, Target};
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
        files: Vec<Finding>,
        overrides: Vec<Overridden>,
    }

    #[derive(Default)]
    struct Explanation {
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
    Review { authors: Vec<String>, revision: u32, opens_gate: bool, verdicts: Vec<Verdict> },
    Task { commit: Option<String> },
    Entry { description: Option<String> },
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
            },
            Body::Task(task) => Particulars::Task { commit: task.commit.clone() },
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

pub async fn of_commit(gate: &CommitGate, name: &str) -> Result<Explanation> {
    let report = gate.check(Target::Commit(name.into())).await?;
    let reviews: BTreeSet<_> = report.files.iter().flat_map(|file| file.reviews.clone()).collect();
    let mut overrides = vec![];
    for given in report.files.iter().flat_map(|file| &file.overrides).chain(&report.ledger_override) {
        if !overrides.contains(given) {
            overrides.push(given.clone());
        }
    }
    let commit =
        Some(ExplainedCommit { commit: report.commit, held: report.commits > 0, files: report.files, overrides });
    let read = move |view: &View| {
        chain(view, reviews.iter().filter_map(|id| view.item(id).transpose()).collect::<Result<_>>()?)
    };
    Ok(Explanation { commit, ..gate.call.docket.store.read(&gate.scope(), read).await? })
}
