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

/// With the standard alphabet, and padded.
pub fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let spell = |group: &[u8]| {
        let bits = group.iter().zip([16, 8, 0]).fold(0, |bits, (byte, shift)| bits | (usize::from(*byte) << shift));
        [0, 1, 2, 3].map(|place| if place <= group.len() { DIGITS[(bits >> (18 - 6 * place)) & 63] } else { b'=' })
    };
    bytes.chunks(3).flat_map(spell).map(char::from).collect()
}
