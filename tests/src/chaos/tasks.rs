use std::io;

use serde_json::json;

use super::{Ack, Agent, Workload};
use crate::Client;

const ID: &str = "task_id";
const QUESTION: &str = "Which way?";
const ANSWER: &str = "Left";

pub const WORKLOAD: Workload = Workload {
    // There is no human here, so lost claims must not wait for one.
    settings: &[("task.lease_seconds", "1"), ("task.max_lost_claims", "1000"), ("task.max_rejections", "1000")],
    steps: &[submit, work, work, answer],
    read_back,
};

fn submit(agent: &mut Agent, client: &mut Client) -> io::Result<()> {
    let key = agent.idempotency_key("submit_task");
    // A retry must send the same arguments, so these follow from the agent's earlier tasks.
    let earlier: Vec<_> = agent.acks.iter().filter(|ack| ack.tool == "submit_task").map(|ack| &ack.record).collect();
    let dependency = earlier.last().filter(|_| earlier.len() % 3 == 1);
    let file = (earlier.len() % 4 == 2).then_some("shared.txt");
    let arguments = json!({"description": key, "depends_on": dependency.as_slice(), "files": file.as_slice(), "idempotency_key": key});
    agent.write(client, "submit_task", ID, arguments).map(drop)
}

fn work(agent: &mut Agent, client: &mut Client) -> io::Result<()> {
    let Some(claim) = agent.write(client, "claim_task", ID, json!({}))? else { return Ok(()) };
    let mut arguments = json!({ID: claim.record, "claim_generation": claim.generation});
    let choice = agent.rng.u8(..4);
    if choice == 0 {
        arguments["question"] = format!("{QUESTION} ({})", arguments["claim_generation"]).into();
        if agent.write(client, "ask_human", ID, arguments)?.is_some() {
            // The reply has the status after an answer, if one came that soon.
            agent.acks.last_mut().unwrap().status = "awaiting_human".into();
        }
        return Ok(());
    }
    arguments["action"] = if choice == 1 { "release" } else { "complete" }.into();
    arguments["note"] = agent.name.clone().into();
    agent.write(client, "update_task", ID, arguments).map(drop)
}

fn answer(agent: &mut Agent, client: &mut Client) -> io::Result<()> {
    let waiting = agent.call(client, "list_tasks", json!({"status_filter": "awaiting_human", "limit": 1}))?;
    let Some(id) = waiting["tasks"][0][ID].as_str() else { return Ok(()) };
    let task = agent.call(client, "get_status", json!({ID: id}))?;
    let Some(decision) = task["pending_decisions"][0]["id"].as_str() else { return Ok(()) };
    if task["running_agents"][0] == agent.name {
        return Ok(());
    }
    agent.write(client, "provide_input", ID, json!({ID: id, "decision_id": decision, "response": ANSWER})).map(drop)
}

fn read_back(client: &mut Client, ack: &Ack) -> Option<String> {
    ack.arguments.get(ID).or(ack.arguments.get("description"))?;
    let (Ok(task) | Err(task)) = client.call("get_status", json!({ID: ack.record}));
    let entries = |field: &str| task[field].as_array().into_iter().flatten();
    let is_kept = match ack.tool {
        "submit_task" => task["description"] == ack.arguments["description"],
        "ask_human" => {
            entries("answers").chain(entries("pending_decisions")).any(|it| it["question"] == ack.arguments["question"])
        }
        "provide_input" => {
            entries("answers").any(|it| it["id"] == ack.arguments["decision_id"] && it["resolution"] == ANSWER)
        }
        "update_task" if ack.status == "complete" => {
            task["outcome"] == ack.arguments["note"] && entries("dependencies").all(|it| it["status"] == "complete")
        }
        _ => true,
    };
    (!is_kept).then(|| format!("{ack:?} reads back as {task}"))
}
