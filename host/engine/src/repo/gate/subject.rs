//! A commit, made or about to be, as the files that need somebody's word.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::hook::Staging;
use super::repository::{Changes, Commit, File, Repository};
use crate::base::digest;
use crate::base::failure::Result;

/// Something that the files may be a change to.
#[derive(Clone)]
pub struct Base {
    /// None before the first commit.
    pub tree: Option<String>,
    /// The commits whose history may have spent approvals.
    pub parents: Vec<String>,
}

impl Base {
    fn on(parent: Option<&String>) -> Self {
        Self { tree: parent.cloned(), parents: parent.into_iter().cloned().collect() }
    }
}

pub struct Subject {
    /// None for what is staged.
    pub commit: Option<String>,
    /// The one commit that a stretch of commits up to `commit` is taken as a change to.
    pub since: Option<String>,
    /// It is the net change of a stretch of commits.
    pub is_whole: bool,
    /// The parent, or for a merge what git makes of the parents by itself.
    pub base: Base,
    pub changes: Rc<Changes>,
    /// A merge's parents, or the parent of a commit that is being amended.
    pub other_bases: Vec<Base>,
    /// Files that may be exactly as another base has them. None means all.
    may_take_a_side: Option<BTreeSet<String>>,
}

impl Subject {
    fn plain(commit: Option<&Commit>, parent: Option<&String>, changes: Rc<Changes>) -> Self {
        Self {
            commit: commit.map(|commit| commit.id.clone()),
            since: None,
            is_whole: false,
            base: Base::on(parent),
            changes,
            other_bases: vec![],
            may_take_a_side: None,
        }
    }

    fn merge(
        repository: &Repository,
        commit: Option<&Commit>,
        parents: &[String],
        changes_from: impl FnOnce(&str) -> Result<Changes>,
    ) -> Result<Self> {
        let merged = repository.merge(&parents[0], &parents[1..])?;
        let changes = changes_from(&merged.tree)?.into();
        Ok(Self {
            base: Base { tree: Some(merged.tree), parents: parents.into() },
            other_bases: parents.iter().map(|parent| Base::on(Some(parent))).collect(),
            may_take_a_side: Some(merged.conflicts),
            ..Self::plain(commit, None, changes)
        })
    }

    /// `changes` are asked for unless it is a merge.
    pub fn made(
        repository: &Repository,
        commit: &Commit,
        changes: impl FnOnce() -> Result<Rc<Changes>>,
    ) -> Result<Self> {
        if commit.parents.len() > 1 {
            return Self::merge(repository, Some(commit), &commit.parents, |tree| {
                repository.between(Some(tree), &commit.id)
            });
        }
        Ok(Self::plain(Some(commit), commit.parents.first(), changes()?))
    }

    /// All that `commit` has and `bases` do not.
    pub fn whole(repository: &Repository, bases: &[String], commit: &Commit) -> Result<Self> {
        if bases.len() > 1 {
            let merge =
                Self::merge(repository, Some(commit), bases, |tree| repository.between(Some(tree), &commit.id))?;
            return Ok(Self { is_whole: true, ..merge });
        }
        let changes = repository.between(bases.first().map(String::as_str), &commit.id)?.into();
        Ok(Self { since: bases.first().cloned(), is_whole: true, ..Self::plain(Some(commit), bases.first(), changes) })
    }

    /// A tree, as a change to HEAD.
    pub fn of_tree(repository: &Repository, tree: &str) -> Result<Self> {
        let head = repository.commit("HEAD")?.map(|head| head.id);
        Ok(Self::plain(None, head.as_ref(), repository.between(head.as_deref(), tree)?.into()))
    }

    /// The index as a change to `parent`, whatever is being merged or amended.
    pub fn staged_on(repository: &Repository, parent: Option<&String>, staging: &Staging) -> Result<Self> {
        Ok(Self::plain(None, parent, repository.staged(parent.map(String::as_str), staging.index.as_deref())?.into()))
    }

    pub fn staged(repository: &Repository, staging: &Staging) -> Result<Self> {
        let changes_from = |tree: Option<&str>| repository.staged(tree, staging.index.as_deref());
        let Some(head) = repository.commit("HEAD")? else { return Self::staged_on(repository, None, staging) };
        let merging = if staging.merging.is_empty() { repository.merge_heads()? } else { staging.merging.clone() };
        if !merging.is_empty() {
            return Self::merge(repository, None, &[vec![head.id], merging].concat(), |tree| changes_from(Some(tree)));
        }
        let mut subject = Self::staged_on(repository, Some(&head.id), staging)?;
        if head.parents.len() < 2 && staging.amends(&head) {
            subject.other_bases.push(Base::on(head.parents.first()));
        }
        Ok(subject)
    }

    pub fn may_take_a_side(&self, path: &str) -> bool {
        self.may_take_a_side.as_ref().is_none_or(|paths| paths.contains(path))
    }

    pub fn file_in(&self, base: &Base, path: &str, repository: &Repository) -> Result<Option<File>> {
        match self.changes.get(path).filter(|_| base.tree == self.base.tree) {
            Some(change) => Ok(change.before.clone()),
            None => base.tree.as_ref().map_or(Ok(None), |tree| repository.file(tree, path)),
        }
    }

    pub fn ends_with_file(&self, path: &str, repository: &Repository) -> Result<bool> {
        match self.changes.get(path) {
            Some(change) => Ok(change.after.is_some()),
            None => Ok(self.file_in(&self.base, path, repository)?.is_some()),
        }
    }

    /// The same for what is staged and for the commit that is made of it.
    pub fn digest(&self) -> String {
        let describe = |file: &Option<File>| File::spell(file.as_ref());
        let lines = self
            .changes
            .iter()
            .map(|(path, change)| format!("{path}\0{}\0{}\0", describe(&change.before), describe(&change.after)));
        digest::hex(lines.collect::<String>())
    }
}
