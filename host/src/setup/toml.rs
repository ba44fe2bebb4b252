//! The server's entry in Codex's TOML.

use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use super::edit::Edited;

const TABLE: &str = "mcp_servers";
const NAME: &str = "docket";
const APPROVAL: &str = "default_tools_approval_mode";
const APPROVE: &str = "approve";

fn parse(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let line = error.span().map_or(1, |span| text.as_bytes()[..span.start].split(|byte| *byte == b'\n').count());
        format!("{} on line {line}", error.message())
    })
}

fn entry_in(text: &str) -> Option<Item> {
    parse(text).ok()?.get(TABLE)?.get(NAME).cloned()
}

/// Codex hands a server only the variables that are listed.
fn entry() -> Table {
    let list = |item| value(Array::from_iter([item]));
    Table::from_iter([("command", value("docket")), ("args", list("stdio")), ("env_vars", list("DOCKET_HOME"))])
}

pub fn add(text: &str) -> Edited {
    let mut document = parse(text)?;
    if entry_in(text).is_some() {
        return Ok(text.into());
    }
    let mut unnamed = Table::new();
    unnamed.set_implicit(true);
    match document.entry(TABLE).or_insert(unnamed.into()) {
        Item::Table(servers) => drop(servers.insert(NAME, entry().into())),
        Item::Value(toml_edit::Value::InlineTable(servers)) => {
            drop(servers.insert(NAME, entry().into_inline_table().into()))
        }
        _ => return Err(format!("{TABLE} is not a table")),
    }
    Ok(document.to_string())
}

pub fn strip(text: &str, original: Option<&str>) -> Edited {
    let mut document = parse(text)?;
    let is_ours = original.map_or_else(|| !is_customised(text), |original| entry_in(original).is_none());
    let servers = document.get_mut(TABLE).and_then(Item::as_table_like_mut).filter(|_| is_ours);
    let Some(removed) = servers.and_then(|servers| servers.remove(NAME)) else { return Ok(text.into()) };
    // Comments above a table go with it, and these are the user's.
    let above =
        removed.as_table().and_then(|table| table.decor().prefix()?.as_str()).filter(|above| above.contains('#'));
    Ok(format!("{document}{}", above.unwrap_or_default()))
}

/// Changes the server's entry, if there is one. `work` says whether it did.
fn change_entry(text: &str, work: impl FnOnce(&mut dyn TableLike) -> bool) -> Edited {
    let mut document = parse(text)?;
    let servers = document.get_mut(TABLE).and_then(Item::as_table_like_mut);
    let entry = servers.and_then(|servers| servers.get_mut(NAME)?.as_table_like_mut());
    Ok(if entry.is_some_and(work) { document.to_string() } else { text.into() })
}

pub fn add_approval(text: &str) -> Edited {
    change_entry(text, |entry| !entry.contains_key(APPROVAL) && entry.insert(APPROVAL, value(APPROVE)).is_none())
}

pub fn strip_approval(text: &str, original: Option<&str>) -> Edited {
    let is_users = original.and_then(entry_in).is_some_and(|entry| entry.get(APPROVAL).is_some());
    change_entry(text, |entry| {
        !is_users && entry.get(APPROVAL).and_then(Item::as_str) == Some(APPROVE) && entry.remove(APPROVAL).is_some()
    })
}

pub fn is_customised(text: &str) -> bool {
    let spelled = |mut table: Table| {
        table.remove(APPROVAL);
        table.to_string().replace(char::is_whitespace, "")
    };
    entry_in(text).is_some_and(|found| found.into_table().map(spelled).ok() != Some(spelled(entry())))
}
