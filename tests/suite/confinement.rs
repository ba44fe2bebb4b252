//! What a check can reach. Each probe also runs where it is allowed, to show that it would have worked.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tempfile::TempDir;

use crate::support::*;

const UNCONFINED: &[&str] = &["--no-sandbox"];

struct Scene {
    home: Home,
    repo: Repo,
    /// Not under /tmp, which is hidden as a whole.
    outside: TempDir,
    variables: Vec<(&'static str, String)>,
}

fn put(path: impl AsRef<Path>, content: &str) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

impl Scene {
    fn new() -> Self {
        let outside = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let user = outside.path().join("user");
        fs::create_dir(&user).unwrap();
        Self { home: home(), repo: repo(), outside, variables: vec![("HOME", user.display().to_string())] }
    }

    fn at(&self, path: &str) -> String {
        self.outside.path().join(path).display().to_string()
    }

    fn docket(&self, args: &[&str]) -> std::process::Command {
        let mut command = self.home.command(args);
        command.current_dir(self.repo.path()).envs(self.variables.clone());
        command
    }

    fn human(&self, args: &[&str]) -> Run {
        Run::on_terminal(self.docket(args))
    }

    fn set(&self, options: &[&str], script: &str) {
        self.human(&[&["check", "set", "probe"], options, &["--", "sh", "-c", script]].concat()).ok();
    }

    fn run(&self) -> Value {
        let run = self.human(&["--json", "check", "run", "--again"]);
        let reply = serde_json::Deserializer::from_str(&run.stdout).into_iter::<Value>().next();
        reply.unwrap_or_else(|| panic!("{run:?}")).unwrap()["runs"][0].clone()
    }

    /// What a script prints as a check.
    fn probe(&self, options: &[&str], script: &str) -> String {
        self.set(options, &format!("{script}\ntrue"));
        has(&self.run(), json!({"status": "passed"}));
        let log: Value = serde_json::from_str(&self.human(&["--json", "check", "log", "probe"]).ok()).unwrap();
        text(&log["log"]).trim().into()
    }

    /// Those of `paths` with which a command succeeds. It finds each in `$it`.
    fn those(&self, options: &[&str], paths: &[String], command: &str) -> Vec<String> {
        let script = format!("for it in {}; do ({command}) >/dev/null 2>&1 && echo $it; done", paths.join(" "));
        self.probe(options, &script).lines().map(String::from).collect()
    }
}

const NONE: [&str; 0] = [];

#[test]
fn it_writes_only_its_tree_its_own_tmp_and_what_is_named() {
    let scene = Scene::new();
    let files = [
        scene.at("other/file"),
        scene.at("user/file"),
        scene.at("user/code/file"),
        scene.at("user/.cache/file"),
        scene.home.beside("file"),
        format!("{}/file", scene.repo.dir()),
    ];
    files.iter().for_each(|file| put(file, "before"));
    let changed =
        || files.iter().filter(|file| fs::read_to_string(file).unwrap() != "before").cloned().collect::<Vec<_>>();
    scene.repo.write(".git/info/exclude", "file\n");

    assert_eq!(scene.probe(&[], "echo tree > made; mktemp > /dev/null && cat made"), "tree");
    scene.those(&[], &files, "echo after > $it");
    assert_eq!(changed(), NONE);
    scene.those(&["--write", &scene.at("other")], &files, "echo after > $it");
    assert_eq!(changed(), files[..1]);
    scene.those(UNCONFINED, &files, "echo after > $it");
    assert_eq!(changed(), files);
}

#[test]
fn a_writable_parent_does_not_open_the_repository_or_the_home() {
    let mut scene = Scene::new();
    let linked = scene.repo.worktree("side");
    let main = std::mem::replace(&mut scene.repo, linked);
    let (store, around) = (scene.home.path(), main.path().parent().unwrap().to_str().unwrap());
    let mut files = ["hooks/new", "config.new", "refs/new"].map(|file| format!("{}/.git/{file}", main.dir())).to_vec();
    files.push(format!("{}/new", store.display()));
    fs::create_dir_all(main.path().join(".git/hooks")).unwrap();
    let made = || files.iter().filter(|file| Path::new(file).exists()).cloned().collect::<Vec<_>>();
    let options = ["--write", around, "--write", &scene.home.beside("")];

    scene.those(&options, &files, "touch $it");
    assert_eq!(made(), NONE);
    assert_eq!(scene.those(&options, &[main.dir().into(), store.display().to_string()], "mv $it $it.moved"), NONE);
    scene.probe(&options, &format!("touch {around}/allowed"));
    assert!(Path::new(around).join("allowed").exists());

    for inside in [main.path().join(".git/hooks"), store] {
        let set = scene.human(&["check", "set", "probe", "--write", inside.to_str().unwrap(), "--", "true"]);
        assert!(set.failed().contains("no command may write"));
    }
    scene.those(UNCONFINED, &files, "touch $it");
    assert_eq!(made(), files);
}

#[test]
fn it_reads_neither_the_store_nor_credentials() {
    let mut scene = Scene::new();
    let usual = ".ssh/id_ed25519 .gnupg/key .aws/credentials .config/gcloud/key .kube/config .docker/config.json .netrc \
        .npmrc .pypirc .git-credentials .config/gh/hosts.yml .cargo/credentials.toml .claude/.credentials.json \
        .codex/auth.json .gemini/oauth_creds.json .cache/huggingface/token";
    let mut files: Vec<_> = usual.split_whitespace().map(|file| scene.at(&format!("user/{file}"))).collect();
    files.extend([scene.at("dotfiles/azure/key"), scene.at("cluster.yml")]);
    files.iter().for_each(|file| put(file, "harmless"));
    symlink(scene.at("dotfiles/azure"), scene.at("user/.azure")).unwrap();
    scene.variables.push(("KUBECONFIG", scene.at("cluster.yml")));
    files.push(scene.home.file().display().to_string());

    let read = "grep -q -e harmless -e SQLite $it";
    for options in [&[][..], &["--network"], &["--write", &scene.at(""), "--write", &scene.at("user")]] {
        assert_eq!(scene.those(options, &files, read), NONE, "{options:?}");
    }
    assert_eq!(scene.those(UNCONFINED, &files, read), files);

    let others = ["user/.unheard-of/token", "user/neighbour/lib.rs", "user/.nvm/node"].map(|file| scene.at(file));
    others.iter().for_each(|file| put(file, "harmless"));
    assert_eq!(scene.those(&[], &others, read), others[1..]);
}

#[test]
fn settings_and_variables_come_without_their_secrets() {
    let mut scene = Scene::new();
    put(scene.at("user/.gitconfig"), "[user]\nname = Ada\n[http]\nextraHeader = Bearer \\\n harmless\n");
    put(scene.at("user/.npmrc"), "registry=https://mirror.example\n//mirror.example/:_authToken=harmless\n");
    let secrets = ["GITHUB_TOKEN", "CARGO_REGISTRY_TOKEN", "DATABASE_URL"];
    scene.variables.extend(secrets.map(|name| (name, "harmless".into())));
    scene.variables.extend([("https_proxy", "http://me:harmless@proxy.example".into()), ("RUSTFLAGS", "-g".into())]);
    let script = "env; git config user.name; cat ~/.gitconfig ~/.npmrc /proc/[0-9]*/environ | tr '\\0' '\\n'";

    let closed = scene.probe(&[], script);
    assert!(closed.contains("RUSTFLAGS=-g") && closed.contains("\nAda\n"), "{closed}");
    assert!(!closed.contains("harmless") && !closed.contains(".example"), "{closed}");
    let open = scene.probe(&["--network"], script);
    assert!(open.contains("=http://proxy.example") && open.contains("registry=https://mirror.example"), "{open}");
    assert!(!open.contains("harmless"), "{open}");
    assert_eq!(scene.probe(&["--env", "DATABASE_URL"], "echo $DATABASE_URL$GITHUB_TOKEN"), "harmless");
    assert_eq!(scene.probe(UNCONFINED, "echo $GITHUB_TOKEN"), "harmless");
}

#[test]
fn it_has_only_its_own_loopback_without_network() {
    let (scene, server) = (Scene::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = [server.local_addr().unwrap().to_string()];
    let connect = "perl -MIO::Socket -e 'IO::Socket::INET->new(shift) or die' $it";
    assert_eq!(scene.those(&[], &address, connect), NONE);
    assert_eq!(scene.those(&["--network"], &address, connect), address);

    let own = "$server = IO::Socket::INET->new(Listen => 1, LocalAddr => q(127.0.0.1)); \
        print q(reached) if IO::Socket::INET->new(q(127.0.0.1:) . $server->sockport)";
    assert_eq!(scene.probe(&[], &format!("perl -MIO::Socket -e '{own}'")), "reached");
}

#[test]
fn it_reaches_no_other_process_and_no_socket_of_one() {
    let scene = Scene::new();
    let sockets = [scene.home.beside("socket"), scene.at("socket")];
    let _servers = sockets.each_ref().map(|path| UnixListener::bind(path).unwrap());
    let connect = "perl -MIO::Socket -e 'IO::Socket::UNIX->new(shift) or die' $it";
    assert_eq!(scene.those(&["--network"], &sockets, connect), NONE);
    assert_eq!(scene.those(UNCONFINED, &sockets, connect), sockets);

    let (this, look) = ([std::process::id().to_string()], "grep -q suite /proc/$it/cmdline");
    assert_eq!(scene.those(&[], &this, look), NONE);
    assert_eq!(scene.those(UNCONFINED, &this, look), this);
    assert_eq!(scene.probe(&[], "grep CapEff /proc/self/status"), "CapEff:\t0000000000000000");
}

#[test]
fn a_server_takes_no_request_from_a_check() {
    let scene = Scene::new();
    let server = scene.home.serve(&[]);
    let get = "$s = IO::Socket::INET->new(shift); print $s qq(GET / HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n); print scalar <$s>";
    let script = format!("env -i /usr/bin/perl -MIO::Socket -e '{get}' {}", server.address);
    let mine = Run::of(std::process::Command::new("sh").args(["-c", &script])).ok();
    assert!(mine.contains(" 200 "), "{mine}");
    for options in [&["--network"], UNCONFINED] {
        let answer = scene.probe(options, &script);
        assert!(answer.contains(" 401 "), "{answer}");
    }

    let (started, go) = (scene.at("started"), scene.at("go"));
    scene.set(UNCONFINED, &format!("touch {started}; until test -e {go}; do sleep 0.05; done"));
    let mut running = Process::spawn(scene.docket(&["check", "run"]));
    eventually("the check starts", || Path::new(&started).exists().then_some(()));
    assert_eq!(server.get("/").status, 200);
    put(go, "");
    assert!(running.wait().success());
}

#[test]
fn an_unconfined_check_is_nobody_to_docket() {
    let mut scene = Scene::new();
    let token: Value =
        serde_json::from_str(&scene.human(&["--json", "token", "create", "me", "--role", "human"]).ok()).unwrap();
    let (token, docket, store) = (text(&token["token"]), binary(), scene.home.path());
    scene.variables.push(("DOCKET_TOKEN", token.into()));
    let docket = format!("env -i PATH=$PATH DOCKET_TOKEN={token} {}", docket.display());
    for command in ["check remove probe", "task add something", "backup copy.db"] {
        let said =
            scene.probe(UNCONFINED, &format!("echo [$DOCKET_TOKEN]; {docket} --home {} {command}", store.display()));
        assert!(said.starts_with("[]") && said.contains("cannot use the Docket that runs it"), "{said}");
    }
    let own = scene.probe(UNCONFINED, &format!("{} --home {} check list", binary().display(), scene.at("own")));
    assert!(own.contains("No checks"), "{own}");
}

/// The processes that have this among their arguments.
fn running(argument: &str) -> usize {
    let commands = fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    commands.filter(|command| command.split(|byte| *byte == 0).any(|word| word == argument.as_bytes())).count()
}

#[test]
fn nothing_outlives_its_check_or_docket() {
    let scene = Scene::new();
    for (number, options) in [&[], UNCONFINED].into_iter().enumerate() {
        let seconds = format!("100.{}{number}", std::process::id());
        let are_gone = || eventually("its processes end", || (running(&seconds) == 0).then_some(()));
        scene.probe(options, &format!("sleep {seconds} &"));
        are_gone();

        let script = format!("sleep {seconds} & sleep {seconds}");
        scene.set(&[options, &["--timeout", "1"]].concat(), &script);
        assert_ne!(scene.run()["status"], "passed");
        are_gone();

        scene.set(options, &script);
        let mut docket = scene.docket(&["check", "run"]).stdin(Stdio::null()).spawn().unwrap();
        eventually("the check starts", || (running(&seconds) == 2).then_some(()));
        docket.kill().unwrap();
        docket.wait().unwrap();
        are_gone();
    }
}

#[test]
fn caches_are_the_trees_own_and_only_set_up_adds_to_the_users_packages() {
    let scene = Scene::new();
    let files = [".cargo/registry/a", ".cargo/bin/a", ".cargo/config.toml", ".cache/pre-commit/a"];
    let files = files.map(|file| scene.at(&format!("user/{file}")));
    files.iter().for_each(|file| put(file, "before"));
    let changed =
        || files.iter().filter(|file| fs::read_to_string(file).unwrap() != "before").cloned().collect::<Vec<_>>();

    assert_eq!(scene.those(&[], &files, "grep before $it"), files);
    for (options, kept) in [(&[][..], "x"), (&["--network"], "xx")] {
        assert_eq!(scene.probe(options, "printf x >> ~/.cache/kept; cat ~/.cache/kept"), kept);
        scene.those(options, &files, "echo after > $it");
    }
    assert_eq!(changed(), NONE);

    let script = format!("for it in {}; do echo after > $it; done; true", files.join(" "));
    scene.human(&["worktree", "setup", "--", "sh", "-c", &script]).ok();
    assert_eq!(scene.probe(&[], "cat ~/.cache/pre-commit/a"), "after");
    assert_eq!(changed(), files[..1]);
}

#[test]
fn a_link_left_in_a_cache_is_not_followed() {
    let scene = Scene::new();
    put(scene.at("user/.cache/node/corepack/a"), "");
    let target = PathBuf::from(scene.at("target"));
    fs::create_dir(&target).unwrap();
    scene.probe(&[], "touch ~/.cache/here");
    let cache = scene.home.entries().into_iter().find(|path| path.ends_with("here")).unwrap().with_file_name("node");
    fs::remove_dir_all(&cache).unwrap();
    symlink(&target, &cache).unwrap();
    assert_eq!(scene.probe(&[], "ls ~/.cache/node/corepack"), "a");
    assert_eq!(fs::read_dir(target).unwrap().count(), 0);
}

#[test]
fn without_bubblewrap_a_check_needs_no_sandbox() {
    let mut scene = Scene::new();
    fs::create_dir(scene.at("bin")).unwrap();
    for program in ["git", "sh"] {
        let found = Run::of(std::process::Command::new("sh").args(["-c", &format!("command -v {program}")])).ok();
        symlink(found.trim(), scene.at(&format!("bin/{program}"))).unwrap();
    }
    scene.variables.push(("PATH", scene.at("bin")));
    let refusal = scene.human(&["check", "set", "probe", "--", "sh", "-c", ":"]).failed();
    assert!(refusal.contains("bubblewrap") && refusal.contains("--no-sandbox"), "{refusal}");
    assert_eq!(scene.probe(UNCONFINED, "echo ran"), "ran");
}

#[test]
fn a_long_log_keeps_its_ends_and_its_excerpt_has_the_failure() {
    let scene = Scene::new();
    let log = scene.probe(&[], "echo first; yes filler | head -c 20000000; echo last");
    assert!(log.len() <= 1 << 20 && log.starts_with("first") && log.ends_with("last") && log.contains("were not kept"));

    for failure in [
        "---- adds stdout ----\n\nthread 'adds' panicked at src/lib.rs:5:9:\n  left: 4\n right: 3",
        "______ test_adds ______\n\n>       assert add(1, 2) == 3\nE       assert 4 == 3",
        "  ● shop › adds\n\n    Expected: 3\n    Received: 4",
        "not ok 7 - adds\n  ---\n  expected: 3\n  actual: 4",
        "--- FAIL: TestAdds (0.00s)\n    shop_test.go:9: got 4",
        "shop.c:3:5: error: expected ';'\nmake: *** [Makefile:2: shop] Error 1",
    ] {
        scene.repo.write("failure", format!("\x1b[1;31m{failure}\x1b[0m\n"));
        scene.set(&[], "seq 5000; cat failure; seq 5000; echo 1 of 9 failed; exit 1");
        let run = scene.run();
        let excerpt = text(&run["log"]);
        assert!(excerpt.contains(failure) && excerpt.ends_with("1 of 9 failed"), "{excerpt}");
        assert!(excerpt.len() < 10_000 && excerpt.contains("lines left out") && !excerpt.contains("[0m"), "{excerpt}");
    }
    scene.set(&[], r"printf 'ok 1\n  ---\n  ...\nnot ok 2\n  got: 4\ntest three ... ok\n'; exit 1");
    assert_eq!(scene.run()["log"], "[4 lines of progress left out]\nnot ok 2\n  got: 4");
}
