//! Which version of each record each caller has seen. Reads must not wait for the writer, so this
//! reaches the store a moment later.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::base::failure::Result;
use crate::store::{Store, Stored, View};

/// While the store takes no writes, forgetting is better than growing.
const UNSAVED_ITEMS: usize = 20_000;

#[derive(Clone, Default, PartialEq)]
struct SeenVersions {
    versions: Vec<(String, u32)>,
    /// Nobody waits on a closed record, so its rows can go.
    closed: bool,
}

#[derive(Default)]
pub struct Seen {
    pending: Mutex<HashMap<i64, SeenVersions>>,
    pub unsaved: Notify,
}

impl Seen {
    pub fn mark(&self, stored: &Stored, who: &str) {
        let mut pending = self.pending.lock();
        if pending.len() >= UNSAVED_ITEMS {
            pending.clear();
        }
        let seen = pending.entry(stored.key).or_default();
        seen.closed = stored.item.standing.closed;
        match seen.versions.iter_mut().find(|(known, _)| known == who) {
            Some((_, version)) => *version = stored.item.version.max(*version),
            None => seen.versions.push((who.into(), stored.item.version)),
        }
        self.unsaved.notify_one();
    }

    /// Zero if `who` has never seen it.
    pub fn version(&self, view: &View, stored: &Stored, who: &str) -> Result<u32> {
        let find =
            |seen: &SeenVersions| seen.versions.iter().find(|(known, _)| known == who).map(|(_, version)| *version);
        let pending = self.pending.lock().get(&stored.key).and_then(find);
        // A restore can take a record back to before what was seen.
        let is_possible = |version: &u32| *version <= stored.item.version;
        match pending.filter(is_possible) {
            Some(version) if version == stored.item.version => Ok(version),
            pending => Ok(pending.max(view.seen(stored, who)?.filter(is_possible)).unwrap_or(0)),
        }
    }

    pub async fn flush(&self, store: &Store) {
        let saving = self.pending.lock().clone();
        if saving.is_empty() {
            return;
        }
        let saved = store.write(move |tx| {
            for (item, seen) in &saving {
                seen.versions.iter().try_for_each(|(who, version)| tx.mark_notice_seen(*item, who, *version))?;
                if seen.closed {
                    tx.forget_seen(*item)?;
                } else {
                    seen.versions.iter().try_for_each(|(who, version)| tx.mark_seen(*item, who, *version))?;
                }
            }
            Ok(saving)
        });
        if let Ok(saved) = saved.await {
            self.pending.lock().retain(|item, seen| saved.get(item) != Some(seen));
        }
    }
}
