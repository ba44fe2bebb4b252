//! Records that come from files.

use super::vocabulary::{self, COMPLETE, OPEN};
use super::{Entry, checks, evidence};
use crate::change::Change;
use crate::refusal::{Ruling, invalid, preview, refuse};
use crate::types::{self, Imported};

fn read(change: &Change, Imported { id, status, mut entry, .. }: Imported) -> Ruling<(&'static str, types::Entry)> {
    if vocabulary::prefix_of(&id).is_none() {
        return Err(invalid(
            format!("\"{}\" is not a ledger id.", preview(&id)),
            "Ids are like REQ-052 or IMP-TASK-017.",
        ));
    }
    let status = vocabulary::status(status.as_deref().unwrap_or(OPEN))
        .map_err(|refusal| invalid(format!("{id}: {}", refusal.message), refusal.hint))?;
    // Nobody here holds it, and it was not written in the future.
    (entry.owner, entry.written_at) =
        (String::new(), Some(entry.written_at).filter(|at| (1..change.now()).contains(at)).unwrap_or(change.now()));
    Ok((status, entry))
}

pub fn create(change: &mut Change, imported: Imported) -> Ruling<Entry> {
    let (id, kind) = (imported.id.clone(), imported.kind.clone());
    let (status, body) = read(change, imported)?;
    let mut entry = change.new_record(status, body)?;
    (entry.id, entry.category) = (id, Some(kind));
    checks::note_wanted(&mut entry, &[]);
    change.event(&entry, "entry_imported", &change.party().name).new_status = Some(status.into());
    Ok(entry)
}

/// No file completes a goal that waits for a check here.
fn require_checks(change: &Change, goal: &Entry) -> Ruling {
    let Some(name) = evidence::judge(change, goal).into_iter().find_map(|judged| judged.lacks_check) else {
        return Ok(());
    };
    Err(refuse(
        "check_required",
        format!("A file says that {} is complete, but the check \"{name}\" has not shown that here.", goal.id),
        format!("Nothing was imported. Run `docket check run {name}`, and import again once it passes."),
    ))
}

pub fn replace(change: &mut Change, entry: &mut Entry, imported: Imported) -> Ruling {
    let (lookalikes, was_complete) = (checks::lookalikes(entry), entry.status == COMPLETE);
    entry.category = Some(imported.kind.clone());
    let (status, mut body) = read(change, imported)?;
    if body.origin == entry.body.origin {
        body.written_at = entry.body.written_at;
    }
    entry.body = body;
    checks::note_wanted(entry, &lookalikes);
    checks::forget_passes(entry);
    if status == COMPLETE && !was_complete {
        require_checks(change, entry)?;
    }
    entry.move_to(change, status, "entry_imported");
    Ok(())
}
