//! Creating and changing canonical records.

use super::vocabulary::{self, COMPLETE, DECISION, DRAFT, EVIDENCE, GOAL, OPEN, PROMOTED, RESERVED, SUPERSEDED};
use super::{Entry, checks, drafts, evidence};
use crate::change::Change;
use crate::index::{Index, distinct};
use crate::refusal::{Ruling, filled, invalid, preview, refuse};
use crate::types::{self, Content, Criterion, Summary};

pub fn blank(change: &Change, title: String) -> types::Entry {
    types::Entry {
        title,
        description: None,
        criteria: vec![],
        links: vec![],
        goal: None,
        supports: vec![],
        cited_revisions: vec![],
        supersedes: None,
        assignee: None,
        becomes: None,
        submitted: false,
        promoted_to: None,
        note: None,
        fields: vec![],
        author: change.party().name.clone(),
        owner: change.party().id.clone(),
        written_at: change.now(),
        origin: change.context.new_ids.first().cloned().unwrap_or_default(),
        source: None,
    }
}

/// Starts a record with the next id of a prefix.
pub fn begin(change: &mut Change, prefix: &str, kind: &str, status: &str, body: types::Entry) -> Ruling<Entry> {
    let allowed = &change.settings.ledger_prefixes;
    let id = change
        .context
        .new_ids
        .iter()
        .find(|id| vocabulary::prefix_of(id) == Some(prefix) && allowed.iter().any(|known| known == prefix));
    let id = id.ok_or_else(|| {
        refuse(
            "unknown_prefix",
            format!("\"{}\" is not one of this project's prefixes.", preview(prefix)),
            format!("They are {}. The human can change ledger.prefixes.", allowed.join(", ")),
        )
    })?;
    let mut entry = change.new_record(status, body)?;
    (entry.id, entry.category) = (id.clone(), Some(kind.into()));
    change.event(&entry, "entry_created", &change.party().name).new_status = Some(status.into());
    Ok(entry)
}

pub fn reserve(change: &mut Change, prefix: &str) -> Ruling<Entry> {
    begin(change, prefix, RESERVED, COMPLETE, blank(change, "Reserved for a document outside the ledger".into()))
}

fn existing<'c>(change: &Change<'c>, id: &str) -> Ruling<&'c Summary> {
    change.related(id).ok_or_else(|| {
        refuse(
            "not_found",
            format!("Record not found: \"{}\".", preview(id)),
            "Link only to this project's records, tasks and reviews; find_records searches them.",
        )
    })
}

fn of_kind(change: &Change, id: Option<String>, kind: &str) -> Ruling<Option<String>> {
    match id {
        Some(id) if existing(change, &id)?.shown("kind") != Some(kind) => {
            Err(invalid(format!("{id} is not a {kind}."), format!("find_records with type {kind} lists them.")))
        }
        id => Ok(id),
    }
}

/// A criterion keeps its age for as long as its words, and the goal's, stay the same.
fn set_criteria(body: &mut types::Entry, texts: Vec<String>, now: u64) {
    let old = Index::of(body.criteria.iter().map(|old| &old.text));
    let age = |text: &str| old.position(text).map_or(now, |at| body.criteria[at].changed_at);
    body.criteria = texts
        .into_iter()
        .filter_map(|text| filled(Some(text)))
        .map(|text| Criterion { changed_at: age(&text), text })
        .collect();
}

/// Applies the parts of `content` that any writer of a record may change.
pub fn edit(change: &Change, body: &mut types::Entry, content: &mut Content) -> Ruling {
    let before = (body.title.clone(), body.description.clone());
    body.title = filled(content.title.take()).unwrap_or(before.0.clone());
    body.description = content.description.take().or(before.1.clone());
    if !content.criteria.is_empty() {
        set_criteria(body, std::mem::take(&mut content.criteria), change.now());
    }
    if (&body.title, &body.description) != (&before.0, &before.1) {
        body.criteria.iter_mut().for_each(|criterion| criterion.changed_at = change.now());
    }
    let unlinked = Index::of(&content.unlink);
    body.links.retain(|link| !unlinked.has(link));
    for reference in [&mut body.goal, &mut body.supersedes] {
        reference.take_if(|id| unlinked.has(id) && change.related(id).is_none());
    }
    if !content.links.is_empty() {
        let linked = Index::of(&body.links);
        let new = distinct(&content.links).filter(|link| !linked.has(link));
        let new = new.map(|link| Ok(existing(change, link)?.id.clone())).collect::<Ruling<Vec<_>>>()?;
        body.links.extend(new);
    }
    body.goal = of_kind(change, content.goal.take(), GOAL)?.or(body.goal.take());
    body.supersedes = of_kind(change, content.supersedes.take(), DECISION)?.or(body.supersedes.take());
    if let Some(kind) = content.becomes.take() {
        vocabulary::kind(if kind == DRAFT { "" } else { &kind })?;
        body.becomes = Some(kind);
    }
    Ok(())
}

pub fn create(change: &mut Change, mut content: Content) -> Ruling<Entry> {
    let kind = content.kind.take().unwrap_or_default();
    let (prefix, status) = vocabulary::kind(&kind)?;
    let mut body = blank(change, String::new());
    edit(change, &mut body, &mut content)?;
    if body.title.is_empty() {
        return Err(invalid("A record needs a title.", "Pass title: one line."));
    }
    match kind.as_str() {
        GOAL => evidence::require_criteria(&body)?,
        EVIDENCE => evidence::bind(change, &mut body)?,
        DECISION => check_succession(change, &body)?,
        DRAFT => {
            body.assignee = Some(filled(content.assignee).ok_or_else(|| {
                invalid("A draft needs an assignee.", "Pass the worker's name or id, as its status shows.")
            })?);
            evidence::date_draft(change, &mut body);
        }
        _ => {}
    }
    let mut entry = begin(change, prefix, &kind, status, body)?;
    checks::note_wanted(&mut entry, &[]);
    if kind == EVIDENCE {
        checks::vouch(change, &mut entry)?;
    }
    Ok(entry)
}

fn check_succession(change: &Change, body: &types::Entry) -> Ruling {
    match body.supersedes.as_ref().and_then(|id| change.related(id)).filter(|old| old.status == SUPERSEDED) {
        Some(old) => Err(refuse(
            "invalid_transition",
            format!("{} has been superseded already.", old.id),
            "get_record shows by which decision. Supersede that one.",
        )),
        None => Ok(()),
    }
}

pub fn follow_successor(change: &mut Change, entry: &mut Entry) {
    if entry.status != SUPERSEDED
        && change.snapshot.related.iter().any(|other| other.shown("supersedes") == Some(&entry.id))
    {
        entry.move_to(change, SUPERSEDED, "entry_superseded");
    }
}

pub fn update(change: &mut Change, entry: &mut Entry, mut content: Content) -> Ruling {
    let is_history = vocabulary::kind(entry.kind()).is_ok_and(|(_, first)| first != OPEN)
        || entry.kind() == RESERVED
        || drafts::is_promoted(change, entry);
    let target = content.status.as_deref().map(vocabulary::status).transpose()?;
    let rewords = content.title.is_some() || content.description.is_some() || !content.criteria.is_empty();
    let assignee = filled(content.assignee.take());
    if assignee.is_some() && entry.kind() != DRAFT {
        return Err(invalid(format!("{} is not a draft.", entry.id), "Leave out draft_id to assign a new one."));
    }
    if is_history && (rewords || target.is_some() || assignee.is_some()) {
        return Err(refuse(
            "invalid_transition",
            format!("{} is a record of what happened, and only its links change.", entry.id),
            "Record a new one.",
        ));
    }
    if target.is_some_and(|status| [SUPERSEDED, PROMOTED].contains(&status)) {
        return Err(invalid(
            "That status is not set by hand.",
            "Use record_decision with supersedes, or promote_draft.",
        ));
    }
    if entry.status == COMPLETE && rewords && target.is_none_or(vocabulary::is_closed) {
        return Err(refuse(
            "invalid_transition",
            format!("{} is complete.", entry.id),
            "Pass the status open as well, to reopen it.",
        ));
    }
    // A goal's evidence links to it already, and unlinking must not part them.
    content.links.retain(|id| change.related(id).is_none_or(|linked| linked.shown("goal") != Some(&entry.id)));
    let lookalikes = checks::lookalikes(entry);
    edit(change, &mut entry.body, &mut content)?;
    checks::note_wanted(entry, &lookalikes);
    if entry.kind() == GOAL && rewords {
        evidence::require_criteria(&entry.body)?;
    }
    if assignee.is_some() {
        (entry.body.assignee, entry.body.submitted) = (assignee, false);
    }
    entry.body.note = filled(content.note).or(entry.body.note.take());
    entry.body.owner.clone_from(&change.party().id);
    match target.filter(|status| *status != entry.status) {
        Some(status) => {
            if status == COMPLETE {
                evidence::require(change, entry)?;
            }
            entry.body.promoted_to = None;
            entry.move_to(change, status, "entry_updated");
        }
        None => drop(change.event(entry, "entry_updated", &change.party().name)),
    }
    Ok(())
}
