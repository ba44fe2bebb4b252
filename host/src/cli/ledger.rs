//! `docket ledger`

use std::path::PathBuf;

use clap::Subcommand;
use serde_json::{Value, json};

use super::output::{cell, items, table};
use super::review::quote;
use super::session::Session;
use crate::failure::{Failure, Result};
use crate::{ledger_files, limits};

#[derive(Subcommand)]
pub enum Ledger {
    /// List records, newest first
    #[command(visible_alias = "find")]
    List {
        /// Words that each record must have
        words: Vec<String>,
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
        #[arg(long)]
        status: Option<String>,
        #[arg(long, default_value_t = limits::DEFAULT_PAGE_ROWS)]
        limit: u32,
    },
    /// Show a record with its links
    Show { id: String },
    /// Check every record. Exits 1 on an error; warnings block nothing.
    Validate,
    /// Write the records to .docket/ledger/, to be committed
    Export,
    /// Read an export's directory or file, or an implementation plan
    Import {
        path: PathBuf,
        /// Where a file and the store differ on one record, take the file's version
        #[arg(long)]
        theirs: bool,
    },
}

fn headlines(records: &Value) -> String {
    table(
        &["ID", "TYPE", "STATUS", "TITLE"],
        items(records).iter().map(|record| ["id", "type", "status", "title"].map(|key| cell(&record[key])).into()),
    )
}

fn describe(record: &Value) -> String {
    let mut text = format!(
        "{}  {} ({})\n{}\n{}{}",
        cell(&record["id"]),
        cell(&record["type"]),
        cell(&record["status"]),
        cell(&record["title"]),
        quote(&record["description"]),
        quote(&record["note"])
    );
    for (criterion, requirement) in items(&record["criteria"]).iter().zip(items(&record["requirements"])) {
        let mark = if requirement["met"] == true { cell(&requirement["detail"]) } else { "no evidence".into() };
        text += &format!("  - {} [{mark}]\n", cell(criterion));
    }
    text.extend(items(&record["flaws"]).iter().map(|flaw| format!("Flaw: {}\n", cell(&flaw["detail"]))));
    for (heading, key) in [("Links to", "links"), ("Linked from", "linked_from")]
        .into_iter()
        .filter(|(_, key)| !items(&record[key]).is_empty())
    {
        text += &format!("\n{heading}:\n{}", headlines(&record[key]));
    }
    text
}

fn invalid_ledger() -> Failure {
    Failure::new(
        "invalid_ledger",
        "The ledger is not valid, and the commit gate will say so.",
        "Each error above names its way out.",
    )
}

async fn validate(session: &Session) -> Result {
    let reply = session.call(&session.caller().await?, "validate_ledger", json!({})).await?;
    session.show(&reply, |reply| {
        let mut text = String::new();
        for (label, key) in [("error", "errors"), ("warning", "warnings")] {
            text.extend(
                items(&reply[key])
                    .iter()
                    .map(|flaw| format!("{label}: {}: {}\n", cell(&flaw["id"]), cell(&flaw["detail"]))),
            );
            text.extend(reply.get(format!("{key}_total")).map(|total| format!("There are {total} {key} in all.\n")));
        }
        text + &format!("Checked {} records.", reply["checked"])
    })?;
    if reply["valid"] == true { Ok(()) } else { Err(invalid_ledger()) }
}

async fn export(session: &Session) -> Result {
    let call = session.enter(session.caller().await?).await?.in_own_project();
    let root = call.resolved.found.root().ok_or_else(|| {
        Failure::new("no_repository", "This project has no directory.", "Run it inside the repository.")
    })?;
    let exported = call.peek(|view| ledger_files::export(view, &root))?;
    session.show(&json!(exported), |_| {
        format!(
            "{} records are in {}; {} files changed.",
            exported.records,
            exported.directory.display(),
            exported.written
        )
    })
}

async fn import(session: &Session, path: PathBuf, theirs: bool) -> Result {
    let report =
        ledger_files::import(&session.enter(session.author().await?).await?.in_own_project(), &path, theirs).await?;
    session.show(&json!(report), |_| {
        let lines = |label: &str, lines: &[String]| {
            lines.iter().map(|line| format!("{label}: {}\n", cell(&line.as_str().into()))).collect::<String>()
        };
        format!(
            "{}{}Imported {} records; {} were here already.",
            lines("warning", &report.warnings),
            lines("error", &report.errors),
            report.imported,
            report.unchanged
        )
    })?;
    if !report.differing.is_empty() {
        let message = format!(
            "These files conflict with the store's version of the same record, which was kept: {}.",
            report.differing.join(", ")
        );
        return Err(Failure::new(
            "record_differs",
            message,
            "Pass --theirs to take the files' version, or run `docket ledger export` to write the store's.",
        ));
    }
    if report.errors.is_empty() { Ok(()) } else { Err(invalid_ledger()) }
}

impl Ledger {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::List { words, kind, status, limit } => {
                let arguments = json!({"query": words.join(" "), "type": kind, "status": status, "limit": limit});
                session.show(&session.call(&session.caller().await?, "find_records", arguments).await?, |reply| match reply["count"].as_u64() {
                    Some(0) => "No such records. Agents add them with open_goal, record_decision and the other ledger tools.".into(),
                    _ => headlines(&reply["records"]) + if reply.get("next_cursor").is_some() { "There are more: raise --limit." } else { "" },
                })
            }
            Self::Show { id } => {
                session.show(&session.call(&session.caller().await?, "get_record", json!({"id": id})).await?, describe)
            }
            Self::Validate => validate(session).await,
            Self::Export => export(session).await,
            Self::Import { path, theirs } => import(session, path, theirs).await,
        }
    }
}
