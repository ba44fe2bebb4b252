//! `docket demo` tells its story, and leaves the user's things alone.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use docket_tests::http::Connection;

use crate::support::*;

/// The demo, with a temporary directory of its own.
fn demo(home: &Home, args: &[&str]) -> Command {
    fs::create_dir_all(home.beside("tmp")).unwrap();
    let mut command = home.command(&[&["demo"], args].concat());
    command.env("TMPDIR", home.beside("tmp"));
    command
}

fn left_in(directory: String) -> usize {
    fs::read_dir(directory).unwrap().count()
}

#[test]
fn the_story_is_told_without_making_a_store() {
    let home = Home::new();
    let story = Run::of(&mut demo(&home, &["--no-serve"])).ok();
    let mut rest = story.as_str();
    for step in [
        "opens the goal",
        "sends it back",
        "FAILED a pear and a fig: wanted 149, got 0",
        "is given none",
        "is refused",
        "runs the tests, which pass",
        "requests changes",
        "approves revision 3",
        "answers: Name it",
        "is refused (check_required)",
        "is complete",
    ] {
        rest = rest.split_once(step).unwrap_or_else(|| panic!("no {step:?} in its place in:\n{story}")).1;
    }
    assert!(!home.path().exists());
    assert_eq!((left_in(home.beside("user")), left_in(home.beside("tmp"))), (0, 0));
}

#[test]
fn the_check_runs_where_the_system_cannot_confine_it() {
    let home = Home::new();
    let programs = home.beside("bin");
    fs::create_dir(&programs).unwrap();
    fs::write(format!("{programs}/bwrap"), "#!/bin/sh\nexit 1\n").unwrap();
    fs::set_permissions(format!("{programs}/bwrap"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
    let story = Run::of(demo(&home, &["--no-serve"]).env("PATH", path)).ok();
    assert!(story.contains("check set tests --no-sandbox") && story.contains("wanted 149, got 0"), "{story}");
}

#[test]
fn the_users_store_and_repository_are_untouched() {
    let (home, repo) = (home(), repo());
    repo.write("list.txt", "unsaved\n");
    home.human(&["task", "add", "Mine", "--project", repo.dir()]).ok();
    let state = || {
        let files: Vec<_> = home.entries().into_iter().map(|path| (fs::read(&path).ok(), path)).collect();
        (
            files,
            repo.git(&["status", "--porcelain", "--ignored"]),
            repo.git(&["log", "--all"]),
            repo.read(".git/config"),
        )
    };
    let before = state();
    let mut command = demo(&home, &["--no-serve", "--json"]);
    // As in a git hook, and in an agent's shell.
    command.current_dir(repo.path()).env("GIT_DIR", repo.path().join(".git")).env("GIT_WORK_TREE", repo.path());
    let story = Run::of(command.env("DOCKET_AGENT", "someone")).ok();
    let steps: Value = story.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert!(["lead", "worker", "reviewer", "human"].iter().all(|who| column(&steps, "who").to_string().contains(who)));
    assert!(state() == before);
}

#[test]
fn the_dashboard_shows_the_story_and_is_cleared_away() {
    let home = Home::new();
    let mut process = Process::spawn(demo(&home, &["--pace", "0"]));
    let first = process.read_line().unwrap();
    let address = first.split_once("http://").unwrap().1.split('/').next().unwrap();
    while !process.read_line().unwrap().contains("the story is over") {}
    let page = Connection::new(address).request("GET", "/reviews?status=closed", &[], b"").unwrap();
    assert!(page.body.contains("Show the discount on the receipt"), "{page:?}");
    assert!(process.terminate().success());
    assert_eq!(left_in(home.beside("tmp")), 0);
}
