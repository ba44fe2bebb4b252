//! Which parts of a diff a reviewer is sent, as far as the diff alone can tell.

use std::ops::Range;

use super::{FileChange, Party, Patch, Spans};

pub const ATTRIBUTES_FILE: &str = ".gitattributes";

/// Whole names, since any source file could be given a name that ends in `.lock`.
const LOCK_FILES: [&str; 26] = [
    ".terraform.lock.hcl",
    "Cargo.lock",
    "Gemfile.lock",
    "MODULE.bazel.lock",
    "Package.resolved",
    "Pipfile.lock",
    "Podfile.lock",
    "bun.lock",
    "composer.lock",
    "conan.lock",
    "deno.lock",
    "flake.lock",
    "go.sum",
    "go.work.sum",
    "gradle.lockfile",
    "mix.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pixi.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pubspec.lock",
    "uv.lock",
    "yarn.lock",
];

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

impl FileChange {
    /// Its part of the diff.
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Its path, and the one that it had before. A rename must not hide a source file, so both count.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.path).chain(&self.old_path).map(String::as_str)
    }

    /// Whether it decides how other files are shown. Such a file is always read.
    pub fn sets_attributes(&self) -> bool {
        self.names().any(|path| file_name(path).eq_ignore_ascii_case(ATTRIBUTES_FILE))
    }

    /// Why a reviewer gets only a summary of it, whatever its repository says.
    pub fn summarised_as(&self) -> Option<&'static str> {
        // A file that changes its type can have lines beside its binary part.
        if self.binary && self.added == 0 && self.removed == 0 && !self.sets_attributes() {
            return Some("binary");
        }
        self.names().all(|path| LOCK_FILES.contains(&file_name(path))).then_some("lock file")
    }
}

impl Patch {
    pub fn whole(&self) -> Spans {
        (0..self.size as usize).into()
    }

    /// All of the diff but its lock files and binaries.
    pub fn source(&self) -> Spans {
        let summarised = self.files.iter().filter(|file| file.summarised_as().is_some());
        self.whole().without(&summarised.map(FileChange::span).collect())
    }
}

impl Spans {
    /// How many bytes these parts of `text` take in a reply.
    pub fn json_bytes(&self, text: &[u8]) -> usize {
        self.iter().flat_map(|span| json_widths(text.get(span).unwrap_or_default())).sum()
    }
}

/// The most that one byte of text can take in JSON, as `\u0001` does.
pub const WIDEST_BYTE: usize = 6;

/// How many bytes from the start of `text` take at most `room` bytes in JSON.
pub fn fitting(text: &[u8], mut room: usize) -> usize {
    // No byte takes less than one, and a character that is cut here is past the room anyway.
    let start = &text[..text.len().min(room.saturating_add(4))];
    json_widths(start).take_while(|width| room.checked_sub(*width).map(|left| room = left).is_some()).count()
}

/// What each byte takes in a JSON string. One that is not UTF-8 is shown as U+FFFD.
pub fn json_widths(text: &[u8]) -> impl Iterator<Item = usize> {
    let width = |byte| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..b' ' => WIDEST_BYTE,
        _ => 1,
    };
    text.utf8_chunks().flat_map(move |chunk| {
        let replaced = chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER.len_utf8());
        chunk.valid().bytes().map(width).chain(replaced)
    })
}

impl Party {
    /// False for an HTTP session, and for a caller that has only its name.
    pub fn outlasts_its_connection(&self) -> bool {
        self.known_by != "name" && !self.id.starts_with("session:")
    }
}
