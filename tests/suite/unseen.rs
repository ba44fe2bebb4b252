//! A reply to an author has what reviewers said since it last looked, and the next reply does not.

use crate::support::*;

fn judge(reviewer: &mut Client, id: &str, verdict: &str, reason: &str, comment: &str) {
    let comments = json!([{"path": "list.txt", "line": 2, "body": comment}]);
    reviewer.ok("submit_verdict", on(id, json!({"verdict": verdict, "reason": reason, "comments": comments})));
}

#[track_caller]
fn has_no_news(reply: &Value) {
    for field in ["verdicts", "earlier_comments", "messages", "unread"] {
        assert_eq!(reply.get(field), None, "{reply}");
    }
}

#[test]
fn every_act_of_an_author_brings_the_rejection_that_it_had_not_seen() {
    let home = home();
    let (here, there) = (home.serve(&[]), home.serve(&[]));
    let (mut author, mut reviewer) = (here.client(), there.client_with("agent=birch"));
    for (tool, arguments, comments) in [
        ("create_review", json!({"diff": edit("zwei")}), "earlier_comments"),
        ("accept_counter_patch", json!({}), "earlier_comments"),
        ("reject_counter_patch", json!({}), "comments"),
        ("add_message", json!({"body": "Any news?"}), "comments"),
        ("close_review", json!({}), "comments"),
        ("withdraw_review", json!({}), "comments"),
    ] {
        let id = &author.propose(json!({"diff": edit("2")}));
        reviewer.ok("claim_review", just(id));
        let notes = json!([{"path": "list.txt", "line": 2, "body": "Spell it"}]);
        let rejection =
            json!({"verdict": "changes_requested", "reason": "Style", "comments": notes, "counter_patch": edit("Two")});
        reviewer.ok("submit_verdict", on(id, rejection));
        let reply = author.ok(tool, on(id, arguments));
        let verdict = json!({"verdict": "changes_requested", "reviewer": "birch", "revision": 1, "reason": "Style"});
        has(&reply, json!({"verdicts": [verdict]}));
        assert_eq!(column(&reply[comments], "body"), json!(["Spell it"]), "{tool}");
        let status = author.ok("get_review_status", just(id));
        assert_eq!((status.get("verdicts"), status.get("earlier_comments")), (None, None), "{tool}");
    }
}

#[test]
fn news_comes_once_whichever_process_the_author_calls() {
    let (home, repo) = (home(), repo());
    let mut reviewer = home.stdio(repo.path(), &["--agent", "birch"]);
    let as_author = |tool: &str, arguments: Value| {
        let mut author = home.stdio(repo.path(), &["--agent", "ash"]);
        let reply = author.ok(tool, arguments);
        author.process().close_stdin();
        author.process().wait();
        reply
    };
    let proposed = as_author("create_review", json!({"intent": "Use a digit", "diff": edit("2")}));
    let id = text(&proposed["review_id"]);
    reviewer.ok("claim_review", just(id));
    for (reason, comment) in [("Why?", "Odd"), ("And why?", "Odder")] {
        judge(&mut reviewer, id, "comment", reason, comment);
        let reply = as_author("add_message", on(id, json!({"body": "Because"})));
        assert_eq!(column(&reply["verdicts"], "reason"), json!([reason]));
        assert_eq!(column(&reply["comments"], "body"), json!([comment]));
    }
    has_no_news(&as_author("get_review_status", just(id)));
    has_no_news(&as_author("inbox", json!({}))["pending"][0]);
}

#[test]
fn a_message_that_crosses_the_authors_own_is_announced_and_kept_for_its_next_read() {
    let home = home();
    let server = home.serve(&[]);
    let (mut author, mut reviewer) = (server.client(), server.client());
    let id = &author.propose(json!({}));
    reviewer.ok("add_message", message(id, "reviewer", "Why?"));
    mentions(&author.ok("add_message", message(id, "proposer", "Also"))["unread"], "get_review_status");
    assert_eq!(column(&author.ok("get_review_status", just(id))["messages"], "body"), json!(["Why?", "Also"]));

    reviewer.ok("add_message", message(id, "reviewer", "Drop it"));
    assert_eq!(column(&author.ok("withdraw_review", just(id))["messages"], "body"), json!(["Drop it"]));
}

#[test]
fn a_comment_does_not_replace_a_verdicts_reason_and_no_verdict_hides_another() {
    let home = home();
    home.human(&["policy", "set", "review.approvals", "2"]).ok();
    let server = home.serve(&[]);
    let [mut author, mut first, mut second] = [(); 3].map(|()| server.client());
    let id = &author.propose(json!({"diff": edit("2")}));
    first.ok("claim_review", just(id));
    judge(&mut first, id, "approved", "Good, but add a test", "Here");
    second.ok("claim_review", just(id));
    judge(&mut second, id, "comment", "Still reading", "Hm");
    assert_eq!(first.ok("get_review_status", just(id))["verdict_reason"], "Good, but add a test");
    judge(&mut second, id, "approved", "Fine", "Never mind");
    let status = author.ok("get_review_status", just(id));
    has(&status, json!({"status": "approved", "verdict_reason": "Fine"}));
    assert_eq!(column(&status["verdicts"], "reason"), json!(["Good, but add a test", "Still reading"]));
    assert_eq!(column(&status["comments"], "body"), json!(["Here", "Hm", "Never mind"]));
}

#[test]
fn news_that_does_not_fit_says_where_it_is() {
    let home = home();
    let server = home.serve(&["--rate-limit", "0"]);
    let (mut author, mut reviewer) = (server.client(), server.client());
    let id = &author.propose(json!({"diff": edit("2")}));
    reviewer.ok("claim_review", just(id));
    for round in 0..30 {
        let long = format!("{round} {}", "word ".repeat(400));
        judge(&mut reviewer, id, "comment", &long, &long);
    }
    let reply = author.ok("create_review", on(id, json!({"diff": edit("zwei")})));
    assert!(reply.to_string().len() < 24_000);
    assert!(text(&reply["verdicts"].as_array().unwrap().last().unwrap()["reason"]).starts_with("29 "));
    mentions(&reply["verdicts_cut"], "get_review_timeline");
    mentions(&reply["earlier_comments_cut"], "get_discussion");
}

#[test]
fn a_message_needs_no_sender_role_from_anyone_with_one_side() {
    let (home, repo) = (home(), repo());
    let agent = |name, role| home.stdio(repo.path(), &["--agent", name, "--role", role]);
    let (mut author, mut lead) = (agent("ash", "lead"), agent("birch", "lead"));
    let id = &author.propose(json!({}));
    let say = || on(id, json!({"body": "A word"}));
    author.ok("add_message", say());
    agent("cedar", "reviewer").ok("add_message", say());
    mentions(&lead.refused("add_message", say())["hint"], "sender_role");
    lead.decide(id, "changes_requested");
    assert_eq!(lead.ok("add_message", say())["status"], "changes_requested");
    assert_eq!(author.ok("add_message", say())["status"], "pending");
    let sides = column(&author.ok("get_discussion", just(id))["messages"], "sender_role");
    assert_eq!(sides, json!(["proposer", "reviewer", "reviewer", "proposer"]));
}
