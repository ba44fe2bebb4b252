//! Time as the store keeps it (milliseconds since 1970, UTC) and as replies show it.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use parking_lot::Mutex;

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

/// A process that was not run for this long takes it that the machine slept.
const LONGEST_PAUSE: u64 = 5 * SECOND;

/// What a process that looks at the clock all the time has seen of it.
struct Watch {
    last_look: u64,
    last_sleep: Option<Range<u64>>,
    has_jumped: bool,
}

static WATCH: Mutex<Option<Watch>> = Mutex::new(None);

impl Watch {
    fn look(&mut self) -> &mut Self {
        let (before, now) = (self.last_look, now());
        if now.abs_diff(before) > LONGEST_PAUSE {
            (self.last_sleep, self.has_jumped) = ((now > before).then_some(before..now), true);
        }
        self.last_look = now;
        self
    }
}

/// Whether the clock has jumped, either way, since the last call. Once called, it must be called every second.
pub fn has_jumped() -> bool {
    let mut watch = WATCH.lock();
    let watch = watch.get_or_insert_with(|| Watch { last_look: now(), last_sleep: None, has_jumped: false });
    std::mem::take(&mut watch.look().has_jumped)
}

/// When the machine last slept. Only a process that calls `has_jumped` knows.
pub fn last_sleep() -> Option<Range<u64>> {
    WATCH.lock().as_mut()?.look().last_sleep.clone()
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
