//! Running policies and rules. None has a capability, and each call into the user's gets a fresh instance.

mod added_lines;
mod engine;
mod library;
mod resident;
mod rule;
mod sandbox;
mod transcript;
mod wasi;

pub use library::{Library, built_in_bytes};
pub use rule::{Rule, RuleChange};
pub use transcript::Transcript;

use std::sync::Arc;

use serde::Serialize;
use wasmtime::component::{ComponentNamedList, Lift, Lower};

use crate::failure::{Failure, POLICY_FAILED, Result, STORE_CORRUPT};
use crate::limits;
use resident::Resident;
use sandbox::{Guest, Sandbox, World};
use types::{Attribute, Body, Command, Context, Decision, Inspection, Item, Refusal, Setting, Snapshot};

#[allow(unsafe_code)]
mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "policy",
        additional_derives: [serde::Serialize, serde::Deserialize, PartialEq],
    });
}

pub mod types {
    pub use super::bindings::docket::policy::commands::Command;
    pub use super::bindings::docket::policy::types::*;
}

/// The contract's files, by name.
pub const WIT: [(&str, &str); 4] = [
    ("types.wit", include_str!("../../../wit/types.wit")),
    ("commands.wit", include_str!("../../../wit/commands.wit")),
    ("policy.wit", include_str!("../../../wit/policy.wit")),
    ("rule.wit", include_str!("../../../wit/rule.wit")),
];

const POLICY_WORLD: World = World {
    name: "policy",
    exports: &["decide", "inspect-diff", "check-settings", "actions", "classify"],
    check_types: |linked, store| bindings::PolicyPre::new(linked.clone())?.instantiate(store).map(drop),
};

pub fn failed(cause: impl std::fmt::Display) -> Failure {
    Failure::new(
        POLICY_FAILED,
        format!("The policy failed, and nothing was written: {cause}."),
        "Tell the human. `docket policy reset` returns to the built-in policy, with no rules.",
    )
}

/// A guest's refusal as the host passes it on. The error says why it cannot be.
fn vetted(mut refusal: Refusal) -> Result<Refusal, String> {
    // The store would believe it, and stop every write.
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

fn refused(refusal: Refusal) -> Failure {
    vetted(refusal).map_or_else(failed, Failure::from)
}

/// How many files a record lists, since each is work for whoever reads the record.
fn breadth(item: &Item) -> usize {
    let Body::Review(review) = &item.body else { return 0 };
    review
        .revision
        .patch
        .iter()
        .chain(review.counter_patch.as_ref().map(|counter| &counter.patch))
        .map(|patch| patch.files.len())
        .sum()
}

/// The files and related records that a decision has to go through.
fn entries_in(snapshot: &Snapshot, command: &Command) -> usize {
    let incoming = match command {
        Command::Propose(proposal) => proposal.patch.as_ref(),
        Command::Judge(judgement) => judgement.counter_patch.as_ref(),
        _ => None,
    };
    snapshot.related.len()
        + snapshot.subject.as_ref().map_or(0, breadth)
        + incoming.map_or(0, |patch| patch.files.len())
}

fn fuel_for(entries: usize) -> u64 {
    limits::DECISION_FUEL + limits::FUEL_PER_ENTRY * entries as u64
}

/// A compiled and linked policy.
#[derive(Clone)]
pub struct Policy {
    sandbox: Sandbox,
    /// Only the built-in policy has one.
    resident: Option<Arc<Resident>>,
    transcript: Option<Arc<Transcript>>,
}

impl Policy {
    pub fn hash(&self) -> &str {
        &self.sandbox.hash
    }

    fn call<Arguments, T>(&self, export: &str, fuel: u64, arguments: Arguments) -> Result<T>
    where
        Arguments: ComponentNamedList + Lower + Serialize + Copy,
        T: Serialize,
        (T,): ComponentNamedList + Lift,
    {
        self.noted(export, arguments, self.sandbox.call(Guest::default(), export, fuel, arguments))
    }

    fn noted<T: Serialize>(&self, export: &str, arguments: impl Serialize, result: Result<T, String>) -> Result<T> {
        let result = result.map_err(failed)?;
        if let Some(transcript) = &self.transcript {
            transcript.note(export, &arguments, &result);
        }
        Ok(result)
    }

    pub fn decide(&self, context: &Context, snapshot: &Snapshot, command: &Command) -> Result<Decision> {
        let (fuel, arguments) = (fuel_for(entries_in(snapshot, command)), (context, snapshot, command));
        let decided = match self.resident.as_ref().and_then(|resident| resident.decide(&self.sandbox, fuel, arguments))
        {
            Some(decided) => self.noted("decide", arguments, decided),
            None => self.call("decide", fuel, arguments),
        };
        decided?.map_err(refused)
    }

    pub fn inspect_diff(&self, diff: &[u8], lenient: bool) -> Result<Inspection> {
        let fuel = limits::DECISION_FUEL + limits::FUEL_PER_DIFF_BYTE * diff.len() as u64;
        self.call::<_, Result<_, Refusal>>("inspect-diff", fuel, (diff, lenient))?.map_err(refused)
    }

    pub fn check_settings(&self, settings: &[Attribute]) -> Result<Vec<Setting>> {
        self.call::<_, Result<_, Refusal>>("check-settings", limits::DECISION_FUEL, (settings,))?.map_err(refused)
    }

    pub fn actions(&self, settings: &[Attribute], role: &str) -> Result<Vec<String>> {
        self.call("actions", limits::DECISION_FUEL, (settings, role))
    }

    pub fn classify(&self, settings: &[Attribute], topic: &str, values: &[String]) -> Result<Vec<String>> {
        let answers: Vec<String> = self.call("classify", fuel_for(values.len()), (settings, topic, values))?;
        if answers.len() == values.len() { Ok(answers) } else { Err(failed("it gave the wrong number of answers")) }
    }
}
