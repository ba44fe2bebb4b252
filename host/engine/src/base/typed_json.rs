//! JSON as people type it.

use jsonc_parser::cst::CstInputValue;
use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::text::BYTE_ORDER_MARK;

/// Comments and trailing commas pass, as people leave them in. A missing comma does not.
pub fn syntax() -> ParseOptions {
    ParseOptions { allow_missing_commas: false, ..Default::default() }
}

/// The error is the cause, in words.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let parsed: Option<T> =
        parse_to_serde_value(text.trim_start_matches(BYTE_ORDER_MARK), &syntax()).map_err(|error| error.to_string())?;
    parsed.ok_or("it is empty".into())
}

/// A value, for putting into a file whose layout is kept.
pub fn node(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(node).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), node(value))).collect())
        }
    }
}
