//! The calls that scenarios are made of, each with its reply checked.

use docket_tests::Client;
use serde_json::{Value, json};

use crate::target::Service;

pub const WRITES_PER_LIFECYCLE: f64 = 4.0;

/// An author and a reviewer on different sessions. Only one of them has a call in flight.
pub struct Pair {
    pub author: Client,
    pub reviewer: Client,
}

/// A review that the pair's reviewer holds.
pub struct Claimed {
    pub id: Value,
    generation: Value,
}

pub fn ping(client: &mut Client) {
    let reply = client.result("ping", json!({}));
    assert!(reply.is_object(), "ping: {reply}");
}

/// The arguments of a `create_review` with no diff.
pub fn proposal() -> Value {
    json!({"intent": "Raise the price of pears", "agent_type": "author", "agent_role": "proposer", "phase": "1"})
}

pub const DIFF_LINE_BYTES: usize = 40;

/// A diff that adds a file. No two are alike, so that no cache can answer for one.
pub fn new_file_diff(path: &str, lines: usize) -> String {
    let line = format!("+pears of lot {:016x} cost 120\n", fastrand::u64(..));
    assert_eq!(line.len(), DIFF_LINE_BYTES);
    format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{lines} @@\n{}", line.repeat(lines))
}

/// The Python broker refuses with `isError: false`, so only the status shows that a call worked.
#[track_caller]
pub fn expect_status(reply: Value, status: &str) -> Value {
    assert!(reply["status"] == status, "expected {status}: {reply}");
    reply
}

impl Pair {
    pub fn connect(service: &Service) -> Self {
        Self { author: service.client(), reviewer: service.client() }
    }

    pub fn create_and_claim(&mut self, proposal: Value) -> Claimed {
        let id = expect_status(self.author.ok("create_review", proposal), "pending")["review_id"].take();
        let claim = self.reviewer.ok("claim_review", json!({"review_id": id, "reviewer_id": "reviewer"}));
        if let Some(offset) = claim.get("next_offset") {
            let rest = json!({"review_id": id, "offset": offset, "max_bytes": u32::MAX, "caller_id": "reviewer"});
            assert!(self.reviewer.ok("get_proposal", rest).get("next_offset").is_none());
        }
        Claimed { id, generation: expect_status(claim, "claimed")["claim_generation"].take() }
    }

    pub fn read_status(&mut self, review: &Claimed) {
        let reply = expect_status(self.author.ok("get_review_status", json!({"review_id": review.id})), "claimed");
        assert_eq!(reply["id"], review.id);
    }

    pub fn close(&mut self, review: &Claimed) {
        let reply = self.author.ok("close_review", json!({"review_id": review.id, "closer_role": "proposer"}));
        expect_status(reply, "closed");
    }

    /// Create, claim, approve, close.
    pub fn lifecycle(&mut self, proposal: Value) {
        let review = self.create_and_claim(proposal);
        expect_status(self.reviewer.ok("submit_verdict", review.approval()), "approved");
        self.close(&review);
    }
}

impl Claimed {
    /// The arguments of the `submit_verdict` that approves it.
    pub fn approval(&self) -> Value {
        json!({
            "review_id": self.id,
            "verdict": "approved",
            "reviewer_id": "reviewer",
            "claim_generation": self.generation,
        })
    }
}
