//! One file's part of a stored diff.

use super::patch;
use super::repository::{File, REGULAR, Repository};
use super::version::{Version, content_of};
use crate::base::failure::Result;
use crate::model::{FileChange, diff};

pub struct Section {
    text: Vec<u8>,
    creates: bool,
    deletes: bool,
    is_binary: bool,
    mode: Option<u32>,
    /// The blobs before and after, each empty for no file. Only git's word counts for a diff of lines.
    pub blobs: Option<(String, String)>,
    /// For a diff typed against a CRLF checkout, whose line ends git will not store.
    unix_text: Option<Vec<u8>>,
}

pub fn has_crlf(text: &[u8]) -> bool {
    memchr::memchr_iter(b'\r', text).any(|at| text.get(at + 1) == Some(&b'\n'))
}

/// Who wrote a diff.
#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    Git,
    Author,
    /// On a path whose CRLF git turns into LF.
    AuthorWithCrlf,
}

impl Section {
    /// There are two for a change of type, which git writes as a deletion and a creation.
    pub fn all_of(file: &FileChange, text: &[u8], writer: Writer) -> Vec<Self> {
        let section = |text: &[u8]| {
            let is_binary = file.binary && !patch::has_hunks(text);
            let mode = diff::header(text, "new mode ").or_else(|| diff::header(text, "new file mode "));
            let index = diff::header(text, "index ").filter(|_| is_binary || writer == Writer::Git);
            let blob = |id: &str| if id.bytes().all(|digit| digit == b'0') { String::new() } else { id.to_owned() };
            Self {
                creates: file.operation == "create" || diff::header(text, "new file mode ").is_some(),
                deletes: file.operation == "delete" || diff::header(text, "deleted file mode ").is_some(),
                is_binary,
                mode: mode.and_then(|mode| u32::from_str_radix(mode, 8).ok()),
                blobs: index
                    .and_then(|index| index.split(' ').next()?.split_once(".."))
                    .map(|(old, new)| (blob(old), blob(new))),
                unix_text: (writer == Writer::AuthorWithCrlf).then(|| patch::with_unix_line_ends(text)),
                text: text.into(),
            }
        };
        diff::sections(text).map(section).collect()
    }

    /// Its lines as git would store them. None for a binary patch.
    pub fn lines(&self) -> Option<&[u8]> {
        (!self.is_binary).then(|| self.text_for(&[]))
    }

    fn mode_after(&self, before: Option<u32>) -> u32 {
        self.mode.or(before).unwrap_or(REGULAR)
    }

    /// git keeps the CRLF of a file that it has already stored so.
    fn text_for(&self, content: &[u8]) -> &[u8] {
        self.unix_text.as_ref().filter(|_| !has_crlf(content)).unwrap_or(&self.text)
    }

    /// None unless it was made for this very blob, or leaves the bytes alone.
    pub fn exactly(&self, input: Option<File>) -> Option<Option<File>> {
        let mode = self.mode_after(input.as_ref().map(|input| input.mode));
        match (&self.blobs, input) {
            (_, input) if self.creates != input.is_none() => None,
            (Some((old, new)), input) => (*old == input.map(|input| input.id).unwrap_or_default())
                .then(|| (!self.deletes).then(|| File { mode, id: new.clone() })),
            (None, _) if self.deletes || self.is_binary || patch::has_hunks(&self.text) => None,
            (None, input) => Some(Some(File { mode, ..input? })),
        }
    }

    /// None if it does not apply.
    pub fn apply(&self, input: Option<&Version>, repository: &Repository) -> Result<Option<Option<Version>>> {
        if self.creates != input.is_none() {
            return Ok(None);
        }
        if self.is_binary {
            let Some(file) = input.map_or(Some(None), |input| input.file().map(Some)) else { return Ok(None) };
            return Ok(self.exactly(file).map(|output| output.as_ref().map(Version::of)));
        }
        let mode = self.mode_after(input.map(|input| input.mode));
        Ok(match content_of(input, repository)?.and_then(|content| patch::apply(self.text_for(content), content)) {
            Some(rest) if self.deletes => rest.is_empty().then_some(None),
            result => result.map(|result| Some(Version::made(mode, result))),
        })
    }

    pub fn is_in(&self, version: Option<&Version>, repository: &Repository) -> Result<bool> {
        let Some(version) = version.filter(|_| !self.deletes) else { return Ok(self.deletes && version.is_none()) };
        if self.mode.is_some_and(|mode| mode != version.mode) {
            return Ok(false);
        }
        if self.is_binary {
            return Ok(self.blobs.as_ref().is_some_and(|(_, new)| version.file().is_some_and(|file| file.id == *new)));
        }
        Ok(version.content(repository)?.is_some_and(|content| patch::is_in(self.text_for(content), content)))
    }
}
