//! A file's lines, each with its indentation and whether it starts inside a string or a comment.

use std::ops::Range;

use docket_engine::base::text::BYTE_ORDER_MARK;

/// The most that Rust allows.
const RAW_STRING_HASHES: usize = 255;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Python,
    /// JavaScript and TypeScript.
    Script,
    Go,
    /// Others with braces and C's comments.
    CFamily,
    /// Others with `def` and `#` comments.
    Ruby,
    Prose,
}

impl Language {
    pub fn of(path: &str) -> Self {
        match path.rsplit('.').next().unwrap_or_default() {
            "rs" => Self::Rust,
            "py" | "pyi" | "pyx" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "vue" | "svelte" => Self::Script,
            "go" => Self::Go,
            "c" | "h" | "cc" | "cpp" | "hpp" | "cs" | "java" | "kt" | "swift" | "scala" | "php" | "dart" | "zig" => {
                Self::CFamily
            }
            "rb" | "ex" | "exs" | "sh" | "bash" => Self::Ruby,
            _ => Self::Prose,
        }
    }

    fn has_hash_comments(self) -> bool {
        matches!(self, Self::Python | Self::Ruby)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Blank,
    Comment,
    /// It starts inside a string that began on an earlier line.
    InString,
    Code,
}

pub struct Line<'a> {
    pub bytes: Range<usize>,
    pub indent: usize,
    /// Without white space at either end.
    pub text: &'a str,
    pub sort: Sort,
}

/// What is still open at the end of a line.
#[derive(Clone)]
struct Open {
    closer: String,
    has_escapes: bool,
    is_comment: bool,
}

fn after_closer<'t>(text: &'t [u8], open: &Open) -> Option<&'t [u8]> {
    let (closer, mut index) = (open.closer.as_bytes(), 0);
    while index < text.len() {
        if text[index] == closer[0] && text[index..].starts_with(closer) {
            return Some(&text[index + closer.len()..]);
        }
        index += if open.has_escapes && text[index] == b'\\' { 2 } else { 1 };
    }
    None
}

/// Follows one line's strings and comments. Only those that a language lets span lines stay open, so a
/// misread quote spoils one line at most.
fn scan(line: &str, language: Language, mut open: Option<Open>) -> Option<Open> {
    let (whole, mut rest) = (line.as_bytes(), line.as_bytes());
    loop {
        if let Some(current) = open {
            rest = match after_closer(rest, &current) {
                Some(rest) => rest,
                None if current.closer.len() == 1
                    && current.closer != "`"
                    && (language != Language::Rust || current.closer == "'") =>
                {
                    return None;
                }
                None => return Some(current),
            };
        }
        let at = rest.iter().position(|byte| matches!(byte, b'"' | b'\'' | b'`' | b'/' | b'#'))?;
        let before = &whole[..whole.len() - rest.len() + at];
        let string = |closer: &str, has_escapes| Some(Open { closer: closer.into(), has_escapes, is_comment: false });
        let hashes = before.iter().rev().take(RAW_STRING_HASHES).take_while(|byte| **byte == b'#').count();
        let (length, opened) = match (&rest[at..], language) {
            ([b'#', ..], _) if language.has_hash_comments() => return None,
            ([b'"', b'"', b'"', ..], Language::Python | Language::CFamily | Language::Ruby) => {
                (3, string("\"\"\"", true))
            }
            ([b'\'', b'\'', b'\'', ..], Language::Python) => (3, string("'''", true)),
            ([b'"', ..], Language::Rust) if before[..before.len() - hashes].ends_with(b"r") => {
                (1, string(&format!("\"{}", "#".repeat(hashes)), false))
            }
            ([b'"', ..], _) => (1, string("\"", true)),
            // Any other quote in Rust is a lifetime.
            ([b'\'', b'\\', ..] | [b'\'', _, b'\'', ..], Language::Rust) => (1, string("'", true)),
            ([b'\'', ..], _) if language != Language::Rust => (1, string("'", true)),
            ([b'`', ..], Language::Script | Language::Go) => (1, string("`", language == Language::Script)),
            ([b'/', b'/', ..], _) if !language.has_hash_comments() => return None,
            ([b'/', b'*', ..], _) if !language.has_hash_comments() => {
                (2, Some(Open { closer: "*/".into(), has_escapes: false, is_comment: true }))
            }
            // A regular expression, which may hold any of the above.
            ([b'/', ..], Language::Script)
                if before.trim_ascii_end().last().is_none_or(|last| b"(,=:[!&|?".contains(last)) =>
            {
                (1, string("/", true))
            }
            _ => (1, None),
        };
        (rest, open) = (&rest[at + length..], opened);
    }
}

pub fn read(source: &str, language: Language) -> Vec<Line<'_>> {
    let (mut offset, mut open) = (0, None::<Open>);
    let read_line = |raw: &'_ str| -> (Range<usize>, usize, Sort) {
        let text = raw.trim_ascii().trim_start_matches(BYTE_ORDER_MARK);
        let is_comment = if language.has_hash_comments() {
            text.starts_with('#')
        } else {
            text.starts_with("//") || text.starts_with("/*")
        };
        let sort = match &open {
            Some(open) if !open.is_comment => Sort::InString,
            _ if text.is_empty() => Sort::Blank,
            _ if open.is_some() || is_comment => Sort::Comment,
            _ => Sort::Code,
        };
        if language != Language::Prose {
            open = scan(text, language, open.take());
        }
        offset += raw.len();
        (offset - raw.len()..offset, raw.len() - raw.trim_ascii_start().len(), sort)
    };
    let text_of = |bytes: &Range<usize>| source[bytes.clone()].trim_ascii().trim_start_matches(BYTE_ORDER_MARK);
    source
        .split_inclusive('\n')
        .map(read_line)
        .map(|(bytes, indent, sort)| Line { text: text_of(&bytes), bytes, indent, sort })
        .collect()
}
