//! Renames, modes, binaries, line ends, worktrees and nested projects.

use super::*;

#[test]
fn renames_deletions_modes_binaries_links_and_submodules_each_need_their_review() {
    let mut shop = Shop::new();
    let root = shop.repo.path().to_owned();
    let link = |target: &str, name: &str| {
        let _ = fs::remove_file(root.join(name));
        symlink(target, root.join(name)).unwrap();
    };
    let submodule = |repo: &Repo, digit: &str| {
        fs::create_dir_all(root.join("vendor")).unwrap();
        repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},vendor", digit.repeat(40))]);
    };
    let changes: [&dyn Fn(&Repo); 13] = [
        &|repo| drop(repo.git(&["mv", "long.txt", "moved.txt"])),
        &|repo| (repo.git(&["mv", "moved.txt", "again.txt"]), repo.write("again.txt", numbered(&[(9, "nine")]))).1,
        &|_| fs::set_permissions(root.join("list.txt"), fs::Permissions::from_mode(0o755)).unwrap(),
        &|repo| repo.write("image", b"\0\x01\xff"),
        &|repo| repo.write("image", b"\0\x02\xff"),
        &|repo| repo.write("latin", b"caf\xe9\n"),
        &|repo| repo.write("empty", ""),
        &|_| link("list.txt", "link"),
        &|_| link("image", "link"),
        &|_| link("image", "latin"),
        &|repo| submodule(repo, "1"),
        &|repo| submodule(repo, "2"),
        &|repo| drop(repo.git(&["rm", "image", "empty", "link", "list.txt"])),
    ];
    for change in changes {
        change(&shop.repo);
        shop.follow(&shop.commit().failed());
        shop.commit().ok();
    }
    shop.docket(&["gate", "origin/main..HEAD"]).ok();
    shop.git("reset --soft origin/main").ok();
    shop.commit().ok();
    shop.push().ok();
}

#[test]
fn an_approval_covers_no_other_mode_blob_or_half_of_a_rename() {
    let mut shop = Shop::new();
    shop.git("mv long.txt moved.txt").ok();
    shop.repo.write("image", b"\0\x01");
    shop.stage("list.txt", "one\n2\nthree\n");
    shop.approve("staged");
    shop.git("rm --force moved.txt").ok();
    shop.stage("image", b"\0\x02");
    shop.git("update-index --chmod=+x list.txt").ok();
    assert_eq!(
        shop.refused(&[]),
        json!({"image": "other_bytes", "list.txt": "other_bytes", "long.txt": "other_bytes"})
    );
}

#[test]
fn a_typed_diff_counts_for_its_lines_and_not_for_the_blob_that_it_names() {
    let mut shop = Shop::new();
    shop.stage("list.txt", "something else\n");
    let ids = shop.git("rev-parse HEAD:list.txt :list.txt").ok().trim().replace('\n', "..");
    let diff = format!("diff --git a/list.txt b/list.txt\nindex {ids} 100644\n{}", edit("2"));
    shop.approve_with(json!({"diff": diff, "skip_diff_validation": true}));
    assert_eq!(shop.refused(&[]), json!({"list.txt": "other_bytes"}));
    shop.stage("list.txt", "one\n2\nthree\n");
    shop.commit().ok();
}

#[test]
fn every_worktree_has_the_gate_and_the_approvals() {
    let mut shop = Shop::new();
    let other = shop.repo.worktree("other");
    other.write("list.txt", "one\n2\nthree\n");
    shop.git_in(other.path(), &["commit", "-a", "-m", "There"]).ok();
    shop.git_in(other.path(), &["push", "origin", "HEAD"]).failed();
    shop.approve_with(json!({"diff": edit("2")}));
    shop.git_in(other.path(), &["push", "origin", "HEAD"]).ok();
    shop.git("merge --no-ff other").ok();
    shop.push().ok();
}

#[test]
fn a_nested_project_speaks_only_for_its_directory_and_loosens_nothing() {
    let mut shop = Shop::new();
    shop.land("sub/.docket/config.json", r#"{"version": "1.0", "project": {"name": "inner"}}"#);
    let inner = shop.repo.path().join("sub");
    (shop.author, shop.reviewer) = (shop.home.stdio(&inner, &[]), shop.home.stdio(&inner, &["--role", "reviewer"]));
    assert!(shop.author.ok("status", json!({})).to_string().contains("inner"));
    shop.repo.write("list.txt", "one\n2\nthree\n");
    shop.stage("sub/keep.txt", "changed\n");
    shop.approve("staged");
    shop.stage("sub/new.txt", "new\n");
    Run::on_terminal(shop.docket_in(&inner, &["policy", "set", "gate.exempt", "*.txt"])).ok();
    assert_eq!(shop.refused(&[]), json!({"list.txt": "unreviewed", "sub/new.txt": "unreviewed"}));
    says(&Run::of(&mut shop.docket_in(&inner, &["gate"])).failed(), &["list.txt", "sub/new.txt"]);
    shop.human(&["policy", "set", "gate.exempt", "*.txt"]).ok();
    shop.commit().ok();
}

#[test]
fn line_ends_that_git_converts_are_no_changed_bytes() {
    let mut shop = Shop::new();
    let crlf = |text: &str| text.replace('\n', "\r\n");
    let typed = "--- /dev/null\n+++ b/typed.txt\n@@ -0,0 +1,2 @@\n+one\r\n+two\r\n";
    shop.approve_with(json!({"diff": typed}));
    shop.stage("typed.txt", "one\ntwo\n");
    assert_eq!(shop.refused(&[]), json!({"typed.txt": "other_bytes"}));
    shop.git("config core.autocrlf true").ok();
    shop.repo.write("typed.txt", crlf("one\ntwo\n"));
    shop.commit().ok();
    shop.repo.write("list.txt", crlf("one\n2\nthree\n"));
    shop.approve("worktree");
    shop.commit().ok();
    shop.push().ok();
}
