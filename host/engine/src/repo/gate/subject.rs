//! A commit, made or about to be, as the files that need somebody's word.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::hook::Staging;
use super::repository::{Changes, Commit, File, Repository};
use crate::base::failure::Result;
use crate::base::{clock, digest};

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
    pub at: u64,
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
            at: commit.map_or_else(clock::now, |commit| commit.authored_at.saturating_mul(clock::SECOND)),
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
            return Self::merge(repository, Some(commit), &commit.parents, |tree| repository.between(tree, &commit.id));
        }
        Ok(Self::plain(Some(commit), commit.parents.first(), changes()?))
    }

    pub fn staged(repository: &Repository, staging: &Staging) -> Result<Self> {
        let changes_from = |tree: Option<&str>| repository.staged(tree, staging.index.as_deref());
        let Some(head) = repository.commit("HEAD")? else {
            return Ok(Self::plain(None, None, changes_from(None)?.into()));
        };
        let merging = if staging.merging.is_empty() { repository.merge_heads()? } else { staging.merging.clone() };
        if !merging.is_empty() {
            return Self::merge(repository, None, &[vec![head.id], merging].concat(), |tree| changes_from(Some(tree)));
        }
        let mut subject = Self::plain(None, Some(&head.id), changes_from(Some(&head.id))?.into());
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
