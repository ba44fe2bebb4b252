//! The human's command that installs what a tree needs.

use std::path::Path;

use super::listing::Listing;
use crate::base::process::{Confinement, Job};
use crate::base::{digest, limits};
use crate::model::SetUp;

/// Set-up is due in a tree whenever this changes.
pub fn stamp(SetUp { command, is_sandboxed, set_at, .. }: &SetUp, listing: &Listing) -> String {
    digest::hex(format!("{command:?} {is_sandboxed} {set_at} {}", listing.dependencies))
}

pub fn job(set_up: &SetUp, tree: &Path, confinement: Confinement) -> Job {
    let confinement = set_up.is_sandboxed.then_some(Confinement { network: true, package_caches: true, ..confinement });
    Job {
        command: set_up.command.clone(),
        directory: tree.into(),
        timeout: limits::SET_UP_WAIT,
        environment: set_up.environment.clone(),
        confinement,
    }
}
