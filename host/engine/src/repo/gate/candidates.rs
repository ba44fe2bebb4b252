//! What the store has that could let a file through.

use std::cell::{OnceCell, RefCell};
use std::num::NonZero;
use std::rc::Rc;

use lru::LruCache;

use super::repository::{EXECUTABLE, File, REGULAR, Repository};
use super::section::{Section, Writer, has_crlf};
use super::step::{Edit, Ground, Step};
use super::steps::Steps;
use crate::base::failure::Result;
use crate::base::limits;
use crate::base::text::BYTE_ORDER_MARK;
use crate::model::ledger_file;
use crate::store::{ProjectArea, Stored, View};

/// All of one file's, since the next file often has the same.
const REVIEWS_KEPT: NonZero<usize> = NonZero::new(limits::GATE_REVIEWS_PER_FILE).unwrap();

const PATHS_KEPT: NonZero<usize> = NonZero::new(1024).unwrap();

struct Reviewed {
    stored: Rc<Stored>,
    diff: Vec<u8>,
}

fn id_in(export: &[u8]) -> Option<String> {
    let text = str::from_utf8(export).ok()?.trim_start_matches(BYTE_ORDER_MARK);
    Some(serde_json::from_str::<serde_json::Value>(text).ok()?["id"].as_str()?.into())
}

/// A file is named for its record's id, but for punctuation.
fn letters(name: &str) -> String {
    name.replace(|character: char| !character.is_alphanumeric(), "_")
}

pub struct Candidates<'a> {
    view: &'a View<'a>,
    repository: &'a Repository,
    /// The repository's own project comes first.
    areas: &'a [ProjectArea],
    reviews: RefCell<LruCache<i64, Option<Rc<Reviewed>>>>,
    /// By path and depth.
    steps: RefCell<LruCache<(String, usize), Rc<Steps>>>,
}

impl<'a> Candidates<'a> {
    pub fn new(view: &'a View<'a>, repository: &'a Repository, areas: &'a [ProjectArea]) -> Self {
        Self {
            view,
            repository,
            areas,
            reviews: LruCache::new(REVIEWS_KEPT).into(),
            steps: LruCache::new(PATHS_KEPT).into(),
        }
    }

    fn reviewed(&self, key: i64) -> Result<Option<Rc<Reviewed>>> {
        if let Some(known) = self.reviews.borrow_mut().get(&key) {
            return Ok(known.clone());
        }
        let Some(stored) = self.view.readable_at(key)? else { return Ok(None) };
        let Some(patch) = &stored.review().revision.patch else { return Ok(None) };
        let reviewed = self
            .view
            .attached_diff(&stored, &patch.hash)?
            .map(|diff| Rc::new(Reviewed { stored: stored.into(), diff }));
        self.reviews.borrow_mut().put(key, reviewed.clone());
        Ok(reviewed)
    }

    fn of_review(&self, Reviewed { stored, diff }: &Reviewed, path: &str) -> Result<Vec<Step>> {
        let files = stored.review().revision.patch.as_ref().map_or(&[][..], |patch| &patch.files);
        let ground = Ground::Review(stored.clone());
        let (mut steps, mut sections, mut from) = (vec![], vec![], path);
        for file in files {
            if file.path == path {
                let Some(text) = diff.get(file.start as usize..file.end as usize) else { return Ok(vec![]) };
                let writer = match ground.base_commit() {
                    Some(_) => Writer::Git,
                    None if has_crlf(text) && self.repository.normalizes_line_ends(path)? => Writer::AuthorWithCrlf,
                    None => Writer::Author,
                };
                from = file.old_path.as_deref().unwrap_or(from);
                sections.extend(Section::all_of(file, text, writer));
            } else if file.operation == "rename" && file.old_path.as_deref() == Some(path) {
                steps.push(Step::new(ground.clone(), path, path, Edit::Vacate(file.path.clone())));
            }
        }
        steps.extend((!sections.is_empty()).then(|| Step::new(ground, from, path, Edit::Patch(sections))));
        Ok(steps)
    }

    /// What the review with this key does to `path`.
    pub fn of_one_review(&self, key: i64, path: &str) -> Result<Vec<Step>> {
        self.reviewed(key)?.map_or(Ok(vec![]), |reviewed| self.of_review(&reviewed, path))
    }

    /// Each with a time, which is only a guess at the order in which to try them.
    fn ending_at(&self, path: &str, depth: usize, commits: usize) -> Result<Vec<(u64, Step)>> {
        let mut steps = vec![];
        for area in self.areas.iter().filter(|area| area.inside(path).is_some()) {
            let mut latest = 0;
            for key in self.view.reviews_of_path(area.project, path, depth)?.into_iter().rev() {
                let Some(reviewed) = self.reviewed(key)? else { continue };
                latest = reviewed.stored.item.created_at.max(latest);
                steps.extend(self.of_review(&reviewed, path)?.into_iter().map(|step| (latest, step)));
            }
        }
        for area in self.areas {
            for id in self.view.generated(area.project, path)? {
                if let Some(id) = id.strip_prefix(crate::repo::DELETED) {
                    let before = Some(File { mode: REGULAR, id: id.into() });
                    steps.push((
                        0,
                        Step::new(Ground::Generated, path, path, Edit::Swap { before, after: None, patch: None }),
                    ));
                    continue;
                }
                let write =
                    |mode_if_new| Step::new(Ground::Generated, path, path, Edit::Write { id: id.clone(), mode_if_new });
                steps.extend([REGULAR, EXECUTABLE].map(|mode| (0, write(mode))));
            }
        }
        let mut latest = 0;
        for (age, given) in self.view.overrides(self.areas[0].project, path, depth)?.into_iter().enumerate().rev() {
            let [before, after] = [&given.before, &given.after].map(|file| File::parse(file));
            let patch = (age < limits::GATE_OVERRIDES_PATCHED + commits).then(OnceCell::new);
            latest = given.at.max(latest);
            steps.push((
                latest,
                Step::new(Ground::Override(given.into()), path, path, Edit::Swap { before, after, patch }),
            ));
        }
        Ok(steps)
    }

    /// The steps of the newest `depth` reviews of `path`, and of each path that those move it from, for checking
    /// this many commits.
    pub fn steps(&self, path: &str, depth: usize, commits: usize) -> Result<Rc<Steps>> {
        let key = (path.to_owned(), depth);
        if let Some(known) = self.steps.borrow_mut().get(&key) {
            return Ok(known.clone());
        }
        let (mut paths, mut steps, mut next) = (vec![path.to_owned()], vec![], 0);
        while let Some(path) = paths.get(next) {
            for (at, step) in self.ending_at(path, depth, commits)? {
                if !paths.contains(&step.from) {
                    paths.push(step.from.clone());
                }
                steps.push((at, step));
            }
            next += 1;
        }
        steps.sort_by_key(|(at, _)| *at);
        let steps = Rc::new(Steps::new(steps.into_iter().map(|(_, step)| step).collect()));
        self.steps.borrow_mut().put(key, steps.clone());
        Ok(steps)
    }

    /// Whether it is a ledger record as `docket ledger export` writes it, or once did.
    pub fn is_export(&self, path: &str, file: &File) -> Result<bool> {
        for area in self.areas.iter().filter(|_| file.mode == REGULAR) {
            let name = area.inside(path).and_then(|inside| inside.strip_prefix(ledger_file::DIRECTORY));
            if let Some(name) = name.and_then(|name| name.strip_prefix('/')?.strip_suffix(".json"))
                && let Some(content) = self.repository.content(file)?
                && let Some(id) = id_in(&content).filter(|id| letters(id) == letters(name))
                && let Some(stored) = self.view.items_at(self.view.key_of(area.project, &id)?)?.pop()
            {
                let is_its_export = |version: &_| ledger_file::is_export_of(version, &content);
                return Ok(is_its_export(&stored.item) || self.view.ever_was(&stored, is_its_export)?);
            }
        }
        Ok(false)
    }
}
