//! Cutting a file into whole definitions, and the stretches between them.
//!
//! Extents follow indentation, which every formatter keeps and one stray bracket cannot upset. It is
//! also many times faster than parsing.

use std::ops::Range;

use crate::definitions::{self, Shape};
use crate::lines::{self, Language, Line, Sort};

const STRETCH_LINES: usize = 50;

pub struct Chunk<'a> {
    /// Empty unless it is a definition.
    pub name: &'a str,
    pub is_test: bool,
    /// From 1, both included.
    pub lines: (u32, u32),
    pub bytes: Range<usize>,
    /// Its bytes without those of the definitions inside it, which are found on their own.
    pub own: Vec<Range<usize>>,
}

struct Definition<'a> {
    name: &'a str,
    shape: Shape,
    is_test: bool,
    indent: usize,
    first: usize,
    last: usize,
}

/// A line at a definition's own indentation that still belongs to it.
fn continues(line: &Line, definition: &Definition, language: Language) -> bool {
    let is_label = language == Language::Go && line.text.ends_with(':');
    let is_directive = language == Language::CFamily && line.text.starts_with('#');
    let is_closer = line.text.starts_with([')', ']', '}', '{', '>', '|'])
        || ["where", "end"].contains(&line.text)
        || line.text.starts_with("where ");
    line.indent > definition.indent || is_label || is_directive || (line.indent == definition.indent && is_closer)
}

/// Comments, attributes and decorators directly above a definition are part of it.
fn first_line(lines: &[Line], header: usize, floor: usize) -> usize {
    let (indent, mut first) = (lines[header].indent, header);
    // A decorator's arguments can span lines, and end at the definition's indentation.
    let mut is_in_arguments = false;
    for (index, line) in lines.iter().enumerate().take(header).skip(floor).rev() {
        let is_marker = line.indent == indent && (line.text.starts_with('@') || line.text.starts_with("#["));
        is_in_arguments =
            !is_marker && (is_in_arguments || (line.indent == indent && [")", ")]", "})"].contains(&line.text)));
        if is_marker || (line.sort == Sort::Comment && !is_in_arguments && !line.text.starts_with("//!")) {
            first = index;
        } else if !is_in_arguments
            || (line.sort == Sort::Code && line.indent <= indent && !line.text.starts_with([')', '}']))
        {
            break;
        }
    }
    first
}

/// In the order in which they start, so each comes before those inside it.
fn find<'a>(lines: &[Line<'a>], language: Language) -> Vec<Definition<'a>> {
    let (mut all, mut open, mut floor) = (Vec::<Definition>::new(), Vec::<usize>::new(), 0);
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| matches!(line.sort, Sort::Code | Sort::InString)) {
        while let Some(ended) =
            open.pop_if(|innermost| line.sort == Sort::Code && !continues(line, &all[*innermost], language))
        {
            floor = floor.max(all[ended].last + 1);
        }
        open.iter().for_each(|enclosing| all[*enclosing].last = index);
        let parent = open.last().map(|innermost| &all[*innermost]);
        let is_nested = line.sort == Sort::Code && parent.is_none_or(|parent| line.indent > parent.indent);
        let Some((name, shape)) =
            is_nested.then(|| definitions::starting(line.text, language, parent.map(|parent| parent.shape))).flatten()
        else {
            continue;
        };
        let first = first_line(lines, index, floor);
        let is_marked =
            lines[first..index].iter().any(|line| line.text.starts_with("#[") && line.text.contains("test"));
        let is_test =
            is_marked || parent.is_some_and(|parent| parent.is_test) || name.starts_with("test_") || name == "tests";
        open.push(all.len());
        all.push(Definition { name, shape, is_test, indent: line.indent, first, last: index });
        floor = index + 1;
    }
    all
}

pub fn cut(source: &str, language: Language) -> Vec<Chunk<'_>> {
    let lines = lines::read(source, language);
    let definitions = find(&lines, language);
    let chunk = |name, is_test, first: usize, last: usize| Chunk {
        name,
        is_test,
        lines: (first as u32 + 1, last as u32 + 1),
        bytes: lines[first].bytes.start..lines[last].bytes.end,
        own: vec![],
    };
    let mut owners = vec![None; lines.len()];
    let mut chunks = vec![];
    for Definition { name, is_test, first, last, .. } in definitions {
        owners[first..=last].fill(Some(chunks.len()));
        chunks.push(chunk(name, is_test, first, last));
    }
    let mut start = 0;
    for run in owners.chunk_by(|one, next| one == next) {
        let (end, mut first) = (start + run.len(), start);
        if let Some(owner) = run[0] {
            chunks[owner].own.push(lines[start].bytes.start..lines[end - 1].bytes.end);
        }
        while run[0].is_none()
            && let Some(filled) = (first..end).find(|index| lines[*index].sort != Sort::Blank)
        {
            // A stretch ends at a blank line if there is one in its second half.
            let limit = end.min(filled + STRETCH_LINES);
            first = (filled + STRETCH_LINES / 2..limit)
                .rfind(|index| limit < end && lines[*index].sort == Sort::Blank)
                .unwrap_or(limit);
            let last = (filled..first).rfind(|index| lines[*index].sort != Sort::Blank).unwrap_or(filled);
            let stretch = chunks.push_mut(chunk("", false, filled, last));
            stretch.own.push(stretch.bytes.clone());
        }
        start = end;
    }
    chunks
}
