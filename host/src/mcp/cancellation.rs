//! `notifications/cancelled` over HTTP, where it comes in a request of its own.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::RequestId;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

const LONGEST_NOTICE: usize = 16 * 1024;
const METHOD: &str = "notifications/cancelled";

/// Whose request it is, and its id.
type Key = (String, RequestId);

/// The calls that are waiting. Two windows on one URL can have the same key, and then both waits end: the other
/// window only has to call again, while a wait that lived on would claim work for nobody.
#[derive(Default)]
pub struct Waits(Mutex<HashMap<Key, (CancellationToken, usize)>>);

/// Keeps a call among the waiting.
pub struct Listed {
    waits: Arc<Waits>,
    key: Key,
    pub cancelled: CancellationToken,
}

impl Waits {
    pub fn list(self: &Arc<Self>, key: Key) -> Listed {
        let mut waits = self.0.lock();
        let (cancelled, count) = waits.entry(key.clone()).or_default();
        *count += 1;
        Listed { waits: self.clone(), key, cancelled: cancelled.clone() }
    }

    pub fn cancel(&self, key: &Key) {
        let mut waits = self.0.lock();
        if let Some((cancelled, _)) = waits.remove(key) {
            cancelled.cancel();
        }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        let mut waits = self.waits.0.lock();
        // Once it is cancelled, the key may be a later call's.
        if let Some((_, count)) = waits.get_mut(&self.key).filter(|_| !self.cancelled.is_cancelled()) {
            *count -= 1;
            if *count == 0 {
                waits.remove(&self.key);
            }
        }
    }
}

/// The request that a message cancels, if it is such a message.
pub fn cancelled_by(json: &[u8]) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Notice {
        method: String,
        params: Params,
    }
    #[derive(Deserialize)]
    struct Params {
        #[serde(rename = "requestId")]
        id: RequestId,
    }
    let text = str::from_utf8(Some(json).filter(|json| json.len() <= LONGEST_NOTICE)?).ok()?;
    let notice: Notice = text.contains("cancelled").then(|| serde_json::from_str(text).ok())??;
    (notice.method == METHOD).then_some(notice.params.id)
}
