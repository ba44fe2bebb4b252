//! The commit gate and `docket why`, through real git and the hooks that `docket init` installs.

mod approvals;
mod branches;
mod captures;
mod closing;
mod exceptions;
mod files;
mod history;
mod person;
mod why;

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::support::*;

/// Lines that each say their number, but for these.
fn numbered(changed: &[(usize, &str)]) -> String {
    let line = |number| {
        changed.iter().find(|(at, _)| *at == number).map_or(format!("line {number}"), |(_, text)| text.to_string())
    };
    (1..=30).map(|number| line(number) + "\n").collect()
}

struct Shop {
    author: Client,
    reviewer: Client,
    repo: Repo,
    home: Home,
}

impl Shop {
    /// After `docket init`, with its files committed and everything pushed.
    fn new() -> Self {
        let shop =
            Self::around(Repo::with(&[("list.txt", LIST), ("long.txt", &numbered(&[])), ("sub/keep.txt", "keep\n")]));
        shop.commit().ok();
        shop.push().ok();
        shop
    }

    fn around(repo: Repo) -> Self {
        let home = home();
        let remote = home.beside("remote.git");
        repo.git(&["init", "--quiet", "--bare", &remote]);
        repo.git(&["remote", "add", "origin", &remote]);
        let (author, reviewer) = (home.stdio(repo.path(), &[]), home.stdio(repo.path(), &["--role", "reviewer"]));
        let shop = Self { author, reviewer, repo, home };
        shop.human(&["init", "--yes", "--client", "cursor", "--reviewer", "window", "--no-client-hooks"]).ok();
        shop
    }

    fn docket_in(&self, directory: &Path, args: &[&str]) -> Command {
        let mut command = self.home.command(args);
        command.current_dir(directory).stdin(Stdio::null());
        command
    }

    fn docket(&self, args: &[&str]) -> Run {
        Run::of(&mut self.docket_in(self.repo.path(), args))
    }

    fn human(&self, args: &[&str]) -> Run {
        Run::on_terminal(self.docket_in(self.repo.path(), args))
    }

    /// git whose hooks can find Docket and its store.
    fn git_command(&self, directory: &Path, args: &[&str]) -> Command {
        let path = format!("{}:{}", binary().parent().unwrap().display(), env::var("PATH").unwrap());
        let mut command = Command::new("git");
        command.current_dir(directory).env_clear().env("PATH", path).env("DOCKET_HOME", self.home.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_EDITOR", "true").stdin(Stdio::null());
        command.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]).args(args);
        command
    }

    fn git_in(&self, directory: &Path, args: &[&str]) -> Run {
        Run::of(&mut self.git_command(directory, args))
    }

    fn git(&self, words: &str) -> Run {
        self.git_in(self.repo.path(), &words.split(' ').collect::<Vec<_>>())
    }

    fn stage(&self, path: &str, content: impl AsRef<[u8]>) {
        self.repo.write(path, content);
        self.git("add --all").ok();
    }

    fn commit(&self) -> Run {
        self.git("add --all").ok();
        self.git("commit -m Change")
    }

    fn sneak(&self, path: &str, content: &str) {
        self.stage(path, content);
        self.unhooked("commit -m Unchecked").ok();
    }

    /// git as on a machine without the gate.
    fn unhooked(&self, words: &str) -> Run {
        self.git(&format!("-c core.hooksPath=/dev/null {words}"))
    }

    fn push(&self) -> Run {
        self.git("push origin HEAD")
    }

    fn approve_with(&mut self, arguments: Value) -> String {
        let id = self.author.propose(arguments);
        self.reviewer.decide(&id, "approved");
        id
    }

    fn approve(&mut self, from_git: &str) -> String {
        self.approve_with(json!({"from_git": from_git}))
    }

    /// Writes a file, has that approved, and commits it.
    fn land(&mut self, path: &str, content: impl AsRef<[u8]>) -> String {
        self.stage(path, content);
        let id = self.approve("staged");
        self.commit().ok();
        id
    }

    /// Each file that the gate refuses, with its status.
    #[track_caller]
    fn refused(&self, range: &[&str]) -> Value {
        let refusal: Value =
            serde_json::from_str(&self.docket(&[&["gate", "--json"], range].concat()).failed()).unwrap();
        assert_eq!(refusal["code"], "gate_refused", "{refusal}");
        refusal["files"].as_array().unwrap().iter().map(|file| (text(&file["path"]), file["status"].clone())).collect()
    }

    fn why(&self, subject: &str) -> Value {
        serde_json::from_str(&self.docket(&["why", subject, "--json"]).ok()).unwrap()
    }

    /// Makes the `create_review` calls that a refusal prints, and has them approved.
    fn follow(&mut self, refusal: &str) {
        for arguments in refusal.lines().filter_map(|line| line.trim().strip_prefix("call create_review ")) {
            self.approve_with(serde_json::from_str(arguments).unwrap());
        }
    }
}

#[track_caller]
fn says(printed: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(printed.contains(part), "no {part:?} in {printed}"));
}
