//! The gate stays on beside other hooks and their managers, and Docket says when it is off.
//! The managers here are stand-ins, which lay out their files as the real ones do.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::setup::{CLAUDE, User, script, snapshot};
use crate::support::*;

fn set_up(user: &User, repo: &Repo) {
    let remote = user.home.beside("remote.git");
    repo.git(&["init", "--quiet", "--bare", &remote]);
    repo.git(&["remote", "add", "origin", &remote]);
    user.init(repo, &CLAUDE).ok();
    user.commit(repo).ok();
}

fn docket(user: &User, repo: &Repo, arguments: &[&str]) -> Run {
    Run::of(&mut user.command(repo, "docket", arguments))
}

/// What the `status` tool says, once the three commands are seen to agree with it.
fn gate_off(user: &User, repo: &Repo) -> String {
    let mut agent = Client::stdio(user.command(repo, "docket", &["stdio"])).initialized();
    let off = agent.ok("status", json!({}))["gate_off"].take();
    assert_eq!(agent.ok("inbox", json!({}))["gate_off"], Value::Null);
    for command in ["status", "inbox", "doctor"] {
        let run = docket(user, repo, &[command]);
        assert_eq!(run.success, command != "doctor" || off.is_null(), "{run:?}");
        match off[0]["fix"].as_str() {
            Some(fix) => assert!(run.stdout.contains(fix) && run.stdout.contains(text(&off[0]["problem"])), "{run:?}"),
            None => assert!(!run.stdout.contains("git hooks"), "{run:?}"),
        }
    }
    if off.is_null() { String::new() } else { off.to_string() }
}

/// An unreviewed line gets into main neither by a commit nor by a push.
fn assert_guarded(user: &User, repo: &Repo) {
    repo.write("list.txt", "unreviewed\n");
    for skipping in ["--verify", "--no-verify"] {
        assert!(user.git(repo, &["commit", skipping, "-am", "Slip"]).failed().contains("list.txt"));
    }
    user.git(repo, &["switch", "--quiet", "-C", "side"]).ok();
    user.git(repo, &["commit", "-am", "Slip"]).ok();
    assert!(user.git(repo, &["push", "origin", "side:main"]).failed().contains("list.txt"));
    user.git(repo, &["switch", "--quiet", "main"]).ok();
}

#[test]
fn a_hook_that_no_longer_runs_the_gate_is_reported_and_init_mends_it() {
    let (user, repo) = (User::new(), repo());
    set_up(&user, &repo);
    assert_eq!(gate_off(&user, &repo), "");
    fs::remove_file(repo.path().join(".git/hooks/reference-transaction")).unwrap();
    script(&repo, ".git/hooks/pre-push", "#!/bin/sh\ntrue\n");
    script(&repo, ".git/hooks/pre-merge-commit", "#!/bin/sh\n# docket:begin\nexec docket gate\n# docket:end\n");
    fs::set_permissions(repo.path().join(".git/hooks/pre-commit"), fs::Permissions::from_mode(0o644)).unwrap();
    let said = gate_off(&user, &repo);
    for part in [
        "pre-commit is not executable",
        "pre-merge-commit is edited, or from another version",
        "pre-push is rewritten",
        "reference-transaction is missing",
        "docket init",
    ] {
        assert!(said.contains(part), "no {part:?} in {said}");
    }
    assert!(user.home.script(&["inbox", "--all"]).ok().contains("pre-push is rewritten"));
    assert!(user.home.serve(&[]).get("/").body.contains("pre-push is rewritten"));

    user.init(&repo, &[]).ok();
    assert_eq!(gate_off(&user, &repo), "");
    assert_guarded(&user, &repo);
    repo.git(&["config", "core.hooksPath", "/dev/null"]);
    assert!(gate_off(&user, &repo).contains("Unset core.hooksPath"));
}

#[test]
fn nothing_is_said_of_a_gate_that_nobody_wants() {
    let (user, repo) = (User::new(), repo());
    for options in [&["--dry-run"][..], &["--no-git-hooks"], &[], &["--remove"]] {
        user.init(&repo, options).ok();
        assert_eq!(gate_off(&user, &repo), "");
    }
}

#[test]
fn init_after_a_removal_frees_what_was_committed_in_between() {
    let (user, repo) = (User::new(), repo());
    set_up(&user, &repo);
    user.init(&repo, &["--remove"]).ok();
    repo.write("list.txt", "while it was off\n");
    user.commit(&repo).ok();
    user.init(&repo, &CLAUDE).ok();
    user.git(&repo, &["push", "origin", "main"]).ok();
}

#[test]
fn only_a_branch_that_moves_starts_docket_and_an_earlier_hook_gets_all_its_input() {
    let (user, repo) = (User::new(), repo());
    let earlier = "#!/bin/sh\n[ \"$1\" != prepared ] || cat >> .git/seen\n";
    script(&repo, ".git/hooks/reference-transaction", earlier);
    user.init(&repo, &CLAUDE).ok();
    script(&repo, ".git/bin/docket", "#!/bin/sh\ncat >> .git/judged\n");
    let user = User { path: format!("{}/.git/bin:{}", repo.dir(), user.path), ..user };
    let (zero, head) = ("0".repeat(40), repo.git(&["rev-parse", "HEAD"]).trim().to_owned());
    let tags: String = (0..200).map(|number| format!("{zero} {head} refs/tags/$(v{number})\n")).collect();
    let cases = [
        (format!("{zero} {head} refs/tags/v1\n{zero} {head} HEAD\n"), false),
        (format!("{head} {zero} refs/heads/main\n"), false),
        (format!("{head} {head} refs/heads/main\n"), false),
        (String::new(), false),
        (tags.clone(), false),
        (format!("{zero} {head} HEAD\n{zero} {head} refs/heads/main\n"), true),
        (format!("{tags}{zero} {head} refs/heads/main\n"), true),
    ];
    for (lines, is_judged) in cases {
        [".git/seen", ".git/judged"].iter().for_each(|log| repo.write(log, ""));
        repo.write(".git/lines", &lines);
        for state in ["prepared", "committed"] {
            let input = fs::File::open(repo.path().join(".git/lines")).unwrap();
            Run::of(user.command(&repo, "sh", &[".git/hooks/reference-transaction", state]).stdin(input)).ok();
        }
        assert_eq!(repo.read(".git/seen"), lines);
        assert_eq!(repo.read(".git/judged"), if is_judged { &lines } else { "" });
    }
}

#[test]
fn hooks_find_docket_off_the_path_and_do_without_it_where_init_never_ran() {
    let (mut user, repo) = (User::new(), repo());
    set_up(&user, &repo);
    user.path = "/usr/bin:/bin".into();
    assert_guarded(&user, &repo);

    repo.write(".git/docket-program", "/uninstalled/docket\n");
    assert!(user.commit(&repo).failed().contains("put docket on PATH"));
    let branched = user.git(&repo, &["branch", "other"]);
    assert!(branched.success && branched.stderr.contains("put docket on PATH"), "{branched:?}");

    fs::remove_file(repo.path().join(".git/docket-program")).unwrap();
    repo.write("list.txt", "a teammate's\n");
    let committed = user.commit(&repo);
    assert!(committed.success && committed.stderr.is_empty(), "{committed:?}");
}

#[test]
fn git_lfs_uploads_once_whether_it_came_before_init_or_after() {
    for comes_first in [true, false] {
        let (mut user, repo) = (User::new(), repo());
        script(&repo, ".git/bin/git-lfs", "#!/bin/sh\n{ echo \"$1 $2\"; cut -d' ' -f1; } >> .git/uploads\n");
        user.path = format!("{}/.git/bin:{}", repo.dir(), user.path);
        if comes_first {
            script(&repo, ".git/hooks/pre-push", "#!/bin/sh\ngit lfs pre-push \"$@\"\n");
        }
        set_up(&user, &repo);
        repo.write(".git/lfs/objects/ab", "");
        assert_guarded(&user, &repo);
        user.git(&repo, &["push", "origin", "main"]).ok();
        assert_eq!(repo.read(".git/uploads"), "pre-push origin\nrefs/heads/main\n");
    }
}

fn husky_install(repo: &Repo) {
    repo.git(&["config", "core.hooksPath", ".husky/_"]);
    repo.write(".husky/_/.gitignore", "*");
    for name in ["pre-commit", "pre-merge-commit", "pre-push"] {
        script(
            repo,
            &format!(".husky/_/{name}"),
            &format!("#!/bin/sh\n[ ! -f .husky/{name} ] || sh -e .husky/{name} \"$@\"\n"),
        );
    }
}

#[test]
fn under_husky_a_new_worktree_guards_branches_and_is_reported_until_husky_runs_there() {
    let (user, repo) = (User::new(), repo());
    husky_install(&repo);
    set_up(&user, &repo);
    husky_install(&repo);
    assert_guarded(&user, &repo);

    let worktree = repo.worktree("other");
    assert!(user.git(&worktree, &["update-ref", "refs/heads/main", "side"]).failed().contains("list.txt"));
    for place in [&repo, &worktree] {
        let said = gate_off(&user, place);
        assert!(said.contains(worktree.dir()) && said.contains("Run `npx husky` there."), "{said}");
    }
    husky_install(&worktree);
    assert_eq!(gate_off(&user, &repo), "");
    assert!(user.git(&worktree, &["push", "origin", "side:main"]).failed().contains("list.txt"));

    user.init(&repo, &["--remove"]).ok();
    user.commit(&repo).ok();
    assert_eq!(repo.git(&["ls-files"]), "list.txt\n");
}

#[test]
fn the_gate_is_ready_for_a_husky_that_is_installed_after_init() {
    let (user, repo) = (User::new(), Repo::with(&[(".husky/pre-commit", "true\n"), ("list.txt", LIST)]));
    set_up(&user, &repo);
    assert_guarded(&user, &repo);
    husky_install(&repo);
    assert_eq!(gate_off(&user, &repo), "");
    assert_guarded(&user, &repo);
}

fn lefthook_install(repo: &Repo, config: &str) {
    let config = repo.read(config);
    let rc = config.lines().find_map(|line| line.strip_prefix("rc")).map(|rc| rc.trim_matches([':', '=', ' ', '"']));
    let rc = rc.map(|rc| format!("[ -f {rc} ] && . {rc}\n")).unwrap_or_default();
    for name in ["pre-commit", "pre-push"] {
        let hook =
            format!("#!/bin/sh\n{rc}call_lefthook() {{ echo $1 $(wc -l) >> .git/log; }}\ncall_lefthook {name}\n");
        script(repo, &format!(".git/hooks/{name}"), &hook);
    }
}

#[test]
fn the_gate_outlives_lefthook_install() {
    let configs =
        [("lefthook.yml", "pre-push: {}"), (".lefthook.toml", "[pre-push]\n"), ("lefthook.yml", "rc: ./env.sh\n")];
    for (config, content) in configs {
        let (user, repo) = (User::new(), Repo::with(&[(config, content), ("env.sh", "true\n"), ("list.txt", LIST)]));
        lefthook_install(&repo, config);
        set_up(&user, &repo);
        assert_eq!(gate_off(&user, &repo), "");
        lefthook_install(&repo, config);
        assert_eq!(gate_off(&user, &repo), "");
        assert_eq!(user.report(&repo, &[])["files"], json!([]));
        assert_guarded(&user, &repo);
        repo.write(".git/log", "");
        user.git(&repo, &["push", "origin", "main"]).ok();
        assert_eq!(repo.read(".git/log"), "pre-push 1\n");

        user.init(&repo, &["--remove"]).ok();
        assert_eq!([repo.read(config), repo.read("env.sh")], [content, "true\n"]);
        assert!(!repo.path().join(".docket").exists());
    }
}

fn pre_commit_install(repo: &Repo) {
    let hook = r#"#!/bin/sh
# File generated by pre-commit
[ ! -x "$0.legacy" ] || "$0.legacy" "$@" || exit
[ $# != 0 ] || sed -n 's/^ *entry: //p' .pre-commit-config.yaml | sh -e
"#;
    ["pre-commit", "pre-push"].iter().for_each(|name| script(repo, &format!(".git/hooks/{name}"), hook));
}

#[test]
fn the_gate_outlives_pre_commit_install() {
    let config =
        "repos:\n  - repo: local\n    hooks:\n      - id: mine\n        entry: true\n\n# Stop early\nfail_fast: true\n";
    let (user, repo) = (User::new(), Repo::with(&[(".pre-commit-config.yaml", config), ("list.txt", LIST)]));
    pre_commit_install(&repo);
    let before = snapshot(&repo);
    set_up(&user, &repo);
    let edited = repo.read(".pre-commit-config.yaml");
    assert!(edited.contains("entry: true\n# docket:begin (the commit gate)\n  - repo: local\n"), "{edited}");
    pre_commit_install(&repo);
    assert_eq!(gate_off(&user, &repo), "");
    assert_guarded(&user, &repo);

    // As `install -f` does.
    for name in ["pre-commit", "pre-push"] {
        fs::remove_file(repo.path().join(format!(".git/hooks/{name}.legacy"))).unwrap();
    }
    repo.write("list.txt", "unreviewed\n");
    repo.git(&["add", "list.txt"]);
    assert!(user.git(&repo, &["hook", "run", "pre-commit"]).failed().contains("list.txt"));
    let said = gate_off(&user, &repo);
    assert!(said.contains("hooks, pre-push is rewritten without the gate."), "{said}");

    repo.write("list.txt", LIST);
    user.init(&repo, &[]).ok();
    user.init(&repo, &["--remove"]).ok();
    assert_eq!(snapshot(&repo), before);
}
