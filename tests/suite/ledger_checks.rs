//! What was checked and what was only claimed: goals that name a check, `why`, and the dashboard.

use crate::ledger::Shop;
use crate::support::*;

impl Shop {
    /// Its check `tests` fails while the list has the word `bug`.
    fn with_check() -> Self {
        let shop = Self::new();
        let script = "if grep bug list.txt; then echo 'FAILED: a bug'; exit 1; fi";
        shop.person(&["check", "set", "tests", "--no-sandbox", "--", "sh", "-c", script]).ok();
        shop
    }

    fn person(&self, args: &[&str]) -> Run {
        let mut command = self.home.command(args);
        command.current_dir(self.repo.path());
        Run::on_terminal(command)
    }

    fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.person(&[args, &["--json"]].concat()).ok()).unwrap()
    }

    fn goal_of_tests(&mut self) {
        self.lead.ok("open_goal", json!({"title": "Stay green", "criteria": ["check:tests"]}));
    }

    /// Proposes this middle line, and waits until the check has this result.
    #[track_caller]
    fn checked(&mut self, review: Option<&str>, line: &str, result: &str) -> String {
        let arguments = json!({"diff": edit(line)});
        let id = self.lead.propose(review.map_or(arguments.clone(), |id| on(id, arguments)));
        let check = eventually("the check ends", || {
            Some(self.lead.ok("get_review_status", just(&id))["checks"][0].take())
                .filter(|check| check["status"] != "pending")
        });
        assert_eq!(check["status"], result, "{check}");
        id
    }

    fn is_shown(&mut self) -> bool {
        self.lead.ok("get_record", json!({"id": "TRK-001"}))["requirements"][0]["met"] == true
    }

    fn exported(&self) -> Vec<Value> {
        self.export().iter().map(|(_, text)| serde_json::from_str(text).unwrap()).collect()
    }
}

fn citing(links: &[&str]) -> Value {
    json!({"title": "All tests pass", "goal_id": "TRK-001", "links": links})
}

#[test]
fn the_human_keeps_a_goal_from_the_command_line() {
    let shop = Shop::new();
    let opened = shop.person(&["ledger", "goal", "Ship it", "-c", "It builds, twice", "-c", "It is fast"]).ok();
    assert_eq!(opened, "TRK-001 is open.\n");
    let first = shop.person(&["ledger", "evidence", "Built", "--goal", "trk-001", "-c", "1", "-m", "By hand"]).ok();
    assert!(first.starts_with("EV-001 is complete.\nIts goal still needs criterion 2"), "{first}");
    assert!(shop.person(&["ledger", "close", "TRK-001"]).failed().contains("It is fast"));
    let second =
        shop.json(&["ledger", "evidence", "Timed", "--goal", "TRK-001", "-c", "it is fast", "--links", "EV-001"]);
    has(&second, json!({"id": "EV-002", "goal_still_needs": []}));
    assert_eq!(shop.person(&["ledger", "close", "TRK-001"]).ok(), "TRK-001 is complete.\n");
    has(&shop.json(&["ledger", "show", "EV-001"]), json!({"author": "human", "description": "By hand"}));

    let mut agent = shop.home.command(&["ledger", "goal", "Mine", "-c", "Whatever"]);
    agent.current_dir(shop.repo.path()).env("CLAUDECODE", "1");
    Run::on_terminal(agent).failed();
    assert_eq!(shop.json(&["ledger", "list"])["count"], 3);
}

#[test]
fn only_a_review_that_passed_shows_a_check() {
    let mut shop = Shop::with_check();
    shop.goal_of_tests();
    let refusal = shop.lead.refused("record_evidence", citing(&[]));
    assert_eq!(refusal["code"], "check_required");
    mentions(&refusal["hint"], "docket check run tests");

    let id = shop.checked(None, "bug", "failed");
    assert_eq!(shop.lead.code("record_evidence", citing(&[&id])), "check_required");
    shop.person(&["check", "waive", &id, "tests", "A known bug"]).ok();
    assert_eq!(shop.lead.code("record_evidence", citing(&[&id])), "check_required");
    assert!(shop.person(&["why", &id]).ok().contains("  check tests waived, revision 1: A known bug\n"));
    assert_eq!(shop.lead.code("close_goal", json!({"goal_id": "TRK-001"})), "evidence_required");

    shop.checked(Some(&id), "fixed", "passed");
    has(&shop.lead.ok("record_evidence", citing(&[&id])), json!({"id": "EV-001", "goal_still_needs": []}));
    // Unlinking the review does not hide its next revision.
    shop.lead.ok("update_goal", json!({"goal_id": "EV-001", "unlink": [id]}));
    shop.checked(Some(&id), "better", "passed");
    assert!(!shop.is_shown());

    shop.lead.ok("record_evidence", citing(&[&id]));
    assert_eq!(shop.lead.ok("close_goal", json!({"goal_id": "TRK-001"}))["status"], "complete");
    shop.checked(Some(&id), "bug again", "failed");
    assert_eq!(shop.lead.ok("validate_ledger", json!({}))["warnings"], json!([]));
    assert!(shop.is_shown());
}

#[test]
fn finished_or_withdrawn_work_and_drafts_show_no_check() {
    let mut shop = Shop::with_check();
    let old = shop.checked(None, "old", "passed");
    shop.person(&["review", "approve", &old]).ok();
    shop.lead.ok("close_review", just(&old));
    shop.goal_of_tests();
    assert_eq!(shop.lead.code("record_evidence", citing(&[&old])), "check_required");

    let id = shop.checked(None, "new", "passed");
    shop.lead.ok("record_evidence", citing(&[&id]));
    shop.person(&["review", "withdraw", &id]).ok();
    assert!(!shop.is_shown());

    let draft = json!({"assignee": "will", "title": "All tests pass", "becomes": "evidence", "goal_id": "TRK-001"});
    shop.lead.ok("assign_draft", draft);
    assert_eq!(shop.lead.code("promote_draft", json!({"draft_id": "DBR-001"})), "check_required");
}

#[test]
fn a_run_is_evidence_until_one_fails() {
    let mut shop = Shop::with_check();
    shop.goal_of_tests();
    shop.person(&["check", "run", "tests", "--commit", "HEAD"]).ok();
    Run::of(shop.home.command(&["check", "run", "tests"]).current_dir(shop.repo.path())).ok();
    let forged = ["name=tests", "outcome=passed", "tree=any"];
    let forged = json!({"name": "record-run", "id": "TRK-001", "arguments": forged});
    assert_eq!(shop.lead.code("custom_command", forged), "forbidden");
    assert!(!shop.is_shown());

    shop.person(&["check", "run", "tests"]).ok();
    shop.person(&["check", "run", "tests"]).ok();
    assert!(shop.is_shown());
    assert_eq!(column(&shop.json(&["ledger", "list", "--type", "evidence"])["records"], "id"), json!(["EV-001"]));
    let tree = shop.repo.git(&["rev-parse", "HEAD^{tree}"]);
    mentions(&shop.json(&["ledger", "show", "EV-001"])["description"], tree.trim());

    shop.repo.write("list.txt", "bug\n");
    shop.person(&["check", "run", "tests"]).failed();
    assert!(!shop.is_shown());
    shop.repo.write("list.txt", "fixed\n");
    shop.person(&["check", "run"]).ok();
    assert_eq!(shop.person(&["ledger", "close", "TRK-001"]).ok(), "TRK-001 is complete.\n");
}

#[test]
fn no_file_shows_a_check() {
    let mut shop = Shop::with_check();
    shop.goal_of_tests();
    shop.person(&["check", "run", "tests"]).ok();
    let open = shop.exported();
    shop.lead.ok("close_goal", json!({"goal_id": "TRK-001"}));
    shop.export();
    let files = shop.repo.path().join(".docket/ledger");

    let mut waiting = Shop::with_check();
    waiting.import(&open).ok();
    assert!(!waiting.is_shown());
    assert_eq!(waiting.lead.code("close_goal", json!({"goal_id": "TRK-001"})), "evidence_required");
    let take_theirs = ["import", files.to_str().unwrap(), "--theirs"];
    assert!(waiting.cli(&take_theirs).failed().contains("docket check run tests"));
    assert_eq!(waiting.json(&["ledger", "show", "TRK-001"])["status"], "open");
    waiting.person(&["check", "run", "tests"]).ok();
    waiting.cli(&take_theirs).ok();

    // A new clone gets the finished goal with a warning, which stops no commit.
    let mut fresh = Shop::with_check();
    assert!(fresh.cli(&take_theirs).ok().contains("warning: TRK-001: Only a file says that the check tests passed"));
    assert!(!fresh.is_shown());
    assert_eq!(column(&fresh.json(&["why", "TRK-001"])["evidence"], "checked"), json!([false]));
    fresh.person(&["check", "run", "tests"]).ok();
    assert_eq!(fresh.lead.ok("validate_ledger", json!({}))["warnings"], json!([]));
}

#[test]
fn words_that_only_resemble_a_checks_name_take_any_evidence() {
    let mut shop = Shop::with_check();
    let criteria = ["check: tests", "Check:tests", "check:tests pass"];
    shop.lead.ok("open_goal", json!({"title": "Prose", "criteria": criteria}));
    let evidence = json!({"title": "Seen", "goal_id": "TRK-001", "criteria": [1, 2, 3]});
    assert_eq!(shop.lead.ok("record_evidence", evidence)["goal_still_needs"], json!([]));
}

#[test]
fn why_and_the_dashboard_tell_checked_from_claimed() {
    let mut shop = Shop::with_check();
    shop.lead.ok("open_goal", json!({"title": "Both", "criteria": ["check:tests", "It reads well"]}));
    let id = shop.checked(None, "bug", "failed");
    let server = shop.home.serve(&[]);
    let page = server.get(&format!("/reviews/{id}")).body;
    let card = page.split_once("<h2>Checks</h2>").unwrap().1.split_once("</ul>").unwrap().0;
    assert!(card.contains(r#"data-status="failed""#) && card.contains("exit code 1"), "{card}");

    shop.checked(Some(&id), "fixed", "passed");
    for (title, criterion) in [("Green", 1), ("I read it", 2)] {
        let evidence = json!({"title": title, "goal_id": "TRK-001", "criteria": [criterion], "links": [id]});
        shop.lead.ok("record_evidence", evidence);
    }
    let why = shop.json(&["why", "TRK-001"]);
    has(&why["reviews"][0]["checks"][0], json!({"name": "tests", "status": "passed"}));
    has(&why["evidence"][0], json!({"checked": true, "checks": [{"name": "tests", "review_id": id}]}));
    has(&why["evidence"][1], json!({"checked": false, "checks": [], "author": "lena"}));
    let text = shop.person(&["why", "TRK-001"]).ok();
    assert!(text.contains(&format!("Green\n  checked: tests passed on review {id}\n")), "{text}");
    assert!(text.contains("I read it\n  claimed by lena, and not checked\n"), "{text}");
}
