//! Docket runs the human's commands on each revision, in whichever process is alive.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

/// Notes each run with the line that it saw, waits while it is told to, and fails on a line that says `broken`.
const SUITE: &str = r#"line=$(sed -n 2p list.txt); echo "$line" >> "$1/runs"
while [ -e "$1/hold-$line" ]; do echo >> "$1/beats-$line"; sleep 0.02; done
if [ -e "$1/fail-once" ]; then rm "$1/fail-once"; echo "test_timing FAILED"; exit 1; fi
case $(sed -n 2p list.txt) in broken*) echo "test_list FAILED: got $line"; exit 1;; esac
echo "1 passed""#;

struct Shop {
    home: Home,
    repo: Repo,
    /// Where the check and the test leave files for each other.
    notes: PathBuf,
}

impl Shop {
    fn unchecked() -> Self {
        let (home, repo) = (home(), repo());
        let notes = PathBuf::from(home.beside("notes"));
        fs::create_dir(&notes).unwrap();
        Self { home, repo, notes }
    }

    fn new() -> Self {
        let shop = Self::unchecked();
        shop.set("tests", &[], SUITE);
        shop
    }

    fn set(&self, name: &str, options: &[&str], script: &str) {
        let notes = self.notes.to_str().unwrap();
        let command = ["--write", notes, "--", "sh", "-c", script, "sh", notes];
        self.human(&[&["check", "set", name], options, &command].concat()).ok();
    }

    fn human(&self, args: &[&str]) -> Run {
        self.home.human(&[&["--project", self.repo.dir()], args].concat())
    }

    fn script(&self, args: &[&str]) -> Run {
        self.home.script(&[&["--project", self.repo.dir()], args].concat())
    }

    fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.human(&[&["--json"], args].concat()).stdout).unwrap()
    }

    fn agent(&self, name: &str) -> Client {
        self.home.stdio(self.repo.path(), &["--agent", name])
    }

    fn write(&self, line: &str) {
        self.repo.write("list.txt", format!("one\n{line}\nthree\n"));
    }

    fn propose(&self, author: &mut Client, line: &str) -> String {
        self.write(line);
        author.propose(json!({"from_git": "worktree"}))
    }

    fn revise(&self, author: &mut Client, id: &str, line: &str) {
        self.write(line);
        author.ok("create_review", on(id, json!({"from_git": "worktree"})));
    }

    fn note(&self, name: &str) {
        fs::write(self.notes.join(name), "").unwrap();
    }

    fn release(&self, line: &str) {
        fs::remove_file(self.notes.join(format!("hold-{line}"))).unwrap();
    }

    fn runs(&self) -> Vec<String> {
        fs::read_to_string(self.notes.join("runs")).unwrap_or_default().lines().map(String::from).collect()
    }

    fn await_runs(&self, count: usize) {
        eventually("the check starts", || (self.runs().len() >= count).then_some(()));
    }

    /// Until whatever wrote this file has stopped.
    fn await_silence(&self, name: &str) {
        let size = || fs::metadata(self.notes.join(name)).map_or(0, |file| file.len());
        eventually("the command ends", || {
            let before = size();
            let_it_park();
            let_it_park();
            (size() == before).then_some(())
        });
    }
}

/// The review's status once its first check has a result.
fn checked(client: &mut Client, id: &str) -> Value {
    eventually("the check has a result", || {
        Some(client.ok("get_review_status", just(id))).filter(|status| status["checks"][0]["status"] != "pending")
    })
}

fn outcome(client: &mut Client, id: &str) -> Value {
    checked(client, id)["checks"][0]["status"].take()
}

#[test]
fn a_breaking_change_comes_back_with_its_failing_test_and_the_fix_reaches_a_reviewer() {
    let shop = Shop::new();
    let (mut author, mut reviewer) = (shop.agent("author"), shop.agent("reviewer"));
    shop.note("hold-broken");
    let id = shop.propose(&mut author, "broken");
    author.begin("get_review_status", on(&id, json!({"wait": true, "timeout_s": 50}))).unwrap();
    shop.await_runs(1);
    assert_eq!(reviewer.ok("claim_review", json!({})).get("review_id").and_then(Value::as_str), None);
    let running = json!([{"review_id": id, "checks": ["tests"], "state": "running"}]);
    assert_eq!(shop.json(&["status"])["checks"], running);
    shop.release("broken");

    let reply = author.reply();
    has(&reply, json!({"status": "changes_requested"}));
    assert_eq!(reply["checks"], json!([{"name": "tests", "status": "failed", "summary": "exit code 1"}]));
    mentions(&reply, "test_list FAILED: got broken");
    assert_eq!(shop.runs(), ["broken", "broken", "two"]);
    assert_eq!(reviewer.ok("claim_review", json!({})).get("review_id").and_then(Value::as_str), None);
    mentions(&shop.json(&["check", "log", "--review", &id])["log"], "got broken");
    mentions(&shop.json(&["check", "log", "--review", &id, "--base"])["log"], "1 passed");

    shop.revise(&mut author, &id, "mended");
    let claim = reviewer.ok("claim_review", json!({"wait": true, "timeout_s": 50}));
    assert_eq!((text(&claim["review_id"]), text(&claim["checks"][0]["status"])), (id.as_str(), "passed"));
    assert_eq!(shop.runs()[3..], ["mended"]);
}

#[test]
fn edits_after_the_proposal_do_not_affect_the_result() {
    let shop = Shop::new();
    let create = |line: &str| {
        shop.write(line);
        let created = shop.json(&["review", "create", "Change the list"]);
        mentions(&created["notes"], "no Docket process is alive");
        text(&created["review_id"]).to_owned()
    };
    let (good, bad) = (create("fine"), create("broken"));
    assert!(shop.human(&["status"]).ok().contains("docket check run --review"));
    assert!(shop.script(&["check", "run", "--review", &good]).ok().contains("tests: passed"));
    shop.write("fine");
    assert!(shop.script(&["check", "run", "--review", &bad]).failed().contains("Not passed: tests"));
    assert_eq!(shop.runs(), ["fine", "broken", "broken", "two"]);
    assert_eq!(shop.repo.read("list.txt"), "one\nfine\nthree\n");
}

#[test]
fn one_process_runs_a_check_and_another_takes_over_when_it_is_killed() {
    let shop = Shop::new();
    let mut author = shop.agent("author");
    shop.note("hold-slow");
    let id = shop.propose(&mut author, "slow");
    shop.await_runs(1);
    let (mut second, _third) = (shop.agent("second"), shop.agent("third"));
    assert_eq!(second.ok("get_review_status", just(&id))["checks"][0]["status"], "pending");
    author.process().kill();
    shop.await_runs(2);
    shop.release("slow");
    assert_eq!(outcome(&mut second, &id), "passed");
    assert_eq!(shop.runs(), ["slow", "slow"]);
}

#[test]
fn a_newer_revision_a_withdrawal_and_a_removal_each_end_the_run() {
    let shop = Shop::new();
    let mut author = shop.agent("author");
    ["hold-first", "hold-third", "hold-fourth"].iter().for_each(|name| shop.note(name));
    let id = shop.propose(&mut author, "first");
    shop.await_runs(1);
    shop.revise(&mut author, &id, "second");
    assert_eq!(outcome(&mut author, &id), "passed");
    shop.await_silence("beats-first");

    shop.revise(&mut author, &id, "third");
    shop.await_runs(3);
    shop.human(&["review", "withdraw", &id]).ok();
    shop.await_silence("beats-third");

    let id = shop.propose(&mut author, "fourth");
    shop.await_runs(4);
    shop.human(&["check", "remove", "tests"]).ok();
    shop.await_silence("beats-fourth");
    has(&shop.agent("reviewer").decide(&id, "approved"), json!({"status": "approved"}));
    assert_eq!(shop.runs(), ["first", "second", "third", "fourth"]);
    let log = shop.human(&["policy", "log"]).ok();
    assert!(log.contains("set the check tests to") && log.contains("remove the check tests"), "{log}");
}

#[test]
fn a_pass_on_the_second_try_is_flaky_and_keeps_the_first_log() {
    let shop = Shop::new();
    let mut author = shop.agent("author");
    shop.note("fail-once");
    let id = shop.propose(&mut author, "fine");
    assert_eq!(outcome(&mut author, &id), "flaky");
    mentions(&shop.json(&["check", "log", "tests"])["log"], "test_timing FAILED");
    has(&shop.agent("reviewer").decide(&id, "approved"), json!({"status": "approved"}));
}

#[test]
fn a_timeout_fails_and_ends_all_that_the_command_started() {
    for options in [&["--timeout", "1"][..], &["--timeout", "1", "--no-sandbox"]] {
        let shop = Shop::unchecked();
        let script =
            r#"grep -q two list.txt && exit; (while [ -d "$1" ]; do echo >> "$1/beats"; sleep 0.02; done) & wait"#;
        shop.set("tests", options, script);
        let mut author = shop.agent("author");
        let id = shop.propose(&mut author, "endless");
        has(&checked(&mut author, &id)["checks"][0], json!({"status": "failed", "summary": "timed out after 1 s"}));
        shop.await_silence("beats");
    }
}

#[test]
fn a_formatter_fails_with_its_diff_and_not_as_flaky() {
    let shop = Shop::unchecked();
    shop.set("format", &[], "sed -i 's/ *$//' list.txt");
    let mut author = shop.agent("author");
    let id = shop.propose(&mut author, "spaced  ");
    let reply = checked(&mut author, &id);
    has(&reply["checks"][0], json!({"status": "failed", "summary": "it changed tracked files"}));
    mentions(&reply, r"-spaced  \n+spaced\n");
    assert_eq!(shop.repo.read("list.txt"), "one\nspaced  \nthree\n");
}

#[test]
fn a_tree_is_checked_once_by_each_command_unless_the_human_asks_again() {
    let shop = Shop::new();
    let mut author = shop.agent("author");
    shop.write("fine");
    has(&shop.json(&["check", "run"])["runs"][0], json!({"name": "tests", "status": "passed"}));
    let id = shop.propose(&mut author, "fine");
    assert_eq!(outcome(&mut author, &id), "passed");
    shop.repo.commit("Fine");
    has(&shop.json(&["check", "run", "tests", "--commit", "main"])["runs"][0], json!({"cached": true}));
    assert_eq!(shop.runs().len(), 1);

    shop.human(&["check", "rerun", &id]).ok();
    assert_eq!((outcome(&mut author, &id), shop.runs().len()), ("passed".into(), 2));
    shop.script(&["check", "run", "--again"]).ok();
    assert_eq!(shop.runs().len(), 3);
    shop.set("tests", &["--timeout", "99"], SUITE);
    assert_eq!((outcome(&mut author, &id), shop.runs().len()), ("passed".into(), 4));
    shop.human(&["worktree", "setup", "--", "true"]).ok();
    shop.script(&["check", "run"]).ok();
    assert_eq!(shop.runs().len(), 5);
}

#[test]
fn a_broken_base_is_checked_once_and_not_blamed_on_the_author_and_its_fix_passes() {
    let shop = Shop::new();
    shop.write("broken");
    shop.repo.commit("Break it");
    let mut author = shop.agent("author");
    let ids = ["broken-a", "broken-b"].map(|line| {
        let id = shop.propose(&mut author, line);
        let reply = checked(&mut author, &id);
        assert_eq!(reply["checks"][0]["status"], "base_failed");
        mentions(&reply, &format!("got {line}"));
        id
    });
    let fix = shop.propose(&mut author, "mended");
    assert_eq!(outcome(&mut author, &fix), "passed");
    assert_eq!(shop.runs(), ["broken-a", "broken-a", "broken", "broken", "broken-b", "broken-b", "mended"]);

    assert!(shop.script(&["check", "waive", &ids[0], "tests", "Known"]).failed().contains("Only the human"));
    let waived = shop.json(&["check", "waive", &ids[0], "tests", "It", "is", "known"]);
    assert_eq!(waived["checks"], json!([{"name": "tests", "status": "waived", "summary": "It is known"}]));
    has(&shop.agent("reviewer").decide(&ids[0], "approved"), json!({"status": "approved"}));
}

fn with_program(directory: &Path, name: &str, script: &str) -> String {
    use std::os::unix::fs::PermissionsExt;
    fs::create_dir_all(directory).unwrap();
    fs::write(directory.join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(directory.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    format!("{}:{}", directory.display(), std::env::var("PATH").unwrap())
}

#[test]
fn a_check_has_the_variables_of_the_shell_that_set_it_whoever_runs_it() {
    for options in [&[][..], &["--no-sandbox"]] {
        let shop = Shop::unchecked();
        let path =
            with_program(Path::new(&shop.home.beside("tools")), "suite", r#"echo "$NODE_ENV,$MODE,$RUSTFLAGS.""#);
        let mut set =
            shop.home.command(&[&["check", "set", "tests", "--env", "MODE"], options, &["--", "suite"]].concat());
        set.current_dir(shop.repo.path()).envs([("PATH", &*path), ("NODE_ENV", "test"), ("MODE", "quick")]);
        Run::on_terminal(set).ok();
        let mut stdio = shop.home.command(&["stdio"]);
        stdio.current_dir(shop.repo.path()).envs([("NODE_ENV", "production"), ("RUSTFLAGS", "-Awarnings")]);
        let mut author = Client::stdio(stdio).initialized();
        let id = shop.propose(&mut author, "fine");
        assert_eq!(outcome(&mut author, &id), "passed");
        assert_eq!(shop.json(&["check", "log"])["log"], "test,quick,.\n");
        assert!(!shop.script(&["--json", "check", "list"]).ok().contains("quick"));
    }
}

#[test]
fn a_process_that_cannot_confine_leaves_the_check_to_another_and_alone_says_so() {
    let shop = Shop::new();
    let refusal = "echo 'bwrap: No permissions to create new namespace' >&2; exit 1";
    let path = with_program(Path::new(&shop.home.beside("tools")), "bwrap", refusal);
    let hemmed_in = |args: &[&str]| {
        let mut command = shop.home.command(args);
        command.current_dir(shop.repo.path()).env("PATH", &path);
        command
    };
    assert!(Run::on_terminal(hemmed_in(&["check", "set", "lint", "--", "true"])).failed().contains("--no-sandbox"));

    let mut author = Client::stdio(hemmed_in(&["stdio"])).initialized();
    let id = shop.propose(&mut author, "fine");
    let reply = checked(&mut author, &id);
    assert_eq!(reply["checks"][0]["status"], "unavailable");
    mentions(&reply["checks"], "cannot be confined");

    let _able = shop.agent("able");
    shop.revise(&mut author, &id, "finer");
    assert_eq!((outcome(&mut author, &id), shop.runs()), ("passed".into(), vec!["finer".into()]));
}

#[test]
fn a_typed_diff_is_checked_on_its_commit() {
    let shop = Shop::new();
    let mut author = shop.agent("author");
    let id = author.propose(json!({"diff": edit("broken")}));
    assert_eq!(outcome(&mut author, &id), "failed");
}

#[test]
fn only_the_human_defines_checks_and_mistakes_are_named() {
    let shop = Shop::new();
    for args in [&["check", "set", "x", "--", "true"][..], &["check", "remove", "tests"], &["check", "rerun", "a"]] {
        assert!(shop.script(args).failed().contains("Only the human"), "{args:?}");
    }
    for (args, cause) in [
        (&["check", "set", "a b", "--", "true"][..], "cannot be a check's name"),
        (&["check", "set", "a", "--paths", "/src", "--", "true"], "from the repository's root"),
        (&["check", "set", "a", "--env", "UNSET", "--", "true"], "is not set"),
        (&["check", "remove", "lint"], "The checks are: tests."),
        (&["check", "run", "--commit", "nowhere"], "is not a commit"),
        (&["check", "log"], "No such log"),
    ] {
        let said = shop.human(args).failed();
        assert!(said.contains(cause), "{args:?}: {said}");
    }
    assert!(shop.home.human(&["check", "set", "a", "--", "true"]).failed().contains("needs a git repository"));
    shop.human(&["check", "set", "literal", "--", "echo", "$HOME; false"]).ok();
    shop.script(&["check", "run", "literal"]).ok();
    assert_eq!(shop.json(&["check", "log", "literal"])["log"], "$HOME; false\n");
}

#[test]
fn a_program_that_is_missing_is_named_and_holds_up_no_other_check() {
    let shop = Shop::new();
    assert!(shop.human(&["check", "set", "build", "--", "make all"]).ok().contains("leave out the quotes"));
    shop.write("fine");
    let run = shop.script(&["check", "run"]);
    assert!(run.stdout.contains("tests: passed") && run.failed().contains("make all could not be started"));
    let mut author = shop.agent("author");
    let id = shop.propose(&mut author, "finer");
    assert_eq!(column(&checked(&mut author, &id)["checks"], "status"), json!(["unavailable", "passed"]));
}

#[test]
fn definitions_survive_an_export_a_backup_and_a_repair() {
    let shop = Shop::new();
    shop.script(&["check", "run"]).ok();
    let (listed, export, backup) =
        (shop.json(&["check", "list"]), shop.home.beside("all.jsonl"), shop.home.beside("copy.db"));
    shop.home.human(&["export", &export]).ok();
    shop.home.human(&["backup", &backup]).ok();
    for way_back in [&["import", &export, "--replace"][..], &["restore", &backup, "--yes"]] {
        shop.human(&["check", "remove", "tests"]).ok();
        shop.home.human(way_back).ok();
        assert_eq!(shop.json(&["check", "list"]), listed);
    }
    shop.home.human(&["repair"]).ok();
    assert_eq!(shop.json(&["check", "list"]), listed);
    shop.human(&["policy", "show"]).ok();
}

#[test]
fn purge_erases_logs_and_warm_trees_even_in_the_middle_of_a_run() {
    let shop = Shop::new();
    let mut author = shop.agent("author");
    let id = shop.propose(&mut author, "broken-hunter2");
    assert_eq!(outcome(&mut author, &id), "failed");
    shop.script(&["check", "run"]).failed();
    assert!(column(&shop.json(&["doctor"])["space"]["home"], "name").to_string().contains("workspaces"));
    shop.note("hold-hunter2");
    shop.revise(&mut author, &id, "hunter2");
    shop.await_runs(4);
    shop.human(&["purge", &id, "--yes"]).ok();
    shop.await_silence("beats-hunter2");
    author.disconnect();
    for file in shop.home.entries() {
        let content = fs::read(&file).unwrap_or_default();
        assert!(!content.windows(7).any(|bytes| bytes == b"hunter2"), "{}", file.display());
    }
}

#[test]
fn only_the_latest_logs_are_kept_whole() {
    let shop = Shop::new();
    let mut author = shop.agent("author");
    let id = shop.propose(&mut author, "fine");
    assert_eq!(outcome(&mut author, &id), "passed");
    for _ in 0..50 {
        shop.script(&["check", "run", "--commit", "HEAD"]).ok();
    }
    has(&shop.json(&["check", "log", "--review", &id]), json!({"is_excerpt": true, "status": "passed"}));
    let whole: u32 = shop.home.database().query_row("SELECT count(log) FROM check_runs", [], |row| row.get(0)).unwrap();
    assert_eq!(whole, 50);
}
