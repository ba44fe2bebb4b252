//! Reading a repository with few git processes. It blocks, and writes only to a scratch directory.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lru::LruCache;
use tempfile::TempDir;

use crate::base::failure::{Failure, Result};
use crate::repo::git::{Conversation, Git, scratch_directory, wait};

pub const REGULAR: u32 = 0o100_644;
pub const EXECUTABLE: u32 = 0o100_755;
const SUBMODULE: u32 = 0o160_000;

const RECENT_BLOBS: NonZero<usize> = NonZero::new(4).unwrap();

const RAW: [&str; 5] = ["--raw", "-z", "-r", "--no-renames", "--ignore-submodules=none"];

/// A path's mode and object in one tree.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct File {
    pub mode: u32,
    pub id: String,
}

impl File {
    /// None for git's spelling of an absent file.
    fn read(mode: &str, id: &str) -> Option<Self> {
        Some(Self { mode: u32::from_str_radix(mode, 8).ok().filter(|mode| *mode != 0)?, id: id.into() })
    }

    pub fn parse(text: &str) -> Option<Self> {
        text.split_once(' ').and_then(|(mode, id)| Self::read(mode, id))
    }

    /// What `parse` reads.
    pub fn spell(file: Option<&Self>) -> String {
        file.map(|file| format!("{:o} {}", file.mode, file.id)).unwrap_or_default()
    }
}

#[derive(Clone)]
pub struct Change {
    pub before: Option<File>,
    pub after: Option<File>,
}

/// By path.
pub type Changes = BTreeMap<String, Change>;

#[derive(Clone)]
pub struct Commit {
    pub id: String,
    /// In seconds, as git keeps it.
    pub authored_at: u64,
    pub parents: Vec<String>,
}

pub struct AutomaticMerge {
    pub tree: String,
    pub conflicts: BTreeSet<String>,
}

fn failed(cause: impl std::fmt::Display) -> Failure {
    Failure::new(
        "git_failed",
        format!("git failed: {cause}"),
        "Check the repository and the revisions. The gate needs git 2.38 or later.",
    )
}

fn fields(output: &str) -> impl Iterator<Item = &str> {
    output.split('\0').filter(|field| !field.is_empty())
}

/// Reads `--raw` output. Changes that no commit id precedes are filed under the empty one.
fn read_changes(output: &str) -> Result<HashMap<String, Changes>> {
    let (mut all, mut commit, mut fields) = (HashMap::<_, Changes>::new(), "", fields(output));
    while let Some(field) = fields.next() {
        let Some(summary) = field.strip_prefix(':') else {
            commit = field;
            continue;
        };
        let path = fields.next().unwrap_or_default();
        let [old_mode, new_mode, old_id, new_id, status] = summary.split(' ').collect::<Vec<_>>()[..] else {
            return Err(failed("its list of changes cannot be read"));
        };
        if status == "U" {
            return Err(Failure::new("merge_conflict", format!("{path} is unmerged."), "Resolve it, then git add it."));
        }
        let change = Change { before: File::read(old_mode, old_id), after: File::read(new_mode, new_id) };
        all.entry(commit.to_owned()).or_default().insert(path.into(), change);
    }
    Ok(all)
}

struct Object {
    id: String,
    content: Rc<[u8]>,
}

/// Where the objects of trial merges go.
struct Scratch {
    directory: TempDir,
    objects: PathBuf,
}

pub struct Repository {
    root: PathBuf,
    objects: RefCell<Option<Conversation>>,
    /// By object id. Judging a file comes back to the same few.
    recent: RefCell<LruCache<String, Rc<[u8]>>>,
    scratch: OnceCell<Scratch>,
    recent_branches: OnceCell<String>,
}

impl Repository {
    pub fn at(root: PathBuf) -> Self {
        Self {
            root,
            objects: RefCell::default(),
            recent: LruCache::new(RECENT_BLOBS).into(),
            scratch: OnceCell::new(),
            recent_branches: OnceCell::new(),
        }
    }

    fn git<'a>(&self) -> Git<'a> {
        // A push sends the true objects, whatever replaces them here.
        let git = Git::at(&self.root).args(["--no-replace-objects", "--literal-pathspecs"]).unbounded();
        match self.scratch.get() {
            Some(Scratch { directory, objects }) => git.with_scratch_objects(directory.path(), objects),
            None => git,
        }
    }

    fn finish(git: Git) -> Result<String> {
        let output = wait(git.attempt())?
            .map_err(|complaint| failed(complaint.lines().next().unwrap_or("it gave no reason.")))?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    fn run(&self, arguments: &[&str], input: &str) -> Result<String> {
        Self::finish(self.git().args(arguments).input(input.as_bytes()))
    }

    /// One `git cat-file` answers every question about objects.
    fn object(&self, name: &str) -> Result<Option<Object>> {
        let mut objects = self.objects.borrow_mut();
        let objects = match &mut *objects {
            Some(objects) => objects,
            none => none.insert(self.git().args(["cat-file", "--batch"]).converse()?),
        };
        Ok(wait(objects.object(name))?.map(|(id, content)| Object { id, content: content.into() }))
    }

    /// The bytes that a diff of this file is about. None if the repository lacks them.
    pub fn content(&self, file: &File) -> Result<Option<Rc<[u8]>>> {
        if file.mode == SUBMODULE {
            return Ok(Some(format!("Subproject commit {}\n", file.id).as_bytes().into()));
        }
        if let Some(content) = self.recent.borrow_mut().get(&file.id) {
            return Ok(Some(content.clone()));
        }
        let content = self.object(&file.id)?.map(|object| object.content);
        Ok(content.inspect(|content| drop(self.recent.borrow_mut().put(file.id.clone(), content.clone()))))
    }

    pub fn commit(&self, name: &str) -> Result<Option<Commit>> {
        if name.contains(char::is_control) {
            return Ok(None);
        }
        let Some(Object { id, content }) = self.object(&format!("{name}^{{commit}}"))? else { return Ok(None) };
        let text = String::from_utf8_lossy(&content);
        let values =
            |key| text.lines().take_while(|line| !line.is_empty()).filter_map(move |line| line.strip_prefix(key));
        let time = |key| values(key).find_map(|person: &str| person.rsplit(' ').nth(1)?.parse().ok()).unwrap_or(0);
        let parents = values("parent ").map(String::from).collect();
        Ok(Some(Commit { id, authored_at: time("author "), parents }))
    }

    fn git_path(&self, name: &str) -> Result<PathBuf> {
        Ok(self.root.join(self.run(&["rev-parse", "--git-path", name], "")?.trim_end_matches('\n')))
    }

    /// The commits that an unfinished merge brings in.
    pub fn merge_heads(&self) -> Result<Vec<String>> {
        if self.object("MERGE_HEAD")?.is_none() {
            return Ok(vec![]);
        }
        let listed = std::fs::read_to_string(self.git_path("MERGE_HEAD")?).unwrap_or_default();
        Ok(listed.lines().map(String::from).collect())
    }

    pub fn file(&self, tree: &str, path: &str) -> Result<Option<File>> {
        let listed = self.run(&["ls-tree", "-z", tree, "--", path], "")?;
        Ok(match listed.split([' ', '\t']).collect::<Vec<_>>()[..] {
            [mode, "blob" | "commit", id, ..] => File::read(mode, id),
            _ => None,
        })
    }

    fn or_empty(&self, tree: Option<&str>) -> Result<String> {
        let empty = || Ok(self.run(&["hash-object", "-t", "tree", "--stdin"], "")?.trim_end().into());
        tree.map_or_else(empty, |tree| Ok(tree.into()))
    }

    fn with_index<'a>(&self, index: Option<&Path>) -> Git<'a> {
        index.into_iter().fold(self.git(), |git, index| git.env("GIT_INDEX_FILE", index))
    }

    /// Stores an index as a tree in the repository itself, as the commit would have.
    pub fn write_tree(&self, index: Option<&Path>) -> Result<String> {
        Ok(Self::finish(Self::at(self.root.clone()).with_index(index).args(["write-tree"]))?.trim_end().into())
    }

    pub fn is_tree(&self, name: &str) -> Result<bool> {
        let is_id = name.len() > 3 && name.bytes().all(|digit| digit.is_ascii_hexdigit());
        Ok(is_id && self.commit(name)?.is_none() && self.object(&format!("{name}^{{tree}}"))?.is_some())
    }

    /// What a symbolic ref such as HEAD points to. None if it is detached or missing.
    pub fn symbolic_ref(&self, name: &str) -> Result<Option<String>> {
        let target = Self::finish(self.git().args(["symbolic-ref", "--quiet", name]).also_accepting(1))?;
        Ok(Some(target.trim_end().to_owned()).filter(|target| !target.is_empty()))
    }

    /// A line for each branch, local or remote.
    pub fn refs(&self, format: &str) -> Result<String> {
        self.run(&["for-each-ref", "--format", format, "refs/heads", "refs/remotes"], "")
    }

    /// What a branch's upstream has now. None if it cannot be reached.
    pub fn ask_upstream(&self, branch: &str) -> Result<Option<String>> {
        let follows = self.run(&["for-each-ref", "--format=%(upstream:remotename)", branch], "")?;
        let remote = follows.lines().find(|name| !["", "."].contains(name)).unwrap_or("origin");
        let listed = self.run(&["ls-remote", "--end-of-options", remote, branch], "").unwrap_or_default();
        Ok(listed.lines().find_map(|line| Some(line.strip_suffix(branch)?.strip_suffix('\t')?.into())))
    }

    /// One of the branches that were last worked on, whose tip has this blob at `path`.
    pub fn branch_with(&self, path: &str, blob: &str) -> Result<Option<String>> {
        if self.recent_branches.get().is_none() {
            let newest = ["for-each-ref", "--sort=-committerdate", "--count=8", "--format=%(refname)", "refs/heads"];
            let _ = self.recent_branches.set(self.run(&newest, "")?);
        }
        for branch in self.recent_branches.get().iter().flat_map(|listed| listed.lines()) {
            if !path.contains('\n') && self.object(&format!("{branch}:{path}"))?.is_some_and(|found| found.id == blob) {
                return Ok(branch.strip_prefix("refs/heads/").map(String::from));
            }
        }
        Ok(None)
    }

    /// Whether `ancestor` is in the history of `commit`. Not if that is gone.
    pub fn contains(&self, commit: &str, ancestor: &str) -> Result<bool> {
        Ok(self.commits(&[ancestor.into(), format!("^{commit}")], &["--max-count=1"])?.is_empty())
    }

    /// Those of `commits` that are in no other's history.
    pub fn independent(&self, commits: &BTreeSet<String>) -> Result<Vec<String>> {
        if commits.len() < 2 {
            return Ok(commits.iter().cloned().collect());
        }
        let listed = Self::finish(self.git().args(["merge-base", "--independent"]).args(commits))?;
        Ok(listed.lines().map(String::from).collect())
    }

    /// The lines in which two blobs differ, as a patch.
    pub fn diff(&self, before: &File, after: &File) -> Result<Vec<u8>> {
        let git = self.git().args(["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--unified=3"]);
        Ok(wait(git.args([&before.id, &after.id, "--"]).attempt())?.unwrap_or_default())
    }

    /// From `tree`, or from nothing, to the index.
    pub fn staged(&self, tree: Option<&str>, index: Option<&Path>) -> Result<Changes> {
        let git = self.with_index(index).args(["diff-index", "--cached", "--ita-invisible-in-index"]).args(RAW);
        let git = git.args([&self.or_empty(tree)?, "--"]);
        Ok(read_changes(&Self::finish(git)?)?.remove("").unwrap_or_default())
    }

    pub fn between(&self, from: Option<&str>, to: &str) -> Result<Changes> {
        let output = Self::finish(self.git().args(["diff-tree"]).args(RAW).args([&self.or_empty(from)?, to, "--"]))?;
        Ok(read_changes(&output)?.remove("").unwrap_or_default())
    }

    /// What each commit changes in its only parent. Merges and empty commits are left out.
    pub fn changes_of(&self, commits: &[Commit]) -> Result<HashMap<String, Changes>> {
        if commits.is_empty() {
            return Ok(HashMap::new());
        }
        let input: String = commits.iter().flat_map(|commit| [&commit.id, "\n"]).collect();
        read_changes(&Self::finish(
            self.git().args(["diff-tree", "--stdin", "--root"]).args(RAW).input(input.as_bytes()),
        )?)
    }

    /// Reads a range as the user typed it. A single commit means only that one.
    pub fn revisions(&self, range: &str) -> Result<Vec<String>> {
        let range = if range.contains("..") || range.ends_with("^!") { range.into() } else { format!("{range}^!") };
        let listed = self.run(&["rev-parse", "--revs-only", "--end-of-options", &range, "--"], "")?;
        let revisions: Vec<_> = listed.lines().filter(|line| !line.starts_with('-')).map(String::from).collect();
        // git takes any id of full length on trust, and `commits` skips those that it lacks.
        for id in revisions.iter().map(|revision| revision.trim_start_matches('^')) {
            self.commit(id)?.ok_or_else(|| failed(format_args!("{id} is not a commit.")))?;
        }
        if revisions.is_empty() { Err(failed(format_args!("{range} names no commit."))) } else { Ok(revisions) }
    }

    /// Parents first. `revisions` are ids, with `^` for those to stop at, which need not exist.
    pub fn commits(&self, revisions: &[String], options: &[&str]) -> Result<Vec<Commit>> {
        let listing = ["rev-list", "--ignore-missing", "--topo-order", "--reverse", "--no-commit-header"];
        let arguments = [&listing, &["--format=%H %at %P", "--stdin"][..], options].concat();
        let read = |line: &str| {
            let mut words = line.split_whitespace();
            Some(Commit {
                id: words.next()?.into(),
                authored_at: words.next()?.parse().ok()?,

                parents: words.map(String::from).collect(),
            })
        };
        let listed = self.run(&arguments, &(revisions.join("\n") + "\n"))?;
        listed
            .lines()
            .map(|line| read(line).ok_or_else(|| failed(format_args!("{line} is no sound commit."))))
            .collect()
    }

    /// Whether git turns this path's CRLF into LF when it is staged.
    pub fn normalizes_line_ends(&self, path: &str) -> Result<bool> {
        let hash = |content| self.run(&["hash-object", "--stdin", "--path", path], content);
        Ok(hash("line\r\n")? == hash("line\n")?)
    }

    fn divert_new_objects(&self) -> Result {
        if self.scratch.get().is_none() {
            let _ = self.scratch.set(Scratch { objects: self.git_path("objects")?, directory: scratch_directory()? });
            self.objects.take();
        }
        Ok(())
    }

    /// What git makes of these parents by itself, conflict markers included.
    pub fn merge(&self, first: &str, others: &[String]) -> Result<AutomaticMerge> {
        self.divert_new_objects()?;
        let (mut ours, mut merged) =
            (first.to_owned(), AutomaticMerge { tree: String::new(), conflicts: BTreeSet::new() });
        for (number, theirs) in others.iter().enumerate() {
            let git = self.git().args([
                "merge-tree",
                "--write-tree",
                "--name-only",
                "--no-messages",
                "--allow-unrelated-histories",
            ]);
            let output = Self::finish(git.args(["-z", &ours, theirs]).also_accepting(1))?;
            let mut printed = fields(&output).map(String::from);
            merged.tree = printed.next().ok_or_else(|| failed(format_args!("it cannot merge {theirs}.")))?;
            merged.conflicts.extend(printed);
            if number + 1 < others.len() {
                let git =
                    self.git().args(["-c", "user.name=Docket", "-c", "user.email=docket@localhost", "commit-tree"]);
                ours = Self::finish(git.args(["--no-gpg-sign", &merged.tree, "-p", &ours, "-p", theirs]))?
                    .trim_end()
                    .into();
            }
        }
        Ok(merged)
    }
}
