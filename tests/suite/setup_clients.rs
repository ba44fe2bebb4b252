//! What `docket init` gives each client: permissions and a safe reviewer. Upgrades, sparse clones and `docket doctor`.

use std::fs;

use crate::setup::{ALL, CLAUDE, User, parsed, snapshot};
use crate::support::*;

fn released(name: &str) -> String {
    fs::read_to_string(workspace().join("tests/fixtures/init-9b15400").join(name)).unwrap()
}

/// Whether doctor passes, and what it says of the clients.
fn doctor(user: &User, repo: &Repo) -> (bool, String) {
    let run = Run::of(&mut user.command(repo, "docket", &["doctor"]));
    (run.success, run.stdout.lines().filter(|line| line.starts_with("Client")).collect::<Vec<_>>().join("\n"))
}

#[test]
fn permissions_join_the_users_own_and_leave_without_them() {
    let (user, repo) = (User::new(), repo());
    repo.write(".claude/settings.json", r#"{"permissions": {"allow": ["Read", "mcp__docket"]}}"#);
    repo.write(".gemini/settings.json", r#"{"mcpServers": {"docket": {"command": "mine"}}}"#);
    let codex = "[mcp_servers.docket]\ncommand = 'mine' # why\n";
    repo.write(".codex/config.toml", codex);
    user.init(&repo, &[&ALL[..], &["--no-allow-tools"]].concat()).ok();
    let settings = |path| repo.read(path);
    let all = [".claude/settings.json", ".gemini/settings.json", ".codex/config.toml", ".github/hooks/docket.json"];
    let permissions = ["mcp__docket-reviewer", "\"trust\": true", "approval_mode = \"approve\"", "docket hook allow"];
    let allowed = || all.into_iter().zip(permissions).filter(|(path, words)| settings(path).contains(words)).count();
    assert_eq!(allowed(), 0);
    user.init(&repo, &[]).ok();
    assert_eq!(allowed(), 4);
    let mut claude = parsed(&repo, ".claude/settings.json");
    assert_eq!(claude["permissions"]["allow"], json!(["Read", "mcp__docket", "mcp__docket-reviewer"]));

    claude["permissions"]["allow"].as_array_mut().unwrap().push("Edit".into());
    repo.write(".claude/settings.json", claude.to_string());
    repo.write(".gemini/settings.json", repo.read(".gemini/settings.json") + "\n");
    repo.write(".codex/config.toml", repo.read(".codex/config.toml") + "# later\n");
    user.init(&repo, &["--remove"]).ok();
    assert_eq!(
        parsed(&repo, ".claude/settings.json"),
        json!({"permissions": {"allow": ["Read", "mcp__docket", "Edit"]}})
    );
    assert_eq!(parsed(&repo, ".gemini/settings.json"), json!({"mcpServers": {"docket": {"command": "mine"}}}));
    assert_eq!(repo.read(".codex/config.toml"), format!("{codex}# later\n"));
}

#[test]
fn copilot_is_let_call_dockets_tools_and_no_others() {
    let (user, repo) = (User::new(), repo());
    user.init(&repo, &["--client", "copilot"]).ok();
    assert_eq!(user.report(&repo, &[])["clients"], json!(["copilot"]));
    assert!(repo.read(".github/agents/docket-reviewer.agent.md").contains(r#"["stdio", "--role", "reviewer"]"#));
    let command = parsed(&repo, ".github/hooks/docket.json")["hooks"]["permissionRequest"][0]["command"].take();
    for (tool, is_ours) in
        [("docket/inbox", true), ("docket-reviewer/claim_review", true), ("docket-x/inbox", false), ("bash", false)]
    {
        let line = format!("echo '{}' | {}", json!({"toolName": tool}), text(&command));
        assert_eq!(Run::of(&mut user.command(&repo, "sh", &["-c", &line])).ok().contains("allow"), is_ours, "{tool}");
    }
}

#[test]
fn copilots_hooks_tell_its_server_from_the_copy_that_a_subagent_gets() {
    let (user, repo) = (User::new(), repo());
    let connect = |session| {
        let mut command = user.command(&repo, "docket", &["stdio"]);
        command.env("COPILOT_AGENT_SESSION_ID", session);
        Client::stdio(command).named("copilot-cli").initialized()
    };
    let (mut parent, _subagent) = (connect("parent"), connect("subagent"));
    parent.ok("open_goal", json!({"title": "Ship it", "criteria": ["It works"]}));
    let is_held = |session: &str, client: &str| {
        let line = format!("echo '{}' | docket hook stop --client {client}", json!({"session_id": session}));
        let mut command = user.command(&repo, "sh", &["-c", &line]);
        Run::of(command.env("COPILOT_PROJECT_DIR", repo.path())).ok().contains("Ship it")
    };
    assert!(!is_held("subagent", "copilot") && !is_held("parent", "claude"));
    assert!(is_held("parent", "copilot") && is_held("parent", "vscode"));
}

#[test]
fn each_client_gets_a_reviewer_that_its_author_cannot_be() {
    let (user, repo) = (User::new(), repo());
    assert!(user.init(&repo, &["--client", "gemini", "--reviewer", "subagent"]).failed().contains("window"));
    let report = user.report(&repo, &["--client", "gemini"]);
    assert_eq!(report["reviewer"], "window");
    mentions(&report["next"], "/mcp reload");

    user.init(&repo, &CLAUDE).ok();
    has(&user.report(&repo, &[]), json!({"reviewers": {"claude": "subagent", "gemini": "window"}, "files": []}));
    assert!(repo.read("CLAUDE.md").contains("reviewer=subagent") && repo.read("GEMINI.md").contains("reviewer=window"));
    assert!(!repo.path().join(".gemini/agents").exists());
}

#[test]
fn a_clone_of_what_the_last_release_wrote_is_upgraded_with_no_review() {
    let section = "<!-- docket:begin reviewer=subagent -->\nOld words.\n<!-- docket:end -->\n";
    let entry = json!({"type": "stdio", "command": "docket", "args": ["stdio"], "cwd": "${workspaceFolder}"});
    let repo = Repo::with(&[
        ("AGENTS.md", section),
        ("GEMINI.md", section),
        (".codex/agents/docket-reviewer.toml", &released("codex.toml")),
        (".gemini/agents/docket-reviewer.md", &released("gemini.md")),
        (".vscode/mcp.json", &json!({"servers": {"db": {}, "docket": entry}}).to_string()),
    ]);
    let user = User::new();
    let (passes, said) = doctor(&user, &repo);
    assert!(!passes && said.contains("approve itself") && said.contains("docket-reviewer.toml lacks"), "{said}");

    assert_eq!(user.report(&repo, &[])["clients"], json!(["codex", "gemini", "vscode"]));
    let subagent = repo.read(".codex/agents/docket-reviewer.toml");
    assert!(!subagent.contains("mcp_servers") && !subagent.contains("sandbox_mode"), "{subagent}");
    assert!(!repo.path().join(".gemini/agents").exists() && repo.read("GEMINI.md").contains("reviewer=window"));
    assert_eq!(parsed(&repo, ".vscode/mcp.json"), json!({"servers": {"db": {}}}));
    assert_eq!(parsed(&repo, ".mcp.json")["mcpServers"]["docket"]["command"], "docket");
    user.commit(&repo).ok();
    assert_eq!(doctor(&user, &repo), (true, String::new()));

    repo.write(".gemini/agents/docket-reviewer.md", released("gemini.md") + "Mine.\n");
    mentions(&user.report(&repo, &[])["warnings"], "approve itself");
    assert!(repo.read(".gemini/agents/docket-reviewer.md").ends_with("Mine.\n"));
}

#[test]
fn doctor_names_what_a_client_lacks_and_init_supplies_it() {
    let (user, repo) = (User::new(), repo());
    assert_eq!(doctor(&user, &repo), (true, String::new()));
    user.init(&repo, &ALL).ok();
    let set_up = snapshot(&repo);
    assert_eq!(doctor(&user, &repo), (true, String::new()));
    for (path, client, is_optional) in [
        (".mcp.json", "claude", false),
        (".claude/settings.json", "claude", true),
        (".codex/config.toml", "codex", false),
        (".github/agents/docket-reviewer.agent.md", "copilot", false),
        (".cursor/hooks.json", "cursor", true),
        ("GEMINI.md", "gemini", true),
    ] {
        fs::remove_file(repo.path().join(path)).unwrap();
        let (passes, said) = doctor(&user, &repo);
        assert!(said.contains(&format!("{path} lacks")) && said.contains(&format!("--client {client}`")), "{said}");
        assert_eq!(passes, is_optional, "{said}");
        user.init(&repo, &["--client", client]).ok();
        assert_eq!(snapshot(&repo), set_up);
    }
    repo.write(".gemini/settings.json", "{");
    let (passes, said) = doctor(&user, &repo);
    assert!(!passes && said.matches("cannot be read").count() == 1, "{said}");
}

#[test]
fn a_sparse_checkout_keeps_the_committed_project_and_settings() {
    for sparse in [&["--cone", "web"][..], &["--no-cone", "/web"]] {
        let repo = Repo::with(&[("web/a", "1\n"), ("api/b", "2\n"), (".claude/settings.json", "{\"model\": \"x\"}\n")]);
        let (first, second) = (User::new(), User::new());
        let project = first.report(&repo, &[&CLAUDE[..], &["--no-git-hooks"]].concat())["project"].take();
        repo.commit("Set up");
        repo.git(&[&["sparse-checkout", "set"], sparse].concat());
        assert!(second.init(&repo, &["--dry-run"]).failed().contains("sparse checkout hides"));

        let report = second.report(&repo, &[]);
        has(&report, json!({"project": project, "clients": ["claude"]}));
        mentions(&report["warnings"], "sparse checkout");
        assert_eq!(repo.git(&["status", "--porcelain"]), "");
        assert_eq!(parsed(&repo, ".claude/settings.json")["model"], "x");
        second.init(&repo, &["--client", "codex"]).ok();
        second.commit(&repo).ok();
        assert!(repo.path().join(".codex/config.toml").exists() && !repo.path().join("api").exists());
    }
}

#[test]
fn the_codex_preset_turns_off_the_projects_own_server() {
    let (user, repo) = (User::new(), repo());
    let docket = |arguments: &[&str]| Run::on_terminal(user.command(&repo, "docket", arguments)).ok();
    assert!(!docket(&["runner", "set", "reviewer", "--preset", "codex"]).contains("mcp_servers.docket."));
    user.init(&repo, &["--client", "codex"]).ok();
    let shown = docket(&["runner", "show"]);
    assert!(shown.contains("docket.enabled=false") && shown.contains("docket.command"), "{shown}");
    repo.write(".codex/config.toml", "[mcp_servers.docket]\nurl = 'http://127.0.0.1:1/mcp'\n");
    let shown = docket(&["runner", "show"]);
    assert!(shown.contains("docket.enabled=false") && !shown.contains("docket.command"), "{shown}");
}

#[test]
fn linked_instruction_files_keep_the_subagent_through_a_second_init() {
    let (user, repo) = (User::new(), repo());
    repo.write("AGENTS.md", "# Shop\n");
    for name in ["CLAUDE.md", "GEMINI.md"] {
        std::os::unix::fs::symlink("AGENTS.md", repo.path().join(name)).unwrap();
    }
    user.init(&repo, &["--client", "claude,gemini"]).ok();
    has(&user.report(&repo, &[]), json!({"reviewer": "subagent", "files": []}));
}

#[test]
fn doctor_names_the_users_own_settings_that_stop_docket() {
    let (user, repo) = (User::new(), repo());
    user.init(&repo, &CLAUDE).ok();
    repo.write(".claude/settings.local.json", "{}");
    for (path, content, said, is_optional) in [
        (".mcp.json", r#"{"mcpServers": {"docket": {"command": "/gone/docket"}}}"#, "does not exist", false),
        (".claude/agents/docket-reviewer.md", "---\nname: docket-reviewer\n---\n", "no docket server", false),
        (".claude/settings.local.json", r#"{"disabledMcpjsonServers": ["docket"]}"#, "disabledMcpjsonServers", false),
        (".claude/settings.local.json", r#"{"disableAllHooks": true}"#, "disableAllHooks", true),
    ] {
        let before = repo.read(path);
        repo.write(path, content);
        let (passes, gaps) = doctor(&user, &repo);
        assert!(gaps.contains(said) && passes == is_optional, "{gaps}");
        repo.write(path, before);
    }
}
