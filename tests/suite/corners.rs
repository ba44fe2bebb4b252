//! Input at the corners of the limits, alone and piled up, never fails the policy or git.

use std::fs;

use crate::settings::set;
use crate::support::*;

const TEXT: usize = 256 << 10;
const ITEMS: usize = 1000;

/// Texts that differ only at their ends, which makes comparing them as dear as it can be.
fn texts(count: usize, bytes: usize) -> Vec<String> {
    (0..count).map(|number| format!("{}{number:06}", "x".repeat(bytes - 6))).collect()
}

fn id_of(reply: Value, field: &str) -> String {
    text(&reply[field]).to_owned()
}

#[track_caller]
fn too_large(client: &mut Client, tool: &str, arguments: Value, part: &str) {
    let refusal = client.refused(tool, arguments);
    assert_eq!(refusal["code"], "too_large", "{refusal}");
    mentions(&refusal, part);
}

/// Creates 10,000 files.
fn wide_diff(directory: &str, name_bytes: usize) -> String {
    texts(10_000, name_bytes).iter().map(|name| new_file(&format!("{directory}/{name}"), "x")).collect()
}

#[test]
fn the_largest_goal_is_reworded_shown_and_closed() {
    let home = home();
    let server = home.serve(&[]);
    let (mut lead, long, criteria) = (server.client(), "d".repeat(TEXT), texts(ITEMS, 15_000));
    let id = &id_of(lead.ok("open_goal", json!({"title": long, "description": long, "criteria": criteria})), "id");
    let reversed: Vec<_> = criteria.iter().rev().collect();
    lead.ok("update_goal", json!({"goal_id": id, "criteria": reversed}));
    let shouted: Vec<_> = criteria[1..].iter().map(|text| text.to_uppercase()).collect();
    lead.ok("record_evidence", json!({"title": "Most", "goal_id": id, "criteria": shouted}));
    mentions(&lead.refused("close_goal", json!({"goal_id": id}))["error"], "complete: criterion 1000 ");
    lead.ok("record_evidence", json!({"title": "The last", "goal_id": id, "criteria": ["1000"]}));
    assert_eq!(lead.ok("close_goal", json!({"goal_id": id, "note": long}))["status"], "complete");
    home.human(&["purge", id, "--yes"]).ok();
}

#[test]
fn linked_goals_cannot_outgrow_the_record_that_links_them() {
    let home = home();
    let server = home.serve(&[]);
    let (mut lead, criteria) = (server.client(), texts(ITEMS, 15_000));
    let mut open = |criteria: &[String]| id_of(lead.ok("open_goal", json!({"title": "G", "criteria": criteria})), "id");
    let goals = [ITEMS, ITEMS, ITEMS, ITEMS, 1].map(|count| open(&criteria[..count]));
    let hub = &id_of(lead.ok("open_goal", json!({"title": "All", "criteria": criteria, "links": goals})), "id");
    let growth = json!({"goal_id": goals[4], "criteria": criteria});
    too_large(&mut lead, "update_goal", growth.clone(), hub);
    too_large(
        &mut lead,
        "log_change",
        json!({"title": "More", "links": ([&goals[..], std::slice::from_ref(hub)].concat())}),
        "64 MiB",
    );
    lead.ok("close_goal", json!({"goal_id": goals[0], "status": "cancelled"}));
    lead.ok("update_goal", json!({"goal_id": hub, "unlink": [goals[0]]}));
    lead.ok("update_goal", growth);
    assert_eq!(lead.ok("close_goal", json!({"goal_id": hub, "status": "parked"}))["status"], "parked");
}

#[test]
fn questions_with_long_options_never_fill_a_task() {
    let home = home();
    let server = home.serve(&[]);
    let (mut lead, mut worker, long) = (server.client(), server.client(), "d".repeat(TEXT));
    let id = &id_of(lead.ok("submit_task", json!({"description": long, "files": texts(ITEMS, 7000)})), "task_id");
    worker.ok("claim_task", json!({"task_id": id}));
    for number in 1..=4 {
        worker.ok(
            "ask_human",
            json!({"task_id": id, "question": format!("Which for part {number}?"), "options": texts(ITEMS, 12_000)}),
        );
        let question = format!("{}-q{number}", &id[..8]);
        lead.ok("provide_input", json!({"task_id": id, "decision_id": question, "response": long}));
    }
    assert_eq!(lead.ok("cancel_task", json!({"task_id": id, "reason": long}))["status"], "cancelled");
}

#[test]
fn claims_under_long_names_never_fill_a_task() {
    let home = home();
    let server = home.serve(&[]);
    let mut worker = server.client();
    let id = &id_of(worker.ok("submit_task", json!({"description": "A part"})), "task_id");
    for name in texts(40, TEXT) {
        worker.ok("claim_task", json!({"task_id": id, "caller_id": name}));
        worker.ok("update_task", json!({"task_id": id, "action": "release"}));
    }
    let size: i64 = home.database().query_row("SELECT length(body) FROM items", [], |row| row.get(0)).unwrap();
    assert!(size < 3 << 20, "{size}");
}

#[test]
fn a_task_waits_for_a_thousand_others() {
    let home = home();
    let server = home.serve(&[]);
    let mut lead = server.client();
    let parts: Vec<_> =
        (0..ITEMS).map(|_| id_of(lead.ok("submit_task", json!({"description": "A part"})), "task_id")).collect();
    let id = &id_of(lead.ok("submit_task", json!({"description": "All", "depends_on": parts})), "task_id");
    lead.ok("cancel_task", json!({"task_id": parts[0]}));
    mentions(&lead.refused("claim_task", json!({"task_id": id}))["error"], &format!("{} is cancelled", parts[0]));
}

#[test]
fn the_widest_diff_meets_the_widest_counter_patch() {
    let home = home();
    let server = home.serve(&[]);
    let (mut author, mut reviewer) = (server.client(), server.client());
    let id = &author.propose(json!({"diff": wide_diff("a", 780), "description": "d".repeat(TEXT)}));
    reviewer.ok("claim_review", just(id));
    let verdict =
        json!({"verdict": "changes_requested", "reason": "r".repeat(TEXT), "counter_patch": wide_diff("b", 780)});
    reviewer.ok("submit_verdict", on(id, verdict));
    author.ok("accept_counter_patch", just(id));
    assert_eq!(server.client().decide(id, "approved")["status"], "approved");
    author.ok("close_review", just(id));
}

#[test]
fn a_wide_diff_is_matched_against_many_patterns() {
    let home = home();
    let server = home.serve(&[]);
    let patterns: Vec<_> = (0..ITEMS).map(|number| format!("team{number}/**")).chain(["*009999".into()]).collect();
    set(&home, "review.human_paths", &patterns.join(","));
    set(&home, "task.phases", &texts(15_000, 6).join(","));
    let reply = server.client().ok("create_review", json!({"intent": "x", "diff": wide_diff("a", 40)}));
    let status = server.client().ok("get_review_status", just(text(&reply["review_id"])));
    mentions(&status["requirements"], "009999");
}

#[test]
fn an_import_is_bounded_by_what_it_lists() {
    let home = home();
    let (file, server) = (home.beside("goal.json"), home.serve(&[]));
    let import = |count: usize| {
        let (criteria, links) = (texts(count, 6), texts(50_000, 7));
        let goal = json!({"id": "TRK-001", "type": "goal", "title": "Big", "criteria": criteria, "links": links});
        fs::write(&file, goal.to_string()).unwrap();
        home.human(&["ledger", "import", &file, "--project", "big"])
    };
    assert!(import(50_001).failed().contains("100000 links, criteria and fields"));
    import(50_000).ok();
    let mut lead = server.client_with("project=big");
    let request = id_of(lead.ok("file_request", json!({"title": "One more"})), "id");
    too_large(&mut lead, "update_goal", json!({"goal_id": "TRK-001", "links": [request]}), "100000");
    assert_eq!(lead.ok("close_goal", json!({"goal_id": "TRK-001", "status": "parked"}))["status"], "parked");
}

#[test]
fn a_record_that_would_pass_its_limit_is_refused() {
    let home = home();
    let server = home.serve(&[]);
    let (mut lead, long) = (server.client(), "d".repeat(TEXT));
    let id = &id_of(lead.ok("open_goal", json!({"title": "G", "criteria": texts(ITEMS, 16_500)})), "id");
    let before = records(&home);
    too_large(&mut lead, "update_goal", json!({"goal_id": id, "title": long, "description": long}), "32 MiB");
    assert!(records(&home) == before);
    assert_eq!(lead.ok("close_goal", json!({"goal_id": id, "status": "parked", "note": long}))["status"], "parked");
}

#[test]
fn paths_that_no_command_line_holds_are_refused() {
    let (home, repo) = (home(), repo());
    let server = home.serve(&[]);
    let mut author = server.client();
    repo.write("list.txt", "changed\n");
    let from = |source: &str, paths| json!({"intent": "x", "from_git": source, "paths": paths, "project": repo.dir()});
    for source in ["worktree", "staged", "HEAD"] {
        too_large(&mut author, "create_review", from(source, texts(ITEMS, 10_000)), "name directories");
    }
    author.propose(from("worktree", [texts(ITEMS - 1, 200), vec!["list.txt".into()]].concat()));
}

#[test]
fn the_policy_runs_in_a_small_address_space() {
    let cramped = ["sh", "-c", r#"ulimit -v 2000000; exec "$@""#, "sh"];
    let home = home();
    Run::of(&mut home.command_under(&cramped, &["policy", "show"])).ok();
}
