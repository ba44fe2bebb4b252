//! Which bytes an approval covers, and when it is spent.

use super::*;

#[test]
fn a_commit_is_stopped_until_its_very_bytes_are_approved() {
    let mut shop = Shop::new();
    shop.stage("list.txt", "one\n2\nthree\n");
    says(&shop.commit().failed(), &["list.txt: no approved review", r#"create_review {"#, r#""from_git":"staged""#]);
    let id = shop.author.propose(json!({"from_git": "staged"}));
    says(&shop.commit().failed(), &[&id, "is pending", "get_review_status"]);
    shop.reviewer.decide(&id, "approved");
    for other in ["one\n2 \nthree\n", "one\n2\nthree", "one\r\n2\r\nthree\r\n", "one\n2\nthree\n\n"] {
        shop.stage("list.txt", other);
        says(&shop.commit().failed(), &[&id, "other bytes"]);
    }
    shop.stage("list.txt", "one\n2\nthree\n");
    shop.author.ok("close_review", just(&id));
    shop.stage("new \"é\" *.txt", "more\n");
    assert_eq!(shop.refused(&[]), json!({"new \"é\" *.txt": "unreviewed"}));
    shop.follow(&shop.commit().failed());
    shop.commit().ok();
    shop.push().ok();
}

#[test]
fn an_approval_that_was_revised_or_withdrawn_opens_nothing() {
    let mut shop = Shop::new();
    shop.stage("list.txt", "one\n2\nthree\n");
    let id = shop.approve("staged");
    shop.docket(&["gate"]).ok();
    shop.author.propose(on(&id, json!({"diff": new_file("other.txt", "other")})));
    assert_eq!(shop.refused(&[]), json!({"list.txt": "unreviewed"}));
    let id = shop.approve("staged");
    shop.author.ok("withdraw_review", just(&id));
    assert_eq!(shop.refused(&[]), json!({"list.txt": "unreviewed"}));
}

#[test]
fn a_name_only_approval_is_called_that() {
    let mut shop = Shop::new();
    shop.stage("list.txt", "one\n2\nthree\n");
    let id = shop.author.propose(json!({"from_git": "staged"}));
    let server = shop.home.serve(&[]);
    let mut stranger = server.sessionless();
    stranger.ok("claim_review", on(&id, json!({"reviewer_id": "birch"})));
    stranger.ok("submit_verdict", on(&id, json!({"reviewer_id": "birch", "verdict": "approved"})));
    says(&shop.commit().failed(), &[&id, "name-only"]);
    shop.human(&["policy", "set", "gate.accept_name_only", "true"]).ok();
    shop.commit().ok();
}

#[test]
fn the_index_that_git_will_commit_is_the_one_checked() {
    let mut shop = Shop::new();
    shop.repo.write("list.txt", "one\n2\nthree\n");
    shop.git("commit -a -m All").failed();
    shop.git("commit -m Path list.txt").failed();
    shop.approve("worktree");
    shop.stage("sub/keep.txt", "unreviewed\n");
    shop.git_in(&shop.repo.path().join("sub"), &["commit", "-m", "Path", "../list.txt"]).ok();
    assert_eq!(shop.refused(&[]), json!({"sub/keep.txt": "unreviewed"}));
}

#[test]
fn some_files_of_a_review_can_be_committed_now_and_the_rest_later() {
    let mut shop = Shop::new();
    shop.repo.write("list.txt", "one\n2\nthree\n");
    shop.stage("long.txt", numbered(&[(3, "three"), (20, "twenty")]));
    shop.approve("staged");
    shop.git("commit -m First list.txt").ok();
    shop.stage("long.txt", numbered(&[(3, "three")]));
    assert_eq!(shop.refused(&[]), json!({"long.txt": "other_bytes"}));
    shop.stage("long.txt", numbered(&[(3, "three"), (20, "twenty")]));
    shop.commit().ok();
    shop.push().ok();
}

#[test]
fn approvals_of_one_file_chain_in_any_order_that_applies() {
    let mut shop = Shop::new();
    for (line, word) in [(3, "three"), (15, "abandoned"), (25, "late")] {
        shop.repo.write("long.txt", numbered(&[(line, word)]));
        shop.approve("worktree");
    }
    shop.stage("long.txt", numbered(&[(3, "three"), (25, "late")]));
    shop.commit().ok();

    shop.git("switch -c steps").ok();
    let ids: Vec<_> = (0..6).map(|step| shop.land("list.txt", format!("one\nstep {step}\nthree\n"))).collect();
    shop.git("switch main").ok();
    shop.git("merge --squash steps").ok();
    shop.commit().ok();
    assert_eq!(shop.why("HEAD")["files"][0]["reviews"], json!(ids));
    shop.push().ok();
}

#[test]
fn an_approval_is_spent_by_its_commit_and_only_while_that_exists() {
    let mut shop = Shop::new();
    shop.stage("list.txt", "one\n2\nthree\n");
    let first = shop.approve("staged");
    shop.git("commit -m  --cleanup=strip").failed();
    shop.commit().ok();
    shop.git("reset --soft HEAD^").ok();
    shop.commit().ok();
    let spender = shop.git("rev-parse --short=10 HEAD").ok();

    shop.follow(&shop.git("revert --no-edit HEAD").failed());
    shop.commit().ok();
    shop.push().ok();
    shop.stage("list.txt", "one\n2\nthree\n");
    says(&shop.commit().failed(), &[&first, "spent", spender.trim()]);
    says(&shop.git("commit --no-verify -m Again").failed(), &["spent"]);
    shop.unhooked("commit -m Again").ok();
    says(&shop.push().failed(), &["spent"]);
    let second = shop.approve("HEAD");
    shop.push().ok();
    assert_eq!(shop.why("HEAD")["files"][0]["reviews"], json!([second]));
    assert_eq!(shop.why(spender.trim())["files"][0]["reviews"], json!([first]));

    shop.stage("list.txt", LIST);
    assert_eq!(shop.refused(&[]), json!({"list.txt": "spent"}));
    shop.land("list.txt", LIST);
    shop.stage("list.txt", "one\n2\nthree\n");
    assert_eq!(shop.refused(&[]), json!({"list.txt": "spent"}));
}

#[test]
fn a_review_of_a_commit_made_long_before_it_is_spent_too() {
    for arguments in [json!({"from_git": "HEAD"}), json!({"diff": edit("2")})] {
        let mut shop = Shop::new();
        let commit_at = |shop: &Shop, content: &str, date: &str| {
            shop.stage("list.txt", content);
            let mut git =
                shop.git_command(shop.repo.path(), &["-c", "core.hooksPath=/dev/null", "commit", "-m", "Dated"]);
            Run::of(git.env("GIT_AUTHOR_DATE", date).env("GIT_COMMITTER_DATE", date)).ok();
        };
        commit_at(&shop, "one\n2\nthree\n", "2020-01-01 00:00");
        shop.approve_with(arguments);
        shop.push().ok();
        commit_at(&shop, LIST, "2090-01-01 00:00");
        shop.stage("list.txt", "one\n2\nthree\n");
        assert_eq!(shop.refused(&[]), json!({"list.txt": "spent"}));
    }
}

#[test]
fn a_squash_spends_every_approval_in_it() {
    let mut shop = Shop::new();
    for line in [3, 25] {
        shop.repo.write("long.txt", numbered(&[(line, "new")]));
        shop.approve("worktree");
    }
    shop.stage("long.txt", numbered(&[(3, "new"), (25, "new")]));
    shop.commit().ok();
    shop.land("long.txt", numbered(&[]));
    shop.stage("long.txt", numbered(&[(25, "new")]));
    assert_eq!(shop.refused(&[]), json!({"long.txt": "spent"}));
}

#[test]
fn old_insertions_that_still_apply_neither_hide_a_chain_nor_cover_a_change() {
    let mut shop = Shop::new();
    let with_notes = |count: usize| {
        let notes = |at: usize| (0..count).filter(move |note| note * 7 % 29 == at).map(|note| format!("note {note}\n"));
        (0..30).flat_map(|at| [format!("line {}\n", at + 1)].into_iter().chain(notes(at))).collect::<String>()
    };
    (1..=12).for_each(|count| drop(shop.land("long.txt", with_notes(count))));
    shop.git("switch -c steps").ok();
    shop.land("long.txt", with_notes(13));
    let fixed = |count| with_notes(count).replace("line 30", "hot fix");
    shop.stage("long.txt", fixed(13));
    shop.human(&["gate", "--override", "The shop is down"]).ok();
    shop.commit().ok();
    (14..=16).for_each(|count| drop(shop.land("long.txt", fixed(count))));
    shop.git("switch main").ok();

    for stray in
        [fixed(16) + "more\n", fixed(16).replace("line 9\n", ""), fixed(16).replace("note 3\n", "note 3\nnote 3\n")]
    {
        shop.stage("long.txt", stray);
        shop.commit().failed();
    }
    shop.stage("long.txt", fixed(16));
    shop.commit().ok();
    assert_eq!(shop.why("HEAD")["files"][0]["reviews"].as_array().unwrap().len(), 4);
}
