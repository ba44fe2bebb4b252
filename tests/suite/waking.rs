//! `docket hook wake`, run as an interactive Claude Code runs it.

use std::fs;
use std::io::Write;
use std::process::{Child, Stdio};

use crate::support::*;

fn begin(home: &Home, repo: &Repo, event: &str, variables: &[(&str, &str)]) -> Child {
    let mut command = home.command(&["hook", event, "--agent", "ann"]);
    command.env("CLAUDE_CODE_SESSION_ATTENDED", "1").envs(variables.iter().copied());
    let mut hook = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let input = json!({"session_id": "one", "cwd": repo.dir(), "stop_hook_active": false});
    write!(hook.stdin.take().unwrap(), "{input}").unwrap();
    hook
}

/// A hook that has taken up its post.
fn waiter(home: &Home, repo: &Repo, variables: &[(&str, &str)]) -> Child {
    let hook = begin(home, repo, "wake", variables);
    eventually("the hook waits", || {
        let mut notes = fs::read_dir(home.path().join("reminders")).ok()?.flatten();
        notes.any(|note| fs::read_to_string(note.path()).is_ok_and(|mark| mark == hook.id().to_string())).then_some(())
    });
    hook
}

/// What it wakes the window with, if it does.
fn outcome(mut hook: Child) -> Option<String> {
    eventually("the hook ends", || hook.try_wait().unwrap());
    let output = hook.wait_with_output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 2)), "{output:?}");
    (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_verdict_wakes_the_latest_waiter_once() {
    let (home, repo) = (home(), repo());
    let mut author = home.stdio(repo.path(), &["--agent", "ann"]);
    let mut reviewer = home.stdio(repo.path(), &["--role", "reviewer"]);
    assert_eq!(outcome(begin(&home, &repo, "wake", &[])), None);
    let id = author.propose(json!({}));
    assert_eq!(outcome(begin(&home, &repo, "wake", &[("CLAUDE_CODE_SESSION_ATTENDED", "0")])), None);

    let (earlier, later) = (waiter(&home, &repo, &[]), waiter(&home, &repo, &[]));
    assert_eq!(outcome(earlier), None);
    reviewer.decide(&id, "approved");
    let news = outcome(later).unwrap();
    assert!(news.contains(&id) && news.contains("approved"), "{news}");
    // The agent has still not read it.
    assert_eq!(outcome(begin(&home, &repo, "wake", &[])), None);
}

#[test]
fn each_answer_wakes_unless_the_stop_hook_told_of_it() {
    let (home, repo) = (home(), repo());
    let mut worker = home.stdio(repo.path(), &["--agent", "ann"]);
    let id = worker.ok("submit_task", json!({"description": "Sort the list"}))["task_id"].take();
    worker.ok("claim_task", json!({"task_id": id}));
    for question in ["By what?", "Which way?"] {
        worker.ok("ask_human", json!({"task_id": id, "question": question}));
        let hook = waiter(&home, &repo, &[]);
        home.human(&["answer", text(&id), "As you like"]).ok();
        assert!(outcome(hook).unwrap().contains("get_status"));
    }
    worker.ok("ask_human", json!({"task_id": id, "question": "When?"}));
    home.human(&["answer", text(&id), "Now"]).ok();
    assert!(!begin(&home, &repo, "stop", &[]).wait_with_output().unwrap().stdout.is_empty());
    assert_eq!(outcome(begin(&home, &repo, "wake", &[])), None);
}

#[cfg(target_os = "linux")]
#[test]
fn a_waiter_ends_with_its_window() {
    let (home, repo) = (home(), repo());
    let mut author = home.stdio(repo.path(), &["--agent", "ann"]);
    author.propose(json!({}));
    let hook = waiter(&home, &repo, &[("CLAUDE_PID", &author.process().id().to_string())]);
    author.process().kill();
    assert_eq!(outcome(hook), None);
}
