//! Refusing lines that older approvals could almost explain.

use std::time::Duration;

use serde_json::json;

use super::time_staged;
use crate::measure::scaled;
use crate::report::Amount::Time;
use crate::report::Figure;
use crate::review::Pair;
use crate::target::{Sandbox, Target};

pub const CHANGED: usize = 20;
const APPROVALS: usize = 100;
const LINES: usize = 1000;

/// Older approvals added all of these but the first. None stands for a line that is removed.
const UNREVIEWED: [Option<&str>; 5] = [Some("Never seen\n"), Some("\n"), Some("}\n"), Some("note 1\n"), None];

/// The median of the kind of line that takes longest, when each of the files gets one.
pub fn slowest(sandbox: &Sandbox, paths: &[String], budget: Duration) -> Duration {
    let repo = &sandbox.repo;
    let contents: Vec<_> = paths.iter().map(|path| repo.read(path)).collect();
    let medians = UNREVIEWED.map(|added| {
        for (path, content) in paths.iter().zip(&contents) {
            let mut lines: Vec<_> = content.split_inclusive('\n').collect();
            match added {
                Some(line) => lines.insert(250, line),
                None => drop(lines.remove(250)),
            }
            repo.write(path, lines.concat());
        }
        repo.git(&["add", "--all"]);
        time_staged(sandbox, budget / 2, "refuses 20 files").median()
    });
    paths.iter().zip(&contents).for_each(|(path, content)| repo.write(path, content));
    medians.into_iter().max().unwrap()
}

/// Each round adds three lines at a place of its own.
fn content(file: usize, rounds: usize) -> String {
    let line = |number: usize| {
        let round = number / (LINES / APPROVALS);
        let is_changed = number.is_multiple_of(LINES / APPROVALS) && round < rounds;
        let added = if is_changed { format!("note {round}\n}}\n\n") } else { String::new() };
        format!("This is line {number} of file {file}.\n{added}")
    };
    (0..LINES).map(line).collect()
}

pub fn run(budget: Duration) -> Vec<Figure> {
    let sandbox = Sandbox::new();
    let repo = &sandbox.repo;
    let service = Target::Http.start(&sandbox);
    let mut pair = Pair::connect(&service);
    let paths: Vec<_> = (0..CHANGED).map(|file| format!("src/file-{file}.txt")).collect();
    for round in 0..=scaled(APPROVALS) {
        paths.iter().enumerate().for_each(|(file, path)| repo.write(path, content(file, round)));
        pair.lifecycle(json!({"intent": "An old change", "from_git": "worktree", "project": repo.dir()}));
        repo.commit("An old change");
    }
    vec![Figure("slowest refusal, approvals committed", Time(slowest(&sandbox, &paths, budget)))]
}
