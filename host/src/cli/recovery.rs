//! The commands that look after the store as a whole.

use std::fs::File;
use std::io::{BufReader, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Subcommand;
use docket_engine::base::failure::{At, Failure, Result, quoted};
use docket_engine::replies;
use docket_engine::service::gate_state::{self, GateOff};
use docket_engine::service::recovery::{self, Diagnosis, Salvaged, Staged};
use docket_engine::service::{broker, rules};
use serde_json::json;

use super::output::{self, cell, cell_or_dash};
use super::session::Session;
use super::terminal::Progress;
use crate::setup::{self, Gap, Site};

#[derive(Subcommand)]
pub enum Recovery {
    /// Check the store and the set-up, and list backups and what takes the space
    Doctor,
    /// Copy the store to a new file, while servers run
    Backup { file: PathBuf },
    /// Replace the store with a backup, while servers run. The old store is kept.
    Restore {
        file: PathBuf,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Salvage what can be read of a damaged store. The old store is kept.
    Repair,
    /// Write the whole store as JSON Lines
    Export {
        /// A new file [default: standard output]
        file: Option<PathBuf>,
    },
    /// Read an export into an empty store, or bring in the Python broker's database
    #[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
    Import {
        #[command(subcommand)]
        source: Option<Foreign>,
        /// What `docket export` wrote, or - for standard input
        #[arg(required = true)]
        file: Option<PathBuf>,
        /// Replace a store that is not empty. The old store is kept.
        #[arg(long)]
        replace: bool,
    },
    /// Erase a record's content everywhere in the home, as the human
    Purge {
        id: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub enum Foreign {
    /// The Python review broker's database. Safe to repeat; the file is not changed.
    Broker {
        file: PathBuf,
        /// File a project label's reviews under a repository
        #[arg(long, value_name = "LABEL=DIR", value_parser = |text: &str| text.split_once('=').map(|(label, directory)| (label.to_owned(), directory.to_owned())).ok_or("expected LABEL=DIR"))]
        map: Vec<(String, String)>,
    },
}

pub fn confirm(question: &str, yes: bool) -> Result {
    let mut answer = String::new();
    if !yes && std::io::stdin().is_terminal() {
        eprint!("{} [y/N] ", output::inert(question));
        std::io::stdin().read_line(&mut answer).map_err(Failure::internal)?;
    }
    if yes || ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        return Ok(());
    }
    Err(Failure::new("not_confirmed", "Nothing was changed.", "Answer y, or pass --yes."))
}

replies! {
    struct Checkup {
        #[serde(flatten)]
        store: Diagnosis,
        /// None if the project here or its policy cannot be used.
        project: Option<String>,
        gate_off?: Vec<GateOff>,
        client_gaps?: Vec<Gap>,
    }

    struct Installed {
        #[serde(flatten)]
        salvaged: Option<Salvaged>,
        records: u64,
        kept: Option<String>,
    }
}

fn largest(parts: &[recovery::Part]) -> String {
    let shown = parts.iter().take(8).map(|part| format!("{} {}", part.name, indicatif::HumanBytes(part.bytes)));
    shown.collect::<Vec<_>>().join(", ")
}

fn describe(Checkup { store, project, gate_off, client_gaps }: &Checkup) -> String {
    let (health, line) = (&store.health, |label: &str, text: String| format!("{label:10} {}\n", cell(text)));
    let mut text = line("Store", format!("{} ({} bytes)", store.store, cell_or_dash(&store.bytes)));
    text += &line("Integrity", health.integrity.into());
    text.extend(store.findings.iter().map(|finding| line("", finding.clone())));
    text.extend(store.contents.iter().map(|recovery::Contents { format, records, projects, last_write }| {
        line(
            "Contents",
            format!(
                "format {format}, {records} records in {projects} projects, last write {}",
                cell_or_dash(last_write)
            ),
        )
    }));
    text.extend(store.unreadable_records.iter().map(|id| line("Damaged", format!("the record {id} cannot be read"))));
    text.extend(
        store
            .broken_components
            .iter()
            .map(|broken| line("Rules", format!("in {}: {}", broken.project, broken.problem))),
    );
    text.extend(health.writer.iter().map(|writer| {
        line("Lease", format!("held by process {} ({})", cell_or_dash(&writer.pid), cell_or_dash(&writer.command)))
    }));
    for (label, parts) in [("Space", &store.space.home), ("Tables", &store.space.tables)] {
        text.extend((!parts.is_empty()).then(|| line(label, largest(parts))));
    }
    text += &line("Project", cell_or_dash(project));
    text.extend(gate_off.iter().map(|off| line("Gate off", off.to_string())));
    text.extend(client_gaps.iter().map(|gap| line("Client", format!("{}: {} {}", gap.client, gap.problem, gap.fix))));
    text += &line("Tools", format!("SQLite {}, {}", store.sqlite, cell_or_dash(&store.git)));
    text.extend(store.backups.iter().map(|backup| line("Backup", format!("{}  {}", backup.taken_at, backup.file))));
    text
}

async fn doctor(session: &Session) -> Result {
    let checking = Progress::start("Checking the store");
    let store = recovery::doctor(&session.docket).await;
    drop(checking);
    let call = session.here().await;
    let gate_off = if let Ok(call) = &call { gate_state::here(call).await } else { vec![] };
    let tree = call.as_ref().ok().and_then(|call| call.tree());
    let site = tree.and_then(|tree| Site::around(session.docket.home.clone(), tree).ok());
    let client_gaps = site.as_ref().map(setup::gaps).unwrap_or_default();
    let unusable = client_gaps
        .iter()
        .find(|gap| !gap.optional)
        .map(|gap| Failure::new("client_not_set_up", format!("For {}, {}", gap.client, gap.problem), gap.fix.clone()));
    let project = async {
        let call = call?;
        rules::settings(&call).await.map(|_| call.project().name.clone())
    };
    let (project, failure) = (project.await, store.failure.clone());
    let unguarded = gate_off
        .first()
        .map(|off| Failure::new("gate_off", format!("The commit gate is off in {}.", off.worktree), off.fix.clone()));
    session.show(&Checkup { store, project: project.clone().ok(), gate_off, client_gaps }, describe)?;
    failure.or(project.err()).or(unguarded).or(unusable).map_or(Ok(()), Err)
}

fn install(session: &Session, staged: &Staged, salvaged: Option<Salvaged>, done: &str) -> Result {
    let records = staged.contents()?.records;
    let kept = Progress::during("Replacing the store", || recovery::install(&session.docket, staged))?;
    session.show(&Installed { salvaged, records, kept: kept.map(|path| path.display().to_string()) }, |reply| {
        let mut text = format!("{done} The store has {records} records.\n");
        text.extend(
            reply.salvaged.iter().flat_map(|salvaged| &salvaged.lost).map(|loss| format!("  {}\n", cell(loss))),
        );
        text.extend(reply.kept.as_ref().map(|kept| format!("The store that it replaced is kept as {kept}.")));
        text
    })
}

fn restore(session: &Session, file: &Path, yes: bool) -> Result {
    let staged = Progress::during("Checking the backup", || recovery::stage_backup(&session.docket, file))?;
    let contents = staged.contents()?;
    let last_write = contents.last_write.as_deref().unwrap_or("never");
    confirm(
        &format!("Replace the store with this backup ({} records, last write {last_write})?", contents.records),
        yes,
    )?;
    install(session, &staged, None, "Restored.")
}

fn repair(session: &Session) -> Result {
    let (staged, salvaged) = Progress::during("Salvaging", || recovery::stage_salvage(&session.docket))?;
    let done =
        if salvaged.lost.is_empty() { "Repaired, and nothing was lost." } else { "Repaired, with the losses below." };
    install(session, &staged, Some(salvaged), done)
}

fn export(session: &Session, file: Option<PathBuf>) -> Result {
    let Some(file) = file.filter(|file| file != "-") else {
        let mut output = BufWriter::new(std::io::stdout().lock());
        recovery::export(&session.docket, &mut output)?;
        return output.flush().at("standard output".as_ref());
    };
    let draft =
        tempfile::NamedTempFile::new_in(std::path::absolute(&file).at(&file)?.parent().unwrap_or(&file)).at(&file)?;
    let mut output = BufWriter::new(draft.as_file());
    let rows = Progress::during("Exporting", || recovery::export(&session.docket, &mut output))?;
    output.into_inner().map_err(|failed| failed.into_error()).and_then(File::sync_all).at(&file)?;
    draft.persist_noclobber(&file).map_err(|failed| failed.error).at(&file)?;
    session.show(&json!({"rows": rows}), |_| format!("Exported {rows} rows to {}.", file.display()))
}

fn import(session: &Session, file: &Path, replace: bool) -> Result {
    let staged = if file == "-" {
        recovery::stage_export(&session.docket, std::io::stdin().lock(), replace)?
    } else {
        let (progress, file) = (Progress::start("Reading the export"), File::open(file).at(file)?);
        progress.report(0, file.metadata().map_or(0, |metadata| metadata.len() as usize));
        recovery::stage_export(&session.docket, BufReader::new(progress.0.wrap_read(file)), replace)?
    };
    install(session, &staged, None, "Imported.")
}

async fn import_broker(session: &Session, file: &Path, map: &[(String, String)]) -> Result {
    let imported = broker::import(&session.enter(session.caller_everywhere().await?).await?, file, map).await?;
    session.show(&imported, |broker::Imported { reviews, messages, events, skipped, projects }| {
        let mut text = format!("Imported {reviews} reviews, {messages} messages and {events} events; ");
        text += &format!("{skipped} reviews were here already.\n");
        text.extend(
            projects.iter().map(|(label, project)| format!("  {} -> {}\n", cell(quoted(label)), cell(project))),
        );
        text
    })
}

async fn purge(session: &Session, id: &str, yes: bool) -> Result {
    session.require_human().await?;
    let call = session.anywhere().await?;
    let whole_id = recovery::whole_id(&call, id)?;
    // A whole id is deliberate, but the start of one may not be the record that was meant.
    confirm(&format!("Erase the content of {whole_id} for good?"), yes || whole_id == id)?;
    session.show(&recovery::purge(call, &whole_id).await?, |reply| {
        let mut text =
            format!("Purged {whole_id}, also from Docket's own backups. Copies that you made still hold it.\n");
        let shares = "has one of the same diffs or base files; purge it too if the secret is there.";
        text.extend(reply.sharing_content.iter().map(|id| format!("{id} {shares}\n")));
        text.extend(reply.copies_not_purged.iter().map(|path| format!("{path} could not be rewritten; delete it.\n")));
        text
    })
}

impl Recovery {
    pub async fn run(self, session: &Session) -> Result {
        if !matches!(self, Self::Doctor | Self::Purge { .. }) && !session.projects.is_empty() {
            return Err(Failure::invalid("This command acts on the whole store.", "Omit --project."));
        }
        if matches!(self, Self::Restore { .. } | Self::Repair | Self::Import { .. }) {
            session.require_operator().await?;
        }
        match self {
            Self::Doctor => doctor(session).await,
            Self::Backup { file } => {
                let backing_up = Progress::start("Backing up");
                recovery::back_up(&session.docket, &file).await?;
                drop(backing_up);
                session
                    .show(&json!({"backup": file.to_string_lossy()}), |_| format!("Backed up to {}.", file.display()))
            }
            Self::Restore { file, yes } => restore(session, &file, yes),
            Self::Repair => repair(session),
            Self::Export { file } => export(session, file),
            Self::Import { source: Some(Foreign::Broker { file, map }), .. } => {
                import_broker(session, &file, &map).await
            }
            Self::Import { file, replace, .. } => import(session, &file.unwrap_or_default(), replace),
            Self::Purge { id, yes } => purge(session, &id, yes).await,
        }
    }
}
