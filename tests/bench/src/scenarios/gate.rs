use std::time::Duration;
use std::{fs, thread};

use docket_tests::Run;
use serde_json::json;

use super::Scenario;
use crate::measure::{CLIENTS, latencies, time};
use crate::report::Amount::Time;
use crate::report::Figure;
use crate::review::Pair;
use crate::target::{Sandbox, Target};

pub const SCENARIO: Scenario = Scenario {
    name: "gate",
    about: "`docket gate` as a whole process, for 20 files among 100,000 reviews (HTTP)",
    run,
};

const REVIEWS: usize = 100_000;
/// So each file of the change has 100 earlier approvals.
const PATHS: usize = 1000;
const LINES: usize = 500;
const CHANGED: usize = 20;

fn path(number: usize) -> String {
    format!("src/file-{}.txt", number % PATHS)
}

fn content(middle: &str) -> String {
    (0..LINES)
        .map(|line| if line == 100 { format!("{middle}\n") } else { format!("This is line {line} of the file.\n") })
        .collect()
}

/// Half of them are insertions that would still apply, as many in a real history do.
fn approve_old_change(pair: &mut Pair, project: &str, number: usize) {
    let (round, line) = (number / PATHS, |line: usize| format!(" This is line {line} of the file.\n"));
    let hunk = match (round % 2, 200 + round) {
        (0, _) => format!("@@ -1,3 +1,3 @@\n above\n-was {number}\n+is {number}\n below\n"),
        (_, at) => format!("@@ -{at},2 +{at},3 @@\n{}+note {number}\n{}", line(at - 1), line(at)),
    };
    let diff = format!("--- a/{0}\n+++ b/{0}\n{hunk}", path(number));
    pair.lifecycle(json!({"intent": "An old change", "diff": diff, "project": project, "skip_diff_validation": true}));
}

fn run(target: &Target, budget: Duration) -> Vec<Figure> {
    if !matches!(target, Target::Http) {
        return Vec::new();
    }
    let sandbox = Sandbox::new();
    let (home, repo) = (&sandbox.home, &sandbox.repo);
    (0..PATHS).for_each(|number| repo.write(&path(number), content("Before")));
    repo.commit("Add the files");
    let before = repo.git(&["rev-parse", "HEAD"]);
    let service = target.start(&sandbox);
    thread::scope(|scope| {
        for (first, mut pair) in (0..CLIENTS).map(|first| (first, Pair::connect(&service))) {
            scope.spawn(move || {
                (first..REVIEWS).step_by(CLIENTS).for_each(|number| approve_old_change(&mut pair, repo.dir(), number))
            });
        }
    });
    (0..CHANGED).for_each(|number| repo.write(&path(number), content("After")));
    repo.git(&["add", "--all"]);

    let gate = |args: &[&str], input: &str| {
        fs::write(home.beside("input"), input).unwrap();
        let mut command = home.command(&[&["gate"], args].concat());
        command.current_dir(repo.path()).stdin(fs::File::open(home.beside("input")).unwrap());
        let mut run = None;
        (time(|| run = Some(Run::of(&mut command))), run.unwrap())
    };
    let measure = |args: &[&str], input: &str, printed: &str| {
        let [times] = latencies(budget.min(Duration::from_secs(10)) / 3, || {
            let (took, run) = gate(args, input);
            assert!(run.stdout.contains(printed) || run.stderr.contains(printed), "{run:?}");
            [took]
        });
        times
    };
    let refusals = measure(&[], "", "refuses 20 files");
    Pair::connect(&service).lifecycle(json!({"intent": "The change", "from_git": "staged", "project": repo.dir()}));
    let commits = measure(&[], "", "20 files approved");
    repo.commit("The change");
    let pushed = format!("HEAD {} refs/heads/main {before}", repo.git(&["rev-parse", "HEAD"]).trim());
    let pushes = measure(&["--pre-push", "origin", "--json"], &pushed, r#""commits": 1"#);
    vec![
        Figure("commit, median", Time(commits.median())),
        Figure("commit, 95th percentile", Time(commits.percentile(95))),
        Figure("push, median", Time(pushes.median())),
        Figure("refusal, median", Time(refusals.median())),
    ]
}
