//! The agents behind one stdio process, whose client may send it the calls of many conversations.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

use super::{Seat, SeatHolder, Tenancy, WorkingDirectory};
use crate::base::clock;
use crate::base::failure::Result;
use crate::base::home::Home;
use crate::store::Store;

/// Without its hook, no client says that a thread has ended. One that calls again after these gets its seat back, if that is free.
const SEATS_HELD: NonZero<usize> = NonZero::new(32).unwrap();
const HELD_FOR: u64 = clock::DAY;
const DIRECTORIES_KEPT: NonZero<usize> = NonZero::new(1000).unwrap();

/// The conversation that makes a call, as its client tells it.
#[derive(Clone)]
pub struct Thread {
    pub id: String,
    /// The window's conversation. It is another than `id` for a subagent.
    pub root: String,
    pub forked_from: Option<String>,
}

/// A thread's id, and where its client says that it is.
type Told = (Option<String>, Option<PathBuf>);

pub struct Threads {
    home: Home,
    store: Arc<Store>,
    /// The seat that the process took when it began, until its first conversation has it.
    first: Mutex<Option<Tenancy>>,
    /// With the time of each one's latest call.
    seats: Mutex<LruCache<String, (Tenancy, u64)>>,
    directories: Mutex<LruCache<Told, WorkingDirectory>>,
}

impl Threads {
    pub(crate) fn new(home: Home, store: Arc<Store>) -> Self {
        let (seats, directories) = (LruCache::new(SEATS_HELD).into(), LruCache::new(DIRECTORIES_KEPT).into());
        Self { home, store, first: Mutex::default(), seats, directories }
    }

    /// The seat of the calls that name no thread. This blocks.
    pub fn take_first(&self, holder: SeatHolder) -> Result<Arc<Seat>> {
        let tenancy = Tenancy::take(&self.home, &self.store, holder, None, None)?;
        Ok(self.first.lock().insert(tenancy).seat.clone())
    }

    /// This blocks.
    pub fn seat_of(&self, thread: &Thread, holder: impl FnOnce() -> SeatHolder) -> Result<Arc<Seat>> {
        let (mut seats, now, is_root) = (self.seats.lock(), clock::now(), thread.id == thread.root);
        let is_held = |root: &str, (tenancy, _): &(Tenancy, u64)| tenancy.is_still_of(&self.home, root);
        if !seats.peek(&thread.root).is_some_and(|held| is_held(&thread.root, held)) {
            let left = seats.iter().filter(|(root, held)| !is_held(root, held)).map(|(root, _)| root.clone());
            left.collect::<Vec<_>>().iter().for_each(|root| drop(seats.pop(root)));
        }
        // A subagent is usually a fork of its parent, and reviews all the same.
        let origin = thread.forked_from.as_deref().filter(|_| is_root);
        let (tenancy, called_at) = seats.try_get_or_insert_mut(thread.root.clone(), || {
            let holder = SeatHolder { conversation: Some(thread.root.clone()), is_thread: true, ..holder() };
            Tenancy::take(&self.home, &self.store, holder, self.first.lock().take(), origin).map(|held| (held, now))
        })?;
        *called_at = now;
        let mut seat = if is_root { tenancy.seat.clone() } else { Arc::new(tenancy.seat.subagent(&thread.id)) };
        // A fork's seat knows nothing of its origin if a subagent made the first call.
        if let Some(origin) = origin {
            let mut ids = Seat::ids_of(&self.home, origin, &SeatHolder { is_thread: true, ..SeatHolder::default() });
            ids.retain(|id| !seat.predecessors.contains(id));
            seat = Arc::new(seat.answering_for(ids));
        }
        while seats.peek_lru().is_some_and(|(_, (_, called_at))| now.abs_diff(*called_at) > HELD_FOR) {
            seats.pop_lru();
        }
        Ok(seat)
    }

    /// A directory that a thread has set holds for as long as its client says that it is at `told`.
    pub fn directory(&self, thread: Option<&Thread>, told: Option<PathBuf>) -> WorkingDirectory {
        let key = (thread.map(|thread| thread.id.clone()), told.clone());
        // A thread's client tells only where it began, and each of its commands can run elsewhere.
        let at = if thread.is_some() { WorkingDirectory::last_seen_at } else { WorkingDirectory::at };
        self.directories.lock().get_or_insert(key, || at(told)).clone()
    }
}
