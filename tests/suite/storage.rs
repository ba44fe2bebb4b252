//! The store on a bad day: damage, no space, no permission, and crowds at the start.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use rustix::process::{Flock, FlockType, fcntl_getlk};

use crate::support::*;

pub fn diff_of(number: usize) -> String {
    // Random words, so that compression leaves a few diffs to a page.
    let mut random = fastrand::Rng::with_seed(number as u64);
    new_file("notes.txt", &String::from_iter((0..40).map(|_| format!("Note {number} ☂ {:x}\n", random.u64(..)))))
}

/// A home with this many reviews, checkpointed, and their ids. No process has it open.
pub fn filled(count: usize) -> (Home, Vec<String>) {
    let home = home();
    let mut server = home.serve(&[]);
    let mut client = server.client();
    let ids = (0..count).map(|number| client.propose(json!({"diff": diff_of(number)}))).collect();
    server.terminate();
    drop(server);
    edit_store(&home, "PRAGMA wal_checkpoint(TRUNCATE)");
    (home, ids)
}

pub fn edit_store(home: &Home, sql: &str) {
    rusqlite::Connection::open(home.file()).unwrap().execute_batch(sql).unwrap();
}

pub fn total(client: &mut Client) -> Value {
    client.ok("get_review_stats", json!({}))["total_reviews"].take()
}

/// The store's state, once its check has ended.
pub fn verdict(client: &mut Client) -> Value {
    let state = || Some(client.ok("status", json!({}))["store"]["state"].take()).filter(|state| state != "unchecked");
    eventually("the check ends", state)
}

pub fn age(path: &std::path::Path, hours: u64) {
    File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
}

fn proposal() -> Value {
    json!({"intent": "Tidy"})
}

#[test]
fn a_damaged_store_refuses_with_its_file_and_the_way_back_and_is_left_alone() {
    for damage in Damage::EVERY_KIND {
        let (home, _) = filled(30);
        damage.inflict(&home);
        let damaged = fs::read(home.file()).unwrap();
        let mut server = home.serve(&[]);
        for (revision, code) in [(SESSION_REVISION, -32002), (LATEST_REVISION, -31002)] {
            for client in [Client::http(&server.url()), Client::stdio(home.command(&["stdio"]))] {
                let mut client = client.revision(revision).initialized();
                for (tool, arguments) in
                    [("create_review", proposal()), ("list_reviews", json!({})), ("inbox", json!({}))]
                {
                    let error = client.error(tool, arguments);
                    assert_eq!(error["code"], code, "{damage:?}: {error}");
                    has(&error["data"], json!({"kind": "store_corrupt", "store": home.file()}));
                    assert!(error["data"]["errors"][0].is_string() && error["data"]["error_count"] != 0, "{error}");
                    mentions(&error["message"], "docket restore");
                }
                assert!(client.tools().contains(&"reconnect".into()));
                assert_eq!(verdict(&mut client), "corrupt", "{damage:?}");
                assert_eq!(client.ok("reconnect", json!({}))["store"]["state"], "corrupt", "{damage:?}");
            }
        }
        let health = server.get("/health");
        assert!(health.status == 503 && health.body.contains(r#""state":"corrupt""#), "{damage:?}: {health:?}");
        for args in [&["doctor"][..], &["review", "list"], &["export"], &["backup", &home.beside("backup.db")]] {
            assert!(home.script(args).failed().contains(home.file().to_str().unwrap()), "{damage:?}: {args:?}");
        }
        server.terminate();
        assert!(fs::read(home.file()).unwrap() == damaged, "{damage:?}: the file was changed");
    }
}

#[test]
fn a_damaged_store_is_not_listed_as_empty_before_any_check() {
    for damage in Damage::EVERY_KIND.into_iter().chain([Damage::Page("lanes")]) {
        let (home, _) = filled(30);
        damage.inflict(&home);
        let listed = home.script(&["review", "list", "--all"]);
        assert!(!listed.success && listed.stderr.contains("is damaged"), "{damage:?}: {listed:?}");
    }
}

#[test]
fn another_programs_database_is_not_taken_for_a_store() {
    for version in [0, 1, 7] {
        let home = home();
        edit_store(&home, &format!("CREATE TABLE recipes (name); PRAGMA user_version = {version}"));
        let theirs = fs::read(home.file()).unwrap();
        assert_eq!(home.serve(&[]).client().error("create_review", proposal())["code"], -32002, "{version}");
        assert!(fs::read(home.file()).unwrap() == theirs, "{version}: the file was changed");
    }
}

#[test]
fn damage_that_a_read_meets_stops_every_writer_until_a_check_passes() {
    let (home, ids) = filled(30);
    let sound = fs::read(home.file()).unwrap();
    let servers = [home.serve(&[]), home.serve(&[])];
    let [mut finder, mut other] = [servers[0].client(), servers[1].client()];
    assert_eq!([verdict(&mut finder), verdict(&mut other)], ["ok", "ok"]);
    Damage::Page("blobs").inflict(&home);
    let failed = ids.iter().find(|id| finder.try_call("get_proposal", just(id)).is_err()).expect("a damaged diff");
    assert_eq!(other.error("create_review", proposal())["code"], -32002);
    assert_eq!(servers[0].get("/health").status, 503);

    fs::write(home.file(), sound).unwrap();
    assert_eq!(finder.error("create_review", proposal())["code"], -32002);
    assert_eq!(finder.ok("reconnect", json!({}))["store"]["state"], "ok");
    finder.ok("get_proposal", just(failed));
    other.propose(json!({}));
    assert_eq!((total(&mut finder), servers[1].get("/health").status), (json!(31), 200));
}

#[test]
fn only_writes_wait_for_the_check() {
    let (home, ids) = filled(1);
    let slow_check = File::open(home.path().join("locks/check")).unwrap();
    slow_check.lock().unwrap();
    let server = home.serve(&[]);
    let (mut writer, mut reader) = (server.client(), server.client());
    writer.begin("withdraw_review", just(&ids[0])).unwrap();
    let_it_park();
    assert_eq!(reader.status_of(&ids[0]), "pending");
    assert_eq!(reader.ok("status", json!({}))["store"]["state"], "unchecked");
    assert!(server.get("/health").body.contains(r#""state":"unchecked""#));
    slow_check.unlock().unwrap();
    assert_eq!(writer.reply()["status"], "withdrawn");
}

#[test]
fn a_large_store_is_scanned_again_only_when_its_check_is_old_or_on_request() {
    let (home, _) = filled(1);
    let checked = home.path().join("checked");
    let scans = |hours_since_check, tool, arguments| {
        age(&checked, hours_since_check);
        home.serve(&[]).client().ok(tool, arguments);
        fs::metadata(&checked).unwrap().modified().unwrap() > SystemTime::now() - Duration::from_mins(30)
    };
    assert!(scans(1, "create_review", proposal()), "a small store is always scanned");
    edit_store(&home, "INSERT INTO components VALUES ('ballast', zeroblob(33 << 20)); PRAGMA wal_checkpoint(TRUNCATE)");
    assert!(!scans(5, "create_review", proposal()));
    assert!(scans(7, "create_review", proposal()));
    assert!(scans(1, "reconnect", json!({})));
}

#[test]
fn a_store_of_a_newer_format_is_read_but_not_written() {
    let (home, ids) = filled(1);
    let running = home.serve(&[]);
    running.client().propose(json!({}));
    edit_store(&home, "PRAGMA user_version = 999");
    let before = records(&home);
    for server in [running, home.serve(&[])] {
        let refusal = server.client().refused("create_review", proposal());
        assert_eq!(refusal["code"], "store_too_new");
        mentions(&refusal["error"], "999");
        assert_eq!(server.client().status_of(&ids[0]), "pending");
    }
    for command in ["doctor", "repair"] {
        assert!(home.script(&[command]).failed().contains("Upgrade"), "{command}");
    }
    assert_eq!(records(&home), before);

    edit_store(&home, "UPDATE items SET body = x'ff'");
    let server = home.serve(&[]);
    assert_eq!(server.client().code("get_review_status", just(&ids[0])), "store_too_new");
    assert_eq!(server.get("/health").status, 200);
}

#[test]
fn processes_that_start_together_set_up_one_store() {
    for _ in 0..3 {
        let (home, repo) = (home(), repo());
        let start = |_| Client::stdio(home.command(&["stdio", "--project", repo.dir()])).revision(LATEST_REVISION);
        let mut clients: Vec<_> = (0..12).map(start).collect();
        for client in &mut clients {
            client.begin("create_review", proposal()).unwrap();
        }
        clients.iter_mut().for_each(|client| assert_eq!(client.reply()["status"], "pending"));
        assert_eq!(total(&mut clients[0]), 12);
        home.script(&["doctor"]).ok();
    }
}

#[test]
fn a_kill_while_the_store_is_set_up_leaves_one_that_works() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..12 {
        let home = home();
        let mut first = Process::spawn(home.command(&["stdio"]));
        let deadline = SystemTime::now() + PATIENCE;
        while !home.file().exists() && SystemTime::now() < deadline {
            std::thread::yield_now();
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..6000)));
        first.kill();
        home.serve(&[]).client().propose(json!({}));
        home.script(&["doctor"]).ok();
    }
}

#[test]
fn a_store_deleted_under_a_server_takes_no_write_with_it() {
    let home = home();
    let mut server = home.serve(&[]);
    let mut client = server.client();
    client.propose(json!({}));
    fs::remove_file(home.file()).unwrap();
    let id = client.propose(json!({}));
    server.restart();
    assert_eq!(server.client().status_of(&id), "pending");
    home.script(&["doctor"]).ok();
}

#[test]
fn a_server_keeps_its_locks_when_the_store_lies_in_the_worktree() {
    let repo = repo();
    let home = Home::inside(repo.path());
    let mut client = home.stdio(repo.path(), &[]);
    client.propose(json!({}));
    let path = home.file().strip_prefix(repo.path()).unwrap().display().to_string();
    let diff = format!("--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-a\n+b\n");
    let sources = [
        json!({"diff": diff}),
        json!({"diff": diff, "skip_diff_validation": true}),
        json!({"from_git": "worktree", "paths": [path]}),
    ];
    for mut arguments in sources {
        arguments["intent"] = "Edit the store".into();
        let outcome = client.call("create_review", arguments.clone());
        let lock = fcntl_getlk(File::open(home.file()).unwrap(), &Flock::from(FlockType::WriteLock)).unwrap();
        assert!(lock.is_some(), "no lock is left after {arguments}: {outcome:?}");
    }
}

#[test]
fn the_linked_sqlite_keeps_writes_when_the_wal_resets() {
    let report: Value = serde_json::from_str(&home().script(&["doctor", "--json"]).ok()).unwrap();
    let version: Vec<u32> = text(&report["sqlite"]).split('.').map(|part| part.parse().unwrap()).collect();
    assert!(version >= vec![3, 51, 3], "{version:?}");
}

#[test]
fn everything_that_holds_work_is_for_its_owner_alone_under_any_umask() {
    let home = home();
    let careless = |args: &[&str]| home.command_under(&["sh", "-c", r#"umask 0; exec "$@""#, "sh"], args);
    let mut client = Client::stdio(careless(&["stdio"])).initialized();
    client.propose(json!({}));
    let (backup, export) = (home.beside("backup.db"), home.beside("export.jsonl"));
    for args in [&["backup", &backup][..], &["export", &export], &["restore", &backup, "--yes"], &["repair"]] {
        Run::of(&mut careless(args)).ok();
    }
    // Their directories shield these.
    let shielded = [home.path().join("locks"), home.path().join("cache")];
    let entries = home
        .entries()
        .into_iter()
        .filter(|path| path.is_dir() || !shielded.iter().any(|directory| path.starts_with(directory)));
    for path in entries.chain([backup.into(), export.into()]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_disk_that_takes_no_more_refuses_writes_until_it_does() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let (home, mut ids) = filled(3);
    // A limit on file size needs no privilege. With its signal ignored, writes past it fail.
    let command = home.command_under(&["sh", "-c", r#"trap "" XFSZ; exec "$@""#, "sh"], &["stdio"]);
    let mut client = Client::stdio(command).initialized();
    let (pid, roomy) = (Pid::from_raw(client.process().id() as i32), getrlimit(Resource::Fsize));
    prlimit(pid, Resource::Fsize, Rlimit { current: Some(400_000), ..roomy }).unwrap();
    let refusal = loop {
        match client.call("create_review", json!({"intent": "Tidy", "diff": diff_of(ids.len())})) {
            Ok(reply) => ids.push(text(&reply["review_id"]).into()),
            Err(refusal) => break refusal,
        }
        assert!(ids.len() < 1000, "the limit is never met");
    };
    mentions(&refusal["error"], home.file().to_str().unwrap());
    mentions(&refusal["hint"], "space");
    assert_eq!((total(&mut client), verdict(&mut client)), (json!(ids.len()), json!("ok")));

    prlimit(pid, Resource::Fsize, roomy).unwrap();
    ids.push(client.propose(json!({"diff": diff_of(ids.len())})));
    client.process().kill();
    let server = home.serve(&[]);
    for (number, id) in ids.iter().enumerate() {
        assert_eq!(server.client().ok("get_proposal", just(id))["diff"], diff_of(number));
    }
    assert_eq!(total(&mut server.client()), ids.len());
    home.script(&["doctor"]).ok();
}

#[test]
fn a_read_only_home_refuses_writes_until_it_is_writable() {
    // Root ignores permissions for as long as it has its capabilities.
    let is_root = rustix::process::geteuid().is_root();
    let wrapper: &[&str] = if is_root { &["setpriv", "--bounding-set=-all", "--inh-caps=-all"] } else { &[] };
    let set_writable = |home: &Home, writable| {
        for path in home.entries() {
            let mode = if path.is_dir() { 0o500 } else { 0o400 } | if writable { 0o200 } else { 0 };
            fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        }
    };
    let (crashed, _) = filled(1);
    crashed.serve(&[]).client().propose(json!({}));
    for (home, count) in [(home(), 0), (filled(1).0, 1), (crashed, 2)] {
        set_writable(&home, false);
        let start = |args| Client::stdio(home.command_under(wrapper, args)).initialized();
        let mut clients = [start(&["stdio"]), start(&["stdio", "--agent", "ash"])];
        let outcomes = clients.each_mut().map(|client| client.call("create_review", proposal()));
        let status = clients[1].call("status", json!({}));
        set_writable(&home, true);
        assert_ne!(status.unwrap()["store"]["state"], "corrupt");
        for (client, outcome) in clients.iter_mut().zip(outcomes) {
            let refusal = outcome.unwrap_err();
            assert_eq!(refusal["code"], "read_only", "{count}: {refusal}");
            mentions(&refusal["error"], home.path().to_str().unwrap());
            client.propose(json!({}));
        }
        assert_eq!(total(&mut clients[0]), count + 2);
        home.script(&["doctor"]).ok();
    }
}
