//! `docket ledger`

use std::path::PathBuf;

use clap::{Args, Subcommand};
use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::limits;
use docket_engine::model::Content;
use docket_engine::service::ledger::{self, FindRecords, GetRecord, Link, ShownRecord, Write, Written, files};
use docket_engine::service::{Headline, Limit};

use super::output::{cell, quote, table};
use super::session::{Session, typed};

/// What every new record has.
#[derive(Args)]
pub struct Words {
    /// One line
    title: String,
    #[arg(long, short = 'm')]
    description: Option<String>,
    /// Ids of records, tasks or reviews, separated by commas
    #[arg(long, visible_alias = "link", value_delimiter = ',', value_name = "IDS")]
    links: Vec<String>,
}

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
    /// Open a goal
    Goal {
        #[command(flatten)]
        words: Words,
        /// What must be shown; repeat it for each. Only that check's own result shows check:NAME
        #[arg(long = "criterion", short, required = true, value_name = "TEXT")]
        criteria: Vec<String>,
    },
    /// Record what you ran and saw
    Evidence {
        #[command(flatten)]
        words: Words,
        /// The goal that it is for
        #[arg(long, value_name = "ID")]
        goal: Option<String>,
        /// A criterion that it shows, by its number from 1 or its words; repeat it for each
        #[arg(long = "criterion", short, value_name = "NUMBER")]
        criteria: Vec<String>,
    },
    /// Complete a goal whose criteria all have evidence, or set it aside
    Close {
        id: String,
        /// complete, deferred, parked or cancelled
        #[arg(long, default_value = "complete")]
        status: String,
        #[arg(long, short = 'm')]
        note: Option<String>,
    },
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

fn all_typed(name: &str, texts: Vec<String>) -> Result<Vec<String>> {
    texts.into_iter().filter_map(|text| typed(name, text).transpose()).collect()
}

impl Words {
    fn into_new(self, kind: &str, criteria: Vec<String>, goal: Option<String>) -> Result<Write> {
        let content = Content {
            kind: Some(kind.into()),
            title: typed("title", self.title)?,
            description: typed("description", self.description)?,
            criteria: all_typed("criterion", criteria)?,
            links: all_typed("links", self.links)?,
            goal: typed("goal", goal)?,
            ..Content::default()
        };
        Ok(Write { id: None, content })
    }
}

async fn write(session: &Session, wanted: Write) -> Result {
    let written = ledger::write(session.enter(session.author().await?).await?, wanted).await?;
    session.show(&written, |Written { id, status, goal_still_needs, .. }| {
        let rest = match goal_still_needs.as_deref() {
            Some([]) => "Its goal has evidence for every criterion.".into(),
            needs => needs
                .into_iter()
                .flatten()
                .map(|need| format!("Its goal still needs {}\n", cell(need)))
                .collect::<String>(),
        };
        format!("{} is {}.\n{rest}", cell(id), cell(status))
    })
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
        0 => "No such records. Add one with `docket ledger goal`. Agents use open_goal and the other ledger tools.".into(),
        _ => headlines(reply.records.iter().map(row)) + more,
    }
                })
            }
            Self::Show { id } => session.show(&ledger::get(session.here().await?, GetRecord { id }).await?, describe),
            Self::Goal { words, criteria } => write(session, words.into_new("goal", criteria, None)?).await,
            Self::Evidence { words, goal, criteria } => {
                write(session, words.into_new("evidence", criteria, goal)?).await
            }
            Self::Close { id, status, note } => {
                let content = Content { status: Some(status), note: typed("note", note)?, ..Content::default() };
                write(session, Write { id: Some(id), content }).await
            }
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
