//! How large a record may grow, so that every later decision on it fits in a guest.
//!
//! Only a command that adds to a record is refused. Claiming, closing and the like always go through.

use super::limits::size_of;
use crate::base::failure::{Failure, Result};
use crate::base::limits;
use crate::model::{Body, Command, Decision, Entry, Item, Snapshot, Summary};

/// What a guest needs to hold a summary, and each thing that it shows, besides their texts.
const SUMMARY_BYTES: usize = 128;
const ATTRIBUTE_BYTES: usize = 32;

fn adds_content(command: &Command) -> bool {
    match command {
        Command::WriteEntry(content) | Command::EditDraft(content) => {
            content.title.is_some()
                || content.description.is_some()
                || content.goal.is_some()
                || !content.criteria.is_empty()
                || !content.links.is_empty()
        }
        Command::Judge(judgement) => judgement.counter_patch.is_some(),
        Command::Propose(_)
        | Command::SubmitTask(_)
        | Command::Ask(_)
        | Command::PromoteDraft(_)
        | Command::ImportEntry(_)
        | Command::Custom(_) => true,
        _ => false,
    }
}

fn list_items(entry: &Entry) -> usize {
    entry.criteria.len() + entry.links.len() + entry.supports.len() + entry.cited_revisions.len() + entry.fields.len()
}

pub fn listed_in(item: &Item) -> usize {
    if let Body::Entry(entry) = &item.body { list_items(entry) } else { 0 }
}

fn too_many_items() -> Failure {
    let limit = limits::RECORD_LIST_ITEMS;
    let message = format!("The record is over the limit of {limit} links, criteria and fields.");
    Failure::new("too_large", message, "Split it into several records.")
}

/// How much an imported record lists. Only a file can bring more than a list argument holds.
pub fn imported_items(command: &Command) -> Result<usize> {
    let items = if let Command::ImportEntry(imported) = command { list_items(&imported.entry) } else { 0 };
    if items > limits::RECORD_LIST_ITEMS { Err(too_many_items()) } else { Ok(items) }
}

/// Leaves out the status and the holder, so that closing or claiming a record changes nothing here.
pub fn weight(summary: &Summary) -> usize {
    let shown = summary.shown.iter().map(|shown| ATTRIBUTE_BYTES + shown.key.len() + shown.value.len());
    SUMMARY_BYTES + shown.sum::<usize>()
}

/// How much of its related records a command may see. A record that grows has its watchers refreshed in the
/// same transaction, so refusing the refresh refuses the growth.
pub fn related_limit(command: &Command) -> usize {
    if adds_content(command) || matches!(command, Command::Refresh(_)) { limits::RELATED_BYTES } else { usize::MAX }
}

pub fn check_related(snapshot: &Snapshot, command: &Command) -> Result {
    if snapshot.related.iter().map(weight).sum::<usize>() <= related_limit(command) {
        return Ok(());
    }
    let record = snapshot.subject.as_ref().map_or("the new record", |subject| &subject.id);
    Err(Failure::too_large(
        format_args!("What {record} would see of the records linked to it"),
        limits::RELATED_BYTES,
        "Link it to fewer records (update_goal has unlink), or shorten the criteria of the goals among them.",
    ))
}

pub fn check_written(snapshot: &Snapshot, command: &Command, decision: &Decision) -> Result {
    for item in decision.items.iter().filter(|_| adds_content(command)) {
        let before = snapshot.subject.as_ref().filter(|before| before.id == item.id);
        let outgrows = |measure: fn(&Item) -> usize, limit| {
            let after = measure(item);
            after > limit && before.is_none_or(|before| after > measure(before))
        };
        if outgrows(listed_in, limits::RECORD_LIST_ITEMS) {
            return Err(too_many_items());
        }
        if outgrows(size_of, limits::RECORD_BYTES) {
            let hint = "Send shorter lists or a diff of fewer files, or split the work into several records.";
            return Err(Failure::too_large("The record", limits::RECORD_BYTES, hint));
        }
    }
    Ok(())
}
