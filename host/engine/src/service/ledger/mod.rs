//! The project ledger: goals, evidence, decisions and drafts.

pub mod files;
mod reading;
mod writing;

pub use reading::*;
pub use writing::*;
