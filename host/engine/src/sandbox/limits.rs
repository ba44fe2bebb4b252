//! What a guest may spend, and what it may say.

use crate::base::failure::{Failure, POLICY_FAILED, STORE_CORRUPT};
use crate::base::limits;
use crate::model::{Item, Refusal};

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

/// The fuel for a call that goes through this many files, records or values.
pub fn fuel_for(entries: usize) -> u64 {
    limits::DECISION_FUEL + limits::FUEL_PER_ENTRY * entries as u64
}
