//! Searching and indexing, for a call.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use docket_engine::base::failure::{Failure, NOT_FOUND, Result, quoted};
use docket_engine::base::{limits, platform};
use docket_engine::replies;
use docket_engine::service::projects::parse_directory;
use docket_engine::service::{Call, Timeout};

use crate::job::Job;
use crate::place::root_of;
use crate::rank::{Found, Hit, Query};
use crate::tree::{SEARCHES, Searched, Tree};
use crate::walk::relative;

const DEFAULT_RESULTS: u32 = 10;
/// Once a reply has this much code, later results are only glimpses.
const CODE_BYTES: usize = 16_000;
const GLIMPSE_BYTES: usize = 600;
const LINES_BEFORE_MATCH: usize = 3;

pub struct SearchCode {
    pub query: String,
    /// A file name's ending.
    pub file_type: Option<String>,
    pub directory: Option<String>,
    pub limit: Option<u32>,
    /// None for the caller's own worktree.
    pub repository_id: Option<String>,
}

pub struct IndexRepository {
    pub repo_path: Option<String>,
    pub force_reindex: bool,
    pub background: bool,
    pub timeout_s: Timeout,
}

pub struct GetIndexingStatus {
    pub job_id: String,
    pub cancel: bool,
}

replies! {
    struct Indexed {
        repository_id: String,
        files_indexed: u64,
        files_changed: usize,
        chunks_created: u64,
        duration_seconds: f64,
        project_id: String,
        status: &'static str,
        errors: Vec<String>,
        job_id: String,
        next?: Option<&'static str>,
    }

    struct IndexingStatus {
        job_id: String,
        status: &'static str,
        files_indexed: u64,
        files_to_read: usize,
        chunks_created: u64,
        error_message: Option<String>,
    }

    struct Match {
        chunk_id: String,
        file_path: String,
        content: String,
        start_line: usize,
        end_line: usize,
        similarity_score: f64,
        name?: Option<String>,
        cut?: Option<String>,
    }

    struct Matches {
        results: Vec<Match>,
        total_count: usize,
        project_id: String,
        latency_ms: u64,
        indexing?: Option<IndexingStatus>,
        note?: Option<&'static str>,
    }
}

fn outside() -> Failure {
    Failure::new(
        "project_forbidden",
        "That directory is not in your project.",
        "Omit it, or move there with set_working_directory or project.",
    )
}

fn tree_at(call: &Call, root: PathBuf) -> Result<Arc<Tree>> {
    let (project, is_foreign) = (call.project().key, || Arc::new(call.foreign_directories()) as _);
    call.caller()
        .may_enter(project)
        .then(|| SEARCHES.tree(&call.docket.home, project, root, is_foreign))
        .ok_or_else(outside)
}

/// A directory that is a project only because a caller named it could be anything on this machine.
fn tree_in_project(call: &Call, root: Option<PathBuf>) -> Result<Arc<Tree>> {
    let hint = "Pass project as your repository's absolute path, or call set_working_directory.";
    let root = root.filter(|root| call.is_in_a_project(root));
    tree_at(call, root.ok_or_else(|| Failure::new("no_repository", "This project has no repository to search.", hint))?)
}

fn tree_by_id(call: &Call, id: &str) -> Result<Arc<Tree>> {
    let root = root_of(&call.docket.home, call.project().key, id).filter(|root| root.is_dir());
    let hint = "Omit repository_id to search your own worktree.";
    tree_at(call, root.ok_or_else(|| Failure::new(NOT_FOUND, format!("Repository not found: {}.", quoted(id)), hint))?)
}

/// The worktree that a directory of the caller's own project is in.
fn tree_around(call: &Call, directory: &str) -> Result<Arc<Tree>> {
    let directory = parse_directory(directory).or_else(|| Some(call.root()?.join(directory))).ok_or_else(outside)?;
    tree_in_project(call, Some(call.root_around(&directory)?.ok_or_else(outside)?))
}

fn progress(job: &Job) -> IndexingStatus {
    let (done, pieces, files_to_read) =
        (job.done.load(Relaxed) as u64, job.pieces.load(Relaxed) as u64, job.total.load(Relaxed));
    let (status, files_indexed, chunks_created, error_message) = match &*job.outcome.borrow() {
        Some(Ok(finished)) => ("completed", finished.files, finished.pieces, None),
        Some(Err(failure)) => ("failed", done, pieces, Some(failure.to_string())),
        None => (if files_to_read == 0 { "pending" } else { "running" }, done, pieces, None),
    };
    IndexingStatus { job_id: job.id.clone(), status, files_indexed, files_to_read, chunks_created, error_message }
}

pub async fn index(
    call: Call,
    IndexRepository { repo_path, force_reindex, background, timeout_s }: IndexRepository,
) -> Result<Indexed> {
    let tree = repo_path.map_or_else(|| tree_in_project(&call, call.root()), |path| tree_around(&call, &path))?;
    let (job, start) = (tree.index(force_reindex), Instant::now());
    SEARCHES.remember(&tree, &job);
    let ended = call.docket.stopping.run_until_cancelled(tokio::time::timeout(timeout_s.0, job.ended()));
    if !background && call.cancelled.run_until_cancelled(ended).await.is_none() {
        job.cancel.cancel();
    }
    let mut errors = job.errors.lock().clone();
    let (status, files_indexed, chunks_created, took) = match &*job.outcome.borrow() {
        Some(Ok(finished)) => {
            (if errors.is_empty() { "success" } else { "partial" }, finished.files, finished.pieces, finished.took)
        }
        Some(Err(failure)) => {
            errors.push(failure.to_string());
            ("failed", 0, 0, start.elapsed())
        }
        None => ("running", job.done.load(Relaxed) as u64, job.pieces.load(Relaxed) as u64, start.elapsed()),
    };
    let follow_it = "It goes on in the background. Follow it with get_indexing_status, or just search.";
    Ok(Indexed {
        repository_id: tree.place.id.clone(),
        files_indexed,
        files_changed: job.done.load(Relaxed),
        chunks_created,
        duration_seconds: took.as_millis() as f64 / 1000.0,
        project_id: call.project().id.clone(),
        status,
        errors,
        job_id: job.id.clone(),
        next: (status == "running").then_some(follow_it),
    })
}

/// Brings the index of the caller's worktree up to date, however long that takes, and returns how many
/// files it has. `report` is told how many have been read, of how many.
pub async fn index_fully(call: &Call, afresh: bool, report: impl Fn(usize, usize)) -> Result<u64> {
    let job = tree_in_project(call, call.root())?.index(afresh);
    while tokio::time::timeout(Duration::from_millis(100), job.ended()).await.is_err() {
        report(job.done.load(Relaxed), job.total.load(Relaxed));
    }
    let outcome = job.outcome.borrow();
    outcome.as_ref().map_or(Ok(0), |outcome| outcome.as_ref().map(|finished| finished.files).map_err(Clone::clone))
}

pub async fn indexing_status(
    call: Call,
    GetIndexingStatus { job_id, cancel }: GetIndexingStatus,
) -> Result<IndexingStatus> {
    let (_, job) = SEARCHES.job(&job_id).filter(|(project, _)| call.can_see(*project)).ok_or_else(|| {
        let hint = "A run ends with its process. index_repository goes on from where it stopped.";
        Failure::new(NOT_FOUND, format!("Job not found: {}.", quoted(&job_id)), hint)
    })?;
    if cancel {
        job.cancel.cancel();
        job.ended().await;
    }
    Ok(progress(&job))
}

/// A definition whole, or if that is too long, the lines from just before its best match.
fn result(found: &Found, hit: &Hit, room: usize) -> Match {
    let lines: Vec<_> = hit.content.split_inclusive('\n').collect();
    let best = if hit.content.len() <= room { 0 } else { found.best_line(hit) };
    let first = if lines[..=best].concat().len() <= room / 2 { 0 } else { best.saturating_sub(LINES_BEFORE_MATCH) };
    let mut left = room;
    let count = lines[first..]
        .iter()
        .take_while(|line| left.checked_sub(line.len()).map(|rest| left = rest).is_some())
        .count()
        .max(1);
    let content = lines[first..first + count].concat();
    let start = hit.place.lines.0 as usize + first;
    let (from, to) = hit.place.lines;
    Match {
        chunk_id: format!("{:x}", hit.key),
        file_path: hit.place.path.clone(),
        content: content[..content.floor_char_boundary(room)].trim_end_matches(['\n', '\r']).into(),
        start_line: start,
        end_line: start + count - 1,
        similarity_score: (f64::from(hit.score) * 1000.0).round() / 1000.0,
        name: Some(hit.place.name.clone()).filter(|name| !name.is_empty()),
        cut: (hit.content.len() > room).then(|| format!("Read lines {from} to {to} of the file for all of it.")),
    }
}

/// A directory filter as a path from the tree's root.
fn within(tree: &Tree, directory: &str) -> Result<String> {
    let path = parse_directory(directory)
        .and_then(|path| platform::canonical(&path).ok())
        .map_or_else(|| Some(directory.trim().replace('\\', "/")), |path| relative(&tree.place.root, &path));
    let parts: Vec<_> =
        path.as_deref().ok_or_else(outside)?.split('/').filter(|part| !part.is_empty() && *part != ".").collect();
    if parts.contains(&"..") { Err(outside()) } else { Ok(parts.join("/")) }
}

pub async fn search(
    call: Call,
    SearchCode { query, file_type, directory, limit, repository_id }: SearchCode,
) -> Result<Matches> {
    let start = Instant::now();
    let tree = match (tree_in_project(&call, call.root()), repository_id) {
        (Ok(own), Some(id)) if own.place.id == id => own,
        (_, Some(id)) => tree_by_id(&call, &id)?,
        (own, None) => own?,
    };
    let query = Query {
        text: query[..query.floor_char_boundary(limits::QUERY_BYTES)].into(),
        limit: limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_RESULTS).min(limits::SEARCH_RESULTS) as usize,
        directory: directory.map(|directory| within(&tree, &directory)).transpose()?,
        file_type: file_type.map(|ending| ending.trim().trim_start_matches(['*', '.']).into()),
    };
    let Searched { found, started_index, unfinished } = tree.search(query).await?;
    let mut spent = 0;
    let describe = |hit: &Hit| {
        let room = CODE_BYTES.saturating_sub(spent).max(GLIMPSE_BYTES);
        spent += hit.content.len().min(room);
        result(&found, hit, room)
    };
    unfinished.iter().for_each(|job| SEARCHES.remember(&tree, job));
    Ok(Matches {
        results: found.hits.iter().map(describe).collect(),
        total_count: found.hits.len(),
        project_id: call.project().id.clone(),
        latency_ms: start.elapsed().as_millis() as u64,
        note: match &unfinished {
            Some(_) => Some("The index is still being built, so results may be missing. Search again in a moment."),
            None => started_index.then_some("This project had no index, so this search built it."),
        },
        indexing: unfinished.as_deref().map(progress),
    })
}
