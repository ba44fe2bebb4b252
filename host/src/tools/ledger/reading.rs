//! Searching, reading and validating the ledger.

use serde_json::{Value, json};

use super::{entry, tidy_id};
use crate::failure::{Failure, NOT_FOUND, Result, quoted};
use crate::policy::types::{Body, Flaw};
use crate::store::{Filter, Kind, Stored, View};
use crate::tools::arguments::{KeyCursor, Limit, Nothing, arguments};
use crate::tools::{Call, inbox, merge, put, tasks};
use crate::{caller, clock, ledger_files, limits};

/// A record of any kind in one line.
pub fn headline(stored: &Stored) -> Value {
    let item = &stored.item;
    let (kind, title) = match &item.body {
        Body::Entry(entry) => (item.category.as_deref().unwrap_or_default(), entry.title.clone()),
        Body::Review(review) => (Kind::Review.name(), review.revision.intent.clone()),
        Body::Task(task) => (Kind::Task.name(), tasks::present::title(task)),
    };
    json!({"id": item.id, "type": kind, "status": item.status, "title": title})
}

arguments! {
    pub struct FindRecords {
        query: Option<String> = "Words, or an id that records link to",
        r#type: Option<String> = "goal, request, evidence, decision, change or draft",
        status: Option<String>,
        closed: Option<bool>,
        limit: Limit,
        cursor: Option<KeyCursor>,
    }
}

pub async fn find_records(
    call: Call,
    FindRecords { query, r#type, status, closed, limit: Limit(limit), cursor }: FindRecords,
) -> Result<Value> {
    let call = call.in_own_project();
    let mut filter =
        Filter { status, category: r#type.map(|kind| kind.trim().to_lowercase()), closed, ..Filter::all(Kind::Entry) };
    if filter.status.is_some() && call.peek(|view| view.count(&filter))? == 0 {
        // Perhaps it is an older spelling. With a broken policy it finds nothing, as any unknown status does.
        let spelled = call.classify("status", filter.status.iter().cloned().collect()).await;
        filter.status = spelled.ok().and_then(|mut statuses| statuses.pop()).or(filter.status);
    }
    let words: Vec<_> = query.unwrap_or_default().split_whitespace().map(str::to_lowercase).collect();
    let project = call.resolved.found.project.key;
    call.read(move |view| {
        let found =
            view.search_entries(project, &filter, &words, cursor.map_or(i64::MAX, |KeyCursor(key)| key), limit + 1)?;
        let shown = &found[..found.len().min(limit)];
        let mut reply = json!({"count": shown.len(), "records": shown.iter().map(headline).collect::<Value>()});
        put(&mut reply, "next_cursor", shown.last().filter(|_| found.len() > limit).map(|last| last.key.to_string()));
        Ok(reply)
    })
    .await
}

fn describe(view: &View, stored: &Stored) -> Result<Value> {
    let (item, mut record) = (&stored.item, headline(stored));
    if stored.kind() == Kind::Entry {
        let Value::Object(mut fields) = ledger_files::to_json(stored) else { return Ok(record) };
        fields.retain(|name, value| {
            !["origin", "supports", "links", "ready"].contains(&name.as_str())
                && !value.is_null()
                && *value != json!([])
                && *value != json!({})
        });
        merge(&mut record, fields.into());
        put(&mut record, "ready", entry(stored).submitted && !item.standing.closed);
    }
    (record["closed"], record["updated_at"]) = (item.standing.closed.into(), clock::iso(item.updated_at).into());
    put(&mut record, "requirements", &item.standing.requirements);
    put(&mut record, "flaws", &item.standing.flaws);
    let own = [&item.standing.watches, &item.standing.informs]
        .into_iter()
        .flatten()
        .collect::<std::collections::BTreeSet<_>>();
    let link = |id: &&String| {
        Ok(view.item(id)?.map_or_else(|| json!({"id": id, "missing": true}), |linked| headline(&linked)))
    };
    record["links"] = own.iter().map(link).collect::<Result<_>>()?;
    let mut others = view.neighbours(stored, limits::PAGE_ROWS as usize)?;
    others.retain(|other| {
        [&other.item.standing.watches, &other.item.standing.informs].into_iter().flatten().any(|id| *id == item.id)
    });
    let shown = limits::DEFAULT_PAGE_ROWS as usize;
    record["linked_from"] = others.iter().take(shown).map(headline).collect();
    put(
        &mut record,
        "linked_from_cut",
        (others.len() > shown).then_some("find_records with this id as query has the rest."),
    );
    Ok(record)
}

arguments! {
    pub struct GetRecord {
        id: String,
    }
}

pub async fn get_record(call: Call, GetRecord { id }: GetRecord) -> Result<Value> {
    let call = call.in_own_project();
    let (stored, mut record) = call
        .read(move |view| {
            let missing = Failure::new(
                NOT_FOUND,
                format!("Record not found: {}.", quoted(&id)),
                "find_records searches this project's ledger.",
            );
            let stored = view.item(&tidy_id(id))?.ok_or(missing)?;
            describe(view, &stored).map(|record| (stored, record))
        })
        .await?;
    put(&mut record, "next", inbox::next_step(&stored, &call.actor));
    if stored.kind() == Kind::Entry {
        call.saw(&stored);
    }
    Ok(record)
}

/// Has the policy judge every record afresh, rather than trust what the last decisions stored.
pub async fn validate_ledger(call: Call, _: Nothing) -> Result<Value> {
    let call = call.in_own_project();
    let (docket, project, scope) = (call.docket.clone(), call.resolved.found.project.key, call.scope().clone());
    let judged = call.consult(move |policy| {
        docket.store.peek(&scope, |view| {
            policy.check_settings(&view.regime(project)?.settings)?;
            let (mut flaws, mut outdated) = (Vec::<(String, Flaw)>::new(), vec![]);
            let keys = view.in_queue_order(&Filter::all(Kind::Entry), None, usize::MAX)?;
            for (key, _) in &keys {
                let Some(stored) = view.item_at(*key)? else { continue };
                let current = crate::write::rehearse_refresh(view, policy, &stored)?.standing.flaws;
                outdated.extend((current != stored.item.standing.flaws).then_some(*key));
                flaws.extend(current.into_iter().map(|flaw| (stored.item.id.clone(), flaw)));
            }
            Ok((keys.len(), flaws, outdated))
        })
    });
    let (checked, flaws, outdated) = judged.await?;
    if !outdated.is_empty() {
        // The commit gate goes by what is stored.
        let refresh =
            move |referee: &mut crate::write::Referee| outdated.into_iter().try_for_each(|key| referee.refresh(key));
        call.docket.write(&caller::host_actor(), refresh).await?;
    }
    let mut reply = json!({"valid": !flaws.iter().any(|(_, flaw)| flaw.blocking), "checked": checked});
    for (name, blocking) in [("errors", true), ("warnings", false)] {
        let found: Vec<_> = flaws.iter().filter(|(_, flaw)| flaw.blocking == blocking).collect();
        let shown = limits::DEFAULT_PAGE_ROWS as usize;
        reply[name] = found
            .iter()
            .take(shown)
            .map(|(id, flaw)| json!({"id": id, "code": flaw.code, "detail": flaw.detail}))
            .collect();
        put(&mut reply, &format!("{name}_total"), (found.len() > shown).then_some(found.len()));
    }
    Ok(reply)
}

/// How many goals and drafts are open, for `status`.
pub fn open_counts(view: &View) -> Result<Value> {
    let count = |kind: &str| view.count(&Filter { category: Some(kind.into()), ..Filter::open(Kind::Entry) });
    Ok(json!({"open_goals": count("goal")?, "open_drafts": count("draft")?}))
}
