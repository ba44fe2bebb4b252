//! Handing out tasks, working on them, and asking the human.

mod asking;
mod coordinating;
mod parts;
mod working;
mod worktree;

pub use asking::*;
pub use coordinating::*;
pub use parts::{Brief, Decision, Dependency, LinkedReview, RecentMessage};
pub use working::*;
pub use worktree::{Delivered, Workplace};
