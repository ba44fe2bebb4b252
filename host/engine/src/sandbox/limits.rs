//! What a guest may spend, and what it may say.

use serde::Serialize;

use crate::base::failure::{Failure, POLICY_FAILED, STORE_CORRUPT};
use crate::base::limits;
use crate::model::{Attribute, Item, Refusal};

pub fn failed(cause: impl std::fmt::Display) -> Failure {
    Failure::new(
        POLICY_FAILED,
        format!("The policy failed, and nothing was written: {cause}."),
        "Tell the human. `docket policy reset` returns to the built-in policy, with no rules.",
    )
}

/// A guest's refusal as the host passes it on. The error says why it cannot be.
pub fn vetted(mut refusal: Refusal) -> Result<Refusal, String> {
    // Whoever read it might restore a backup over a sound store.
    if refusal.code == STORE_CORRUPT {
        return Err(format!("it refused with the code {STORE_CORRUPT}, which is the host's"));
    }
    for text in [&mut refusal.code, &mut refusal.message, &mut refusal.hint] {
        if text.len() > limits::GUEST_REFUSAL_BYTES {
            *text = format!("{} (cut short)", &text[..text.floor_char_boundary(limits::GUEST_REFUSAL_BYTES)]);
        }
    }
    Ok(refusal)
}

/// How many files a record lists, since each is work for whoever reads the record.
pub fn breadth(item: &Item) -> usize {
    item.patches().map(|patch| patch.files.len()).sum()
}

/// How many bytes a value takes in the store.
pub fn size_of(value: &impl Serialize) -> usize {
    postcard::experimental::serialized_size(value).expect("lists know their length")
}

/// What one call may spend. It follows what the call is handed.
#[derive(Clone, Copy)]
pub struct Budget {
    pub fuel: u64,
    pub handed_bytes: usize,
}

impl Budget {
    pub fn for_bytes(handed_bytes: usize) -> Self {
        Self { fuel: limits::DECISION_FUEL + limits::FUEL_PER_BYTE * handed_bytes as u64, handed_bytes }
    }

    pub fn of(arguments: &impl Serialize) -> Self {
        Self::for_bytes(size_of(arguments))
    }

    /// For a call that goes through this many files, records or values.
    pub fn with_entries(self, entries: usize) -> Self {
        Self { fuel: self.fuel + limits::FUEL_PER_ENTRY * entries as u64, ..self }
    }

    /// For a call that reads the settings, and may match each of `paths` against each pattern in them.
    pub fn with_settings<'p>(self, settings: &[Attribute], paths: impl IntoIterator<Item = &'p String>) -> Self {
        let settings: u64 = settings.iter().map(|setting| setting.value.len() as u64).sum();
        let paths: u64 = paths.into_iter().map(|path| path.len() as u64 + 1).sum();
        let more = settings * (limits::FUEL_PER_SETTING_BYTE + limits::FUEL_PER_MATCHED_BYTE * paths);
        Self { fuel: self.fuel + more, ..self }
    }

    pub fn memory(self) -> usize {
        self.grown(limits::GUEST_MEMORY_BYTES)
    }

    pub fn output(self) -> usize {
        self.grown(limits::GUEST_OUTPUT_BYTES)
    }

    fn grown(self, least: usize) -> usize {
        let more = self.handed_bytes.saturating_mul(limits::GUEST_ROOM_PER_BYTE);
        least.saturating_add(more).min(limits::GUEST_MEMORY_BYTES_AT_MOST)
    }
}
