//! `docket hook start` and `docket hook stop`, run as clients run them.

use std::fs;
use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use crate::support::*;

/// The hook's output, or null for none. It must exit 0.
#[track_caller]
fn run(mut command: Command, input: &str) -> Value {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let printed = Run::of(command.stdin(file)).ok();
    if printed.is_empty() { Value::Null } else { printed.parse().unwrap() }
}

#[track_caller]
fn hook(home: &Home, repo: &Repo, arguments: &[&str], mut input: Value) -> Value {
    input["cwd"] = repo.dir().into();
    run(home.command(&[&["hook"], arguments].concat()), &input.to_string())
}

/// What the stop hook says at the end of an ordinary turn, in a conversation that it has not met.
#[track_caller]
fn stop(home: &Home, repo: &Repo) -> String {
    let input = json!({"session_id": fastrand::u64(..).to_string(), "stop_hook_active": false});
    hook(home, repo, &["stop"], input)["reason"].as_str().unwrap_or_default().into()
}

#[track_caller]
fn start(home: &Home, repo: &Repo, input: Value) -> String {
    hook(home, repo, &["start"], input)["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().into()
}

fn open_goal(client: &mut Client, title: &str) -> Value {
    client.ok("open_goal", json!({"title": title, "criteria": ["It works"]}))["id"].take()
}

fn in_conversation(home: &Home, repo: &Repo, id: &str) -> Client {
    let mut command = home.command(&["stdio"]);
    command.current_dir(repo.path()).env("CLAUDE_CODE_SESSION_ID", id);
    Client::stdio(command).initialized()
}

#[test]
fn an_unread_verdict_holds_the_author_and_a_claim_holds_the_reviewer() {
    let (home, repo) = (home(), repo());
    let mut author = home.stdio(repo.path(), &[]);
    let mut reviewer = home.stdio(repo.path(), &["--role", "reviewer", "--agent", "rita"]);
    let reviewers_stop = || hook(&home, &repo, &["stop", "--agent", "rita"], json!({"stop_hook_active": false}));
    let id = author.propose(json!({"diff": edit("2")}));
    reviewer.ok("claim_review", just(&id));
    assert_eq!(stop(&home, &repo), "");
    assert!(start(&home, &repo, json!({"source": "compact"})).contains("Wait for its verdict"));
    mentions(&reviewers_stop(), "submit_verdict");

    reviewer.ok("submit_verdict", on(&id, json!({"verdict": "changes_requested", "reason": "Spell it out"})));
    assert_eq!(reviewers_stop(), Value::Null);
    let (before, reason) = (records(&home), stop(&home, &repo));
    assert!([&id, "changes_requested", "get_review_status"].iter().all(|part| reason.contains(part)), "{reason}");
    assert_eq!(records(&home), before);

    assert_eq!(author.ok("inbox", json!({}))["awaiting"][0]["new"], true);
    eventually("the verdict counts as read", || stop(&home, &repo).is_empty().then_some(()));
    assert!(start(&home, &repo, json!({"source": "compact"})).contains("Revise with create_review"));
}

#[test]
fn a_task_holds_its_worker_except_while_the_human_is_asked() {
    let (home, repo) = (home(), repo());
    let mut worker = home.stdio(repo.path(), &[]);
    let id = worker.ok("submit_task", json!({"description": "Sort the list"}))["task_id"].take();
    assert_eq!(stop(&home, &repo), "");
    worker.ok("claim_task", json!({"task_id": id}));
    assert!(stop(&home, &repo).contains("Sort the list"));
    worker.ok("ask_human", json!({"task_id": id, "question": "By what?"}));
    assert_eq!(stop(&home, &repo), "");
    home.human(&["answer", text(&id), "By name"]).ok();
    assert!(stop(&home, &repo).contains("read it with get_status"));
    worker.ok("update_task", json!({"task_id": id, "action": "release"}));
    eventually("nothing is left", || stop(&home, &repo).is_empty().then_some(()));
}

#[test]
fn a_goal_holds_its_owner_until_it_is_set_aside() {
    let (home, repo) = (home(), repo());
    let mut lead = home.stdio(repo.path(), &[]);
    for status in ["deferred", "parked"] {
        let id = open_goal(&mut lead, "Ship it");
        assert!(stop(&home, &repo).contains(text(&id)));
        lead.ok("close_goal", json!({"goal_id": id, "status": status, "note": "Later"}));
        assert_eq!((stop(&home, &repo), start(&home, &repo, json!({}))), Default::default());
    }
}

#[test]
fn it_cannot_loop_whatever_the_client_says() {
    let (home, repo) = (home(), repo());
    let mut lead = home.stdio(repo.path(), &[]);
    open_goal(&mut lead, "Ship it");
    let blocks = |input: Value| (0..6).filter(|_| !hook(&home, &repo, &["stop"], input.clone()).is_null()).count();
    assert_eq!(blocks(json!({"stop_hook_active": true})), 0);
    assert_eq!(blocks(json!({"loop_count": 1})), 0);
    assert_eq!(blocks(json!({"loop_count": 0, "status": "aborted"})), 0);
    assert_eq!(blocks(json!({})), 1);
    assert_eq!(blocks(json!({"session_id": "a", "stop_hook_active": false})), 3);
    open_goal(&mut lead, "Ship more");
    assert_eq!(blocks(json!({"session_id": "a", "stop_hook_active": false})), 3);
    // 2 is what clients take for a refusal to stop.
    assert_eq!(home.command(&["hook", "stop", "--agent"]).status().unwrap().code(), Some(1));
}

#[test]
fn each_client_is_answered_in_its_own_form() {
    let (home, repo) = (home(), repo());
    let mut lead = home.stdio(repo.path(), &[]);
    open_goal(&mut lead, "Ship it");
    let context = "/hookSpecificOutput/additionalContext";
    let forms = [
        ("claude", context, "/reason", json!({"decision": "block", "reason": null})),
        ("codex", context, "/reason", json!({"decision": "block", "reason": null})),
        ("gemini", context, "/reason", json!({"decision": "deny", "reason": null})),
        ("cursor", "/additional_context", "/followup_message", json!({"followup_message": null})),
        (
            "vscode",
            context,
            "/hookSpecificOutput/reason",
            json!({"decision": "block", "hookSpecificOutput": {"hookEventName": "Stop", "decision": "block", "reason": null}}),
        ),
        (
            "copilot",
            "/additionalContext",
            "/hookSpecificOutput/reason",
            json!({"decision": "block", "hookSpecificOutput": {"hookEventName": "Stop", "decision": "block", "reason": null}}),
        ),
    ];
    for (client, context, reason, rest) in forms {
        let mut place =
            if client == "cursor" { json!({"workspace_roots": [repo.dir()]}) } else { json!({"cwd": repo.dir()}) };
        place["session_id"] = client.into();
        let answer = |event| run(home.command(&["hook", event, "--client", client]), &format!("\u{feff}{place}"));
        mentions(answer("start").pointer(context).unwrap(), "Ship it");
        let mut stop = answer("stop");
        if ["vscode", "copilot"].contains(&client) {
            mentions(&stop.as_object_mut().unwrap().remove("reason").unwrap(), "Ship it");
        }
        mentions(&stop.pointer_mut(reason).unwrap().take(), "Ship it");
        assert_eq!(stop, rest);
    }
}

#[test]
fn two_conversations_each_hear_only_of_their_own_work() {
    let (home, repo) = (home(), repo());
    let (mut first, mut second) = (in_conversation(&home, &repo, "a"), in_conversation(&home, &repo, "b"));
    open_goal(&mut first, "Apples");
    open_goal(&mut second, "Pears");
    let heard = |id: &str, source: &str| {
        let context = start(&home, &repo, json!({"session_id": id, "source": source}));
        ["Apples", "Pears"].into_iter().filter(|title| context.contains(title)).collect::<String>()
    };
    assert_eq!([heard("a", "compact"), heard("b", "compact")], ["Apples", "Pears"]);
    assert_eq!([heard("c", "clear"), heard("c", "startup")], ["", ""]);

    // A start hook runs before the new server has connected, and tells of the seat that it will take.
    second.process().kill();
    assert_eq!([heard("b", "resume"), heard("c", "startup")], ["Pears", "Pears"]);
    mentions(&in_conversation(&home, &repo, "c").ok("inbox", json!({})), "Pears");
}

#[cfg(target_os = "linux")]
#[test]
fn clients_that_name_no_conversation_are_told_apart_by_descent() {
    const CLIENT: &str = r#"exec 3<&0; "$0" "$@" <&3 &
        read -r _ < "$TURN"; "$0" hook stop < /dev/null > "$TURN.part"; mv "$TURN.part" "$TURN.said"; wait"#;
    let (home, repo) = (home(), repo());
    let windows = [("Apples", &["stdio"][..]), ("Pears", &["stdio"]), ("Plums", &["stdio", "--agent", "pat"])];
    let _clients = windows.map(|(title, arguments)| {
        Run::of(Command::new("mkfifo").arg(home.beside(title))).ok();
        let mut command = home.command_under(&["sh", "-c", CLIENT], arguments);
        command.current_dir(repo.path()).env("TURN", home.beside(title));
        let mut client = Client::stdio(command).initialized();
        open_goal(&mut client, title);
        client
    });
    assert_eq!(stop(&home, &repo), "");
    for (title, _) in windows {
        fs::write(home.beside(title), "\n").unwrap();
        let said = eventually("the hook has run", || fs::read_to_string(home.beside(&format!("{title}.said"))).ok());
        assert!(said.contains(title) && said.matches("TRK-").count() == 1, "{title}: {said}");
    }
}

#[test]
fn a_hook_finds_a_token_a_name_over_http_and_no_other_clients_seat() {
    let (home, repo) = (home(), repo());
    let token = home.human(&["--json", "token", "create", "ci"]).ok().parse::<Value>().unwrap()["token"].take();
    let mut command = home.command(&["stdio"]);
    command.current_dir(repo.path()).env("DOCKET_TOKEN", text(&token));
    let mut client = Client::stdio(command);
    let hello = json!({"protocolVersion": SESSION_REVISION, "capabilities": {}, "clientInfo": {"name": "claude-code", "version": "1"}});
    client.result("initialize", hello);
    open_goal(&mut client, "Apples");
    mentions(&hook(&home, &repo, &["stop", "--client", "claude"], json!({})), "Apples");
    assert_eq!(hook(&home, &repo, &["stop", "--client", "gemini"], json!({})), Value::Null);

    let server = home.serve(&[]);
    open_goal(&mut server.client_with(&format!("agent=pat&project={}", repo.dir())), "Pears");
    mentions(&hook(&home, &repo, &["stop", "--agent", "pat"], json!({})), "Pears");
    assert_eq!(hook(&home, &crate::support::repo(), &["start", "--agent", "pat"], json!({})), Value::Null);
}

#[test]
fn a_runners_agent_hears_of_its_own_claim() {
    const AGENT: &str = r#"{ cat "$1"; while "$0" hook stop < /dev/null > "$2.part" && [ ! -s "$2.part" ]; do sleep 0.05; done
        mv "$2.part" "$2"; } | "$0" stdio"#;
    let (home, repo) = (home(), repo());
    let mut author = home.stdio(repo.path(), &[]);
    open_goal(&mut author, "Apples");
    let id = author.propose(json!({"diff": edit("2")}));
    let hello =
        json!({"protocolVersion": SESSION_REVISION, "capabilities": {}, "clientInfo": {"name": "sh", "version": "1"}});
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello});
    let claim = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "claim_review"}});
    let (requests, said, program) = (home.beside("requests"), home.beside("said"), binary());
    fs::write(&requests, format!("{hello}\n{claim}\n")).unwrap();
    let agent = ["sh", "-c", AGENT, program.to_str().unwrap(), &requests, &said];
    home.human(&[&["--project", repo.dir(), "runner", "set", "reviewer", "--max", "1", "--"], &agent[..]].concat())
        .ok();

    let mut server = Process::spawn(home.command(&["serve", "--listen", "127.0.0.1:0"]));
    let said = eventually("the hook has spoken", || fs::read_to_string(&said).ok());
    server.terminate();
    assert!(said.contains(&id) && said.contains("submit_verdict") && !said.contains("Apples"), "{said}");
}

#[test]
fn output_is_bounded_and_a_title_cannot_pass_for_another_line() {
    let (home, repo) = (home(), repo());
    let mut lead = home.stdio(repo.path(), &[]);
    for _ in 0..60 {
        lead.propose(json!({"intent": format!("\"\n- goal{}", "é".repeat(150))}));
        open_goal(&mut lead, &format!("\"\n- goal{}", "é".repeat(150)));
    }
    for said in [stop(&home, &repo), start(&home, &repo, json!({}))] {
        assert!(said.len() < 5000 && said.matches("\n- ").count() == 10 && said.contains("call inbox"), "{said}");
    }
}

#[test]
fn a_docket_that_is_unwell_never_holds_the_client_up() {
    let repo = repo();
    let unused = Home::new();
    assert_eq!(stop(&unused, &repo), "");
    assert!(!unused.path().exists());
    for damage in Damage::EVERY_KIND {
        let home = home();
        let mut lead = home.stdio(repo.path(), &[]);
        open_goal(&mut lead, "Ship it");
        lead.process().terminate();
        for input in ["", "not JSON", "[1]", r#"{"cwd": 3, "session_id": {}}"#] {
            let mut command = home.command(&["hook", "start"]);
            command.current_dir(repo.path());
            mentions(&run(command, input), "Ship it");
        }
        damage.inflict(&home);
        assert_eq!((stop(&home, &repo), start(&home, &repo, json!({}))), Default::default());
    }
    let mut silent_client = unused.command(&["hook", "stop"]).stdin(Stdio::piped()).spawn().unwrap();
    let _left_open = silent_client.stdin.take();
    assert!(silent_client.wait().unwrap().success());
}
