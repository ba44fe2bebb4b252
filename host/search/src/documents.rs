//! Reading one file into what the index keeps of it.

use std::borrow::Cow;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use docket_engine::base::platform;

use crate::chunks::{self, Chunk};
use crate::index::{Piece, Traits};
use crate::lines::Language;
use crate::words::{self, Term};

/// Marks that set a name's and a path's terms apart from those of the text.
pub const WHOLE_NAME: char = '=';
pub const IN_NAME: char = '^';
pub const IN_PATH: char = '/';

const MINIFIED_LINE_BYTES: usize = 400;
/// A file with more pieces is generated bindings or tables. Its names count when they are matched whole.
const HANDWRITTEN_PIECES: usize = 500;
const RECENT_TERMS: usize = 2048;

/// Changes whenever the file does.
pub fn stamp(metadata: &fs::Metadata) -> i64 {
    let mut hasher = DefaultHasher::new();
    (metadata.len(), metadata.modified().ok(), platform::file_identity(metadata), platform::changed_at(metadata))
        .hash(&mut hasher);
    hasher.finish() as i64
}

fn is_test_path(path: &str) -> bool {
    let is_test_word = |word: &str| ["test", "tests", "spec", "testdata", "fixtures", "conftest"].contains(&word);
    path.split(['/', '.', '_', '-']).any(is_test_word)
}

/// UTF-8, or the UTF-16 that a byte order mark announces.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

fn is_binary_or_minified(text: &str) -> bool {
    let lines = text.bytes().filter(|byte| *byte == b'\n').count() + 1;
    text.contains('\0') || (text.len() > 2000 && text.len() / lines > MINIFIED_LINE_BYTES)
}

/// Collects a chunk's terms. Leaving out most repeats here spares the one thread that writes the index.
struct Terms {
    text: String,
    recent: Vec<u64>,
    salt: u64,
}

impl Terms {
    fn is_new(&mut self, term: &str) -> bool {
        let hash = term.bytes().fold(self.salt, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        std::mem::replace(&mut self.recent[(hash >> 20) as usize % RECENT_TERMS], hash) != hash
    }

    fn add_marked(&mut self, mark: char, term: &str) {
        self.text.push(mark);
        self.text.extend([term, " "]);
    }

    /// Returns them, with the count of the text's words and of the name's.
    fn of(&mut self, source: &str, chunk: &Chunk, is_handwritten: bool) -> (String, usize, usize) {
        self.salt = self.salt.wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.text.reserve(256);
        let (mut length, mut name_words, name) = (0, 0, words::joined(chunk.name));
        for own in &chunk.own {
            words::each(&source[own.clone()], |word, term| {
                length += 1;
                // The whole name is looked up under its mark, and each distinct term is dear.
                if (term == Term::Word || word != name) && self.is_new(word) {
                    self.text.extend([word, " "]);
                }
            });
        }
        if !name.is_empty() {
            self.add_marked(WHOLE_NAME, &name);
        }
        if is_handwritten {
            words::each(chunk.name, |word, term| {
                if term == Term::Word {
                    name_words += 1;
                    self.add_marked(IN_NAME, word);
                }
            });
        }
        (std::mem::take(&mut self.text), length, name_words)
    }
}

/// Empty for a file that is not worth searching.
pub fn read(root: &Path, path: &str) -> std::io::Result<Vec<Piece>> {
    let bytes = fs::read(root.join(path))?;
    let source = decode(&bytes);
    if is_binary_or_minified(&source) {
        return Ok(vec![]);
    }
    let is_verbatim = source.as_bytes() == bytes;
    let (is_test_file, language) = (is_test_path(path), Language::of(path));
    let mut terms = Terms { text: String::new(), recent: vec![0; RECENT_TERMS], salt: 0 };
    let mut path_terms = String::new();
    words::each(path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or(path), |word, _| {
        path_terms += &format!("{IN_PATH}{word} ")
    });
    let chunks = chunks::cut(&source, language);
    let is_handwritten = chunks.len() <= HANDWRITTEN_PIECES;
    let piece = |chunk: Chunk| {
        let (text, length, name_words) = terms.of(&source, &chunk, is_handwritten);
        let traits = Traits::new(length, name_words, is_test_file || chunk.is_test, language == Language::Prose);
        (length > 0).then(|| Piece {
            terms: if is_handwritten { text + &path_terms } else { text },
            traits,
            name: chunk.name.into(),
            lines: chunk.lines,
            bytes: is_verbatim.then_some(chunk.bytes),
        })
    };
    Ok(chunks.into_iter().filter_map(piece).collect())
}
