//! Printing. Agents wrote most of this text, so none of it may steer the terminal.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::text::escape;
pub use docket_engine::base::text::inert;
use serde::Serialize;

/// Whoever read the output has stopped, as `head` does. That ends the command quietly.
pub const READER_GONE: &str = "reader_gone";

/// A value on one line, so that it cannot pass for another row or field.
pub fn cell(value: impl Display) -> String {
    escape(&value.to_string(), &[], |character| character.escape_default().collect())
}

pub fn cell_or_dash(value: &Option<impl Display>) -> String {
    value.as_ref().map_or_else(|| "-".into(), cell)
}

/// A line for each value, after a label.
pub fn fields(label: &str, values: impl IntoIterator<Item: Display>) -> String {
    values.into_iter().map(|value| format!("{label:9} {}\n", cell(value))).collect()
}

/// Indented, so that it cannot pass for a line of ours.
pub fn quote<'t>(texts: impl IntoIterator<Item = &'t String>) -> String {
    texts.into_iter().flat_map(|text| text.lines()).map(|line| format!("    {line}\n")).collect()
}

pub fn short_id(id: &str) -> String {
    cell(docket_engine::base::text::short_id(id))
}

pub fn write(text: &str) -> Result {
    match std::io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(Failure::new(READER_GONE, "", "")),
        outcome => outcome.map_err(Failure::internal),
    }
}

pub fn print(text: &str) -> Result {
    write(&format!("{}\n", inert(text.trim_end_matches('\n'))))
}

fn json_text(json: &str) -> String {
    escape(json, &['\n'], |character| format!("\\u{:04x}", u32::from(character)))
}

pub fn print_json(value: &impl Serialize) -> Result {
    write(&format!("{}\n", json_text(&format!("{:#}", serde_json::json!(value)))))
}

pub fn print_json_line(value: &impl Serialize) -> Result {
    write(&format!("{}\n", json_text(&serde_json::json!(value).to_string())))
}

/// Rows under a header, in aligned columns.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<String>> =
        [header.iter().map(|name| name.to_string()).collect()].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60);
    let widths: Vec<_> = (0..header.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(text, width)| format!("{text:width$}  "))
            .collect::<String>()
            .trim_end()
            .to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn report(failure: &Failure, json: bool) {
    let text = if json {
        json_text(&format!("{:#}", failure.to_json()))
    } else {
        inert(&format!("error: {}\nhint: {}", failure.message, failure.hint))
    };
    let _ = writeln!(std::io::stderr(), "{text}");
}
