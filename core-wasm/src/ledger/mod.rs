//! The project ledger: goals, requests, evidence, decisions, changes and drafts.

mod checks;
mod drafts;
mod evidence;
mod importing;
mod standing;
pub mod vocabulary;
mod writing;

pub use checks::RECORD_RUN;

use crate::change::{Change, Record};
use crate::refusal::{Ruling, invalid};
use crate::types::{Body, Command, Item};

type Entry = Record<crate::types::Entry>;

pub fn create(change: &mut Change, command: Command) -> Ruling<Item> {
    let entry = match command {
        Command::WriteEntry(content) => writing::create(change, content)?,
        Command::ReserveId(prefix) => writing::reserve(change, &prefix.text.unwrap_or_default())?,
        Command::ImportEntry(imported) => importing::create(change, imported)?,
        _ => return Err(invalid("This command needs a record.", "Pass its id.")),
    };
    Ok(entry.into_item(change))
}

pub fn apply(change: &mut Change, mut entry: Entry, command: Command) -> Ruling<Item> {
    match command {
        Command::WriteEntry(content) => writing::update(change, &mut entry, content)?,
        Command::EditDraft(content) => drafts::edit(change, &mut entry, content)?,
        Command::PromoteDraft(_) => drafts::promote(change, &mut entry)?,
        Command::ImportEntry(imported) => importing::replace(change, &mut entry, imported)?,
        Command::Custom(run) if run.name == RECORD_RUN => checks::record_run(change, &mut entry, &run)?,
        Command::Refresh(_) | Command::Renew(_) | Command::Abandon(_) => {
            writing::follow_successor(change, &mut entry);
            evidence::age(change, &mut entry);
        }
        _ => return Err(invalid(format!("{} is a ledger record.", entry.id), "Use the ledger tools on it.")),
    }
    Ok(entry.into_item(change))
}

impl Entry {
    fn kind(&self) -> &str {
        self.category.as_deref().unwrap_or_default()
    }

    fn into_item(self, change: &Change) -> Item {
        let standing = standing::of(change, &self);
        self.seal(standing, Body::Entry)
    }

    fn move_to(&mut self, change: &mut Change, status: &str, event: &str) {
        let label = &change.party().name;
        change.transition(self, "entry", status, event, label);
    }
}
