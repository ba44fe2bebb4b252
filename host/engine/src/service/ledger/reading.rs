//! Searching, reading and validating the ledger.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::base::failure::Result;
use crate::base::{clock, limits};
use crate::model::ledger_file::Record;
use crate::model::{Actor, Command, Flaw, Kind, Remark, Requirement};
use crate::replies;
use crate::service::call::Call;
use crate::service::inputs::{KeyCursor, Limit};
use crate::service::records::Headline;
use crate::store::{Filter, Stored, View};
use crate::write::{Evaluator, Subject, Submission};

const SHOWN: usize = limits::DEFAULT_PAGE_ROWS as usize;

#[derive(Default)]
pub struct FindRecords {
    /// Words, or an id that records link to.
    pub query: Option<String>,
    pub kind: Option<String>,
    pub status: Option<String>,
    pub closed: Option<bool>,
    pub limit: Limit,
    pub cursor: Option<KeyCursor>,
}

pub struct GetRecord {
    pub id: String,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Link {
    To(Headline),
    /// One that is not missing is damaged.
    Dangling {
        id: String,
        missing: bool,
    },
}

replies! {
    struct Records {
        count: usize,
        records: Vec<Headline>,
        next_cursor?: Option<String>,
    }

    /// What only a ledger record has.
    struct Details {
        description?: Option<String>,
        note?: Option<String>,
        criteria?: Vec<String>,
        goal?: Option<String>,
        supersedes?: Option<String>,
        assignee?: Option<String>,
        becomes?: Option<String>,
        promoted_to?: Option<String>,
        fields?: Option<BTreeMap<String, String>>,
        author: String,
        created_at?: Option<String>,
        ready?: bool,
    }

    struct ShownRecord {
        #[serde(flatten)]
        record: Headline,
        #[serde(flatten)]
        details: Option<Details>,
        closed: bool,
        updated_at: String,
        requirements?: Vec<Requirement>,
        flaws?: Vec<Flaw>,
        links: Vec<Link>,
        linked_from: Vec<Headline>,
        linked_from_cut?: Option<&'static str>,
        next?: Option<String>,
    }

    struct Problem {
        id: String,
        code: String,
        detail: String,
    }

    struct Validation {
        valid: bool,
        checked: usize,
        errors: Vec<Problem>,
        errors_total?: Option<usize>,
        warnings: Vec<Problem>,
        warnings_total?: Option<usize>,
    }
}

/// A page of a project's records, newest first, and the cursor for the next.
pub(in crate::service) fn search(
    view: &View,
    project: i64,
    wanted: FindRecords,
) -> Result<(Vec<Stored>, Option<String>)> {
    let FindRecords { query, kind, status, closed, limit, cursor } = wanted;
    let filter = Filter { status, category: kind, closed, ..Filter::all(Kind::Entry) };
    let words: Vec<_> = query.unwrap_or_default().split_whitespace().map(str::to_lowercase).collect();
    let mut found =
        view.search_entries(project, &filter, &words, cursor.map_or(i64::MAX, |KeyCursor(key)| key), limit.rows() + 1)?;
    let next_cursor = limit.cut(&mut found, |stored| stored.key);
    Ok((found, next_cursor))
}

pub async fn find(call: Call, mut wanted: FindRecords) -> Result<Records> {
    let call = call.in_own_project();
    wanted.kind = wanted.kind.map(|kind| kind.trim().to_lowercase());
    let with_status = Filter { status: wanted.status.clone(), ..Filter::all(Kind::Entry) };
    if let Some(status) = &mut wanted.status
        && call.peek(|view| view.count(&with_status))? == 0
    {
        // Perhaps it is an older spelling. With a broken policy it finds nothing, as any unknown status does.
        call.classify("status", vec![status.clone()]).await.into_iter().flatten().for_each(|proper| *status = proper);
    }
    let (project, limit) = (call.project().key, wanted.limit.for_client(&call));
    let (found, further) = call.read(move |view| search(view, project, wanted)).await?;
    let (records, next_cursor) = limit.page(found, |stored| stored.key, |stored| Headline::from(&stored.item));
    Ok(Records { count: records.len(), records, next_cursor: next_cursor.or(further) })
}

fn describe(view: &View, stored: &Stored, actor: &Actor) -> Result<ShownRecord> {
    let (item, standing) = (&stored.item, &stored.item.standing);
    let details = Record::of(item).map(|record| Details {
        description: record.description,
        note: record.note,
        criteria: record.criteria,
        goal: record.goal,
        supersedes: record.supersedes,
        assignee: record.assignee,
        becomes: record.becomes,
        promoted_to: record.promoted_to,
        fields: Some(record.fields).filter(|fields| !fields.is_empty()),
        author: record.author,
        created_at: record.created_at,
        ready: record.ready && !standing.closed,
    });
    let named = |stored: &Stored| {
        stored.item.standing.watches.iter().chain(&stored.item.standing.informs).cloned().collect::<BTreeSet<_>>()
    };
    let link = |id: String| {
        let key = view.key_of(stored.project, &id)?;
        let dangling = Link::Dangling { id, missing: key.is_none() };
        Ok(view.items_at(key)?.pop().map_or(dangling, |linked| Link::To((&linked.item).into())))
    };
    let mut others = view.neighbours(stored, limits::PAGE_ROWS as usize)?;
    others.retain(|other| named(other).contains(&item.id));
    Ok(ShownRecord {
        record: item.into(),
        details,
        closed: standing.closed,
        updated_at: clock::iso(item.updated_at),
        requirements: standing.requirements.clone(),
        flaws: standing.flaws.clone(),
        links: named(stored).into_iter().map(link).collect::<Result<_>>()?,
        linked_from: others.iter().take(SHOWN).map(|other| (&other.item).into()).collect(),
        linked_from_cut: (others.len() > SHOWN).then_some("find_records with this id as query has the rest."),
        next: item.next_step(actor),
    })
}

/// A record of any kind, with its links both ways.
pub async fn get(call: Call, GetRecord { id }: GetRecord) -> Result<ShownRecord> {
    let call = call.in_own_project();
    let (name, actor) = (call.name(None, &id), call.actor.clone());
    let (record, stored) = call
        .read(move |view| view.find(&name).and_then(|stored| Ok((describe(view, &stored, &actor)?, stored))))
        .await?;
    if stored.kind() == Kind::Entry {
        call.saw(&stored);
    }
    Ok(record)
}

/// Has the policy look at every record afresh, rather than trust what the last decisions stored.
pub async fn validate(call: Call, (): ()) -> Result<Validation> {
    let call = call.in_own_project();
    let (project, scope, refresh) = (call.project().key, call.scope().clone(), || Command::Refresh(Remark::NONE));
    let look = move |evaluator: &Evaluator| {
        let (policy, rule_set) = evaluator.policy(project)?;
        policy.check_settings(&rule_set.settings)?;
        let (view, mut flaws, mut outdated) = (evaluator.view.with_scope(&scope), vec![], vec![]);
        let keys = view.in_queue_order(&Filter::all(Kind::Entry), None, usize::MAX)?;
        for (key, _) in &keys {
            let Some(stored) = view.item_at(*key)? else { continue };
            let (id, kept) = (stored.item.id.clone(), stored.item.standing.flaws.clone());
            let changed =
                evaluator.evaluate((project, Some(stored)), &Actor::host(), refresh(), &[])?.answer.outcome?.items;
            let current =
                changed.into_iter().find(|item| item.id == id).map_or(kept.clone(), |item| item.standing.flaws);
            outdated.extend((current != kept).then_some(*key));
            flaws.extend(current.into_iter().map(|flaw| (id.clone(), flaw)));
        }
        Ok((keys.len(), flaws, outdated))
    };
    let (checked, flaws, outdated) = call.docket.writer.off_the_lock(look).await?;
    // The commit gate goes by what is stored.
    for key in outdated {
        call.docket
            .writer
            .submit(Submission::new(Actor::host(), call.scope().clone(), Subject::Key(key), refresh()))
            .await?;
    }
    let [(errors, errors_total), (warnings, warnings_total)] = [true, false].map(|blocking| {
        let found: Vec<_> = flaws.iter().filter(|(_, flaw)| flaw.blocking == blocking).cloned().collect();
        let total = Some(found.len()).filter(|total| *total > SHOWN);
        (
            found
                .into_iter()
                .take(SHOWN)
                .map(|(id, Flaw { code, detail, .. })| Problem { id, code, detail })
                .collect::<Vec<_>>(),
            total,
        )
    });
    Ok(Validation { valid: errors.is_empty(), checked, errors, errors_total, warnings, warnings_total })
}
