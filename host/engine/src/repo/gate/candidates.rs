//! What the store has that could let a file through.

use std::borrow::Cow;
use std::cell::RefCell;
use std::num::NonZero;
use std::rc::Rc;

use lru::LruCache;

use super::patch;
use super::repository::{File, REGULAR, Repository};
use super::step::{Edit, Ground, Section, Step, Version};
use crate::base::failure::Result;
use crate::base::limits;
use crate::base::text::BYTE_ORDER_MARK;
use crate::model::ledger_file;
use crate::store::{ProjectArea, Stored, View};

/// All of one file's, since the next file often has the same.
const REVIEWS_KEPT: NonZero<usize> = NonZero::new(limits::GATE_REVIEWS_PER_FILE).unwrap();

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
}

impl<'a> Candidates<'a> {
    pub fn new(view: &'a View<'a>, repository: &'a Repository, areas: &'a [ProjectArea]) -> Self {
        Self { view, repository, areas, reviews: LruCache::new(REVIEWS_KEPT).into() }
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

    /// A diff typed against a CRLF checkout has line ends that git will not store.
    fn as_staged<'t>(&self, text: &'t [u8], path: &str, goal: Option<&Version>) -> Result<Cow<'t, [u8]>> {
        let has_crlf = |text: &[u8]| memchr::memchr_iter(b'\r', text).any(|at| text.get(at + 1) == Some(&b'\n'));
        let loses_them = has_crlf(text)
            && !goal.map_or(Ok(None), |goal| goal.content(self.repository))?.is_some_and(has_crlf)
            && self.repository.normalizes_line_ends(path)?;
        Ok(if loses_them { patch::with_unix_line_ends(text).into() } else { text.into() })
    }

    fn of_review(&self, Reviewed { stored, diff }: &Reviewed, path: &str, goal: Option<&Version>) -> Result<Vec<Step>> {
        let files = stored.review().revision.patch.as_ref().map_or(&[][..], |patch| &patch.files);
        let step = |from: &str, edit| Step {
            ground: Ground::Review(stored.clone()),
            from: from.into(),
            to: path.into(),
            edit,
        };
        let (mut steps, mut sections, mut from) = (vec![], vec![], path);
        for file in files {
            if file.path == path {
                let Some(text) = diff.get(file.start as usize..file.end as usize) else { return Ok(vec![]) };
                from = file.old_path.as_deref().unwrap_or(from);
                sections.extend(Section::all_of(file, &self.as_staged(text, path, goal)?));
            } else if file.operation == "rename" && file.old_path.as_deref() == Some(path) {
                steps.push(step(path, Edit::Vacate(file.path.clone())));
            }
        }
        steps.extend((!sections.is_empty()).then(|| step(from, Edit::Patch(sections))));
        Ok(steps)
    }

    fn ending_at(&self, path: &str, goal: Option<&Version>, depth: usize) -> Result<Vec<Step>> {
        let step = |ground, edit| Step { ground, from: path.into(), to: path.into(), edit };
        let mut steps = vec![];
        for area in self.areas.iter().filter(|area| area.inside(path).is_some()) {
            for key in self.view.reviews_of_path(area.project, path, depth)?.into_iter().rev() {
                steps.extend(self.reviewed(key)?.map_or(Ok(vec![]), |reviewed| self.of_review(&reviewed, path, goal))?);
            }
        }
        for area in self.areas {
            steps.extend(
                self.view
                    .generated(area.project, path)?
                    .into_iter()
                    .map(|id| step(Ground::Generated, Edit::Write { id, mode_if_new: goal.map(|goal| goal.mode) })),
            );
        }
        for given in self.view.overrides(self.areas[0].project, path, depth)? {
            let [before, after] = [&given.before, &given.after].map(|file| File::parse(file).as_ref().map(Version::of));
            steps.push(step(Ground::Override(given.into()), Edit::Swap { before, after }));
        }
        Ok(steps)
    }

    /// Oldest first: the steps of the newest `depth` reviews of `path`, and of each path that those move it from.
    pub fn steps(&self, path: &str, goal: Option<&Version>, depth: usize) -> Result<Vec<Step>> {
        let (mut paths, mut steps, mut next) = (vec![path.to_owned()], vec![], 0);
        while let Some(path) = paths.get(next) {
            for step in self.ending_at(path, goal, depth)? {
                if !paths.contains(&step.from) {
                    paths.push(step.from.clone());
                }
                steps.push(step);
            }
            next += 1;
        }
        steps.sort_by_key(|step| step.ground.given_at());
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
