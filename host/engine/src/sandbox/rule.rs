//! A rule: one veto on top of the policy.

use std::sync::Arc;

pub use bindings::Change as RuleChange;
pub use bindings::docket::policy::diff::Line;

use super::added_lines::JudgedDiff;
use super::limits::{Budget, breadth, vetted};
use super::linked::{Guest, Linked, World};
use crate::model::{Item, Patch, Refusal};

#[allow(unsafe_code)]
mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "rule",
        with: { "docket:policy/types": crate::model::bindings::docket::policy::types },
    });
}

pub const RULE_WORLD: World = World {
    name: "rule",
    exports: &["check"],
    check_types: |linked, store| bindings::RulePre::new(linked.clone())?.instantiate(store).map(drop),
};

/// A compiled and linked rule.
#[derive(Clone)]
pub struct Rule(pub(super) Linked);

impl Rule {
    pub fn hash(&self) -> &str {
        &self.0.hash
    }

    pub fn reads_diffs(&self) -> bool {
        self.0.reads_diff
    }

    /// The patch whose bytes `check` needs for this record.
    pub fn reads<'i>(&self, item: &'i Item) -> Option<&'i Patch> {
        item.patch().filter(|_| self.0.reads_diff)
    }

    /// The error says why the rule did not finish.
    pub fn check(&self, change: &RuleChange, diff: Option<Arc<Vec<u8>>>) -> Result<Option<Refusal>, String> {
        let budget = Budget::of(&(&change.before, &change.after)).with_entries(2 * breadth(&change.after));
        let diff =
            diff.zip(self.reads(&change.after)).map(|(bytes, patch)| JudgedDiff::new(bytes, &patch.files, budget.fuel));
        let veto: Option<Refusal> = self.0.call(Guest { diff, ..Guest::default() }, "check", budget, (change,))?;
        veto.map(vetted).transpose()
    }
}
