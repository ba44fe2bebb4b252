//! Proposing, reading and deciding reviews.

mod authoring;
mod history;
mod incoming;
mod interdiff;
mod listing;
mod parts;
mod reading;
mod reviewing;

pub use authoring::*;
pub use history::*;
pub(super) use interdiff::between;
pub use interdiff::{ChangedSince, Changes};
pub use listing::*;
pub use parts::{ChangedFile, DiffPage, FileSummary, LineNote, Moved, News, Progress, Said};
pub use reading::*;
pub use reviewing::*;
