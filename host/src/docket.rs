//! One process's Docket: the store and everything that front ends share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::caller::{Activity, Seen};
use crate::failure::Result;
use crate::home::Home;
use crate::policy::types::Actor;
use crate::policy::{Library, Policy};
use crate::project::{Places, Workflow};
use crate::search::Searches;
use crate::store::{Scope, Store};
use crate::waiters::Waiters;
use crate::write::Referee;

/// A policy, its settings and a role, as JSON.
type PolicyAndRole = String;

pub struct Docket {
    pub home: Home,
    pub store: Store,
    pub library: Arc<Library>,
    pub waiters: Arc<Waiters>,
    pub places: Places,
    pub workflow: Option<Workflow>,
    pub activity: Activity,
    pub seen: Seen,
    pub searches: Searches,
    /// What each policy lets each role do. Asked once, so that reads stay out of the component.
    pub actions: Mutex<HashMap<PolicyAndRole, Option<Arc<[String]>>>>,
    /// Ends every wait.
    pub stopping: CancellationToken,
}

impl Docket {
    pub fn new(home: Home, calls_per_minute: u32, workflow: Option<Workflow>) -> Arc<Self> {
        Self::with_library(home.clone(), Arc::new(Library::new(home)), calls_per_minute, workflow)
    }

    pub fn with_library(
        home: Home,
        library: Arc<Library>,
        calls_per_minute: u32,
        workflow: Option<Workflow>,
    ) -> Arc<Self> {
        let waiters = Arc::new(Waiters::default());
        let (to_warm, to_wake) = (library.clone(), waiters.clone());
        Arc::new(Self {
            searches: Searches::new(home.clone()),
            store: Store::new(
                home.clone(),
                move || drop(to_warm.built_in()),
                move |committed| to_wake.announce(committed),
            ),
            home,
            library,
            waiters,
            places: Places::default(),
            workflow,
            activity: Activity::new(calls_per_minute),
            seen: Seen::default(),
            actions: Mutex::default(),
            stopping: CancellationToken::new(),
        })
    }

    /// Runs commands as `actor`, and returns once what they changed is on disk.
    pub async fn write<T: Send + 'static>(
        &self,
        actor: &Actor,
        work: impl FnOnce(&mut Referee) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (library, actor) = (self.library.clone(), actor.clone());
        self.store.write(move |tx| work(&mut Referee { tx, library, actor })).await
    }

    /// Runs work that needs one instance at a time, on a thread of its own.
    pub async fn beside_writer<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (slot, docket) = (self.library.spare_slot().await, self.clone());
        tokio::task::spawn_blocking(move || {
            let _slot = slot;
            work(&docket)
        })
        .await?
    }

    /// Asks a project's policy something that needs no transaction.
    pub async fn consult<T: Send + 'static>(
        self: &Arc<Self>,
        project: i64,
        question: impl FnOnce(&Policy) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.beside_writer(move |docket| {
            let policy = docket.store.peek(&Scope::of(project), |view| {
                docket.library.get(view.regime(project)?.policy.as_deref(), |hash| view.component(hash))
            })?;
            question(&policy)
        })
        .await
    }

    pub async fn close(&self) {
        self.stopping.cancel();
        // What callers have seen is kept on a best effort, and is not worth a late exit.
        let patience = std::time::Duration::from_millis(300);
        let _ = tokio::time::timeout(patience, self.seen.flush(&self.store)).await;
        let _ = tokio::time::timeout(patience, self.store.close()).await;
    }
}
