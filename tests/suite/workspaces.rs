//! The trees that checks and workers run in.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;

use crate::support::*;

struct Shop {
    home: Home,
    repo: Repo,
}

impl Shop {
    fn with(files: &[(&str, &str)]) -> Self {
        Self { home: home(), repo: Repo::with(files) }
    }

    fn human(&self, args: &[&str]) -> Run {
        self.home.human(&[&["--project", self.repo.dir()], args].concat())
    }

    fn set(&self, script: &str) {
        self.human(&["check", "set", "look", "--", "sh", "-ec", script]).ok();
    }

    fn log(&self) -> String {
        let shown: Value = serde_json::from_str(&self.human(&["--json", "check", "log", "look"]).ok()).unwrap();
        text(&shown["log"]).trim().into()
    }

    /// What a script that must pass prints.
    #[track_caller]
    fn sees(&self, script: &str, options: &[&str]) -> String {
        self.set(script);
        self.human(&[&["check", "run", "--again"], options].concat()).ok();
        self.log()
    }

    fn slots(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.home.path().join("workspaces")).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    fn tree(&self) -> PathBuf {
        let [slot] = &self.slots()[..] else { panic!("{:?}", self.slots()) };
        slot.join("tree")
    }

    fn add_submodule(&self, library: &Repo) {
        self.repo.git(&["-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library.dir(), "lib"]);
        self.repo.commit("Add the library");
    }

    /// Like git-crypt, it finds its key in the git directory.
    fn add_cipher(&self) {
        let cipher = r#"test -e "$(git rev-parse --git-dir)/git-crypt/key" && tr a-z n-za-m"#;
        self.repo.write(".git/git-crypt/key", "");
        for (key, value) in [("clean", cipher), ("smudge", cipher), ("required", "true")] {
            self.repo.git(&["config", &format!("filter.cipher.{key}"), value]);
        }
        self.repo.write(".gitattributes", "vault.txt filter=cipher\n");
        self.repo.write("vault.txt", "hello\n");
        self.repo.commit("Add the vault");
    }
}

#[test]
fn only_changed_files_are_touched_and_only_ignored_output_stays() {
    let shop = Shop::with(&[("a", "1\n"), ("b", "1\n"), ("gone", ""), (".gitignore", "out/\n")]);
    shop.sees("mkdir out hidden; touch out/built stray; git init -q hidden", &[]);
    let written = |name| fs::metadata(shop.tree().join(name)).map(|it| (it.mtime(), it.mtime_nsec())).unwrap();
    let before = [written("a"), written("b")];
    shop.repo.write("b", "2\n");
    shop.repo.write("new", "");
    fs::remove_file(shop.repo.path().join("gone")).unwrap();
    assert_eq!(shop.sees("echo * out/*; cat b", &[]), "a b new out out/built\n2");
    let changed = written("b");
    assert!(written("a") == before[0] && changed > before[1]);
    assert_eq!(shop.sees("cat b", &["--commit", "HEAD"]), "1");
    assert!(written("b") > changed);
}

#[test]
fn what_a_check_did_to_tracked_files_is_shown_and_undone() {
    let shop = Shop::with(&[("a", "1\n"), ("src/b", "1\n"), (".gitignore", "out\n")]);
    let outside = shop.home.beside("outside");
    fs::create_dir(&outside).unwrap();
    shop.set(&format!("cp -p a /tmp/a; echo 2 > a; touch -r /tmp/a a; rm -r src; ln -s {outside} src"));
    shop.human(&["check", "run"]).failed();
    assert!(shop.log().contains("-1\n+2\n") && shop.log().contains("a/src/b"), "{}", shop.log());
    assert_eq!(shop.sees("cat a src/b; test ! -L src", &[]), "1\n1");
    assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
}

#[test]
fn git_works_in_a_check_and_leaves_the_users_repository_alone() {
    let shop = Shop::with(&[("a", "1\n")]);
    shop.repo.git(&["tag", "-a", "v1", "-m", "One"]);
    shop.repo.write("b", "2\n");
    let state =
        || ["worktree list", "for-each-ref", "count-objects"].map(|it| shop.repo.git(&Vec::from_iter(it.split(' '))));
    let before = state();
    let script =
        "git status --porcelain; git ls-files; git describe | cut -c1-4; git show main:a; git diff --name-only v1
        git branch mine; echo 3 | git hash-object -w --stdin > /dev/null; git rev-parse --show-toplevel";
    assert_eq!(shop.sees(script, &[]), format!("a\nb\nv1-1\n1\nb\n{}", shop.repo.dir()));
    assert_eq!(state(), before);
}

#[test]
fn nothing_in_the_tree_decides_what_the_host_runs() {
    let (shop, library) = (Shop::with(&[("filter.sh", "cat\n"), ("a", "1\n")]), repo());
    let mark = shop.home.beside("mark");
    shop.add_submodule(&library);
    shop.repo.git(&["config", "filter.own.smudge", "sh filter.sh"]);
    shop.repo.write(".gitattributes", "z filter=own\n");
    shop.repo.write("z", "1\n");
    shop.repo.write("filter.sh", format!("touch {mark}; cat\n"));
    shop.repo.commit("Change the filter");
    shop.repo.write("filter.sh", "cat\n");
    let script = format!(
        "for it in . lib; do rm -f $it/.git/commondir; git init -q $it 2> /dev/null || :
         printf '[core]\\nfsmonitor = touch {mark}\\n' >> $it/.git/config; done; cat z"
    );
    for _ in 0..2 {
        assert_eq!(shop.sees(&script, &["--commit", "HEAD"]), "1");
    }
    assert!(!fs::exists(mark).unwrap());
}

#[test]
fn the_users_list_names_the_ignored_files_that_are_copied() {
    let shop = Shop::with(&[(".gitignore", ".env\nkey\nlinked\ncerts/\npackages/\n"), (".worktreeinclude", "key\n")]);
    for path in [".env", "app/.env", "key", "certs/dev/a.pem", "certs/b.txt", "packages/x/.env", "untracked"] {
        shop.repo.write(path, "1\n");
    }
    symlink("key", shop.repo.path().join("linked")).unwrap();
    shop.repo.write(".worktreeinclude", ".env\nlinked\nuntracked\ncerts/**/*.pem\n");
    let listed = || shop.sees("git ls-files --others", &["--commit", "HEAD"]);
    assert_eq!(listed(), ".env\napp/.env\ncerts/dev/a.pem");
    shop.repo.write(".worktreeinclude", "/.env\n");
    shop.repo.write(".env", "2\n");
    assert_eq!((listed(), shop.sees("cat .env", &[])), (".env".into(), "2".into()));
}

#[test]
fn submodules_and_filters_are_checked_out() {
    let (shop, library) = (Shop::with(&[("a", "1\n")]), Repo::with(&[("version", "1\n")]));
    shop.add_submodule(&library);
    shop.add_cipher();
    shop.repo.git(&["lfs", "install", "--local", "--skip-repo"]);
    shop.repo.git(&["lfs", "track", "*.bin"]);
    shop.repo.write("large.bin", "large\n".repeat(1000));
    shop.repo.commit("Add a large file");
    let script = "cat vault.txt lib/version; wc -l < large.bin; git status --porcelain; git -C lib ls-files";
    assert_eq!(shop.sees(script, &[]), "hello\n1\n1000\nversion");
    assert_eq!(shop.sees("git submodule --quiet update --init; git submodule status | grep -c '^ '", &[]), "1");

    shop.repo.write("lib/version", "2\n");
    shop.repo.git(&["-C", "lib", "commit", "-qam", "Never pushed"]);
    shop.repo.commit("Move the library");
    shop.repo.write("large.bin", "small\n");
    shop.repo.write("vault.txt", "again\n");
    assert_eq!(shop.sees(script, &[]), "again\n2\n1\nversion");
    assert_eq!(shop.sees("touch large.bin vault.txt; cat lib/version", &["--commit", "HEAD^"]), "1");

    shop.set("echo 3 > lib/version");
    shop.human(&["check", "run"]).failed();
    assert!(shop.log().contains("+++ b/lib/version"), "{}", shop.log());
}

#[test]
fn sparse_shallow_partial_and_linked_checkouts_give_the_whole_tree() {
    let origin = Repo::with(&[("near/a", "1\n"), ("far/b", "2\n")]);
    origin.commit("Second");
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    let (home, url) = (home(), format!("file://{}", origin.dir()));
    let [clone, linked] = ["clone", "linked"].map(|name| home.beside(name));
    origin.git(&["clone", "-q", "--depth=1", "--filter=blob:none", "--sparse", &url, &clone]);
    origin.git(&["-C", &clone, "sparse-checkout", "set", "--sparse-index", "near"]);
    origin.git(&["-C", &clone, "worktree", "add", "-q", &linked]);
    for checkout in [&linked, &clone] {
        fs::write(format!("{checkout}/near/a"), "3\n").unwrap();
        let human = |args: &[&str]| home.human(&[&["--project", checkout], args].concat()).ok();
        human(&["check", "set", "look", "--", "sh", "-ec", "cat near/a far/b; git rev-list --count HEAD"]);
        human(&["check", "run", "--again"]);
        assert!(human(&["check", "log", "look"]).contains("3\n2\n2"));
    }
}

#[test]
fn the_users_packages_are_seen_and_never_changed() {
    let shop = Shop::with(&[(".gitignore", ".venv/\nnode_modules/\n"), ("web/package.json", "{}")]);
    shop.repo.write(".venv/tool", "1\n");
    shop.repo.write("web/node_modules/tool", "2\n");
    for _ in 0..2 {
        assert_eq!(shop.sees("cat .venv/tool web/node_modules/tool; rm .venv/tool 2> /dev/null || :", &[]), "1\n2");
    }
    shop.human(&["worktree", "setup", "--", "sh", "-ec", "mkdir .venv; echo 3 > .venv/tool"]).ok();
    assert_eq!(shop.sees("cat .venv/tool", &[]), "3");
    assert_eq!(shop.repo.read(".venv/tool"), "1\n");
}

#[test]
fn set_up_runs_once_and_again_when_a_lock_file_changes() {
    let shop = Shop::with(&[("a", "1\n"), ("uv.lock", "one\n")]);
    let set =
        ["--project", shop.repo.dir(), "worktree", "setup", "--", "sh", "-c", "cat uv.lock >> made; echo >> uv.lock"];
    assert!(shop.home.script(&set).failed().contains("Only the human"));
    shop.home.human(&set).ok();
    assert!(shop.human(&["worktree", "setup"]).ok().contains("cat uv.lock"));
    let made = || shop.sees("cat made; git status --porcelain", &[]);
    assert_eq!(made(), "one");
    shop.repo.write("a", "2\n");
    assert_eq!(made(), "one");
    shop.repo.write("uv.lock", "two\n");
    assert_eq!(made(), "one\ntwo");

    shop.human(&["worktree", "setup", "--", "sh", "-c", "echo no such package; exit 3"]).ok();
    assert!(shop.human(&["check", "run"]).stdout.contains("no such package"));
    assert!(shop.human(&["worktree", "setup", "--remove"]).ok().contains("no set-up command"));
    shop.sees("true", &[]);
}

#[test]
fn a_kill_while_files_are_written_is_recovered_from() {
    let shop = Shop::with(&[(".gitattributes", "z filter=slow\n"), (".gitignore", "forced\n"), ("z", "1\n")]);
    shop.sees("true", &[]);
    let [hold, held] = ["hold", "held"].map(|name| shop.home.beside(name));
    let slow = format!("touch {held}; while [ -e {hold} ]; do sleep 0.02; done; cat");
    shop.repo.git(&["config", "filter.slow.smudge", &slow]);
    shop.repo.write("forced", "");
    shop.repo.write("z", "2\n");
    shop.repo.git(&["add", "--force", "forced"]);
    fs::write(&hold, "").unwrap();
    let mut running = Process::spawn(shop.home.command(&["--project", shop.repo.dir(), "check", "run"]));
    eventually("git is writing files", || fs::exists(&held).unwrap().then_some(()));
    running.kill();
    shop.repo.git(&["config", "--unset", "filter.slow.smudge"]);
    assert_eq!(shop.sees("test ! -e forced; cat z", &["--commit", "HEAD"]), "1");
    fs::remove_file(hold).unwrap();
}

#[test]
fn a_typed_diff_is_checked_only_on_the_commit_that_it_was_typed_against() {
    let shop = Shop { home: home(), repo: repo() };
    shop.set("grep -q typed list.txt");
    let mut author = shop.home.stdio(shop.repo.path(), &[]);
    let mut outcome = |diff: String| {
        let id = author.propose(json!({"diff": diff}));
        let mut status = || Some(author.ok("get_review_status", just(&id))["checks"][0]["status"].take());
        eventually("the check has a result", || status().filter(|status| status != "pending"))
    };
    assert_eq!(outcome(edit("typed")), "passed");
    shop.repo.write("list.txt", "one\ntyped already\nthree\n");
    assert_eq!(outcome(edit("typed already")), "passed");
    shop.repo.write("list.txt", "zero\none\ntwo\nthree\n");
    let beside_other_work = "--- a/list.txt\n+++ b/list.txt\n@@ -2,3 +2,3 @@\n one\n-two\n+typed\n three\n";
    assert_eq!(outcome(beside_other_work.into()), "unavailable");
}

#[test]
fn trees_go_with_a_purge_and_with_their_repository() {
    let shop = Shop { home: home(), repo: repo() };
    shop.repo.write("list.txt", "a secret\n");
    let id = shop.home.stdio(shop.repo.path(), &[]).propose(json!({"from_git": "worktree"}));
    shop.sees("true", &[]);
    assert_eq!(fs::read_to_string(shop.tree().join("list.txt")).unwrap(), "a secret\n");
    shop.human(&["purge", &id, "--yes"]).ok();
    assert_eq!(shop.slots(), [] as [PathBuf; 0]);

    shop.sees("true", &[]);
    fs::remove_dir_all(shop.repo.path()).unwrap();
    let _ = fs::remove_file(shop.home.path().join("tidied"));
    let _server = shop.home.serve(&[]);
    eventually("the tree is removed", || shop.slots().is_empty().then_some(()));
}

/// Has one worker start, and returns how it ended.
fn start_worker(shop: &Shop, script: &str) -> Value {
    shop.human(&["runner", "set", "worker", "--max", "1", "--", "sh", "-c", script]).ok();
    shop.home.stdio(shop.repo.path(), &[]).ok("submit_task", json!({"description": "Look around"}));
    let mut server = shop.home.serve(&[]);
    let ended = eventually("a worker ends", || {
        let shown: Value = serde_json::from_str(&shop.human(&["--json", "runner", "show"]).ok()).unwrap();
        shown["agents"].as_array()?.iter().find(|agent| agent["status"] == "terminated").cloned()
    });
    server.terminate();
    ended
}

#[test]
fn a_workers_tree_is_prepared_in_the_same_way() {
    let shop = Shop::with(&[(".gitignore", ".env\nmade\n"), (".worktreeinclude", ".env\n")]);
    let library = Repo::with(&[("version", "1\n")]);
    shop.add_submodule(&library);
    shop.add_cipher();
    shop.repo.write(".env", "teal\n");
    shop.human(&["worktree", "setup", "--", "sh", "-ec", "git ls-files lib > made; rm lib/.git; echo >> .gitignore"])
        .ok();
    let ended = start_worker(&shop, "cat .env lib/version vault.txt made; git -C lib ls-files; git status --porcelain");
    assert_eq!(fs::read_to_string(text(&ended["log"])).unwrap(), "teal\n1\nhello\nlib\nversion\n");
    assert_eq!(ended["kept"], Value::Null);
}

#[test]
fn a_worker_that_cannot_be_set_up_leaves_nothing() {
    let shop = Shop::with(&[("a", "1\n")]);
    shop.human(&["worktree", "setup", "--", "sh", "-c", "touch half; echo no such package; exit 3"]).ok();
    mentions(&start_worker(&shop, "true")["reason"], "set-up failed with exit code 3. no such package");
    assert_eq!(shop.repo.git(&["branch", "--list", "docket/*"]), "");
    assert_eq!(shop.repo.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_workers_commits_in_a_submodule_are_kept() {
    let (shop, library) = (Shop::with(&[("a", "1\n")]), repo());
    shop.add_submodule(&library);
    let script = "cd lib; git -c user.name=W -c user.email=w@example.invalid commit -q --allow-empty -m Mine
        git checkout -q HEAD^";
    mentions(&start_worker(&shop, script)["kept"], "a submodule has commits");
}

#[test]
fn a_path_into_another_worktree_leads_to_the_revision_and_to_that_worktrees_packages() {
    let shop = Shop::with(&[("a", "base\n"), (".gitignore", ".venv/\n")]);
    let other = shop.home.beside("other");
    shop.repo.git(&["worktree", "add", "--quiet", &other]);
    fs::create_dir(format!("{other}/.venv")).unwrap();
    fs::write(format!("{other}/.venv/tool"), "tool\n").unwrap();
    shop.repo.write("a", "revision\n");
    let (venv, script) = (format!("VIRTUAL_ENV={other}/.venv"), format!("cat {other}/a $VIRTUAL_ENV/tool"));
    shop.human(&["check", "set", "look", "--env", &venv, "--", "sh", "-ec", &script]).ok();
    shop.human(&["check", "run"]).ok();
    assert_eq!(shop.log(), "revision\ntool");
}

#[test]
fn a_failure_is_not_remembered_past_the_install_that_cures_it() {
    let shop = Shop::with(&[(".gitignore", ".venv/\n")]);
    shop.repo.write(".venv/lib/python3/site-packages/first", "");
    shop.set("cat .venv/lib/python3/site-packages/second");
    assert!(!shop.human(&["check", "run"]).success);
    shop.repo.write(".venv/lib/python3/site-packages/second", "");
    shop.human(&["check", "run"]).ok();
}

#[test]
fn a_formatter_that_finds_no_file_in_the_base_still_blames_the_change() {
    let shop = Shop::with(&[("a", "1\n")]);
    shop.set("sed -i 's/ $//' *.txt");
    shop.repo.write("new.txt", "line \n");
    let mut author = shop.home.stdio(shop.repo.path(), &[]);
    let reply = author.ok("create_review", json!({"intent": "Add it", "from_git": "worktree", "wait": true}));
    assert_eq!(reply["checks"][0]["status"], "failed");
}
