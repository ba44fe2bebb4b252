//! What holds whatever a policy returns.

use crate::base::failure::Result;
use crate::model::{Decision, Item, Kind};
use crate::sandbox::failed;
use crate::store::Input;

/// Refuses a decision that reaches past its snapshot, and stamps versions and times on the rest.
pub fn enforce(input: &Input, mut decision: Decision) -> Result<Decision> {
    let Decision { items, events, messages, .. } = &mut decision;
    let now = input.context.now;
    let mut written: Vec<&str> = vec![];
    for item in items.iter_mut() {
        let is_news = events.iter().any(|event| event.item == item.id);
        match input.snapshot.subject.as_ref().filter(|old| old.id == item.id) {
            Some(old) if Kind::of(old) != Kind::of(item) => return Err(failed("it changed a record's kind")),
            Some(old) if is_news => stamp(item, old.version + 1, old.created_at, now.max(old.updated_at)),
            Some(old) => stamp(item, old.version, old.created_at, old.updated_at),
            None if input.context.new_ids.contains(&item.id) => stamp(item, 1, now, now),
            None => return Err(failed("it wrote a record that it was not given")),
        }
        if written.contains(&item.id.as_str()) {
            return Err(failed("it wrote one record twice"));
        }
        written.push(&item.id);
    }
    let mut named = events.iter().map(|event| &event.item).chain(messages.iter().map(|message| &message.item));
    if named.any(|id| !written.contains(&id.as_str())) {
        return Err(failed("it added history to a record that it did not write"));
    }
    Ok(decision)
}

fn stamp(item: &mut Item, version: u32, created_at: u64, updated_at: u64) {
    (item.version, item.created_at, item.updated_at) = (version, created_at, updated_at);
}
