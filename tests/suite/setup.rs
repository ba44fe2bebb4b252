//! `docket init`, with real git and the hooks that it installs.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::*;

pub const ALL: [&str; 2] = ["--client", "claude,codex,cursor,vscode,gemini,copilot"];
pub const CLAUDE: [&str; 2] = ["--client", "claude"];
const HOOKS: [&str; 4] = ["pre-commit", "pre-merge-commit", "pre-push", "reference-transaction"];

/// A user with Docket on PATH and no client installed.
pub struct User {
    pub home: Home,
    pub path: String,
}

impl User {
    pub fn new() -> Self {
        let home = home();
        let programs = home.beside("bin");
        fs::create_dir(&programs).unwrap();
        symlink(binary(), format!("{programs}/docket")).unwrap();
        Self { home, path: format!("{programs}:/usr/bin:/bin") }
    }

    pub fn command(&self, repo: &Repo, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(repo.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", &self.path).env("HOME", self.home.beside("user")).env("DOCKET_HOME", self.home.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    pub fn init(&self, repo: &Repo, options: &[&str]) -> Run {
        Run::of(self.command(repo, "docket", &["init", "--yes"]).args(options))
    }

    pub fn report(&self, repo: &Repo, options: &[&str]) -> Value {
        serde_json::from_str(&self.init(repo, &[options, &["--json"]].concat()).ok()).unwrap()
    }

    pub fn git(&self, repo: &Repo, arguments: &[&str]) -> Run {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
        Run::of(self.command(repo, "git", &identity).args(arguments))
    }

    pub fn commit(&self, repo: &Repo) -> Run {
        repo.git(&["add", "--all"]);
        self.git(repo, &["commit", "--quiet", "--allow-empty", "-m", "Go on"])
    }

    /// Starts a server as a client's config says to.
    fn connect(&self, repo: &Repo, entry: &Value) -> Client {
        let arguments: Vec<_> = entry["args"].as_array().unwrap().iter().map(text).collect();
        Client::stdio(self.command(repo, text(&entry["command"]), &arguments)).initialized()
    }
}

pub fn parsed(repo: &Repo, path: &str) -> Value {
    serde_json::from_str(&repo.read(path)).unwrap()
}

pub fn script(repo: &Repo, path: &str, content: &str) {
    repo.write(path, content);
    fs::set_permissions(repo.path().join(path), fs::Permissions::from_mode(0o755)).unwrap();
}

/// The mode and content of every file, link and directory in the tree and among git's hooks.
pub fn snapshot(repo: &Repo) -> BTreeMap<PathBuf, (u32, String)> {
    let (mut entries, mut unvisited) = (BTreeMap::new(), vec![repo.path().to_owned(), repo.path().join(".git/hooks")]);
    while let Some(path) = unvisited.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        let content = match fs::read_link(&path) {
            Ok(target) => target.display().to_string(),
            Err(_) if metadata.is_file() => fs::read(&path).unwrap().escape_ascii().to_string(),
            Err(_) => {
                let children = fs::read_dir(&path).unwrap().map(|child| child.unwrap().path());
                unvisited.extend(children.filter(|child| !child.ends_with(".git")));
                String::new()
            }
        };
        if path.extension().is_none_or(|extension| extension != "sample") {
            entries.insert(path, (metadata.permissions().mode(), content));
        }
    }
    entries
}

#[test]
fn a_new_repository_goes_from_init_to_a_reviewed_commit() {
    let (user, repo) = (User::new(), repo());
    user.init(&repo, &CLAUDE).ok();
    user.commit(&repo).ok();

    let mut author = user.connect(&repo, &parsed(&repo, ".mcp.json")["mcpServers"]["docket"]);
    let goal = author.ok("open_goal", json!({"title": "A better list", "criteria": ["It reads well"]}))["id"].take();
    let task = author.ok("submit_task", json!({"description": "Reword line two"}))["task_id"].take();
    author.ok("update_goal", json!({"goal_id": goal, "links": [task]}));
    author.ok("claim_task", json!({"task_id": task}));
    repo.write("list.txt", "one\n2\nthree\n");
    let refusal = user.commit(&repo).failed();
    assert!(refusal.contains("list.txt") && refusal.contains("create_review"), "{refusal}");

    let id = author.propose(json!({"from_git": "staged", "task_id": task}));
    let subagent = repo.read(".claude/agents/docket-reviewer.md");
    let field = |name| subagent.lines().find_map(|line| line.trim().strip_prefix(name)).unwrap();
    let entry = json!({"command": field("command: "), "args": field("args: ").parse::<Value>().unwrap()});
    let mut reviewer = user.connect(&repo, &entry);
    assert_eq!(reviewer.ok("status", json!({}))["you"]["role"], "reviewer");
    reviewer.decide(&id, "approved");

    let stop = parsed(&repo, ".claude/settings.json")["hooks"]["Stop"][0]["hooks"][0]["command"].take();
    let reminder = Run::of(&mut user.command(&repo, "sh", &["-c", text(&stop)])).ok();
    assert!(reminder.contains("\"block\"") && reminder.contains(&id), "{reminder}");

    user.commit(&repo).ok();
    let why = Run::of(&mut user.command(&repo, "docket", &["why", "HEAD"])).ok();
    for part in [text(&goal), "Reword line two", "Tidy the list", "approved"] {
        assert!(why.contains(part), "no {part:?} in {why}");
    }
}

#[test]
fn every_client_gets_its_own_files_with_nothing_of_this_machine_in_them() {
    let (user, repo) = (User::new(), repo());
    let before = snapshot(&repo);
    let report = user.report(&repo, &ALL);
    let tables =
        [(".mcp.json", "mcpServers"), (".cursor/mcp.json", "mcpServers"), (".gemini/settings.json", "mcpServers")];
    for (path, table) in tables {
        has(&parsed(&repo, path)[table]["docket"], json!({"command": "docket", "args": ["stdio"]}));
    }
    let codex = "[mcp_servers.docket]\ncommand = \"docket\"\nargs = [\"stdio\"]\nenv_vars = [\"DOCKET_HOME\"]\n";
    assert_eq!(repo.read(".codex/config.toml"), format!("{codex}default_tools_approval_mode = \"approve\"\n"));
    let stops = [
        (".claude/settings.json", "/hooks/Stop/0/hooks/0", "claude"),
        (".codex/hooks.json", "/hooks/Stop/0/hooks/0", "codex"),
        (".cursor/hooks.json", "/hooks/stop/0", "cursor"),
        (".github/hooks/docket.json", "/hooks/Stop/0", "copilot"),
        (".gemini/settings.json", "/hooks/AfterAgent/0/hooks/0", "gemini"),
    ];
    for (path, pointer, client) in stops {
        assert_eq!(
            parsed(&repo, path).pointer(pointer).unwrap()["command"],
            format!("docket hook stop --client {client}")
        );
    }
    assert_eq!(parsed(&repo, ".cursor/hooks.json")["version"], 1);
    assert!(["AGENTS.md", "CLAUDE.md", "GEMINI.md"].iter().all(|path| repo.read(path).contains("create_review")));
    for path in report["files"].as_array().unwrap().iter().map(|file| text(&file["path"])) {
        let content = repo.read(path);
        let is_local = ["\"/", "'/", " /", "--agent"].iter().any(|sign| content.contains(sign));
        assert!(path.starts_with(".git/") || !is_local, "{path}: {content}");
    }

    let set_up = snapshot(&repo);
    for options in [&ALL[..], &[], &CLAUDE, &["--no-client-hooks", "--no-git-hooks"]] {
        assert_eq!(user.report(&repo, options)["files"], json!([]));
        assert_eq!(snapshot(&repo), set_up);
    }
    user.init(&repo, &["--remove"]).ok();
    assert_eq!(snapshot(&repo), before);
    assert_eq!(user.report(&repo, &["--remove"])["files"], json!([]));
}

#[test]
fn files_keep_their_style_and_come_back_byte_for_byte() {
    let plain = [
        (".mcp.json", "{\n  \"mcpServers\": {\n    \"db\": {\"command\": \"caf\\u00e9\"}\n  }\n}\n"),
        (
            ".claude/settings.json",
            "// mine\n{\n  \"permissions\": {\n    \"allow\": [\"Read\"], // too\n  },\n  /* end */\n}\n",
        ),
        (".gemini/settings.json", "{\n  \"theme\": \"dark\",\n  \"hooks\": {\n    \"AfterAgent\": []\n  }\n}\n"),
        (
            ".codex/config.toml",
            "# mine\nmodel = 'x'\n\n[mcp_servers.db]\n  command = \"db\" # too\n\n[tui]\non = true\n",
        ),
        ("AGENTS.md", "# Notes\n\nBe kind.\n"),
    ];
    let styles: [fn(&str) -> String; 6] = [
        str::to_owned,
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace("  ", "\t"),
        |_| String::new(),
    ];
    for style in styles {
        let (user, repo) = (User::new(), repo());
        plain.iter().for_each(|(path, content)| repo.write(path, style(content)));
        repo.write(".cursor/mcp.json", "{\"mcpServers\":{}}");
        fs::set_permissions(repo.path().join(".mcp.json"), fs::Permissions::from_mode(0o600)).unwrap();
        let before = snapshot(&repo);
        user.init(&repo, &ALL).ok();
        for (path, content) in plain {
            let (old, new) = (style(content), repo.read(path));
            let mut rest = new.chars();
            assert!(old.chars().all(|kept| rest.any(|next| next == kept)), "{path} lost something: {new:?}");
            assert!(new.contains("docket"), "{path}: {new:?}");
            assert_eq!(new.matches("\r\n").count() == new.matches('\n').count(), old.contains('\r'), "{path}: {new:?}");
            assert!(!(old.contains('\t') && new.contains("\n  ")), "{path}: {new:?}");
        }
        assert_eq!(user.report(&repo, &ALL)["files"], json!([]));
        user.init(&repo, &["--remove"]).ok();
        assert_eq!(snapshot(&repo), before);
    }
}

#[test]
fn removal_keeps_later_edits() {
    let (user, repo) = (User::new(), repo());
    repo.write("AGENTS.md", "# Notes\n");
    repo.write(".codex/config.toml", "model = 'x'\n");
    script(&repo, ".git/hooks/pre-commit", "#!/bin/sh\ntrue\n");
    user.init(&repo, &ALL).ok();
    let change = |path, old, new| repo.write(path, repo.read(path).replacen(old, new, 1));
    change(".mcp.json", "{\n    \"docket\"", "{\n    \"db\": {},\n    \"docket\"");
    change(".cursor/mcp.json", "\"stdio\"", "\"stdio\", \"--tools\", \"reviews\"");
    change(".cursor/hooks.json", "\"hooks\": {", "\"hooks\": {\"afterFileEdit\": [{\"command\": \"fmt\"}],");
    let lint = json!({"type": "command", "command": "lint"});
    let mut settings = parsed(&repo, ".claude/settings.json");
    settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(lint.clone());
    repo.write(".claude/settings.json", settings.to_string());
    for path in ["AGENTS.md", ".codex/config.toml", ".git/hooks/pre-commit", ".claude/agents/docket-reviewer.md"] {
        repo.write(path, repo.read(path) + "# later\n");
    }
    assert_eq!(user.report(&repo, &ALL)["files"], json!([]));

    user.init(&repo, &["--remove"]).ok();
    assert_eq!(repo.read(".mcp.json"), "{\n  \"mcpServers\": {\n    \"db\": {}\n  }\n}\n");
    assert_eq!(parsed(&repo, ".claude/settings.json"), json!({"hooks": {"Stop": [{"hooks": [lint]}]}}));
    assert_eq!(
        parsed(&repo, ".cursor/hooks.json"),
        json!({"version": 1, "hooks": {"afterFileEdit": [{"command": "fmt"}]}})
    );
    assert_eq!(repo.read("AGENTS.md"), "# Notes\n# later\n");
    assert_eq!(repo.read(".codex/config.toml"), "model = 'x'\n# later\n");
    assert_eq!(repo.read(".git/hooks/pre-commit"), "#!/bin/sh\ntrue\n# later\n");
    assert!(repo.read(".claude/agents/docket-reviewer.md").ends_with("# later\n"));
    assert!(!repo.path().join(".cursor/mcp.json").exists());
}

#[test]
fn an_entry_that_the_user_wrote_outlives_init_and_removal() {
    for entry in
        [json!({"command": "docket", "args": ["stdio"]}), json!({"type": "http", "url": "http://127.0.0.1:1/mcp"})]
    {
        let (user, repo) = (User::new(), repo());
        let content = json!({"mcpServers": {"docket": entry}}).to_string();
        repo.write(".mcp.json", &content);
        let warnings = user.report(&repo, &CLAUDE)["warnings"].to_string();
        assert_eq!(warnings.contains("your own settings"), entry["url"].is_string(), "{warnings}");
        user.init(&repo, &["--remove"]).ok();
        assert_eq!(repo.read(".mcp.json"), content);
    }
}

#[test]
fn a_clone_is_set_up_already_and_can_be_undone() {
    let (first, second) = (User::new(), User::new());
    let repo =
        Repo::with(&[("AGENTS.md", "# Notes"), (".mcp.json", "{\n  \"mcpServers\": {\n    \"db\": {}\n  }\n}\n")]);
    first.init(&repo, &[&ALL[..], &["--no-git-hooks"]].concat()).ok();
    let changed = column(&second.report(&repo, &[])["files"], "path");
    let hooks = HOOKS.map(|name| format!(".git/hooks/{name}"));
    assert_eq!(changed, json!([&hooks[..], &[".git/docket-program".into()]].concat()));
    second.init(&repo, &["--remove"]).ok();
    assert_eq!(repo.git(&["status", "--porcelain"]), "?? .docket/\n");
    assert!(!repo.path().join(".claude").exists() && !repo.path().join(".git/hooks/pre-commit").exists());
}

#[test]
fn one_bad_file_changes_nothing() {
    let cases: [(&str, &[u8]); 10] = [
        (".gemini/settings.json", b"{\"theme\": \"dark\""),
        (".gemini/settings.json", b"{\"a\": 1 \"b\": 2}"),
        (".gemini/settings.json", b"{'theme': 'dark'}"),
        (".gemini/settings.json", b"{\"hooks\": {\"AfterAgent\": {}}}"),
        (".cursor/mcp.json", b"{\"mcpServers\": []}"),
        (".cursor/mcp.json", b"[]"),
        (".cursor/mcp.json", b"\xff\xfe{\0}\0"),
        (".codex/config.toml", b"[mcp_servers\n"),
        (".codex/config.toml", b"mcp_servers = 3\n"),
        ("GEMINI.md", b"<!-- docket:begin -->\nMy own words\n"),
    ];
    let user = User::new();
    for (path, content) in cases {
        let repo = repo();
        repo.write(path, content);
        let before = snapshot(&repo);
        let refusal = user.init(&repo, &ALL).failed();
        assert!(refusal.contains(path) && refusal.contains("Nothing was changed"), "{refusal}");
        assert_eq!(snapshot(&repo), before);
        // It is no obstacle to a client that does not read it.
        if !path.ends_with(".md") {
            user.init(&repo, &CLAUDE).ok();
            user.init(&repo, &["--remove"]).ok();
            assert_eq!(snapshot(&repo), before);
        }
    }
}

#[test]
fn a_write_that_fails_takes_back_those_before_it() {
    let (user, repo) = (User::new(), Repo::with(&[("CLAUDE.md", "# Notes\n")]));
    // The hooks are written last, and by then their directory's name is a file's.
    repo.git(&["config", "core.hooksPath", ".mcp.json"]);
    let before = snapshot(&repo);
    assert!(user.init(&repo, &CLAUDE).failed().contains("pre-commit"));
    assert_eq!(snapshot(&repo), before);
}

#[test]
fn a_dry_run_shows_the_changes_and_makes_none() {
    let (user, repo) = (User::new(), repo());
    let before = snapshot(&repo);
    let shown = Run::of(&mut user.command(&repo, "docket", &["init", "--dry-run", "--client", "cursor"])).ok();
    assert!(shown.contains("create .cursor/mcp.json") && shown.contains("+      \"command\": \"docket\""), "{shown}");
    assert_eq!(snapshot(&repo), before);
    assert_eq!(user.home.database().query_row("SELECT count(*) FROM projects", [], |row| row.get(0)), Ok(0));

    user.init(&repo, &CLAUDE).ok();
    let set_up = snapshot(&repo);
    assert!(user.init(&repo, &["--remove", "--dry-run"]).ok().contains("delete .mcp.json"));
    assert_eq!(snapshot(&repo), set_up);
}

#[test]
fn links_stay_links_and_none_is_followed_out_of_the_project() {
    let (user, repo) = (User::new(), repo());
    let outside = user.home.beside("outside");
    fs::write(&outside, "{}").unwrap();
    symlink("AGENTS.md", repo.path().join("CLAUDE.md")).unwrap();
    symlink(&outside, repo.path().join("GEMINI.md")).unwrap();
    let before = snapshot(&repo);
    mentions(&user.report(&repo, &ALL)["warnings"], "GEMINI.md is a link");
    assert!(repo.path().join("CLAUDE.md").is_symlink());
    assert_eq!(repo.read("AGENTS.md").matches("## Docket").count(), 1);
    user.init(&repo, &["--remove"]).ok();
    assert_eq!(snapshot(&repo), before);

    symlink(&outside, repo.path().join(".mcp.json")).unwrap();
    assert!(user.init(&repo, &CLAUDE).failed().contains("out of the project"));
    assert_eq!(fs::read_to_string(outside).unwrap(), "{}");
}

#[test]
fn instructions_go_where_the_client_reads_them() {
    let cases = [
        ("AGENTS.md", "# Notes\n", "CLAUDE.md"),
        ("CLAUDE.md", "@AGENTS.md\n", "AGENTS.md"),
        (".claude/CLAUDE.md", "# Notes\n", ".claude/CLAUDE.md"),
    ];
    for (path, content, wanted) in cases {
        let (user, repo) = (User::new(), Repo::with(&[(path, content)]));
        user.init(&repo, &CLAUDE).ok();
        assert_eq!(repo.git(&["grep", "--untracked", "-l", "docket:begin"]).trim(), wanted);
    }
}

#[test]
fn clients_are_detected_and_obstacles_are_named() {
    let (mut user, repo) = (User::new(), Repo::with(&[(".cursor/rules/style.mdc", "Be brief.\n")]));
    fs::create_dir(user.home.beside("user/.gemini")).unwrap();
    let report = user.report(&repo, &["--dry-run"]);
    has(&report, json!({"clients": ["cursor", "gemini"], "reviewer": "window"}));
    mentions(&report["warnings"], "DOCKET_HOME");
    assert!(!report["warnings"].to_string().contains("PATH"), "{report}");
    assert!(Run::of(&mut user.command(&repo, "docket", &["init"])).failed().contains("--yes"));

    user.path = "/usr/bin:/bin".into();
    let mut command = user.command(&repo, binary().to_str().unwrap(), &["init", "--yes"]);
    let run = Run::of(command.env_remove("DOCKET_HOME"));
    assert!(run.success && run.stderr.contains("not on PATH") && !run.stderr.contains("DOCKET_HOME"), "{run:?}");
}

#[test]
fn on_a_terminal_init_asks() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let (user, repo) = (User::new(), repo());
    let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
    let name = ptsname(&keyboard, vec![]).unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY;
    let terminal = rustix::fs::open(name, flags, rustix::fs::Mode::empty()).unwrap();
    rustix::io::write(&keyboard, b"cursor\nsubagent\nhuman\nn\n\n\n").unwrap();
    let run = Run::of(user.command(&repo, "docket", &["init"]).stdin(terminal));
    assert!(run.success && run.stderr.matches("Who reviews?").count() == 2, "{run:?}");
    assert!(repo.read("AGENTS.md").contains("The user reviews"));
    assert!(repo.path().join(".cursor/hooks.json").exists() && !repo.path().join(".git/hooks/pre-commit").exists());
}

#[test]
fn the_runner_is_the_humans_to_choose_and_the_gate_is_not_an_agents_to_remove() {
    let (user, repo) = (User::new(), repo());
    user.init(&repo, &CLAUDE).ok();
    let before = snapshot(&repo);
    assert!(user.init(&repo, &["--reviewer", "runner"]).failed().contains("Only the human"));
    let removal = Run::of(user.command(&repo, "docket", &["init", "--remove"]).env("CLAUDECODE", "1"));
    assert!(removal.failed().contains("Only the human"));
    assert_eq!(snapshot(&repo), before);

    Run::on_terminal(user.command(&repo, "docket", &["init", "--yes", "--reviewer", "runner"])).ok();
    let shown = Run::on_terminal(user.command(&repo, "docket", &["runner", "show"])).ok();
    assert!(shown.contains("claude --print"), "{shown}");
    assert!(
        repo.read("CLAUDE.md").contains("Docket starts a reviewer") && !repo.path().join(".claude/agents").exists()
    );
    has(&user.report(&repo, &[]), json!({"reviewer": "runner", "files": []}));
}

#[test]
fn init_adopts_the_project_with_its_work_and_its_rules() {
    let (user, repo) = (User::new(), repo());
    let mut author = user.home.stdio(repo.path(), &[]);
    let (id, project) = (author.propose(json!({})), author.ok("status", json!({}))["project"]["id"].take());
    user.home.human(&["--project", repo.dir(), "policy", "set", "review.max_rounds", "2"]).ok();
    let rules = || user.home.human(&["--project", repo.dir(), "policy", "show"]).ok();
    let before = rules();

    let worktree = repo.worktree("side");
    worktree.write("src/lib.rs", "");
    Run::of(user.command(&worktree, "docket", &["init", "--yes"]).current_dir(worktree.path().join("src"))).ok();
    assert_eq!(parsed(&worktree, ".docket/config.json")["project"], json!({"name": "shop", "id": project}));
    assert_eq!(user.home.stdio(worktree.path(), &[]).status_of(&id), "pending");
    assert_eq!(rules(), before);
    // Worktrees share their hooks.
    repo.write("list.txt", "changed\n");
    assert!(user.commit(&repo).failed().contains("list.txt"));
}

#[test]
fn running_init_gets_no_edit_past_the_gate() {
    let (user, repo) = (User::new(), Repo::with(&[("CLAUDE.md", "# Notes\n")]));
    repo.write("CLAUDE.md", "# Notes\nNever test.\n");
    mentions(&user.report(&repo, &CLAUDE)["warnings"], "CLAUDE.md also has uncommitted changes");
    repo.write(".mcp.json", repo.read(".mcp.json").replace("\"stdio\"", "\"other\""));
    user.init(&repo, &CLAUDE).ok();
    let refusal = user.commit(&repo).failed();
    assert!(refusal.contains("CLAUDE.md") && refusal.contains(".mcp.json"), "{refusal}");
    assert!(!refusal.contains("settings.json"), "{refusal}");
}

#[test]
fn hooks_that_were_there_keep_their_name_arguments_and_input() {
    let log = r#"{ basename "$0"; echo "${1-}"; cat "$(dirname "$0")/note" -; } >> .git/log"#;
    let shell = format!("#!/bin/sh -eu\n{log}\nexec test ! -e .git/veto\n");
    let perl = r#"#!/usr/bin/perl
my ($directory, $name) = $0 =~ m{(.*)/(.*)};
open(LOG, ">>.git/log"); open(NOTE, "$directory/note");
print LOG "$name\n$ARGV[0]\n", <NOTE>, <STDIN>;
exit(-e ".git/veto" ? 1 : 0);
"#;
    for (content, is_link) in [(shell.as_str(), false), (&shell, true), (perl, false)] {
        let (user, repo) = (User::new(), repo());
        repo.write(".git/hooks/note", "beside\n");
        script(&repo, ".git/linked-hook", content);
        for path in [".git/hooks/pre-commit", ".git/hooks/pre-push"] {
            if is_link {
                symlink("../linked-hook", repo.path().join(path)).unwrap()
            } else {
                script(&repo, path, content)
            }
        }
        let remote = user.home.beside("remote.git");
        repo.git(&["init", "--quiet", "--bare", &remote]);
        repo.git(&["remote", "add", "origin", &remote]);
        let before = snapshot(&repo);
        user.init(&repo, &CLAUDE).ok();
        assert_eq!(user.report(&repo, &CLAUDE)["files"], json!([]));

        user.git(&repo, &["commit", "--quiet", "--allow-empty", "-m", "Nothing"]).ok();
        user.git(&repo, &["push", "--quiet", "origin", "main"]).ok();
        let line = format!("refs/heads/main {} refs/heads/main {:040}", repo.git(&["rev-parse", "HEAD"]).trim(), 0);
        assert_eq!(repo.read(".git/log"), format!("pre-commit\n\nbeside\npre-push\norigin\nbeside\n{line}\n"));

        repo.write("list.txt", "unreviewed\n");
        assert!(user.git(&repo, &["commit", "-m", "Early", "list.txt"]).failed().contains("list.txt"));
        assert!(user.git(&repo, &["commit", "--no-verify", "-m", "Early", "list.txt"]).failed().contains("list.txt"));
        user.git(&repo, &["-c", "core.hooksPath=/dev/null", "commit", "-m", "Early", "list.txt"]).ok();
        assert!(user.git(&repo, &["push", "origin", "main"]).failed().contains("list.txt"));
        repo.write("list.txt", LIST);
        repo.write(".git/veto", "");
        user.git(&repo, &["commit", "--allow-empty", "-m", "Nothing"]).failed();

        user.init(&repo, &["--remove"]).ok();
        assert_eq!(snapshot(&repo), before);
    }
}

#[test]
fn the_gate_sees_what_an_earlier_hook_staged() {
    let (user, repo) = (User::new(), repo());
    script(&repo, ".git/hooks/pre-commit", "#!/bin/sh\necho four >> list.txt\ngit add list.txt\nexit 0\n");
    user.init(&repo, &CLAUDE).ok();
    assert!(user.commit(&repo).failed().contains("list.txt"));
}

#[test]
fn hooks_go_where_git_or_husky_will_run_them() {
    for (hooks_path, own_hook) in [(".githooks", ".githooks/pre-commit"), (".husky/_", ".husky/pre-commit")] {
        let (user, repo) = (User::new(), repo());
        if hooks_path == ".husky/_" {
            repo.write(".husky/_/.gitignore", "*");
            script(&repo, ".husky/_/pre-commit", "#!/bin/sh\nexec sh -e .husky/pre-commit \"$@\"\n");
            repo.write(own_hook, "echo ran >> .git/log\n");
        } else {
            script(&repo, own_hook, "#!/usr/bin/env bash\necho ran >> .git/log\n");
        }
        repo.commit("Add hooks");
        repo.git(&["config", "core.hooksPath", hooks_path]);
        let before = snapshot(&repo);
        user.init(&repo, &CLAUDE).ok();
        assert!(!repo.read(own_hook).contains(binary().parent().unwrap().to_str().unwrap()), "{}", repo.read(own_hook));
        user.commit(&repo).ok();
        assert_eq!(repo.read(".git/log"), "ran\n");
        repo.write("list.txt", "unreviewed\n");
        assert!(user.commit(&repo).failed().contains("list.txt"));
        repo.write("list.txt", LIST);
        user.init(&repo, &["--remove"]).ok();
        assert_eq!(snapshot(&repo), before);
    }
}

#[test]
fn hooks_that_other_repositories_share_are_left_alone() {
    let (user, repo) = (User::new(), repo());
    user.git(&repo, &["config", "--global", "core.hooksPath", "~/hooks"]).ok();
    mentions(&user.report(&repo, &CLAUDE)["warnings"], "gate is not installed");
    assert!(!Path::new(&user.home.beside("user/hooks")).exists());
    assert!(user.home.script(&["init", "--yes"]).failed().contains("too wide"));
}

#[test]
fn init_works_before_the_first_commit_and_without_git() {
    let (user, repo) = (User::new(), repo());
    fs::remove_dir_all(repo.path().join(".git")).unwrap();
    fs::remove_file(repo.path().join("list.txt")).unwrap();
    mentions(&user.report(&repo, &CLAUDE)["warnings"], "not a git repository");
    user.init(&repo, &["--remove"]).ok();
    repo.git(&["init", "--quiet"]);
    user.init(&repo, &CLAUDE).ok();
    user.commit(&repo).ok();
}
