//! What this process remembers of each caller's recent calls.

use std::num::NonZero;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;

use crate::base::failure::{Failure, Result};

const CALLERS_KEPT: NonZero<usize> = NonZero::new(10_000).unwrap();
const LEASE_CHECK_INTERVAL: Duration = Duration::from_millis(200);

struct Recent {
    /// Calls that it may still make. It refills evenly, up to a minute's worth.
    allowance: f64,
    last_call: Instant,
    last_lease_check: Option<Instant>,
}

pub struct Activity {
    calls_per_minute: u32,
    callers: Mutex<LruCache<String, Recent>>,
}

impl Activity {
    pub fn new(calls_per_minute: u32) -> Self {
        let mut callers = LruCache::unbounded();
        callers.resize(CALLERS_KEPT);
        Self { calls_per_minute, callers: Mutex::new(callers) }
    }

    /// Counts a call against the rate limit. True when it is time to look at the caller's leases.
    pub fn admit(&self, id: &str) -> Result<bool> {
        let (now, limit) = (Instant::now(), f64::from(self.calls_per_minute));
        let mut callers = self.callers.lock();
        let recent =
            callers.get_or_insert_mut_ref(id, || Recent { allowance: limit, last_call: now, last_lease_check: None });
        if limit > 0.0 {
            let idle = now.duration_since(std::mem::replace(&mut recent.last_call, now));
            recent.allowance = (recent.allowance + idle.as_secs_f64() * limit / 60.0).min(limit);
            if recent.allowance < 1.0 {
                let seconds = ((1.0 - recent.allowance) * 60.0 / limit).ceil() as u64;
                let hint = format!("Try again in {seconds} s. To wait for a change, pass wait instead of polling.");
                return Err(Failure::new(
                    "rate_limited",
                    format!("Rate limit exceeded: {limit} calls a minute."),
                    hint,
                )
                .with("retry_after_s", seconds));
            }
            recent.allowance -= 1.0;
        }
        let is_due = recent.last_lease_check.is_none_or(|last| now.duration_since(last) >= LEASE_CHECK_INTERVAL);
        if is_due {
            recent.last_lease_check = Some(now);
        }
        Ok(is_due)
    }
}
