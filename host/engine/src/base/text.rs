//! Other people's text, and making it safe to show.

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

pub const SHORT_ID: usize = 8;

/// The start of a UUID, or the whole of a ledger id.
pub fn short_id(id: &str) -> &str {
    id.get(..SHORT_ID).filter(|_| id.len() == uuid::fmt::Hyphenated::LENGTH).unwrap_or(id)
}

/// Controls, and the marks that reorder text so that it reads other than it runs.
fn is_hazard(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn escape(text: &str, keep: &[char], spell: fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hazard(character) && !keep.contains(&character) {
            safe += &spell(character)
        } else {
            safe.push(character)
        }
    }
    safe
}

/// Text of several lines, with everything else that a terminal or a browser would obey spelled out.
pub fn inert(text: &str) -> String {
    escape(text, &['\n', '\t'], |character| character.escape_default().collect())
}
