//! Columns that hold a whole value.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A column that holds JSON.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("records have only string keys")
}

/// A column that holds one of the contract's types in postcard encoding.
pub struct Packed<T>(pub T);

impl<T: DeserializeOwned> FromSql for Packed<T> {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        postcard::from_bytes(value.as_blob()?).map(Self).map_err(FromSqlError::other)
    }
}

pub fn pack(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(1000)).expect("lists know their length")
}
