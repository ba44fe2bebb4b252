//! Who the caller is, how much work is open, and whether the store is well.

use std::collections::BTreeMap;

use super::call::{Call, Request};
use super::checks::{self, InProgress};
use super::docket::Docket;
use super::gate_state::{self, GateOff};
use crate::base::failure::{Failure, Result, STORE_CORRUPT};
use crate::base::{clock, sqlite};
use crate::model::Kind;
use crate::replies;
use crate::store::{Filter, Integrity, LeaseHolder, Scope, View};

replies! {
    struct StoreHealth {
        /// `ok`, `unchecked`, `busy` or `corrupt`.
        integrity: &'static str,
        checked_at?: Option<String>,
        reason?: Option<String>,
        /// The integrity, or `busy` while another process holds the writer lease, or `read_only`.
        state: &'static str,
        writer?: Option<LeaseHolder>,
        problem?: Option<Failure>,
    }

    struct You {
        id: String,
        name: String,
        role: String,
        known_by: String,
    }

    struct CurrentProject {
        name: String,
        id: String,
        tier: &'static str,
        tree: Option<String>,
        pinned?: bool,
        /// The caller is in no project, and sees all that it may.
        hub?: bool,
    }

    struct OpenEntries {
        open_goals: u64,
        open_drafts: u64,
    }

    /// Reviews and tasks are counted by status.
    struct OpenWork {
        project: CurrentProject,
        reviews: BTreeMap<String, u64>,
        tasks: BTreeMap<String, u64>,
        ledger: OpenEntries,
        checks?: Vec<InProgress>,
    }

    struct Status {
        version: &'static str,
        you: You,
        /// None if the store cannot be read.
        #[serde(flatten)]
        work: Option<OpenWork>,
        problem?: Option<Failure>,
        gate_off?: Vec<GateOff>,
        store: StoreHealth,
    }

    struct Rechecked {
        store: StoreHealth,
    }
}

pub fn store_health(docket: &Docket) -> StoreHealth {
    let (writer, problem) = (docket.store.lease_holder(), docket.require_sound().err());
    let (integrity, checked_at, reason) = match docket.store.integrity() {
        Integrity::Ok { checked_at } => ("ok", Some(clock::iso(checked_at)), None),
        Integrity::Unchecked(reason) => ("unchecked", None, Some(reason)),
        Integrity::Busy => ("busy", None, None),
        Integrity::Corrupt(_) => ("corrupt", None, None),
    };
    let state = if writer.is_some() && problem.is_none() { "busy" } else { integrity };
    StoreHealth { integrity, checked_at, reason, state, writer, problem }
}

/// Also tries whether the home takes writes, which costs too much for anyone to ask of `/health`.
pub(super) fn probed_health(docket: &Docket) -> StoreHealth {
    let health = store_health(docket);
    let unwritable = health.problem.is_none().then(|| docket.store.require_writable().err()).flatten();
    match unwritable.filter(sqlite::is_unwritable) {
        Some(problem) => StoreHealth { state: "read_only", problem: Some(problem), ..health },
        None => health,
    }
}

fn open_work(call: &Call, view: &View) -> Result<OpenWork> {
    let (own, tier) = (call.project(), call.tier());
    let project = CurrentProject {
        name: own.name.clone(),
        id: own.id.clone(),
        tier,
        tree: call.tree().map(|tree| tree.to_string_lossy().into()),
        pinned: call.resolved.is_pinned,
        hub: tier == "default" && *call.scope() != Scope::of(own.key),
    };
    let open = |kind: &str| view.count(&Filter { category: Some(kind.into()), ..Filter::open(Kind::Entry) });
    Ok(OpenWork {
        project,
        reviews: view.count_by_status(&Filter::open(Kind::Review))?,
        tasks: view.count_by_status(&Filter::open(Kind::Task))?,
        checks: checks::in_progress(call, view)?,
        ledger: OpenEntries { open_goals: open("goal")?, open_drafts: open("draft")? },
    })
}

/// It answers even when the store cannot be read.
pub async fn status(request: Request, (): ()) -> Result<Status> {
    let (docket, actor) = (request.docket.clone(), request.actor.clone());
    docket.store.refresh();
    let call = request.enter().await;
    let gate_off = if let Ok(call) = &call { gate_state::here(call).await } else { vec![] };
    let (work, problem) = match call.and_then(|call| call.peek(|view| open_work(&call, view))) {
        Ok(work) => (Some(work), None),
        Err(failure) if failure.is(STORE_CORRUPT) => (None, None),
        Err(failure) if sqlite::is_unwritable(&failure) || docket.store.ready().await.is_err() => (None, Some(failure)),
        Err(failure) => return Err(failure),
    };
    docket.store.settle().await;
    let you = You { id: actor.party.id, name: actor.alias, role: actor.role, known_by: actor.party.known_by };
    Ok(Status { version: env!("CARGO_PKG_VERSION"), you, work, problem, gate_off, store: probed_health(&docket) })
}

/// Opens the store afresh and checks it again.
pub async fn recheck(Request { docket, .. }: Request, (): ()) -> Result<Rechecked> {
    docket.store.recheck().await;
    docket.components.forget_broken();
    Ok(Rechecked { store: probed_health(&docket) })
}
