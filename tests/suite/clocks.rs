//! A machine that sleeps, and a clock that is set back.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

const HOUR: i64 = 3600;

/// A home whose processes share a clock that the test moves.
struct Laptop {
    home: Home,
    repo: Repo,
    clock: String,
}

impl Laptop {
    fn new() -> Self {
        let home = home();
        Self { clock: home.library_from("tests/suite/moved_clock.c"), home, repo: repo() }
    }

    fn move_clock_to(&self, seconds: i64) {
        symlink(seconds.to_string(), self.home.beside("next")).unwrap();
        fs::rename(self.home.beside("next"), self.home.beside("offset")).unwrap();
    }

    fn window(&self, args: &[&str]) -> Client {
        let mut command = self.home.command(&[&["stdio"], args].concat());
        command.current_dir(self.repo.path());
        command.env("LD_PRELOAD", &self.clock).env("CLOCK_LINK", self.home.beside("offset"));
        Client::stdio(command).initialized()
    }

    fn earliest_due(&self) -> i64 {
        self.home.database().query_one("SELECT min(due_at) / 1000 FROM items", [], |row| row.get(0)).unwrap()
    }
}

#[test]
fn claims_outlast_every_sleep() {
    let laptop = Laptop::new();
    let (mut lead, mut worker) = (laptop.window(&[]), laptop.window(&["--agent", "worker"]));
    let (review, task) = (lead.propose(json!({})), lead.ok("submit_task", json!({"description": "Sort"})));
    let progress = json!({"task_id": task["task_id"], "action": "progress", "note": "Still here"});
    worker.ok("claim_task", json!({"task_id": task["task_id"]}));
    worker.ok("claim_review", just(&review));
    for sleeps in 1..=3 {
        let due = laptop.earliest_due();
        laptop.move_clock_to(sleeps * 5 * HOUR);
        // Once the first call comes before anything has noticed, and then after.
        if sleeps > 1 {
            eventually("the leases are moved", || (laptop.earliest_due() > due + HOUR).then_some(()));
        }
        worker.ok("update_task", progress.clone());
        eventually("the leases are moved", || (laptop.earliest_due() > due + HOUR).then_some(()));
    }
    has(&worker.ok("submit_verdict", approval(&review)), json!({"status": "approved"}));
}

#[test]
fn a_clock_that_is_set_back_makes_no_lease_longer() {
    let laptop = Laptop::new();
    let review = laptop.window(&[]).propose(json!({}));
    let mut reviewer = laptop.window(&["--agent", "reviewer"]);
    reviewer.ok("claim_review", just(&review));
    let due = laptop.earliest_due();
    laptop.move_clock_to(-48 * HOUR);
    eventually("the lease is moved", || (laptop.earliest_due() < due - 47 * HOUR).then_some(()));
    assert_eq!(reviewer.status_of(&review), "claimed");
}

#[test]
fn records_keep_their_order_when_the_clock_is_set_back() {
    let laptop = Laptop::new();
    let mut lead = laptop.window(&[]);
    let goal = lead.ok("open_goal", json!({"title": "Sell", "criteria": ["Sold"]}))["id"].take();
    let mut made = vec![];
    for hours in 0..3 {
        laptop.move_clock_to(-hours * HOUR);
        made.push((lead.propose(json!({})), lead.ok("submit_task", json!({"description": "Sort"}))["task_id"].take()));
    }
    let (mut reviews, tasks): (Vec<_>, Vec<_>) = made.into_iter().unzip();
    assert_eq!(column(&lead.ok("list_reviews", json!({}))["reviews"], "id"), json!(reviews));
    reviews.reverse();
    assert_eq!(column(&lead.ok("get_activity_feed", json!({}))["reviews"], "id"), json!(reviews));
    for task in tasks {
        assert_eq!(lead.ok("claim_task", json!({}))["task_id"], task);
        lead.ok("update_task", json!({"task_id": task, "action": "complete"}));
    }
    lead.ok("record_evidence", json!({"title": "Seen", "goal_id": goal, "criteria": ["1"]}));
    has(&lead.ok("close_goal", json!({"goal_id": goal})), json!({"status": "complete"}));
}

#[test]
fn a_restarted_author_cannot_review_its_own_work_after_the_clock_is_set_back() {
    let laptop = Laptop::new();
    let mut windows = [laptop.window(&[]), laptop.window(&[])];
    let reviews = windows.each_mut().map(|window| window.propose(json!({})));
    drop(windows);
    laptop.move_clock_to(-HOUR);
    let mut restarted = laptop.window(&[]);
    for review in reviews {
        assert_eq!(restarted.code("claim_review", just(&review)), "self_review");
    }
}
