//! One thing that may be done to a file, and on whose word.

use std::cell::OnceCell;
use std::rc::Rc;

use super::lines::NetLines;
use super::patch;
use super::repository::{EXECUTABLE, File, REGULAR, Repository};
use super::section::Section;
use super::version::{Version, lines_between, same};
use crate::base::failure::Result;
use crate::store::{Override, Stored};

/// Whose word a step rests on.
#[derive(Clone)]
pub enum Ground {
    Review(Rc<Stored>),
    Override(Rc<Override>),
    Generated,
}

impl Ground {
    pub fn opens_gate(&self) -> bool {
        match self {
            Self::Review(stored) => stored.review().opens_gate,
            Self::Override(_) | Self::Generated => true,
        }
    }

    /// The commit that the change was made on, if that is known.
    pub fn base_commit(&self) -> Option<&str> {
        match self {
            Self::Review(stored) => stored.review().revision.patch.as_ref()?.base.as_ref()?.commit.as_deref(),
            Self::Override(given) => given.base.as_deref(),
            Self::Generated => None,
        }
    }
}

pub enum Edit {
    /// There are several when a file becomes a link, or a typed diff returns to it.
    Patch(Vec<Section>),
    /// The source of a rename goes, once the file is at this path.
    Vacate(String),
    /// One file becomes another.
    Swap {
        before: Option<File>,
        after: Option<File>,
        /// Their difference, once it is needed for another base. None if it is not to be used so.
        patch: Option<OnceCell<Vec<u8>>>,
    },
    /// Whatever was there becomes this blob. A file that is there keeps its mode.
    Write { id: String, mode_if_new: u32 },
}

pub struct Step {
    pub ground: Ground,
    /// They differ for a rename or a copy.
    pub from: String,
    pub to: String,
    pub edit: Edit,
    lines: OnceCell<Option<NetLines>>,
}

fn id_of(file: &Option<File>) -> &str {
    file.as_ref().map_or("", |file| &file.id)
}

impl Step {
    pub fn new(ground: Ground, from: &str, to: &str, edit: Edit) -> Self {
        Self { ground, from: from.into(), to: to.into(), edit, lines: OnceCell::new() }
    }

    /// The blobs that it was made from and that it gives, if it says. Each is empty for no file.
    pub fn blobs(&self) -> Option<(&str, &str)> {
        match &self.edit {
            Edit::Patch(sections) => Some((&sections.first()?.blobs.as_ref()?.0, &sections.last()?.blobs.as_ref()?.1)),
            Edit::Swap { before, after, .. } => Some((id_of(before), id_of(after))),
            Edit::Vacate(_) | Edit::Write { .. } => None,
        }
    }

    /// What it makes of `input`, if that can be told without reading it.
    pub fn exactly(&self, input: Option<&File>) -> Option<Option<File>> {
        match &self.edit {
            Edit::Patch(sections) => sections.iter().try_fold(input.cloned(), |file, section| section.exactly(file)),
            Edit::Vacate(_) => input.map(|_| None),
            Edit::Swap { before, after, .. } => (before.as_ref() == input).then(|| after.clone()),
            Edit::Write { id, mode_if_new } => {
                let mode =
                    if input.map_or(*mode_if_new, |input| input.mode) == EXECUTABLE { EXECUTABLE } else { REGULAR };
                Some(Some(File { mode, id: id.clone() }))
            }
        }
    }

    /// None unless it can be applied as a patch.
    pub fn lines(&self, repository: &Repository) -> Result<Option<&NetLines>> {
        if self.lines.get().is_none() {
            let _ = self.lines.set(match &self.edit {
                Edit::Patch(sections) => {
                    let diffs: Option<Vec<_>> = sections.iter().map(Section::lines).collect();
                    diffs.map(|diffs| NetLines::of_diffs(diffs.into_iter()))
                }
                Edit::Swap { before, after, patch: Some(_) } => {
                    let [before, after] = [before, after].map(|file| file.as_ref().map(Version::of));
                    lines_between(before.as_ref(), after.as_ref(), repository)?
                }
                _ => None,
            });
        }
        Ok(self.lines.get().and_then(Option::as_ref))
    }

    /// A swap of one file's content for another, as a patch.
    fn swap_patch(&self, repository: &Repository) -> Result<Option<&[u8]>> {
        let Edit::Swap { before: Some(before), after: Some(after), patch: Some(patch) } = &self.edit else {
            return Ok(None);
        };
        if patch.get().is_none() && before.mode == after.mode && self.lines(repository)?.is_some() {
            let _ = patch.set(repository.diff(before, after)?);
        }
        Ok(patch.get().map(Vec::as_slice).filter(|patch| patch::has_hunks(patch)))
    }

    /// What it makes of `input`, or none if it does not apply.
    pub fn apply(&self, input: Option<&Version>, repository: &Repository) -> Result<Option<Option<Version>>> {
        Ok(match &self.edit {
            Edit::Patch(sections) => {
                let mut version = input.cloned();
                for section in sections {
                    let Some(next) = section.apply(version.as_ref(), repository)? else { return Ok(None) };
                    version = next;
                }
                Some(version)
            }
            Edit::Vacate(_) => input.map(|_| None),
            Edit::Swap { before, after, .. } if same(before.as_ref().map(Version::of).as_ref(), input, repository)? => {
                Some(after.as_ref().map(Version::of))
            }
            Edit::Swap { .. } => {
                let Some((input, patch)) = input.zip(self.swap_patch(repository)?) else { return Ok(None) };
                let patched = input.content(repository)?.and_then(|content| patch::apply(patch, content));
                patched.map(|content| Some(Version::made(input.mode, content)))
            }
            Edit::Write { .. } => {
                let file = input.map(|input| File { mode: input.mode, id: String::new() });
                self.exactly(file.as_ref()).map(|output| output.as_ref().map(Version::of))
            }
        })
    }

    pub fn gives(&self, input: Option<&Version>, output: Option<&Version>, repository: &Repository) -> Result<bool> {
        let files = input
            .map_or(Some(None), |input| input.file().map(Some))
            .zip(output.map_or(Some(None), |output| output.file().map(Some)));
        if let Some((input, output)) = files
            && let Some(result) = self.exactly(input.as_ref())
        {
            return Ok(result == output);
        }
        self.apply(input, repository)?.map_or(Ok(false), |result| same(result.as_ref(), output, repository))
    }

    /// Whether a file has what this step does.
    pub fn is_in(&self, version: Option<&Version>, repository: &Repository) -> Result<bool> {
        match &self.edit {
            Edit::Patch(sections) => sections.last().map_or(Ok(false), |last| last.is_in(version, repository)),
            Edit::Vacate(_) => Ok(version.is_none()),
            Edit::Swap { after, .. } => match version.zip(self.swap_patch(repository)?) {
                Some((version, patch)) => {
                    Ok(version.content(repository)?.is_some_and(|content| patch::is_in(patch, content)))
                }
                None => same(after.as_ref().map(Version::of).as_ref(), version, repository),
            },
            Edit::Write { .. } => Ok(false),
        }
    }

    /// Whether going from `before` to `after` takes this step, alone or among others.
    pub fn is_taken(&self, before: Option<&Version>, after: Option<&Version>, repository: &Repository) -> Result<bool> {
        Ok(self.is_in(after, repository)?
            && (!self.is_in(before, repository)? || self.gives(before, after, repository)?))
    }
}
