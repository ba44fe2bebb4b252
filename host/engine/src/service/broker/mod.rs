//! Moving in from the Python review broker.

mod convert;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Serialize;

use crate::base::clock;
use crate::base::failure::{Failure, Result, quoted};
use crate::model::{Item, Patch};
use crate::sandbox::Policy;
use crate::service::call::Call;
use crate::service::projects::{Found, label_anchor, parse_directory};
use crate::store::recovery::broker::{Row, Source};
use crate::store::{Blob, Entry, Project, Scope};
use crate::write::Transaction;

#[derive(Default, Serialize)]
pub struct Imported {
    pub reviews: u64,
    pub messages: u64,
    pub events: u64,
    /// Reviews that the store had already.
    pub skipped: u64,
    /// Each of the broker's labels, with the project that it leads to.
    pub projects: BTreeMap<String, String>,
}

#[derive(Clone)]
struct Converted {
    item: Item,
    label: String,
    blobs: Vec<Blob>,
}

/// A diff that Docket would refuse is still kept, as text that covers no files.
fn patch(policy: &Policy, diff: Option<String>, blobs: &mut Vec<Blob>) -> Option<Patch> {
    let diff = diff.filter(|diff| !diff.is_empty())?.into_bytes();
    let (repaired, files) =
        policy.inspect_diff(&diff, true).map_or((None, vec![]), |inspection| (inspection.repaired, inspection.files));
    let blob = blobs.push_mut(Blob::new(repaired.unwrap_or(diff)));
    Some(Patch { hash: blob.hash.clone(), size: blob.content.len() as u32, files, base: None })
}

fn by_review(events: &[Row]) -> HashMap<String, Vec<&Row>> {
    let mut grouped = HashMap::<_, Vec<_>>::new();
    events.iter().for_each(|event| grouped.entry(event.required("review_id")).or_default().push(event));
    grouped
}

fn convert_all(source: &Source, policy: &Policy) -> Result<Vec<Converted>> {
    let (events, now) = (by_review(&source.events), clock::now());
    let convert = |row: &Row| {
        let mut blobs = vec![];
        let (diff, counter_patch) =
            (patch(policy, row.text("diff"), &mut blobs), patch(policy, row.text("counter_patch"), &mut blobs));
        let item =
            convert::item(row, events.get(&row.required("id")).map_or(&[], Vec::as_slice), diff, counter_patch, now)?;
        Ok(Converted { item, label: row.required("project"), blobs })
    };
    source.reviews.iter().map(convert).collect()
}

/// Where each label's reviews go, and whether the human said so.
fn destinations(
    call: &Call,
    reviews: &[Converted],
    map: &[(String, String)],
) -> Result<BTreeMap<String, (Found, bool)>> {
    let labels: std::collections::BTreeSet<_> = reviews.iter().map(|review| review.label.as_str()).collect();
    let is_same = |one: &str, other: &str| label_anchor(one) == label_anchor(other);
    if let Some((unknown, _)) = map.iter().find(|(mapped, _)| !labels.iter().any(|label| is_same(mapped, label))) {
        let known: Vec<_> = labels.iter().map(|label| quoted(label)).collect();
        return Err(Failure::invalid(
            format!("No review has the project label {}.", quoted(unknown)),
            format!("Nothing was imported. The labels are {}.", known.join(", ")),
        ));
    }
    call.docket.store.peek(&Scope::Everything, |view| {
        let resolver = call.resolver(view, None)?;
        let destination = |label: &str| match map.iter().find(|(mapped, _)| is_same(mapped, label)) {
            Some((_, directory)) => {
                let place = call.docket.places.get(&parse_directory(directory).unwrap_or_else(|| directory.into()))?;
                Ok((resolver.by_text(&place.directory.to_string_lossy())?, true))
            }
            None if label.trim().is_empty() => Ok((Found::default_project(view)?, false)),
            None => Ok::<_, Failure>((resolver.by_text(label).or_else(|_| Found::labelled(view, label))?, false)),
        };
        labels.iter().map(|label| Ok((label.to_string(), destination(label)?))).collect()
    })
}

fn place_of(project: &Project) -> String {
    project.directory.as_ref().map_or(project.name.clone(), |path| path.display().to_string())
}

fn filed_elsewhere(label: &str, project: Option<Project>) -> Failure {
    let project = project.as_ref().map(place_of).unwrap_or_default();
    Failure::invalid(
        format!(
            "The reviews labelled {} are in {project} already, and --map cannot move them from there.",
            quoted(label)
        ),
        "Nothing was imported. Leave out that --map.",
    )
}

fn store(
    transaction: &mut Transaction,
    source: &Source,
    reviews: Vec<Converted>,
    destinations: &BTreeMap<String, (Found, bool)>,
) -> Result<Imported> {
    let (mut imported, mut projects, mut added) = (Imported::default(), HashMap::new(), HashMap::new());
    for (label, (found, is_mapped)) in destinations {
        let project = found.register(transaction.tx)?;
        if *is_mapped && !label.is_empty() {
            transaction
                .tx
                .tie_label(&label_anchor(label), project)?
                .into_iter()
                .try_for_each(|moved| transaction.refresh(moved))?;
        }
        projects.insert(label, project);
        imported.projects.insert(label.clone(), place_of(&found.project));
    }
    let events = by_review(&source.events);
    for Converted { item, label, blobs } in reviews {
        let view = transaction.tx.view(&Scope::Everything);
        if let Some(earlier) = view.item(&item.id)? {
            let (_, is_mapped) = destinations[&label];
            if is_mapped && earlier.project != projects[&label] {
                return Err(filed_elsewhere(&label, view.project(earlier.project)?));
            }
            imported.skipped += 1;
            continue;
        }
        let stored = transaction.tx.put(projects[&label], None, item, transaction.tx.journal_head() + 1)?;
        blobs.iter().try_for_each(|blob| transaction.tx.attach(&stored, blob))?;
        for sample in convert::samples(stored.item.created_at, events.get(&stored.item.id).map_or(&[], Vec::as_slice))?
        {
            transaction.tx.add_sample(stored.project, &sample)?;
        }
        added.insert(stored.item.id.clone(), stored);
    }
    for (row, stored) in source.messages.iter().filter_map(|row| Some((row, added.get(&row.required("review_id"))?))) {
        transaction.tx.post(
            stored,
            &row.required("id"),
            row.time("created_at")?,
            &row.required("sender_role"),
            &convert::message(row),
        )?;
        imported.messages += 1;
    }
    for (row, stored) in source.events.iter().filter_map(|row| Some((row, added.get(&row.required("review_id"))?))) {
        let entry = Entry {
            at: row.time("created_at")?,
            actor: &convert::party(row.required("actor")),
            command: "import",
            policy: "",
        };
        transaction.tx.append(stored, &entry, Some(&convert::event(row)), None)?;
        imported.events += 1;
    }
    imported.reviews = added.len() as u64;
    added.values().try_for_each(|stored| transaction.refresh(stored.key))?;
    Ok(imported)
}

/// Imports every review that the store lacks, in one transaction. `map` has labels with their directories.
pub async fn import(call: &Call, file: &Path, map: &[(String, String)]) -> Result<Imported> {
    let source = Source::read(file)?;
    let reviews = convert_all(&source, &*call.docket.components.built_in()?)?;
    let destinations = destinations(call, &reviews, map)?;
    call.write(move |transaction, _| store(transaction, &source, reviews.clone(), &destinations)).await
}
