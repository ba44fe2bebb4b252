//! `docket search`

use clap::Args;
use docket_engine::base::failure::Result;
use docket_search::{Match, SearchCode};
use serde_json::json;

use super::output::{cell, inert, print_json};
use super::session::{Session, typed};
use super::terminal::{self, Progress};

#[derive(Args)]
pub struct Search {
    /// An identifier, or some words
    #[arg(required_unless_present = "reindex")]
    query: Vec<String>,
    /// Only files that end in this, such as rs
    #[arg(long = "type", short = 't', value_name = "ENDING")]
    file_type: Option<String>,
    /// Only below this directory, from the project's root
    #[arg(long, short)]
    directory: Option<String>,
    #[arg(long, short = 'n')]
    limit: Option<u32>,
    /// Build the index afresh first
    #[arg(long)]
    reindex: bool,
}

fn describe(Match { file_path, start_line, content, cut, .. }: &Match) -> String {
    let lines: String =
        content.lines().zip(*start_line..).map(|(line, number)| format!("{number:6}  {}\n", inert(line))).collect();
    format!("{}:{start_line}\n{lines}{}\n", cell(file_path), if cut.is_some() { "        ...\n" } else { "" })
}

impl Search {
    pub async fn run(self, session: &Session) -> Result {
        let (call, progress) = (session.here().await?, Progress::start("Indexing"));
        // This process ends with the command, so the index is finished here rather than in the background.
        let files = docket_search::index_fully(&call, self.reindex, |done, total| progress.report(done, total)).await?;
        drop(progress);
        let Some(query) = typed("query", self.query.join(" "))? else {
            return session.show(&json!({"files_indexed": files}), |_| format!("Indexed {files} files."));
        };
        let (file_type, directory) = (typed("type", self.file_type)?, typed("directory", self.directory)?);
        let reply = docket_search::search(
            call,
            SearchCode { query, file_type, directory, limit: self.limit, repository_id: None },
        )
        .await?;
        match &reply.results[..] {
            _ if session.json => print_json(&reply),
            [] => terminal::page(&format!("Nothing matches in {files} files.\n")),
            results => terminal::page(&results.iter().map(describe).collect::<String>()),
        }
    }
}
