//! The tool reference, written from the tool list.

use std::fmt::Write;

use serde_json::Value;

use super::nature::{self, Effect};
use super::{TOOLS, Tool};

const PREFACE: &str = "# Tools

`docket tools` writes this page from the tool list.

Every tool also takes `project` (a name or a directory), `project_id` and `caller_id`. Arguments in bold are required.
`timeout_s` bounds a wait. `limit` and `cursor` page a list, whose reply has `next_cursor` when there is more.
A word in italics is the tool's [annotation](clients.md#annotations).
";

fn type_name(schema: &Value) -> String {
    match (&schema["items"], schema["properties"].as_object()) {
        (Value::Object(_), _) => format!("list of {}", type_name(&schema["items"])),
        (_, Some(fields)) => format!("{{{}}}", fields.keys().cloned().collect::<Vec<_>>().join(", ")),
        _ => schema["type"].as_str().unwrap_or_default().into(),
    }
}

fn write_tool(page: &mut String, tool: &Tool) -> std::fmt::Result {
    let effect = match nature::of(tool.name).1 {
        Effect::Reads => " *Read-only.*",
        Effect::Settles => " *Idempotent.*",
        Effect::Destroys => " *Destructive.*",
        Effect::Launches => " *Open-world.*",
        Effect::Adds => "",
    };
    writeln!(page, "\n### `{}`\n\n{}{effect}", tool.name, tool.description)?;
    let Some(properties) = tool.schema["properties"].as_object().filter(|properties| !properties.is_empty()) else {
        return Ok(());
    };
    writeln!(page, "\n| Argument | Type | Meaning |\n|---|---|---|")?;
    for (name, schema) in properties {
        let is_required = tool
            .schema
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|names| names.contains(&name.as_str().into()));
        let weight = if is_required { "**" } else { "" };
        writeln!(
            page,
            "| {weight}`{name}`{weight} | {} | {} |",
            type_name(schema),
            schema["description"].as_str().unwrap_or("").replace('|', "\\|")
        )?;
    }
    Ok(())
}

pub fn markdown() -> String {
    let mut page = PREFACE.to_owned();
    for set in TOOLS.chunk_by(|one, other| one.set == other.set) {
        page += &set[0].set.map_or("\n## Always on\n".into(), |name| format!("\n## The `{name}` set\n"));
        set.iter().try_for_each(|tool| write_tool(&mut page, tool)).expect("a String takes any text");
    }
    page
}
