//! Time as the store keeps it (milliseconds since 1970, UTC) and as replies show it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;

pub const SECOND: u64 = 1000;
pub const HOUR: u64 = 3600 * SECOND;
pub const DAY: u64 = 24 * HOUR;

pub fn millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as u64)
}

const RUNNING: u64 = u64::MAX;
static STOPPED_AT: AtomicU64 = AtomicU64::new(RUNNING);

/// For scenarios. It holds for the whole process.
pub fn stop_at(millis: u64) {
    STOPPED_AT.store(millis, Ordering::Relaxed);
}

pub fn now() -> u64 {
    match STOPPED_AT.load(Ordering::Relaxed) {
        RUNNING => millis(SystemTime::now()),
        stopped => stopped,
    }
}

/// Whether `at` is less than `span` ago. A time in the future is not: the clock has been set back since.
pub fn is_within_last(span: u64, at: u64) -> bool {
    now().checked_sub(at).is_some_and(|age| age < span)
}

fn timestamp(millis: u64) -> Timestamp {
    Timestamp::from_millisecond(millis as i64).unwrap_or(Timestamp::MAX)
}

/// `2027-01-02 09:49:28`
pub fn plain(millis: u64) -> String {
    timestamp(millis).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// `2027-01-02T09:49:28.474Z`
pub fn iso(millis: u64) -> String {
    format!("{:.3}", timestamp(millis))
}

pub fn serialize_plain<S: serde::Serializer>(millis: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&plain(*millis))
}
