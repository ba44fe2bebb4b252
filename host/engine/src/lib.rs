//! Docket as a library. It gathers facts, asks the policy component, and stores what that decides.
//!
//! Open a [`service::Docket`], make a [`service::Call`] for a caller, and pass that to the functions in
//! [`service`]. `examples/review.rs` runs one review this way. The interface may change between releases.
//!
//! Each module imports only those that are declared before it.

pub mod base;

pub mod model;

pub mod sandbox;
mod store;

pub mod repo;
mod write;

pub mod service;

// `replies!` names this crate in a string, which must mean the same here as outside.
extern crate self as docket_engine;
