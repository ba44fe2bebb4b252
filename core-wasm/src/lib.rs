//! Docket's rules. Every function here is pure: time, ids and the caller arrive as arguments.

mod access;
mod change;
mod claim;
mod classify;
mod diff;
mod findings;
mod index;
mod ledger;
mod needs;
mod pattern;
mod refusal;
mod review;
mod settings;
mod task;
mod wrapping;

#[allow(unsafe_code, clippy::too_many_arguments)]
pub mod bindings {
    macro_rules! generate {
        ($($derive:path),*) => {
            wit_bindgen::generate!({
                path: "../wit",
                world: "whole-policy",
                additional_derives: [$($derive),*],
                pub_export_macro: true,
                default_bindings_module: "docket_core::bindings",
            });
        };
    }

    #[cfg(not(feature = "serde"))]
    generate!(PartialEq);
    #[cfg(feature = "serde")]
    generate!(PartialEq, serde::Serialize, serde::Deserialize);
}

/// The contract's types.
pub mod types {
    pub use crate::bindings::docket::policy::commands::Command;
    pub use crate::bindings::docket::policy::types::*;
    pub use crate::bindings::exports::docket::policy::needs::{Issue, Lookups};
}

pub use access::actions;
use change::{Change, Record};
pub use classify::classify;
pub use diff::inspect as inspect_diff;
pub use findings::respond;
pub use needs::needs;
use settings::Settings;
pub use settings::check as check_settings;
use types::{Body, Command, Context, Decision, Refusal, Snapshot};
pub use wrapping::Policy;

/// The default policy's answer to one command.
pub fn decide(context: &Context, mut snapshot: Snapshot, command: Command) -> Result<Decision, Refusal> {
    let (settings, subject) = (Settings::read(&context.settings)?, snapshot.subject.take());
    access::check(&context.actor, &command, &settings)?;
    let mut change = Change::new(context, &settings, &snapshot);
    let is_upkeep = matches!(command, Command::Refresh(_) | Command::Renew(_))
        || matches!(&command, Command::Custom(custom) if custom.name == review::RECORD_CHECK);
    let before = subject.as_ref().filter(|_| is_upkeep).cloned();
    let item = match (subject.map(Record::open), command) {
        (None, Command::Propose(proposal)) => review::create(&mut change, proposal)?,
        (None, Command::SubmitTask(task)) => task::submit(&mut change, task)?,
        (None, command) => ledger::create(&mut change, command)?,
        (Some((head, Body::Entry(body))), command) => ledger::apply(&mut change, head.with(body), command)?,
        (Some((head, Body::Review(body))), command) => review::apply(&mut change, head.with(body), command)?,
        (Some((head, Body::Task(body))), command) => task::apply(&mut change, head.with(body), command)?,
    };
    // A closed review never changes, not even in what today's settings would ask of it.
    let is_unchanged =
        |before: &types::Item| *before == item || (before.standing.closed && matches!(before.body, Body::Review(_)));
    let is_unchanged = before.as_ref().is_some_and(is_unchanged);
    Ok(change.finish((!is_unchanged).then_some(item)))
}

#[cfg(all(target_family = "wasm", feature = "component"))]
#[allow(unsafe_code)]
mod component {
    use crate::bindings;

    struct DefaultPolicy;

    impl crate::Policy for DefaultPolicy {}

    bindings::export!(DefaultPolicy with_types_in bindings);
}
