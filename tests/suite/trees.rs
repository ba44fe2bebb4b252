//! A revision is a tree: one file of it, a whole file, and what changed since another. Also comments on removed lines.

use std::fs;

use crate::support::*;

/// About 40 KB, so that its diff takes more than one page.
fn long(word: &str) -> String {
    (0..1000).map(|number| format!("line {number:04} of the file, which says {word}\n")).collect()
}

struct Desk {
    author: Client,
    reviewer: Client,
    repo: Repo,
    home: Home,
}

impl Desk {
    fn new() -> Self {
        let (home, repo) =
            (home(), Repo::with(&[("list.txt", LIST), ("src/kept.txt", "kept\n"), ("gone.txt", "gone\n")]));
        Self { author: home.stdio(repo.path(), &[]), reviewer: home.stdio(repo.path(), &[]), repo, home }
    }

    fn propose(&mut self) -> String {
        self.author.propose(json!({"from_git": "worktree"}))
    }

    fn revise(&mut self, id: &str) {
        self.author.ok("create_review", on(id, json!({"from_git": "worktree"})));
    }

    /// One field of every page, joined.
    fn read(&mut self, id: &str, mut arguments: Value, field: &str) -> String {
        let mut whole = String::new();
        loop {
            let page = self.reviewer.ok("get_proposal", on(id, arguments.clone()));
            assert!(page.to_string().len() <= 24_000);
            whole += text(&page[field]);
            if page["next_offset"].is_null() {
                return whole;
            }
            arguments["offset"] = page["next_offset"].clone();
        }
    }

    fn read_and_reject(&mut self, id: &str) {
        self.read(id, json!({}), "diff");
        self.reviewer.decide(id, "changes_requested");
    }
}

#[test]
fn a_path_gives_its_part_of_the_diff_and_counts_as_read() {
    let mut desk = Desk::new();
    desk.repo.write("a.txt", long("a"));
    desk.repo.write("src/b.txt", long("b"));
    desk.repo.git(&["mv", "list.txt", "moved.txt"]);
    let id = &desk.propose();
    let whole = desk.author.ok("get_proposal", on(id, json!({"max_bytes": 1_000_000})))["diff"].take();
    desk.reviewer.ok("claim_review", just(id));
    let [a, moved] = ["./a.txt", "list.txt"].map(|path| desk.read(id, json!({"path": path}), "diff"));
    assert_eq!(desk.reviewer.code("submit_verdict", approval(id)), "unread");
    assert_eq!([a, moved, desk.read(id, json!({"path": "src/"}), "diff")].concat(), whole);
    assert_eq!(desk.reviewer.ok("submit_verdict", approval(id))["status"], "approved");
    assert_eq!(desk.reviewer.code("get_proposal", on(id, json!({"path": "sr"}))), "not_found");
}

#[test]
fn a_whole_file_is_as_the_revision_left_it() {
    let mut desk = Desk::new();
    let first = long("é \"quoted\"");
    desk.repo.write("list.txt", &first);
    desk.repo.write("logo.bin", b"\0\xff\xfeMany hands.");
    desk.repo.write(".env", "hunter2\n");
    fs::remove_file(desk.repo.path().join("gone.txt")).unwrap();
    let id = &desk.propose();
    desk.repo.write("list.txt", "second\n");
    desk.revise(id);
    desk.repo.write("list.txt", "later\n");
    desk.repo.write("src/kept.txt", "later\n");
    desk.repo.commit("Move on");

    let file = |path: &str| json!({"path": path, "whole_file": true});
    assert_eq!(desk.read(id, json!({"path": "list.txt", "whole_file": true, "revision": 1}), "content"), first);
    assert_eq!(desk.read(id, file("list.txt"), "content"), "second\n");
    assert_eq!(desk.read(id, file("src/kept.txt"), "content"), "kept\n");
    let in_pages = json!({"path": "logo.bin", "whole_file": true, "max_bytes": 9});
    assert_eq!(desk.read(id, in_pages, "content"), "AP/+TWFueSBoYW5kcy4=");
    has(&desk.reviewer.ok("get_proposal", on(id, file("logo.bin"))), json!({"encoding": "base64", "file_bytes": 14}));
    for path in [".env", "gone.txt", "src", ".git/config", "*.txt", ":/list.txt", "--help"] {
        assert_eq!(desk.reviewer.code("get_proposal", on(id, file(path))), "not_found", "{path}");
    }
    for path in ["../shop/list.txt", &format!("{}/list.txt", desk.repo.dir()), ""] {
        assert_eq!(desk.reviewer.code("get_proposal", on(id, file(path))), "invalid_argument", "{path}");
    }
    let typed = &desk.author.propose(json!({"diff": new_file("typed", "x")}));
    assert_eq!(desk.reviewer.code("get_proposal", on(typed, file("typed"))), "no_tree");
}

#[test]
fn what_changed_is_a_diff_that_turns_one_tree_into_the_other() {
    let mut desk = Desk::new();
    desk.repo.write("list.txt", "one\n2\nthree\n");
    desk.repo.write("dropped.txt", "dropped\n");
    desk.repo.write("same.txt", "same\n");
    let id = &desk.propose();
    desk.read_and_reject(id);
    let copy = desk.repo.worktree("copy");
    ["list.txt", "dropped.txt"].iter().for_each(|path| copy.write(path, desk.repo.read(path)));

    desk.repo.write("list.txt", "one\nbetter\nthree\n");
    desk.repo.write("src/kept.txt", "added\n");
    desk.repo.write("Cargo.lock", "noise\n");
    fs::remove_file(desk.repo.path().join("dropped.txt")).unwrap();
    desk.revise(id);
    let changes = desk.reviewer.ok("claim_review", just(id))["changes_since"].take();
    assert_eq!(column(&changes["files"], "path"), json!(["Cargo.lock", "dropped.txt", "list.txt", "src/kept.txt"]));
    assert_eq!(column(&changes["files"], "change"), json!(["added", "dropped", "changed", "added"]));
    assert_eq!(changes["files"][0]["summarised"], true);
    assert_eq!(desk.read(id, json!({"since": 1}), "diff"), changes["interdiff"]);
    copy.write("change.diff", text(&changes["interdiff"]));
    copy.git(&["apply", "change.diff"]);
    ["list.txt", "src/kept.txt"].iter().for_each(|path| assert_eq!(copy.read(path), desk.repo.read(path)));
    assert!(!copy.path().join("dropped.txt").exists());

    // Without its repository, a revision is only its diff.
    fs::remove_dir_all(desk.repo.path().join(".git/objects")).unwrap();
    fs::create_dir(desk.repo.path().join(".git/objects")).unwrap();
    assert!(desk.read(id, json!({"since": 1}), "diff").contains("-+2\n++better\n"));
}

#[test]
fn the_changes_since_a_revision_that_was_read_are_enough_to_approve() {
    let mut desk = Desk::new();
    ["a.txt", "b.txt", "c.txt"].iter().for_each(|path| desk.repo.write(path, long(path)));
    let id = &desk.propose();
    desk.read_and_reject(id);
    desk.repo.write("b.txt", long("b.txt") + "more\n");
    desk.repo.write("c.txt", long("otherwise"));
    desk.revise(id);

    mentions(&desk.reviewer.ok("claim_review", just(id)), "get_proposal with since");
    desk.reviewer.ok("get_proposal", on(id, json!({"since": 1})));
    assert_eq!(desk.reviewer.code("submit_verdict", approval(id)), "unread");
    assert!(!desk.read(id, json!({"since": 1}), "diff").contains("a.txt"));
    assert_eq!(desk.reviewer.ok("submit_verdict", approval(id))["status"], "approved");
}

#[test]
fn a_comparison_does_not_stand_for_what_it_cannot_show() {
    for is_rebased in [true, false] {
        let mut desk = Desk::new();
        desk.repo.write("z.txt", long("mine"));
        let id = &desk.propose();
        if is_rebased {
            // The next revision has the same tree, and undoes this commit.
            desk.read_and_reject(id);
            desk.repo.write("z.txt", long("theirs"));
            desk.repo.commit("Theirs");
            desk.repo.write("z.txt", long("mine"));
        } else {
            // The next revision only renames what was never read.
            desk.reviewer.decide(id, "changes_requested");
            fs::rename(desk.repo.path().join("z.txt"), desk.repo.path().join("y.txt")).unwrap();
        }
        desk.revise(id);
        desk.reviewer.ok("claim_review", just(id));
        assert!(!desk.read(id, json!({"since": 1}), "diff").contains("@@"));
        assert_eq!(desk.reviewer.code("submit_verdict", approval(id)), "unread");
    }
}

#[test]
fn a_comment_can_be_on_a_removed_line() {
    let mut desk = Desk::new();
    desk.repo.write("list.txt", "one\nthree\n");
    desk.repo.write("new.txt", "new\n");
    let id = &desk.propose();
    desk.reviewer.ok("claim_review", just(id));
    let rejection = |mut comment: Value| {
        comment["body"] = "Keep it".into();
        on(id, json!({"verdict": "changes_requested", "comments": [comment]}))
    };
    for wrong in [
        json!({"path": "new.txt", "old_line": 1}),
        json!({"path": "list.txt", "old_line": 0}),
        json!({"path": "list.txt", "old_line": 2, "line": 2}),
        json!({"path": "list.txt", "line": 3_000_000_000_u32}),
    ] {
        assert_eq!(desk.reviewer.code("submit_verdict", rejection(wrong)), "invalid_argument");
    }
    desk.reviewer.ok("submit_verdict", rejection(json!({"path": "list.txt", "old_line": 2})));
    let comments = json!([{"path": "list.txt", "line": null, "old_line": 2, "body": "Keep it"}]);
    assert_eq!(desk.author.ok("get_review_status", just(id))["comments"], comments);
    desk.revise(id);
    assert_eq!(desk.reviewer.ok("claim_review", just(id))["last_round"]["comments"], comments);

    desk.home.human(&["review", "comment", id, "Why?", "--path", "list.txt", "--old-line", "2"]).ok();
    assert_eq!(column(&desk.author.ok("get_discussion", just(id))["messages"], "old_line"), json!([2, 2]));
    assert!(desk.home.script(&["review", "show", id]).ok().contains("on list.txt, removed line 2:"));
    let page = desk.home.serve(&[]).get(&format!("/reviews/{id}")).body;
    assert!(page.contains("list.txt, removed line 2") && page.contains(r#"<div class="del" data-old-line="2">"#));
}
