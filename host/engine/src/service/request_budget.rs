//! Bounds the memory that this process's large requests hold together. They take turns, in order of arrival.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::base::limits;

static BUDGET: Semaphore = Semaphore::const_new(limits::LARGE_REQUESTS_BYTES);

tokio::task_local! {
    static CURRENT: Share;
}

/// A request's part of the budget. It is given back when the last clone is dropped, or when its call begins to wait.
#[derive(Clone, Default)]
pub struct Share(Option<Arc<Mutex<Option<SemaphorePermit<'static>>>>>);

impl Share {
    /// Waits until there is room for a request of this weight. A small one never waits.
    pub async fn take(weight: usize) -> Self {
        if weight <= limits::SMALL_REQUEST_BYTES {
            return Self::default();
        }
        let permit = BUDGET.acquire_many(weight.min(limits::LARGE_REQUESTS_BYTES) as u32).await;
        Self(Some(Arc::new(Mutex::new(permit.ok()))))
    }

    /// Runs the call that this share was taken for.
    pub fn during<F: Future>(self, call: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, call)
    }
}

/// A call that waits has stored its input, and must not keep others out for minutes.
pub(super) fn give_back() {
    let _ = CURRENT.try_with(|share| share.0.as_ref().map(|permit| permit.lock().take()));
}
