use std::path::Path;
use std::time::Duration;
use std::{env, thread};

use docket_tests::{Client, Run};
use serde_json::{Value, json};

use super::Scenario;
use crate::measure::{latencies, scaled, time};
use crate::report::Amount::{Count, Time};
use crate::report::Figure;
use crate::target::{Sandbox, Target};

pub const SCENARIO: Scenario =
    Scenario { name: "checks", about: "from a revision to the result of a confined check that does nothing", run };

fn human(sandbox: &Sandbox, args: &[&str]) -> String {
    let mut command = sandbox.home.command(&[&["--project", sandbox.repo.dir()], args].concat());
    // The sandbox's own home has no toolchain.
    let usual = env::home_dir().map(|home| home.join(".rustup").into_os_string());
    command
        .envs(env::var_os("RUSTUP_HOME").or(usual).filter(|it| Path::new(it).is_dir()).map(|it| ("RUSTUP_HOME", it)));
    command.envs(env::var_os("RUSTUP_TOOLCHAIN").map(|it| ("RUSTUP_TOOLCHAIN", it)));
    Run::on_terminal(command).ok()
}

/// From the reply that accepts the revision.
fn time_to_result(author: &mut Client) -> Duration {
    let created = author.ok("create_review", json!({"intent": "Reprice", "from_git": "worktree"}));
    let review = json!({"review_id": created["review_id"]});
    let took = time(|| {
        loop {
            let status = author.ok("get_review_status", review.clone());
            if status["checks"][0]["status"] != "pending" {
                break assert_eq!(status["checks"][0]["status"], "passed", "{status}");
            }
            thread::sleep(Duration::from_millis(2));
        }
    });
    author.ok("withdraw_review", json!({"review_id": created["review_id"], "reason": "Timed"}));
    took
}

/// The first result, and the median of later ones.
fn with_files(target: &Target, files: usize, budget: Duration) -> [Duration; 2] {
    let sandbox = Sandbox::new();
    for number in 0..files {
        sandbox.repo.write(&format!("src/{}/{number}.txt", number / 100), format!("{number}\n").repeat(40));
    }
    sandbox.repo.git(&["config", "gc.auto", "0"]);
    sandbox.repo.commit("Files");
    human(&sandbox, &["check", "set", "nothing", "--", "true"]);
    let service = target.start(&sandbox);
    let (mut author, mut price) = (service.client_with("project", sandbox.repo.dir()).unwrap(), 0);
    let mut revise = || {
        price += 1;
        sandbox.repo.write("prices.txt", format!("apple {price}\n"));
        time_to_result(&mut author)
    };
    let first = revise();
    // git reads again whatever was written in the same second as its index.
    thread::sleep(Duration::from_secs(1));
    revise();
    let [warm] = latencies(budget, || [revise()]);
    [first, warm.median()]
}

/// How many of two crates the second check compiles, after a change to the one that uses the other.
fn crates_rebuilt() -> usize {
    let sandbox = Sandbox::new();
    let manifest = |name: &str| format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
    let repo = &sandbox.repo;
    repo.write(".gitignore", "target/\nCargo.lock\n");
    repo.write("Cargo.toml", "[workspace]\nmembers = [\"prices\", \"till\"]\nresolver = \"2\"\n");
    repo.write("prices/Cargo.toml", manifest("prices"));
    repo.write("prices/src/lib.rs", "pub const APPLE: u32 = 1;\n");
    repo.write("till/Cargo.toml", manifest("till") + "[dependencies]\nprices = { path = \"../prices\" }\n");
    repo.write("till/src/lib.rs", "");
    repo.commit("Crates");
    human(&sandbox, &["check", "set", "build", "--", "cargo", "build"]);
    let [first, second] = [2, 3].map(|apples| {
        repo.write("till/src/lib.rs", format!("pub const TOTAL: u32 = {apples} * prices::APPLE;\n"));
        human(&sandbox, &["check", "run"]);
        let shown: Value = serde_json::from_str(&human(&sandbox, &["--json", "check", "log", "build"])).unwrap();
        shown["log"].as_str().unwrap().to_owned()
    });
    assert!(first.contains("Compiling prices") && second.contains("Compiling till"), "{first}{second}");
    second.matches("Compiling ").count()
}

fn run(target: &Target, budget: Duration) -> Vec<Figure> {
    if !matches!(target, Target::Http) {
        return Vec::new();
    }
    let [small, large] = [1000, scaled(50_000)].map(|files| with_files(target, files, budget));
    vec![
        Figure("1,000 files, first", Time(small[0])),
        Figure("1,000 files, warm", Time(small[1])),
        Figure("50,000 files, first", Time(large[0])),
        Figure("50,000 files, warm", Time(large[1])),
        Figure("of two crates, rebuilt by the second check", Count(crates_rebuilt())),
    ]
}
