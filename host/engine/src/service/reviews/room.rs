//! Making room for a diff in a reply. What is noted as sent must never be cut afterwards.

use serde::Serialize;

use crate::model::reading::{fitting, json_widths};
pub(super) use crate::service::fitting::json_bytes;

/// A field of a reply that can lose its end.
pub(super) trait Cut {
    fn size(&self) -> usize;
    fn cut_to(&mut self, room: usize);
}

impl Cut for String {
    fn size(&self) -> usize {
        json_widths(self.as_bytes()).sum()
    }

    fn cut_to(&mut self, room: usize) {
        self.truncate(self.floor_char_boundary(fitting(self.as_bytes(), room)));
    }
}

impl<T: Serialize> Cut for Vec<T> {
    fn size(&self) -> usize {
        self.iter().map(|entry| json_bytes(entry) + 1).sum()
    }

    fn cut_to(&mut self, mut room: usize) {
        let fits = |entry: &&T| room.checked_sub(json_bytes(entry) + 1).map(|left| room = left).is_some();
        self.truncate(self.iter().take_while(fits).count());
    }
}

impl<T: Cut> Cut for Option<T> {
    fn size(&self) -> usize {
        self.as_ref().map_or(0, T::size)
    }

    fn cut_to(&mut self, room: usize) {
        self.iter_mut().for_each(|field| field.cut_to(room));
    }
}

/// A field, and what to tell the caller if it is cut.
pub(super) type Field<'a> = (&'a mut dyn Cut, &'static str);

/// Takes `excess` bytes out of the longest fields, so that short ones stay whole. Returns their notes, for which it
/// also makes room.
pub(super) fn shorten(mut fields: Vec<Field>, excess: usize) -> Vec<&'static str> {
    let mut notes = vec![];
    if excess == 0 {
        return notes;
    }
    fields.sort_by_cached_key(|(field, _)| field.size());
    let all: usize = fields.iter().map(|(field, _)| field.size()).sum();
    let (mut room, count) = (all.saturating_sub(excess), fields.len());
    for (index, (field, note)) in fields.into_iter().enumerate() {
        let share = room / (count - index);
        if field.size() > share {
            let note_bytes = json_bytes(&note) + 1;
            field.cut_to(share.saturating_sub(note_bytes));
            room = room.saturating_sub(note_bytes);
            notes.extend((!notes.contains(&note)).then_some(note));
        }
        room = room.saturating_sub(field.size());
    }
    notes
}
