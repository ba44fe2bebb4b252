//! What the hooks of `docket init` add to git commands that need no judgement.

use std::env;
use std::process::{Command, Stdio};
use std::time::Duration;

use docket_tests::{Run, binary};

use crate::measure::{latencies, time};
use crate::report::Amount::Time;
use crate::report::Figure;
use crate::target::{Sandbox, TRACKED_FILE};

/// A figure's label, the command, and what puts things back for it.
const COMMANDS: [(&str, &str, &str); 4] = [
    ("hooks add to a switch", "switch side", "switch main"),
    ("hooks add to a tag", "tag v1", "update-ref -d refs/tags/v1"),
    ("hooks add to a fetch", "fetch origin", "update-ref -d refs/remotes/origin/main"),
    ("hooks add to a side branch's commit", "commit --all -m Draft", "switch side"),
];

fn git(sandbox: &Sandbox, words: &str) -> Command {
    let path = format!("{}:{}", binary().parent().unwrap().display(), env::var("PATH").unwrap());
    let mut command = Command::new("git");
    command.current_dir(sandbox.repo.path()).env_clear().env("PATH", path).env("DOCKET_HOME", sandbox.home.path());
    command.env("GIT_CONFIG_NOSYSTEM", "1").stdin(Stdio::null());
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]).args(words.split(' '));
    command
}

pub fn run(budget: Duration) -> Vec<Figure> {
    let sandbox = Sandbox::used_before();
    let Sandbox { home, repo } = &sandbox;
    repo.git(&["clone", "--quiet", "--bare", ".", &home.beside("remote.git")]);
    repo.git(&["remote", "add", "origin", &home.beside("remote.git")]);
    repo.git(&["branch", "side"]);
    let mut init = home.command(&["init", "--yes", "--client", "cursor", "--reviewer", "window", "--no-client-hooks"]);
    init.current_dir(repo.path());
    Run::on_terminal(init).ok();
    let mut edits = 0;
    let mut once = |words: &str, before: &str| {
        Run::of(&mut git(&sandbox, before)).ok();
        edits += 1;
        repo.write(TRACKED_FILE.0, format!("apple {edits}\n"));
        time(|| drop(Run::of(&mut git(&sandbox, words)).ok()))
    };
    let added = COMMANDS.map(|(label, words, before)| {
        let bare = format!("-c core.hooksPath=/dev/null {words}");
        let [with, without] = latencies(budget, || [once(words, before), once(&bare, before)]);
        Figure(label, Time(with.median().saturating_sub(without.median())))
    });
    // Hooks that were never called would add nothing.
    repo.git(&["-c", "core.hooksPath=/dev/null", "switch", "--quiet", "main"]);
    assert!(Run::of(&mut git(&sandbox, "merge side")).failed().contains("refuses"));
    added.into()
}
