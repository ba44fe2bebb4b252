//! The SQLite store. No SQL is written outside this module.
//!
//! The database file is opened only through SQLite: closing any other handle on it would drop
//! this process's locks.

mod agents;
mod blobs;
mod callers;
mod captures;
mod check_runs;
mod checks;
mod columns;
mod connection;
mod errors;
mod gate;
mod health;
mod inputs;
mod items;
mod journal;
mod lanes;
mod lease;
mod ledger;
mod leftovers;
mod messages;
mod notices;
mod overview;
mod projects;
mod queue;
pub mod recovery;
mod refusals;
mod relations;
mod rule_sets;
mod schema;
mod scope;
mod sent;
mod set_ups;
mod snapshot;

mod writer;

use std::sync::Arc;

pub use agents::{Agent, AgentAction, Runner, Stage};
pub use blobs::Blob;
pub use callers::{Receipt, Token};
pub use check_runs::{CheckRun, RunFor};
use connection::Pool;
pub use gate::{Baseline, Override, ProjectArea};
use health::Health;
pub use health::{FINDINGS_SHOWN, Integrity};
pub use inputs::Input;
pub use items::{RecordName, Stored};
pub use journal::{Effect, Entry, Logged, Replay};
pub use lanes::{Filter, Order};
use lease::Lease;
pub use lease::LeaseHolder;
pub use messages::{Posted, Thread};
pub use overview::{Move, SignIn};
pub use projects::{Project, Registration};
pub use refusals::Refused;
pub use rule_sets::{NamedRule, RuleSet, RuleSetChange};
pub use schema::require_known as require_known_format;
pub use scope::{Scope, View};
pub use sent::OWN_DIFF;
use tokio::sync::Semaphore;
use writer::Writer;
pub use writer::{Committed, Touched, Tx};

use crate::base::failure::Result;
use crate::base::home::Home;
use crate::model::Kind;

const LONG_READS_AT_ONCE: usize = 4;
const SETTLING: std::time::Duration = std::time::Duration::from_millis(50);

/// What the readers, the writer and the integrity check share.
struct Shared {
    home: Home,
    pool: Pool,
    health: Health,
    lease: Lease,
}

/// The one SQLite file that holds all records. Any number of processes may have it open.
pub struct Store {
    shared: Arc<Shared>,
    writer: Writer,
    long_reads: Semaphore,
}

impl Store {
    /// Touches no file until it is used. `warm_up` runs on the writer thread before it first takes
    /// the lock, and `announce` after each commit.
    pub fn new(
        home: Home,
        warm_up: impl FnOnce() + Send + 'static,
        announce: impl Fn(Committed) + Send + 'static,
    ) -> Self {
        let shared = Arc::new(Shared {
            pool: Pool::new(home.clone()),
            health: Health::new(home.clone()),
            lease: Lease::new(home.clone()),
            home,
        });
        Self {
            writer: Writer::start(shared.clone(), warm_up, announce),
            shared,
            long_reads: Semaphore::new(LONG_READS_AT_ONCE),
        }
    }

    /// Creates or migrates the store if need be, so that `peek` will not have to.
    pub async fn ready(&self) -> Result {
        if self.shared.pool.is_prepared() {
            return Ok(());
        }
        let shared = self.shared.clone();
        tokio::task::spawn_blocking(move || shared.pool.prepare().map_err(|failure| shared.explain(failure))).await?
    }

    /// Reads on this thread, from one snapshot of the store. For a few rows by key, which costs less than
    /// a hop to another thread.
    pub fn peek<T>(&self, scope: &Scope, query: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        self.shared.read(scope, query)
    }

    /// Reads on a blocking thread, from one snapshot of the store.
    pub async fn read<T: Send + 'static>(
        &self,
        scope: &Scope,
        query: impl FnOnce(&View) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _turn = self.long_reads.acquire().await;
        let (shared, scope) = (self.shared.clone(), scope.clone());
        tokio::task::spawn_blocking(move || shared.read(&scope, query)).await?
    }

    /// Runs `work` in a transaction, and returns once that is on disk. If `work` fails, or this
    /// future is dropped before it starts, it writes nothing.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.await_check().await;
        self.writer.submit(work).await
    }

    /// Starts the integrity check in the background. A small store is always checked anew.
    pub fn start_check(&self) {
        self.shared.health.start(&self.shared, health::CheckWhen::IfCheap);
    }

    /// Opens the store afresh and checks it again.
    pub async fn recheck(&self) {
        self.shared.health.await_verdict(&self.shared).await;
        self.shared.pool.reset();
        self.shared.health.start(&self.shared, health::CheckWhen::Always);
        self.shared.health.await_verdict(&self.shared).await;
    }

    pub async fn await_check(&self) {
        self.shared.health.await_verdict(&self.shared).await;
    }

    /// Gives a quick check the moment that it needs, so that a healthy small store never reads as unchecked.
    pub async fn settle(&self) {
        let _ = tokio::time::timeout(SETTLING, self.shared.health.await_verdict(&self.shared)).await;
    }

    pub fn integrity(&self) -> Integrity {
        self.shared.health.current()
    }

    /// Fails if the store is known to be damaged.
    pub fn require_sound(&self) -> Result {
        self.shared.health.require_sound()
    }

    /// Notices what other processes have done to the store's files.
    pub fn refresh(&self) {
        self.shared.pool.follow_replacement();
        self.shared.health.follow_verdicts();
    }

    /// Keeps other processes from writing until this one ends.
    pub fn take_lease(&self) -> Result {
        self.shared.lease.take()
    }

    /// The process that keeps this one from writing, if any.
    pub fn lease_holder(&self) -> Option<LeaseHolder> {
        self.shared.lease.foreign_holder().ok().flatten()
    }

    /// Whether some process has SQLite's write lock just now. False where the system does not tell.
    pub fn is_being_written(&self) -> bool {
        self.shared.lease.write_lock_holder().is_some()
    }

    /// Finishes queued writes and checkpoints the WAL.
    pub async fn close(&self) {
        self.shared.pool.close_idle();
        self.writer.close().await;
    }
}

impl Shared {
    fn read<T>(&self, scope: &Scope, query: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        let read = |db: &_| query(&View { db, scope }).map_err(|failure| errors::unless_too_new(db, failure));
        self.pool.with_reader(read).map_err(|failure| self.explain(failure))
    }
}
