//! The whole store as JSON Lines: a header, one line for each row, and a count at the end.

use std::io::{BufRead, Write};

use rusqlite::types::Value as Sql;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::rows::{Table, tables};
use super::{Staged, salvage};
use crate::base::failure::{Failure, Result};
use crate::base::text::BYTE_ORDER_MARK;
use crate::model::Item;
use crate::store::columns::pack;
use crate::store::{Scope, Store, blobs, schema};

/// JSON and records are shown as objects, so that an export can be read with ordinary tools.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Plain,
    Json,
    Record,
}

fn holds(format: u32, table: &Table, column: &str) -> Holds {
    match (table.name.as_str(), column) {
        ("items", "body") if format >= 2 => Holds::Record,
        ("items" | "revisions", "body") | ("journal", "details") => Holds::Json,
        _ => Holds::Plain,
    }
}

fn encode(value: Sql, holds: Holds) -> Value {
    match value {
        Sql::Null => Value::Null,
        Sql::Integer(number) => number.into(),
        Sql::Real(number) => number.into(),
        Sql::Text(text)
            if holds == Holds::Json
                && let Ok(object) = serde_json::from_str(&text) =>
        {
            Value::Object(object)
        }
        Sql::Text(text) => Value::String(text),
        Sql::Blob(bytes)
            if holds == Holds::Record
                && let Ok(item) = postcard::from_bytes::<Item>(&bytes) =>
        {
            json!(item)
        }
        Sql::Blob(bytes) => String::from_utf8(bytes)
            .map_or_else(|error| json!({"hex": hex::encode(error.as_bytes())}), |text| json!({"utf8": text})),
    }
}

fn uncompressed(table: &Table, mut values: Vec<Sql>) -> Vec<Sql> {
    if let ("blobs", [_, _, Sql::Text(hash), Sql::Blob(stored)]) = (table.name.as_str(), &mut values[..])
        && let Ok(content) = blobs::verified(stored.clone(), hash)
    {
        *stored = content;
    }
    values
}

fn decode(value: &Value, holds: Holds) -> Option<Sql> {
    Some(match value {
        Value::Null => Sql::Null,
        Value::Number(number) => number.as_i64().map(Sql::Integer).or(number.as_f64().map(Sql::Real))?,
        Value::String(text) => Sql::Text(text.clone()),
        Value::Object(_) if holds == Holds::Json => Sql::Text(value.to_string()),
        _ if holds == Holds::Record
            && let Ok(item) = Item::deserialize(value) =>
        {
            Sql::Blob(pack(&item))
        }
        _ => Sql::Blob(value["utf8"].as_str().map(Vec::from).or_else(|| hex::decode(value["hex"].as_str()?).ok())?),
    })
}

fn bad_export(cause: impl std::fmt::Display) -> Failure {
    Failure::new(
        "invalid_export",
        format!("This is not a whole Docket export: {cause}."),
        "Nothing was changed. Use the file as `docket export` wrote it, in UTF-8.",
    )
}

fn read_row<'t>(format: u32, tables: &'t [Table], line: &Value) -> Result<(&'t Table, Vec<Sql>), String> {
    let table = tables.iter().find(|table| line["table"] == table.name).ok_or("it names no known table")?;
    let value = |column: &String| {
        line["row"]
            .get(column)
            .and_then(|value| decode(value, holds(format, table, column)))
            .ok_or(format!("{column} is missing or unreadable"))
    };
    Ok((table, table.columns.iter().map(value).collect::<Result<_, _>>()?))
}

impl Store {
    /// Writes one snapshot of the store, and returns the number of rows.
    pub fn export(&self, output: &mut dyn Write) -> Result<u64> {
        let mut emit =
            |line: Value| writeln!(output, "{line}").map_err(|error| Failure::file("the export".as_ref(), &error));
        self.peek(&Scope::Everything, |view| {
            let format = schema::version(view.db)?;
            emit(json!({"docket_export": format}))?;
            let mut count = 0;
            for table in tables(view.db)? {
                let mut statement = view.db.prepare(&table.select())?;
                for values in statement.query_map([], |row| table.values(row))? {
                    let row: Map<_, _> = table
                        .columns
                        .iter()
                        .zip(uncompressed(&table, values?))
                        .map(|(column, value)| (column.clone(), encode(value, holds(format, &table, column))))
                        .collect();
                    emit(json!({"table": table.name, "row": row}))?;
                    count += 1;
                }
            }
            emit(json!({"rows": count}))?;
            Ok(count)
        })
    }

    /// Builds a store from an export, without touching the live one.
    pub fn stage_export(&self, input: impl BufRead) -> Result<Staged> {
        let mut lines = (1u64..)
            .zip(input.lines())
            .filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()))
            .map(|(number, line)| {
                let at_line = |cause: &dyn std::fmt::Display| bad_export(format_args!("line {number}: {cause}"));
                let line = line.map_err(|error| at_line(&error))?;
                Ok::<_, Failure>((
                    number,
                    serde_json::from_str::<Value>(line.trim_start_matches(BYTE_ORDER_MARK))
                        .map_err(|error| at_line(&error))?,
                ))
            });
        let header = lines.next().transpose()?.and_then(|(_, header)| header["docket_export"].as_u64());
        let format = header
            .and_then(|format| u32::try_from(format).ok())
            .filter(|format| *format > 0)
            .ok_or_else(|| bad_export("it has no header line"))?;
        schema::require_known(format)?;
        let mut staged = self.stage_empty(format)?;
        let (tables, mut count, mut declared) = (tables(&staged.db)?, 0, None);
        staged.db.execute_batch("BEGIN")?;
        for line in lines {
            let (number, line) = line?;
            match line["rows"].as_u64() {
                Some(rows) => declared = Some(rows),
                None => {
                    let at_line = |cause: String| bad_export(format_args!("line {number}: {cause}"));
                    let (table, values) = read_row(format, &tables, &line).map_err(at_line)?;
                    table.insert(&staged.db, &values)?.map_err(|error| at_line(error.to_string()))?;
                    count += 1;
                }
            }
        }
        staged.db.execute_batch("COMMIT")?;
        if declared != Some(count) {
            return Err(bad_export(
                declared.map_or("its last line is missing".into(), |rows| format!("it has {count} of its {rows} rows")),
            ));
        }
        schema::upgrade(&mut staged.db, schema::CURRENT)?;
        match salvage::mend(&staged.db)?.first() {
            Some(flaw) => Err(bad_export(flaw.trim_end_matches('.'))),
            None => Ok(staged),
        }
    }
}
