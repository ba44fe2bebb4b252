//! The ways back: backup, restore, repair, export, import and purge.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::storage::{age, diff_of, edit_store, filled, total, verdict};
use crate::support::*;

#[track_caller]
fn report(home: &Home, args: &[&str]) -> Value {
    serde_json::from_str(&home.human(&[args, &["--json"]].concat()).ok()).unwrap()
}

fn back_up(home: &Home, name: &str) -> String {
    let file = home.beside(name);
    home.script(&["backup", &file]).ok();
    file
}

fn reviews_in(file: &str) -> usize {
    rusqlite::Connection::open(file).unwrap().query_one("SELECT count(*) FROM items", [], |row| row.get(0)).unwrap()
}

fn daily_backups(home: &Home) -> Vec<PathBuf> {
    let is_daily = |path: &PathBuf| path.file_name().unwrap().to_string_lossy().starts_with("daily-");
    let mut files: Vec<_> = home.entries().into_iter().filter(is_daily).collect();
    files.sort();
    files
}

/// A review with a second revision, a discussion, a counter-patch and a claim, all holding `word`.
fn eventful(home: &Home, repo: &Repo, word: &str) -> String {
    let (mut author, mut reviewer) = (home.stdio(repo.path(), &[]), home.stdio(repo.path(), &["--role", "reviewer"]));
    let id = &author.propose(json!({
        "intent": word, "description": word, "diff": edit(word), "phase": word, "plan": word, "task": word,
        "category": word, "idempotency_key": word,
    }));
    reviewer.ok("claim_review", just(id));
    reviewer.ok(
        "add_message",
        on(id, json!({"sender_role": "reviewer", "body": word, "metadata": json!({"k": word}).to_string()})),
    );
    let objection = json!({
        "verdict": "changes_requested", "reason": word, "counter_patch": edit(&format!("{word} 2")),
        "comments": [{"path": "list.txt", "line": 2, "body": word}],
    });
    reviewer.ok("submit_verdict", on(id, objection));
    author.ok("create_review", on(id, json!({"intent": format!("{word} 3"), "diff": new_file(word, word)})));
    reviewer.ok("claim_review", just(id));
    reviewer.refused("submit_verdict", on(id, json!({"verdict": word})));
    id.clone()
}

/// All that the tools tell of a review.
fn told(home: &Home, repo: &Repo, id: &str) -> Vec<Value> {
    let mut client = home.stdio(repo.path(), &["--agent", "reader"]);
    let mut told = ["get_proposal", "get_discussion", "get_audit_log"].map(|tool| client.ok(tool, just(id))).to_vec();
    told.push(client.ok("get_proposal", on(id, json!({"revision": 1}))));
    told.push(client.ok("list_reviews", json!({}))["reviews"].take());
    told
}

#[test]
fn a_backup_taken_during_writes_has_all_that_came_before_it() {
    let (home, _) = filled(5);
    let (server, done) = (home.serve(&[]), AtomicBool::new(false));
    let (mut client, file) = (server.client(), home.beside("it's a backup.db"));
    client.propose(json!({}));
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                client.propose(json!({}));
            }
        });
        let run = home.script(&["backup", &file]);
        done.store(true, Ordering::Relaxed);
        run.ok();
    });
    assert!(report(&self::home(), &["restore", &file, "--yes"])["records"].as_u64() >= Some(6));

    let bytes = fs::read(&file).unwrap();
    assert!(home.script(&["backup", &file]).failed().contains("exists"));
    assert!(home.script(&["backup", &home.beside("absent/backup.db")]).failed().contains("absent"));
    assert!(fs::read(&file).unwrap() == bytes);
}

#[test]
fn a_server_backs_up_once_a_day_and_keeps_three() {
    let (home, _) = filled(2);
    let mut taken = vec![];
    for day in 0..4 {
        (1..).zip(daily_backups(&home).iter().rev()).for_each(|(days, file)| age(file, 25 * days));
        let server = home.serve(&[]);
        let newest = || daily_backups(&home).pop().filter(|file| !taken.contains(file));
        taken.push(eventually("a backup is taken", newest));
        eventually("old backups go", || (daily_backups(&home) == taken[taken.len().saturating_sub(3)..]).then_some(()));
        assert_eq!(reviews_in(taken[day].to_str().unwrap()), 2 + day);
        server.client().propose(json!({}));
    }
    let server = home.serve(&[]);
    server.client().propose(json!({}));
    let_it_park();
    let listed = column(&report(&home, &["doctor"])["backups"], "file");
    assert_eq!(listed, json!([taken[3], taken[2], taken[1]]));
}

#[test]
fn a_damaged_store_pushes_out_no_backup() {
    let (home, _) = filled(30);
    let mut server = home.serve(&[]);
    let backup = eventually("a backup is taken", || daily_backups(&home).pop());
    server.terminate();
    age(&backup, 48);
    Damage::Page("items_by_update").inflict(&home);
    server.restart();
    assert_eq!(verdict(&mut server.client()), "corrupt");
    let_it_park();
    assert!(home.script(&["doctor"]).stdout.contains(backup.to_str().unwrap()));
    assert_eq!(daily_backups(&home), [backup]);
}

#[test]
fn running_servers_follow_a_restore_and_the_replaced_store_is_kept() {
    let (home, ids) = filled(3);
    let file = back_up(&home, "backup.db");
    let server = home.serve(&[]);
    let (mut http, mut stdio) = (server.client(), Client::stdio(home.command(&["stdio"])).initialized());
    let later = [http.propose(json!({})), stdio.propose(json!({}))];
    http.ok("withdraw_review", just(&ids[0]));

    assert!(home.script(&["restore", &file]).failed().contains("--yes"));
    let mut by_agent = home.command(&["restore", &file, "--yes"]);
    Run::of(by_agent.env("DOCKET_AGENT", "1")).failed();
    assert_eq!(total(&mut http), 5);

    let restored = report(&home, &["restore", &file, "--yes"]);
    assert_eq!((&restored["records"], reviews_in(text(&restored["kept"]))), (&json!(3), 5));
    for client in [&mut http, &mut stdio] {
        assert_eq!(client.status_of(&ids[0]), "pending");
        assert_eq!(client.code("get_review_status", just(&later[0])), "not_found");
    }
    // The journal is now shorter than the waiting process last saw it.
    http.begin("get_review_status", on(&ids[1], json!({"wait": true, "since": 1, "timeout_s": 120}))).unwrap();
    let_it_park();
    stdio.ok("withdraw_review", just(&ids[1]));
    assert_eq!(http.reply()["status"], "withdrawn");
    http.propose(json!({}));
    assert_eq!(total(&mut stdio), 4);
    home.script(&["doctor"]).ok();
}

#[test]
fn a_restore_mends_any_damage_under_a_running_server() {
    for damage in Damage::EVERY_KIND {
        for is_open in [false, true] {
            let (home, _) = filled(30);
            let file = back_up(&home, "backup.db");
            let running =
                is_open.then(|| home.serve(&[])).inspect(|server| assert_eq!(verdict(&mut server.client()), "ok"));
            damage.inflict(&home);
            let damaged = fs::read(home.file()).unwrap();
            let mut server = running.unwrap_or_else(|| home.serve(&[]));
            let mut client = server.client();
            assert_eq!(client.ok("reconnect", json!({}))["store"]["state"], "corrupt", "{damage:?} {is_open}");

            let restored = report(&home, &["restore", &file, "--yes"]);
            assert!(fs::read(text(&restored["kept"])).unwrap() == damaged, "{damage:?}: the kept file differs");
            assert_eq!(client.ok("reconnect", json!({}))["store"]["state"], "ok", "{damage:?} {is_open}");
            client.propose(json!({}));
            server.restart();
            assert_eq!(total(&mut server.client()), 31, "{damage:?} {is_open}");
            home.script(&["doctor"]).ok();
        }
    }
}

#[test]
fn a_server_that_was_writing_loses_nothing_after_a_restore_of_its_damaged_store() {
    for damage in Damage::EVERY_KIND {
        let (home, _) = filled(30);
        let file = back_up(&home, "backup.db");
        let mut servers = [home.serve(&[]), home.serve(&[])];
        servers.iter().for_each(|server| drop(server.client().propose(json!({}))));
        damage.inflict(&home);
        home.script(&["restore", &file, "--yes"]).ok();
        servers.iter().for_each(|server| drop(server.client().propose(json!({}))));
        servers.iter_mut().for_each(Server::kill);
        assert_eq!(total(&mut home.serve(&[]).client()), 32, "{damage:?}");
        home.script(&["doctor"]).ok();
    }
}

#[test]
fn a_restore_keeps_the_log_of_an_emptied_store() {
    let (home, _) = filled(1);
    let file = back_up(&home, "backup.db");
    home.serve(&[]).client().propose(json!({}));
    let log = fs::read(home.path().join("docket.db-wal")).unwrap();
    Damage::Emptied.inflict(&home);
    let restored = report(&home, &["restore", &file, "--yes"]);
    assert!(fs::read(format!("{}-wal", text(&restored["kept"]))).unwrap() == log);
    assert_eq!(total(&mut home.serve(&[]).client()), 1);
}

#[test]
fn a_bad_backup_changes_nothing() {
    let (home, _) = filled(2);
    let before = records(&home);
    let refuse = |file: &str, cause: &str| {
        let refusal = home.script(&["restore", file, "--yes"]).failed();
        assert!(refusal.contains(cause), "no {cause:?} in {refusal}");
        assert_eq!(records(&home), before);
    };
    for damage in Damage::EVERY_KIND {
        let (other, _) = filled(30);
        damage.inflict(&other);
        refuse(other.file().to_str().unwrap(), "cannot be restored");
    }
    for (sql, cause) in
        [("PRAGMA user_version = 999", "newer Docket"), ("PRAGMA application_id = 0", "not a Docket store")]
    {
        let (other, _) = filled(1);
        edit_store(&other, sql);
        refuse(other.file().to_str().unwrap(), cause);
    }
    let export = home.beside("export.jsonl");
    home.script(&["export", &export]).ok();
    refuse(&export, "docket import");
    refuse(&home.beside("absent.db"), "absent.db");
    refuse(&home.beside("user"), "a directory");
    refuse(home.file().to_str().unwrap(), "live store");
    assert!(
        !home
            .entries()
            .iter()
            .any(|path| ["staging-", "replaced"].iter().any(|part| path.to_str().unwrap().contains(part)))
    );
}

#[test]
fn a_restore_revives_no_revoked_token() {
    let (home, _) = filled(1);
    let token = report(&home, &["token", "create", "ci"])["token"].take();
    let file = back_up(&home, "backup.db");
    let server = home.serve(&[]);
    let is_admitted = || matches!(server.sessionless().bearer(text(&token)).try_call("inbox", json!({})), Ok(Ok(_)));
    assert!(is_admitted());
    home.human(&["token", "revoke", "ci"]).ok();
    home.script(&["restore", &file, "--yes"]).ok();
    assert!(!is_admitted());
}

/// Repairs a store of 60 reviews under a running server. Returns how many still have their diff, and the losses.
fn repair(damage: Damage) -> (usize, Value) {
    let (home, ids) = filled(60);
    damage.inflict(&home);
    let damaged = fs::read(home.file()).unwrap();
    let server = home.serve(&[]);
    let mut client = server.client();
    assert_eq!(verdict(&mut client), "corrupt");
    let mut repaired = report(&home, &["repair"]);
    assert!(fs::read(text(&repaired["kept"])).unwrap() == damaged, "the kept file differs");
    assert_eq!(client.ok("reconnect", json!({}))["store"]["state"], "ok");
    let mut whole = 0;
    for (number, id) in ids.iter().enumerate() {
        match client.call("get_proposal", just(id)) {
            Ok(proposal) => {
                assert_eq!(proposal["diff"], diff_of(number));
                whole += 1;
            }
            // A cut file may have lost the ids too.
            Err(_) if matches!(damage, Damage::Truncated) => {}
            Err(_) => mentions(&repaired["lost"], id),
        }
    }
    assert_eq!(total(&mut client), repaired["records"]);
    let id = client.propose(json!({"diff": diff_of(59)}));
    assert_eq!(server.client().decide(&id, "approved")["status"], "approved");
    assert_eq!(client.ok("get_proposal", just(&id))["diff"], diff_of(59));
    home.script(&["doctor"]).ok();
    (whole, repaired["lost"].take())
}

#[test]
fn a_repair_loses_nothing_to_a_lost_header_or_index() {
    for damage in [Damage::Header, Damage::Page("items_by_rank"), Damage::Page("lanes")] {
        assert_eq!(repair(damage), (60, json!([])), "{damage:?}");
    }
}

#[test]
fn a_repair_loses_only_the_rows_of_a_zeroed_page_and_names_them() {
    for table in ["items", "blobs"] {
        let (whole, lost) = repair(Damage::Page(table));
        assert!((50..60).contains(&whole), "{table}: {whole}");
        mentions(&lost, &format!("table {table}"));
    }
}

#[test]
fn a_repair_saves_the_start_of_a_truncated_store() {
    let (whole, lost) = repair(Damage::Truncated);
    assert!((10..60).contains(&whole), "{whole}: {lost}");
    mentions(&lost, "table items");
}

#[test]
fn a_repair_that_can_read_nothing_changes_nothing() {
    for content in [vec![], vec![0x5a; 40_960]] {
        let (home, _) = filled(1);
        fs::write(home.file(), &content).unwrap();
        assert!(home.script(&["repair"]).failed().contains("docket restore"));
        assert!(fs::read(home.file()).unwrap() == content);
    }
}

#[test]
fn a_repair_without_room_for_its_copy_changes_nothing() {
    let (home, _) = filled(1);
    edit_store(&home, "INSERT INTO components VALUES ('ballast', zeroblob(8 << 20))");
    let cramped = ["sh", "-c", r#"trap "" XFSZ; ulimit -f 2048; exec "$@""#, "sh"];
    let refusal = Run::of(&mut home.command_under(&cramped, &["repair"])).failed();
    assert!(refusal.contains("space"), "{refusal}");
    assert_eq!(home.database().query_one("SELECT count(*) FROM components", [], |row| row.get(0)), Ok(1));
}

#[test]
fn an_export_imports_to_the_same_store() {
    let (home, copy, repo) = (home(), home(), repo());
    home.human(&["policy", "set", "review.lease_seconds", "900", "--project", repo.dir()]).ok();
    home.human(&["token", "create", "ci"]).ok();
    let id = &eventful(&home, &repo, "naïve☂");
    let (file, export) = (home.beside("export.jsonl"), home.script(&["export"]).ok());
    home.script(&["export", &file]).ok();
    assert_eq!(fs::read_to_string(&file).unwrap(), export);
    home.script(&["export", &file]).failed();

    assert_eq!(report(&copy, &["import", &file])["records"], 1);
    // Lanes are derived, and are numbered anew.
    let rows = |export: &str| -> Vec<Value> {
        let mut lines: Vec<Value> = export.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        lines.retain(|line| line["table"].is_string() && line["table"] != "lanes");
        lines.iter_mut().for_each(|line| line["row"]["lane"] = Value::Null);
        lines
    };
    assert_eq!(rows(&copy.script(&["export"]).ok()), rows(&export));
    assert_eq!(told(&copy, &repo, id), told(&home, &repo, id));
    assert_eq!(
        copy.stdio(repo.path(), &["--role", "reviewer"]).ok("submit_verdict", approval(id))["status"],
        "approved"
    );

    assert!(copy.script(&["import", &file]).failed().contains("--replace"));
    Run::of(copy.command(&["import", "-", "--replace"]).stdin(fs::File::open(&file).unwrap())).ok();
    assert_eq!(copy.stdio(repo.path(), &[]).status_of(id), "claimed");
}

#[test]
fn only_a_whole_export_is_imported() {
    let (home, _) = filled(2);
    let (export, file, before) = (home.script(&["export"]).ok(), home.beside("export.jsonl"), records(&home));
    let lines: Vec<_> = export.lines().collect();
    let without = |line: usize| [&lines[..line], &lines[line + 1..]].concat().join("\n");
    let altered = export.replacen("Note 1", "Note 7", 1);
    for broken in [
        "",
        &export[..export.len() / 2],
        &without(0),
        &without(3),
        &without(lines.len() - 1),
        &altered,
        &export.repeat(2),
    ] {
        fs::write(&file, broken).unwrap();
        assert!(home.script(&["import", &file, "--replace"]).failed().contains("not a whole Docket export"));
        assert_eq!(records(&home), before);
    }
    fs::write(&file, format!("\u{feff}{}\r\n", export.replace('\n', "\r\n"))).unwrap();
    assert_eq!(report(&home, &["import", &file, "--replace"])["records"], 2);
}

const SECRET: &str = "hunter2-zq7";

fn holding_the_secret(home: &Home) -> Vec<PathBuf> {
    let holds = |bytes: Vec<u8>| bytes.windows(SECRET.len()).any(|window| window == SECRET.as_bytes());
    home.entries().into_iter().filter(|path| fs::read(path).is_ok_and(holds)).collect()
}

#[test]
fn a_purge_leaves_the_secret_in_no_file_of_the_home() {
    let (home, repo) = (home(), repo());
    let id = &eventful(&home, &repo, SECRET);
    let mut client = home.stdio(repo.path(), &[]);
    let bystander = client.propose(json!({"diff": diff_of(1)}));
    eventually("a backup is taken", || daily_backups(&home).pop());
    let file = back_up(&home, "backup.db");
    home.script(&["restore", &file, "--yes"]).ok();
    client.ok("add_message", message(id, "proposer", &SECRET.repeat(2000)));
    // What a restore and a daily backup leave when they are killed.
    fs::create_dir(home.path().join("staging-left")).unwrap();
    for left in ["staging-left/staged.db", "backups/.partial-left"] {
        fs::copy(&file, home.path().join(left)).unwrap();
    }
    assert!(holding_the_secret(&home).len() >= 6, "{:?}", holding_the_secret(&home));
    home.script(&["purge", id]).failed();
    assert_eq!(client.status_of(id), "claimed");
    let mut searcher = home.stdio(repo.path(), &[]);
    repo.write("leak.txt", format!("password {SECRET}\n"));
    mentions(&searcher.ok("search_code", json!({"query": "password"})), SECRET);
    fs::remove_file(repo.path().join("leak.txt")).unwrap();
    let taken = || daily_backups(&home)[0].metadata().unwrap().modified().unwrap();
    let before = taken();

    has(&report(&home, &["purge", id]), json!({"purged": id, "sharing_content": [], "copies_not_purged": []}));
    assert_eq!(holding_the_secret(&home), [] as [PathBuf; 0]);
    assert_eq!(taken(), before);
    mentions(&searcher.ok("search_code", json!({"query": "three"})), "list.txt");
    assert_eq!(client.status_of(id), "withdrawn");
    mentions(&client.ok("get_audit_log", just(id)), "purged");
    for tool in ["get_proposal", "get_discussion", "get_review_timeline"] {
        client.ok(tool, just(id));
    }
    assert_eq!(client.ok("get_proposal", just(&bystander))["diff"], diff_of(1));
    home.script(&["doctor"]).ok();
    home.script(&["restore", daily_backups(&home)[0].to_str().unwrap(), "--yes"]).ok();
    client.status_of(id);
}

#[test]
fn a_purge_succeeds_beside_a_writer_and_erases_paths_and_what_others_saw() {
    let (home, repo) = (home(), repo());
    let mut client = home.stdio(repo.path(), &[]);
    let mut rules = home.command(&["policy", "set", "review.human_paths", "keys/**"]);
    rules.current_dir(repo.path());
    Run::on_terminal(rules).ok();
    let review = client.propose(json!({"diff": new_file(&format!("keys/{SECRET}"), "key")}));
    let goal = client.ok("open_goal", json!({"title": "Sell", "criteria": [SECRET]}))["id"].take();
    client.ok("record_evidence", json!({"title": "Seen", "goal_id": goal, "criteria": ["1"], "links": [review]}));
    mentions(&client.refused("record_evidence", json!({"title": "No", "goal_id": goal, "criteria": ["9"]})), SECRET);
    eventually("a backup is taken", || {
        home.stdio(repo.path(), &[]).ok("inbox", json!({}));
        daily_backups(&home).pop()
    });
    let is_done = AtomicBool::new(false);
    let purges = std::thread::scope(|threads| {
        threads.spawn(|| {
            let mut writer = home.stdio(repo.path(), &["--rate-limit", "0"]);
            while !is_done.load(Ordering::Relaxed) {
                writer.ok("submit_task", json!({"description": "x".repeat(20_000)}));
            }
        });
        let purges = [&review, text(&goal)].map(|id| home.human(&["purge", id]));
        is_done.store(true, Ordering::Relaxed);
        purges
    });
    purges.into_iter().for_each(|purge| drop(purge.ok()));
    assert_eq!(holding_the_secret(&home), [] as [PathBuf; 0]);
}

#[test]
fn a_purge_names_what_still_holds_the_secret() {
    let (home, _) = filled(30);
    let server = home.serve(&[]);
    let mut client = server.client();
    let [id, twin] = [(); 2].map(|()| client.propose(json!({"diff": new_file("key", SECRET)})));
    drop(server);
    edit_store(&home, "PRAGMA wal_checkpoint(TRUNCATE)");
    Damage::Page("sqlite_autoindex_items_1").inflict(&home);
    let damaged_copy = report(&home, &["repair"])["kept"].take();

    assert_eq!(report(&home, &["purge", &id])["sharing_content"], json!([twin]));
    assert_eq!(report(&home, &["purge", &twin])["copies_not_purged"], json!([damaged_copy]));
    assert_eq!(json!(holding_the_secret(&home)), json!([damaged_copy]));
}
