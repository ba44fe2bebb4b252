//! Entries in a client's JSON, which may have comments and trailing commas.

use docket_engine::base::typed_json::node;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Value, json};

use super::edit::Edited;

const NAME: &str = "docket";
const HOOKS: &str = "hooks";
/// Gemini CLI's permission, which sits in the server's entry.
pub const TRUST: &str = "trust";

/// No looser than the clients, which would ignore a file that init had called good.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub fn value_of(text: &str) -> Value {
    CstRootNode::parse(text, &SYNTAX).ok().and_then(|root| root.to_serde_value()).unwrap_or_default()
}

/// Of several with one name, clients take the last.
fn property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(name))
}

/// A property's value, which becomes `empty` if it is missing or null.
fn value_or(object: &CstObject, name: &str, empty: CstInputValue) -> Option<CstNode> {
    let Some(property) = property(object, name) else { return object.append(name, empty).value() };
    if property.value()?.as_null_keyword().is_some() {
        property.set_value(empty);
    }
    property.value()
}

fn table(object: &CstObject, name: &str) -> Result<CstObject, String> {
    let value = value_or(object, name, CstInputValue::Object(vec![]));
    value.and_then(|value| value.as_object()).ok_or_else(|| format!("\"{name}\" is not an object"))
}

/// Empty, and with no comment inside.
fn is_bare(text: &str) -> bool {
    text.chars().all(|character| character.is_whitespace() || "{}[]".contains(character))
}

/// Removes a container that init made and that has nothing left in it.
fn prune(object: &CstObject, name: &str, original: &Value) {
    let is_empty = |property: &CstObjectProp| property.value().is_some_and(|value| is_bare(&value.to_string()));
    if let Some(property) = property(object, name).filter(is_empty).filter(|_| original[name].is_null()) {
        property.remove();
    }
}

fn change(text: &str, work: impl FnOnce(&CstObject) -> Result<(), String>) -> Edited {
    let root = CstRootNode::parse(text, &SYNTAX).map_err(|error| error.to_string())?;
    work(&root.object_value_or_create().ok_or("it does not hold a JSON object")?)?;
    Ok(root.to_string())
}

fn take_out(text: &str, original: Option<&str>, work: impl FnOnce(&CstObject, &Value)) -> Edited {
    if text.is_empty() {
        return Ok(String::new());
    }
    let before = value_of(original.unwrap_or_default());
    let rest = change(text, |top| {
        work(top, &before);
        Ok(())
    })?;
    Ok(if rest != text && is_bare(&rest) && before.is_null() { String::new() } else { rest })
}

pub struct Server {
    pub table: &'static str,
    pub entry: Value,
}

impl Server {
    pub fn add(&self, text: &str) -> Edited {
        change(text, |top| {
            let entry = value_or(&table(top, self.table)?, NAME, node(&self.entry));
            entry.and_then(|entry| entry.as_object()).map(drop).ok_or(format!("\"{NAME}\" is not an object"))
        })
    }

    pub fn strip(&self, text: &str, original: Option<&str>) -> Edited {
        take_out(text, original, |top, before| {
            let is_ours =
                if original.is_some() { before[self.table][NAME].is_null() } else { !self.is_customised(text) };
            let servers = property(top, self.table).and_then(|servers| servers.object_value());
            if let Some(entry) = servers.and_then(|servers| property(&servers, NAME)).filter(|_| is_ours) {
                entry.remove();
                prune(top, self.table, before);
            }
        })
    }

    pub fn is_customised(&self, text: &str) -> bool {
        let mut entry = value_of(text)[self.table][NAME].clone();
        entry.as_object_mut().map(|entry| entry.remove(TRUST));
        !entry.is_null() && entry != self.entry
    }
}

/// A value under nested keys. A list stands for its items, which join those that are there.
pub struct Setting {
    pub keys: &'static [&'static str],
    pub value: Value,
}

impl Setting {
    pub fn add(&self, text: &str) -> Edited {
        change(text, |top| {
            let Some((name, outer)) = self.keys.split_last() else { return Ok(()) };
            let holder = outer.iter().try_fold(top.clone(), |object, key| table(&object, key))?;
            let found = value_or(&holder, name, node(&self.value));
            let Some(items) = self.value.as_array() else { return Ok(()) };
            let list = found.and_then(|list| list.as_array()).ok_or_else(|| format!("\"{name}\" is not a list"))?;
            let present = list.to_serde_value().unwrap_or_default();
            items.iter().filter(|item| !has_item(&present, item)).for_each(|item| drop(list.append(node(item))));
            Ok(())
        })
    }

    /// True if there was something to remove.
    fn remove_from(&self, object: &CstObject, keys: &[&str], before: &Value) -> bool {
        let Some((name, inner)) = keys.split_first() else { return false };
        let Some(found) = property(object, name) else { return false };
        let was_there = if !inner.is_empty() {
            found.object_value().is_some_and(|object| self.remove_from(&object, inner, &before[name]))
        } else if let Some(list) = found.array_value() {
            let is_ours = |item: Value| has_item(&self.value, &item) && !has_item(&before[name], &item);
            let ours = list.elements().into_iter().filter(|item| item.to_serde_value().is_some_and(is_ours));
            ours.map(CstNode::remove).count() > 0
        } else {
            let is_ours = before[name].is_null() && found.to_serde_value().as_ref() == Some(&self.value);
            is_ours.then(|| found.remove()).is_some()
        };
        if was_there {
            prune(object, name, before);
        }
        was_there
    }

    pub fn strip(&self, text: &str, original: Option<&str>) -> Edited {
        take_out(text, original, |top, before| {
            self.remove_from(top, self.keys, before);
        })
    }
}

fn has_item(list: &Value, item: &Value) -> bool {
    list.as_array().is_some_and(|list| list.contains(item))
}

pub struct Hook {
    pub event: &'static str,
    /// The words by which the hook is known, whatever the user has put around them.
    pub runs: String,
    pub entry: Value,
    pub needs_version: bool,
}

impl Hook {
    fn is_run_by(&self, entry: &Value) -> bool {
        entry["command"].as_str().is_some_and(|command| command.contains(&self.runs))
    }

    fn is_in(&self, list: &Value) -> bool {
        list.as_array().into_iter().flatten().any(|entry| self.is_run_by(entry) || self.is_in(&entry[HOOKS]))
    }

    pub fn add(&self, text: &str) -> Edited {
        change(text, |top| {
            if self.needs_version {
                value_or(top, "version", node(&json!(1)));
            }
            let list = value_or(&table(top, HOOKS)?, self.event, CstInputValue::Array(vec![]));
            let list =
                list.and_then(|list| list.as_array()).ok_or_else(|| format!("\"{}\" is not a list", self.event))?;
            if !self.is_in(&list.to_serde_value().unwrap_or_default()) {
                list.append(node(&self.entry));
            }
            Ok(())
        })
    }

    /// Removes the hook from an object's list, and from the groups in that list. True if it was there.
    fn remove_from(&self, object: &CstObject, name: &str) -> bool {
        let Some(list) = property(object, name).and_then(|list| list.array_value()) else { return false };
        let mut was_there = false;
        for entry in list.elements().iter().filter_map(CstNode::as_object) {
            let was_in_group = self.remove_from(&entry, HOOKS);
            let value = entry.to_serde_value().unwrap_or_default();
            was_there |= was_in_group || self.is_run_by(&value);
            if self.is_run_by(&value) || (was_in_group && value[HOOKS] == json!([])) {
                entry.remove();
            }
        }
        was_there
    }

    pub fn strip(&self, text: &str, original: Option<&str>) -> Edited {
        take_out(text, original, |top, before| {
            let Some(hooks) = property(top, HOOKS).and_then(|hooks| hooks.object_value()) else { return };
            if self.is_in(&before[HOOKS][self.event]) || !self.remove_from(&hooks, self.event) {
                return;
            }
            prune(&hooks, self.event, &before[HOOKS]);
            prune(top, HOOKS, before);
            if self.needs_version && before["version"].is_null() && top.to_serde_value() == Some(json!({"version": 1}))
            {
                top.properties().into_iter().for_each(CstObjectProp::remove);
            }
        })
    }
}
