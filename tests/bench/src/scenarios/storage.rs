use std::time::Duration;

use docket_tests::storage::{Scale, Workload};

use super::Scenario;
use crate::report::Amount::{Bytes, Times};
use crate::report::Figure;
use crate::review::{Pair, new_file_diff, proposal};
use crate::target::{Sandbox, Target};

pub const SCENARIO: Scenario =
    Scenario { name: "storage", about: "bytes stored for a small write, as its record grows (HTTP)", run };

const WRITES: usize = 1000;
const REVIEWS: usize = 2000;

fn label(workload: Workload) -> &'static str {
    match workload {
        Workload::Review => "a message on a review",
        Workload::Task => "progress on a task",
        Workload::Goal => "a note on a goal",
        Workload::Evidence => "evidence for a goal",
    }
}

/// With the free space in the file's pages, as the disk sees it.
fn bytes_per_review(target: &Target) -> usize {
    let sandbox = Sandbox::new();
    let service = target.start(&sandbox);
    let mut pair = Pair::connect(&service);
    for number in 0..REVIEWS {
        let mut proposal = proposal();
        proposal["diff"] = new_file_diff(&format!("lots/{number}.txt"), 25).into();
        pair.lifecycle(proposal);
    }
    let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    sandbox.home.database().query_one(size, [], |row| row.get::<_, usize>(0)).unwrap() / REVIEWS
}

fn run(target: &Target, _: Duration) -> Vec<Figure> {
    if !matches!(target, Target::Http) {
        return Vec::new();
    }
    let figures = |workload: Workload| {
        let [usual, long, linked] = [Scale::USUAL, Scale::LONG, Scale::LINKED]
            .map(|scale| workload.bytes_per_write(&Sandbox::new().home, scale, WRITES));
        [
            Figure(label(workload), Bytes(usual)),
            Figure("  with ten times the text", Times(long as f64 / usual as f64)),
            Figure("  with ten times the links", Times(linked as f64 / usual as f64)),
        ]
    };
    let review = Figure("a review's life, with a 1 KB diff", Bytes(bytes_per_review(target)));
    Workload::ALL.into_iter().flat_map(figures).chain([review]).collect()
}
