//! An instance of the built-in policy that serves many decisions.
//!
//! That policy keeps nothing between calls, and a fresh instance would double what a decision costs.

use parking_lot::Mutex;
use wasmtime::Store;

use super::limits::Budget;
use super::linked::{Guest, Linked, explain, refuel};
use crate::model::bindings::{WholePolicy, WholePolicyPre};

/// A call that burns more may have grown the instance's memory, which never shrinks.
const ORDINARY_FUEL: u64 = 1_000_000;
/// So may one that is handed more, since copying it in burns nothing.
const ORDINARY_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Resident(Mutex<Option<(Store<Guest>, WholePolicy)>>);

impl Resident {
    /// None if another thread is using it.
    pub fn call<T>(
        &self,
        linked: &Linked,
        budget: Budget,
        call: impl FnOnce(&WholePolicy, &mut Store<Guest>) -> wasmtime::Result<T>,
    ) -> Option<Result<T, String>> {
        let mut kept = self.0.try_lock()?;
        let start = || {
            let mut store = Guest::default().into_store(linked.ready.engine(), budget)?;
            let policy = WholePolicyPre::new(linked.ready.clone())?.instantiate(&mut store)?;
            wasmtime::Result::<_>::Ok((store, policy))
        };
        let (mut store, policy) = match kept.take().map_or_else(start, Ok) {
            Ok(instance) => instance,
            Err(error) => return Some(Err(error.to_string())),
        };
        let result = refuel(&mut store, budget).and_then(|()| call(&policy, &mut store));
        let result = result.map_err(|error| explain(&error, store.data()));
        let was_light = store.get_fuel().is_ok_and(|left| budget.fuel - left <= ORDINARY_FUEL);
        if result.is_ok() && was_light && budget.handed_bytes <= ORDINARY_BYTES {
            *kept = Some((store, policy));
        }
        Some(result)
    }
}
