//! One module for each section. A part of a page marked `data-live` is kept up to date in place.

pub mod agents;
pub mod ledger;
pub mod needs_you;
pub mod policy;
pub mod review;
pub mod reviews;
pub mod stats;
pub mod tasks;

type Page = Result<axum::response::Html<String>, super::layout::Problem>;
