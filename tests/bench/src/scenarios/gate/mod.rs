mod hooks;
mod large_store;
mod pushes;
mod refusals;

use std::fs::{self, File};
use std::time::Duration;

use docket_tests::Run;

use super::Scenario;
use crate::measure::{Latencies, latencies, time};
use crate::report::Figure;
use crate::target::{Sandbox, Target};

pub const SCENARIO: Scenario = Scenario {
    name: "gate",
    about: "`docket gate` as a whole process: 20 files among 100,000 reviews, long pushes, refusals, idle hooks (HTTP)",
    run,
};

fn run(target: &Target, budget: Duration) -> Vec<Figure> {
    if !matches!(target, Target::Http) {
        return Vec::new();
    }
    let budget = budget.min(Duration::from_secs(10)) / 3;
    [large_store::run, refusals::run, pushes::run, hooks::run].iter().flat_map(|part| part(budget)).collect()
}

/// Times `docket gate ARGS`, which must print `printed`.
fn time_gate(sandbox: &Sandbox, args: &[&str], input: &str, printed: &str) -> Duration {
    let Sandbox { home, repo } = sandbox;
    fs::write(home.beside("input"), input).unwrap();
    let mut command = home.command(&[&["gate"], args].concat());
    command.current_dir(repo.path()).stdin(File::open(home.beside("input")).unwrap());
    time(|| {
        let run = Run::of(&mut command);
        assert!(run.stdout.contains(printed) || run.stderr.contains(printed), "{run:?}");
    })
}

fn time_staged(sandbox: &Sandbox, budget: Duration, printed: &str) -> Latencies {
    let [times] = latencies(budget, || [time_gate(sandbox, &[], "", printed)]);
    times
}

/// What the `pre-push` hook takes to pass the last commits of `HEAD` into `main`.
fn push_timer(sandbox: &Sandbox, commits: usize) -> impl Fn() -> Duration {
    let [new, old] = [0, commits].map(|back| sandbox.repo.git(&["rev-parse", &format!("HEAD~{back}")]));
    let pushed = format!("HEAD {} refs/heads/main {old}", new.trim());
    move || time_gate(sandbox, &["--pre-push", "origin", "--json"], &pushed, &format!(r#""commits": {commits}"#))
}
