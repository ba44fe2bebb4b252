//! What earlier releases wrote and compiled still works. `tests/fixtures/README.md` says how it was made.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

/// The directories in `tests/fixtures` whose names start so. There is at least one.
pub fn fixtures_named(prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(workspace().join("tests/fixtures")).unwrap().map(Result::unwrap);
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut directories: Vec<_> = named.map(|entry| entry.path()).collect();
    assert!(!directories.is_empty(), "no fixture is named {prefix}*");
    directories.sort();
    directories
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

fn format_of(home: &Home) -> u32 {
    home.database().query_one("PRAGMA user_version", [], |row| row.get(0)).unwrap()
}

/// Asserts that `now` has all that `then` had. An object may have gained keys, and advice may be reworded.
#[track_caller]
fn still_has(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, then) in then {
                let now = now.get(key).unwrap_or_else(|| panic!("{place}.{key} is gone"));
                if key != "next" {
                    still_has(now, then, &format!("{place}.{key}"));
                }
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                still_has(now, then, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// Turns a reply's list of settings into their values by key, as a later release may have more of them.
fn with_settings_by_key(mut reply: Value) -> Value {
    if let Some(settings) = reply.get_mut("settings") {
        *settings = list(settings).iter().map(|setting| (text(&setting["key"]), setting["value"].clone())).collect();
    }
    reply
}

/// A copy of one fixture's repository, and a home that has no store yet.
struct Release {
    directory: PathBuf,
    recorded: Value,
    home: Home,
    shop: Repo,
}

fn releases() -> impl Iterator<Item = Release> {
    fixtures_named("format-").into_iter().map(|directory| {
        println!("{}", directory.display());
        let recorded = serde_json::from_slice(&fs::read(directory.join("recorded.json")).unwrap()).unwrap();
        let release = Release { directory, recorded, home: home(), shop: Repo::with(&[]) };
        release.shop.git(&["fetch", "--quiet", &release.file("shop.bundle"), "main"]);
        release.shop.git(&["reset", "--quiet", "--hard", "FETCH_HEAD"]);
        release
    })
}

/// Each fixture, with its store in the home as an upgrade would find it.
fn upgrades() -> impl Iterator<Item = Release> {
    releases().inspect(|release| release.copy_store(release.home.file()))
}

impl Release {
    fn file(&self, name: &str) -> String {
        self.directory.join(name).to_str().unwrap().to_owned()
    }

    fn copy_store(&self, to: impl Into<PathBuf>) {
        fs::write(to.into(), fs::read(self.file("docket.db")).unwrap()).unwrap();
    }

    fn review(&self, name: &str) -> &str {
        text(&self.recorded["reviews"][name])
    }

    fn task(&self, name: &str) -> &str {
        text(&self.recorded["tasks"][name])
    }

    fn agent(&self, name: &str, args: &[&str]) -> Client {
        self.home.stdio(self.shop.path(), &[&["--agent", name], args].concat())
    }

    fn human(&self, args: &[&str]) -> Run {
        let mut command = self.home.command(args);
        command.current_dir(self.shop.path());
        Run::on_terminal(command)
    }

    #[track_caller]
    fn report(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.human(&[args, &["--json"]].concat()).ok()).unwrap()
    }

    /// Runs a recorded command again, and returns its reply if that has all that the old one had.
    #[track_caller]
    fn repeat(&self, recorded: &Value) -> Value {
        let command = text(&recorded["command"]);
        let reply = with_settings_by_key(self.report(&command.split(' ').collect::<Vec<_>>()));
        still_has(&reply, &with_settings_by_key(recorded["reply"].clone()), command);
        reply
    }

    /// Asserts that the store is sound, and tells all that it told the binary that made it.
    fn assert_whole(&self) {
        self.human(&["doctor"]).ok();
        for (project, calls) in self.recorded["calls"].as_object().unwrap() {
            let mut reader = self.agent("reader", &["--project", project]);
            for call in list(calls) {
                let (tool, arguments) = (text(&call["tool"]), &call["arguments"]);
                still_has(&reader.ok(tool, arguments.clone()), &call["reply"], &format!("{tool}({arguments})"));
            }
        }
        list(&self.recorded["commands"]).iter().for_each(|command| drop(self.repeat(command)));
    }
}

#[test]
fn the_current_format_has_a_fixture_and_so_has_each_before_it() {
    let home = home();
    home.serve(&[]).client().propose(json!({}));
    let pinned: Vec<_> = upgrades().map(|release| format_of(&release.home)).collect();
    for format in 1..=format_of(&home) {
        assert!(pinned.contains(&format), "format {format} has no fixture: see tests/fixtures/README.md");
    }
}

#[test]
fn a_released_store_opens_whole_and_is_backed_up_before_a_migration() {
    for release in upgrades() {
        let found = format_of(&release.home);
        release.assert_whole();
        let backups = release.home.entries();
        let is_backed_up = backups.iter().any(|path| path.to_string_lossy().contains("before-migration"));
        assert_eq!(is_backed_up, format_of(&release.home) > found);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_migration_that_is_killed_at_any_write_loses_nothing() {
    let current = upgrades().map(|release| format_of(&release.home)).max().unwrap();
    for release in upgrades().filter(|release| format_of(&release.home) < current) {
        let export = |home: &Home| home.script(&["export"]).ok();
        let (whole, mut kills) = (export(&release.home), 0);
        let killer = release.home.library_from("tests/suite/killed_write.c");
        for write in (1..).map(|step| step * step) {
            let home = home();
            release.copy_store(home.file());
            let mut command = home.command(&["status"]);
            let status = command.env("LD_PRELOAD", &killer).env("KILL_AT_WRITE", write.to_string()).output();
            assert_eq!(export(&home), whole, "killed at write {write}");
            if status.unwrap().status.success() {
                break;
            }
            kills += 1;
        }
        assert!(kills > 5, "{kills}");
    }
}

#[test]
fn a_released_store_exports_the_rows_that_it_did() {
    let rows = |export: &str| -> Value {
        let lines = export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let mut tables = json!({});
        for mut line in lines.filter(|line| line["table"].is_string()) {
            let row = line["row"].take();
            let table = tables.as_object_mut().unwrap().entry(text(&line["table"])).or_insert(json!([]));
            table.as_array_mut().unwrap().push(row);
        }
        tables
    };
    for release in upgrades() {
        let then = rows(&fs::read_to_string(release.file("export.jsonl")).unwrap());
        let mut now = rows(&release.home.script(&["export"]).ok());
        // These only index the records, and a migration may add to them.
        for index in ["awaits", "links"] {
            now[index].as_array_mut().unwrap().retain(|row| {
                list(&then[index]).iter().any(|old| old.as_object().unwrap().iter().all(|(key, it)| row[key] == *it))
            });
        }
        still_has(&now, &then, "export");
    }
}

#[test]
fn a_released_backup_restores() {
    for release in releases() {
        let backup = release.home.beside("backup.db");
        release.copy_store(&backup);
        release.human(&["restore", &backup, "--yes"]).ok();
        release.assert_whole();
    }
}

#[test]
fn a_released_export_imports() {
    for release in releases() {
        release.human(&["import", &release.file("export.jsonl")]).ok();
        release.assert_whole();
    }
}

#[test]
fn a_released_store_that_lost_its_header_is_repaired() {
    for release in upgrades() {
        Damage::Header.inflict(&release.home);
        has(&release.report(&["repair"]), json!({"lost": []}));
        release.assert_whole();
    }
}

#[test]
fn a_released_history_replays_to_the_same_decisions() {
    for release in upgrades() {
        for replay in list(&release.recorded["replays"]) {
            let report = release.repeat(replay);
            assert!(report["decisions"] != 0 && report["differences"] == json!([]), "{report}");
        }
        let stricter = release.report(&["policy", "diff", "--set", "review.approvals", "2"]);
        mentions(&column(&stricter["differences"], "id"), release.review("approved"));
    }
}

#[test]
fn work_goes_on_in_a_released_store() {
    for release in upgrades() {
        let (mut author, mut worker) = (release.agent("ash", &[]), release.agent("wren", &["--role", "worker"]));
        let mut command = release.home.command(&["stdio"]);
        command.current_dir(release.shop.path()).env("DOCKET_TOKEN", text(&release.recorded["token"]));
        let mut reviewer = Client::stdio(command).initialized();

        assert_eq!(author.code("claim_review", just(release.review("pending"))), "self_review");
        // A stored setting keeps this file for the human.
        assert_eq!(reviewer.decide(release.review("pending"), "approved")["status"], "pending");
        let countered = release.review("countered");
        author.ok("accept_counter_patch", just(countered));
        mentions(&author.ok("get_proposal", just(countered))["diff"], "+8 to 6");
        assert_eq!(author.ok("close_review", just(release.review("approved")))["status"], "closed");

        let task = release.task("asking");
        let question = author.ok("get_status", json!({"task_id": task}))["pending_decisions"][0]["id"].take();
        author.ok("provide_input", json!({"task_id": task, "decision_id": question, "response": "cents"}));
        assert_eq!(worker.ok("update_task", json!({"task_id": task, "action": "progress"}))["status"], "running");
        assert_eq!(author.ok("next_id", json!({"prefix": "PRD"}))["id"], "PRD-002");
        release.human(&["doctor"]).ok();
    }
}

#[test]
fn a_released_stores_open_reviews_are_in_their_authors_inbox_and_watch_their_tasks() {
    for release in upgrades() {
        mentions(&release.agent("ash", &[]).ok("inbox", json!({}))["pending"], release.review("pending"));
        let sql = "SELECT count(*) FROM links JOIN items ON key = watched WHERE NOT informs AND id = ?
                   AND item IN (SELECT watched FROM links WHERE informs AND item = key)";
        let watchers = release.home.database().query_one(sql, [release.task("complete")], |row| row.get(0));
        assert_eq!(watchers, Ok(1u32));
    }
}

#[test]
fn the_gate_honours_a_released_baseline_approval_and_override() {
    for release in upgrades() {
        let statuses = |report: Value| column(&report["files"], "status");
        // The first commit has no review, and only the baseline frees it.
        has(&release.report(&["why", "HEAD~2"]), json!({"held": false}));
        has(&release.report(&["why", "HEAD~1"]), json!({"held": true}));
        assert_eq!(statuses(release.report(&["gate", "HEAD~1"])), json!(["approved"]));
        assert_eq!(statuses(release.report(&["gate", "HEAD"])), json!(["overridden"]));
        for (address, passes) in [("1 High Street\n", true), ("2 High Street\n", false)] {
            release.shop.write("address.txt", address);
            release.shop.git(&["add", "address.txt"]);
            let run = release.human(&["gate"]);
            assert_eq!(run.success, passes, "{run:?}");
        }
    }
}

#[test]
fn the_rules_and_the_policy_in_a_released_store_still_judge() {
    for release in upgrades() {
        let mut author = release.agent("ash", &[]);
        for rule in list(&release.recorded["rules"]) {
            let (diff, code) = match text(rule) {
                "tests-beside-source" => (new_file("price.py", "PRICE = 3"), "tests_missing"),
                "no-markers" => (new_file("notes.txt", "DO NOT COMMIT"), "marker_found"),
                other => panic!("this test knows of nothing that {other} refuses"),
            };
            let refusal = author.refused("create_review", json!({"intent": "Add prices", "diff": diff}));
            has(&refusal, json!({"code": code, "rule": rule}));
        }
        author.propose(json!({"diff": new_file("notes.txt", "Prices follow")}));

        let [mut author, mut tester] = ["ash", "birch"].map(|name| release.agent(name, &["--project", "lab"]));
        let pass = json!({"name": "pass-qa", "id": release.review("in_qa")});
        assert_eq!(author.code("custom_command", pass.clone()), "forbidden");
        assert_eq!(tester.ok("custom_command", pass)["status"], "approved");
        let id = author.propose(json!({"diff": new_file("jelly.txt", "jelly")}));
        assert_eq!(tester.decide(&id, "approved")["status"], "in_qa");
    }
}

#[test]
fn released_components_load_and_pass_their_own_scenarios() {
    for release in releases() {
        for name in list(&release.recorded["rules"]).iter().map(text).chain(["qa-stage"]) {
            let [component, scenario] = ["wasm", "json"].map(|extension| release.file(&format!("{name}.{extension}")));
            release.human(&["policy", "test", &component, &scenario]).ok();
            // Without the component the scenario fails, so it was the component that decided.
            assert!(!release.human(&["policy", "test", &scenario]).success, "{name}");
        }
    }
}
