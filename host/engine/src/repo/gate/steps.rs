//! All the steps that could lead to one path, with the ways to look them up.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use super::lines::NetLines;
use super::repository::{File, Repository};
use super::step::Step;
use crate::base::failure::Result;

pub struct Steps {
    /// Oldest first.
    pub all: Vec<Step>,
    /// By the blob that a step starts from, which is empty for a new file. None for a step that does not say.
    by_blob: HashMap<Option<String>, Vec<usize>>,
    results: HashSet<String>,
    by_lines: OnceCell<HashMap<NetLines, Vec<usize>>>,
}

impl Steps {
    pub fn new(all: Vec<Step>) -> Self {
        let (mut by_blob, mut results) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
        for (index, step) in all.iter().enumerate() {
            let (before, after) = step.blobs().unzip();
            by_blob.entry(before.map(String::from)).or_default().push(index);
            results.extend(after.map(String::from));
        }
        Self { all, by_blob, results, by_lines: OnceCell::new() }
    }

    fn at<'s>(&'s self, indexes: Option<&'s Vec<usize>>) -> impl DoubleEndedIterator<Item = &'s Step> {
        indexes.into_iter().flatten().map(|index| &self.all[*index])
    }

    /// Those that start from this very blob, then those that may start from any.
    pub fn from(&self, file: Option<&File>) -> impl Iterator<Item = &Step> {
        let blob = Some(file.map(|file| file.id.clone()).unwrap_or_default());
        self.at(self.by_blob.get(&blob)).chain(self.at(self.by_blob.get(&None)))
    }

    pub fn ends_in(&self, file: &File) -> bool {
        self.results.contains(&file.id)
    }

    /// Those that add and remove exactly these lines.
    pub fn doing(&self, lines: &NetLines, repository: &Repository) -> Result<impl Iterator<Item = &Step> + use<'_>> {
        if self.by_lines.get().is_none() {
            let mut by_lines = HashMap::<_, Vec<_>>::default();
            for (index, step) in self.all.iter().enumerate() {
                if let Some(lines) = step.lines(repository)? {
                    by_lines.entry(lines.clone()).or_default().push(index);
                }
            }
            let _ = self.by_lines.set(by_lines);
        }
        Ok(self.at(self.by_lines.get().and_then(|by_lines| by_lines.get(lines))))
    }
}
