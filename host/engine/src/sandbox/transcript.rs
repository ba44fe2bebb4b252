//! A record of calls into a policy, which another host can repeat and compare.

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Default)]
pub struct Transcript(Mutex<Vec<Value>>);

impl Transcript {
    pub(super) fn note(&self, function: &str, arguments: &impl Serialize, result: &impl Serialize) {
        self.0.lock().push(json!({"function": function, "arguments": arguments, "result": result}));
    }

    /// The calls since the last time, oldest first.
    pub fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.0.lock())
    }
}
