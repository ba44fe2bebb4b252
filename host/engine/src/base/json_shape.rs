//! What JSON would cost to parse, measured without parsing it. A value of two bytes takes a hundred as a tree.

use super::failure::{Failure, Result};
use super::limits;

/// serde_json parses the string under this key as more JSON, which a scan of the text would not see.
const RAW_VALUE_KEY: &str = "$serde_json::private::RawValue";
/// With its quotes, and every character written as `\u0000`.
const LONGEST_RAW_VALUE_KEY: usize = RAW_VALUE_KEY.len() * 6 + 2;
/// About how many bytes of text take as much memory as one value.
const BYTES_PER_VALUE: usize = 64;

/// Reads JSON piece by piece. Whether it is well formed is for the parser to say.
#[derive(Default)]
pub struct JsonShape {
    bytes: usize,
    values: usize,
    depth: usize,
    deepest: usize,
    in_string: bool,
    after_backslash: bool,
    /// The start of the current string, if that could be `RAW_VALUE_KEY`.
    key: Vec<u8>,
    at_string_start: bool,
    after_raw_value_key: bool,
    has_raw_value: bool,
}

impl JsonShape {
    pub fn of(json: &[u8]) -> Self {
        let mut shape = Self::default();
        shape.read(json);
        shape
    }

    pub fn read(&mut self, piece: &[u8]) {
        self.bytes += piece.len();
        for &byte in piece {
            if self.in_string { self.read_in_string(byte) } else { self.read_between_strings(byte) }
        }
    }

    fn read_between_strings(&mut self, byte: u8) {
        match byte {
            b'"' => (self.in_string, self.at_string_start) = (true, true),
            b',' => self.values += 1,
            b'[' | b'{' => {
                self.values += 1;
                self.depth += 1;
                self.deepest = self.deepest.max(self.depth);
            }
            b']' | b'}' => self.depth = self.depth.saturating_sub(1),
            b':' => self.has_raw_value |= self.after_raw_value_key,
            _ => {}
        }
    }

    fn read_in_string(&mut self, byte: u8) {
        if std::mem::take(&mut self.at_string_start) && matches!(byte, b'$' | b'\\') {
            self.key.push(b'"');
        }
        if (1..LONGEST_RAW_VALUE_KEY).contains(&self.key.len()) {
            self.key.push(byte);
        }
        if byte == b'"' && !self.after_backslash {
            self.in_string = false;
            self.after_raw_value_key = self.key.len() > RAW_VALUE_KEY.len()
                && serde_json::from_slice(&self.key).is_ok_and(|key: String| key == RAW_VALUE_KEY);
            self.key.clear();
        }
        self.after_backslash = byte == b'\\' && !self.after_backslash;
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Its bytes, and an allowance for its values. What is refused is never parsed, so it has none.
    pub fn weight(&self) -> usize {
        self.bytes + if self.values > limits::JSON_VALUES { 0 } else { self.values * BYTES_PER_VALUE }
    }

    /// `what` names the JSON in the refusal.
    pub fn require_within_limits(&self, what: &str) -> Result {
        let (fault, hint) = if self.values > limits::JSON_VALUES {
            (format!("is over the limit of {} JSON values", limits::JSON_VALUES), "Send shorter lists.")
        } else if self.deepest > limits::JSON_DEPTH {
            (format!("is over the limit of {} levels of nesting", limits::JSON_DEPTH), "Send flatter JSON.")
        } else if self.has_raw_value {
            (format!("has the key {RAW_VALUE_KEY}, whose value cannot be measured"), "Leave that key out.")
        } else {
            return Ok(());
        };
        Err(Failure::new("too_large", format!("{what} {fault}."), hint))
    }
}
