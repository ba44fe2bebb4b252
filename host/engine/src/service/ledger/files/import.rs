//! Reading exports and plans into the store, all of them or none.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::{conflict, parse, plan, unreadable};
use crate::base::failure::{At, Failure, Result};
use crate::base::home::has_extension;
use crate::base::limits;
use crate::model::Command;
use crate::model::ledger_file::{DIRECTORY, RESERVED, Record};
use crate::service::call::Call;
use crate::store::{Scope, Stored};
use crate::write::Transaction;

#[derive(Default, Serialize)]
pub struct Report {
    pub imported: usize,
    pub unchanged: usize,
    /// Records that are here already and differ from their files.
    pub differing: Vec<String>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !fs::metadata(path).at(path)?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let directory = [DIRECTORY, "ledger"]
        .map(|inner| path.join(inner))
        .into_iter()
        .find(|inner| inner.is_dir())
        .unwrap_or(path.into());
    let entries = fs::read_dir(&directory).at(&directory)?.map(|entry| entry.map(|entry| entry.path()));
    let mut files = entries.collect::<Result<Vec<_>, _>>().at(&directory)?;
    files.retain(|file| {
        has_extension(file, "json") && !file.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'))
    });
    files.sort();
    Ok(files)
}

fn read(file: &Path) -> Result<Vec<(Record, &'static str)>> {
    if fs::metadata(file).at(file)?.len() > limits::REQUEST_BYTES as u64 {
        return Err(Failure::too_large(file.display(), limits::REQUEST_BYTES, "Split it."));
    }
    let content = parse(file, &fs::read_to_string(file).map_err(|error| unreadable(file, error))?)?;
    if plan::is_plan(&content) {
        return Ok(plan::records(&content)
            .map_err(|cause| unreadable(file, cause))?
            .into_iter()
            .map(|record| (record, "plan"))
            .collect());
    }
    match serde_json::from_value::<Record>(content).map_err(|error| unreadable(file, error))? {
        record if record.id.is_empty() || record.kind.is_empty() => {
            Err(unreadable(file, "it is neither a plan, with phases or tasks, nor a record, with an id and a type"))
        }
        record => Ok(vec![(record, "export")]),
    }
}

const RENUMBER: &str = "Nothing was imported. Give the files' records new ids from next_id, with the links to them, \
    and import again. If a plan only rewords its own records, pass --theirs.";

/// How a file's record stands to what the store has under its id.
enum Match {
    Takes,
    Unchanged,
    Differs,
    Conflicts,
}

fn compare(stored: &Stored, record: &Record, source: &str, take_theirs: bool) -> Match {
    let Some(known) = Record::of(&stored.item) else { return Match::Conflicts };
    match (known.kind == RESERVED, record.kind == RESERVED) {
        (true, false) => Match::Takes,
        (false, true) => Match::Unchanged,
        _ if known.origin != record.origin => Match::Conflicts,
        _ if says_the_same(&known, record) => Match::Unchanged,
        _ if take_theirs => Match::Takes,
        // A plan has no origins of its own, so there a different title may be a different record.
        _ if source == "plan" && known.title != record.title => Match::Conflicts,
        _ => Match::Differs,
    }
}

fn says_the_same(known: &Record, record: &Record) -> bool {
    let undated = |record: &Record| {
        let mut keys = record.to_json();
        keys["created_at"] = Value::Null;
        keys
    };
    undated(known) == undated(record)
}

fn store(
    transaction: &mut Transaction,
    project: i64,
    records: Vec<(Record, &str)>,
    take_theirs: bool,
) -> Result<Report> {
    let (scope, mut report, mut taken, mut conflicts) = (Scope::of(project), Report::default(), vec![], vec![]);
    for (record, source) in records {
        let stored = transaction.tx.view(&scope).item(&record.id)?;
        match stored.map_or(Match::Takes, |stored| compare(&stored, &record, source, take_theirs)) {
            Match::Takes => taken.push((record, source)),
            Match::Unchanged => report.unchanged += 1,
            Match::Differs => report.differing.push(record.id),
            Match::Conflicts => conflicts.push(record.id),
        }
    }
    if !conflicts.is_empty() {
        return Err(conflict(conflicts, RENUMBER));
    }
    report.imported = taken.len();
    for (record, source) in taken {
        let known = transaction.tx.view(&scope).item(&record.id)?;
        let command = Command::ImportEntry(record.into_imported(source));
        transaction.apply(project, known, command)?;
    }
    relink(transaction, project, &mut report)?;
    Ok(report)
}

/// A record may come before those that it links to, so every flawed one gets another look.
fn relink(transaction: &mut Transaction, project: i64, report: &mut Report) -> Result {
    let scope = Scope::of(project);
    let flawed = transaction.tx.view(&scope).flawed(project, false, usize::MAX)?;
    flawed.iter().try_for_each(|stored| transaction.tx.relink(stored))?;
    let informed =
        flawed.iter().map(|stored| transaction.tx.view(&scope).watchers(stored)).collect::<Result<Vec<_>>>()?;
    let keys: BTreeSet<_> = flawed.iter().map(|stored| stored.key).chain(informed.into_iter().flatten()).collect();
    keys.into_iter().try_for_each(|key| transaction.refresh(key))?;
    for Stored { item, .. } in transaction.tx.view(&scope).flawed(project, false, usize::MAX)? {
        for flaw in item.standing.flaws {
            if flaw.blocking { &mut report.errors } else { &mut report.warnings }
                .push(format!("{}: {}", item.id, flaw.detail));
        }
    }
    Ok(())
}

/// With `take_theirs`, a file's version of a record replaces the store's.
pub async fn import(call: Call, path: &Path, take_theirs: bool) -> Result<Report> {
    let call = call.in_own_project();
    let mut records = BTreeMap::<String, (Record, &str)>::new();
    for (record, source) in
        files(path)?.iter().map(|file| read(file)).collect::<Result<Vec<_>>>()?.into_iter().flatten()
    {
        if records.get(&record.id).is_some_and(|(earlier, _)| earlier.to_json() != record.to_json()) {
            return Err(conflict(vec![record.id], RENUMBER));
        }
        records.insert(record.id.clone(), (record, source));
    }
    let mut records: Vec<_> = records.into_values().collect();
    // In the order that they were written, which is the order of lists. Goals come before their evidence.
    records.sort_by_cached_key(|(record, _)| (record.written_at().unwrap_or(u64::MAX), record.goal.is_some()));
    let spellings =
        records.iter().map(|(record, _)| record.status.clone().unwrap_or_default()).collect::<BTreeSet<_>>();
    let statuses: BTreeMap<_, _> =
        spellings.iter().cloned().zip(call.classify("status", spellings.iter().cloned().collect()).await?).collect();
    records
        .iter_mut()
        .for_each(|(record, _)| record.status = statuses.get(record.status.as_deref().unwrap_or_default()).cloned());
    call.write_here(move |transaction, project| store(transaction, project, records.clone(), take_theirs)).await
}
