//! `from_git` in repositories that are not small and plain. What it takes must pass the gate.

use super::*;

/// Bytes that do not compress.
fn noise(seed: u64, length: usize) -> Vec<u8> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed), next).map(|state| (state >> 56) as u8).take(length).collect()
}

impl Shop {
    /// The reply to a new review.
    fn capture(&mut self, source: &str, paths: &[&str]) -> Value {
        self.author.ok("create_review", json!({"intent": "Tidy", "from_git": source, "paths": paths}))
    }

    /// Has everything in the worktree approved and committed, and returns the review's files and its diff.
    fn land_worktree(&mut self) -> (Value, String) {
        let reply = self.capture("worktree", &[]);
        let id = text(&reply["review_id"]);
        let diff = text(&self.author.ok("get_proposal", just(id))["diff"]).to_owned();
        self.git("add --all --sparse").ok();
        self.git("commit -m Early").failed();
        self.reviewer.decide(id, "approved");
        self.git("commit -m Change").ok();
        (column(&reply["affected_files"], "path"), diff)
    }
}

#[test]
fn a_sparse_checkout_gives_its_changes_and_no_deletions() {
    for mode in ["--cone web", "--cone --sparse-index web", "--no-cone /web/ /.*"] {
        let mut shop =
            Shop::around(Repo::with(&[("web/page", LIST), ("api/old", "old\n"), ("api/deep/kept", "kept\n")]));
        shop.commit().ok();
        shop.git(&format!("sparse-checkout set {mode}")).ok();
        assert!(!shop.repo.path().join("api").exists());
        for path in ["web/page", "web/new", "notes/idea", "api/new"] {
            shop.repo.write(path, path);
        }
        let id = &shop.author.propose(json!({"from_git": "worktree", "paths": ["api"]}));
        let kept = shop.reviewer.ok("get_proposal", on(id, json!({"path": "api/deep/kept", "whole_file": true})));
        assert_eq!(kept["content"], "kept\n");
        assert_eq!(shop.land_worktree().0, json!(["api/new", "notes/idea", "web/new", "web/page"]), "{mode}");
    }
}

#[test]
fn a_large_binary_is_moved_shrunk_and_deleted_in_a_few_bytes() {
    let repo = repo();
    repo.write("model.bin", noise(1, 9_000_000));
    repo.write("other.bin", noise(2, 9_000_000));
    repo.commit("Weights");
    let mut shop = Shop::around(repo);
    shop.commit().ok();
    let path = |name: &str| shop.repo.path().join(name);
    let (model, moved, list) = (path("model.bin"), path("moved.bin"), path("list.txt"));

    fs::rename(model, &moved).unwrap();
    shop.repo.write("other.bin", b"\0small");
    let (files, diff) = shop.land_worktree();
    assert_eq!(files, json!(["moved.bin", "other.bin"]));
    assert!(diff.contains("rename from model.bin") && diff.len() < 1000, "{diff}");

    fs::remove_file(moved).unwrap();
    fs::remove_file(list).unwrap();
    let (files, diff) = shop.land_worktree();
    assert_eq!(files, json!(["list.txt", "moved.bin"]));
    assert!(diff.contains("-two\n") && diff.len() < 1000, "{diff}");
    let id = &shop.author.propose(json!({"from_git": "HEAD"}));
    assert_eq!(shop.author.ok("get_proposal", just(id))["diff"], diff);

    shop.git("checkout --quiet --detach HEAD^").ok();
    shop.repo.write(".git/change.diff", diff);
    shop.git("apply --index .git/change.diff").ok();
    assert_eq!(shop.git("diff --cached main").ok(), "");
}

#[test]
fn a_large_file_behind_a_filter_is_taken_as_git_stores_it() {
    let mut shop = Shop::new();
    shop.repo.git(&["config", "filter.pointer.clean", "cksum"]);
    shop.repo.write(".gitattributes", "*.big filter=pointer -text\n");
    shop.repo.write("film.big", vec![0; 40 << 20]);
    let (files, diff) = shop.land_worktree();
    assert_eq!(files, json!([".gitattributes", "film.big"]));
    assert!(diff.ends_with(" 41943040\n"), "{diff}");

    for bytes in [vec![0; 40 << 20], "line\n".repeat(2 << 20).into_bytes()] {
        shop.repo.write("dump/film.raw", bytes);
        let refusal = shop.author.refused("create_review", json!({"intent": "x", "from_git": "worktree"}));
        assert_eq!(refusal["code"], "too_large");
        mentions(&refusal, "untracked dump/");
    }
}

#[test]
fn a_huge_untracked_directory_is_refused_by_name_and_blocks_nothing_narrower() {
    let mut shop = Shop::new();
    shop.stage("list.txt", "staged\n");
    (0..10_001).for_each(|number| shop.repo.write(&format!("sub/venv/{}/{number}.py", number / 500), ""));
    shop.repo.write("notes/idea", "idea\n");
    let refusal = shop.author.refused("create_review", json!({"intent": "x", "from_git": "worktree"}));
    assert_eq!(refusal["code"], "too_large");
    mentions(&refusal, "sub/venv/ has 10001");
    for (source, paths) in [("staged", &[][..]), ("worktree", &["list.txt"]), ("worktree", &["*.txt"])] {
        let reply = shop.capture(source, paths);
        assert_eq!(column(&reply["affected_files"], "path"), json!(["list.txt"]));
        assert_eq!(column(&reply["left_out"], "path"), json!(["notes/idea", "sub/venv/"]));
    }
    has(&shop.capture("worktree", &["sub/venv/0/7.py"]), json!({"left_out_total": 10_002}));
}

#[test]
fn a_link_out_of_the_repository_is_left_out_until_it_is_staged() {
    let mut shop = Shop::new();
    let (root, outside) = (shop.repo.path().to_owned(), shop.home.beside("notes"));
    fs::write(&outside, "private\n").unwrap();
    fs::remove_file(root.join("long.txt")).unwrap();
    for (link, target) in [
        ("absolute", outside.as_str()),
        ("long.txt", &outside),
        ("sub/dangling", "../../nowhere"),
        ("sub/inside", "../list.txt"),
        ("through", "absolute"),
    ] {
        symlink(target, root.join(link)).unwrap();
    }
    let reply = shop.capture("worktree", &[]);
    assert_eq!(column(&reply["affected_files"], "path"), json!(["sub/inside"]));
    assert_eq!(column(&reply["left_out"], "path"), json!(["absolute", "long.txt", "sub/dangling", "through"]));
    mentions(&reply["left_out"][1], "points outside");

    shop.git("add --all").ok();
    assert_eq!(shop.land_worktree().0, json!(["absolute", "long.txt", "sub/dangling", "sub/inside", "through"]));
}

#[test]
fn new_files_keep_their_modes_and_may_replace_a_directory() {
    let mut shop = Shop::new();
    let root = shop.repo.path().to_owned();
    fs::remove_dir_all(root.join("sub")).unwrap();
    fs::remove_file(root.join("list.txt")).unwrap();
    for (path, content) in [("sub", "file\n"), ("list.txt/now", "directory\n"), ("empty", ""), ("r*n é", "#!/bin/sh\n")]
    {
        shop.repo.write(path, content);
    }
    fs::set_permissions(root.join("r*n é"), fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(shop.land_worktree().0, json!(["empty", "list.txt", "list.txt/now", "r*n é", "sub", "sub/keep.txt"]));
}
