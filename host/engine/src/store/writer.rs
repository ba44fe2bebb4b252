//! The writer thread. It commits whatever has queued as one group, with a savepoint per command.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{Kind, Scope, Shared, Stored, View, errors, journal, schema};
use crate::base::failure::{Failure, Result};
use crate::base::limits;

const SLOW_SYNC: Duration = Duration::from_millis(2);

/// What waiters need to know of a changed record.
pub struct Touched {
    pub key: i64,
    pub project: i64,
    pub kind: Kind,
    /// It is ready, or may have let another become so.
    pub ready: bool,
    /// Whose inboxes may have changed.
    pub inboxes: Vec<String>,
}

impl From<&Stored> for Touched {
    fn from(stored: &Stored) -> Self {
        let standing = &stored.item.standing;
        let frees_locks = !standing.locks.is_empty() && stored.item.claim.is_none();
        let awaited = standing.awaits.iter().map(|awaited| awaited.address());
        Self {
            key: stored.key,
            project: stored.project,
            kind: stored.kind(),
            ready: standing.ready || frees_locks,
            inboxes: awaited.chain(stored.item.participants()).map(String::from).collect(),
        }
    }
}

pub struct Committed {
    /// The journal's last row before and after the commit.
    pub journal: (i64, i64),
    pub touched: Vec<Touched>,
}

/// The open write transaction.
pub struct Tx<'a> {
    pub(super) db: &'a Connection,
    pub(super) journal_head: i64,
    pub(super) touched: Vec<Touched>,
    /// Refusals outlive the rollback of the command that met them.
    pub(super) refusals: Vec<super::refusals::Refused>,
}

impl<'a> Tx<'a> {
    pub(super) fn new(db: &'a Connection) -> Result<Self> {
        Ok(Self { db, journal_head: journal::head(db)?, touched: vec![], refusals: vec![] })
    }

    pub fn view<'v>(&'v self, scope: &'v Scope) -> View<'v> {
        View { db: self.db, scope }
    }

    pub(super) fn run(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(parameters)?)
    }

    /// Runs one command. The outer error is the store's and ends the transaction; the inner one
    /// undoes only this command.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<Result<T>> {
        let (journal_head, touched) = (self.journal_head, self.touched.len());
        self.run("SAVEPOINT command", [])?;
        let outcome = catch_unwind(AssertUnwindSafe(|| work(self)))
            .unwrap_or_else(|_| Err(Failure::internal("a write panicked")));
        match &outcome {
            Ok(_) => {}
            Err(failure) if errors::is_fatal(failure) || self.db.is_autocommit() => return Err(failure.clone()),
            Err(_) => {
                self.run("ROLLBACK TO command", [])?;
                self.journal_head = journal_head;
                self.touched.truncate(touched);
            }
        }
        self.run("RELEASE command", [])?;
        Ok(outcome)
    }
}

trait Job: Send {
    fn run(&mut self, tx: &mut Tx) -> Result;
    fn reply(self: Box<Self>, commit: &Result);
}

struct Queued<T, F> {
    work: Option<F>,
    outcome: Option<Result<T>>,
    caller: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnOnce(&mut Tx) -> Result<T> + Send> Job for Queued<T, F> {
    fn run(&mut self, tx: &mut Tx) -> Result {
        if let Some(work) = self.work.take().filter(|_| !self.caller.is_closed()) {
            self.outcome = Some(tx.attempt(work)?);
        }
        Ok(())
    }

    fn reply(self: Box<Self>, commit: &Result) {
        if let Some(outcome) = commit.clone().err().map(Err).or(self.outcome) {
            let _ = self.caller.send(outcome);
        }
    }
}

enum Request {
    Write(Box<dyn Job>),
    Close(oneshot::Sender<()>),
}

/// The way to the writer thread.
pub struct Writer(mpsc::Sender<Request>);

impl Writer {
    pub fn start(
        shared: Arc<Shared>,
        warm_up: impl FnOnce() + Send + 'static,
        announce: impl Fn(Committed) + Send + 'static,
    ) -> Self {
        let (sender, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("writer".into()).stack_size(4 << 20);
        thread.spawn(move || serve(&shared, &queue, warm_up, announce)).expect("the system can start a thread");
        Self(sender)
    }

    pub async fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (caller, reply) = oneshot::channel();
        let _ = self.0.send(Request::Write(Box::new(Queued { work: Some(work), outcome: None, caller })));
        reply.await.unwrap_or_else(|_| {
            Err(Failure::new(
                "shutting_down",
                "Docket is stopping, and nothing was written.",
                "Try again once it is back.",
            ))
        })
    }

    pub async fn close(&self) {
        let (done, closed) = oneshot::channel();
        let _ = self.0.send(Request::Close(done));
        let _ = closed.await;
    }
}

/// One transaction's jobs.
struct Group<'q> {
    jobs: Vec<Box<dyn Job>>,
    queue: &'q mpsc::Receiver<Request>,
    closing: Option<oneshot::Sender<()>>,
    last_sync: Duration,
}

impl Group<'_> {
    fn add(&mut self, request: Request) {
        match request {
            Request::Write(job) => self.jobs.push(job),
            Request::Close(done) => self.closing = Some(done),
        }
    }

    fn top_up(&mut self) {
        while self.jobs.len() < limits::COMMANDS_PER_COMMIT
            && let Ok(request) = self.queue.try_recv()
        {
            self.add(request);
        }
    }

    fn commit(&mut self, shared: &Shared, db: &Connection) -> Result<Committed> {
        shared.lease.require_free()?;
        db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        // The lease may have been taken while this waited for the lock.
        shared.lease.require_free()?;
        schema::require_known(schema::version(db)?)?;
        let mut tx = Tx::new(db)?;
        let journal_before = tx.journal_head;
        self.top_up();
        let mut done = 0;
        while let Some(job) = self.jobs.get_mut(done) {
            job.run(&mut tx)?;
            done += 1;
            // On a quick disk latecomers do better in the next group, whose work overlaps these callers' replies.
            if self.last_sync > SLOW_SYNC {
                self.top_up();
            }
        }
        tx.log_refusals()?;
        let start = Instant::now();
        tx.run("COMMIT", [])?;
        self.last_sync = start.elapsed();
        Ok(Committed { journal: (journal_before, tx.journal_head), touched: tx.touched })
    }
}

fn connect<'c>(shared: &Shared, slot: &'c mut Option<(u64, Connection)>) -> Result<&'c Connection> {
    shared.pool.follow_replacement();
    shared.health.follow_verdicts();
    let epoch = shared.pool.epoch();
    slot.take_if(|(opened_in, _)| *opened_in != epoch);
    shared.health.require_sound()?;
    let connected = match slot.take() {
        Some(connected) => connected,
        None => (epoch, shared.pool.open_writer()?),
    };
    Ok(&slot.insert(connected).1)
}

fn serve(shared: &Shared, queue: &mpsc::Receiver<Request>, warm_up: impl FnOnce(), announce: impl Fn(Committed)) {
    let (mut connection, mut warm_up) = (None, Some(warm_up));
    let mut group = Group { jobs: vec![], queue, closing: None, last_sync: Duration::ZERO };
    while group.closing.is_none() {
        let Ok(request) = queue.recv() else { return };
        group.add(request);
        if group.jobs.is_empty() {
            break;
        }
        if let Some(warm_up) = warm_up.take() {
            warm_up();
        }
        let committed = connect(shared, &mut connection).and_then(|db| group.commit(shared, db));
        let outcome = committed.map(&announce).map_err(|failure| {
            // Closing the connection rolls back. Those queued behind would only meet the same fault.
            connection = None;
            group.top_up();
            shared.explain(failure)
        });
        group.jobs.drain(..).for_each(|job| job.reply(&outcome));
    }
    if let Some((_, db)) = connection.take() {
        // Without waiting: if another process is busy, the last one to close does it.
        let _ = db.busy_timeout(Duration::ZERO).and_then(|()| db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"));
    }
    if let Some(done) = group.closing {
        let _ = done.send(());
    }
}
