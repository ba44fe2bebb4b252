//! Lines between two markers, in a file that is otherwise the user's.

use std::ops::Range;

use super::edit::Edited;

#[derive(Clone)]
pub struct Section {
    /// How its first line and its last begin.
    pub begin: &'static str,
    pub end: &'static str,
    pub text: String,
    pub position: Position,
}

/// Where a section goes in a file that lacks it.
#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    /// Right under the `#!` line, which a new file gets too.
    Script,
    AfterLines(usize),
    End,
}

pub const SHEBANG: &str = "#!/bin/sh\n";

impl Section {
    fn find(&self, text: &str) -> Result<Option<Range<usize>>, String> {
        let (mut begins, mut ends, mut offset) = (vec![], vec![], 0);
        for line in text.split_inclusive('\n') {
            begins.extend(line.starts_with(self.begin).then_some(offset));
            offset += line.len();
            ends.extend(line.starts_with(self.end).then_some(offset));
        }
        match (&begins[..], &ends[..]) {
            ([], []) => Ok(None),
            ([begin], [end]) if begin < end => Ok(Some(*begin..*end)),
            _ => Err(format!("it must have one line `{}` and then one line `{}`, or neither", self.begin, self.end)),
        }
    }

    pub fn add(&self, text: &str) -> Edited {
        let (own, is_script) = (&self.text, self.position == Position::Script);
        Ok(match self.find(text)? {
            Some(old) if text[old.clone()].lines().eq(own.lines()) => text.into(),
            Some(old) => [&text[..old.start], own, &text[old.end..]].concat(),
            None if let Position::AfterLines(count) = self.position => {
                let (above, below) = text.split_at(text.split_inclusive('\n').take(count).map(str::len).sum());
                [above, if above.is_empty() || above.ends_with('\n') { "" } else { "\n" }, own, below].concat()
            }
            None if is_script && text.is_empty() => [SHEBANG, own].concat(),
            None if is_script && text.starts_with("#!") => {
                let (shebang, rest) = text.split_once('\n').unwrap_or((text, ""));
                format!("{shebang}\n{own}{rest}")
            }
            None if is_script || text.is_empty() => [own, text].concat(),
            None if text.ends_with('\n') => format!("{text}\n{own}"),
            // Ending without a newline too lets `strip` give back the very text.
            None => format!("{text}\n\n{}", own.trim_end()),
        })
    }

    pub fn strip(&self, text: &str) -> Edited {
        let Some(own) = self.find(text)? else { return Ok(text.into()) };
        let (above, below) = (&text[..own.start], &text[own.end..]);
        Ok(match above.strip_suffix("\n\n") {
            _ if self.position == Position::Script && above == SHEBANG && below.is_empty() => String::new(),
            Some(above) if self.position == Position::End && !text[own].ends_with('\n') => above.into(),
            Some(above) if self.position == Position::End => format!("{above}\n{below}"),
            _ => [above, below].concat(),
        })
    }
}
