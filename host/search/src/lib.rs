//! Code search. Each worktree of a project has an index in Docket's home, which keeps itself fresh.

mod chunks;
mod definitions;
mod documents;
mod index;
mod job;
mod lines;
mod place;
mod rank;
mod service;
mod tree;
mod walk;
mod watch;
mod words;

pub use service::*;
