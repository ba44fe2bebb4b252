use std::io;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{Ack, Agent, Workload};
use crate::{Client, Home, PATIENCE, Repo};

const ID: &str = "review_id";
const CREATE: &str = "create_review with a check";

pub const WORKLOAD: Workload = Workload { settings: &[], steps: &[create], read_back };

/// A project whose check also fails if a tree has anything left of another revision.
pub fn project(home: &Home) -> Repo {
    let repo = Repo::with(&[("start.txt", "good\n")]);
    let script = "! grep -l bad *.txt && test $(ls | wc -l) -le 2";
    home.human(&["--project", repo.dir(), "check", "set", "tests", "--", "sh", "-c", script]).ok();
    repo
}

fn create(agent: &mut Agent, client: &mut Client) -> io::Result<()> {
    // Few processes live long enough to finish one, so most are left for the audit's server.
    let made = agent.acks.iter().filter(|ack| ack.tool == CREATE).count() as u64;
    if made > agent.kills / 8 {
        return Ok(());
    }
    // A retry must send the same arguments, so they follow from the key.
    let key = format!("{}-checked-{made}", agent.name);
    let word = if key.bytes().map(u32::from).sum::<u32>() % 3 == 0 { "bad" } else { "good" };
    let diff = format!("--- /dev/null\n+++ b/{key}.txt\n@@ -0,0 +1 @@\n+{word}\n");
    let arguments = json!({"intent": word, "diff": diff, "project": agent.checked_project, "idempotency_key": key});
    if agent.write(client, "create_review", ID, arguments)?.is_some() {
        agent.acks.last_mut().unwrap().tool = CREATE;
    }
    Ok(())
}

/// However often its run was killed, each revision ends with its own result.
fn read_back(client: &mut Client, ack: &Ack) -> Option<String> {
    if ack.tool != CREATE {
        return None;
    }
    let (wanted, began) = (if ack.arguments["intent"] == "bad" { "failed" } else { "passed" }, Instant::now());
    loop {
        let arguments = json!({ID: ack.record, "project": ack.arguments["project"]});
        let (Ok(reply) | Err(reply)) = client.call("get_review_status", arguments);
        let status = &reply["checks"][0]["status"];
        if status != "pending" || began.elapsed() > 5 * PATIENCE {
            return (status != wanted).then(|| format!("{ack:?} reads back as {reply}"));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
