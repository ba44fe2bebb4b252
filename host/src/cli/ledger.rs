//! `docket ledger`

use std::path::PathBuf;

use clap::Subcommand;
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::limits;
use docket_engine::service::ledger::{self, FindRecords, GetRecord, Link, ShownRecord, files};
use docket_engine::service::{Headline, Limit};

use super::output::{cell, quote, table};
use super::session::{Session, typed};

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

fn row(Headline { id, kind, status, title }: &Headline) -> Vec<String> {
    [id, kind, status, title].map(cell).into()
}

fn headlines(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    table(&["ID", "TYPE", "STATUS", "TITLE"], rows)
}

fn describe(shown: &ShownRecord) -> String {
    let Headline { id, kind, status, title } = &shown.record;
    let mut text = format!("{}  {} ({})\n{}\n", cell(id), cell(kind), cell(status), cell(title));
    if let Some(details) = &shown.details {
        text += &quote(details.description.iter().chain(&details.note));
        for (criterion, requirement) in details.criteria.iter().zip(&shown.requirements) {
            let mark = if requirement.met { &requirement.detail } else { "no evidence" };
            text += &format!("  - {} [{}]\n", cell(criterion), cell(mark));
        }
    }
    text.extend(shown.flaws.iter().map(|flaw| format!("Flaw: {}\n", cell(&flaw.detail))));
    let link = |link: &Link| match link {
        Link::To(record) => row(record),
        Link::Dangling { id, .. } => [id, "-", "-", "-"].map(cell).into(),
    };
    let lists: [Vec<_>; 2] = [shown.links.iter().map(link).collect(), shown.linked_from.iter().map(row).collect()];
    for (heading, rows) in ["Links to", "Linked from"].into_iter().zip(lists).filter(|(_, rows)| !rows.is_empty()) {
        text += &format!("\n{heading}:\n{}", headlines(rows));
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
    let reply = ledger::validate(session.here().await?, ()).await?;
    session.show(&reply, |reply| {
        let mut text = String::new();
        for (label, problems, total) in
            [("error", &reply.errors, reply.errors_total), ("warning", &reply.warnings, reply.warnings_total)]
        {
            text.extend(problems.iter().map(|flaw| format!("{label}: {}: {}\n", cell(&flaw.id), cell(&flaw.detail))));
            text.extend(total.map(|total| format!("There are {total} {label}s in all.\n")));
        }
        text + &format!("Checked {} records.", reply.checked)
    })?;
    if reply.valid { Ok(()) } else { Err(invalid_ledger()) }
}

async fn import(session: &Session, path: PathBuf, theirs: bool) -> Result {
    let report = files::import(session.enter(session.author().await?).await?, &path, theirs).await?;
    session.show(&report, |report| {
        let lines = |label: &str, lines: &[String]| {
            lines.iter().map(|line| format!("{label}: {}\n", cell(line))).collect::<String>()
        };
        let (warnings, errors) = (lines("warning", &report.warnings), lines("error", &report.errors));
        format!("{warnings}{errors}Imported {} records; {} were here already.", report.imported, report.unchanged)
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
                let (query, kind, status) =
                    (typed("words", words.join(" "))?, typed("type", kind)?, typed("status", status)?);
                let wanted = FindRecords { query, kind, status, limit: Limit::new(limit), ..FindRecords::default() };
                session.show(&ledger::find(session.here().await?, wanted).await?, |reply| {
                    let more = if reply.next_cursor.is_some() { "There are more: raise --limit." } else { "" };
                    match reply.count {
        0 => "No such records. Agents add them with open_goal, record_decision and the other ledger tools.".into(),
        _ => headlines(reply.records.iter().map(row)) + more,
    }
                })
            }
            Self::Show { id } => session.show(&ledger::get(session.here().await?, GetRecord { id }).await?, describe),
            Self::Validate => validate(session).await,
            Self::Export => session.show(
                &files::export(session.here().await?)?,
                |files::Exported { records, directory, written }| {
                    format!("{records} records are in {}; {written} files changed.", directory.display())
                },
            ),
            Self::Import { path, theirs } => import(session, path, theirs).await,
        }
    }
}
