//! Docket makes the diff, and leaves the repository as it was.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

/// Every byte under a directory, `.git` included.
fn contents(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { contents(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() })
        .collect()
}

fn busy_repo() -> Repo {
    let repo = Repo::with(&[("list.txt", LIST), ("src/a.txt", "a\n"), (".gitignore", "*.log\n")]);
    repo.write("src/a.txt", "staged\n");
    repo.git(&["add", "src/a.txt"]);
    repo.write("list.txt", "one\n2\nthree\n");
    for (path, content) in
        [("src/new.txt", "new\n"), (".env", "hunter2\n"), ("deploy/id_rsa", "hunter2\n"), ("build.log", "noise\n")]
    {
        repo.write(path, content);
    }
    repo
}

fn taken(client: &mut Client, source: &str, paths: &[&str]) -> Value {
    client.ok("create_review", json!({"intent": "Tidy", "from_git": source, "paths": paths}))
}

#[test]
fn staged_takes_only_the_index() {
    let (home, repo) = (home(), busy_repo());
    let reply = taken(&mut home.stdio(repo.path(), &[]), "staged", &[]);
    assert_eq!(column(&reply["affected_files"], "path"), json!(["src/a.txt"]));
    assert_eq!(column(&reply["left_out"], "path"), json!([".env", "deploy/id_rsa", "list.txt", "src/new.txt"]));
}

#[test]
fn worktree_takes_new_files_but_not_secrets() {
    let (home, repo) = (home(), busy_repo());
    let mut client = home.stdio(&repo.path().join("src"), &[]);
    let reply = taken(&mut client, "worktree", &[]);
    assert_eq!(column(&reply["affected_files"], "path"), json!(["list.txt", "src/a.txt", "src/new.txt"]));
    assert_eq!(column(&reply["left_out"], "path"), json!([".env", "deploy/id_rsa"]));
    let diff = client.ok("get_proposal", just(text(&reply["review_id"])))["diff"].take();
    assert!(!text(&diff).contains("hunter2"));

    let clean = repo.worktree("clean");
    clean.write("change.diff", text(&diff));
    clean.git(&["apply", "change.diff"]);
    ["list.txt", "src/a.txt", "src/new.txt"].iter().for_each(|path| assert_eq!(clean.read(path), repo.read(path)));
}

#[test]
fn paths_narrow_the_change() {
    let (home, repo) = (home(), busy_repo());
    let reply = taken(&mut home.stdio(repo.path(), &[]), "worktree", &["src"]);
    assert_eq!(column(&reply["affected_files"], "path"), json!(["src/a.txt", "src/new.txt"]));
    assert_eq!(column(&reply["left_out"], "path"), json!([".env", "deploy/id_rsa", "list.txt"]));
}

#[test]
fn a_commit_or_a_range_is_taken_whatever_the_users_diff_settings() {
    let (home, repo) = (home(), repo());
    for name in ["a", "b"] {
        repo.write(name, "x\n");
        repo.commit(name);
    }
    for (key, value) in [("diff.noprefix", "true"), ("color.ui", "always"), ("diff.external", "false")] {
        repo.git(&["config", key, value]);
    }
    let mut client = home.stdio(repo.path(), &[]);
    for (source, paths, files) in [
        ("HEAD", &[][..], json!(["b"])),
        ("HEAD~2", &[], json!(["list.txt"])),
        ("HEAD~2..HEAD", &[], json!(["a", "b"])),
        ("HEAD~2...main", &["a"], json!(["a"])),
    ] {
        assert_eq!(column(&taken(&mut client, source, paths)["affected_files"], "path"), files, "{source}");
    }
}

#[test]
fn a_source_that_gives_no_change_is_refused() {
    let (home, repo) = (home(), repo());
    let server = home.serve(&[]);
    let (mut client, before) = (server.client(), contents(repo.path()));
    for (source, code) in [
        ("worktree", "empty_change"),
        ("staged", "empty_change"),
        ("absent..HEAD", "invalid_argument"),
        ("--output=made", "invalid_argument"),
    ] {
        assert_eq!(
            client.code("create_review", json!({"intent": "x", "from_git": source, "project": repo.dir()})),
            code,
            "{source}"
        );
    }
    assert_eq!(client.code("create_review", json!({"intent": "x", "from_git": "worktree"})), "no_repository");
    assert_eq!(
        client.code("create_review", json!({"intent": "x", "from_git": "HEAD", "diff": edit("2")})),
        "invalid_argument"
    );
    assert!(contents(repo.path()) == before);
}

#[test]
fn each_author_is_checked_in_its_own_worktree() {
    let (home, repo) = (home(), repo());
    let other = repo.worktree("feature");
    other.write("list.txt", "one\nother\nthree\n");
    let server = home.serve(&[]);
    let mut client = server.client();
    let proposal =
        |tree: &Repo| json!({"intent": "x", "project": tree.dir(), "diff": edit("2").replace("two", "other")});
    assert_eq!(client.code("create_review", proposal(&repo)), "diff_does_not_apply");
    assert_eq!(client.ok("create_review", proposal(&other))["project"], "shop");
}

#[test]
fn a_full_flow_changes_no_byte_of_the_tree_the_index_or_the_refs() {
    let (home, repo) = (home(), busy_repo());
    let before = contents(repo.path());
    let (mut author, mut reviewer) = (home.stdio(repo.path(), &[]), home.stdio(repo.path(), &[]));
    for source in [json!({"from_git": "worktree"}), json!({"from_git": "staged"}), json!({"diff": edit("2")})] {
        let id = &author.propose(source);
        reviewer.ok("claim_review", just(id));
        reviewer.ok(
            "submit_verdict",
            on(id, json!({"verdict": "changes_requested", "reason": "So", "counter_patch": edit("3")})),
        );
        author.ok("accept_counter_patch", just(id));
        home.human(&["review", "approve", id]).ok();
        author.ok("close_review", just(id));
    }
    let after = contents(repo.path());
    let changed: Vec<_> =
        before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
    assert!(changed.is_empty(), "{changed:?}");
}

#[test]
fn a_revision_keeps_its_paths_until_it_is_given_others() {
    let (home, repo) = (home(), busy_repo());
    let first = taken(&mut home.stdio(repo.path(), &[]), "worktree", &["list.txt", "only-in-paths"]);
    let (id, mut author) = (text(&first["review_id"]), home.stdio(repo.path(), &[]));
    for (paths, files, is_kept) in [
        (json!(null), json!(["list.txt"]), true),
        (json!(["."]), json!(["list.txt", "src/a.txt", "src/new.txt"]), false),
        (json!(null), json!(["list.txt", "src/a.txt", "src/new.txt"]), false),
        (json!(["src", "only-in-paths"]), json!(["src/a.txt", "src/new.txt"]), false),
        (json!([]), json!(["src/a.txt", "src/new.txt"]), true),
    ] {
        let reply = author.ok("create_review", on(id, json!({"from_git": "worktree", "paths": paths})));
        assert_eq!(column(&reply["affected_files"], "path"), files);
        assert_eq!(reply["notes"].to_string().contains("paths were kept"), is_kept, "{reply}");
    }
    // A refused revision changes nothing.
    assert_eq!(
        author.code("create_review", on(id, json!({"from_git": "worktree", "paths": ["none"]}))),
        "empty_change"
    );
    let reply = author.ok("create_review", on(id, json!({"from_git": "staged"})));
    assert_eq!(column(&reply["affected_files"], "path"), json!(["src/a.txt"]));

    home.human(&["purge", id, "--yes"]).ok();
    assert!(!String::from_utf8_lossy(&fs::read(home.file()).unwrap()).contains("only-in-paths"));
}

#[test]
fn a_capture_names_another_agents_open_review_of_its_files() {
    let (home, repo) = (home(), busy_repo());
    let (mut one, mut other) = (home.stdio(repo.path(), &[]), home.stdio(repo.path(), &[]));
    let theirs = &other.propose(json!({"from_git": "worktree", "paths": ["list.txt"], "agent_type": "bea"}));
    assert_eq!(taken(&mut one, "worktree", &["src"])["notes"], json!(null));
    let note = format!("The open review {} by \"bea\" also has \"list.txt\".", &theirs[..8]);
    let notes = taken(&mut one, "worktree", &[])["notes"].take();
    assert!(notes[1].is_null() && text(&notes[0]).starts_with(&note), "{notes}");

    home.human(&["review", "approve", theirs]).ok();
    other.ok("close_review", just(theirs));
    assert_eq!(taken(&mut one, "worktree", &[])["notes"], json!(null));
}
