//! The inbox has all that concerns its caller, and the queue all that the caller may take.

use crate::support::*;

fn waiting() -> Value {
    json!({"wait": true, "timeout_s": 120})
}

fn briefly() -> Value {
    json!({"wait": true, "timeout_s": 0.05})
}

/// The reply to a wait that began, with nothing new, before `act`.
fn woken_by(waiter: &mut Client, act: impl FnOnce()) -> Value {
    waiter.ok("inbox", json!({}));
    waiter.begin("inbox", waiting()).unwrap();
    let_it_park();
    act();
    let reply = waiter.reply();
    assert_eq!(reply.get("timed_out"), None, "{reply}");
    reply
}

#[test]
fn an_author_finds_its_pending_reviews_after_a_restart() {
    let (home, repo) = (home(), repo());
    let author = || home.stdio(repo.path(), &["--agent", "ash"]);
    let mut reviewer = home.stdio(repo.path(), &["--agent", "birch"]);
    let [pending, claimed, approved, withdrawn] = [(); 4].map(|()| author().propose(json!({})));
    reviewer.propose(json!({}));
    reviewer.ok("claim_review", just(&claimed));
    reviewer.decide(&approved, "approved");
    author().ok("withdraw_review", just(&withdrawn));
    let inbox = author().ok("inbox", json!({}));
    assert_eq!(column(&inbox["pending"], "review_id"), json!([claimed, pending]));
    mentions(&inbox["pending"][0]["next"], "get_review_status");
    assert_eq!(column(&inbox["awaiting"], "review_id"), json!([approved]));
    assert_eq!(inbox.get("ended"), None);
}

#[test]
fn a_wait_ends_when_another_process_ends_a_task() {
    let (home, repo) = (home(), repo());
    let mut lead = home.stdio(repo.path(), &["--agent", "ash"]);
    let mut worker = home.stdio(repo.path(), &["--agent", "wren", "--role", "worker"]);
    for (action, status) in [("fail", "failed"), ("complete", "complete")] {
        let task = lead.ok("submit_task", json!({"description": "Add prices"}))["task_id"].take();
        worker.ok("claim_task", json!({}));
        let update = json!({"task_id": task, "action": action, "note": "So it went"});
        let inbox = woken_by(&mut lead, || drop(worker.ok("update_task", update)));
        has(&inbox["ended"][0], json!({"task_id": task, "status": status, "outcome": "So it went"}));
        let again = lead.ok("inbox", briefly());
        assert_eq!((again.get("ended"), &again["timed_out"]), (None, &json!(true)));
    }
    let task = lead.ok("submit_task", json!({"description": "Add prices"}))["task_id"].take();
    worker.ok("claim_task", json!({}));
    let before = worker.ok("inbox", json!({}))["since"].take();
    let inbox = woken_by(&mut worker, || drop(lead.ok("cancel_task", json!({"task_id": task}))));
    has(&inbox["ended"][0], json!({"task_id": task, "status": "cancelled"}));
    assert_eq!(worker.ok("inbox", json!({"since": before}))["ended"], inbox["ended"]);
    assert_eq!(worker.ok("inbox", json!({"since": inbox["since"]})).get("ended"), None);
}

#[test]
fn a_wait_ends_when_another_process_moves_a_review() {
    let home = home();
    home.human(&["policy", "set", "review.approvals", "2"]).ok();
    let (here, there) = (home.serve(&[]), home.serve(&[]));
    let (mut author, mut first, mut second) = (here.client(), there.client(), there.client());
    let id = &author.propose(json!({}));
    let inbox = woken_by(&mut author, || drop(first.decide(id, "approved")));
    assert_eq!(column(&inbox["pending"][0]["verdicts"], "verdict"), json!(["approved"]));

    second.ok("claim_review", just(id));
    let inbox = woken_by(&mut second, || drop(author.ok("add_message", message(id, "proposer", "One thing"))));
    assert_eq!(column(&inbox["holding"][0]["messages"], "body"), json!(["One thing"]));
    let inbox = woken_by(&mut second, || drop(author.ok("create_review", on(id, json!({"intent": "Better"})))));
    has(&inbox["ended"][0], json!({"review_id": id, "status": "pending"}));
    mentions(&inbox["ended"][0]["next"], "claim has ended");

    let inbox = woken_by(&mut author, || drop(home.human(&["review", "withdraw", id]).ok()));
    has(&inbox["ended"][0], json!({"review_id": id, "status": "withdrawn"}));
}

#[test]
fn a_wait_ends_when_a_lease_does() {
    let home = home();
    let server = home.serve(&[]);
    let mut worker = server.client();
    let task = server.client().ok("submit_task", json!({"description": "Add prices"}))["task_id"].take();
    worker.ok("claim_task", json!({}));
    home.human(&["policy", "set", "task.lease_seconds", "1"]).ok();
    let ended = eventually("the notice", || worker.ok("inbox", waiting()).get("ended").cloned());
    has(&ended[0], json!({"task_id": task, "status": "pending"}));
}

#[test]
fn a_wait_that_times_out_tells_how_things_are_by_then() {
    let home = home();
    let server = home.serve(&[]);
    let (mut waiter, mut other) = (server.client(), server.client());
    let id = &server.client().propose(json!({}));
    assert_eq!(column(&waiter.ok("inbox", json!({}))["claimable"], "review_id"), json!([id]));
    let began = std::time::Instant::now();
    waiter.begin("inbox", json!({"wait": true, "timeout_s": 2})).unwrap();
    let_it_park();
    other.ok("claim_review", just(id));
    // On a machine so busy that the wait was over by now, there is nothing to tell.
    if began.elapsed().as_secs() < 2 {
        has(&waiter.reply(), json!({"timed_out": true, "claimable": []}));
    }
}

#[test]
fn news_that_one_inbox_has_no_room_for_comes_with_the_next() {
    let home = home();
    let server = home.serve(&[]);
    let (mut author, mut reviewer) = (server.client(), server.client());
    for _ in 0..6 {
        let id = author.propose(json!({}));
        reviewer.ok("add_message", message(&id, "reviewer", &"word ".repeat(500)));
    }
    for (with_messages, unread) in [(2, 4), (2, 2), (2, 0), (0, 0)] {
        let inbox = author.ok("inbox", json!({}));
        let count = |field| inbox["awaiting"].as_array().unwrap().iter().filter(|it| it.get(field).is_some()).count();
        assert_eq!((count("messages"), count("unread")), (with_messages, unread));
    }
}

#[test]
fn a_review_is_offered_among_any_number_that_are_for_someone_else() {
    let home = home();
    home.human(&["policy", "set", "review.named_reviewers", "db=dba"]).ok();
    let server = home.serve(&["--rate-limit", "0"]);
    let [mut author, mut first, mut second] = [(); 3].map(|()| server.client());
    let mut for_the_dba = |author: &mut Client| {
        let id = author.propose(json!({"diff": new_file("db/a.sql", "x")}));
        first.decide(&id, "approved");
        id
    };
    let oldest = (0..70).map(|_| for_the_dba(&mut author)).collect::<Vec<_>>().remove(0);
    let plain = author.propose(json!({}));
    (0..10).for_each(|_| drop(for_the_dba(&mut author)));
    assert_eq!(column(&second.ok("inbox", json!({}))["claimable"], "review_id"), json!([plain]));
    assert_eq!(second.ok("claim_review", json!({}))["review_id"], plain);
    assert_eq!(server.client_with("agent=dba").ok("claim_review", json!({}))["review_id"], oldest);
}

#[test]
fn a_review_is_offered_behind_any_number_that_only_the_policy_can_refuse() {
    let home = home();
    home.human(&["policy", "set", "review.independence", "name"]).ok();
    let server = home.serve(&["--rate-limit", "0"]);
    let mut client = server.client();
    (0..140).for_each(|_| drop(client.propose(json!({"agent_type": "ash"}))));
    let as_ash = || json!({"reviewer_id": "ash"});
    has(&client.ok("claim_review", as_ash()), json!({"review_id": null}));
    let other = client.propose(json!({"agent_type": "birch"}));
    assert_eq!(client.ok("claim_review", as_ash())["review_id"], other);
}
