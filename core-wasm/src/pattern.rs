//! Path patterns in settings.

use std::cell::OnceCell;

/// As in .gitignore: a pattern with no slash inside it matches at any depth, and one that matches a
/// directory matches everything in it.
pub struct Pattern {
    text: String,
    /// Made on first use. Every decision reads the settings, and few match a path.
    globs: OnceCell<Globs>,
}

struct Globs {
    itself: String,
    inside: String,
    /// What every match begins with and what it contains, which rule out most paths cheaply.
    start: String,
    part: String,
}

impl Globs {
    fn of(pattern: &str) -> Self {
        let anywhere = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
        let itself = format!("{anywhere}{}", pattern.trim_start_matches("./").trim_matches('/'));
        // What follows a brace, a bracket or an escape may be optional, and so may a slash beside `**`.
        let plain = itself.split(['{', '[', '\\']).next().unwrap_or_default();
        let mut parts = plain.split(['*', '?']).map(|part| part.trim_matches('/'));
        let start = parts.next().unwrap_or_default().into();
        let part = parts.max_by_key(|part| part.len()).unwrap_or_default().into();
        Self { inside: format!("{itself}/**"), itself, start, part }
    }
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), globs: OnceCell::new() }
    }

    pub fn matches(&self, path: &str) -> bool {
        let Globs { itself, inside, start, part } = self.globs.get_or_init(|| Globs::of(&self.text));
        path.starts_with(start)
            && path.contains(part)
            && (fast_glob::glob_match(itself, path) || fast_glob::glob_match(inside, path))
    }
}

pub fn any_matches(patterns: &[Pattern], path: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(path))
}
