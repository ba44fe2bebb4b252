//! Runs git commands, and holds what the hooks did with each against the model.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::Tally;
use super::model::{Id, Model, Move, Right};
use super::site::{FIRST_NEW_TAG, Reader, Site};
use super::tree::{self, Tag, Tree};
use crate::support::*;

pub const REMOTE_BRANCHES: [&str; 4] = ["main", "topic", "shared", "wip/draft"];
const WAYS_BACK: [&str; 3] = ["merge --abort", "rebase --abort", "reset --merge"];
const WITHOUT_HOOKS: &str = "-c core.hooksPath=/dev/null";

#[derive(Clone, Copy)]
pub enum Place {
    Here,
    Remote,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Done,
    /// By the gate. Everything is as it was before the command.
    Refused,
    /// git itself stopped, at a conflict or with nothing to do.
    Stopped,
}

pub struct History<'a> {
    pub site: &'a Site,
    pub rng: Rng,
    pub model: Model,
    pub branch: &'static str,
    pub last_tag: Tag,
    seed: u64,
    tally: &'a mut Tally,
    log: Vec<String>,
    date: u64,
    before_init: BTreeSet<Id>,
    readers: [Reader; 2],
    author: Client,
    reviewer: Client,
}

impl Drop for History<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log.join("\n"));
            for (id, commit) in self.model.commits.iter().enumerate() {
                eprintln!("#{id} {:.7} on {:?}: {:?}", commit.oid, commit.parents, commit.tree);
            }
            eprintln!("replay with DOCKET_SEED={}", self.seed);
        }
    }
}

impl<'a> History<'a> {
    pub fn new(site: &'a Site, seed: u64, tally: &'a mut Tally) -> Self {
        site.restore();
        let mut history = Self {
            site,
            rng: Rng::with_seed(seed),
            model: Model::default(),
            branch: "main",
            last_tag: FIRST_NEW_TAG,
            seed,
            tally,
            log: Vec::new(),
            date: 1_800_000_000,
            before_init: BTreeSet::new(),
            readers: [site.repo.path(), &site.remote].map(|directory| Reader::new(site, directory)),
            author: site.home.stdio(site.repo.path(), &[]),
            reviewer: site.home.stdio(site.repo.path(), &["--role", "reviewer"]),
        };
        let old = history.tip("old");
        history.before_init = history.model.history([old]);
        history.model.rights.extend((0..FIRST_NEW_TAG).map(|tag| (tag, Right::Anywhere)));
        history
    }

    pub fn note(&mut self, line: String) {
        self.log.push(line);
    }

    /// Tells the model of the commit that a name stands for, and of its ancestors.
    pub fn find(&mut self, place: Place, name: &str) -> Option<Id> {
        let (oid, lines) = self.readers[place as usize].read(name)?;
        if let Some(id) = self.model.commits.iter().position(|commit| commit.oid == oid) {
            return Some(id);
        }
        let parents = lines.iter().filter_map(|line| line.strip_prefix("parent "));
        let parents = parents.map(|parent| self.find(place, parent).unwrap()).collect();
        let tree = self.readers[place as usize].tree(&oid);
        Some(self.model.add(oid, parents, tree))
    }

    pub fn tip(&mut self, name: &str) -> Id {
        self.find(Place::Here, name).unwrap_or_else(|| panic!("no commit {name}"))
    }

    pub fn staged(&mut self) -> Tree {
        let oid = self.run("write-tree").ok();
        self.readers[Place::Here as usize].tree(oid.trim())
    }

    /// Has a review approved that takes `base` to `result`, unless that is no change.
    pub fn approve(&mut self, arguments: Value, base: Id, result: &Tree) {
        let change = tree::change(&self.model.commits[base].tree, result);
        if !change.is_empty() {
            let source = arguments["from_git"].as_str().unwrap_or("a typed diff");
            self.note(format!("approve {source} on #{base}: {change:?}"));
            let id = self.author.propose(arguments);
            self.reviewer.decide(&id, "approved");
            self.model.approve(base, result);
        }
    }

    /// Mostly a moment after the last, and sometimes decades off.
    pub fn next_date(&mut self) -> u64 {
        self.date += self.rng.u64(..2);
        if self.rng.u8(..4) == 0 { self.rng.u64(1..4_000_000_000) } else { self.date }
    }

    fn run(&mut self, words: &str) -> Run {
        let date = self.next_date();
        let run = Run::of(&mut self.site.git(words, date));
        self.note(format!("git {words}{} (date {date})", if run.success { "" } else { ": failed" }));
        run
    }

    /// A command that gives no judged branch a commit, so it must work.
    pub fn free(&mut self, words: &str) {
        self.run(words).ok();
    }

    pub fn is_busy_with(&self, name: &str) -> bool {
        self.site.repo.path().join(".git").join(name).exists()
    }

    /// Drops whatever is staged or half done.
    pub fn give_up(&mut self) {
        self.free(if self.is_busy_with("rebase-merge") { "rebase --abort" } else { "reset --hard" });
    }

    /// A command that may move `main`.
    pub fn attempt(&mut self, words: &str) -> Outcome {
        let old = self.tip("refs/heads/main");
        let run = self.run(words);
        let new = self.tip("refs/heads/main");
        if run.success {
            if new != old {
                self.judge_main(old, new, &run);
            }
            return Outcome::Done;
        }
        assert_eq!(new, old, "main moved by a command that failed: {run:?}");
        if !run.stderr.contains("Docket") {
            assert!(!run.stderr.contains("hook"), "a hook failed without a refusal: {run:?}");
            return Outcome::Stopped;
        }
        self.go_back(words, &run);

        // Only git knows what the command would have made.
        let is_commit = words.starts_with("commit");
        let merging = self.find(Place::Here, "MERGE_HEAD");
        if self.run(&format!("{WITHOUT_HOOKS} {words}")).success {
            let new = self.tip("refs/heads/main");
            self.judge_main(old, new, &run);
        }
        let undo = match self.branch {
            "main" if is_commit && merging.is_none() => "reset --soft",
            "main" => "reset --hard",
            _ => "branch --force main",
        };
        self.free(&format!("{WITHOUT_HOOKS} {undo} {}", self.model.commits[old].oid));
        Outcome::Refused
    }

    /// Does as a refusal says, where the command has left files or a rebase behind.
    fn go_back(&mut self, words: &str, refused: &Run) {
        if ["merge", "cherry-pick", "revert", "rebase", "pull"].contains(&words.split(' ').next().unwrap()) {
            let named = WAYS_BACK.iter().filter_map(|way| Some((refused.stderr.find(&format!("git {way}"))?, way)));
            let (_, way) = named.min().unwrap_or_else(|| panic!("the refusal names no way back: {refused:?}"));
            self.free(way);
            let status = self.run("status --porcelain --branch").ok();
            let is_busy = ["rebase-merge", "MERGE_HEAD", "CHERRY_PICK_HEAD"].iter().any(|name| self.is_busy_with(name));
            let is_back = status.starts_with("## main") && status.lines().count() == 1 && !is_busy;
            assert!(is_back, "git {way} did not lead back: {status} after {refused:?}");
        }
    }

    fn judge_main(&mut self, old: Id, to: Id, run: &Run) {
        let upstream = self.tip("refs/remotes/origin/main");
        let moved = Move { to, had: &self.model.history([old, upstream]) | &self.before_init };
        self.judge("main", [&moved; 3], run);
    }

    pub fn push(&mut self, target: &'static str) {
        let (to, old) = (self.tip("HEAD"), self.find(Place::Remote, &format!("refs/heads/{target}")));
        let is_forced = old.is_some_and(|old| !self.model.commits[to].history.contains(&old));
        // The remote may have more than the last fetch saw. The gate need not know that, and may.
        let [known, actual] =
            [(Place::Here, "refs/remotes/origin"), (Place::Remote, "refs/heads")].map(|(place, refs)| {
                let giving_right = REMOTE_BRANCHES
                    .iter()
                    .filter(|name| **name == "main" || target != "main" && !name.starts_with("wip/"));
                let tips: Vec<_> =
                    giving_right.filter_map(|name| self.find(place, &format!("{refs}/{name}"))).collect();
                Move { to, had: &self.model.history(tips) | &self.before_init }
            });
        // A side branch may also be taken from its start, whatever of it was pushed before.
        let main = self.tip("refs/remotes/origin/main");
        let from_start = Move { to, had: &self.model.history([main]) | &self.before_init };
        let run = self.run(&format!("push origin {}HEAD:refs/heads/{target}", if is_forced { "+" } else { "" }));
        let now = self.find(Place::Remote, &format!("refs/heads/{target}"));
        assert_eq!(now, if run.success { Some(to) } else { old }, "{run:?}");
        assert!(run.success || run.stderr.contains("Docket") && !target.starts_with("wip/"), "{run:?}");
        if !target.starts_with("wip/") {
            let (branch, other) =
                if target == "main" { ("origin/main", &known) } else { ("origin/other", &from_start) };
            self.judge(branch, [&known, &actual, other], &run);
        }
    }

    fn judge(&mut self, branch: &'static str, [known, actual, other]: [&Move; 3], run: &Run) {
        let is_main = branch.ends_with("main");
        let passes = self.model.must_pass(actual).and(self.model.must_pass(known));
        let refused = [known, other, actual].iter().try_fold("", |_, moved| self.model.must_refuse(moved, is_main));
        let what =
            format!("{branch} to #{}, gaining {:?}", known.to, &self.model.commits[known.to].history - &known.had);
        let rule = match (passes, refused) {
            (Some(passes), Some(refused)) => panic!("the model says both {passes:?} and {refused:?} of {what}"),
            (Some(rule), None) if !run.success => panic!("{what} was refused, and passes by {rule:?}: {}", run.stderr),
            (None, Some(rule)) if run.success => panic!("{what} passed, with {rule}"),
            (Some(rule), None) | (None, Some(rule)) => rule,
            (None, None) if run.success => "left open, and passed",
            (None, None) => "left open, and refused",
        };
        self.note(format!("  {what}: {rule}"));
        *self.tally.entry((rule, branch)).or_default() += 1;
    }
}
