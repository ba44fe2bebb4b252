//! A user's component holds up only its own caller, whether it is running or being compiled.

use std::fs::{self, File};
use std::thread;

use crate::rules::{add_rule, component};
use crate::settings::report;
use crate::support::*;
use crate::tasks::Tasking;

/// Calls that name no record, with the command that the journal has for each.
fn writes() -> [(&'static str, Value, &'static str); 5] {
    [
        ("log_change", json!({"title": "Sorted"}), "write-entry"),
        ("next_id", json!({"prefix": "PRD"}), "reserve-id"),
        ("custom_command", json!({"name": "jot"}), "jot"),
        ("claim_review", json!({}), "claim-review"),
        ("claim_task", json!({}), "claim-task"),
    ]
}

/// The project `slow` has a policy of its own, and a review and a task to claim.
fn slow_project() -> Home {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client_with("project=slow");
    author.propose(json!({}));
    author.submit(json!({}));
    home.human(&["policy", "use", &component("faulty_policy"), "--project", "slow"]).ok();
    drop(server);
    home
}

/// A journal row has the time at which its decision began. So a row that is stored earlier, and has a
/// later time, was written while that decision was being made.
#[test]
fn another_process_writes_while_a_component_runs() {
    let home = slow_project();
    // Each spends its whole budget, and stops nothing.
    for name in ["one", "two", "three", "four", "five", "six"] {
        add_rule(&home, &["--project", "slow", "--monitor", "--name", name, "--with", "always=loop"]);
    }
    let servers = [(); 2].map(|()| home.serve(&["--rate-limit", "0"]));
    let (mut slow, mut other) = (servers[0].client_with("project=slow"), servers[1].client_with("project=other"));
    other.propose(json!({}));
    for (tool, arguments, command) in writes() {
        thread::scope(|scope| {
            let call = scope.spawn(|| slow.ok(tool, arguments));
            while !call.is_finished() {
                other.propose(json!({}));
                // SQLite's lock is not fair, so leave it free most of the time.
                thread::sleep(std::time::Duration::from_millis(10));
            }
        });
        let overtook = "SELECT count(*) FROM journal AS slow JOIN journal AS other
            WHERE slow.command = ?1 AND other.key < slow.key AND other.at > slow.at";
        let count: u32 = home.database().query_row(overtook, [command], |row| row.get(0)).unwrap();
        assert!(count > 0, "nothing was written while {tool} was judged");
    }
}

/// A process waits for its turn to compile a component, so taking that turn makes a compile last.
#[test]
fn another_process_writes_while_a_component_compiles() {
    let home = slow_project();
    add_rule(&home, &["--project", "slow"]);
    let hash = report(&home, &["show", "--project", "slow"])["rules"][0]["hash"].take();
    let mut cache = fs::read_dir(home.path().join("cache")).unwrap().map(|file| file.unwrap().path());
    let cached = cache.find(|path| path.to_str().unwrap().contains(text(&hash))).unwrap();
    let (code, bystander) = (fs::read(&cached).unwrap(), home.serve(&[]));
    let mut other = bystander.client_with("project=other");
    let stored = |command: &str| {
        let query = "SELECT EXISTS (SELECT 1 FROM journal WHERE command = ?1)";
        home.database().query_row(query, [command], |row| row.get::<_, bool>(0)).unwrap()
    };
    for (tool, arguments, command) in writes() {
        let turn = File::create(home.path().join(format!("locks/compile-{}", &text(&hash)[..16]))).unwrap();
        turn.lock().unwrap();
        fs::remove_file(&cached).unwrap();
        let cold = home.serve(&[]);
        let (mut slow, mut neighbour) = (cold.client_with("project=slow"), cold.client_with("project=other"));
        // Its first write waits for the start of the server, which would hide a wait for the rule.
        neighbour.propose(json!({}));
        slow.begin(tool, arguments).unwrap();
        for _ in 0..3 {
            let_it_park();
            other.propose(json!({}));
            neighbour.propose(json!({}));
        }
        assert!(!stored(command), "{tool} did not wait for the rule");
        fs::write(&cached, &code).unwrap();
        turn.unlock().unwrap();
        slow.reply();
        assert!(stored(command), "{tool}");
    }
}
