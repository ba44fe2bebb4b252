//! A diff on the page, unified or side by side.

use std::ops::Range;

use docket_engine::base::text::inert;
use docket_engine::model::FileChange;
use docket_engine::model::diff::{Mark, Row, rows, section};
use docket_engine::service::overview::LoadedDiff;
use maud::{Markup, html};

/// The browser lays out, and asks colours for, one stretch at a time.
pub const STRETCH_ROWS: usize = 200;
const PAGE_ROWS: usize = 12_000;

pub fn shown(text: &[u8]) -> String {
    let (text, ending) = text.strip_suffix(b"\r").map_or((text, ""), |text| (text, "␍"));
    inert(&String::from_utf8_lossy(text)) + ending
}

/// Header lines that the file's title does not already say.
fn is_worth_showing(row: &Row) -> bool {
    let is_plain_file = row.text.ends_with(b"file mode 100644");
    row.mark != Mark::Header
        || (!is_plain_file
            && [&b"old mode"[..], b"new mode", b"new file mode", b"deleted file mode"]
                .iter()
                .any(|start| row.text.starts_with(start)))
}

pub fn file_rows<'a>(diff: &'a [u8], file: &FileChange) -> impl Iterator<Item = Row<'a>> + use<'a> {
    rows(section(diff, file)).filter(is_worth_showing)
}

fn class(mark: Mark) -> &'static str {
    match mark {
        Mark::Added => "add",
        Mark::Removed => "del",
        Mark::Context => "same",
        _ => "note",
    }
}

fn removed_line(row: &Row) -> Option<u32> {
    (row.mark == Mark::Removed).then_some(row.old)
}

fn unified(index: usize, row: &Row) -> Markup {
    let (has_old, has_new) =
        (matches!(row.mark, Mark::Context | Mark::Removed), matches!(row.mark, Mark::Context | Mark::Added));
    html! {
        div class=(class(row.mark)) data-line=[has_new.then_some(row.new)] data-old-line=[removed_line(row)] {
            i { @if has_old { (row.old) } } i { @if has_new { (row.new) } } code data-row=(index) { (shown(row.text)) }
        }
    }
}

type Half<'r, 'a> = Option<(usize, &'r Row<'a>)>;

fn pair(left: Half, right: Half) -> Markup {
    let half = |half: Half, number: fn(&Row) -> u32| match half {
        Some((index, row)) => {
            html! { i class=(class(row.mark)) { (number(row)) } code class=(class(row.mark)) data-row=(index) { (shown(row.text)) } }
        }
        None => html! { i.note {} code.note {} },
    };
    let (line, old_line) = (right.map(|(_, row)| row.new), left.and_then(|(_, row)| removed_line(row)));
    html! { div.pair data-line=[line] data-old-line=[old_line] { (half(left, |row| row.old)) (half(right, |row| row.new)) } }
}

fn side_by_side(stretch: &[Row]) -> Markup {
    let indexed: Vec<_> = stretch.iter().enumerate().collect();
    let is_change = |row: &Row| matches!(row.mark, Mark::Added | Mark::Removed);
    html! {
        @for run in indexed.chunk_by(|(_, one), (_, next)| is_change(one) && is_change(next)) {
            @let side = |mark| run.iter().copied().filter(|(_, row)| row.mark == mark).collect::<Vec<_>>();
            @let (removed, added) = (side(Mark::Removed), side(Mark::Added));
            @for index in 0..removed.len().max(added.len()) { (pair(removed.get(index).copied(), added.get(index).copied())) }
            @if let [(index, row)] = run && !is_change(row) {
                @if row.mark == Mark::Context { (pair(Some((*index, row)), Some((*index, row)))) } @else { (unified(*index, row)) }
            }
        }
    }
}

pub fn counts(file: &FileChange) -> Markup {
    html! { span.counts { @if file.binary { "binary" } @else { span.plus { "+" (file.added) } " " span.minus { "−" (file.removed) } } } }
}

pub fn totals(files: &[FileChange]) -> Markup {
    let sum = |count: fn(&FileChange) -> u32| files.iter().map(count).sum::<u32>();
    html! {
        (files.len()) @if files.len() == 1 { " file " } @else { " files " }
        span.counts { span.plus { "+" (sum(|file| file.added)) } " " span.minus { "−" (sum(|file| file.removed)) } }
    }
}

pub struct Look {
    pub is_split: bool,
    /// Where the page asks for colours.
    pub colours: String,
    /// Whether it is the diff that the page is about, whose files have links and comments.
    pub is_main: bool,
}

pub struct Paged<'a> {
    diff: &'a [u8],
    files: &'a [FileChange],
    /// Each file's rows, counted through the whole diff. A title counts as one.
    spans: Vec<Range<usize>>,
}

impl<'a> Paged<'a> {
    pub fn new(LoadedDiff { text: diff, files }: &'a LoadedDiff) -> Self {
        let mut total = 0;
        let span = |file: &FileChange| {
            let start = total;
            total += 1 + file_rows(diff, file).count();
            start..total
        };
        Self { diff, files, spans: files.iter().map(span).collect() }
    }

    pub fn pages(&self) -> usize {
        self.spans.last().map_or(1, |last| last.end.div_ceil(PAGE_ROWS))
    }

    /// From 1.
    pub fn page_of(&self, file: usize) -> usize {
        self.spans[file].start / PAGE_ROWS + 1
    }

    pub fn render(&self, page: usize, Look { is_split, colours, is_main }: &Look) -> Markup {
        let wanted = (page - 1) * PAGE_ROWS..page * PAGE_ROWS;
        let on_page = self
            .files
            .iter()
            .zip(&self.spans)
            .enumerate()
            .filter(|(_, (_, span))| span.start < wanted.end && span.end > wanted.start);
        html! {
            @if self.files.is_empty() { pre.plain { (shown(self.diff)) } }
            @for (number, (file, span)) in on_page {
                @let skipped = wanted.start.saturating_sub(span.start + 1);
                @let rows: Vec<_> = file_rows(self.diff, file).skip(skipped).take(wanted.end - span.start - 1 - skipped).collect();
                section.file id=[is_main.then(|| format!("file-{number}"))] data-path=[is_main.then_some(&file.path)] {
                    header tabindex="-1" data-stop {
                        code { @if let Some(old) = &file.old_path { (inert(old)) " → " } (inert(&file.path)) }
                        span.muted { (file.operation) } (counts(file))
                        @if *is_main { label.viewed { input type="checkbox"; " Viewed" } button.quiet type="button" data-comment { "Comment" } }
                    }
                    @for (index, stretch) in rows.chunks(STRETCH_ROWS).enumerate() {
                        div.lines data-rows=(stretch.len()) data-colours=(format!("{colours}&file={number}&from={}", skipped + index * STRETCH_ROWS)) {
                            @if *is_split { (side_by_side(stretch)) } @else { @for (index, row) in stretch.iter().enumerate() { (unified(index, row)) } }
                        }
                    }
                }
            }
        }
    }
}

/// A diff of two diffs: the first mark is what changed between the revisions.
pub fn interdiff(text: &str) -> Markup {
    let line = |row: &Row| inert(String::from_utf8_lossy(row.line).trim_end_matches(['\r', '\n']));
    html! { section.file { div.lines.bare { @for row in rows(text.as_bytes()) { div class=(class(row.mark)) { code { (line(&row)) } } } } } }
}
