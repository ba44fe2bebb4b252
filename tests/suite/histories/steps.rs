//! What an agent and a colleague do with git, chosen at random. Each step ends with a clean worktree.

use std::fs;

use super::history::{History, Outcome, Place, REMOTE_BRANCHES};
use super::model::{Id, Right};
use super::tree::{self, FILES, Tree};
use crate::support::*;

const BRANCHES: [&str; 3] = ["main", "one", "two"];

impl History<'_> {
    pub fn step(&mut self) {
        if self.rng.u8(..5) < 2 {
            let branch = self.pick(&BRANCHES);
            self.switch(branch);
        }
        self.note(format!("-- on {}", self.branch));
        match self.rng.u8(..100) {
            0..24 => self.edit_and_commit(""),
            24..29 if self.parent().is_some() => self.edit_and_commit(" --amend"),
            29..37 => self.finish_a_branch(),
            37..42 => self.squash(),
            42..49 => self.rebase(),
            49..57 => self.merge(),
            57..63 => self.cherry_pick(),
            63..70 => self.revert(),
            70..76 => self.set_a_branch(),
            76..79 => self.stash(),
            79..87 => self.colleague_pushes(),
            87..98 => self.push_somewhere(),
            _ => self.collect_garbage(),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn mostly(&mut self) -> bool {
        self.rng.u8(..4) > 0
    }

    fn switch(&mut self, branch: &'static str) {
        if branch != self.branch {
            self.free(&format!("switch {branch}"));
            self.branch = branch;
        }
    }

    fn parent(&mut self) -> Option<Id> {
        let head = self.tip("HEAD");
        self.model.commits[head].parents.first().copied()
    }

    /// A branch, here or fetched, with commits that this one lacks.
    fn other_branch(&mut self) -> Option<String> {
        let head = self.tip("HEAD");
        let local = BRANCHES.iter().chain(self.rng.bool().then_some(&"old")).map(|name| name.to_string());
        let mut names: Vec<_> = local.chain(REMOTE_BRANCHES.map(|name| format!("origin/{name}"))).collect();
        names.retain(|name| {
            self.find(Place::Here, name).is_some_and(|tip| !self.model.commits[head].history.contains(&tip))
        });
        self.rng.choice(names)
    }

    /// Any commit that git still has, also one that was refused, amended or reset away.
    fn any_commit(&mut self) -> Option<(Id, String)> {
        let id = self.rng.usize(..self.model.commits.len());
        let oid = self.model.commits[id].oid.clone();
        self.find(Place::Here, &oid).map(|_| (id, oid))
    }

    /// Adds, replaces or removes a few lines.
    fn edited(&mut self, tree: &Tree) -> Tree {
        let (mut edited, count) = (tree.clone(), self.pick(&[1, 1, 2, 3]));
        for slot in self.rng.choose_multiple(tree::slots(), count) {
            if edited.remove(&slot).is_none() || self.mostly() {
                self.last_tag += 1;
                edited.insert(slot, self.last_tag);
            }
        }
        edited
    }

    fn edit(&mut self) -> (Id, Tree) {
        let head = self.tip("HEAD");
        let before = self.model.commits[head].tree.clone();
        let after = self.edited(&before);
        self.note(format!("edit {:?}", tree::change(&before, &after)));
        self.site.write(&after);
        (head, after)
    }

    fn approve_staged(&mut self) {
        let (head, staged) = (self.tip("HEAD"), self.staged());
        self.approve(json!({"from_git": "staged"}), head, &staged);
    }

    /// Commits what is staged. After a refusal, a review of it may follow.
    fn commit(&mut self, options: &str) -> Outcome {
        let words = format!("commit -m Change{options}{}", self.pick(&["", " --no-verify"]));
        let mut outcome = self.attempt(&words);
        if outcome == Outcome::Refused && self.rng.bool() {
            self.approve_staged();
            outcome = self.attempt(&words);
        }
        if outcome != Outcome::Done {
            self.give_up();
        }
        outcome
    }

    fn attempt_or_give_up(&mut self, words: &str) -> Outcome {
        let outcome = self.attempt(words);
        if outcome == Outcome::Stopped {
            self.give_up();
        }
        outcome
    }

    fn edit_and_commit(&mut self, options: &str) {
        let (head, after) = self.edit();
        let review = self.pick(&["worktree", "typed", "staged", "commit", "none"]);
        match review {
            "worktree" => self.approve(json!({"from_git": "worktree"}), head, &after),
            "typed" => {
                self.approve(json!({"diff": tree::typed_diff(&self.model.commits[head].tree, &after)}), head, &after)
            }
            _ => {}
        }
        self.free("add --all");
        if review == "staged" {
            self.approve(json!({"from_git": "staged"}), head, &after);
        }
        if self.rng.u8(..8) == 0 {
            self.note("one more edit slips in".to_owned());
            let slipped = self.edited(&after);
            self.site.write(&slipped);
            self.free("add --all");
        }
        if self.commit(options) == Outcome::Done && review == "commit" {
            let (head, parent) = (self.tip("HEAD"), self.parent().unwrap());
            self.approve(json!({"from_git": "HEAD"}), parent, &self.model.commits[head].tree.clone());
        }
    }

    /// Unreviewed commits on a side branch, a review of them all, and then a push or a merge.
    fn finish_a_branch(&mut self) {
        let branch = self.pick(&BRANCHES[1..]);
        self.switch(branch);
        for _ in 0..self.rng.u8(1..3) {
            self.edit();
            self.free("add --all");
            self.free("commit -m Draft");
            if !self.mostly() {
                self.free("revert HEAD");
            }
        }
        let (main, head) = (self.tip("main"), self.tip("HEAD"));
        if let Some(fork) = self.model.fork(head, &self.model.commits[main].history) {
            self.approve(json!({"from_git": "main..HEAD"}), fork, &self.model.commits[head].tree.clone());
        }
        if self.rng.bool() {
            self.push("topic");
        }
        if self.mostly() {
            self.switch("main");
            self.merge_from(branch);
        }
    }

    fn squash(&mut self) {
        if self.rng.bool() && self.find(Place::Here, "HEAD~2").is_some() {
            self.free("reset --soft HEAD~2");
            self.commit("");
        } else if let Some(other) = self.other_branch()
            && self.attempt_or_give_up(&format!("merge --squash {other}")) == Outcome::Done
        {
            self.commit("");
        }
    }

    fn rebase(&mut self) {
        let words = match self.other_branch() {
            Some(other) if self.mostly() => format!("rebase {other}"),
            // Drops a commit from under the last.
            _ if self.find(Place::Here, "HEAD~2").is_some() => "rebase --onto HEAD~2 HEAD~1".to_owned(),
            _ => return self.edit_and_commit(""),
        };
        self.attempt_or_give_up(&words);
    }

    fn merge(&mut self) {
        match self.other_branch() {
            Some(other) => self.merge_from(&other),
            None => self.edit_and_commit(""),
        }
    }

    fn merge_from(&mut self, other: &str) {
        let options =
            self.pick(&["--ff", "--ff", "--no-ff", "--no-ff --no-verify", "--no-ff --no-commit", "-X theirs"]);
        let outcome = self.attempt(&format!("merge {options} {other}"));
        if !self.is_busy_with("MERGE_HEAD") {
            return;
        }
        // By hand: a conflict is settled line by line, and anything else may be changed on the way.
        let [ours, theirs] = ["HEAD", other].map(|name| self.tip(name));
        let mut tree = if outcome == Outcome::Done { self.staged() } else { self.model.commits[ours].tree.clone() };
        if outcome == Outcome::Stopped {
            tree.extend(self.model.commits[theirs].tree.iter().filter(|_| self.rng.bool()));
        }
        if self.rng.bool() {
            tree = self.edited(&tree);
        }
        self.site.write(&tree);
        self.free("add --all");
        if self.rng.bool() {
            self.approve_staged();
        }
        let words = self.pick(&["commit -m Merge", "commit -m Merge --no-verify"]);
        self.attempt_or_give_up(words);
    }

    fn cherry_pick(&mut self) {
        match self.any_commit() {
            Some((id, oid)) if self.model.commits[id].parents.len() == 1 => {
                self.attempt_or_give_up(&format!("cherry-pick {oid}"));
            }
            _ => self.edit_and_commit(""),
        }
    }

    /// Takes the last commit back, and then mostly brings it in again.
    fn revert(&mut self) {
        if self.parent().is_none() {
            self.edit_and_commit("");
        }
        let head = self.tip("HEAD");
        if self.model.commits[head].parents.is_empty() {
            return;
        }
        for (verb, reviewed) in [("revert", self.mostly()), ("cherry-pick", !self.mostly())] {
            let words = format!("{verb} --mainline 1 {}", self.model.commits[head].oid);
            let outcome = if reviewed {
                self.free(&format!("{words} --no-commit"));
                self.approve_staged();
                self.commit("")
            } else {
                self.attempt_or_give_up(&words)
            };
            if outcome != Outcome::Done || !self.mostly() {
                break;
            }
        }
    }

    /// Points this branch or `main` at some commit, in each of git's ways.
    fn set_a_branch(&mut self) {
        let target = match self.rng.u8(..3) {
            0 if self.parent().is_some() => Some("HEAD~1".to_owned()),
            1 => self.other_branch(),
            _ => self.any_commit().map(|(_, oid)| oid),
        };
        let target = target.unwrap_or("HEAD".to_owned());
        let words = match self.rng.u8(..if self.branch == "main" { 2 } else { 5 }) {
            0 => format!("reset --hard {target}"),
            1 => format!("checkout --no-track -B {} {target}", self.branch),
            2 => format!("update-ref refs/heads/main {target}"),
            3 => format!("branch --force --no-track main {target}"),
            _ => "fetch . +HEAD:main".to_owned(),
        };
        self.attempt(&words);
    }

    /// Carries an edit to another branch.
    fn stash(&mut self) {
        let (head, after) = self.edit();
        if self.mostly() {
            self.approve(json!({"from_git": "worktree"}), head, &after);
        }
        self.free("add --all");
        self.free("stash");
        let branch = self.pick(&BRANCHES);
        self.switch(branch);
        if self.attempt_or_give_up("stash pop") == Outcome::Done {
            self.free("add --all");
            self.commit("");
        }
    }

    /// Someone without Docket adds a commit to the remote, and it is mostly pulled.
    fn colleague_pushes(&mut self) {
        let target = self.pick(&["main", "main", "main", "shared", "wip/draft"]);
        let tip = self.find(Place::Remote, target).or_else(|| self.find(Place::Remote, "main")).unwrap();
        let before = self.model.commits[tip].tree.clone();
        let after = self.edited(&before);
        let change = tree::change(&before, &after);
        self.note(format!("a colleague pushes to {target}, on #{tip}: {change:?}"));
        let right = match target {
            "main" => Some(Right::Anywhere),
            "shared" => Some(Right::OutsideMain),
            _ => None,
        };
        self.model.rights.extend(change.values().filter_map(|(_, new)| new.zip(right)));

        let committer = format!("committer Colleague <colleague@example.invalid> {} +0000", self.next_date());
        let parent = &self.model.commits[tip].oid;
        let mut stream = format!("commit refs/heads/{target}\n{committer}\ndata 7\nTheirs\nfrom {parent}\ndeleteall\n");
        for (number, file) in FILES.iter().enumerate() {
            let content = tree::content(&after, number);
            if !content.is_empty() {
                stream += &format!("M 644 inline {}\ndata {}\n{content}", file.path, content.len());
            }
        }
        let input = self.site.home.beside("stream");
        fs::write(&input, stream).unwrap();
        Run::of(self.site.git("fast-import", 0).current_dir(&self.site.remote).stdin(fs::File::open(input).unwrap()))
            .ok();

        if self.mostly() {
            let how = self.pick(&["--rebase", "--no-rebase"]);
            self.attempt_or_give_up(&format!("pull {how} origin {target}"));
        } else if self.rng.bool() {
            self.free("fetch");
        }
    }

    pub fn push_somewhere(&mut self) {
        let target = self.pick(&["main", "main", "main", "topic", "shared", "wip/draft"]);
        self.push(target);
    }

    /// Also removes what only a review still speaks of.
    fn collect_garbage(&mut self) {
        if self.rng.bool() {
            self.free("reflog expire --expire=now --all");
        }
        self.free("gc --prune=now");
    }
}
