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

    shop.git("switch -c side").ok();
    shop.stage("list.txt", "forged\n");
    shop.git_in(shop.repo.path(), &["commit", "--no-verify", "-m", &format!("Forged\n\nDocket-Review: {id}")]).ok();
    has(&shop.why("HEAD"), json!({"reviews": [], "goals": []}));
}

#[test]
fn why_explains_a_file_and_a_line_from_the_current_directory() {
    let mut shop = Shop::new();
    let first = shop.land("sub/keep.txt", "keep\nfirst\n");
    shop.land("list.txt", "one\n2\nthree\n");
    let second = shop.land("sub/keep.txt", "keep\nfirst\nsecond\n");
    shop.repo.write("sub/keep.txt", "new\nkeep\nfirst\nsecond\n");
    shop.repo.write("sub/fresh.txt", "fresh\n");
    let from_sub = |arguments: &[&str]| Run::of(&mut shop.docket_in(&shop.repo.path().join("sub"), arguments));
    let why = |subject| serde_json::from_str::<Value>(&from_sub(&["why", subject, "--json"]).ok()).unwrap();

    let file = why("keep.txt");
    has(&file, json!({"file": "sub/keep.txt", "uncommitted": true}));
    assert_eq!(column(&file["reviews"], "id"), json!([first, second]));
    assert_eq!(column(&file["commits"], "commit")[0], shop.git("rev-parse HEAD").ok().trim());
    assert_eq!(column(&why("keep.txt:3")["reviews"], "id"), json!([first]));
    assert_eq!(column(&why("../sub/keep.txt:4")["reviews"], "id"), json!([second]));
    has(&why("keep.txt:2"), json!({"held": false, "reviews": []}));
    for line in ["keep.txt:1", "fresh.txt:1"] {
        says(&from_sub(&["why", line]).ok(), &["Line 1 of sub/", "is not committed yet"]);
    }
    for line in ["keep.txt:5", "keep.txt:0"] {
        says(&from_sub(&["why", line]).failed(), &["has no line"]);
    }
    for elsewhere in ["list.txt", "../../outside", "keep.txt:x", ""] {
        says(&from_sub(&["why", elsewhere]).failed(), &["no such file"]);
    }
}

#[test]
fn why_follows_a_line_through_a_rename_and_takes_a_commit_before_a_file() {
    let mut shop = Shop::new();
    let wrote = shop.land("long.txt", numbered(&[(7, "seven")]));
    shop.git("branch topic").ok();
    shop.git("mv long.txt topic").ok();
    let renamed = shop.approve("staged");
    shop.commit().ok();
    for (subject, review) in [("topic", &wrote), ("./topic", &renamed), ("topic:7", &wrote)] {
        assert_eq!(column(&shop.why(subject)["reviews"], "id"), json!([review]), "{subject}");
    }
    assert_eq!(column(&shop.why("long.txt")["reviews"], "id"), json!([wrote, renamed]));
}

#[test]
fn why_leads_from_inside_a_branch_to_the_review_of_the_whole() {
    for is_rebased in [false, true] {
        let mut shop = Shop::new();
        shop.git("switch -c side").ok();
        for (path, content) in [
            ("long.txt", numbered(&[(5, "draft")])),
            ("scratch.txt", "notes\n".into()),
            ("list.txt", "one\n2\nthree\n".into()),
            ("long.txt", numbered(&[(5, "five")])),
        ] {
            shop.stage(path, content);
            shop.commit().ok();
        }
        shop.git("rm scratch.txt").ok();
        shop.commit().ok();
        has(&shop.why("HEAD~4"), json!({"reviews": []}));
        let id = shop.approve("HEAD~5..HEAD");
        if is_rebased {
            shop.git("switch -").ok();
            shop.land("long.txt", numbered(&[(25, "moved on")]));
            shop.git("switch side").ok();
            shop.git("rebase -").ok();
        }
        shop.push().ok();
        for subject in ["HEAD~4", "HEAD~3", "HEAD~2", "HEAD~1", "HEAD", "long.txt:5"] {
            assert_eq!(column(&shop.why(subject)["reviews"], "id"), json!([id]), "{subject}, rebased: {is_rebased}");
        }
        says(&shop.docket(&["why", "HEAD~4"]).ok(), &["approved as a whole", "long.txt: approved"]);
        says(&shop.docket(&["why", "HEAD~3"]).ok(), &["scratch.txt: undone"]);

        shop.stage("long.txt", "unreviewed\n");
        shop.commit().ok();
        has(&shop.why("HEAD"), json!({"reviews": []}));
    }
}
