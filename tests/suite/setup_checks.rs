//! The checks that `docket init` offers.

use std::io::Write;
use std::process::Stdio;

use crate::setup::{CLAUDE, User};
use crate::support::*;

const NPM: (&str, &str) = ("package.json", r#"{"scripts": {"test": "node --test"}, "dependencies": {"a": "1"}}"#);

impl User {
    fn commands_set(&self, repo: &Repo) -> Value {
        let listed = Run::of(&mut self.command(repo, "docket", &["check", "list", "--json"])).ok();
        column(&serde_json::from_str::<Value>(&listed).unwrap()["checks"], "command")
    }

    /// Init on a terminal, with only the checks left to ask about. Returns the screen.
    #[cfg(target_os = "linux")]
    fn answering(&self, repo: &Repo, prefix: &str, keys: &str) -> String {
        let options = "--client claude --reviewer human --no-git-hooks --no-client-hooks --no-allow-tools";
        let mut script =
            self.command(repo, "script", &["-qec", &format!("{prefix} docket init {options}"), "/dev/null"]);
        let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        keyboard.write_all(keys.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let screen = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.success(), "{screen}");
        screen
    }
}

#[test]
fn the_usual_checks_are_recognised() {
    let user = User::new();
    let offered = |files: &[(&str, &str)]| {
        let report = user.report(&Repo::with(files), &["--dry-run"]);
        let all = report["checks"].as_array().into_iter().flatten().chain(report.get("worktree_setup"));
        all.map(|offer| text(&offer["set_with"]).replace("docket ", "")).collect::<Vec<_>>().join("; ")
    };
    let cargo = ("Cargo.toml", "[workspace]\n");
    assert_eq!(offered(&[cargo]), "check set tests -- cargo test --workspace; worktree setup -- cargo fetch");
    assert_eq!(offered(&[NPM, ("package-lock.json", "{}")]), "check set tests -- npm test; worktree setup -- npm ci");
    assert_eq!(offered(&[("tests/test_a.py", "")]), "check set tests -- python3 -m pytest");
    assert_eq!(
        offered(&[("pytest.ini", ""), (".venv/pyvenv.cfg", "")]),
        "check set tests -- .venv/bin/python -m pytest"
    );
    assert_eq!(offered(&[("Makefile", "test := 1\nall check: a\n\ttest: no\n")]), "check set tests -- make check");
    assert_eq!(
        offered(&[("go.mod", ""), ("go.sum", ""), (".pre-commit-config.yaml", "")]),
        "check set tests -- go test ./...; check set pre-commit -- env SKIP=docket-gate pre-commit run --all-files; \
         worktree setup -- sh -c 'go mod download && pre-commit install-hooks'"
    );
    let filler = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    assert_eq!(offered(&[("package.json", filler), ("Makefile", ".PHONY: test\n"), ("pyproject.toml", "")]), "");
    assert_eq!(offered(&[("package.json", "{")]), "");
}

#[test]
fn yes_sets_none_even_for_the_human() {
    let (user, repo) = (User::new(), Repo::with(&[NPM]));
    assert!(user.init(&repo, &CLAUDE).ok().contains("  docket check set tests -- npm test\n"));
    let again = Run::on_terminal(user.command(&repo, "docket", &["init", "--yes"]));
    assert!(again.stderr.contains("docket check set tests"), "{again:?}");
    assert_eq!(again.ok(), "Nothing to change.\n");
    assert_eq!(user.commands_set(&repo), json!([]));
    assert_eq!(user.report(&repo, &["--no-checks"]).get("checks"), None);

    let own = ["check", "set", "unit", "--no-sandbox", "--", "npm", "run", "test:unit"];
    Run::on_terminal(user.command(&repo, "docket", &own)).ok();
    assert_eq!(user.report(&repo, &[]).get("checks"), None);
}

#[cfg(target_os = "linux")]
#[test]
fn the_human_takes_some_and_is_not_asked_about_those_again() {
    let (user, repo) = (User::new(), Repo::with(&[NPM, ("Makefile", "test:\n")]));
    let screen = user.answering(&repo, "CLAUDECODE=1", "");
    assert!(screen.contains("docket check set tests -- npm test") && !screen.contains("[yes]"), "{screen}");
    assert_eq!(user.commands_set(&repo), json!([]));

    let screen = user.answering(&repo, "", "\nno\nyes\n");
    assert_eq!(user.commands_set(&repo), json!([["npm", "test"]]), "{screen}");
    let set_up = Run::of(&mut user.command(&repo, "docket", &["worktree", "setup"])).ok();
    assert!(set_up.contains("npm install --no-package-lock"), "{set_up}");

    let screen = user.answering(&repo, "", "no\n");
    assert!(screen.contains("make test") && !screen.contains("npm"), "{screen}");
}
