//! The project ledger: goals, evidence, decisions and drafts.

pub mod files;
mod reading;
mod runs;
mod writing;

pub use reading::*;
pub(super) use runs::record_run;
pub use writing::*;
