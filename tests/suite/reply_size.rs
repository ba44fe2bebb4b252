//! A whole reply fits a client, and says how to get what it leaves out.

use crate::support::*;
use crate::tasks::{Tasking, about};

/// A client that is known to cut long replies.
pub fn codex(home: &Home, repo: &Repo) -> Client {
    let mut command = home.command(&["stdio"]);
    command.current_dir(repo.path());
    let (mut codex, client) = (Client::stdio(command), json!({"name": "codex-mcp-client", "version": "1"}));
    codex.result("initialize", json!({"protocolVersion": SESSION_REVISION, "capabilities": {}, "clientInfo": client}));
    codex.notify("notifications/initialized", json!({})).unwrap();
    codex
}

#[track_caller]
fn fitting(client: &mut Client, tool: &str, arguments: Value) -> Value {
    let reply = client.ok(tool, arguments);
    let bytes = reply.to_string().len();
    assert!(bytes <= 24_000, "{tool} gave {bytes} bytes");
    reply
}

/// One field of each row of a list, over all its pages.
#[track_caller]
fn all_pages(client: &mut Client, tool: &str, mut arguments: Value, list: &str, field: &str) -> Vec<Value> {
    let mut rows = vec![];
    loop {
        let page = fitting(client, tool, arguments.clone());
        rows.extend(page[list].as_array().unwrap().iter().map(|row| row[field].clone()));
        let Some(cursor) = page.get("next_cursor") else { return rows };
        arguments["cursor"] = cursor.clone();
    }
}

#[test]
fn a_review_fits_however_long_its_parts_are() {
    let (home, repo) = (home(), repo());
    // Each of these takes more room in JSON than in the store.
    let long = "\"\u{1}語\\\n".repeat(6000) + "end";
    for file in 0..260 {
        repo.write(&format!("a_module_with_a_long_name_{file}.py"), "x = \"\t\u{1b}\"\n".repeat(10));
    }
    let [mut author, mut reviewer] = [(); 2].map(|()| home.stdio(repo.path(), &[]));
    let task = &author.submit(json!({"description": long}));
    mentions(&fitting(&mut author, "claim_task", about(task, json!({})))["reply_cut"], "description");
    let proposal = json!({"intent": long, "description": long, "from_git": "worktree"});
    let id = &text(&fitting(&mut author, "create_review", proposal)["review_id"]).to_owned();
    let comments = vec![json!({"path": "list.txt", "line": 1, "body": "\"".repeat(900)}); 40];
    for diff in [None, Some(edit("2"))] {
        mentions(&fitting(&mut reviewer, "claim_review", just(id))["cut"], "max_bytes");
        fitting(&mut reviewer, "get_proposal", just(id));
        let rejection = json!({"verdict": "changes_requested", "reason": long, "comments": comments});
        fitting(&mut reviewer, "submit_verdict", on(id, rejection));
        for tool in ["get_review_status", "get_review_timeline", "get_audit_log", "get_discussion", "get_proposal"] {
            fitting(&mut author, tool, just(id));
        }
        for tool in ["inbox", "list_reviews", "get_activity_feed", "list_tasks"] {
            fitting(&mut author, tool, json!({}));
        }
        fitting(&mut author, "add_message", message(id, "proposer", &long));
        fitting(&mut author, "create_review", on(id, json!({"diff": diff})));
    }
    assert_eq!(fitting(&mut reviewer, "claim_review", just(id))["diff"], edit("2"));
    assert_eq!(all_pages(&mut author, "get_discussion", just(id), "messages", "id").len(), 82);
    assert!(reviewer.ok("get_proposal", on(id, json!({"max_bytes": 1})))["brief"]["description"] == long);

    let note = fitting(&mut author, "get_status", about(task, json!({})))["reply_cut"].take();
    let enough = text(&note).trim_end_matches('.').rsplit_once("max_bytes ").unwrap().1;
    let whole = author.ok("get_status", about(task, json!({"max_bytes": enough})));
    assert!(whole["description"] == long && whole.get("reply_cut").is_none());
}

#[test]
fn a_full_page_ends_early_and_no_row_is_lost() {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client();
    let mut ids: Vec<Value> = (0..30).map(|_| author.propose(json!({"intent": "long ".repeat(400)})).into()).collect();
    assert_eq!(all_pages(&mut author, "list_reviews", json!({}), "reviews", "id"), ids);
    assert_eq!(all_pages(&mut author, "get_audit_log", json!({}), "events", "review_id"), ids);
    assert_eq!(column(&author.ok("list_reviews", json!({"limit": 30}))["reviews"], "id"), json!(ids));
    ids.reverse();
    assert_eq!(all_pages(&mut author, "get_activity_feed", json!({}), "reviews", "id"), ids);
}

#[test]
fn a_limit_brings_no_longer_page_to_a_client_that_would_cut_it() {
    let (home, repo) = (home(), repo());
    let mut codex = codex(&home, &repo);
    let tasks: Vec<Value> = (0..100).map(|_| codex.submit(json!({"description": "語".repeat(120)})).into()).collect();
    let all = json!({"limit": 1000});
    assert_eq!(all_pages(&mut codex, "get_audit_log", all.clone(), "events", "task_id"), tasks);
    assert!(all_pages(&mut codex, "list_tasks", all, "tasks", "task_id").iter().rev().eq(&tasks));
}

#[test]
fn an_inbox_that_is_too_long_keeps_its_news_for_the_next_call() {
    let home = home();
    let server = home.serve(&[]);
    let (mut author, mut reviewer) = (server.client(), server.client());
    for round in 0..45 {
        let id = &author.propose(json!({"intent": "long ".repeat(100)}));
        reviewer.ok("claim_review", just(id));
        let reason = format!("Reason {round}: {}", "why ".repeat(200));
        reviewer.ok("submit_verdict", on(id, json!({"verdict": "changes_requested", "reason": reason})));
    }
    let mut told = std::collections::BTreeSet::new();
    for _ in 0..10 {
        let inbox = fitting(&mut author, "inbox", json!({}));
        let news = inbox["awaiting"].as_array().unwrap().iter().filter(|entry| entry["new"] == true);
        told.extend(news.map(|entry| text(&entry["verdict_reason"]).to_owned()));
    }
    assert_eq!(told.iter().filter(|reason| reason.len() > 800).count(), 45);
}
