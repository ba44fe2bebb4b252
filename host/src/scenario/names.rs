//! Earlier replies, by name: `$fix` is the id in the reply kept as `fix`, and `$fix.a.0` any part of it.

use std::collections::HashMap;

use docket_engine::base::failure::Result;
use serde_json::Value;

use super::file::invalid;
use crate::tools::Object;

/// A reply about a review can also name its task, so the order matters.
const ID_FIELDS: [&str; 3] = ["review_id", "id", "task_id"];

#[derive(Default)]
pub struct Names(HashMap<String, Value>);

impl Names {
    pub fn keep(&mut self, name: Option<&String>, reply: Value) {
        self.0.extend(name.map(|name| (name.clone(), reply)));
    }

    pub fn fill_fields(&self, fields: &Object) -> Result<Object> {
        fields.iter().map(|(key, value)| Ok((key.clone(), self.fill(value)?))).collect()
    }

    fn fill(&self, value: &Value) -> Result<Value> {
        match value {
            Value::Object(fields) => self.fill_fields(fields).map(Value::Object),
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect(),
            Value::String(text) => match text.strip_prefix('$') {
                Some(literal) if literal.starts_with('$') => Ok(literal.into()),
                Some(reference) => self.look_up(reference).cloned(),
                None => Ok(value.clone()),
            },
            _ => Ok(value.clone()),
        }
    }

    fn look_up(&self, reference: &str) -> Result<&Value> {
        let (name, path) = reference.split_once('.').unwrap_or((reference, ""));
        let reply = self.0.get(name).ok_or_else(|| {
            invalid(format_args!("No earlier step has \"as\": \"{name}\". For text that starts with $, write $$."))
        })?;
        let found = match path {
            "" => ID_FIELDS.iter().find_map(|field| reply.get(field)),
            _ => reply.pointer(&format!("/{}", path.replace('.', "/"))),
        };
        found.ok_or_else(|| invalid(format_args!("${reference} is not in the reply {reply}.")))
    }
}
