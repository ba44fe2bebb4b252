//! Random histories through real git and the gate's hooks, each move of a judged branch checked against a model.
//!
//! `DOCKET_SEED` replays one history. With `DOCKET_HISTORIES`, that many run, from that seed on.

mod history;
mod model;
mod site;
mod steps;
mod tree;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use history::History;
use site::Site;

/// A few that meet every rule between them.
const FIRST_SEED: u64 = 16;
const HISTORIES: u64 = 10;
const STEPS: usize = 12;

/// How often each rule decided a move of each branch.
type Tally = BTreeMap<(&'static str, &'static str), usize>;

const RULES: [&str; 6] =
    ["nothing gained", "one by one", "as a whole", "an unapproved line", "an unapproved change", "a spent approval"];

#[test]
fn the_gate_agrees_with_the_model() {
    let number = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let first = number("DOCKET_SEED");
    let count = number("DOCKET_HISTORIES").unwrap_or(if first.is_some() { 1 } else { HISTORIES });
    let (site, mut tally) = (Site::new(), Tally::new());
    let mut fails = |seed: &u64| {
        let play = || {
            let mut history = History::new(&site, *seed, &mut tally);
            (0..STEPS).for_each(|_| history.step());
            history.push_somewhere();
        };
        catch_unwind(AssertUnwindSafe(play)).is_err()
    };
    let failed: Vec<_> = (first.unwrap_or(FIRST_SEED)..).take(count as usize).filter(&mut fails).collect();
    tally.iter().for_each(|((rule, branch), times)| println!("{times:>6} {branch}: {rule}"));
    assert!(failed.is_empty(), "{} of {count} histories failed, with the seeds {failed:?}", failed.len());
    if first.is_none() {
        for rule in RULES {
            assert!(tally.keys().any(|(seen, _)| *seen == rule), "no move was decided by {rule:?}");
        }
    }
}
