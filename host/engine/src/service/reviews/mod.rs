//! Proposing, reading and deciding reviews.

mod authoring;
mod background;
mod claimed;
mod history;
mod incoming;
mod interdiff;
mod listing;
mod missed;
mod narrowed;
mod overlap;
mod paging;
mod parts;
mod reading;
mod reviewing;
mod room;
mod sent;
mod summarised;
mod trees;

pub use authoring::*;
pub use background::{Answer, LastRound, TaskBrief};
pub use claimed::ClaimedReview;
pub use history::*;
pub(super) use interdiff::between;
pub use interdiff::{ChangedSince, Changes};
pub use listing::*;
pub use missed::{EarlierComment, Missed, Verdict, Verdicts};
pub use narrowed::{ReadProposal, read_proposal};
pub use parts::{ChangedFile, DiffPage, FileSummary, LineNote, Moved, News, Progress, Said};
pub use reading::*;
pub use reviewing::*;
pub(super) use sent::next_step as holders_step;
pub use summarised::SummarisedFile;
pub(super) use trees::tree_diff;
