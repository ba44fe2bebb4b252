//! Many approved commits to one large file in one push. git's own packing and sending is not counted.

use std::time::Duration;

use serde_json::json;

use super::push_timer;
use crate::measure::{latencies, scaled};
use crate::report::Amount::{Time, Times};
use crate::report::Figure;
use crate::review::Pair;
use crate::target::{Sandbox, Target};

const COMMITS: usize = 500;
const PATH: &str = "large.txt";
/// Of 40 bytes each.
const LINES: usize = 5000;

/// Branch `topic` has that many approved commits. `main` has since changed the same file, above them all.
fn branch_of(commits: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let repo = &sandbox.repo;
    let mut lines: Vec<_> = (0..LINES).map(|line| format!("This is line {line:04} of a very large file.\n")).collect();
    repo.write(PATH, lines.concat());
    repo.commit("Add the file");
    repo.git(&["branch", "topic"]);
    repo.write(PATH, format!("A new first line\n{}", lines.concat()));
    repo.commit("Someone else's change");
    repo.git(&["switch", "--quiet", "topic"]);
    let service = Target::Http.start(&sandbox);
    let mut pair = Pair::connect(&service);
    for commit in 0..commits {
        lines[5 + commit * (LINES / COMMITS) % LINES] = format!("This line was changed by the commit {commit:03}\n");
        repo.write(PATH, lines.concat());
        pair.lifecycle(json!({"intent": "Change a line", "from_git": "worktree", "project": repo.dir()}));
        repo.commit("Change a line");
    }
    drop(service);
    sandbox
}

pub fn run(budget: Duration) -> Vec<Figure> {
    let branches = [COMMITS, COMMITS / 10].map(scaled).map(|commits| (branch_of(commits), commits));
    let measure = || {
        let pushes = branches.each_ref().map(|(sandbox, commits)| push_timer(sandbox, *commits));
        let [long, short] = latencies(budget * 3, || pushes.each_ref().map(|push| push())).map(|times| times.median());
        (Time(long), Times(long.div_duration_f64(short)))
    };
    let as_approved = measure();
    branches.iter().for_each(|(sandbox, _)| drop(sandbox.repo.git(&["rebase", "--quiet", "main"])));
    let rebased = measure();
    vec![
        Figure("push of 500 commits, median", as_approved.0),
        Figure("  against 50 commits", as_approved.1),
        Figure("the same after a rebase, median", rebased.0),
        Figure("  against 50 rebased commits", rebased.1),
    ]
}
