//! One process's Docket: the store and everything that front ends share.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::identity::{Activity, Seen, Threads};
use super::projects::{AskActiveProject, Places};
use super::waiters::Waiters;
use crate::base::failure::Result;
use crate::base::home::Home;
use crate::sandbox::Components;
use crate::store::Store;
use crate::write::Writer;

#[derive(Default)]
pub struct Options {
    /// For each agent. Zero means no limit.
    pub calls_per_minute: u32,
    /// Asked for the project of a call that nothing else places.
    pub active_project: Option<AskActiveProject>,
    /// For sharing compiled code with another home, or setting it up. The default keeps it in this home.
    pub components: Option<Arc<Components>>,
}

/// A store with its sandbox, and what this process remembers of its callers. Others may share the home.
pub struct Docket {
    pub home: Home,
    pub components: Arc<Components>,
    /// Ends every wait.
    pub stopping: CancellationToken,
    pub(super) store: Arc<Store>,
    pub(super) writer: Writer,
    pub(super) waiters: Arc<Waiters>,
    pub(super) places: Places,
    pub(super) active_project: Option<AskActiveProject>,
    pub(super) activity: Activity,
    pub(super) seen: Seen,
}

impl Docket {
    /// Touches no file until it is used.
    pub fn open(home: Home, Options { calls_per_minute, active_project, components }: Options) -> Arc<Self> {
        let components = components.unwrap_or_else(|| Arc::new(Components::new(home.clone())));
        let waiters = Arc::new(Waiters::default());
        let (to_warm, to_wake) = (components.clone(), waiters.clone());
        let store =
            Store::new(home.clone(), move || drop(to_warm.built_in()), move |committed| to_wake.announce(committed));
        let store = Arc::new(store);
        Arc::new(Self {
            writer: Writer { store: store.clone(), components: components.clone() },
            store,
            home,
            components,
            waiters,
            places: Places::default(),
            active_project,
            activity: Activity::new(calls_per_minute),
            seen: Seen::default(),
            stopping: CancellationToken::new(),
        })
    }

    /// Keeps other processes from writing until this one ends.
    pub fn take_lease(&self) -> Result {
        self.store.take_lease()
    }

    /// The seats of one stdio process.
    pub fn threads(&self) -> Threads {
        Threads::new(self.home.clone(), self.store.clone())
    }

    /// Fails if the store is known to be damaged.
    pub fn require_sound(&self) -> Result {
        self.store.require_sound()
    }

    /// Creates or migrates the store if need be, and fails if it cannot be used.
    pub async fn require_store(&self) -> Result {
        if self.require_sound().is_err() {
            self.store.refresh();
            self.require_sound()?;
        }
        self.store.ready().await
    }

    /// Ends every wait, and finishes the writes that are queued.
    pub async fn close(&self) {
        self.stopping.cancel();
        // What callers have seen is kept on a best effort, and is not worth a late exit.
        let patience = std::time::Duration::from_millis(300);
        let _ = tokio::time::timeout(patience, self.seen.flush(&self.store)).await;
        let _ = tokio::time::timeout(patience, self.store.close()).await;
    }
}
