//! The store grows with what is written, and still replays all of it.

use docket_tests::storage::{Scale, Workload, stored_bytes};

use crate::support::*;

/// Asserts that a dry run decides every decision again, as it was decided.
#[track_caller]
fn assert_replays(home: &Home) {
    let report: Value = serde_json::from_str(&home.human(&["policy", "diff", "--json"]).ok()).unwrap();
    let kept: u32 = home.database().query_one("SELECT count(input) FROM journal", [], |row| row.get(0)).unwrap();
    has(&report, json!({"decisions": kept, "differences": []}));
}

#[test]
fn a_small_write_stores_no_more_on_a_large_record() {
    for workload in Workload::ALL {
        let [usual, long, linked] = [Scale::USUAL, Scale::LONG, Scale::LINKED].map(|scale| {
            let home = home();
            let bytes = workload.bytes_per_write(&home, scale, 200);
            assert_replays(&home);
            bytes
        });
        assert!(long.max(linked) * 10 <= usual * 12, "{workload:?}: {usual}, then {long} and {linked}");
    }
}

#[test]
fn finishing_a_dependency_stores_the_same_however_many_there_are() {
    let [few, many] = [10, 100].map(|count| {
        let home = home();
        let server = home.serve(&["--rate-limit", "0"]);
        let mut lead = server.client();
        let mut submit = |task| lead.ok("submit_task", task)["task_id"].take();
        let parts: Vec<_> = (0..count).map(|_| submit(json!({"description": "A part"}))).collect();
        let whole = submit(json!({"description": "Release", "depends_on": parts}));
        let before = stored_bytes(&home);
        for part in &parts {
            lead.ok("claim_task", json!({"task_id": part}));
            lead.ok("update_task", json!({"task_id": part, "action": "complete"}));
        }
        let bytes = (stored_bytes(&home) - before) / count;
        assert_eq!(lead.ok("claim_task", json!({}))["task_id"], whole);
        assert_replays(&home);
        bytes
    });
    assert!(many * 10 <= few * 12, "{few}, then {many}");
}

#[test]
fn old_evidence_counts_behind_any_amount_of_newer() {
    let home = home();
    let server = home.serve(&["--rate-limit", "0"]);
    let mut lead = server.client();
    let goal = lead.ok("open_goal", json!({"title": "Sell", "criteria": ["Priced", "Sold"]}))["id"].take();
    for criterion in ["1"].into_iter().chain(["2"; 80]) {
        lead.ok("record_evidence", json!({"title": "Seen", "goal_id": goal, "criteria": [criterion]}));
    }
    lead.ok("update_goal", json!({"goal_id": goal, "criteria": ["Priced", "Sold out"]}));
    assert_eq!(lead.code("close_goal", json!({"goal_id": goal})), "evidence_required");
    lead.ok("record_evidence", json!({"title": "Seen", "goal_id": goal, "criteria": ["2"]}));
    has(&lead.ok("close_goal", json!({"goal_id": goal})), json!({"status": "complete"}));
    assert_replays(&home);
}

#[test]
fn others_reviews_are_offered_in_order_behind_any_number_of_ones_own() {
    let home = home();
    let server = home.serve(&["--rate-limit", "0"]);
    let [mut busy, mut one, mut other] = [(); 3].map(|()| server.client());
    let mut others = vec![];
    for _ in 0..3 {
        (0..70).for_each(|_| drop(busy.propose(json!({}))));
        others.extend([one.propose(json!({})), other.propose(json!({}))]);
    }
    for id in others {
        assert_eq!(busy.ok("claim_review", json!({}))["review_id"], id);
        busy.ok("submit_verdict", approval(&id));
    }
    assert_ne!(busy.call("claim_review", json!({})).map(|reply| reply["status"].clone()), Ok(json!("claimed")));
}
