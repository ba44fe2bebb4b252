//! An instance of the built-in policy that serves many decisions.
//!
//! That policy keeps nothing between calls, and a fresh instance would double what a decision costs.

use parking_lot::Mutex;
use wasmtime::Store;

use super::bindings::{self, PolicyPre};
use super::sandbox::{Guest, Sandbox, explain, refuel};
use super::types::{Command, Context, Decision, Refusal, Snapshot};

/// A decision that burns more may have grown the instance's memory, which never shrinks.
const ORDINARY_FUEL: u64 = 1_000_000;

#[derive(Default)]
pub struct Resident(Mutex<Option<(Store<Guest>, bindings::Policy)>>);

impl Resident {
    /// None if another thread is using it.
    pub fn decide(
        &self,
        sandbox: &Sandbox,
        fuel: u64,
        (context, snapshot, command): (&Context, &Snapshot, &Command),
    ) -> Option<Result<Result<Decision, Refusal>, String>> {
        let mut kept = self.0.try_lock()?;
        let start = || {
            let mut store = Guest::default().into_store(sandbox.linked.engine(), fuel)?;
            let policy = PolicyPre::new(sandbox.linked.clone())?.instantiate(&mut store)?;
            wasmtime::Result::<_>::Ok((store, policy))
        };
        let (mut store, policy) = match kept.take().map_or_else(start, Ok) {
            Ok(instance) => instance,
            Err(error) => return Some(Err(error.to_string())),
        };
        let decided =
            refuel(&mut store, fuel).and_then(|()| policy.call_decide(&mut store, context, snapshot, command));
        let decided = decided.map_err(|error| explain(&error, store.data()));
        if decided.is_ok() && store.get_fuel().is_ok_and(|left| fuel - left <= ORDINARY_FUEL) {
            *kept = Some((store, policy));
        }
        Some(decided)
    }
}
