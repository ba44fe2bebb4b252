use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use docket_tests::{Run, workspace};
use serde_json::{Value, json};

use super::Scenario;
use crate::measure::{CLIENTS, Latencies, latencies, time};
use crate::report::Amount::{PerSecond, Time};
use crate::report::Figure;
use crate::review::{Pair, WRITES_PER_LIFECYCLE, new_file_diff, proposal};
use crate::target::{Sandbox, Target};

pub const DECISION: Scenario = Scenario {
    name: "decision",
    about: "the built-in policy in a fresh instance, timed inside host/engine/examples/decision.rs (first column)",
    run: decision,
};

pub const DRY_RUN: Scenario = Scenario {
    name: "dry-run",
    about: "`docket policy diff` as a whole process, over 40,000 decisions (HTTP)",
    run: dry_run,
};

pub const FAULTS: Scenario = Scenario {
    name: "faults",
    about: "the slowest refusal of a call on which a policy or a rule misbehaves (HTTP)",
    run: faults,
};

const REVIEWS: usize = 10_000;

/// The fixtures' name for each fault, and its row.
const FAULT_ROWS: [(&str, &str); 11] = [
    ("loop", "loop"),
    ("fill", "loop that fills memory"),
    ("call", "loop of WASI calls"),
    ("reread", "loop that reads the diff"),
    ("recurse", "recursion"),
    ("allocate", "growing memory"),
    ("shout", "huge refusal"),
    ("flood", "huge record"),
    ("print", "standard output"),
    ("chatter", "endless standard error"),
    ("overwrite other", "rewriting another record"),
];

/// Just under the limit of 8 MiB.
const LARGE_DIFF_LINES: usize = 200_000;
const LARGE_FAULT_ROWS: [(&str, &str); 3] = [
    ("loop", "8 MB diff: loop"),
    ("stall", "8 MB diff: loop after reading it"),
    ("reread", "8 MB diff: loop that reads it"),
];

fn cargo(args: &str) -> String {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    Run::of(command.current_dir(workspace()).args(args.split(' '))).ok()
}

/// Builds the fixtures, and returns the path of one.
fn fixture(name: &str) -> String {
    cargo("build --locked --target wasm32-wasip2 --profile component -p faulty-policy -p faulty-rule --lib --examples");
    format!("{}/target/wasm32-wasip2/component/{name}.wasm", workspace().display())
}

fn with_diff(intent: &str, number: usize) -> Value {
    let mut proposal = proposal();
    proposal["intent"] = intent.into();
    proposal["diff"] = json!(format!("--- a/prices.txt\n+++ b/prices.txt\n@@ -1 +1 @@\n-pear 2\n+pear {number}0\n"));
    proposal
}

fn decision(target: &Target, budget: Duration) -> Vec<Figure> {
    if !matches!(target, Target::Http) {
        return Vec::new();
    }
    // With the binary's package, the dependencies keep their features and are not compiled again.
    cargo("build --locked --release -p docket-mcp -p docket-engine --example decision");
    let mut example = Command::new(workspace().join("target/release/examples/decision"));
    let printed = Run::of(example.arg(budget.as_secs().to_string())).ok();
    let times: Vec<_> = printed.split_whitespace().map(|nanos| Duration::from_nanos(nanos.parse().unwrap())).collect();
    let percentile = |first: usize, step: usize, percent: usize| {
        let mut chosen: Vec<_> = times.iter().skip(first).step_by(step).collect();
        chosen.sort_unstable();
        Time(*chosen[chosen.len() * percent / 100])
    };
    vec![
        Figure("median", percentile(0, 1, 50)),
        Figure("99th percentile", percentile(0, 1, 99)),
        Figure("create, median", percentile(0, 4, 50)),
        Figure("claim, median", percentile(1, 4, 50)),
        Figure("approve, median", percentile(2, 4, 50)),
        Figure("close, median", percentile(3, 4, 50)),
    ]
}

fn dry_run(target: &Target, budget: Duration) -> Vec<Figure> {
    if !matches!(target, Target::Http) {
        return Vec::new();
    }
    let (sandbox, rule) = (Sandbox::new(), fixture("faulty_rule"));
    let service = target.start(&sandbox);
    let client = || service.client_with("project", "shop").unwrap();
    thread::scope(|scope| {
        for (first, mut pair) in (0..CLIENTS).map(|first| (first, Pair { author: client(), reviewer: client() })) {
            scope.spawn(move || {
                (first..REVIEWS).step_by(CLIENTS).for_each(|number| pair.lifecycle(with_diff("Raise it", number)))
            });
        }
    });
    let decisions = REVIEWS as f64 * WRITES_PER_LIFECYCLE;
    let rate = |args: &[&str], differing: usize| {
        let replay = || {
            let printed = sandbox.home.script(&[&["policy", "diff", "--project", "shop"], args].concat()).ok();
            let summary = printed.lines().last().unwrap();
            assert!(summary.starts_with(&format!("{differing} of {decisions} decisions")), "{summary}");
        };
        // The first compiles.
        replay();
        let [times] = latencies(budget / 3, || [time(replay)]);
        PerSecond(decisions / times.median().as_secs_f64())
    };
    vec![
        Figure("decisions, none differing", rate(&["--set", "review.max_rounds", "9"], 0)),
        Figure("decisions, a quarter differing", rate(&["--set", "review.approvals", "2"], REVIEWS)),
        Figure("decisions, with a rule", rate(&["--add", &rule], 0)),
    ]
}

fn faults(target: &Target, budget: Duration) -> Vec<Figure> {
    if !matches!(target, Target::Http) {
        return Vec::new();
    }
    let sandbox = Sandbox::new();
    sandbox.home.human(&["policy", "use", &fixture("faulty_policy"), "--project", "policy"]).ok();
    sandbox.home.human(&["policy", "add", &fixture("faulty_rule"), "--project", "rule"]).ok();
    let service = target.start(&sandbox);
    let mut clients = ["policy", "rule"].map(|project| service.client_with("project", project).unwrap());
    clients.iter_mut().for_each(|client| drop(client.ok("create_review", with_diff("Load it", 0))));
    let slowest = |&(fault, row): &(&str, &'static str)| {
        let able = match fault {
            "flood" | "overwrite other" => &mut clients[..1],
            "reread" => &mut clients[1..],
            _ => &mut clients[..],
        };
        let [times] = latencies(budget / FAULT_ROWS.len() as u32, || {
            let refusals = able.iter_mut().map(|client| {
                time(|| assert_eq!(client.refused("create_review", with_diff(fault, 0))["code"], "policy_failed"))
            });
            [refusals.max().unwrap()]
        });
        Figure(row, Time(times.percentile(100)))
    };
    let mut figures: Vec<_> = FAULT_ROWS.iter().map(slowest).collect();
    let large = new_file_diff("large.txt", LARGE_DIFF_LINES);
    for (fault, row) in LARGE_FAULT_ROWS {
        let arguments = || json!({"intent": fault, "diff": large});
        let mut refuse =
            |arguments| assert_eq!(clients[1].refused("create_review", arguments)["code"], "policy_failed");
        let times: Latencies =
            [(); 5].map(|()| arguments()).into_iter().map(|arguments| time(|| refuse(arguments))).collect();
        figures.push(Figure(row, Time(times.percentile(100))));
    }
    figures
}
