//! `docket policy diff` says what would have gone differently, and changes nothing.

use std::fs;

use crate::rules::{add_rule, component, intent};
use crate::settings::{report, set};
use crate::support::*;

/// Everything that the store holds about records and rules.
fn everything(home: &Home) -> (String, [u32; 4]) {
    let count = |table| home.database().query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0));
    (records(home), ["regimes", "components", "refusals", "projects"].map(|table| count(table).unwrap()))
}

#[track_caller]
fn dry_run(home: &Home, args: &[&str]) -> Value {
    let before = everything(home);
    let report = report(home, &[&["diff"], args].concat());
    assert_eq!(everything(home), before);
    report
}

/// Each as `[id, action, was, would_be]`.
fn differences(report: &Value) -> Value {
    let listed = report["differences"].as_array().unwrap().iter();
    listed.map(|it| json!([it["id"], it["action"], it["was"], it["would_be"]])).collect()
}

#[test]
fn a_setting_is_tried_on_the_projects_own_history() {
    let home = home();
    let server = home.serve(&[]);
    let (mut author, mut reviewer) = (server.client(), server.client_with("agent=birch"));
    let [approved, rejected] = &[(); 2].map(|()| author.propose(json!({"diff": edit("2")})));
    reviewer.decide(approved, "approved");
    author.ok("close_review", just(approved));
    reviewer.decide(rejected, "changes_requested");
    let [mut outsider, mut other] = [(); 2].map(|()| server.client_with("project=other"));
    other.decide(&outsider.propose(json!({})), "approved");

    assert_eq!(
        dry_run(&home, &[]),
        json!({"decisions": 7, "refusals": 0, "refusals_not_replayed": 0, "differences": []})
    );
    let report = dry_run(&home, &["--set", "review.approvals", "2"]);
    assert_eq!(differences(&report), json!([[approved, "judge", "approved", "pending"]]));
    has(&report["differences"][0], json!({"actor": "birch", "why": "It would still need approvals: 1 of 2."}));
    let printed = home.script(&["policy", "diff", "--set", "review.approvals", "2"]).ok();
    assert!(printed.contains(approved) && printed.contains("1 of 7 decisions"), "{printed}");

    fs::write(home.beside("rules.toml"), "review.approvals = 2").unwrap();
    let report = dry_run(&home, &["--apply", &home.beside("rules.toml"), "--set", "review.rejection", "advisory"]);
    assert_eq!(column(&report["differences"], "id"), json!([approved, rejected]));
    assert!(home.script(&["policy", "diff", "--set", "review.approvals", "0"]).failed().contains("from 1 to 10"));

    // What is in force already is not the proposal's doing.
    set(&home, "review.approvals", "2");
    assert_eq!(differences(&dry_run(&home, &["--set", "review.max_rounds", "9"])), json!([]));
    assert_eq!(differences(&dry_run(&home, &[])), json!([[approved, "judge", "approved", "pending"]]));
}

#[test]
fn a_rule_is_tried_on_the_diff_that_each_decision_saw() {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client();
    author.propose(json!({"diff": edit("harmless")}));
    let id = &author.propose(json!({"intent": "quote", "diff": edit("first")}));
    author.ok("create_review", on(id, json!({"diff": edit("second")})));
    server.client().ok("claim_review", just(id));
    let broken = &author.propose(intent("panic"));
    let rule = &component("faulty_rule");

    let report = dry_run(&home, &["--add", rule]);
    let vetoed = json!([id, "propose", "pending", "refused (vetoed)"]);
    assert_eq!(
        differences(&report),
        json!([vetoed, vetoed, [broken, "propose", "pending", "refused (policy_failed)"]])
    );
    assert_eq!(report["differences"][0]["why"], "The rule faulty-rule refuses this: [list.txt:2:first]");
    mentions(&report["differences"][1]["why"], "[list.txt:2:second]");
    let report = dry_run(&home, &["--add", rule, "--with", "on=claim-review"]);
    assert_eq!(differences(&report), json!([[id, "claim-review", "claimed", "refused (vetoed)"]]));

    home.human(&["purge", id, "--yes"]).ok();
    assert_eq!(column(&dry_run(&home, &["--add", rule])["differences"], "id"), json!([broken]));
}

#[test]
fn a_replacement_policy_is_tried_without_being_used() {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client();
    let id = &author.propose(json!({}));
    server.client().decide(id, "approved");
    let report = dry_run(&home, &["--use", &component("qa_stage")]);
    assert_eq!(differences(&report), json!([[id, "judge", "approved", "in_qa"]]));
    mentions(&report["differences"][0]["why"], "qa");
    assert_eq!(author.status_of(id), "approved");
    assert!(home.script(&["policy", "diff", "--use", &component("faulty_rule")]).failed().contains("expected decide"));
}

#[test]
fn refusals_are_replayed_where_their_input_was_kept() {
    let home = home();
    add_rule(&home, &["--with", "on=judge"]);
    let server = home.serve(&[]);
    let (mut author, mut reviewer) = (server.client(), server.client());
    let id = &author.propose(intent("veto"));
    assert_eq!(author.code("claim_review", on(id, json!({"reviewer_id": "birch"}))), "self_review");
    reviewer.ok("claim_review", just(id));
    let verdict = json!({"verdict": "changes_requested", "reason": "A private remark"});
    assert_eq!(reviewer.code("submit_verdict", on(id, verdict)), "vetoed");
    assert_eq!(author.code("create_review", json!({"intent": " ", "diff": edit("2")})), "invalid_argument");

    assert_eq!(
        dry_run(&home, &[]),
        json!({"decisions": 2, "refusals": 2, "refusals_not_replayed": 1, "differences": []})
    );
    let report = dry_run(&home, &["--set", "review.independence", "name"]);
    assert_eq!(differences(&report), json!([[id, "claim-review", "refused (self_review)", "claimed"]]));
    let report = dry_run(&home, &["--remove", "faulty-rule"]);
    assert_eq!(differences(&report), json!([[id, "judge", "refused (vetoed)", "changes_requested"]]));
    let kept = "SELECT count(*) FROM refusals WHERE instr(input, CAST('private remark' AS BLOB))";
    assert_eq!(home.database().query_row(kept, [], |row| row.get(0)), Ok(0));
}

#[test]
fn a_long_history_of_every_kind_replays_as_it_happened() {
    use crate::tasks::{Tasking, about, lead_and_worker};
    const ROUNDS: usize = 230;
    let home = home();
    let server = home.serve(&[]);
    let (mut lead, mut worker) = lead_and_worker(&server);
    let mut reviews = vec![];
    for _ in 0..ROUNDS {
        let task = &lead.submit(json!({}));
        worker.take_next();
        let review = worker.propose(about(task, json!({})));
        lead.decide(&review, "approved");
        worker.ok("close_review", just(&review));
        worker.act(task, "complete");
        lead.ok("file_request", json!({"title": "More"}));
        reviews.push(review);
    }
    let report = dry_run(&home, &[]);
    assert_eq!(differences(&report), json!([]));
    // More than are read at a time.
    let inputs = home.database().query_row("SELECT count(input) FROM journal", [], |row| row.get::<_, u32>(0)).unwrap();
    assert!(inputs > 2000 && report["decisions"] == inputs, "{report} of {inputs}");
    assert_eq!(column(&dry_run(&home, &["--set", "review.approvals", "2"])["differences"], "id"), json!(reviews));
}

#[test]
fn a_change_in_whether_the_gate_opens_is_reported() {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client();
    let [by_name, by_connection] = &[(); 2].map(|()| author.propose(json!({"diff": edit("2")})));
    let mut stranger = server.sessionless();
    stranger.ok("claim_review", on(by_name, json!({"reviewer_id": "birch"})));
    stranger.ok("submit_verdict", on(by_name, json!({"verdict": "approved", "reviewer_id": "birch"})));
    server.client().decide(by_connection, "approved");
    assert_eq!(differences(&dry_run(&home, &[])), json!([]));
    let report = dry_run(&home, &["--set", "gate.accept_name_only", "true"]);
    assert_eq!(
        differences(&report),
        json!([[by_name, "judge", "approved, not opening the gate", "approved, opening the gate"]])
    );
}

#[test]
fn a_change_in_whom_a_record_awaits_is_reported() {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client();
    let id = &author.propose(json!({"diff": edit("2")}));
    author.propose(json!({"diff": new_file("other.txt", "other")}));
    let report = dry_run(&home, &["--set", "review.human_paths", "list.txt"]);
    assert_eq!(
        differences(&report),
        json!([[id, "propose", "pending, awaiting nobody", "pending, awaiting role:human"]])
    );
}
