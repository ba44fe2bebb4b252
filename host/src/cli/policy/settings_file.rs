//! Settings kept in a file. Tables nest keys, and lists become values with commas between.

use std::fs;
use std::path::Path;

use docket_engine::base::failure::{At, Failure, Result};
use docket_engine::base::home::has_extension;
use docket_engine::base::limits;
use docket_engine::base::text::BYTE_ORDER_MARK;
use docket_engine::model::Attribute;
use serde_json::Value;

fn flatten(key: String, value: &Value, settings: &mut Vec<Attribute>) {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    match value {
        Value::Null => {}
        Value::Object(table) => table.iter().for_each(|(name, value)| {
            flatten(if key.is_empty() { name.clone() } else { format!("{key}.{name}") }, value, settings)
        }),
        Value::Array(items) => {
            settings.push(Attribute { key, value: items.iter().map(plain).collect::<Vec<_>>().join(",") })
        }
        _ => settings.push(Attribute { key, value: plain(value) }),
    }
}

pub fn read(file: &Path) -> Result<Vec<Attribute>> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        let hint =
            "Nothing was changed. It is UTF-8 TOML such as review.approvals = 2, or JSON if its name ends in .json.";
        Failure::new("invalid_setting", format!("{} cannot be read: {cause}", file.display()), hint)
    };
    if fs::metadata(file).at(file)?.len() > limits::CONFIG_BYTES {
        return Err(Failure::too_large(file.display(), limits::CONFIG_BYTES as usize, "Pass a file of settings."));
    }
    let text = fs::read_to_string(file).map_err(|error| unreadable(&error))?;
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    // More likely a failed save than a wish to drop every setting.
    if text.trim().is_empty() {
        return Err(unreadable(
            &"it is empty. To return every setting to its default, apply a file with only a comment.",
        ));
    }
    let tables: serde_json::Map<String, Value> = match has_extension(file, "json") {
        true => docket_engine::base::typed_json::parse(text).map_err(|error| unreadable(&error))?,
        false => toml_edit::de::from_str(text).map_err(|error| unreadable(&error))?,
    };
    let mut settings = vec![];
    flatten(String::new(), &tables.into(), &mut settings);
    match settings
        .iter()
        .enumerate()
        .find(|(index, setting)| settings[..*index].iter().any(|earlier| earlier.key == setting.key))
    {
        Some((_, repeated)) => Err(unreadable(&format_args!("it sets {} twice.", repeated.key))),
        None => Ok(settings),
    }
}
