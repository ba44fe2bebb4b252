use std::io;

use fastrand::Rng;
use serde_json::Value;

use crate::Client;

/// What an agent may be told when another was quicker, or its lease ran out. One whose server died in a task still
/// holds that, so its next review is tied to the task and keeps it open.
const LOST_RACES: [&str; 4] = ["invalid_transition", "stale_claim", "already_answered", "review_required"];

/// A write that a server said it had made.
#[derive(Debug)]
pub struct Ack {
    pub tool: &'static str,
    pub arguments: Value,
    pub record: String,
    /// The status that the write moved the record to.
    pub status: String,
    /// The claim generation that the write took or used.
    pub generation: Option<u64>,
    pub replayed: bool,
}

/// An identity and its memory, which outlive its servers.
pub struct Agent {
    pub name: String,
    pub rng: Rng,
    pub acks: Vec<Ack>,
    pub faults: Vec<String>,
    pub kills: u64,
    /// The directory of the project that has a check.
    pub checked_project: String,
}

impl Agent {
    pub fn new(name: String, rng: Rng, checked_project: String) -> Self {
        Self { name, rng, acks: vec![], faults: vec![], kills: 0, checked_project }
    }

    /// Stays the same until the tool's next acknowledgement, so a call cut off by a kill is retried.
    pub fn idempotency_key(&self, tool: &str) -> String {
        format!("{}-{tool}-{}", self.name, self.acks.iter().filter(|ack| ack.tool == tool).count())
    }

    /// The tool's reply, or null if it was refused.
    pub fn call(&mut self, client: &mut Client, tool: &str, arguments: Value) -> io::Result<Value> {
        Ok(client.try_call(tool, arguments)?.unwrap_or_else(|refusal| {
            if !LOST_RACES.iter().any(|code| refusal["code"] == *code) {
                self.faults.push(format!("{tool} refused {}: {refusal}", self.name));
            }
            Value::Null
        }))
    }

    /// Calls a tool that changes a record's status, and remembers it if the reply names one in `id_field`.
    pub fn write(
        &mut self,
        client: &mut Client,
        tool: &'static str,
        id_field: &str,
        arguments: Value,
    ) -> io::Result<Option<&Ack>> {
        let reply = self.call(client, tool, arguments.clone())?;
        let Some(record) = reply[id_field].as_str() else { return Ok(None) };
        let status = reply["status"].as_str().or(reply["new_status"].as_str()).expect("a status");
        self.acks.push(Ack {
            tool,
            record: record.into(),
            status: status.into(),
            generation: arguments["claim_generation"].as_u64().or(reply["claim_generation"].as_u64()),
            replayed: reply["replayed"] == true,
            arguments,
        });
        Ok(self.acks.last())
    }
}
