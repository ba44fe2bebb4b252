//! A change of 20 files in a store full of approvals that were never committed.

use std::thread;
use std::time::Duration;

use serde_json::json;

use super::refusals::{self, CHANGED};
use super::{push_timer, time_staged};
use crate::measure::{CLIENTS, latencies, scaled};
use crate::report::Amount::Time;
use crate::report::Figure;
use crate::review::Pair;
use crate::target::{Sandbox, Target};

const REVIEWS: usize = 100_000;
/// So each file of the change has 100 earlier approvals.
const PATHS: usize = 1000;
const LINES: usize = 500;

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
        (_, at) => format!("@@ -{at},2 +{at},5 @@\n{}+note {round}\n+}}\n+\n{}", line(at - 1), line(at)),
    };
    let diff = format!("--- a/{0}\n+++ b/{0}\n{hunk}", path(number));
    pair.lifecycle(json!({"intent": "An old change", "diff": diff, "project": project, "skip_diff_validation": true}));
}

pub fn run(budget: Duration) -> Vec<Figure> {
    let sandbox = Sandbox::new();
    let repo = &sandbox.repo;
    (0..PATHS).for_each(|number| repo.write(&path(number), content("Before")));
    repo.commit("Add the files");
    let service = Target::Http.start(&sandbox);
    thread::scope(|scope| {
        for (first, mut pair) in (0..CLIENTS).map(|first| (first, Pair::connect(&service))) {
            let numbers = (first..scaled(REVIEWS)).step_by(CLIENTS);
            scope.spawn(move || numbers.for_each(|number| approve_old_change(&mut pair, repo.dir(), number)));
        }
    });
    let paths: Vec<_> = (0..CHANGED).map(path).collect();
    let slowest = refusals::slowest(&sandbox, &paths, budget);

    paths.iter().for_each(|path| repo.write(path, content("After")));
    repo.git(&["add", "--all"]);
    let refusals = time_staged(&sandbox, budget, "refuses 20 files");
    Pair::connect(&service).lifecycle(json!({"intent": "The change", "from_git": "staged", "project": repo.dir()}));
    let commits = time_staged(&sandbox, budget, "20 files approved");
    repo.commit("The change");
    let push = push_timer(&sandbox, 1);
    let [pushes] = latencies(budget, || [push()]);
    vec![
        Figure("commit, median", Time(commits.median())),
        Figure("commit, 95th percentile", Time(commits.percentile(95))),
        Figure("push, median", Time(pushes.median())),
        Figure("refusal, median", Time(refusals.median())),
        Figure("slowest refusal, approvals unused", Time(slowest)),
    ]
}
