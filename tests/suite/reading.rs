//! An approval is of what was read, and one claim has what a verdict needs.

use crate::reply_size::codex;
use crate::settings::{report, set};
use crate::support::*;
use crate::tasks::{Tasking, about};

fn lines(name: &str, count: usize) -> String {
    (0..count).map(|line| format!("{name}_{line} = compute(\"{line}\")\n")).collect()
}

fn worktree() -> Value {
    json!({"from_git": "worktree"})
}

/// The diff of this page and of all that follow it.
fn read_on(reviewer: &mut Client, id: &str, mut page: Value) -> String {
    let mut joined = text(&page["diff"]).to_owned();
    while let Some(offset) = page.get("next_offset") {
        page = reviewer.ok("get_proposal", on(id, json!({"offset": offset})));
        assert!(page.to_string().len() <= 24_000);
        joined += text(&page["diff"]);
    }
    joined
}

/// The offset that the refusal of an approval says to read from.
#[track_caller]
fn unread_from(reviewer: &mut Client, id: &str) -> u64 {
    let refusal = reviewer.refused("submit_verdict", approval(id));
    assert_eq!(refusal["code"], "unread");
    let call = format!("Call get_proposal with review_id {id} and offset ");
    text(&refusal["hint"]).strip_prefix(&call).unwrap().split(',').next().unwrap().parse().unwrap()
}

#[track_caller]
fn approves(reviewer: &mut Client, id: &str) {
    assert_eq!(reviewer.ok("submit_verdict", approval(id))["status"], "approved");
}

fn reject(reviewer: &mut Client, id: &str) {
    reviewer.ok("submit_verdict", on(id, json!({"verdict": "changes_requested", "reason": "Not yet"})));
}

fn summarised(claim: &Value) -> Value {
    let files = claim["summarised"].as_array().into_iter().flatten();
    files.map(|file| json!([file["path"], file["kind"]])).collect()
}

#[test]
fn every_page_counts_from_any_process_and_a_skipped_one_is_named() {
    let (home, repo) = (home(), repo());
    repo.write("big.py", lines("value", 3000));
    let mut author = home.stdio(repo.path(), &[]);
    let id = &author.propose(worktree());
    let mut reviewer = home.stdio(repo.path(), &["--agent", "rae"]);
    let second = reviewer.ok("claim_review", just(id))["next_offset"].as_u64().unwrap();
    let before = records(&home);
    assert_eq!(unread_from(&mut reviewer, id), second);
    assert_eq!(records(&home), before);

    let page = reviewer.ok("get_proposal", on(id, json!({"offset": second + 1})));
    read_on(&mut reviewer, id, page);
    for other in [&mut author, &mut home.stdio(repo.path(), &["--agent", "sam"])] {
        other.ok("get_proposal", on(id, json!({"max_bytes": 1 << 20})));
    }
    drop(reviewer);
    let server = home.serve(&[]);
    let mut reviewer = server.client_with("agent=rae");
    assert_eq!(unread_from(&mut reviewer, id), second);
    let last = reviewer.ok("get_proposal", on(id, json!({"offset": second, "max_bytes": 1})));
    mentions(&last["next"], "submit_verdict");
    approves(&mut reviewer, id);
}

#[test]
fn a_rejection_the_human_and_the_setting_need_no_reading() {
    let home = home();
    let server = home.serve(&[]);
    let (mut author, mut reviewer) = (server.client(), server.client());
    let [rejected, humans, unread] =
        &[(); 3].map(|()| author.propose(json!({"diff": new_file("a", &lines("a", 2000))})));
    assert_eq!(reviewer.decide(rejected, "changes_requested")["status"], "changes_requested");
    home.human(&["review", "approve", humans]).ok();
    assert_eq!(author.status_of(humans), "approved");
    reviewer.ok("claim_review", just(unread));
    unread_from(&mut reviewer, unread);
    set(&home, "review.must_read", "false");
    approves(&mut reviewer, unread);

    let report = report(&home, &["diff", "--set", "review.must_read", "true"]);
    assert_eq!(column(&report["differences"], "id"), json!([unread]));
}

#[test]
fn a_returning_reviewer_reads_only_what_it_has_not() {
    let (home, repo) = (home(), repo());
    repo.write("big.py", lines("value", 3000));
    let [mut author, mut reviewer, mut skimmer] = [(); 3].map(|()| home.stdio(repo.path(), &[]));
    let id = &author.propose(worktree());
    skimmer.ok("claim_review", just(id));
    skimmer.ok("release_review", just(id));
    let claim = reviewer.ok("claim_review", just(id));
    read_on(&mut reviewer, id, claim);
    reject(&mut reviewer, id);

    repo.write("big.py", lines("value", 3000).replace("value_2900 =", "renamed ="));
    repo.write("z.py", "drop_all_tables()\n");
    author.ok("create_review", on(id, worktree()));
    skimmer.ok("claim_review", just(id));
    unread_from(&mut skimmer, id);
    skimmer.ok("release_review", just(id));
    let claim = reviewer.ok("claim_review", just(id));
    mentions(&claim, "renamed =");
    mentions(&claim, "drop_all_tables");
    approves(&mut reviewer, id);

    repo.write("big.py", lines("other", 3000));
    author.ok("create_review", on(id, worktree()));
    let claim = reviewer.ok("claim_review", just(id));
    assert!(claim.to_string().len() <= 24_000);
    unread_from(&mut reviewer, id);
    assert!(read_on(&mut reviewer, id, claim).contains("+other_2999"));
    approves(&mut reviewer, id);
}

#[test]
fn lock_files_generated_files_and_binaries_are_summarised() {
    let (home, repo) = (home(), Repo::with(&[("api/.gitattributes", "*.pb.go linguist-generated\n")]));
    repo.write("Cargo.lock", lines("package", 3000));
    repo.write("api/a.pb.go", lines("field", 3000));
    repo.write("logo.png", [0, 1, 2, 3]);
    repo.write("src/app.js", "dropTables()\n");
    let [mut author, mut reviewer] = [(); 2].map(|()| home.stdio(repo.path(), &[]));
    let id = &author.propose(worktree());
    let claim = reviewer.ok("claim_review", just(id));
    assert_eq!(
        summarised(&claim),
        json!([["Cargo.lock", "lock file"], ["api/a.pb.go", "generated"], ["logo.png", "binary"]])
    );
    assert!(text(&claim["diff"]).starts_with("diff --git a/src/app.js") && claim.get("next_offset").is_none());
    mentions(&reviewer.ok("get_proposal", on(id, json!({"path": "Cargo.lock"})))["diff"], "+package_0 ");
    mentions(&author.ok("get_proposal", just(id))["diff"], "+package_0 ");
    approves(&mut reviewer, id);
}

#[test]
fn a_change_cannot_hide_itself() {
    let marks = "gen/** linguist-generated\n";
    let (first, second) = (lines("first", 100), lines("second", 100));
    let (home, repo) = (home(), Repo::with(&[(".gitattributes", marks), ("a.py", &first), ("b.py", &second)]));
    repo.write(".gitattributes", format!("{marks}marked.py linguist-generated\nopaque.py -diff\n"));
    repo.write(".git/info/attributes", "local.py linguist-generated\n");
    repo.write("gen/.gitattributes", "* eol=lf\n");
    repo.git(&["mv", "a.py", "yarn.lock"]);
    repo.git(&["mv", "b.py", "gen/b.py"]);
    repo.write("yarn.lock", first + "in_lock()\n");
    repo.write("gen/b.py", second + "in_gen()\n");
    for name in ["marked", "local", "opaque"] {
        repo.write(&format!("{name}.py"), format!("# @generated\nin_{name}()\n"));
    }
    let mut author = home.stdio(repo.path(), &[]);
    let id = &author.propose(worktree());
    let claim = home.stdio(repo.path(), &[]).ok("claim_review", just(id));
    assert_eq!(summarised(&claim), json!([]));
    for line in ["+in_lock()", "+in_gen()", "+in_marked()", "+in_local()", "+in_opaque()", "+* eol=lf"] {
        mentions(&claim["diff"], line);
    }
}

#[test]
fn a_summary_is_no_reading_once_the_file_is_source() {
    let (home, repo) = (home(), Repo::with(&[(".gitattributes", "big.py linguist-generated\n")]));
    repo.write("big.py", lines("value", 3000));
    let [mut author, mut reviewer] = [(); 2].map(|()| home.stdio(repo.path(), &[]));
    let id = &author.propose(worktree());
    reviewer.decide(id, "changes_requested");
    let marked = repo.read(".gitattributes");
    repo.write(".gitattributes", "");
    repo.git(&["commit", "-qam", "Unmark"]);
    repo.write(".gitattributes", marked);
    author.ok("create_review", on(id, worktree()));
    reviewer.ok("claim_review", just(id));
    unread_from(&mut reviewer, id);
}

#[test]
fn files_read_by_path_count_and_only_they() {
    let (home, repo) = (home(), repo());
    for name in ["a", "b", "c"] {
        repo.write(name, lines(name, 600));
    }
    let mut author = home.stdio(repo.path(), &[]);
    let id = &author.propose(worktree());
    let mut reviewer = home.stdio(repo.path(), &[]);
    let rest = reviewer.ok("claim_review", just(id))["next_offset"].take();
    reviewer.ok("get_proposal", on(id, json!({"path": "c"})));
    assert_eq!(rest, unread_from(&mut reviewer, id));
    reviewer.ok("get_proposal", on(id, json!({"path": "b"})));
    approves(&mut reviewer, id);
}

#[test]
fn a_client_that_cuts_replies_gets_no_longer_page_by_asking() {
    let (home, repo) = (home(), repo());
    repo.write("big.py", lines("value", 3000));
    let mut author = home.stdio(repo.path(), &[]);
    let id = &author.propose(worktree());
    let mut codex = codex(&home, &repo);
    codex.ok("claim_review", just(id));
    let all = on(id, json!({"max_bytes": 1 << 20}));
    assert!(codex.ok("get_proposal", all.clone()).to_string().len() <= 24_000);
    unread_from(&mut codex, id);
    codex.ok("release_review", just(id));

    let mut program = home.stdio(repo.path(), &[]);
    program.ok("claim_review", just(id));
    mentions(&program.ok("get_proposal", all)["diff"], "+value_2999");
    approves(&mut program, id);
}

#[test]
fn a_reviewer_with_no_session_pages_without_giving_its_name() {
    let home = home();
    let server = home.serve(&[]);
    let mut client = server.sessionless();
    let id = &client.propose(json!({"agent_type": "executor", "diff": new_file("a", &lines("a", 2000))}));
    let claim = client.ok("claim_review", on(id, json!({"reviewer_id": "rae"})));
    unread_from(&mut client, id);
    read_on(&mut client, id, claim);
    approves(&mut client, id);
}

#[test]
fn one_claim_has_the_brief_the_last_round_and_300_lines() {
    let (home, repo) = (home(), repo());
    let [mut worker, mut lead, mut first, mut second] = [(); 4].map(|()| home.stdio(repo.path(), &[]));
    let task = &lead.submit(json!({"description": "Add a total.\nNever use floats."}));
    worker.ok("claim_task", about(task, json!({})));
    worker.ok("ask_human", about(task, json!({"question": "Which unit?"})));
    let decision = lead.task(task)["pending_decisions"][0]["id"].take();
    lead.ok("provide_input", about(task, json!({"decision_id": decision, "response": "cents"})));
    repo.write("total.py", "total = 1.0\n");
    let id = &worker.propose(worktree());
    first.ok("claim_review", just(id));
    first.ok("submit_verdict", on(id, json!({"verdict": "comment", "reason": "Looking"})));
    let comments = json!([{"path": "total.py", "line": 1, "body": "Whole cents"}]);
    first.ok(
        "submit_verdict",
        on(id, json!({"verdict": "changes_requested", "reason": "A float", "comments": comments})),
    );
    repo.write("total.py", lines("the_total_of_the_order_in_cents", 300));
    worker.ok("create_review", on(id, worktree()));

    let claim = second.ok("claim_review", json!({}));
    has(&claim["brief"], json!({"task_id": task, "description": "Add a total.\nNever use floats."}));
    assert_eq!(claim["brief"]["answers"], json!([{"question": "Which unit?", "answer": "cents"}]));
    has(&claim["last_round"], json!({"revision": 1, "verdict": "changes_requested", "reason": "A float"}));
    assert_eq!(claim["last_round"]["comments"], comments);
    assert_eq!(column(&claim["last_round"]["others"], "reason"), json!(["Looking"]));
    mentions(&claim["diff"], "cents_299");
    approves(&mut second, id);
}

#[test]
fn a_comparison_that_does_not_fit_leaves_its_room_to_the_diff() {
    let (home, repo) = (home(), repo());
    repo.write("a.py", lines("the_first_total_of_the_whole_order_in_cents", 300));
    let [mut author, mut reviewer] = [(); 2].map(|()| home.stdio(repo.path(), &[]));
    let id = &author.propose(worktree());
    reviewer.decide(id, "changes_requested");
    repo.write("a.py", lines("the_later_total_of_the_whole_order_in_cents", 300));
    author.ok("create_review", on(id, worktree()));
    let claim = reviewer.ok("claim_review", just(id));
    assert!(text(&claim["diff"]).len() > 19_000);
    mentions(&claim["changes_since"]["cut"], "get_proposal with since");
    approves(&mut reviewer, id);
}

#[test]
fn a_verdict_for_anothers_claim_needs_its_own_reading() {
    let (home, repo) = (home(), repo());
    let [mut author, mut holder, mut other] = [(); 3].map(|()| home.stdio(repo.path(), &[]));
    let id = &author.propose(json!({"diff": new_file("new.txt", LIST)}));
    let name = holder.ok("claim_review", just(id))["claimed_by"].take();
    let verdict = on(id, json!({"verdict": "approved", "reviewer_id": name, "claim_generation": 1}));
    assert_eq!(other.code("submit_verdict", verdict.clone()), "unread");
    other.ok("get_proposal", just(id));
    assert_eq!(other.ok("submit_verdict", verdict)["status"], "approved");
}

#[test]
fn the_next_process_in_a_reviewers_seat_has_read_nothing() {
    let (home, repo) = (home(), repo());
    repo.write("big.py", lines("value", 3000));
    let mut author = home.stdio(repo.path(), &[]);
    let id = &author.propose(worktree());
    let reviewer = || home.stdio(repo.path(), &["--role", "reviewer"]);
    let mut first = reviewer();
    let claim = first.ok("claim_review", just(id));
    read_on(&mut first, id, claim);
    reject(&mut first, id);
    first.process().kill();

    let mut second = reviewer();
    for (round, is_known) in [(1, false), (2, true)] {
        repo.write("big.py", lines("value", 3000) + &lines("more", round));
        author.ok("create_review", on(id, worktree()));
        let claim = second.ok("claim_review", just(id));
        assert_eq!(text(&claim["diff"]).contains("+value_0 "), !is_known);
        if !is_known {
            mentions(&second.ok("inbox", json!({}))["holding"][0]["next"], "get_proposal");
            unread_from(&mut second, id);
            read_on(&mut second, id, claim);
        }
        approves(&mut second, id);
    }
}

#[test]
fn an_attribute_makes_no_binary_of_text_that_is_not_utf8() {
    let (home, repo) = (home(), repo());
    repo.write(".gitattributes", "*.txt -diff\n");
    repo.write("list.txt", b"caf\xe9\nhidden\n");
    let id = &home.stdio(repo.path(), &["--agent", "ann"]).propose(worktree());
    mentions(&home.stdio(repo.path(), &[]).ok("claim_review", just(id))["diff"], "+hidden");
}
