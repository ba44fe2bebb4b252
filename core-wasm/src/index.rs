//! Looking things up in a list, without going through it for each.

use std::collections::BTreeMap;

/// Where each text first stands in a list.
pub struct Index<'a>(BTreeMap<&'a str, usize>);

impl<'a> Index<'a> {
    pub fn of<T: AsRef<str> + ?Sized + 'a>(texts: impl IntoIterator<Item = &'a T>) -> Self {
        let mut index = Self(BTreeMap::new());
        for (position, text) in texts.into_iter().enumerate() {
            index.0.entry(text.as_ref()).or_insert(position);
        }
        index
    }

    pub fn position(&self, text: &str) -> Option<usize> {
        self.0.get(text).copied()
    }

    pub fn has(&self, text: &str) -> bool {
        self.position(text).is_some()
    }
}

/// The texts in their order, without repeats.
pub fn distinct<T: AsRef<str>>(texts: &[T]) -> impl Iterator<Item = &T> {
    let index = Index::of(texts);
    texts.iter().enumerate().filter(move |(at, text)| index.position(text.as_ref()) == Some(*at)).map(|(_, text)| text)
}
