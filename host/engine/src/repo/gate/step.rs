//! One thing that may be done to a file, and on whose word.

use std::cell::OnceCell;
use std::rc::Rc;

use super::patch;
use super::repository::{EXECUTABLE, File, REGULAR, Repository};
use crate::base::failure::Result;
use crate::model::{FileChange, diff};
use crate::store::{Override, Stored};

/// A file's bytes: a git object that is read when first needed, or what a patch gave.
pub struct Bytes {
    id: Option<String>,
    content: OnceCell<Option<Rc<[u8]>>>,
}

/// A file as it is or could be. None in its place is a file that is absent.
#[derive(Clone)]
pub struct Version {
    pub mode: u32,
    bytes: Rc<Bytes>,
}

impl Version {
    pub fn of(file: &File) -> Self {
        Self { mode: file.mode, bytes: Rc::new(Bytes { id: Some(file.id.clone()), content: OnceCell::new() }) }
    }

    fn made(mode: u32, content: Vec<u8>) -> Self {
        Self { mode, bytes: Rc::new(Bytes { id: None, content: Some(content.into()).into() }) }
    }

    pub fn content(&self, repository: &Repository) -> Result<Option<&[u8]>> {
        if let (Some(id), None) = (&self.bytes.id, self.bytes.content.get()) {
            let _ = self.bytes.content.set(repository.content(&File { mode: self.mode, id: id.clone() })?);
        }
        Ok(self.bytes.content.get().and_then(Option::as_deref))
    }

    /// How many of its bytes are in memory.
    pub fn weight(&self) -> usize {
        self.bytes.content.get().and_then(Option::as_deref).map_or(0, <[u8]>::len)
    }

    fn has_bytes_of(&self, other: &Self, repository: &Repository) -> Result<bool> {
        Ok(match (&self.bytes.id, &other.bytes.id) {
            (Some(one), Some(other)) => one == other,
            _ => self.content(repository)? == other.content(repository)?,
        })
    }
}

/// None if the repository lacks it. An absent file is empty.
pub fn content_of<'v>(version: Option<&'v Version>, repository: &Repository) -> Result<Option<&'v [u8]>> {
    version.map_or(Ok(Some(&[])), |version| version.content(repository))
}

pub fn same(one: Option<&Version>, other: Option<&Version>, repository: &Repository) -> Result<bool> {
    match (one, other) {
        (Some(one), Some(other)) => Ok(one.mode == other.mode && one.has_bytes_of(other, repository)?),
        (one, other) => Ok(one.is_none() && other.is_none()),
    }
}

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

    /// The commit that git made a review's diff from.
    pub fn base_commit(&self) -> Option<&str> {
        let Self::Review(stored) = self else { return None };
        stored.review().revision.patch.as_ref()?.base.as_ref()?.commit.as_deref()
    }

    pub fn given_at(&self) -> u64 {
        match self {
            Self::Review(stored) => {
                stored.review().approvals.iter().map(|approval| approval.at).min().unwrap_or(stored.item.created_at)
            }
            Self::Override(given) => given.at,
            Self::Generated => 0,
        }
    }
}

/// One file's part of a diff.
pub struct Section {
    text: Vec<u8>,
    creates: bool,
    deletes: bool,
    is_binary: bool,
}

impl Section {
    /// There are two for a change of type, which git writes as a deletion and a creation.
    pub fn all_of(file: &FileChange, text: &[u8]) -> Vec<Self> {
        let section = |text: &[u8]| Self {
            creates: file.operation == "create" || diff::header(text, "new file mode ").is_some(),
            deletes: file.operation == "delete" || diff::header(text, "deleted file mode ").is_some(),
            is_binary: file.binary && !patch::has_hunks(text),
            text: text.into(),
        };
        diff::sections(text).map(section).collect()
    }

    fn mode(&self) -> Option<u32> {
        let named = diff::header(&self.text, "new mode ").or_else(|| diff::header(&self.text, "new file mode "));
        u32::from_str_radix(named?, 8).ok()
    }

    /// A binary patch is for one whole blob and gives one whole blob, and its header names both.
    fn blobs(&self) -> Option<(&str, &str)> {
        diff::header(&self.text, "index ")?.split(' ').next()?.split_once("..")
    }

    /// None if it does not apply.
    fn apply(&self, input: Option<&Version>, repository: &Repository) -> Result<Option<Option<Version>>> {
        if self.creates != input.is_none() {
            return Ok(None);
        }
        let mode = self.mode().or(input.map(|input| input.mode)).unwrap_or(REGULAR);
        if self.is_binary {
            let Some((old, new)) = self.blobs() else { return Ok(None) };
            let blob = |id: &str| Version::of(&File { mode, id: id.into() });
            let fits = input.map_or(Ok(true), |input| input.has_bytes_of(&blob(old), repository))?;
            return Ok(fits.then(|| (!self.deletes).then(|| blob(new))));
        }
        Ok(match content_of(input, repository)?.and_then(|content| patch::apply(&self.text, content)) {
            Some(rest) if self.deletes => rest.is_empty().then_some(None),
            result => result.map(|result| Some(Version::made(mode, result))),
        })
    }

    fn is_in(&self, version: Option<&Version>, repository: &Repository) -> Result<bool> {
        let Some(version) = version.filter(|_| !self.deletes) else { return Ok(self.deletes && version.is_none()) };
        if self.mode().is_some_and(|mode| mode != version.mode) {
            return Ok(false);
        }
        if self.is_binary {
            return Ok(self.blobs().is_some_and(|(_, new)| version.bytes.id.as_deref() == Some(new)));
        }
        Ok(version.content(repository)?.is_some_and(|content| patch::is_in(&self.text, content)))
    }
}

pub enum Edit {
    /// There are several when a file becomes a link, or a typed diff returns to it.
    Patch(Vec<Section>),
    /// The source of a rename goes, once the file is at this path.
    Vacate(String),
    Swap {
        before: Option<Version>,
        after: Option<Version>,
    },
    /// Whatever was there becomes this blob. A file that is there keeps its mode.
    Write {
        id: String,
        mode_if_new: Option<u32>,
    },
}

/// What an edit can make of a file, for telling so without applying it.
pub enum Outcome<'a> {
    /// It adds and removes only the lines that this diff does.
    Lines(&'a [u8]),
    Whole(Option<Version>),
    Binary,
}

pub struct Step {
    pub ground: Ground,
    /// They differ for a rename or a copy.
    pub from: String,
    pub to: String,
    pub edit: Edit,
}

impl Step {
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
            Edit::Swap { before, after } => same(before.as_ref(), input, repository)?.then(|| after.clone()),
            Edit::Write { id, mode_if_new } => {
                let mode = input
                    .map(|input| input.mode)
                    .or(*mode_if_new)
                    .filter(|mode| *mode == EXECUTABLE)
                    .unwrap_or(REGULAR);
                Some(Some(Version::of(&File { mode, id: id.clone() })))
            }
        })
    }

    pub fn outcomes(&self) -> Vec<Outcome<'_>> {
        match &self.edit {
            Edit::Patch(sections) => sections
                .iter()
                .map(|section| if section.is_binary { Outcome::Binary } else { Outcome::Lines(&section.text) })
                .collect(),
            Edit::Vacate(_) => vec![Outcome::Whole(None)],
            Edit::Swap { after, .. } => vec![Outcome::Whole(after.clone())],
            Edit::Write { id, .. } => vec![Outcome::Whole(Some(Version::of(&File { mode: REGULAR, id: id.clone() })))],
        }
    }

    pub fn gives(&self, input: Option<&Version>, output: Option<&Version>, repository: &Repository) -> Result<bool> {
        self.apply(input, repository)?.map_or(Ok(false), |result| same(result.as_ref(), output, repository))
    }

    fn is_in(&self, version: Option<&Version>, repository: &Repository) -> Result<bool> {
        match &self.edit {
            Edit::Patch(sections) => sections.last().map_or(Ok(false), |last| last.is_in(version, repository)),
            Edit::Vacate(_) => Ok(version.is_none()),
            Edit::Swap { after, .. } => same(after.as_ref(), version, repository),
            Edit::Write { .. } => Ok(false),
        }
    }

    /// Whether going from `before` to `after` takes this step, alone or among others.
    pub fn is_taken(&self, before: Option<&Version>, after: Option<&Version>, repository: &Repository) -> Result<bool> {
        if matches!(self.edit, Edit::Swap { .. }) {
            return self.gives(before, after, repository);
        }
        Ok(self.is_in(after, repository)?
            && (!self.is_in(before, repository)? || self.gives(before, after, repository)?))
    }
}
