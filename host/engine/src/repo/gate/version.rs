//! A file as it is or could be, whose bytes are read only when needed.

use std::cell::OnceCell;
use std::rc::Rc;

use super::lines::NetLines;
use super::repository::{File, Repository};
use crate::base::failure::Result;

/// A file's bytes: a git object that is read when first needed, or what a patch gave.
struct Bytes {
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

    pub fn made(mode: u32, content: Vec<u8>) -> Self {
        Self { mode, bytes: Rc::new(Bytes { id: None, content: Some(content.into()).into() }) }
    }

    /// None for what a patch gave.
    pub fn file(&self) -> Option<File> {
        Some(File { mode: self.mode, id: self.bytes.id.clone()? })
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

pub fn lines_between(
    before: Option<&Version>,
    after: Option<&Version>,
    repository: &Repository,
) -> Result<Option<NetLines>> {
    let contents = content_of(before, repository)?.zip(content_of(after, repository)?);
    Ok(contents.map(|(before, after)| NetLines::between(before, after)))
}

pub fn same(one: Option<&Version>, other: Option<&Version>, repository: &Repository) -> Result<bool> {
    match (one, other) {
        (Some(one), Some(other)) => Ok(one.mode == other.mode && one.has_bytes_of(other, repository)?),
        (one, other) => Ok(one.is_none() && other.is_none()),
    }
}
