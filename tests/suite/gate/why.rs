//! `docket why`.

use super::*;

#[test]
fn why_leads_from_a_commit_or_any_id_to_the_whole_chain() {
    let mut shop = Shop::new();
    let task = shop.author.ok("submit_task", json!({"description": "Number the list"}))["task_id"].take();
    shop.author.ok("open_goal", json!({"title": "A tidy list", "criteria": ["It has numbers"], "links": [task]}));
    shop.author.ok("open_goal", json!({"title": "Something else", "criteria": ["Unrelated"]}));
    shop.author.ok("claim_task", json!({"task_id": task}));
    let id = shop.author.propose(json!({"diff": edit("II"), "task_id": task}));
    shop.reviewer.decide(&id, "changes_requested");
    shop.author.propose(on(&id, json!({"diff": edit("2")})));
    shop.reviewer.decide(&id, "approved");
    shop.author.ok("record_evidence", json!({"title": "Saw the number", "goal_id": "TRK-001", "criteria": ["1"]}));
    shop.stage("list.txt", "one\n2\nthree\n");
    shop.commit().ok();

    for subject in ["HEAD", &id, &id[..13], text(&task), "trk-001", "EV-001"] {
        let chain = shop.why(subject);
        let ids = ["goals", "tasks", "reviews", "evidence"].map(|list| column(&chain[list], "id"));
        assert_eq!(json!(ids), json!([["TRK-001"], [task], [id], ["EV-001"]]), "{subject}");
        assert_eq!(column(&chain["reviews"][0]["verdicts"], "verdict"), json!(["changes_requested", "approved"]));
    }
    let printed = shop.docket(&["why", "HEAD"]).ok();
    says(
        &printed,
        &["A tidy list", "Number the list", "approved by", "known by connection", "I read it", "Saw the number"],
    );

    shop.stage("list.txt", "forged\n");
    shop.git_in(shop.repo.path(), &["commit", "--no-verify", "-m", &format!("Forged\n\nDocket-Review: {id}")]).ok();
    has(&shop.why("HEAD"), json!({"reviews": [], "goals": []}));
}
