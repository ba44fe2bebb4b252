//! Adding rules, replacing the policy, and doing so while agents work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use crate::settings::{report, set};
use crate::support::*;

/// The path of a component that `make test` builds.
#[track_caller]
pub fn component(name: &str) -> String {
    let path = workspace().join(format!("target/wasm32-wasip2/component/{name}.wasm"));
    assert!(path.exists(), "`make test` builds {}", path.display());
    path.to_str().unwrap().to_owned()
}

#[track_caller]
pub fn add_rule(home: &Home, args: &[&str]) {
    home.human(&[&["policy", "add", &component("faulty_rule")], args].concat()).ok();
}

pub fn intent(intent: &str) -> Value {
    json!({"intent": intent})
}

#[test]
fn a_veto_names_its_rule_in_every_running_process_and_only_in_its_project() {
    let (home, repo, elsewhere) = (home(), repo(), repo());
    let server = home.serve(&[]);
    let mut over_http = server.client_with(&format!("agent=ash&project={}", repo.dir()));
    let mut over_stdio = home.stdio(repo.path(), &["--agent", "ash"]);
    let id = &over_http.propose(intent("veto"));
    over_stdio.propose(intent("veto"));
    add_rule(&home, &["--project", repo.dir()]);
    let before = records(&home);
    for client in [&mut over_http, &mut over_stdio] {
        for (arguments, was) in [(intent("veto"), "nothing"), (just(id), "pending")] {
            let error = format!("The rule faulty-rule refuses this: propose by ash, {was} to pending");
            let refusal =
                json!({"error": error, "code": "vetoed", "hint": "Try another intent.", "rule": "faulty-rule"});
            assert_eq!(client.refused("create_review", arguments), refusal);
        }
    }
    assert_eq!(records(&home), before);
    let logged = report(&home, &["log", "--project", repo.dir()])["refusals"].take();
    assert_eq!(column(&logged, "id"), json!([id, null, id, null]));
    has(&logged[0], json!({"actor": "ash", "action": "propose", "rule": "faulty-rule", "monitor": false}));
    over_stdio.propose(json!({}));
    home.stdio(elsewhere.path(), &[]).propose(intent("veto"));
    assert_eq!(report(&home, &["log", "--project", elsewhere.dir()]), json!({"changes": [], "refusals": []}));

    home.human(&["policy", "remove", &component("faulty_rule"), "--project", repo.dir()]).ok();
    over_stdio.propose(intent("veto"));
    assert!(home.human(&["policy", "remove", "faulty-rule", "--project", repo.dir()]).failed().contains("no rule"));
}

#[test]
fn a_rule_in_monitor_mode_only_records_even_when_it_fails() {
    let home = home();
    add_rule(&home, &["--monitor", "--name", "trial.wasm"]);
    let server = home.serve(&[]);
    let mut author = server.client();
    let [failed_on, objected_to] = ["panic", "veto"].map(|fault| author.propose(intent(fault)));
    let logged = report(&home, &["log"])["refusals"].take();
    has(&logged[0], json!({"id": objected_to, "code": "vetoed", "rule": "trial.wasm", "monitor": true}));
    has(&logged[1], json!({"id": failed_on, "code": "policy_failed", "monitor": true}));
    assert!(home.script(&["policy", "log"]).ok().contains("(monitor) The rule trial.wasm refuses"));

    add_rule(&home, &["--name", "trial.wasm"]);
    assert_eq!(column(&report(&home, &["show"])["rules"], "monitor"), json!([false]));
    assert_eq!(author.code("create_review", intent("veto")), "vetoed");
    home.human(&["policy", "remove", "trial.wasm"]).ok();
}

#[test]
fn one_component_makes_several_rules_by_their_settings() {
    let home = home();
    add_rule(&home, &["--name", "verdicts", "--with", "on=judge"]);
    add_rule(&home, &["--name", "endings", "--with", "on=withdraw-review"]);
    assert!(home.script(&["policy", "show"]).ok().contains("on=judge"));
    let server = home.serve(&[]);
    let (mut author, mut reviewer) = (server.client(), server.client());
    let id = &author.propose(intent("veto"));
    reviewer.ok("claim_review", just(id));
    assert_eq!(reviewer.refused("submit_verdict", approval(id))["rule"], "verdicts");
    assert_eq!(author.refused("withdraw_review", just(id))["rule"], "endings");
    assert!(home.human(&["review", "approve", id]).failed().contains("The rule verdicts"));
    assert_eq!(home.database().query_row("SELECT count(*) FROM components", [], |row| row.get(0)), Ok(1));
}

#[test]
fn a_claim_without_an_id_passes_over_vetoed_reviews_and_says_so_if_none_is_left() {
    let home = home();
    add_rule(&home, &["--with", "on=claim-review"]);
    let server = home.serve(&[]);
    let (mut author, mut reviewer) = (server.client(), server.client());
    let [first, _] = [(); 2].map(|()| author.propose(intent("veto")));
    assert_eq!(reviewer.refused("claim_review", json!({}))["rule"], "faulty-rule");
    assert_eq!(column(&report(&home, &["log"])["refusals"], "id"), json!([first]));
    let allowed = author.propose(json!({}));
    assert_eq!(reviewer.ok("claim_review", json!({}))["review_id"], allowed);
}

#[test]
fn no_rule_keeps_a_lease_from_ending() {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client();
    let id = &author.propose(intent("veto"));
    server.client().ok("claim_review", just(id));
    add_rule(&home, &["--with", "on=any"]);
    set(&home, "review.lease_seconds", "1");
    eventually("the lease ends", || (author.status_of(id) == "pending").then_some(()));
}

#[test]
fn a_rule_reads_added_lines_with_their_true_numbers() {
    let home = home();
    let lines: String = (1..=30).map(|number| format!("line {number}\n")).collect();
    let repo =
        Repo::with(&[("long.txt", &lines), ("old name.txt", &lines.replace("line", "row")), ("gone.txt", "x\n")]);
    let edited = lines.replace("line 2\n", "").replace("line 5\n", "++ b/five\n\n").replace("line 30\n", "@@ end");
    repo.write("long.txt", edited);
    repo.git(&["mv", "old name.txt", "né.txt"]);
    repo.write("né.txt", lines.replace("line", "row").replace("row 9\n", "nine\n"));
    repo.git(&["rm", "--quiet", "gone.txt"]);
    repo.write("windows.txt", b"caf\xe9\r\n");
    repo.write("image.bin", b"\0\n+1\n");
    repo.git(&["add", "--all"]);
    add_rule(&home, &["--project", repo.dir()]);
    let mut author = home.stdio(repo.path(), &[]);
    let mut quoted = |arguments: Value| {
        text(&author.refused("create_review", arguments)["error"]).split_once(": ").unwrap().1.to_owned()
    };
    assert_eq!(
        quoted(json!({"intent": "quote", "from_git": "staged"})),
        "[long.txt:4:++ b/five][long.txt:5:][long.txt:30:@@ end][né.txt:9:nine][windows.txt:1:caf\u{fffd}]"
    );
    let miscounted = "--- /dev/null\n+++ b/notes.txt\n@@ -0,0 +1,1 @@\n+one\n+two";
    assert_eq!(quoted(json!({"intent": "quote", "diff": miscounted})), "[notes.txt:1:one][notes.txt:2:two]");

    // A revision that brings no diff is judged by the stored one.
    let id = &author.propose(json!({"diff": new_file("kept.txt", "kept")}));
    mentions(&author.refused("create_review", on(id, intent("quote"))), "[kept.txt:1:kept]");
}

#[test]
fn a_rule_reads_every_added_line_of_an_unchecked_diff_whose_counts_are_wrong() {
    let home = home();
    add_rule(&home, &[]);
    let server = home.serve(&[]);
    let file = |path, count, lines| format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{count} @@\n{lines}");
    let diff = [file("few", 1, "+a\n+b\n"), file("many", 9, "+c\n"), file("none", 0, "+d\n")].concat();
    let arguments = json!({"intent": "quote", "diff": diff, "skip_diff_validation": true});
    assert_eq!(
        server.client().refused("create_review", arguments)["error"],
        "The rule faulty-rule refuses this: [few:1:a][few:2:b][many:1:c][none:1:d]"
    );
}

#[test]
fn a_rule_gets_through_a_large_diff_and_is_stopped_once_it_no_longer_reads_on() {
    let home = home();
    add_rule(&home, &[]);
    let server = home.serve(&[]);
    let diff = new_file("many.txt", &["a short line"; 400_000].join("\n"));
    let refusal = |intent| server.client().refused("create_review", json!({"intent": intent, "diff": diff}));
    mentions(&refusal("count"), "400000 lines, and 100 again");
    for fault in ["loop", "stall", "reread"] {
        mentions(&refusal(fault), "budget of work");
    }
}

/// Rules judge a command before it has the write lock, and what they saw may be gone by then.
#[test]
fn a_ruling_is_dropped_if_its_record_its_rivals_or_its_rules_change_while_it_waits() {
    let home = home();
    add_rule(&home, &["--with", "on=judge"]);
    let server = home.serve(&[]);
    let id = &server.client().propose(json!({}));
    let obstacle = rusqlite::Connection::open(home.file()).unwrap();
    let queued = |calls: &[(&str, Value)], meanwhile: &str| {
        obstacle.execute_batch("BEGIN IMMEDIATE").unwrap();
        let begin = |(tool, arguments): &(&str, Value)| {
            let mut client = server.client();
            client.begin(tool, arguments.clone()).unwrap();
            let_it_park();
            client
        };
        let mut clients: Vec<_> = calls.iter().map(begin).collect();
        obstacle.execute_batch(&format!("{meanwhile}; COMMIT")).unwrap();
        clients.iter_mut().map(|client| client.finish().unwrap().unwrap_or_else(|refusal| refusal)).collect::<Value>()
    };

    let claims = queued(&[("claim_review", just(id)), ("claim_review", just(id))], "");
    let winners = claims.as_array().unwrap().iter().filter(|reply| reply["claim_generation"] == 1);
    assert_eq!(winners.count(), 1, "{claims}");
    let task = ("submit_task", json!({"description": "Fix it", "issue_number": 7}));
    let ids = column(&queued(&[task.clone(), task], ""), "task_id");
    assert!(ids[0].is_string() && ids[0] == ids[1], "{ids}");
    let stricter = "UPDATE regimes SET rules = replace(rules, 'judge', 'propose')";
    assert_eq!(queued(&[("create_review", intent("veto"))], stricter)[0]["code"], "vetoed");

    set(&home, "review.lease_seconds", "1");
    let (mut reviewer, id) = (server.client(), &server.client().propose(json!({})));
    reviewer.ok("claim_review", just(id));
    obstacle.execute_batch("BEGIN IMMEDIATE").unwrap();
    reviewer.begin("submit_verdict", approval(id)).unwrap();
    thread::sleep(std::time::Duration::from_millis(1100));
    obstacle.execute_batch("COMMIT").unwrap();
    assert_eq!(reviewer.finish().unwrap().unwrap_err()["code"], "stale_claim");
}

#[test]
fn wrong_exports_and_compiled_code_are_refused_at_once() {
    let home = home();
    let policy_exports = "decide, inspect-diff, check-settings, actions, classify";
    let complaint = home.human(&["policy", "use", &component("faulty_rule")]).failed();
    assert!(complaint.contains(&format!("It exports check; expected {policy_exports}")), "{complaint}");
    let complaint = home.human(&["policy", "add", &component("faulty_policy")]).failed();
    assert!(complaint.contains(&format!("It exports {policy_exports}; expected check")), "{complaint}");

    let cached = fs::read_dir(home.path().join("cache")).unwrap().next().unwrap().unwrap().path();
    for command in ["use", "add"] {
        fs::copy(&cached, home.beside("fast.wasm")).unwrap();
        let complaint = home.human(&["policy", command, &home.beside("fast.wasm")]).failed();
        assert!(complaint.contains("compiled code"), "{complaint}");
    }
    has(&report(&home, &["show"]), json!({"policy": "built-in", "rules": []}));
}

#[test]
fn components_live_in_the_store_and_the_cache_is_only_a_cache() {
    let home = home();
    fs::copy(component("faulty_rule"), home.beside("my_rule.wasm")).unwrap();
    home.human(&["policy", "add", &home.beside("my_rule.wasm")]).ok();
    fs::remove_file(home.beside("my_rule.wasm")).unwrap();
    let hash = report(&home, &["show"])["rules"][0]["hash"].take();
    let mut cached = fs::read_dir(home.path().join("cache")).unwrap().map(|file| file.unwrap().path());
    fs::write(cached.find(|path| path.to_str().unwrap().contains(text(&hash))).unwrap(), [7; 100]).unwrap();
    assert_eq!(home.serve(&[]).client().refused("create_review", intent("veto"))["rule"], "my-rule");
    home.script(&["policy", "export", &home.beside("out")]).ok();
    assert!(fs::read(home.beside("out/rules/my-rule.wasm")).unwrap() == fs::read(component("faulty_rule")).unwrap());
}

#[test]
fn only_the_human_of_that_project_changes_its_rules() {
    let home = home();
    add_rule(&home, &["--project", "shop"]);
    let token = |args: &[&str]| home.human(&[&["token", "create"], args].concat()).ok();
    let lead = token(&["lea", "--role", "lead"]);
    let neighbour = token(&["nat", "--role", "human", "--projects", "other"]);
    let (rule, policy, file) = (component("faulty_rule"), component("faulty_policy"), home.beside("none.toml"));
    fs::write(&file, "# Defaults").unwrap();
    let log = report(&home, &["log", "--project", "shop"]);
    for change in [&["add", &rule][..], &["remove", "faulty-rule"], &["use", &policy], &["apply", &file], &["reset"]] {
        let args = [&["policy", "--project", "shop"], change].concat();
        assert!(home.script(&args).failed().contains("Only the human"));
        let with = |token: &str| Run::of(home.command(&args).env("DOCKET_TOKEN", token.trim())).failed();
        assert!(with(&lead).contains("Only the human"));
        assert!(with(&neighbour).contains("token"));
    }
    assert_eq!(report(&home, &["log", "--project", "shop"]), log);
}

#[test]
fn a_replacement_policy_brings_its_own_commands_and_leaves_nothing_stuck() {
    let home = home();
    let server = home.serve(&[]);
    let (mut author, mut reviewer) = (server.client(), server.client());
    let [passed, failed, left] = &[(); 3].map(|()| author.propose(json!({})));
    [passed, failed, left].iter().for_each(|id| drop(reviewer.decide(id, "approved")));
    let pass = |id: &str, revision: &str| json!({"name": "pass-qa", "id": id, "arguments": [revision]});
    assert!(!reviewer.tools().contains(&"custom_command".into()));
    assert_eq!(reviewer.code("custom_command", pass(passed, "revision=1")), "unknown_command");

    home.human(&["policy", "use", &component("qa_stage")]).ok();
    assert!(reviewer.tools().contains(&"custom_command".into()));
    assert_eq!(author.status_of(passed), "in_qa");
    assert_eq!(author.code("custom_command", pass(passed, "revision=1")), "forbidden");
    assert_eq!(reviewer.code("custom_command", pass(passed, "revision=2")), "stale_revision");
    assert_eq!(reviewer.code("custom_command", pass("nothing", "revision=1")), "not_found");
    assert_eq!(reviewer.ok("custom_command", pass(passed, "revision=1"))["status"], "approved");
    home.script(&["policy", "send", "fail-qa", failed]).failed();
    home.human(&["policy", "send", "fail-qa", &failed[..8], "--with", "reason=a=b"]).ok();
    has(&author.ok("get_review_status", just(failed)), json!({"status": "changes_requested", "verdict_reason": "a=b"}));

    author.ok("create_review", on(failed, intent("veto")));
    reviewer.decide(failed, "approved");
    add_rule(&home, &["--with", "on=pass-qa"]);
    mentions(&reviewer.refused("custom_command", pass(failed, "revision=2"))["error"], "in_qa to approved");

    home.human(&["policy", "use", "built-in"]).ok();
    assert_eq!(author.status_of(left), "approved");
    assert!(!reviewer.tools().contains(&"custom_command".into()));
}

#[test]
fn swaps_under_load_fail_no_call_and_each_journal_row_names_its_policy() {
    const SWAPS: usize = 100;
    let (home, faulty, is_done) = (home(), component("faulty_policy"), AtomicBool::new(false));
    let servers = [(); 2].map(|()| home.serve(&["--rate-limit", "0"]));
    // The oldest open review, which every swap changes first, in its own transaction.
    let witness = servers[0].client().propose(intent("witness"));
    let lifecycles: usize = thread::scope(|scope| {
        let pairs = (0..8).map(|pair| (servers[pair % 2].client(), servers[1 - pair % 2].client()));
        let work = |(mut author, mut reviewer): (Client, Client)| {
            let is_done = &is_done;
            scope.spawn(move || {
                let lifecycle = |_: &usize| {
                    let id = &author.propose(json!({"diff": edit("2")}));
                    assert_eq!(reviewer.decide(id, "approved")["status"], "approved");
                    author.ok("close_review", just(id));
                };
                (0..).take_while(|_| !is_done.load(Ordering::Relaxed)).inspect(lifecycle).count()
            })
        };
        let workers: Vec<_> = pairs.map(work).collect();
        let swap = |number: usize| drop(home.human(&["policy", "use", [&faulty, "built-in"][number % 2]]).ok());
        let swapped = std::panic::catch_unwind(|| (0..SWAPS).for_each(swap));
        is_done.store(true, Ordering::Relaxed);
        swapped.unwrap();
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    });

    let database = home.database();
    let one = |sql| database.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
    let hashes = [one("SELECT policy FROM journal WHERE key = 1"), one("SELECT hash FROM components")];
    let sql = "SELECT id, command, policy, label FROM journal JOIN items ON items.key = item ORDER BY journal.key";
    let mut statement = database.prepare(sql).unwrap();
    let (mut swaps, mut decided) = (0, [0, 0]);
    for row in statement.query_map([], |row| <(String, String, String, Option<String>)>::try_from(row)).unwrap() {
        let (id, command, policy, label) = row.unwrap();
        swaps += usize::from(id == witness && command == "refresh");
        assert_eq!(policy, hashes[swaps % 2], "{command} after {swaps} swaps");
        if let Some(label) = label.filter(|_| id != witness) {
            assert_eq!(label == "faulty", swaps % 2 == 1, "{command} after {swaps} swaps");
            decided[swaps % 2] += 1;
        }
    }
    assert_eq!((swaps, decided[0] + decided[1]), (SWAPS, 4 * lifecycles));
    assert!(!decided.contains(&0), "{decided:?}");
}
