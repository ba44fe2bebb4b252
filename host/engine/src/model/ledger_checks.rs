//! The keys and the finding by which the host and the policy speak of checks in the ledger.

use super::checks::Outcome;
use super::{Attribute, Custom, Item};
use crate::replies;

/// A run that someone asked the host for.
pub struct Ran {
    pub name: String,
    pub outcome: Outcome,
    pub tree: String,
    /// The commit that the tree is, or is a change to.
    pub commit: String,
}

impl Ran {
    pub fn finding(&self) -> Custom {
        let Self { name, outcome, tree, commit } = self;
        let arguments = [("name", name.as_str()), ("outcome", outcome.name()), ("tree", tree), ("commit", commit)];
        let arguments = arguments.map(|(key, value)| Attribute { key: key.into(), value: value.into() });
        Custom { name: "ran".into(), arguments: arguments.into() }
    }
}

replies! {
    /// A pass of a check, which evidence rests on.
    struct Pass {
        name: String,
        /// None if it is from a run that someone asked for.
        review_id?: Option<String>,
    }
}

impl Item {
    /// Whether one of a goal's criteria names this check.
    pub fn wants_check(&self, name: &str) -> bool {
        self.attributes.iter().any(|attribute| attribute.key.strip_prefix("wants:") == Some(name))
    }

    /// Evidence with none is only its author's word.
    pub fn passes(&self) -> Vec<Pass> {
        let pass = |Attribute { key, value }: &Attribute| {
            let review_id = Some(value.clone()).filter(|by| by != "run");
            Some(Pass { name: key.strip_prefix("passed:")?.into(), review_id })
        };
        self.attributes.iter().filter_map(pass).collect()
    }
}
