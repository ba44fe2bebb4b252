//! A short run of what `make chaos` does at length.

use crate::support::*;

#[test]
fn eight_processes_that_are_being_killed_lose_nothing_and_share_no_claim() {
    let report = chaos::run(&home(), 64, 1);
    assert!(report.faults.is_empty(), "{report}");
    assert_eq!(report.kills, 64);
    for tool in [
        "create_review",
        "create_review with a check",
        "claim_review",
        "submit_verdict",
        "close_review",
        "submit_task",
        "claim_task",
        "update_task",
        "ask_human",
    ] {
        assert!(report.acknowledged.contains_key(tool), "no {tool} in {report}");
    }
}
