//! The line that a comment is on. The contract has one number for it, whichever side of the change it is on.

use std::fmt;

use crate::base::failure::{Failure, Result};

/// Added to the number of a line in the file as it was.
const OLD: u32 = 1 << 31;

/// Neither is given for a comment on a whole file.
#[derive(Clone, Copy)]
pub struct Line {
    /// In the file as the change leaves it.
    pub new: Option<u32>,
    /// In the file as it was, for a line that the change removes.
    pub old: Option<u32>,
}

impl Line {
    pub fn of(number: Option<u32>) -> Self {
        Self { new: number.filter(|number| *number < OLD), old: number.and_then(|number| number.checked_sub(OLD)) }
    }

    /// As the contract has it.
    pub fn number(self) -> Result<Option<u32>> {
        let hint = "Pass old_line for a line that the change removes, and line for any other.";
        match (self.new, self.old) {
            (Some(_), Some(_)) => Err(Failure::invalid("A comment has both line and old_line.", hint)),
            (Some(OLD..), _) | (_, Some(OLD..)) => Err(Failure::invalid("No file has a line with that number.", hint)),
            (new, old) => Ok(new.or(old.map(|old| old + OLD))),
        }
    }
}

/// As it follows a path.
impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.new, self.old) {
            (Some(new), _) => write!(out, ":{new}"),
            (_, Some(old)) => write!(out, ", removed line {old}"),
            _ => Ok(()),
        }
    }
}
