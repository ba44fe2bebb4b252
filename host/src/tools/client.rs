//! What Docket knows of a client's habits, by the name that it gives. docs/clients.md has the same.

use std::time::Duration;

use docket_engine::base::limits;

/// Under the minute after which many clients give up on a call.
const SHORT_WAIT: u64 = 50;

/// Part of a name, and the longest wait in seconds that such a client sits through. The first that fits counts.
const KNOWN: [(&str, u64); 7] = [
    // After two minutes it moves a call to the background, and its agent goes on without the answer.
    ("claude-code", 110),
    ("claude", SHORT_WAIT),
    ("codex", 280),
    ("copilot", SHORT_WAIT),
    ("cursor", SHORT_WAIT),
    ("gemini", limits::LONGEST_WAIT.as_secs()),
    ("visual studio code", 280),
];

/// The default is a program, which gets whatever it asks for.
#[derive(Clone, Copy, Default)]
pub struct Habits {
    known: Option<(&'static str, u64)>,
    /// Over HTTP, and with no progress asked for, nothing at all is sent until the answer.
    pub hears_nothing: bool,
}

impl Habits {
    pub fn of(name: &str) -> Self {
        let name = name.to_lowercase();
        Self { known: KNOWN.into_iter().find(|(part, _)| name.contains(part)), hears_nothing: false }
    }

    /// A name for which `of` gives the same again.
    pub fn name(self) -> Option<&'static str> {
        self.known.map(|(name, _)| name)
    }

    /// It shows its model only part of a long reply.
    pub(super) fn cuts_long_replies(self) -> bool {
        self.known.is_some()
    }

    pub(super) fn longest_wait(self) -> Option<Duration> {
        self.known.map(|(_, seconds)| Duration::from_secs(if self.hears_nothing { SHORT_WAIT } else { seconds }))
    }
}
