//! Merges, amends, rebases and pushes.

use super::*;

#[test]
fn an_approval_survives_a_clean_rebase_and_a_cherry_pick() {
    let mut shop = Shop::new();
    shop.git("switch -c topic").ok();
    let id = shop.land("long.txt", numbered(&[(2, "two"), (15, "fifteen"), (29, "late")]));
    shop.git("switch main").ok();
    shop.land("long.txt", format!("above\n{}below\n", numbered(&[(13, "within its context"), (17, "on both sides")])));
    shop.git("switch -c picked").ok();
    shop.git("cherry-pick topic").ok();
    shop.docket(&["gate", "main..picked"]).ok();
    shop.git("rebase main topic").ok();
    assert_eq!(column(&shop.why("topic")["reviews"], "id"), json!([id]));
    shop.push().ok();
}

#[test]
fn whatever_git_diffs_and_rebases_cleanly_passes_and_one_more_byte_does_not() {
    let (mut shop, mut rng) = (Shop::new(), fastrand::Rng::with_seed(5));
    let mut scramble = |text: &str, word: &str| {
        let mut lines: Vec<_> = text.lines().map(String::from).collect();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..=lines.len());
            let words = ["", "-- ", "@@ -1 +1 @@", "\\ odd", "\r"].map(|odd| format!("{odd}{word} {}", rng.u32(..)));
            lines.splice(at..lines.len().min(at + rng.usize(..3)), words.into_iter().filter(|_| rng.u8(..4) == 0));
        }
        lines.join("\n") + if rng.u8(..5) == 0 { "" } else { "\n" }
    };
    let paths: Vec<_> = (0..150).map(|number| format!("files/{number}")).collect();
    paths.iter().for_each(|path| shop.repo.write(path, numbered(&[])));
    shop.sneak("list.txt", LIST);
    shop.git("switch -c topic").ok();
    paths.iter().for_each(|path| shop.repo.write(path, scramble(&numbered(&[]), "ours")));
    shop.approve("worktree");
    shop.commit().ok();
    shop.git("switch main").ok();
    paths.iter().for_each(|path| shop.repo.write(path, scramble(&numbered(&[]), "theirs")));
    shop.sneak("list.txt", LIST);
    shop.git("cherry-pick --no-commit topic").failed();
    let conflicts = shop.git("diff --name-only --diff-filter=U").ok();
    shop.git(&format!("checkout HEAD -- {}", conflicts.trim().replace('\n', " "))).ok();
    let clean = shop.git("diff --cached --name-only").ok();
    assert!(clean.lines().count() > 50, "{clean}");
    shop.docket(&["gate"]).ok();
    clean.lines().for_each(|path| shop.repo.write(path, shop.repo.read(path) + " "));
    shop.git("add --all").ok();
    assert_eq!(shop.refused(&[]).as_object().unwrap().len(), clean.lines().count());
}

#[test]
fn an_amend_may_reword_add_replace_or_take_back() {
    let mut shop = Shop::new();
    let id = shop.land("list.txt", "one\n2\nthree\n");
    shop.git("commit --amend -m Reworded").ok();
    shop.stage("list.txt", "one\nII\nthree\n");
    shop.git("commit --amend --no-edit").failed();

    shop.author.propose(on(&id, json!({"diff": edit("II"), "skip_diff_validation": true})));
    shop.reviewer.decide(&id, "approved");
    shop.git("commit -m Separate").failed();
    shop.git("commit --amend --no-edit").ok();

    shop.repo.write("list.txt", "one\nII\nthree\nfour\n");
    shop.stage("extra.txt", "extra\n");
    shop.approve("staged");
    shop.git("commit --amend --no-edit").ok();
    shop.git("rm extra.txt").ok();
    shop.git("commit -m Removed").failed();
    shop.git("commit --amend --no-edit").ok();
    shop.push().ok();
}

#[test]
fn a_merge_needs_a_review_only_for_its_commits_and_what_git_did_not_do_itself() {
    let mut shop = Shop::new();
    shop.git("switch -c topic").ok();
    shop.land("long.txt", numbered(&[(3, "three")]));
    shop.sneak("secret.txt", "unreviewed\n");
    shop.git("switch main").ok();
    shop.land("long.txt", numbered(&[(25, "late")]));
    let refusal = shop.git("merge topic").failed();
    says(&refusal, &["secret.txt in "]);
    shop.follow(&refusal);
    shop.stage("list.txt", "slipped in\n");
    assert_eq!(shop.refused(&[]), json!({"list.txt": "unreviewed"}));
    shop.git("commit --no-verify --no-edit").failed();
    shop.unhooked("commit --no-edit").ok();
    assert_eq!(shop.refused(&["HEAD"]), json!({"list.txt": "unreviewed"}));
    shop.git("reset --hard HEAD^").ok();
    shop.git("merge topic").ok();

    for branch in ["one", "two"] {
        shop.git(&format!("switch -c {branch} main")).ok();
        shop.land(branch, "arm\n");
    }
    shop.git("switch main").ok();
    shop.git("merge --no-ff one two").ok();
    shop.push().ok();
}

#[test]
fn a_conflict_is_resolved_by_a_review_or_by_taking_one_side() {
    let mut shop = Shop::new();
    shop.git("switch -c topic").ok();
    shop.land("list.txt", "one\ntheirs\nthree\n");
    shop.git("switch main").ok();
    shop.land("list.txt", "one\nours\nthree\n");
    shop.git("merge topic").failed();
    says(&shop.docket(&["gate"]).failed(), &["list.txt is unmerged"]);
    shop.commit().failed();
    for side in ["ours", "theirs"] {
        shop.stage("list.txt", format!("one\n{side}\nthree\n"));
        shop.docket(&["gate"]).ok();
    }
    shop.stage("list.txt", "one\nboth\nthree\n");
    shop.follow(&shop.commit().failed());
    shop.commit().ok();
    shop.push().ok();
}

#[test]
fn the_first_commit_needs_a_review_too() {
    let repo = Repo::with(&[]);
    repo.git(&["update-ref", "-d", "HEAD"]);
    let mut shop = Shop::around(repo);
    shop.stage("list.txt", LIST);
    assert_eq!(shop.refused(&[]), json!({"list.txt": "unreviewed"}));
    shop.follow(&shop.commit().failed());
    shop.commit().ok();
    shop.git("commit --amend -m Reworded").ok();
    shop.push().ok();
}

#[test]
fn history_from_before_init_or_from_a_remote_is_not_held_to_it() {
    let repo = repo();
    repo.git(&["switch", "--quiet", "-c", "old"]);
    repo.write("old.txt", "old\n");
    repo.commit("Before");
    repo.git(&["switch", "--quiet", "main"]);
    let shop = Shop::around(repo);
    shop.commit().ok();
    shop.git("merge old").ok();
    shop.push().ok();

    let clone = PathBuf::from(shop.home.beside("clone"));
    shop.git(&format!("clone -b main {} {}", shop.home.beside("remote.git"), clone.display())).ok();
    fs::write(clone.join("list.txt"), "a colleague's\n").unwrap();
    shop.git_in(&clone, &["commit", "-a", "-m", "Theirs"]).ok();
    shop.git_in(&clone, &["push"]).ok();
    shop.git("pull --no-ff --no-rebase origin main").ok();
    shop.git("push origin HEAD HEAD:refs/heads/copy").ok();
    shop.git("push origin :copy").ok();
    assert_eq!(shop.why("HEAD^2")["held"], false);

    shop.sneak("list.txt", "ours\n");
    shop.human(&["init", "--yes", "--client", "cursor"]).ok();
    shop.git("tag -a -m Release v1").ok();
    for push in ["push origin HEAD", "push origin HEAD:refs/heads/new", "push origin v1"] {
        says(&shop.git(push).failed(), &["list.txt in "]);
    }
}

#[test]
fn a_range_that_names_nothing_is_an_error() {
    let shop = Shop::new();
    for range in ["nowhere", "main..nowhere", "list.txt", "", &"1".repeat(40), &format!("main..{}", "1".repeat(40))] {
        shop.docket(&["gate", range]).failed();
    }
    says(&shop.home.script(&["gate"]).failed(), &["not a git worktree"]);
    says(&shop.docket(&["why", "nowhere"]).failed(), &["no commit or record"]);
}

#[test]
fn work_that_the_runner_committed_and_the_human_landed_can_be_pushed() {
    let mut shop = Shop::new();
    for role in ["worker", "reviewer"] {
        shop.human(&["runner", "set", role, "--", env!("CARGO_BIN_EXE_scripted-agent"), "http"]).ok();
    }
    let tasks = ["append one.txt first", "append two.txt second"]
        .map(|steps| shop.author.ok("submit_task", json!({"description": steps}))["task_id"].take());
    let mut server = shop.home.serve(&[]);
    for task in &tasks {
        let is_complete = |status: Value| (status["status"] == "complete").then_some(());
        eventually("the task is complete", || is_complete(shop.author.ok("get_status", json!({"task_id": task}))));
    }
    server.terminate();
    shop.human(&["task", "land"]).ok();
    says(&shop.docket(&["gate", "origin/main..HEAD"]).ok(), &["3 commits", "2 files approved"]);
    assert!(tasks.contains(&shop.why("HEAD^2")["tasks"][0]["id"]));
    shop.push().ok();
}
