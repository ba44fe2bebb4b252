//! Times decisions of the built-in policy, each in a fresh instance, for the benchmark's `decision` scenario.
//!
//! Takes a number of seconds, and prints one line per review: the nanoseconds of its four decisions.

use std::io::Write;
use std::time::{Duration, Instant};

use docket_engine::base::home::Home;
use docket_engine::model::{Command, Context, Snapshot};
use docket_engine::sandbox::{Components, built_in_bytes};
use serde_json::{Value, from_value, json};

// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DIFF: &[u8] = b"--- a/prices.txt\n+++ b/prices.txt\n@@ -1,3 +1,3 @@\n apple 1\n-pear 2\n+pear 3\n plum 3\n";

fn step(name: &str, command: Value, status: &'static str) -> (Context, Command, &'static str) {
    let party = json!({"id": format!("agent:{name}"), "name": name, "known_by": "connection"});
    let context = json!({
        "now": 1_800_000_000_000_u64,
        "actor": {"party": party, "alias": name, "role": "lead", "predecessors": [], "since": 0},
        "new_ids": [uuid::Uuid::new_v4().to_string()],
        "project": "shop",
        "settings": [],
        "attributes": [],
    });
    (from_value(context).unwrap(), from_value(command).unwrap(), status)
}

fn main() {
    let budget = Duration::from_secs(std::env::args().nth(1).map_or(2, |seconds| seconds.parse().unwrap()));
    let home = tempfile::tempdir().unwrap();
    let components = Components::new(Home::locate(Some(home.path().into())).unwrap());
    let policy = components.admit(built_in_bytes()).unwrap();
    let patch =
        json!({"hash": "0".repeat(64), "size": DIFF.len(), "files": policy.inspect_diff(DIFF, false).unwrap().files});
    let steps = [
        step("author", json!({"Propose": {"intent": "Raise the price of pears", "patch": patch}}), "pending"),
        step("reviewer", json!({"ClaimReview": {}}), "claimed"),
        step("reviewer", json!({"Judge": {"verdict": "approved", "comments": [], "fence": {}}}), "approved"),
        step("author", json!({"CloseReview": {}}), "closed"),
    ];
    let (start, mut output) = (Instant::now(), std::io::BufWriter::new(std::io::stdout().lock()));
    while start.elapsed() < budget {
        let mut snapshot = Snapshot { subject: None, related: vec![], contenders: vec![] };
        let times = steps.each_ref().map(|(context, command, status)| {
            let before = Instant::now();
            let mut decision = policy.decide(context, &snapshot, command).unwrap();
            let took = before.elapsed();
            assert_eq!(snapshot.subject.insert(decision.items.remove(0)).status, *status);
            took.as_nanos().to_string()
        });
        writeln!(output, "{}", times.join(" ")).unwrap();
    }
}
