//! Waits miss nothing, and hold up nothing.

use crate::support::*;

fn waiting() -> Value {
    json!({"wait": true, "timeout_s": 120})
}

fn briefly() -> Value {
    json!({"wait": true, "timeout_s": 0.05})
}

#[test]
fn a_round_costs_the_author_one_call_and_the_reviewer_two() {
    let (home, repo) = (home(), repo());
    let (mut author, mut reviewer) = (home.stdio(repo.path(), &[]), home.stdio(repo.path(), &["--role", "reviewer"]));
    repo.write("list.txt", "one\n2\nthree\n");
    reviewer.begin("claim_review", waiting()).unwrap();
    let_it_park();
    author.begin("create_review", json!({"intent": "Use a digit", "from_git": "worktree", "wait": true})).unwrap();
    let claimed = reviewer.reply();
    mentions(&claimed["diff"], r"-two\n+2");
    let comments = json!([{"path": "list.txt", "line": 2, "body": "Spell it"}]);
    reviewer.ok(
        "submit_verdict",
        on(
            text(&claimed["review_id"]),
            json!({"verdict": "changes_requested", "reason": "Style", "comments": comments}),
        ),
    );
    let verdict = author.reply();
    has(&verdict, json!({"status": "changes_requested", "verdict_reason": "Style", "comments": comments}));
    mentions(&verdict["next"], "create_review");
}

#[test]
fn what_happened_just_before_a_wait_is_not_missed() {
    let home = home();
    let server = home.serve(&[]);
    let (mut author, mut reviewer) = (server.client(), server.client());
    let id = &author.propose(json!({}));
    reviewer.ok("add_message", message(id, "reviewer", "Why?"));
    // The author's own message must not count as having read the reviewer's.
    author.ok("add_message", message(id, "proposer", "Also"));
    let news = author.ok("get_review_status", on(id, waiting()));
    assert_eq!(column(&news["messages"], "body"), json!(["Why?", "Also"]));
    assert_eq!(author.ok("get_review_status", on(id, briefly()))["timed_out"], true);
    let again = author.ok("get_review_status", on(id, json!({"wait": true, "since": 1, "timeout_s": 120})));
    has(&again, json!({"version": 3, "messages": news["messages"]}));
}

#[test]
fn a_wait_on_an_approved_review_does_not_spin() {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client();
    let id = &author.propose(json!({}));
    server.client().decide(id, "approved");
    assert_eq!(author.ok("get_review_status", on(id, waiting()))["status"], "approved");
    assert_eq!(author.ok("get_review_status", on(id, briefly()))["timed_out"], true);
    assert_eq!(author.code("get_review_status", on("absent", waiting())), "not_found");
}

#[test]
fn a_wait_that_times_out_says_what_to_do() {
    let home = home();
    let server = home.serve(&[]);
    let mut client = server.client();
    let proposal = json!({"intent": "Tidy", "wait": true, "timeout_s": 0.05});
    for (tool, arguments) in
        [("list_reviews", briefly()), ("inbox", briefly()), ("create_review", proposal), ("claim_review", briefly())]
    {
        let reply = client.ok(tool, arguments);
        assert_eq!(reply["timed_out"], true, "{tool}: {reply}");
        mentions(&reply["next"], "wait");
    }
}

#[test]
fn every_kind_of_wait_wakes_for_another_process() {
    let home = home();
    let (here, there) = (home.serve(&[]), home.serve(&[]));
    let (mut author, mut lister, mut watcher) = (here.client(), there.client(), there.client());
    lister.begin("list_reviews", waiting()).unwrap();
    watcher.begin("inbox", waiting()).unwrap();
    let_it_park();
    let id = &author.propose(json!({}));
    assert_eq!(column(&lister.reply()["reviews"], "id"), json!([id]));
    assert_eq!(column(&watcher.reply()["claimable"], "review_id"), json!([id]));

    author.begin("inbox", waiting()).unwrap();
    watcher.begin("get_review_status", on(id, json!({"wait": true, "since": 1, "timeout_s": 120}))).unwrap();
    let_it_park();
    home.human(&["review", "reject", id, "--reason", "No"]).ok();
    has(&author.reply()["awaiting"][0], json!({"review_id": id, "verdict_reason": "No"}));
    assert_eq!(watcher.reply()["status"], "changes_requested");
}

#[test]
fn a_waiter_that_cannot_take_a_review_leaves_it_to_the_next() {
    let home = home();
    let server = home.serve(&[]);
    let (mut own, mut other) = (server.client_with("agent=ash"), server.client());
    for waiter in [&mut own, &mut other] {
        waiter.begin("claim_review", waiting()).unwrap();
        let_it_park();
    }
    let id = server.client_with("agent=ash").propose(json!({}));
    assert_eq!(other.reply()["review_id"], id);
}

#[test]
fn a_wait_whose_client_has_gone_claims_nothing() {
    let (home, repo) = (home(), repo());
    let server = home.serve(&[]);
    let mut departed =
        [server.client(), Client::http(&format!("{}?agent=elm", server.url())).revision(LATEST_REVISION)];
    for client in &mut departed {
        client.begin("claim_review", waiting()).unwrap();
    }
    let mut cancelling = home.stdio(repo.path(), &[]);
    let request = cancelling.begin("claim_review", waiting()).unwrap();
    let_it_park();
    departed.iter_mut().for_each(Client::disconnect);
    cancelling.notify("notifications/cancelled", json!({"requestId": request})).unwrap();
    cancelling.result("ping", json!({}));
    let_it_park();

    let mut author = server.client();
    let id = author.propose(json!({"project": repo.dir()}));
    let_it_park();
    assert_eq!(author.status_of(&id), "pending");
}

#[test]
fn reads_answer_with_a_hundred_waits_parked_and_one_write_wakes_all() {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client();
    let id = &author.propose(json!({}));
    let mut waiters: Vec<_> = (0..100).map(|_| server.client()).collect();
    for waiter in &mut waiters {
        waiter.begin("get_review_status", on(id, json!({"wait": true, "since": 1, "timeout_s": 120}))).unwrap();
    }
    let_it_park();
    assert_eq!(server.get("/health").status, 200);
    assert_eq!(author.status_of(id), "pending");
    assert_eq!(column(&author.ok("list_reviews", json!({}))["reviews"], "id"), json!([id]));
    author.ok("withdraw_review", just(id));
    waiters.iter_mut().for_each(|waiter| assert_eq!(waiter.reply()["status"], "withdrawn"));
}

#[test]
fn reads_answer_during_a_slow_write() {
    let home = home();
    let server = home.serve(&[]);
    let (mut author, mut reader) = (server.client(), server.client());
    let id = &author.propose(json!({}));
    let obstacle = rusqlite::Connection::open(home.path().join("docket.db")).unwrap();
    obstacle.execute_batch("BEGIN IMMEDIATE").unwrap();
    author.begin("withdraw_review", just(id)).unwrap();
    let_it_park();

    assert_eq!(server.get("/health").status, 200);
    assert_eq!(reader.status_of(id), "pending");
    for tool in ["status", "inbox", "list_reviews", "get_activity_feed", "get_audit_log", "get_review_stats"] {
        reader.ok(tool, json!({}));
    }
    obstacle.execute_batch("ROLLBACK").unwrap();
    assert_eq!(author.reply()["status"], "withdrawn");
}

#[test]
fn a_wait_that_is_cancelled_over_http_claims_nothing_and_ends_no_other() {
    let home = home();
    let server = home.serve(&[]);
    let mut other = server.client();
    other.begin("claim_task", waiting()).unwrap();
    for (query, revision) in [("", SESSION_REVISION), ("?agent=elm", LATEST_REVISION)] {
        let connect = || Client::http(&format!("{}{query}", server.url())).revision(revision);
        let (mut waiter, mut canceller) = (connect().initialized(), connect());
        canceller.session = waiter.session.clone();
        let request = waiter.begin("claim_review", json!({"wait": true, "timeout_s": 300})).unwrap();
        let ended = std::thread::spawn(move || waiter.finish().unwrap());
        // A notice can overtake its request, which has a connection of its own.
        while !ended.is_finished() {
            canceller.notify("notifications/cancelled", json!({"requestId": request})).unwrap();
            let_it_park();
        }
        assert_eq!(ended.join().unwrap().unwrap_err()["code"], "cancelled");
    }
    let mut author = server.client();
    let id = author.propose(json!({}));
    let task = author.ok("submit_task", json!({"description": "Tidy"}));
    assert_eq!(other.reply()["task_id"], task["task_id"]);
    assert_eq!(author.status_of(&id), "pending");
}

#[test]
fn a_long_wait_sends_progress_to_a_client_that_asks() {
    let (home, repo) = (home(), repo());
    let server = home.serve(&[]);
    let arguments = json!({"wait": true, "timeout_s": 7});
    let params = json!({"name": "claim_review", "arguments": arguments, "_meta": {"progressToken": "mine"}});
    let mut piped = home.stdio(repo.path(), &[]);
    piped.send("tools/call", params.clone()).unwrap();
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();
    let headers = [("Content-Type", "application/json"), ("Accept", "application/json, text/event-stream")];
    let stream = http::Connection::new(&server.address).request("POST", "/mcp", &headers, request.as_bytes()).unwrap();
    let streamed = stream.body.lines().filter_map(|line| line.strip_prefix("data:")).map(String::from).collect();
    for lines in [streamed, vec![piped.process().read_line().unwrap()]] {
        let first: Value = serde_json::from_str(&lines[0]).unwrap();
        assert_eq!(first["method"], "notifications/progress");
        assert_eq!(first["params"]["progressToken"], "mine");
    }
    assert!(stream.body.contains("No review is pending"), "{}", stream.body);
    assert_eq!(piped.reply()["timed_out"], true);
}
