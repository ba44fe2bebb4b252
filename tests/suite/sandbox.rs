//! A policy or a rule that misbehaves writes nothing, and harms nothing else.

use crate::rules::{add_rule, component, intent};
use crate::settings::report;
use crate::support::*;

/// What both fixtures can do, and what the caller is told of it.
const FAULTS: [(&str, &str); 10] = [
    ("loop", "budget of work"),
    ("fill", "budget of work"),
    ("call", "budget of work"),
    ("panic", "as asked"),
    ("allocate", "memory allocation"),
    ("recurse", "stack"),
    ("print", "standard output"),
    ("chatter", "still here"),
    ("shout", "too much"),
    ("alarm", "store_corrupt"),
];

fn use_faulty_policy(home: &Home, project: &str) {
    home.human(&["policy", "use", &component("faulty_policy"), "--project", project]).ok();
}

/// Has each fault committed on a new review and on `id`, in the project `trial`, and then recovers.
fn survives(home: &Home, server: &Server, id: &str, culprit: &str, own_faults: &[(&str, &str)]) {
    let (mut client, before) = (server.client_with("project=trial"), records(home));
    for (fault, cause) in FAULTS.iter().chain(own_faults) {
        for target in [json!(null), json!(id)] {
            let refusal =
                client.refused("create_review", json!({"intent": fault, "review_id": target, "diff": edit("2")}));
            assert_eq!(refusal["code"], "policy_failed", "{fault}");
            [culprit, cause, "docket policy reset"].iter().for_each(|part| mentions(&refusal, part));
            assert_eq!(records(home), before, "{fault}");
        }
    }
    let wordy = client.refused("create_review", intent("ramble"));
    assert!(text(&wordy["error"]).len() < 5000 && text(&wordy["error"]).ends_with("é (cut short)"));
    assert_eq!(server.get("/health").status, 200);
    assert_eq!(client.status_of(id), "pending");
    server.client_with("project=other").propose(intent("panic"));
    home.script(&["policy", "export", &home.beside("out"), "--project", "trial"]).ok();

    home.human(&["policy", "reset", "--project", "trial"]).ok();
    for (fault, _) in FAULTS.iter().chain(own_faults) {
        client.propose(intent(fault));
    }
}

#[test]
fn a_policy_that_fails_writes_nothing() {
    let home = home();
    let server = home.serve(&[]);
    let mut client = server.client_with("project=trial");
    let [id, bystander] = &[(); 2].map(|()| client.propose(json!({})));
    use_faulty_policy(&home, "trial");
    let backdated = client.propose(intent("backdate"));
    assert_eq!(client.ok("get_review_status", just(&backdated))["version"], 1);
    assert_eq!(column(&client.ok("list_reviews", json!({}))["reviews"], "id"), json!([id, bystander, backdated]));
    let own_faults = [
        ("flood", "too much"),
        ("overwrite invented", "not given"),
        (&format!("overwrite {bystander}"), "not given"),
        (&format!("annotate {bystander}"), "did not write"),
    ];
    survives(&home, &server, id, "The policy failed", &own_faults);
}

/// A rule returns no record, so it has no way to rewrite one.
#[test]
fn a_rule_that_fails_writes_nothing() {
    let home = home();
    let server = home.serve(&[]);
    let id = &server.client_with("project=trial").propose(json!({}));
    add_rule(&home, &["--project", "trial"]);
    survives(&home, &server, id, "The rule faulty-rule failed", &[("reread", "budget of work")]);
}

#[test]
fn a_component_that_imports_what_docket_does_not_give_is_not_installed() {
    let home = home();
    for (command, kind) in [("use", "policy"), ("add", "rule")] {
        for (reach, import) in [("files", "wasi:filesystem/"), ("network", "wasi:sockets/")] {
            let complaint =
                home.human(&["policy", command, &component(&format!("examples/{kind}_with_{reach}"))]).failed();
            assert!(complaint.contains(&format!("it imports {import}")), "{complaint}");
        }
    }
    let complaint = home.human(&["policy", "add", &component("examples/rule_with_unknown_import")]).failed();
    assert!(complaint.contains("it imports removed-line"), "{complaint}");
    has(&report(&home, &["show"]), json!({"policy": "built-in", "rules": []}));
}

#[test]
fn reset_gets_past_a_record_that_the_built_in_policy_fails_on() {
    let home = home();
    use_faulty_policy(&home, "trial");
    let server = home.serve(&[]);
    let mut client = server.client_with("project=trial");
    client.propose(intent("bloat"));
    let reply = home.human(&["policy", "reset", "--project", "trial"]).ok();
    assert!(reply.contains("open records that the policy fails on: 1"), "{reply}");
    client.propose(intent("panic"));
}

#[test]
fn stdout_stays_json_rpc_with_debug_logs_and_a_policy_that_prints() {
    let (home, repo) = (home(), repo());
    use_faulty_policy(&home, repo.dir());
    let mut command = home.command(&["stdio"]);
    command.current_dir(repo.path()).env("DOCKET_LOG", "debug");
    // The client panics on any other line.
    let mut client = Client::stdio(command).initialized();
    let id = client.propose(json!({}));
    for fault in ["print", "panic"] {
        assert_eq!(client.code("create_review", json!({"intent": fault})), "policy_failed");
    }
    assert_eq!(client.status_of(&id), "pending");
    assert!(home.log().contains("create_review"));
}

#[test]
fn a_file_that_is_no_policy_is_not_installed() {
    let (home, repo) = (home(), repo());
    repo.write("empty.wasm", b"\0asm\x0d\0\x01\0");
    for file in ["list.txt", "empty.wasm"] {
        let complaint = home.human(&["policy", "use", &format!("{}/{file}", repo.dir())]).failed();
        assert!(complaint.contains("not a policy component"), "{complaint}");
    }
    assert!(home.script(&["policy", "show"]).ok().contains("built-in"));
}

/// Each is a code that Docket acts on when it is its own.
const HOSTS_CODES: [&str; 7] =
    ["input_required", "writer_busy", "reader_gone", "not_found", "not_loaded", "record_unreadable", "internal_error"];

#[test]
fn a_refusal_with_one_of_the_hosts_codes_is_only_a_refusal() {
    let home = home();
    use_faulty_policy(&home, "by-policy");
    add_rule(&home, &["--project", "by-rule"]);
    let server = home.serve(&[]);
    let before = records(&home);
    for project in ["by-policy", "by-rule"] {
        let latest = Client::http(&format!("{}?project={project}", server.url())).revision(LATEST_REVISION);
        let mut clients = [server.client_with(&format!("project={project}")), latest];
        for code in HOSTS_CODES {
            let fault = &format!("refuse:{code}");
            for client in &mut clients {
                has(&client.refused("create_review", intent(fault)), json!({"code": code, "hint": "Stop."}));
            }
        }
        let logged = report(&home, &["log", "--project", project])["refusals"].take();
        HOSTS_CODES.iter().for_each(|code| mentions(&column(&logged, "code"), code));
    }
    assert_eq!(records(&home), before);
    assert_eq!(server.client().ok("status", json!({}))["store"]["state"], "ok");
}

#[test]
fn a_refusal_with_one_of_the_hosts_codes_is_told_by_claims_and_the_command_line() {
    let home = home();
    let server = home.serve(&[]);
    let id = &server.client().propose(json!({}));
    let mut reviewer = server.client();
    for code in HOSTS_CODES {
        add_rule(&home, &["--with", &format!("always=refuse:{code}")]);
        assert_eq!(reviewer.code("claim_review", json!({"wait": true, "timeout_s": 50})), code);
        assert_eq!(reviewer.code("claim_review", just(id)), code);
        let output = home.command(&["task", "add", "Sort"]).stderr(std::process::Stdio::piped()).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("The rule faulty-rule refuses"), "{output:?}");
        // 0 would pass for success, and 5 would have a script try again.
        assert!(!matches!(output.status.code(), Some(0 | 5)), "{code}: {output:?}");
    }
}
