//! The one thing that a rule may ask of the host: the lines that a diff adds.
//!
//! A rule earns fuel with each line that it has not read before, but cannot save it up. So it can get
//! through any diff, and is stopped as soon on a large one as on a small one once it no longer reads on.

use std::sync::Arc;

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker};

use super::linked::Guest;
use super::rule::Line;
use crate::base::limits;
use crate::model::FileChange;
use crate::model::diff::{Mark, rows, section};

const FUNCTION: &str = "added-line";
/// Host calls burn no fuel of their own.
const REREAD_FUEL: u64 = 10_000;
const REREAD_FUEL_PER_BYTE: u64 = 20;

struct Place {
    file: u32,
    number: u32,
    start: u32,
    length: u32,
    is_read: bool,
}

pub struct JudgedDiff {
    bytes: Arc<Vec<u8>>,
    files: Vec<FileChange>,
    /// Found when the first is asked for.
    places: Option<Vec<Place>>,
    /// The most fuel that the rule may hold, unless it has just read a long line.
    tank: u64,
}

fn places(diff: &[u8], files: &[FileChange]) -> Vec<Place> {
    let in_file = |(file, change): (u32, &FileChange)| {
        rows(section(diff, change)).filter(|row| row.mark == Mark::Added).map(move |row| Place {
            file,
            number: row.new,
            start: (row.text.as_ptr().addr() - diff.as_ptr().addr()) as u32,
            length: row.text.strip_suffix(b"\r").unwrap_or(row.text).len() as u32,
            is_read: false,
        })
    };
    // A policy may name the same bytes for any number of files, and no diff has more lines than bytes.
    (0..).zip(files).flat_map(in_file).take(diff.len()).collect()
}

impl JudgedDiff {
    pub fn new(bytes: Arc<Vec<u8>>, files: &[FileChange], tank: u64) -> Self {
        Self { bytes, files: files.into(), places: None, tank }
    }

    /// A line, and what becomes of `fuel` by reading it.
    fn read(&mut self, index: u32, fuel: u64) -> Option<(Line, u64)> {
        let place = self.places.get_or_insert_with(|| places(&self.bytes, &self.files)).get_mut(index as usize)?;
        let path = self.files[place.file as usize].path.clone();
        let size = u64::from(place.length) + path.len() as u64;
        let fuel = if std::mem::replace(&mut place.is_read, true) {
            fuel.saturating_sub(REREAD_FUEL + REREAD_FUEL_PER_BYTE * size)
        } else {
            let earned = limits::RULE_FUEL_PER_LINE + limits::RULE_FUEL_PER_BYTE * size;
            let earned = earned.min(limits::RULE_FUEL_FOR_A_LONG_LINE);
            fuel.min(self.tank) + earned
        };
        let text = String::from_utf8_lossy(&self.bytes[place.start as usize..][..place.length as usize]).into_owned();
        Some((Line { path, number: place.number, text }, fuel))
    }
}

/// A function that a component wants of this interface, and that would trap only once it is called.
pub fn unknown_function(component: &Component, import: &str) -> Option<String> {
    let engine = component.engine();
    let ComponentItem::ComponentInstance(wanted) = component.component_type().get_import(engine, import)?.ty else {
        return None;
    };
    let mut functions = wanted.exports(engine).filter(|(_, item)| matches!(item.ty, ComponentItem::ComponentFunc(_)));
    functions.find(|(name, _)| *name != FUNCTION).map(|(name, _)| name.into())
}

pub fn define(linker: &mut Linker<Guest>, import: &str) -> wasmtime::Result<()> {
    linker.instance(import)?.func_wrap(FUNCTION, |mut store, (index,): (u32,)| {
        let fuel = store.get_fuel()?;
        let (line, left) = store.data_mut().diff.as_mut().and_then(|diff| diff.read(index, fuel)).unzip();
        store.set_fuel(left.unwrap_or(fuel.saturating_sub(REREAD_FUEL)))?;
        Ok((line,))
    })
}
