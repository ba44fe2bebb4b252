//! A home that takes no writes, what is cleared from one that does, and a clock that was set back.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use crate::support::*;

const DAY: Duration = Duration::from_secs(24 * 3600);

fn set_writable(home: &Home, writable: bool) {
    for path in home.entries() {
        let mode = if path.is_dir() { 0o500 } else { 0o400 } | if writable { 0o200 } else { 0 };
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }
}

/// A command that heeds permissions, which root does only without its capabilities.
fn unprivileged(home: &Home, repo: &Repo, args: &[&str]) -> Command {
    let is_root = rustix::process::geteuid().is_root();
    let wrapper: &[&str] = if is_root { &["setpriv", "--bounding-set=-all", "--inh-caps=-all"] } else { &[] };
    let mut command = home.command_under(wrapper, args);
    command.current_dir(repo.path());
    command
}

/// A command for which no file can grow.
fn without_space(home: &Home, repo: &Repo, args: &[&str]) -> Command {
    let mut command = home.command_under(&["sh", "-c", r#"trap "" XFSZ; ulimit -f 0; exec "$@""#, "sh"], args);
    command.current_dir(repo.path());
    command
}

fn run(mut command: Command) -> Run {
    Run::of(command.stdin(Stdio::null()))
}

fn total(client: &mut Client) -> usize {
    client.ok("list_reviews", json!({}))["reviews"].as_array().unwrap().len()
}

fn close(mut client: Client) {
    client.process().close_stdin();
    client.process().wait();
}

fn date(path: &Path, time: SystemTime) {
    File::open(path).unwrap().set_modified(time).unwrap();
}

fn leave(home: &Home, name: &str, time: SystemTime) -> PathBuf {
    let path = home.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, "left").unwrap();
    date(&path, time);
    path
}

fn alter(home: &Home, sql: &str) {
    rusqlite::Connection::open(home.file()).unwrap().execute_batch(sql).unwrap();
}

fn count(home: &Home, rows: &str) -> i64 {
    home.database().query_one(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap()
}

fn await_tidying(home: &Home) {
    eventually("the home is tidied", || home.path().join("tidied").exists().then_some(()));
}

/// Starts a window once tidying is due, and waits for it to end.
fn tidy(home: &Home, repo: &Repo) {
    await_tidying(home);
    fs::remove_file(home.path().join("tidied")).unwrap();
    let _window = home.stdio(repo.path(), &["--agent", "passer-by"]);
    await_tidying(home);
}

#[test]
fn the_gate_and_reads_work_in_a_read_only_home_whatever_files_it_has() {
    for state in ["open", "closed", "killed", "killed, without -shm", "closed, without a cache"] {
        let (home, repo) = (home(), repo());
        let (mut author, mut reviewer) = (home.stdio(repo.path(), &[]), home.stdio(repo.path(), &[]));
        await_tidying(&home);
        repo.write("list.txt", "approved\n");
        repo.git(&["add", "-A"]);
        let id = author.propose(json!({"from_git": "staged"}));
        reviewer.decide(&id, "approved");
        if state.starts_with("closed") {
            [author, reviewer].into_iter().for_each(close);
            home.script(&["doctor"]).ok();
            assert!(!home.path().join("docket.db-wal").exists());
        } else if state.starts_with("killed") {
            [author, reviewer].iter_mut().for_each(|client| client.process().kill());
        }
        if state.ends_with("-shm") {
            fs::remove_file(home.path().join("docket.db-shm")).unwrap();
        } else if state.ends_with("cache") {
            fs::remove_dir_all(home.path().join("cache")).unwrap();
        }
        set_writable(&home, false);

        let command = |args: &[&str]| run(unprivileged(&home, &repo, args));
        command(&["gate"]).ok();
        assert!(command(&["review", "show", &id]).ok().contains("approved"), "{state}");
        Run::on_terminal(unprivileged(&home, &repo, &["runner", "show"])).ok();
        command(&["export"]).ok();
        command(&["backup", &home.beside("copy.db")]).ok();
        let status = command(&["status"]);
        assert!(status.stdout.contains("read_only") && status.stdout.contains("Project"), "{state}: {}", status.stdout);
        assert!(status.failed().contains(home.path().to_str().unwrap()), "{state}");
        let mut reader = Client::stdio(unprivileged(&home, &repo, &["stdio"])).initialized();
        assert_eq!(reader.status_of(&id), "approved", "{state}");
        repo.write("list.txt", "not approved\n");
        repo.git(&["add", "-A"]);
        assert!(command(&["gate"]).failed().contains("list.txt"), "{state}");

        set_writable(&home, true);
        home.script(&["restore", &home.beside("copy.db"), "--yes"]).ok();
        assert_eq!(reader.status_of(&id), "approved", "{state}");
    }
}

#[test]
fn a_reader_with_no_space_sees_each_write_of_processes_that_come_and_go() {
    let (home, repo) = (home(), repo());
    home.script(&["status"]).ok();
    let mut reader = Client::stdio(without_space(&home, &repo, &["stdio"])).initialized();
    for written in 1..=6 {
        let mut writer = home.stdio(repo.path(), &[]);
        writer.propose(json!({}));
        match written % 3 {
            0 => writer.process().kill(),
            1 => close(writer),
            _ => assert_eq!(total(&mut reader), written),
        }
        assert_eq!(total(&mut reader), written);
    }
}

#[test]
fn a_store_that_cannot_be_migrated_is_read_as_if_it_were_and_migrated_by_the_first_write() {
    let (home, repo) = (home(), repo());
    fs::copy(workspace().join("tests/fixtures/format-1/docket.db"), home.file()).unwrap();
    let before = fs::read(home.file()).unwrap();
    set_writable(&home, false);
    let list = ["review", "list", "--all", "--json"];
    let unwritable = run(unprivileged(&home, &repo, &list)).ok();
    let mut client = Client::stdio(unprivileged(&home, &repo, &["stdio", "--agent", "ash"])).initialized();
    assert_eq!(client.code("create_review", json!({"intent": "Tidy"})), "read_only");
    assert_eq!(total(&mut client), 0);
    set_writable(&home, true);
    assert!(fs::read(home.file()).unwrap() == before);
    assert!(unwritable.contains("approved"), "{unwritable}");
    assert_eq!(run(without_space(&home, &repo, &list)).ok(), unwritable);

    client.propose(json!({}));
    assert_eq!(total(&mut client), 1);
    home.script(&["doctor"]).ok();
}

#[test]
fn status_fails_where_no_store_can_be_made() {
    let (home, repo) = (home(), repo());
    set_writable(&home, false);
    let status = run(unprivileged(&home, &repo, &["status"]));
    set_writable(&home, true);
    assert!(status.failed().contains(home.path().to_str().unwrap()));
}

#[test]
fn leftover_files_are_removed_but_not_those_in_use_nor_the_users() {
    let (home, repo) = (home(), repo());
    let _window = home.stdio(repo.path(), &[]);
    await_tidying(&home);
    let (long_ago, now) = (SystemTime::now() - 40 * DAY, SystemTime::now());
    let old = [
        ".tmpAAAAAA",
        "cache/old.cwasm",
        "reminders/old",
        "logs/worker-1.log",
        "logs/worker-1.log.1",
        "locks/compile-1",
        "locks/search-1",
        "locks/servers/127.0.0.1_1",
    ];
    let mut spent = old.map(|name| leave(&home, name, long_ago)).to_vec();
    spent.extend(
        ["backups/.partial-a", "replaced/.partial-a", "staging-a/staged.db"].map(|name| leave(&home, name, now)),
    );
    let mut kept = ["locks/search-held", "replaced/docket-1.db", "worktrees/worker-1/a"]
        .map(|name| leave(&home, name, long_ago))
        .to_vec();
    kept.extend([".tmpBBBBBB", "cache/new.cwasm", "reminders/new"].map(|name| leave(&home, name, now)));
    let held = File::open(&kept[0]).unwrap();
    held.lock().unwrap();
    tidy(&home, &repo);
    assert_eq!(spent.iter().find(|path| path.exists()), None);
    assert_eq!(kept.iter().find(|path| !path.exists()), None);
}

#[test]
fn an_import_under_way_keeps_its_copy_until_it_is_killed() {
    let (home, repo) = (home(), repo());
    let _window = home.stdio(repo.path(), &[]);
    let export = home.script(&["export"]).ok();
    let mut import = Process::spawn(home.command(&["import", "-"]));
    import.write_line(export.lines().next().unwrap()).unwrap();
    let staged = eventually("it is staged", || home.entries().into_iter().find(|path| path.ends_with("staged.db")));
    tidy(&home, &repo);
    assert!(staged.exists());
    import.kill();
    tidy(&home, &repo);
    assert!(!staged.parent().unwrap().exists());
}

#[test]
fn an_old_seat_goes_unless_it_is_taken_or_has_open_work() {
    let (home, trees) = (home(), [repo(), repo(), repo()]);
    let [mut idle, mut author, mut living] = trees.each_ref().map(|tree| home.stdio(tree.path(), &[]));
    await_tidying(&home);
    author.propose(json!({}));
    let key = |client: &mut Client| text(&client.ok("status", json!({}))["you"]["id"])[5..17].to_owned();
    let keys = [&mut idle, &mut author, &mut living].map(key);
    [idle, author].into_iter().for_each(close);
    let files_of = |key: &String| {
        home.entries().into_iter().filter(|path| path.to_str().unwrap().contains(key)).collect::<Vec<_>>()
    };
    keys.iter().flat_map(files_of).for_each(|path| date(&path, SystemTime::now() - 40 * DAY));
    tidy(&home, &trees[0]);
    assert_eq!(keys.each_ref().map(|key| files_of(key).len()), [0, 3, 3]);
}

#[test]
fn an_old_conversation_goes_unless_it_or_its_subagent_has_open_work() {
    let (home, repo) = (home(), repo());
    let mut shared = home.stdio(repo.path(), &[]);
    await_tidying(&home);
    shared.telling(json!({"threadId": "idle"})).ok("status", json!({}));
    let subagent = json!({"threadId": "subagent", "sessionId": "parent"});
    let id = shared.telling(subagent).propose(json!({}));
    close(shared);
    let notes = || fs::read_dir(home.path().join("conversations")).unwrap().map(|note| note.unwrap().path());
    notes().for_each(|path| date(&path, SystemTime::now() - 40 * DAY));
    let unclaimed = leave(&home, "calls/denied", SystemTime::now() - 2 * DAY);
    tidy(&home, &repo);
    assert_eq!((notes().count(), unclaimed.exists()), (1, false));
    let mut resumed = home.stdio(repo.path(), &[]);
    assert_eq!(resumed.telling(json!({"threadId": "parent"})).code("claim_review", just(&id)), "self_review");
}

#[test]
fn old_agents_and_closed_records_keys_go_from_the_store() {
    let (home, repo) = (home(), repo());
    let mut client = home.stdio(repo.path(), &[]);
    let [open, closed] = ["a", "b"].map(|key| client.propose(json!({"idempotency_key": key})));
    home.stdio(repo.path(), &[]).decide(&closed, "approved");
    client.ok("close_review", just(&closed));
    let sql = format!(
        "UPDATE items SET updated_at = 1;
         INSERT INTO seen SELECT items.key, value, 1 FROM items, json_each('[\"session:gone\", \"agent:ash\"]');
         WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 60)
         INSERT INTO agents (name, project, role, stage, token, started_at, ended_at, worktree)
         SELECT 'worker-' || i, 1, 'worker', 'terminated', i, i, i, iif(i = 1, '{}', NULL) FROM n;
         INSERT INTO tokens SELECT token, name, role, NULL, 1, 2 FROM agents",
        repo.dir()
    );
    alter(&home, &sql);
    let logs = [1, 2, 60].map(|number| leave(&home, &format!("logs/worker-{number}.log"), SystemTime::now() - DAY));
    tidy(&home, &repo);
    let rows = ["agents", "tokens", "receipts", "seen WHERE who = 'session:gone'", "seen WHERE who = 'agent:ash'"];
    assert_eq!(rows.map(|rows| count(&home, rows)), [51, 51, 1, 0, 1]);
    assert_eq!(logs.map(|log| log.exists()), [true, false, true]);
    assert_eq!(client.propose(json!({"idempotency_key": "a"})), open);
}

#[test]
fn doctor_says_what_takes_the_space() {
    let (home, repo) = (home(), repo());
    home.stdio(repo.path(), &[]).propose(json!({}));
    File::create(leave(&home, "replaced/old.db", SystemTime::now())).unwrap().set_len(1 << 30).unwrap();
    let report: Value = home.script(&["doctor", "--json"]).ok().parse().unwrap();
    assert_eq!(report["space"]["home"][0], json!({"name": "replaced", "bytes": 1 << 30}));
    mentions(&column(&report["space"]["tables"], "name"), "journal");
    assert!(home.script(&["doctor"]).ok().contains("replaced 1.00 GiB"));
}

#[test]
fn times_in_the_future_stall_neither_the_backup_nor_the_check() {
    let (home, repo) = (home(), repo());
    let mut client = home.stdio(repo.path(), &[]);
    await_tidying(&home);
    client.propose(json!({}));
    close(client);
    let ahead = |days| SystemTime::now() + days * DAY;
    let earlier = [1, 2, 3].map(|days| leave(&home, &format!("backups/daily-{days}.db"), ahead(days)));
    let checked = leave(&home, "checked", ahead(1));
    let _window = home.stdio(repo.path(), &[]);
    let is_past = |path: &PathBuf| fs::metadata(path).unwrap().modified().unwrap() <= SystemTime::now();
    eventually("all are in the past", || [&earlier[1], &earlier[2], &checked].into_iter().all(is_past).then_some(()));
    let report: Value = home.script(&["doctor", "--json"]).ok().parse().unwrap();
    let files = column(&report["backups"], "file");
    assert_eq!(files.as_array().unwrap()[1..], [json!(earlier[2]), json!(earlier[1])]);
    home.script(&["restore", text(&files[0]), "--yes"]).ok();
}

#[test]
fn a_back_off_from_before_the_clock_was_set_back_is_over() {
    let (home, repo) = (home(), repo());
    home.human(&["--project", repo.dir(), "runner", "set", "reviewer", "--", "sleep", "1"]).ok();
    alter(&home, "UPDATE runners SET failures = 1, retry_at = (unixepoch() + 86400) * 1000");
    home.stdio(repo.path(), &[]).propose(json!({}));
    let _server = home.serve(&[]);
    eventually("an agent starts", || (count(&home, "agents") > 0).then_some(()));
}
