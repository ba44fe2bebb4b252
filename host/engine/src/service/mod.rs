//! What Docket does, as typed functions. MCP, the command line and the dashboard all call these.
//!
//! Each takes a [`Call`], which fixes who is calling and which projects they can see.

pub mod broker;
mod call;
pub mod checks;
mod claiming;
mod committed;
pub mod custom;
pub mod directories;
mod docket;
pub mod fitting;
pub mod gate;
pub mod gate_state;
pub mod identity;
pub mod inbox;
mod inputs;
pub mod landing;
pub mod ledger;
mod next_steps;
pub mod open_work;
pub mod overview;
mod own_tree;
mod pages;
pub mod projects;
pub mod prompts;
mod records;
pub mod recovery;
pub mod request_budget;
pub mod reviews;
pub mod rules;
pub mod runner;
pub mod set_up;
pub mod sign_in;
pub mod status;
pub mod tasks;
mod tidying;
pub mod tokens;
pub mod upkeep;
mod waiters;
mod waiting;
pub mod why;

pub use call::{Call, Request};
pub use claiming::Claim;
pub use docket::{Docket, Options};
pub use inputs::{Diff, KeyCursor, Limit, Timeout};
pub use records::Headline;
pub use waiting::Follow;

pub use crate::store::{Agent, Logged, NamedRule, Posted, Project, RuleSet, Stage, Stored, Token};
pub use crate::write::{LeftOut, Remarks};
