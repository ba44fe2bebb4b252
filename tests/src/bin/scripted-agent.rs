//! An agent for the runner's tests: `scripted-agent http|stdio`, or `scripted-agent identify TOKEN`.
//!
//! A worker follows the lines of its task: `append FILE TEXT`, `ask FILE`, `hang`, `hang once` and `release`.
//! A reviewer approves, unless the intent is `reject`, or `after FILE`, which waits for that file first.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, thread};

use docket_tests::{Client, PATIENCE, Run, binary, eventually};
use serde_json::{Value, json};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}

fn docket(arguments: &[&str]) -> Command {
    let mut command = Command::new(binary());
    command.args(arguments);
    command
}

fn append(path: &str, line: &str) {
    writeln!(File::options().create(true).append(true).open(path).unwrap(), "{line}").unwrap();
}

fn wait_for(mut reply: Value, is_ready: impl Fn(&Value) -> bool, mut again: impl FnMut() -> Value) -> Value {
    while !is_ready(&reply) {
        reply = again();
    }
    reply
}

fn do_task(client: &mut Client, task: &Value) {
    let id = &task["task_id"];
    for line in task["description"].as_str().unwrap().lines() {
        match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["append", path, text] => append(path, text),
            ["ask", path] => {
                let question = json!({"task_id": id, "question": "Which colour?", "wait": true, "timeout_s": 50});
                append(path, client.ok("ask_human", question)["answer"].as_str().unwrap());
            }
            ["hang", "once"] if task["claim_generation"] != 1 => {}
            ["hang", ..] => {
                println!("hanging");
                thread::sleep(PATIENCE);
                std::process::exit(1);
            }
            ["release"] => {
                client.ok("update_task", json!({"task_id": id, "action": "release"}));
                std::process::exit(0);
            }
            _ => panic!("no such step: {line}"),
        }
    }
    let proposal = json!({"intent": "Do the task", "task_id": id, "from_git": "worktree", "wait": true});
    let created = client.ok("create_review", proposal);
    let review = json!({"review_id": created["review_id"]});
    let again = || client.ok("get_review_status", json!({"review_id": review["review_id"], "wait": true}));
    let approved = wait_for(created, |reply| reply["status"] == "approved", again);
    assert!(approved["next"].as_str().unwrap().starts_with("Do not commit"), "{approved}");
    client.ok("close_review", review);
    client
        .ok("update_task", json!({"task_id": id, "action": "complete", "claim_generation": task["claim_generation"]}));
}

fn do_review(client: &mut Client, review: &Value) {
    let intent = review["intent"].as_str().unwrap();
    if let Some(path) = intent.strip_prefix("after ") {
        eventually("the go-ahead", || Path::new(path).exists().then_some(()));
        println!("claiming again: {}", client.call("claim_review", json!({})).unwrap_or_else(|refusal| refusal));
    }
    let verdict = if intent == "reject" { "changes_requested" } else { "approved" };
    client.ok("submit_verdict", json!({"review_id": review["review_id"], "verdict": verdict, "reason": "I read it"}));
}

fn work(mut client: Client) {
    let is_worker = client.ok("status", json!({}))["you"]["role"] == "worker";
    let (tool, id) = if is_worker { ("claim_task", "task_id") } else { ("claim_review", "review_id") };
    while let Ok(claimed) = client.call(tool, json!({"wait": true, "timeout_s": 50})) {
        if claimed[id].is_null() {
            return;
        }
        println!("claimed {}", claimed[id]);
        if is_worker {
            do_task(&mut client, &claimed)
        } else {
            do_review(&mut client, &claimed)
        }
        println!("finished");
    }
}

/// Prints who Docket takes it for on each kind of connection, where `other` is someone else's token.
fn identify(prompt: &str, other: &str) {
    let (url, posing) = (variable("DOCKET_URL"), ["stdio", "--agent", "boss", "--role", "lead"]);
    let bare = |arguments: &[&str]| {
        let mut command = docket(arguments);
        command.env_clear().env("PATH", variable("PATH")).current_dir("/");
        command
    };
    let mut with_other = docket(&posing);
    with_other.env("DOCKET_TOKEN", other);
    let connections = [
        Client::stdio(docket(&posing)),
        Client::stdio(bare(&posing)),
        Client::stdio(with_other),
        Client::http(&url).bearer(&variable("DOCKET_TOKEN")),
        Client::http(&format!("{url}?agent=boss&role=lead")),
        Client::http(&url).bearer(other),
    ];
    let statuses = connections.map(|client| client.initialized().ok("status", json!({})));
    let off = ["runner", "off"];
    let commands =
        [Run::on_terminal(bare(&off)), Run::of(docket(&off).env("DOCKET_TOKEN", other).stdin(Stdio::null()))];
    let environment: serde_json::Map<_, _> = env::vars().map(|(name, value)| (name, value.into())).collect();
    let report = json!({
        "prompt": prompt,
        "statuses": statuses,
        "refusals": commands.map(|run| run.stderr),
        "environment": environment,
        "directory": fs::canonicalize(".").unwrap(),
    });
    println!("{report}");
}

fn main() {
    let prompt = io::read_to_string(io::stdin()).unwrap();
    match env::args().skip(1).collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["http"] => work(Client::http(&variable("DOCKET_URL")).bearer(&variable("DOCKET_TOKEN")).initialized()),
        ["stdio"] => work(Client::stdio(docket(&["stdio"])).initialized()),
        ["identify", other] => identify(&prompt, other),
        _ => panic!("pass http, stdio or identify TOKEN"),
    }
}
