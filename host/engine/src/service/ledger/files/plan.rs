//! The PRD Plugin's implementation plans. The plan, its phases, its tasks and its validations each
//! become a record.

use serde_json::{Map, Value};

use crate::model::ledger_file::Record;
use crate::model::tidy_id;

const SECTIONS: [(&str, &str); 3] = [("phases", "phase"), ("tasks", "plan_task"), ("validations", "validation")];
const TITLES: [&str; 4] = ["title", "name", "summary", "method"];

pub fn is_plan(file: &Value) -> bool {
    SECTIONS.iter().any(|(section, _)| file[section].is_array())
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn as_id(value: &Value) -> Option<String> {
    let id = tidy_id(value.as_str()?.into());
    let (prefix, number) = id.rsplit_once('-')?;
    let is_id = number.len() >= 3
        && number.bytes().all(|byte| byte.is_ascii_digit())
        && prefix.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-');
    is_id.then_some(id)
}

fn record(part: &Map<String, Value>, kind: &str, plan: &Record) -> Result<Record, String> {
    let text = |key: &str| {
        part.get(key).and_then(Value::as_str).map(str::trim).filter(|text| !text.is_empty()).map(String::from)
    };
    let id = text("id").map(tidy_id).ok_or_else(|| format!("a {kind} has no id"))?;
    let title_key = TITLES.into_iter().find(|key| text(key).is_some()).unwrap_or("id");
    let mut record = Record {
        kind: kind.into(),
        title: text(title_key).unwrap_or_default(),
        // A finished plan does not repeat that on each of its parts.
        status: text("status").or(plan.status.clone()),
        author: "plan".into(),
        origin: format!("plan:{}", if plan.id.is_empty() { &id } else { &plan.id }),
        links: Some(plan.id.clone()).filter(|id| !id.is_empty()).into_iter().collect(),
        id,
        ..Record::default()
    };
    // Dates come only from the server.
    let is_spent = |key: &str| [title_key, "id", "status", "schema_version"].contains(&key) || key.ends_with("_at");
    for (key, value) in part.iter().filter(|(key, value)| !is_spent(key) && !value.is_null()) {
        let is_section = SECTIONS.iter().any(|(section, _)| section == key);
        let values = one_or_many(value).iter().filter(|value| !(is_section && value.is_object()));
        match values.map(as_id).collect::<Option<Vec<_>>>() {
            Some(ids) => record.links.extend(ids),
            None if is_section && plan.id.is_empty() => return Err(format!("one of its {key} is not an object")),
            None if ["summary", "description"].contains(&key.as_str())
                && record.description.is_none()
                && value.is_string() =>
            {
                record.description = text(key)
            }
            None => drop(record.fields.insert(key.clone(), text(key).unwrap_or_else(|| value.to_string()))),
        }
    }
    record.links.sort();
    record.links.dedup();
    Ok(record)
}

/// The parts that `parent` spells out in its sections, rather than names by id.
fn parts(parent: &Map<String, Value>, plan: &Record, records: &mut Vec<Record>) -> Result<Vec<String>, String> {
    let mut ids = vec![];
    for (section, kind) in SECTIONS {
        for part in parent.get(section).into_iter().flat_map(one_or_many).filter_map(Value::as_object) {
            let mut record = record(part, kind, plan)?;
            record.links.extend(parts(part, plan, records)?);
            ids.push(record.id.clone());
            records.push(record);
        }
    }
    Ok(ids)
}

pub fn records(file: &Value) -> Result<Vec<Record>, String> {
    let file = file.as_object().ok_or("it is not an object")?;
    let (plan, mut records) = (record(file, "plan", &Record::default())?, vec![]);
    parts(file, &plan, &mut records)?;
    records.push(plan);
    Ok(records)
}
