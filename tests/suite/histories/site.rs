//! The real things: a repository with Docket's hooks, its remote, and a store.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::tree::{self, FILES, Tag, Tree};
use crate::support::*;

/// The tags of the lines from before `docket init` are below this.
pub const FIRST_NEW_TAG: Tag = 100;

/// Prepared once and put back for each history, which is cheaper than `docket init` and lets a seed replay alone.
pub struct Site {
    pub home: Home,
    pub repo: Repo,
    pub remote: PathBuf,
    saved: Vec<(PathBuf, PathBuf)>,
}

impl Site {
    /// Branches `main`, `one` and `two` are at the first commit, which is pushed. `old` has a commit more.
    pub fn new() -> Self {
        let (home, repo) = (home(), Repo::with(&[]));
        let remote = PathBuf::from(home.beside("remote.git"));
        let mut site = Self { home, repo, remote, saved: Vec::new() };
        let mut tree: Tree = tree::slots().zip(0..).step_by(2).collect();
        let prepare = |tree: &Tree, commands: &[&str]| {
            site.write(tree);
            commands.iter().for_each(|words| drop(Run::of(&mut site.git(words, 1_700_000_000)).ok()));
        };
        fs::remove_dir_all(site.repo.path().join(".git/hooks")).unwrap();
        site.repo.git(&["init", "--quiet", "--bare", "--template=", site.remote.to_str().unwrap()]);
        site.repo.git(&["remote", "add", "origin", site.remote.to_str().unwrap()]);
        let start = ["add --all", "commit --amend --reset-author -m Start", "push -u origin main"];
        prepare(&tree, &[&start[..], &["config maintenance.auto false", "branch one", "branch two"]].concat());
        tree.insert((1, 1), FIRST_NEW_TAG - 1);
        prepare(&tree, &["switch -c old", "commit -a -m Old", "switch main"]);
        site.repo.git(&["-C", site.remote.to_str().unwrap(), "config", "receive.autogc", "false"]);

        let mut init = site.home.command(&["init", "--yes", "--client", "cursor", "--reviewer", "window"]);
        init.arg("--no-client-hooks").current_dir(site.repo.path());
        Run::on_terminal(init).ok();
        // The model knows nothing of the files that init writes for agents.
        site.repo.git(&["clean", "--force", "-d"]);
        for (number, live) in [site.repo.path().to_owned(), site.remote.clone(), site.home.path()].iter().enumerate() {
            let copy = PathBuf::from(site.home.beside(&format!("saved-{number}")));
            mirror(live, &copy);
            site.saved.push((copy, live.clone()));
        }
        site
    }

    pub fn restore(&self) {
        self.saved.iter().for_each(|(copy, live)| mirror(copy, live));
        self.repo.git(&["update-index", "--refresh"]);
    }

    /// git whose hooks can find Docket and its store, and whose commits have this date.
    pub fn git(&self, words: &str, date: u64) -> Command {
        let path = format!("{}:{}", binary().parent().unwrap().display(), env::var("PATH").unwrap());
        let mut command = Command::new("git");
        command.current_dir(self.repo.path()).env_clear().env("PATH", path).env("DOCKET_HOME", self.home.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_EDITOR", ":").stdin(Stdio::null());
        let date = format!("@{date} +0000");
        command.env("GIT_COMMITTER_DATE", &date).envs(words.starts_with("commit").then_some(("GIT_AUTHOR_DATE", date)));
        command.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]).args(words.split(' '));
        command
    }

    pub fn write(&self, tree: &Tree) {
        for (number, file) in FILES.iter().enumerate() {
            let (path, content) = (self.repo.path().join(file.path), tree::content(tree, number));
            if !content.is_empty() {
                self.repo.write(file.path, content);
            } else if path.exists() {
                fs::remove_file(path).unwrap();
            }
        }
    }
}

/// Makes `to` a copy of `from`, but for the compiled policy, which is large and never changes.
fn mirror(from: &Path, to: &Path) {
    let entries = |directory| fs::read_dir(directory).unwrap().flatten().filter(|entry| entry.file_name() != "cache");
    fs::create_dir_all(to).unwrap();
    for old in entries(to).map(|entry| entry.path()) {
        if old.is_dir() { fs::remove_dir_all(old) } else { fs::remove_file(old) }.unwrap();
    }
    for entry in entries(from) {
        if entry.path().is_dir() {
            mirror(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

/// Reads one repository's refs and objects through a single process.
pub struct Reader(Process);

impl Reader {
    pub fn new(site: &Site, directory: &Path) -> Self {
        let mut command = site.git("cat-file --batch", 0);
        command.current_dir(directory);
        Self(Process::spawn(command))
    }

    /// The id and the lines of a commit or a file.
    pub fn read(&mut self, name: &str) -> Option<(String, Vec<String>)> {
        self.0.write_line(name).unwrap();
        let header = self.0.read_line().unwrap();
        let [oid, _, size] = header.split(' ').collect::<Vec<_>>()[..] else { return None };
        let (mut left, mut lines) = (size.parse::<usize>().unwrap(), Vec::new());
        while left > 0 {
            let line = self.0.read_line().unwrap();
            left -= line.len() + 1;
            lines.push(line);
        }
        self.0.read_line().unwrap();
        Some((oid.to_owned(), lines))
    }

    pub fn tree(&mut self, oid: &str) -> Tree {
        tree::parse(|path| self.read(&format!("{oid}:{path}")).map(|(_, lines)| lines).unwrap_or_default())
    }
}
