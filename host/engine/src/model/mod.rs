//! The contract's types, and ways to read them.
//!
//! They are the guests' ABI and the store's format, so a released one never changes.

pub mod checks;
pub mod diff;
pub mod ledger_checks;
pub mod ledger_file;
mod line;
pub mod reading;
mod record;
mod set_up;
mod spans;

pub use bindings::docket::policy::commands::Command;
pub use bindings::docket::policy::types::*;
pub use bindings::exports::docket::policy::needs::{Issue, Lookups};
pub use line::Line;
pub use record::{HUMAN, Kind, THE_HUMAN, tidy_id};
pub use set_up::SetUp;
pub use spans::Spans;

#[allow(unsafe_code)]
pub(crate) mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "whole-policy",
        additional_derives: [serde::Serialize, serde::Deserialize, PartialEq],
    });
}

/// The contract's files, by name.
pub const WIT: [(&str, &str); 5] = [
    ("types.wit", include_str!("../../../../wit/types.wit")),
    ("commands.wit", include_str!("../../../../wit/commands.wit")),
    ("policy.wit", include_str!("../../../../wit/policy.wit")),
    ("optional.wit", include_str!("../../../../wit/optional.wit")),
    ("rule.wit", include_str!("../../../../wit/rule.wit")),
];
