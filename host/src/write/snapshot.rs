//! Which records a decision gets to see besides its subject.

use crate::failure::Result;
use crate::policy::types::{Actor, Command, Imported, Item, Summary};
use crate::store::{Kind, Stored, View};

const HELD_TASKS_SHOWN: usize = 2;

fn summary(Stored { item, .. }: &Stored) -> Summary {
    Summary {
        id: item.id.clone(),
        kind: Kind::of(item).name().into(),
        status: item.status.clone(),
        created_at: item.created_at,
        closed: item.standing.closed,
        fulfilled: item.standing.fulfilled,
        holder: item.claim.as_ref().map(|claim| claim.holder.id.clone()),
        shown: item.standing.shown.clone(),
    }
}

/// Whether the records that watch this one need a refresh.
pub fn concerns_watchers(before: Option<&Item>, after: &Item) -> bool {
    let after = &after.standing;
    before.map_or(!after.informs.is_empty(), |Item { standing: before, .. }| {
        (before.closed, before.fulfilled, &before.shown, &before.informs)
            != (after.closed, after.fulfilled, &after.shown, &after.informs)
    })
}

/// The ids of other records that a command names.
fn named(command: &Command) -> Vec<&String> {
    match command {
        Command::Propose(proposal) => proposal.task_id.iter().chain(&proposal.task).collect(),
        Command::SubmitTask(task) => task.depends_on.iter().collect(),
        Command::WriteEntry(content) | Command::EditDraft(content) => {
            content.links.iter().chain(&content.goal).chain(&content.supersedes).collect()
        }
        Command::ImportEntry(Imported { entry, .. }) => {
            entry.links.iter().chain(&entry.goal).chain(&entry.supersedes).chain(&entry.promoted_to).collect()
        }
        _ => vec![],
    }
}

/// The prefixes of the records that the ledger's tools make.
const PREFIXES: [&str; 6] = ["TRK", "REQ", "EV", "DEC", "CHG", "DBR"];

/// Whether a decision is given ids for new records.
pub fn may_create(subject: Option<&Stored>, command: &Command) -> bool {
    subject.is_none() || matches!(command, Command::PromoteDraft(_) | Command::Custom(_))
}

/// The ids that a decision may give to new ledger records.
pub fn numbered_ids(view: &View, project: i64, subject: Option<&Stored>, command: &Command) -> Result<Vec<String>> {
    match (command, subject) {
        (Command::WriteEntry(_), None) | (Command::PromoteDraft(_), _) => {
            PREFIXES.iter().map(|prefix| view.next_id(project, prefix)).collect()
        }
        (Command::ReserveId(prefix), None) => {
            Ok(vec![view.next_id(project, prefix.text.as_deref().unwrap_or_default())?])
        }
        (Command::ImportEntry(imported), None) => Ok(vec![imported.id.clone()]),
        _ => Ok(vec![]),
    }
}

/// `view` is of the one project.
pub fn related(view: &View, actor: &Actor, subject: Option<&Stored>, command: &Command) -> Result<Vec<Summary>> {
    // Nothing watches from a review, and reviews are most of the writes.
    let watching =
        subject.filter(|subject| subject.kind() != Kind::Review || !subject.item.standing.watches.is_empty());
    let mut related = watching.map(|subject| view.watched_by(subject)).transpose()?.unwrap_or_default();
    let informed = subject.into_iter().flat_map(|subject| &subject.item.standing.informs);
    for id in informed.chain(named(command)) {
        related.extend(view.item(id)?);
    }
    if let (Command::Propose(_), None) = (command, subject) {
        let held = view.held_by(&actor.party.id, 100)?;
        related.extend(held.into_iter().filter(|held| held.kind() == Kind::Task).take(HELD_TASKS_SHOWN));
    }
    related.sort_by_key(|stored| stored.key);
    related.dedup_by_key(|stored| stored.key);
    Ok(related.iter().map(summary).collect())
}

/// The open task for the same issue, or the record that holds a path which the subject needs.
pub fn contenders(view: &View, project: i64, subject: Option<&Stored>, command: &Command) -> Result<Vec<Summary>> {
    let contender = match (command, subject) {
        (Command::SubmitTask(task), None) => {
            let is_twin = |other: &Stored| {
                !other.item.standing.closed && other.item.category == task.repo && other.kind() == Kind::Task
            };
            let namesakes = task.issue_number.map(|number| view.tasks_for_issue(number)).transpose()?;
            namesakes.into_iter().flatten().find(is_twin)
        }
        (Command::ClaimTask(_) | Command::ClaimReview(_), Some(subject)) if !subject.item.standing.locks.is_empty() => {
            let rival = view.held_paths(project)?.rival(&subject.item.standing.locks, subject.key);
            rival.map(|key| view.item_at(key)).transpose()?.flatten()
        }
        _ => None,
    };
    Ok(contender.iter().map(summary).collect())
}
