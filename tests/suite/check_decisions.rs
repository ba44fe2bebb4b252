//! What the results of checks do to a review, and what each side is told of them.

use std::fs;

use crate::rules::component;
use crate::support::*;

/// Fails on the word `bad`, with a line that only its log has.
const NO_BAD: &str =
    "if grep -q bad list.txt; then echo 'list.txt has a forbidden word'; echo 'FAILED 1 of 1'; exit 1; fi";

struct Site {
    author: Client,
    judge: Client,
    repo: Repo,
    home: Home,
}

impl Site {
    fn new() -> Self {
        let (repo, home) = (repo(), home());
        let [author, judge] = ["lead", "reviewer"].map(|role| home.stdio(repo.path(), &["--role", role]));
        Self { author, judge, repo, home }
    }

    fn with_check() -> Self {
        let site = Self::new();
        site.set("words", &[], NO_BAD).ok();
        site
    }

    fn human(&self, args: &[&str]) -> Run {
        let mut command = self.home.command(args);
        command.current_dir(self.repo.path());
        Run::on_terminal(command)
    }

    fn set(&self, name: &str, options: &[&str], script: &str) -> Run {
        self.human(&[&["check", "set", name, "--no-sandbox"], options, &["--", "sh", "-c", script]].concat())
    }

    /// The check `words`, which does not end until `release`.
    fn set_slow(&self) {
        let wait = format!("until [ -e '{}' ]; do sleep 0.02; done; {NO_BAD}", self.home.beside("go"));
        self.set("words", &["--timeout", "120"], &wait).ok();
    }

    fn release(&self) {
        fs::write(self.home.beside("go"), "").unwrap();
    }

    fn propose(&mut self, content: &str, mut arguments: Value) -> Value {
        self.repo.write("list.txt", content);
        (arguments["intent"], arguments["from_git"]) = ("Change the list".into(), "worktree".into());
        self.author.ok("create_review", arguments)
    }

    fn start(&mut self, content: &str) -> String {
        text(&self.propose(content, json!({}))["review_id"]).into()
    }

    /// As the reviewer sees it, once no check is pending.
    fn checked(&mut self, id: &str) -> Value {
        eventually("the checks' results", || {
            let reply = self.judge.ok("get_review_status", just(id));
            (!reply["checks"].to_string().contains("\"pending\"")).then_some(reply)
        })
    }

    fn gate(&self) -> Run {
        self.repo.git(&["add", "--all"]);
        let mut command = self.home.command(&["gate"]);
        Run::of(command.current_dir(self.repo.path()))
    }

    fn humans_inbox(&self) -> Value {
        serde_json::from_str::<Value>(&self.human(&["inbox", "--json"]).ok()).unwrap()["awaiting"].take()
    }
}

fn waiting() -> Value {
    json!({"wait": true, "timeout_s": 120})
}

#[track_caller]
fn is(reply: &Value, status: &str, checks: &[&str]) {
    assert_eq!((text(&reply["status"]), column(&reply["checks"], "status")), (status, json!(checks)), "{reply}");
}

#[test]
fn a_failure_ends_the_wait_with_its_log_once_and_the_fix_reaches_a_reviewer() {
    let mut site = Site::with_check();
    let failed = site.propose("bad\n", waiting());
    let id = text(&failed["review_id"]);
    is(&failed, "changes_requested", &["failed"]);
    let summary = text(&failed["checks"][0]["summary"]);
    has(&failed, json!({"verdict_reason": format!("The check words has failed: {summary}")}));
    mentions(&failed["check_logs"][0]["log"], "a forbidden word");
    mentions(&failed["next"], "revise with create_review");
    site.judge.ok("add_message", message(id, "reviewer", "Look at line 1"));
    assert_eq!(site.author.ok("get_review_status", just(id)).get("check_logs"), None);
    assert_eq!(site.author.ok("get_review_status", on(id, json!({"since": 0})))["check_logs"], failed["check_logs"]);
    let shown = site.human(&["review", "show", id]).ok();
    assert!(shown.contains("words failed") && shown.contains("a forbidden word"), "{shown}");
    let refusal = site.gate().failed();
    assert!(refusal.contains("its check words: failed"), "{refusal}");

    site.propose("good\n", just(id));
    let claim = site.judge.ok("claim_review", waiting());
    is(&claim, "claimed", &["passed"]);
    assert!(!claim.to_string().contains("forbidden"), "{claim}");
    is(&site.judge.ok("get_proposal", just(id)), "claimed", &["passed"]);
    is(&site.judge.ok("list_reviews", json!({}))["reviews"][0], "claimed", &["passed"]);
    site.judge.ok("submit_verdict", approval(id));
    site.gate().ok();
}

#[test]
fn the_inbox_brings_a_log_that_the_author_has_not_had() {
    let mut site = Site::new();
    site.set_slow();
    let id = site.start("bad\n");
    site.release();
    let entry = site.author.ok("inbox", waiting())["awaiting"][0].take();
    is(&entry, "changes_requested", &["failed"]);
    mentions(&entry["check_logs"], "a forbidden word");
    assert_eq!(site.author.ok("get_review_status", just(&id)).get("check_logs"), None);
}

#[test]
fn nobody_reviews_or_commits_while_a_check_runs() {
    let mut site = Site::new();
    site.set_slow();
    let created = site.propose("good\n", json!({}));
    let id = text(&created["review_id"]);
    is(&created, "pending", &["pending"]);
    mentions(&created["next"], "Its checks are running");
    assert_eq!(site.judge.code("claim_review", just(id)), "checks_unmet");
    mentions(&site.judge.ok("claim_review", json!({}))["next"], "checks are running");
    has(&site.judge.ok("inbox", json!({})), json!({"claimable": []}));

    let approved = site.human(&["review", "approve", id]).ok();
    assert!(approved.contains("is pending") && approved.contains("words has no result yet"), "{approved}");
    let refusal = site.gate().failed();
    assert!(refusal.contains("its check words: pending") && !refusal.contains("name-only"), "{refusal}");
    site.release();
    is(&site.checked(id), "approved", &["passed"]);
    site.gate().ok();
}

#[test]
fn nothing_but_a_result_or_the_humans_waiver_gets_a_failed_revision_on() {
    let mut site = Site::with_check();
    site.author.ok("submit_task", json!({"description": "Change the list"}));
    let task = site.author.ok("claim_task", json!({}))["task_id"].take();
    let complete = json!({"task_id": task, "action": "complete"});
    let id = &site.start("bad\n");
    site.checked(id);
    mentions(&site.author.ok("inbox", json!({}))["holding"][0]["next"], "failed the check words");

    has(&site.author.ok("add_message", message(id, "proposer", "It is fine")), json!({"status": "changes_requested"}));
    site.author.ok("create_review", just(id));
    is(&site.checked(id), "changes_requested", &["failed"]);
    site.human(&["review", "approve", id]).ok();
    is(&site.checked(id), "changes_requested", &["failed"]);
    site.human(&["policy", "send", "record-check", id, "--with", "outcome=passed"]).failed();
    site.home.script(&["check", "waive", id, "words", "Trust me"]).failed();
    site.human(&["check", "waive", id, "words", " "]).failed();
    assert_eq!(site.judge.code("claim_review", just(id)), "invalid_transition");
    assert_eq!(site.author.code("update_task", complete.clone()), "review_required");
    site.gate().failed();

    site.human(&["check", "waive", id, "words", "It is a quotation"]).ok();
    let waived = site.checked(id);
    has(&waived, json!({"status": "approved", "verdict_reason": null}));
    assert_eq!(waived["checks"], json!([{"name": "words", "status": "waived", "summary": "It is a quotation"}]));
    site.gate().ok();
    is(&site.author.ok("create_review", on(id, json!({"description": "Reworded"}))), "pending", &["waived"]);
    site.propose("bad too\n", just(id));
    is(&site.checked(id), "changes_requested", &["failed"]);
    assert_eq!(site.author.code("update_task", complete), "review_required");
}

#[test]
fn an_accepted_counter_patch_is_checked() {
    let mut site = Site::with_check();
    let id = &site.start("good\n");
    site.judge.ok("claim_review", waiting());
    let counter = json!({"verdict": "changes_requested", "reason": "Like this", "counter_patch": edit("bad")});
    site.judge.ok("submit_verdict", on(id, counter));
    site.author.ok("accept_counter_patch", just(id));
    is(&site.checked(id), "changes_requested", &["failed"]);
}

#[test]
fn beside_the_review_an_approval_waits_and_failed_bytes_do_not_return() {
    let mut site = Site::new();
    site.human(&["policy", "set", "checks.order", "beside"]).ok();
    site.set_slow();
    let id = &site.start("bad\n");
    let judged = site.judge.decide(id, "approved");
    has(&judged, json!({"status": "pending"}));
    mentions(&judged["requirements"], "words has no result yet");
    site.release();
    is(&site.checked(id), "changes_requested", &["failed"]);

    fs::remove_file(site.home.beside("go")).unwrap();
    site.human(&["check", "rerun", id]).ok();
    site.author.ok("create_review", just(id));
    site.judge.refused("claim_review", just(id));
    site.propose("good\n", just(id));
    site.judge.decide(id, "approved");
    site.release();
    is(&site.checked(id), "approved", &["passed"]);
}

#[test]
fn failed_rounds_call_the_human_and_are_no_rejections() {
    let mut site = Site::with_check();
    for (key, value) in [("checks.max_rounds", "2"), ("review.max_rounds", "1")] {
        site.human(&["policy", "set", key, value]).ok();
    }
    let id = &site.start("bad\n");
    site.checked(id);
    assert_eq!(site.humans_inbox(), json!([]));
    mentions(&site.propose("bad again\n", on(id, waiting()))["next"], "the human has been called");
    mentions(&site.humans_inbox()[0]["next"], "failed on 2 revisions in a row");
    site.human(&["review", "comment", id, "Use another word"]).ok();
    assert_eq!(site.humans_inbox(), json!([]));
    site.propose("good\n", just(id));
    site.checked(id);
    has(&site.judge.decide(id, "approved"), json!({"status": "approved"}));
}

#[test]
fn a_broken_base_blames_no_author_and_is_one_entry_for_the_human() {
    let mut site = Site::new();
    site.set("broken", &[], "exit 1").ok();
    let replies = ["a\n", "b\n", "c\n"].map(|content| site.propose(content, waiting()));
    for reply in &replies {
        is(reply, "pending", &["base_failed"]);
        mentions(&reply["next"], "not your fault");
    }
    let [first, second, _] = replies.each_ref().map(|reply| text(&reply["review_id"]));
    assert_eq!(site.judge.code("claim_review", just(first)), "checks_unmet");
    assert_eq!(column(&site.humans_inbox(), "review_id"), json!([first]));
    site.author.ok("withdraw_review", just(first));
    assert_eq!(column(&site.humans_inbox(), "review_id"), json!([second]));
    site.set("broken", &[], "exit 0").ok();
    assert_eq!(site.humans_inbox(), json!([]));
    is(&site.checked(second), "pending", &["passed"]);
}

#[test]
fn what_cannot_be_checked_goes_to_whoever_can_cure_it() {
    let mut site = Site::with_check();
    let stray = "--- a/list.txt\n+++ b/list.txt\n@@ -1 +1 @@\n-absent\n+present\n";
    let id = site.author.propose(json!({"diff": stray, "skip_diff_validation": true}));
    is(&site.checked(&id), "changes_requested", &["unavailable"]);
    assert_eq!(site.humans_inbox(), json!([]));
    site.author.ok("withdraw_review", just(&id));

    site.human(&["check", "set", "words", "--no-sandbox", "--", "./no-such-program"]).ok();
    let reply = site.propose("good\n", waiting());
    is(&reply, "pending", &["unavailable"]);
    mentions(&site.humans_inbox()[0]["next"], "docket check rerun");
}

#[test]
fn definitions_apply_by_path_and_to_open_reviews_only() {
    let mut site = Site::new();
    site.set("odd", &["--paths", "src/[a"], "true").failed();
    site.set("code", &["--paths", "*.{rs,py}"], "exit 1").ok();
    let [closed, open] = ["bad\n", "bad too\n"].map(|content| site.start(content));
    for id in [&closed, &open] {
        assert_eq!(site.author.ok("get_review_status", just(id)).get("checks"), None);
        site.judge.decide(id, "approved");
    }
    site.author.ok("close_review", just(&closed));

    site.set("words", &["--paths", "*.{md,txt}"], NO_BAD).ok();
    is(&site.checked(&open), "changes_requested", &["failed"]);
    site.gate().failed();
    assert_eq!(site.checked(&closed).get("checks"), None);
    assert_eq!(site.author.ok("create_review", json!({"intent": "Only a plan"})).get("checks"), None);
    site.human(&["check", "remove", "words"]).ok();
    assert_eq!(site.author.status_of(&open), "approved");
    site.gate().ok();
}

#[test]
fn a_subagent_is_started_only_once_the_checks_have_passed() {
    let mut site = Site::new();
    site.human(&["init", "--yes", "--client", "claude", "--reviewer", "subagent"]).ok();
    site.set("words", &[], NO_BAD).ok();
    site.set("more", &[], "true").ok();
    let mut command = site.home.command(&["stdio"]);
    command.current_dir(site.repo.path());
    site.author = Client::stdio(command).named("claude-code").initialized();
    let created = site.propose("good\n", json!({"paths": ["list.txt"], "timeout_s": 300}));
    is(&created, "pending", &["passed", "passed"]);
    mentions(&created["next"], "Start the docket-reviewer subagent");
    let id = text(&created["review_id"]);
    site.judge.decide(id, "approved");
    mentions(&site.author.ok("get_review_status", just(id))["next"], "Commit exactly this");
    is(&site.propose("bad\n", on(id, json!({"timeout_s": 300}))), "changes_requested", &["passed", "failed"]);
}

#[test]
fn a_wrapping_policy_has_checks_and_no_agent_can_send_a_result() {
    let mut site = Site::with_check();
    site.human(&["policy", "use", &component("qa_stage")]).ok();
    let id = &site.start("bad\n");
    is(&site.checked(id), "changes_requested", &["failed"]);
    for name in ["record-check", "waive-check", "rerun-check"] {
        let sent = json!({"name": name, "id": id, "arguments": ["name=words", "outcome=passed", "reason=Mine"]});
        assert_eq!(site.author.code("custom_command", sent), "forbidden");
    }
    site.home.script(&["stdio", "--role", "host"]).failed();
    site.propose("good\n", just(id));
    site.checked(id);
    has(&site.judge.decide(id, "approved"), json!({"status": "in_qa"}));

    let released = workspace().join("tests/fixtures/format-2/qa-stage.wasm");
    for told in [site.human(&["policy", "use", released.to_str().unwrap()]).ok(), site.set("words", &[], "true").ok()] {
        assert!(told.contains("knows nothing of checks"), "{told}");
    }
}

#[test]
fn a_nested_project_is_no_way_round_a_check() {
    let mut site = Site::new();
    site.repo.write("sub/list.txt", LIST);
    site.repo.write("sub/.docket/config.json", r#"{"version": "1.0", "project": {"name": "inner"}}"#);
    site.repo.commit("Nest a project");
    site.repo.write("sub/list.txt", "bad\n");
    let mut author = site.home.stdio(&site.repo.path().join("sub"), &[]);
    let created = author.ok("create_review", json!({"intent": "Change it", "from_git": "worktree"}));
    has(&created, json!({"project": "inner"}));
    site.set("words", &[], "! grep -r bad --include list.txt .").ok();
    site.judge = author;
    is(&site.checked(text(&created["review_id"])), "changes_requested", &["failed"]);
}
