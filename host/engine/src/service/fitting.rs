//! The last resort for a reply that is too long. A client would cut its middle out, and may not say so.

use std::collections::BTreeSet;
use std::io;

use serde::Serialize;
use serde_json::Value;

use crate::base::limits::REPLY_BYTES;
use crate::model::reading::fitting;

const NOTE_BYTES: usize = 500;
const NAMES_BYTES: usize = 200;
/// No text is cut shorter than this, so ids, statuses and next steps stay whole. Lists lose their ends instead.
const SHORTEST_TEXT: usize = 400;
/// What a text keeps when lists must be cut anyway.
const USEFUL_TEXT: usize = 4000;

struct Counter(usize);

impl io::Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn json_bytes(value: &impl Serialize) -> usize {
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(0, |()| counter.0)
}

/// The most that any text and any list may keep.
#[derive(Clone, Copy)]
struct Caps {
    text: usize,
    entries: usize,
}

impl Caps {
    /// A shortened copy. `cut` gains the names of the fields that lost something.
    fn apply<'v>(self, name: &'v str, value: &'v Value, cut: &mut BTreeSet<&'v str>) -> Value {
        match value {
            Value::String(text) => {
                let end = text.floor_char_boundary(fitting(text.as_bytes(), self.text));
                cut.extend((end < text.len()).then_some(name));
                text[..end].into()
            }
            Value::Array(entries) => {
                cut.extend((self.entries < entries.len()).then_some(name));
                entries.iter().take(self.entries).map(|entry| self.apply(name, entry, cut)).collect()
            }
            Value::Object(fields) => {
                // A reply's own fields are few. More than this is a caller's map.
                let kept = self.entries.max(64);
                cut.extend((kept < fields.len()).then_some(name));
                fields.iter().take(kept).map(|(name, field)| (name.clone(), self.apply(name, field, cut))).collect()
            }
            other => other.clone(),
        }
    }
}

/// The largest number from `low` to `high` that fits, or `low`.
fn largest(mut low: usize, mut high: usize, fits: impl Fn(usize) -> bool) -> usize {
    while low < high {
        let middle = (low + high).div_ceil(2);
        (low, high) = if fits(middle) { (middle, high) } else { (low, middle - 1) };
    }
    low
}

/// Shortens the longest texts, and then the longest lists, until the reply fits `max_bytes` or a usual client.
pub fn fit(reply: Value, max_bytes: Option<u32>) -> Value {
    let (limit, whole) = (REPLY_BYTES.max(max_bytes.unwrap_or(0) as usize), json_bytes(&reply));
    if whole <= limit {
        return reply;
    }
    let fits = |caps: Caps| json_bytes(&caps.apply("", &reply, &mut BTreeSet::new())) + NOTE_BYTES <= limit;
    let entries = if fits(Caps { text: SHORTEST_TEXT, entries: limit }) {
        limit
    } else {
        largest(1, limit, |entries| fits(Caps { text: USEFUL_TEXT, entries }))
    };
    let text = largest(SHORTEST_TEXT, limit, |text| fits(Caps { text, entries }));
    let mut cut = BTreeSet::new();
    let mut shortened = Caps { text, entries }.apply("", &reply, &mut cut);
    let names = Vec::from_iter(cut).join(", ");
    let names = &names[..names.floor_char_boundary(fitting(names.as_bytes(), NAMES_BYTES))];
    let enough = (whole + whole / 8).next_multiple_of(1000);
    let note = format!(
        "Too long for one reply, so these lost their ends: {names}. Any tool that reads gives all with max_bytes {enough}."
    );
    if let Some(fields) = shortened.as_object_mut() {
        fields.insert("reply_cut".into(), note.into());
    }
    shortened
}
