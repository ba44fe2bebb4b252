//! The user's repository: making and trying diffs, the runner's branches, and the commit gate.

pub(crate) mod blame;
pub(crate) mod branches;
mod capture;
pub mod gate;
pub(crate) mod generated;
mod git;
pub mod hooks;
mod scratch;
pub mod secrets;
pub(crate) mod trees;
mod trial;
pub(crate) mod workspace;

pub(crate) use capture::{Captured, OUTSIDE_PATHS, capture};
pub use git::Git;
pub(crate) use git::INHERITED;
pub(crate) use trial::{Tried, keep_base, try_against_base, try_in_tree};

/// Before the id of a generated blob, it says that init took that file away.
pub const DELETED: char = '-';
