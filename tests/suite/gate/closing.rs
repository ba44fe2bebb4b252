//! Reviews that close by themselves once they are committed, and closing by hand.

use super::*;

impl Shop {
    fn review_status(&mut self, id: &str) -> Value {
        self.author.ok("get_review_status", just(id))["status"].take()
    }
}

#[test]
fn a_review_closes_with_the_commit_of_its_last_part() {
    let mut shop = Shop::new();
    shop.repo.write("list.txt", "one\n2\nthree\n");
    shop.repo.write("new.bin", [0, 1, 2]);
    shop.git("mv long.txt moved.txt").ok();
    let id = shop.approve("worktree");
    shop.git("commit -m First list.txt").ok();
    shop.git("commit -m Second").ok();
    assert_eq!(shop.review_status(&id), "approved");
    shop.commit().ok();

    let head = shop.git("rev-parse HEAD").ok();
    let waited = shop.author.ok("get_review_status", on(&id, json!({"wait": true})));
    has(&waited, json!({"status": "closed", "committed_in": head.trim()}));
    assert!(!shop.author.ok("inbox", json!({})).to_string().contains(&id));
    shop.push().ok();
    assert_eq!(shop.author.ok("close_review", just(&id))["status"], "closed");
    assert_eq!(shop.author.code("withdraw_review", just(&id)), "invalid_transition");
}

#[test]
fn only_an_approved_change_that_a_commit_made_closes() {
    let mut shop = Shop::new();
    shop.git("branch old").ok();
    shop.land("late.txt", "late\n");
    shop.git("rm late.txt").ok();
    let deletion = shop.approve("staged");
    shop.git("reset --hard").ok();
    shop.stage("long.txt", numbered(&[(2, "two"), (28, "late")]));
    let halves = shop.approve("staged");
    shop.git("reset --hard").ok();
    let pending = shop.author.propose(json!({"diff": edit("2")}));

    shop.git("switch old").ok();
    shop.stage("long.txt", numbered(&[(2, "two")]));
    shop.stage("list.txt", "one\n2\nthree\n");
    shop.commit().ok();
    assert_eq!([&deletion, &halves, &pending].map(|id| shop.review_status(id)), ["approved", "approved", "pending"]);
    shop.stage("long.txt", numbered(&[(2, "two"), (15, "between"), (28, "late")]));
    shop.commit().ok();
    assert_eq!([&deletion, &halves].map(|id| shop.review_status(id)), ["approved", "closed"]);
}

#[test]
fn approving_a_reverted_change_again_does_not_close_before_it_is_made_again() {
    let mut shop = Shop::new();
    shop.land("list.txt", "one\n2\nthree\n");
    shop.land("list.txt", LIST);
    let typed = shop.approve_with(json!({"diff": edit("2")}));
    shop.land("other.txt", "other\n");
    assert_eq!(shop.review_status(&typed), "approved");
    shop.stage("list.txt", "one\n2\nthree\n");
    shop.commit().ok();
    assert_eq!(shop.review_status(&typed), "closed");
}

#[test]
fn commits_that_were_approved_afterwards_close_at_the_push_or_the_merge() {
    for landing in [&["push origin HEAD"][..], &["switch -", "merge --no-ff side"], &["switch -", "merge side"]] {
        let mut shop = Shop::new();
        shop.git("switch -c side").ok();
        for word in ["2", "II"] {
            shop.stage("list.txt", format!("one\n{word}\nthree\n"));
            shop.commit().ok();
        }
        let ids = ["HEAD~1", "HEAD"].map(|commit| shop.approve(commit));
        landing.iter().for_each(|command| drop(shop.git(command).ok()));
        assert_eq!(ids.map(|id| shop.review_status(&id)), ["closed", "closed"], "{landing:?}");
    }
}

#[test]
fn a_commit_leaves_its_review_to_be_revised_or_withdrawn() {
    let mut shop = Shop::new();
    shop.git("switch -c side").ok();
    let task = shop.author.ok("submit_task", json!({"description": "Number the list"}))["task_id"].take();
    shop.author.ok("claim_task", json!({"task_id": task}));
    shop.stage("list.txt", "one\n2\nthree\n");
    let id = shop.approve_with(json!({"from_git": "staged", "task_id": task}));
    shop.commit().ok();
    assert_eq!(shop.review_status(&id), "closed");
    shop.author.ok("add_message", on(&id, json!({"sender_role": "proposer", "body": "One more thing"})));

    shop.stage("list.txt", "one\nII\nthree\n");
    shop.git("commit --amend --no-edit").ok();
    has(
        &shop.author.ok("create_review", on(&id, json!({"from_git": "HEAD"}))),
        json!({"status": "pending", "revision": 2}),
    );
    let complete = json!({"task_id": task, "action": "complete"});
    assert_eq!(shop.author.code("update_task", complete.clone()), "review_required");
    shop.reviewer.decide(&id, "approved");
    shop.push().ok();
    assert_eq!(shop.review_status(&id), "closed");
    shop.author.ok("update_task", complete);

    let regretted = shop.land("other.txt", "other\n");
    assert_eq!(shop.review_status(&regretted), "closed");
    says(&shop.human(&["review", "withdraw", &regretted[..8], "-m", "Not yet"]).ok(), &["is withdrawn"]);
    says(&shop.push().failed(), &["other.txt"]);
}

#[test]
fn a_locked_store_leaves_the_review_for_the_next_hook() {
    let mut shop = Shop::new();
    shop.stage("list.txt", "one\n2\nthree\n");
    let id = shop.approve("staged");
    let lock = rusqlite::Connection::open(shop.home.file()).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    shop.commit().ok();
    drop(lock);
    assert_eq!(shop.review_status(&id), "approved");
    shop.push().ok();
    assert_eq!(shop.review_status(&id), "closed");
}

#[test]
fn a_person_closes_and_withdraws_but_cannot_claim_a_commit() {
    let mut shop = Shop::new();
    shop.stage("list.txt", "one\n2\nthree\n");
    let id = shop.author.propose(json!({"from_git": "staged"}));
    says(&shop.human(&["review", "close", &id]).failed(), &["pending -> closed"]);
    shop.reviewer.decide(&id, "approved");
    let forged = ["policy", "send", "close-committed", &id, "--with", "commit=0", "--with", "revision=1"];
    says(&shop.human(&forged).failed(), &["may not close-committed"]);
    says(&shop.human(&["review", "close", &id[..8]]).ok(), &["is closed"]);
    shop.commit().ok();

    let other = shop.author.propose(json!({"diff": new_file("other.txt", "other")}));
    let mut as_agent = shop.docket_in(shop.repo.path(), &["review", "withdraw", &other]);
    Run::of(as_agent.env("CLAUDECODE", "1")).failed();
    let reply = shop.docket(&["review", "withdraw", &other, "--json"]).ok();
    has(&serde_json::from_str(&reply).unwrap(), json!({"review_id": other, "status": "withdrawn"}));
}

#[test]
fn a_policy_from_before_this_finding_is_left_to_close_review() {
    let mut shop = Shop::new();
    let policy = workspace().join("tests/fixtures/format-2/qa-stage.wasm");
    shop.human(&["policy", "use", policy.to_str().unwrap()]).ok();
    shop.stage("list.txt", "one\n2\nthree\n");
    let id = shop.approve("staged");
    shop.human(&["policy", "send", "pass-qa", &id]).ok();
    shop.commit().ok();
    shop.push().ok();
    assert_eq!(shop.review_status(&id), "approved");
    assert_eq!(shop.author.ok("close_review", just(&id))["status"], "closed");
}

#[test]
fn words_that_the_author_had_not_seen_outlast_the_commit() {
    let mut shop = Shop::new();
    shop.land("extra.txt", "extra\n");
    shop.stage("list.txt", "mine\n");
    let id = &shop.approve("staged");
    shop.author.status_of(id);
    shop.reviewer.ok("add_message", on(id, json!({"body": "Stop, it has a bug"})));
    shop.commit().ok();
    let ended = shop.author.ok("inbox", json!({}))["ended"].take();
    assert_eq!(column(&ended, "review_id"), json!([id]));
    mentions(&ended, "Stop, it has a bug");
    assert_eq!(shop.author.ok("inbox", json!({})).get("ended"), None);
}
