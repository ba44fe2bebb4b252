//! Creating a task.

use super::{PENDING, phases};
use crate::change::Change;
use crate::index::distinct;
use crate::refusal::{Ruling, filled, invalid, preview, refuse};
use crate::types::{self, Item, SubmitTask};

pub const PRIORITIES: [&str; 4] = ["critical", "high", "normal", "low"];

fn priority(given: Option<&str>) -> Ruling<&'static str> {
    let spelled = given.unwrap_or("normal").trim().to_ascii_lowercase();
    let index = match spelled.trim_start_matches('p') {
        "critical" | "urgent" | "0" => 0,
        "high" | "1" => 1,
        "normal" | "medium" | "2" => 2,
        "low" | "3" | "4" => 3,
        _ => {
            return Err(invalid(
                format!("Invalid priority \"{}\".", preview(&spelled)),
                "Use critical, high, normal or low.",
            ));
        }
    };
    Ok(PRIORITIES[index])
}

/// The path that a file, a directory or a pattern locks. A pattern locks the directory above its
/// first wildcard, which may be more than it needs but is never less.
pub fn lock(file: &str) -> String {
    let parts = file.trim().split(['/', '\\']).filter(|part| !part.is_empty() && *part != ".");
    parts.take_while(|part| !part.contains(['*', '?', '{'])).collect::<Vec<_>>().join("/")
}

pub fn submit(change: &mut Change, given: SubmitTask) -> Ruling<Item> {
    let description = filled(Some(given.description))
        .ok_or_else(|| invalid("The description is empty.", "Say what is to be done."))?;
    if let Some(twin) = change.snapshot.contenders.first() {
        let message = format!("This issue has a task already: {}.", twin.id);
        return Err(refuse("duplicate_task", message, "Follow it with get_status, or cancel it first."));
    }
    let is_outside = |file: &&String| file.starts_with(['/', '\\']) || file.split(['/', '\\']).any(|part| part == "..");
    if let Some(file) = given.files.iter().find(is_outside) {
        return Err(invalid(
            format!("\"{}\" is not inside the repository.", preview(file)),
            "Give files from the repository's root.",
        ));
    }
    // A dependency must exist before the task that needs it, so no cycle can ever form.
    let depends_on: Vec<_> = distinct(&given.depends_on).cloned().collect();
    for id in &depends_on {
        if change.related(id).is_none_or(|dependency| dependency.kind != "task") {
            let hint = "Submit a task before those that depend on it, and pass its task_id.";
            return Err(refuse("not_found", format!("Dependency not found: \"{}\".", preview(id)), hint));
        }
    }
    let phased = given.phased.unwrap_or(change.settings.task_phased);
    let body = types::Task {
        description,
        issue_number: given.issue_number,
        branch: given.branch,
        priority: priority(given.priority.as_deref())?.into(),
        depends_on,
        files: given.files,
        phased,
        phase: phases::first(change.settings, phased).into(),
        submitter: change.party().clone(),
        workers: vec![],
        claimed_at: 0,
        lost_claims: 0,
        rejections: 0,
        rejections_forgiven: 0,
        questions: vec![],
        questions_asked: 0,
        approved_reviews: vec![],
        outcome: None,
        commit: None,
        landed: false,
    };
    let mut task = change.new_record(PENDING, body)?;
    task.category = given.repo;
    change.event(&task, "task_submitted", &change.party().name).new_status = Some(PENDING.into());
    Ok(task.into_item(change))
}
