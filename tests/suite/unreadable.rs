//! A record that cannot be decoded, or a component that no longer loads, stops only what needs it.

use std::fs;

use crate::rules::{add_rule, component, intent};
use crate::settings::{report, set};
use crate::support::*;
use crate::tasks::{Tasking, about};

fn spoil_record(home: &Home, id: &str) {
    let store = rusqlite::Connection::open(home.file()).unwrap();
    store.busy_timeout(PATIENCE).unwrap();
    assert_eq!(store.execute("UPDATE items SET body = x'ff00' WHERE id = ?1", [id]), Ok(1));
}

/// A process that has loaded them already goes on using them.
fn spoil_components(home: &Home) {
    let store = rusqlite::Connection::open(home.file()).unwrap();
    assert_eq!(store.execute("UPDATE components SET content = x'00'", []), Ok(1));
}

/// The report of a `doctor` that must find a problem.
#[track_caller]
fn diagnosis(home: &Home) -> Value {
    let run = home.script(&["doctor", "--json"]);
    assert!(!run.success, "{run:?}");
    serde_json::from_str(&run.stdout).unwrap()
}

/// Two reviews, two tasks and two goals. The first of each cannot be decoded.
struct Spoiled {
    home: Home,
    repo: Repo,
    reviews: [String; 2],
    tasks: [String; 2],
}

impl Spoiled {
    fn new() -> Self {
        let (home, repo) = (home(), repo());
        let mut author = home.stdio(repo.path(), &["--agent", "ash"]);
        let reviews = [(); 2].map(|()| author.propose(json!({"diff": edit("2")})));
        let tasks = [(); 2].map(|()| author.submit(json!({})));
        for _ in 0..2 {
            author.ok("open_goal", json!({"title": "Sorted", "criteria": ["It is"]}));
        }
        [&reviews[0], &tasks[0], "TRK-001"].iter().for_each(|id| spoil_record(&home, id));
        Self { home, repo, reviews, tasks }
    }

    fn human(&self, args: &[&str]) -> Run {
        let mut command = self.home.command(args);
        command.current_dir(self.repo.path());
        Run::on_terminal(command)
    }
}

#[test]
fn a_record_fails_alone_and_doctor_names_it() {
    let Spoiled { home, repo, reviews, tasks } = &Spoiled::new();
    let mut lead = home.stdio(repo.path(), &["--agent", "lea"]);
    let found = diagnosis(home);
    assert_eq!(found["unreadable_records"].as_array().unwrap().len(), 3, "{found}");
    for (tool, arguments, id) in [
        ("get_review_status", just(&reviews[0]), reviews[0].as_str()),
        ("claim_review", just(&reviews[0]), &reviews[0]),
        ("get_status", about(&tasks[0], json!({})), &tasks[0]),
        ("get_record", json!({"id": "TRK-001"}), "TRK-001"),
    ] {
        let refusal = lead.refused(tool, arguments);
        assert_eq!(refusal["code"], "record_unreadable", "{tool}");
        mentions(&refusal["error"], id);
        mentions(&found["unreadable_records"], id);
    }

    for (tool, list, field, id) in [
        ("list_reviews", "reviews", "id", reviews[1].as_str()),
        ("get_activity_feed", "reviews", "id", &reviews[1]),
        ("list_tasks", "tasks", "task_id", &tasks[1]),
        ("find_records", "records", "id", "TRK-002"),
    ] {
        assert_eq!(column(&lead.ok(tool, json!({}))[list], field), json!([id]), "{tool}");
    }
    let inbox = lead.ok("inbox", json!({}));
    [&reviews[1], &tasks[1]].iter().for_each(|id| mentions(&inbox["claimable"], id));
    assert_eq!(lead.ok("claim_review", json!({}))["review_id"], reviews[1]);
    assert_eq!(lead.take_next(), tasks[1]);
    assert_eq!(lead.ok("status", json!({}))["store"]["state"], "ok");
}

#[test]
fn the_gate_and_the_dashboard_go_on_without_a_record() {
    let spoiled = Spoiled::new();
    let Spoiled { home, repo, reviews, tasks } = &spoiled;
    repo.write("list.txt", "one\n2\nthree\n");
    repo.git(&["add", "--all"]);
    assert!(spoiled.human(&["gate"]).failed().contains("refuses 1 file"));
    spoiled.human(&["review", "approve", &reviews[1]]).ok();
    spoiled.human(&["gate"]).ok();

    let server = home.serve(&[]);
    for (path, shown) in [("/reviews", &reviews[1][..8]), ("/tasks", &tasks[1][..8]), ("/ledger", "TRK-002")] {
        assert!(server.get(path).body.contains(shown), "{path}");
    }
    for path in ["/", "/agents", "/policy", "/stats", "/health"] {
        assert_eq!(server.get(path).status, 200, "{path}");
    }
}

#[test]
fn copies_and_changes_of_rules_go_on_without_a_record() {
    let spoiled = Spoiled::new();
    let Spoiled { home, reviews, .. } = &spoiled;
    spoiled.human(&["review", "approve", &reviews[1]]).ok();
    assert!(spoiled.human(&["export"]).ok().contains(&reviews[1]));
    spoiled.human(&["backup", &home.beside("copy.db")]).ok();
    let copy = rusqlite::Connection::open(home.beside("copy.db")).unwrap();
    assert_eq!(copy.query_row("SELECT count(*) FROM items", [], |row| row.get(0)), Ok(6));

    let tried = spoiled.human(&["policy", "diff", "--set", "review.approvals", "2", "--json"]).ok();
    assert_eq!(column(&serde_json::from_str::<Value>(&tried).unwrap()["differences"], "id"), json!([reviews[1]]));
    spoiled.human(&["policy", "set", "review.approvals", "2"]).ok();
    assert!(spoiled.human(&["review", "list", "--json"]).ok().contains("pending"));
}

#[test]
fn a_dry_run_makes_no_difference_out_of_a_record_that_it_cannot_read() {
    let Spoiled { home, repo, .. } = &Spoiled::new();
    assert_eq!(report(home, &["diff", "--project", repo.dir()])["differences"], json!([]));
}

#[test]
fn a_ledger_export_writes_the_other_records_and_names_the_one_that_it_cannot() {
    let spoiled = Spoiled::new();
    assert!(spoiled.human(&["ledger", "export"]).failed().contains("TRK-001"));
    let files = fs::read_dir(spoiled.repo.path().join(".docket/ledger")).unwrap();
    assert_eq!(files.map(|file| file.unwrap().file_name()).collect::<Vec<_>>(), ["TRK-002.json"]);
}

#[test]
fn a_rule_that_does_not_load_is_named_and_keeps_no_lease_from_ending() {
    let home = home();
    let mut server = home.serve(&[]);
    let id = &server.client().propose(json!({}));
    server.client().ok("claim_review", just(id));
    add_rule(&home, &["--name", "house-style"]);
    server.kill();
    spoil_components(&home);
    mentions(&diagnosis(&home)["broken_components"], "house-style");

    server.restart();
    let mut author = server.client();
    let refusal = author.refused("create_review", intent("Sort"));
    has(&refusal, json!({"code": "policy_failed", "rule": "house-style"}));
    mentions(&refusal["error"], "The rule house-style failed");
    assert_eq!(author.status_of(id), "claimed");
    set(&home, "review.lease_seconds", "1");
    eventually("the lease ends", || (author.status_of(id) == "pending").then_some(()));

    home.human(&["policy", "remove", "house-style"]).ok();
    author.propose(json!({}));
    home.script(&["doctor"]).ok();
}

#[test]
fn a_rule_that_does_not_load_stops_nothing_in_monitor_mode() {
    let home = home();
    add_rule(&home, &["--name", "trial", "--monitor"]);
    spoil_components(&home);
    let server = home.serve(&[]);
    let mut author = server.client();
    let id = &author.propose(json!({"diff": edit("2")}));
    let logged = report(&home, &["log"])["refusals"].take();
    has(&logged[0], json!({"id": id, "code": "policy_failed", "rule": "trial", "monitor": true}));
    assert_eq!(server.client().ok("claim_review", json!({}))["review_id"], *id);
    author.ok("log_change", json!({"title": "Sorted"}));
    mentions(&diagnosis(&home)["broken_components"], "trial");
}

#[test]
fn doctor_finds_a_policy_that_does_not_load() {
    let home = home();
    home.human(&["policy", "use", &component("faulty_policy")]).ok();
    home.script(&["doctor"]).ok();
    spoil_components(&home);
    mentions(&diagnosis(&home)["broken_components"], "The policy failed");
    home.human(&["policy", "reset"]).ok();
    home.script(&["doctor"]).ok();
}
