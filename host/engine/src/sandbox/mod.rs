//! Running policies and rules. None has a capability, and each call into the user's gets a fresh instance.

mod added_lines;
mod components;
mod engine;
pub(crate) mod growth;
mod limits;
mod linked;
mod policy;
mod resident;
mod rule;
mod transcript;
mod wasi;

pub use components::{Components, NOT_LOADED, Source, built_in_bytes};
pub use limits::failed;
pub use policy::{Meaning, Policy};
pub use rule::{Rule, RuleChange};
pub use transcript::Transcript;
