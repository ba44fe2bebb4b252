//! One person with one window is never stuck, and an agent's shell is not that person.

use std::fs;
use std::process::{Command, Stdio};

use crate::support::*;

/// Runs its arguments with a terminal for output as well as input.
const ON_A_SCREEN: [&str; 3] = ["python3", "-c", "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) != 0)"];

fn as_json(home: &Home, args: &[&str]) -> Value {
    serde_json::from_str(&home.human(&[&["--json"], args].concat()).ok()).unwrap()
}

/// A task that waits for an answer. Returns its id.
fn ask(agent: &mut Client, words: &str) -> String {
    let task = agent.ok("submit_task", json!({"description": words}))["task_id"].take();
    agent.ok("claim_task", json!({"task_id": task}));
    agent.ok("ask_human", json!({"task_id": task, "question": words, "context": words, "options": [words]}));
    text(&task).into()
}

#[test]
fn the_human_lists_reads_rejects_and_approves() {
    let (home, repo) = (home(), repo());
    let mut author = home.stdio(repo.path(), &[]);
    let id = &author.propose(json!({"intent": "Use a digit", "diff": edit("2")}));
    let mut list = home.command(&["review", "list"]);
    list.current_dir(repo.path());
    let (listed, short) = (Run::on_terminal(list).ok(), &id[..8]);
    assert!([short, "pending", "Use a digit"].iter().all(|part| listed.contains(part)), "{listed}");
    assert!(home.human(&["review", "show", short]).ok().contains(&edit("2")));

    assert!(home.human(&["review", "reject", short]).failed().contains("reason"));
    home.human(&["review", "reject", short, "--reason", "Spell it"]).ok();
    has(
        &author.ok("get_review_status", just(id)),
        json!({"status": "changes_requested", "verdict_reason": "Spell it"}),
    );
    author.ok("create_review", on(id, json!({"diff": edit("Two")})));
    home.human(&["review", "show", short]).ok();
    home.human(&["review", "approve", short]).ok();
    assert_eq!(author.ok("close_review", just(id))["status"], "closed");
    assert!(home.human(&["review", "show", "absent"]).failed().contains("not found"));
}

#[test]
fn the_human_never_approves_a_revision_made_after_the_one_shown() {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client();
    let id = &author.propose(json!({"diff": edit("2")}));
    home.human(&["review", "show", id]).ok();
    author.ok("create_review", on(id, json!({"diff": edit("swapped")})));
    assert!(home.human(&["review", "approve", id]).failed().contains("revision 2"));
    // Neither a list nor the old diff shows the new bytes.
    home.human(&["review", "list"]).ok();
    home.human(&["review", "show", id, "--revision", "1"]).ok();
    home.human(&["review", "approve", id]).failed();
    assert_eq!(author.status_of(id), "pending");
}

#[test]
fn anyone_else_can_only_read() {
    let home = home();
    let server = home.serve(&[]);
    let id = &server.client().propose(json!({}));
    let before = (records(&home), home.script(&["policy", "show"]).ok());
    for args in [
        &["review", "approve", id][..],
        &["review", "reject", id, "--reason", "No"],
        &["policy", "set", "review.independence", "name"],
        &["policy", "use", "policy.wasm"],
        &["policy", "reset"],
    ] {
        assert!(home.script(args).failed().contains("Only the human"), "{args:?}");
        for marker in ["DOCKET_AGENT", "CLAUDECODE", "CODEX_SANDBOX", "CURSOR_AGENT", "GEMINI_CLI"] {
            let mut command = home.command(args);
            command.env(marker, "1");
            assert!(Run::on_terminal(command).failed().contains("Only the human"), "{marker}: {args:?}");
        }
    }
    assert_eq!((records(&home), home.script(&["policy", "show"]).ok()), before);
    assert_eq!(serde_json::from_str::<Value>(&home.script(&["review", "show", id, "--json"]).ok()).unwrap()["id"], *id);
}

#[test]
fn a_setting_is_checked_and_applies_to_open_reviews_at_once() {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client();
    let id = &author.propose(json!({}));
    server.client().decide(id, "approved");
    assert!(home.human(&["policy", "set", "review.approvals", "0"]).failed().contains("from 1 to 10"));
    assert!(home.human(&["policy", "set", "review.aprovals", "2"]).failed().contains("review.approvals"));
    assert_eq!(author.status_of(id), "approved");
    for (needed, status) in [("2", "pending"), ("1", "approved")] {
        home.human(&["policy", "set", "review.approvals", needed]).ok();
        assert_eq!(author.status_of(id), status);
    }
}

#[test]
fn the_human_proposes_revises_and_comments() {
    let (home, repo) = (home(), repo());
    let here = |args: &[&str]| as_json(&home, &[&["--project", repo.dir()], args].concat());
    repo.write("list.txt", "one\n2\nthree\n");
    repo.write("other.txt", "other\n");
    let created = here(&["review", "create", "Use a digit", "--", "list.txt"]);
    assert_eq!(column(&created["affected_files"], "path"), json!(["list.txt"]));
    let short = &text(&created["review_id"])[..8];
    here(&["review", "create", "--revise", short, "--", "."]);
    let shown = here(&["review", "show", short]);
    has(&shown, json!({"revision": 2, "intent": "Use a digit"}));
    mentions(&shown["diff"], "+other");

    let mut author = home.stdio(repo.path(), &[]);
    let id = &author.propose(json!({"diff": new_file("new.txt", LIST)}));
    here(&["review", "comment", id, "--path", "new.txt", "--line", "2", "Why", "two?"]);
    has(
        &author.ok("get_discussion", just(id))["messages"][0],
        json!({"path": "new.txt", "line": 2, "body": "Why two?"}),
    );
    assert_eq!(author.status_of(id), "pending");
}

#[test]
fn the_inbox_shows_a_question_until_it_is_answered() {
    let home = home();
    let server = home.serve(&[]);
    assert_eq!(home.human(&["inbox"]).ok(), "Nothing needs you.\n");
    let mut agent = server.client();
    let task = &ask(&mut agent, "Which colour?");
    assert_eq!(as_json(&home, &["inbox", "--all"])["awaiting"][0]["task_id"], *task);
    assert!(home.human(&["status"]).ok().contains("1 awaiting human"));

    let inbox = home.script(&["inbox"]).ok();
    let question = inbox.split_once("docket answer ").unwrap().1.split(' ').next().unwrap();
    home.human(&["answer", question, "Sky", "blue"]).ok();
    assert_eq!(agent.ok("get_status", json!({"task_id": task}))["answers"][0]["resolution"], "Sky blue");
    assert_eq!(home.human(&["inbox"]).ok(), "Nothing needs you.\n");
    has(&as_json(&home, &["task", "cancel", &task[..8]]), json!({"status": "cancelled"}));
}

#[test]
fn results_and_errors_are_json_and_the_exit_code_tells_why() {
    let home = home();
    let server = home.serve(&[]);
    let mut agent = server.client();
    let (id, task) = (&agent.propose(json!({})), &ask(&mut agent, "Which colour?"));
    let goal = agent.ok("open_goal", json!({"title": "Paint", "criteria": ["Dry"]}))["id"].take();
    for (args, part) in [
        (&["status"][..], "awaiting_human"),
        (&["review", "list"], id),
        (&["task", "list"], task),
        (&["task", "show", task], "Which colour?"),
        (&["task", "add", "Sand it"], "task_id"),
        (&["ledger", "list"], "Paint"),
        (&["ledger", "show", text(&goal)], "Dry"),
        (&["open"], "/sign-in?code="),
    ] {
        mentions(&as_json(&home, args), part);
    }

    let run =
        |args: &[&str]| home.command(args).arg("--json").stdin(Stdio::null()).stderr(Stdio::piped()).output().unwrap();
    assert_eq!(run(&["review", "aprove"]).status.code(), Some(2));
    for (args, status, code) in [
        (&["task", "add", "Sand it", "--priority", "soon"][..], 1, "invalid_argument"),
        (&["review", "show", "absent"], 3, "not_found"),
        (&["task", "show", "absent"], 3, "not_found"),
        (&["review", "approve", id], 4, "human_only"),
        (&["answer", task, "Red"], 4, "human_only"),
    ] {
        let output = run(args);
        let error: Value = serde_json::from_slice(&output.stderr).unwrap();
        assert_eq!((output.status.code(), text(&error["code"])), (Some(status), code), "{args:?}");
        assert!(output.stdout.is_empty() && !text(&error["hint"]).is_empty(), "{args:?}");
    }
}

#[test]
fn a_prefix_of_several_ids_is_refused() {
    let home = home();
    let server = home.serve(&[]);
    let mut author = server.client();
    let mut ids: Vec<_> = (0..17).map(|_| author.propose(json!({}))).collect();
    ids.sort();
    let twins = ids.windows(2).find(|pair| pair[0][..1] == pair[1][..1]).unwrap();
    let error = home.human(&["review", "approve", &twins[0][..1]]).failed();
    assert!(error.contains("Several ids") && error.contains(&twins[1]), "{error}");
}

#[test]
fn only_a_terminal_gets_colour_and_the_pager() {
    let home = home();
    let id = &home.serve(&[]).client().propose(json!({"diff": edit("2")}));
    let on_screen = |variables: &[(&str, &str)]| {
        let mut command = home.command_under(&ON_A_SCREEN, &["review", "show", id]);
        Run::of(command.env("PAGER", "sed s/^/paged:/").envs(variables.iter().copied()).stdin(Stdio::null())).ok()
    };
    for (variables, line) in [
        (&[][..], "\npaged:\u{1b}[32m+2\u{1b}[0m\r"),
        (&[("NO_COLOR", "1")], "\npaged:+2\r"),
        (&[("TERM", "dumb"), ("DOCKET_PAGER", "sed s/^/own:/")], "\nown:+2\r"),
        (&[("NO_COLOR", "1"), ("DOCKET_PAGER", "")], "\n+2\r"),
        (&[("NO_COLOR", "1"), ("PAGER", "absent-pager")], "\n+2\r"),
    ] {
        let shown = on_screen(variables);
        assert!(shown.contains(line), "{variables:?}: {shown:?}");
    }
    assert!(Run::of(home.command(&["review", "show", id]).env("PAGER", "sed s/^/paged:/")).ok().contains(&edit("2")));
}

#[test]
fn completions_work_in_bash_and_need_no_store() {
    let home = Home::new();
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(home.script(&["completions", shell]).ok().contains("approve"), "{shell}");
    }
    fs::write(home.beside("script"), home.script(&["completions", "bash"]).ok()).unwrap();
    let complete =
        r#". "$0"; COMP_WORDS=(docket review app); COMP_CWORD=2; _docket docket app review; echo $COMPREPLY"#;
    assert_eq!(Run::of(Command::new("bash").args(["-c", complete, &home.beside("script")])).ok(), "approve\n");
    assert!(!home.file().exists());
}

#[test]
fn watch_prints_new_events_of_its_own_project() {
    let home = home();
    let server = home.serve(&[]);
    let (mut author, mut stranger) = (server.client_with("project=apples"), server.client_with("project=quinces"));
    author.propose(json!({}));
    let mut watchers = [&["--json"][..], &[]]
        .map(|flags| Process::spawn(home.command(&[&["watch", "--project", "apples"], flags].concat())));
    eventually("both are watching", || (home.log().matches("Watching").count() == 2).then_some(()));
    stranger.propose(json!({}));
    let id = author.propose(json!({"agent_type": "painter"}));
    let event = serde_json::from_str(&watchers[0].read_line().unwrap()).unwrap();
    has(&event, json!({"kind": "review", "id": id, "event": "review_created", "new_status": "pending"}));
    let line = watchers[1].read_line().unwrap();
    assert!(line.ends_with(&format!("{}  review_created by painter -> pending", &id[..8])), "{line}");
    assert!(watchers.iter_mut().all(|watcher| watcher.terminate().success()));
}

#[test]
fn an_agents_text_cannot_steer_the_terminal() {
    let home = home();
    let server = home.serve(&[]);
    let (hazard, mut agent) = ("a\u{1b}[2K\r\u{202e}\u{9b}\u{7}b", server.client());
    let id = &agent.propose(json!({"intent": hazard, "description": hazard, "diff": edit(hazard)}));
    agent.ok("add_message", message(id, "proposer", hazard));
    let task = &ask(&mut agent, hazard);
    let goal =
        agent.ok("open_goal", json!({"title": hazard, "description": hazard, "criteria": [hazard]}))["id"].take();
    let commands = [
        &["review", "list"][..],
        &["review", "show", id],
        &["inbox"],
        &["task", "list"],
        &["task", "show", task],
        &["ledger", "list"],
        &["ledger", "show", text(&goal)],
        &["review", "show", hazard],
    ];
    for args in commands.into_iter().flat_map(|args| [args.to_vec(), [args, &["--json"]].concat()]) {
        let Run { stdout, stderr, .. } = home.human(&args);
        let shown = stdout + &stderr;
        assert!(
            shown.contains("[2K") && !shown.contains(['\u{1b}', '\r', '\u{202e}', '\u{9b}', '\u{7}']),
            "{args:?}: {shown:?}"
        );
    }
}
