//! Which branches are held to the gate, and by which routes.

use super::*;

impl Shop {
    fn tip(&self, name: &str) -> String {
        self.git(&format!("rev-parse {name}")).ok()
    }

    /// A branch off main with three unreviewed commits, of which the last takes a file away again.
    fn rough_branch(&self, name: &str) {
        self.git(&format!("switch -c {name} main")).ok();
        for (path, content) in [("notes.txt", "to do\n".into()), ("long.txt", numbered(&[(3, "rough")]))] {
            self.stage(path, content);
            self.commit().ok();
        }
        self.git("rm notes.txt").ok();
        self.stage("long.txt", numbered(&[(3, "three")]));
        self.commit().ok();
    }
}

#[test]
fn a_branch_is_free_until_it_is_pushed_and_passes_as_a_whole() {
    let mut shop = Shop::new();
    shop.rough_branch("topic");
    shop.git("switch main").ok();
    shop.land("long.txt", numbered(&[(25, "late")]));
    shop.git("push origin topic:wip/topic").ok();
    says(&shop.git("push origin topic").failed(), &["long.txt in ", "create_review"]);
    shop.approve("main..topic");
    shop.git("push origin topic").ok();
    says(&shop.docket(&["gate", "main..topic"]).ok(), &["3 commits by their net change"]);

    for way_in in [&["merge topic"][..], &["rebase main topic", "switch main", "merge --ff-only topic"]] {
        let start = shop.tip("main");
        way_in.iter().for_each(|step| drop(shop.git(step).ok()));
        assert_eq!(shop.repo.read("long.txt"), numbered(&[(3, "three"), (25, "late")]));
        shop.git("push --force origin main").ok();
        shop.git(&format!("reset --hard {}", start.trim())).ok();
    }
}

#[test]
fn the_call_in_a_refused_push_is_enough() {
    let mut shop = Shop::new();
    shop.rough_branch("topic");
    shop.follow(&shop.push().failed());
    shop.push().ok();
}

#[test]
fn no_route_moves_a_protected_branch_to_unreviewed_work() {
    let shop = Shop::new();
    shop.rough_branch("topic");
    shop.unhooked("push origin topic topic:wip/topic").ok();
    shop.git("switch main").ok();
    let main = shop.tip("main");
    let routes = [
        ("merge topic", "git reset --merge"),
        ("merge --no-ff topic", "git merge --abort"),
        ("merge --no-ff --no-verify topic", "git reset --merge"),
        ("pull origin wip/topic", "git reset --merge"),
        ("cherry-pick topic~2", "git reset --merge"),
        ("reset --hard topic", "git reset --merge"),
        ("rebase topic", "git rebase --abort"),
        ("update-ref refs/heads/main topic", "git reset --merge"),
    ];
    for (route, way_back) in routes {
        says(&shop.git(route).failed(), &["gate refuses", way_back]);
        shop.git(way_back.trim_start_matches("git ")).ok();
        assert_eq!((shop.tip("main"), shop.git("status --porcelain").ok()), (main.clone(), String::new()), "{route}");
    }
    shop.stage("list.txt", "mine\n");
    assert!(!shop.git("commit --no-verify -m Mine").failed().contains("git reset"));
    shop.git("reset --hard").ok();
    shop.git("switch topic").ok();
    shop.git("branch -D main").ok();
    shop.git("branch main topic").failed();
    for destination in ["main", "refs/heads/copy-of-wip", "refs/notes/hidden"] {
        shop.git("push origin :topic");
        shop.git(&format!("push origin topic:{destination}")).failed();
    }
}

#[test]
fn the_policy_says_which_branches_are_which() {
    let shop = Shop::new();
    shop.human(&["policy", "set", "gate.branches", "release/*"]).ok();
    shop.human(&["policy", "set", "gate.free_branches", "scratch"]).ok();
    shop.git("branch release/1").ok();
    shop.stage("list.txt", "mine\n");
    shop.commit().ok();
    shop.git("push origin main:scratch").ok();
    shop.git("push origin main:wip/mine").failed();
    shop.git("branch --force release/1").failed();
}

#[test]
fn the_branch_that_init_found_is_protected_if_there_is_no_usual_one() {
    let repo = repo();
    repo.git(&["branch", "--move", "trunk"]);
    let shop = Shop::around(repo);
    shop.commit().ok();
    shop.stage("list.txt", "mine\n");
    shop.commit().failed();
}

#[test]
fn what_gains_nothing_passes_with_a_broken_store() {
    let mut shop = Shop::new();
    shop.land("list.txt", "one\n2\nthree\n");
    shop.author.process().kill();
    shop.reviewer.process().kill();
    Damage::Header.inflict(&shop.home);
    fs::remove_file(shop.home.file().with_extension("db-wal")).unwrap();
    for words in ["gc --quiet", "pack-refs --all", "reset --hard HEAD^", "switch -c topic", "tag v1"] {
        shop.git(words).ok();
    }
    shop.stage("list.txt", "mine\n");
    shop.commit().ok();
    shop.push().failed();
    shop.git("branch --force main").failed();
}

#[test]
fn a_range_is_checked_whole_even_if_it_is_old_or_on_a_remote() {
    let shop = Shop::new();
    shop.sneak("list.txt", "mine\n");
    shop.unhooked("push origin main").ok();
    assert_eq!(shop.refused(&["origin/main"]), json!({"list.txt": "unreviewed"}));
    says(&shop.docket(&["gate", "main..main"]).ok(), &["checked nothing"]);
}

#[test]
fn a_long_squash_passes_on_its_own_base_and_on_one_that_moved() {
    let mut shop = Shop::new();
    let version = |count: usize, first: &str| {
        let line = |number: usize| {
            format!("entry {number} is {}\n", if number % 8 == 4 && number / 8 < count { "new" } else { "old" })
        };
        first.to_owned() + &(0..600).map(line).collect::<String>()
    };
    shop.land("lock.txt", version(0, ""));
    shop.git("switch -c steps").ok();
    (1..=70).for_each(|count| drop(shop.land("lock.txt", version(count, ""))));
    shop.git("switch main").ok();
    shop.stage("lock.txt", version(70, ""));
    shop.docket(&["gate"]).ok();
    shop.land("lock.txt", version(0, "moved\n"));
    shop.stage("lock.txt", version(70, "moved\n") + "\n");
    shop.commit().failed();
    shop.stage("lock.txt", version(70, "moved\n"));
    shop.commit().ok();
}

#[test]
fn bytes_that_a_formatter_changed_lead_to_a_revision_of_their_review() {
    let mut shop = Shop::new();
    let old = shop.land("long.txt", numbered(&[]) + "appended\n");
    shop.repo.write("extra.txt", "extra\n");
    shop.stage("list.txt", "one\n2  \nthree\n");
    let id = shop.approve("staged");
    shop.stage("list.txt", "one\n2\nthree\n");
    let refusal = shop.commit().failed();
    says(&refusal, &["formatter", &format!(r#"create_review {{"review_id":"{id}""#)]);
    let call = refusal.lines().find_map(|line| line.trim().strip_prefix("call create_review ")).unwrap();
    shop.author.ok("create_review", serde_json::from_str(call).unwrap());
    shop.reviewer.decide(&id, "approved");
    shop.commit().ok();

    shop.land("long.txt", numbered(&[]));
    shop.stage("long.txt", numbered(&[(3, "three")]));
    assert!(!shop.commit().failed().contains(&old));
}

#[test]
fn the_way_back_from_a_fast_forward_keeps_what_was_staged() {
    let shop = Shop::new();
    shop.rough_branch("topic");
    shop.git("switch main").ok();
    shop.stage("list.txt", "mine\n");
    let refusal = shop.git("merge topic").failed();
    let way_back = refusal.split('`').rfind(|quoted| quoted.starts_with("git ")).unwrap();
    shop.git(way_back.trim_start_matches("git ")).ok();
    assert_eq!(shop.git("status --porcelain").ok().trim_end(), "M  list.txt");
    assert_eq!(shop.repo.read("list.txt"), "mine\n");
}

#[test]
fn what_the_upstream_has_passes_before_its_tracking_branch_knows() {
    let shop = Shop::new();
    let (start, remote) = (shop.tip("main"), shop.home.beside("remote.git"));
    shop.rough_branch("topic");
    shop.unhooked(&format!("push {remote} topic~1:main topic:topic")).ok();
    for (branch, words) in [("main", format!("pull {remote} main")), ("topic", "fetch origin main:main".into())] {
        shop.git(&format!("switch {branch}")).ok();
        shop.git(&words).ok();
        assert_eq!(shop.tip("main"), shop.tip("topic~1"));
        shop.git("switch topic").ok();
        shop.git(&format!("branch --force main {}", start.trim())).ok();
    }
    says(&shop.git("fetch origin topic:main").failed(), &["gate refuses"]);
}

#[test]
fn a_pushed_branch_can_be_approved_again_from_its_start() {
    let mut shop = Shop::new();
    shop.rough_branch("topic");
    shop.approve("main..topic");
    shop.push().ok();
    shop.stage("long.txt", numbered(&[(3, "3")]));
    shop.commit().ok();
    shop.push().failed();
    shop.approve("main..topic");
    shop.push().ok();
}

#[test]
fn part_of_an_approved_branch_is_not_blamed_on_a_formatter() {
    let mut shop = Shop::new();
    shop.rough_branch("topic");
    shop.approve("main..topic");
    let refusal = shop.git("push origin topic~1:refs/heads/part").failed();
    says(&refusal, &["as topic has it"]);
    assert!(!refusal.contains("formatter") && !refusal.contains("review_id"), "{refusal}");
}

#[test]
fn the_default_branch_stays_protected_when_it_takes_the_other_usual_name() {
    let shop = Shop::new();
    shop.git("remote set-head origin main").ok();
    shop.git("branch --move master").ok();
    shop.stage("list.txt", "mine\n");
    shop.commit().failed();
}
