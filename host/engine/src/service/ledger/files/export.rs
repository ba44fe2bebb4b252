//! Writing the ledger's files.

use std::fs;
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstArray, CstObject, CstRootNode};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{conflict, parse, unreadable};
use crate::base::failure::{At, Failure, RECORD_UNREADABLE, Result};
use crate::base::home::replace_users_file;
use crate::base::platform;
use crate::base::text::BYTE_ORDER_MARK;
use crate::base::typed_json::{node, syntax};
use crate::model::Kind;
use crate::model::ledger_file::{DIRECTORY, RESERVED, to_json};
use crate::service::call::Call;
use crate::store::{Filter, View};

#[derive(Serialize)]
pub struct Exported {
    pub directory: PathBuf,
    pub records: usize,
    pub written: usize,
}

/// Keeps the elements that both lists begin and end with.
fn update_list(array: &CstArray, old: &[Value], new: &[Value]) {
    let start = old.iter().zip(new).take_while(|(one, other)| one == other).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(one, other)| one == other).count();
    let mut outdated = array.elements().into_iter().take(old.len() - end).skip(start);
    for (index, item) in new.iter().enumerate().take(new.len() - end).skip(start) {
        match outdated.next().and_then(|element| element.as_string_lit()) {
            Some(text) => drop(text.replace_with(node(item))),
            None => drop(array.insert(index, node(item))),
        }
    }
    outdated.for_each(|element| element.remove());
}

/// Changes only what differs, which leaves indentation, key order and line ends alone.
fn update(object: &CstObject, old: &Map<String, Value>, new: &Map<String, Value>) {
    old.keys()
        .filter(|key| !new.contains_key(*key))
        .filter_map(|key| object.get(key))
        .for_each(|dropped| dropped.remove());
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        match (object.get(key), old.get(key), value) {
            (Some(property), Some(Value::Array(before)), Value::Array(after))
                if !after.is_empty() && before.iter().all(Value::is_string) =>
            {
                update_list(&property.array_value_or_set(), before, after)
            }
            (Some(property), Some(Value::Object(before)), Value::Object(after)) => {
                update(&property.object_value_or_set(), before, after)
            }
            (Some(property), ..) => property.set_value(node(value)),
            (None, ..) => drop(object.append(key, node(value))),
        }
    }
}

enum Revision {
    Unneeded,
    Text(String),
    /// The file holds another record with the same id.
    Conflict,
}

fn revise(path: &Path, record: &Value) -> Result<Revision> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            return Ok(Revision::Text(format!("{record:#}\n")));
        }
        text => text.map_err(|error| unreadable(path, error))?,
    };
    let old = parse(path, &text)?;
    if old == *record {
        return Ok(Revision::Unneeded);
    }
    let is_its_file = old["origin"] == record["origin"] || (old["type"] == RESERVED && record["type"] != RESERVED);
    let body = text.trim_start_matches(BYTE_ORDER_MARK);
    let root = CstRootNode::parse(body, &syntax()).map_err(|error| unreadable(path, error))?;
    match (root.object_value(), old.as_object(), record.as_object()) {
        (Some(object), Some(old), Some(new)) if is_its_file => update(&object, old, new),
        _ => return Ok(Revision::Conflict),
    }
    Ok(Revision::Text(format!("{}{root}", &text[..text.len() - body.len()])))
}

/// Writes the records under the project's directory, or nothing unless every file can be written.
/// A record that cannot be decoded keeps the file that it has, and is the error once the others are written.
pub fn export(call: Call) -> Result<Exported> {
    let call = call.in_own_project();
    let root = call.root().ok_or_else(|| {
        Failure::new("no_repository", "This project has no directory.", "Run it inside the repository.")
    })?;
    call.peek(|view| write_files(view, &root))
}

fn write_files(view: &View, root: &Path) -> Result<Exported> {
    let directory = root.join(DIRECTORY);
    // A clone can bring a link that points anywhere.
    if directory.ancestors().take(2).any(Path::is_symlink)
        && !platform::canonical(&directory).is_ok_and(|real| real.starts_with(root))
    {
        return Err(Failure::new(
            "unsafe_path",
            format!("{} is a link that leaves the project.", directory.display()),
            "Replace it with a directory.",
        ));
    }
    let keys = view.in_queue_order(&Filter::all(Kind::Entry), None, usize::MAX)?;
    let (mut changes, mut conflicts, mut damage) = (vec![], vec![], None);
    for (key, _) in &keys {
        let stored = match view.item_at(*key) {
            Err(failure) if failure.is(RECORD_UNREADABLE) => {
                damage.get_or_insert(failure);
                None
            }
            stored => stored?,
        };
        let Some(stored) = stored else { continue };
        let path = directory.join(format!("{}.json", stored.item.id.replace(['/', '\\', '.'], "_")));
        if path.is_symlink() {
            return Err(unreadable(&path, "it is a link"));
        }
        match revise(&path, &to_json(&stored.item))? {
            Revision::Unneeded => {}
            Revision::Text(text) => changes.push((path, text)),
            Revision::Conflict => conflicts.push(stored.item.id),
        }
    }
    if !conflicts.is_empty() {
        let hint = "Nothing was written. Their files may be from another branch: give each a new id from next_id, \
            in its name and the links to it too, then import and export again.";
        return Err(conflict(conflicts, hint));
    }
    fs::create_dir_all(&directory).at(&directory)?;
    changes.iter().try_for_each(|(path, text)| replace_users_file(path, text.as_bytes()))?;
    damage.map_or(Ok(Exported { directory, records: keys.len(), written: changes.len() }), Err)
}
