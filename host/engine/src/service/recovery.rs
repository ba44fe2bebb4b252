//! Looking after the store as a whole. All but `doctor` and `purge` block.

use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};

use super::call::Call;
use super::docket::Docket;
use super::identity::require_human;
use super::status::{StoreHealth, probed_health};
use crate::base::clock;
use crate::base::failure::{Failure, RECORD_UNREADABLE, Result};
use crate::base::home::Home;
use crate::replies;
use crate::repo::{Git, workspace};
use crate::store::recovery::backup;
pub use crate::store::recovery::{Contents, Salvaged, Staged};
use crate::store::{FINDINGS_SHOWN, Integrity, Scope, require_known_format};
use crate::write::{Deciders, Evaluator};

replies! {
    struct Backup {
        taken_at: String,
        file: String,
    }

    struct BrokenComponent {
        project: String,
        problem: Failure,
    }

    struct Part {
        name: String,
        bytes: u64,
    }

    /// What takes the space, largest first.
    struct Space {
        home: Vec<Part>,
        /// Each with its indexes. `free` is the room that later writes will reuse.
        tables: Vec<Part>,
    }

    struct Diagnosis {
        store: String,
        health: StoreHealth,
        sqlite: &'static str,
        bytes: Option<u64>,
        contents: Option<Contents>,
        space: Space,
        git: Option<String>,
        backups: Vec<Backup>,
        /// The ids of records that cannot be decoded.
        unreadable_records: Vec<String>,
        broken_components: Vec<BrokenComponent>,
        /// What SQLite found wrong. The JSON has it in the health's problem.
        #[serde(skip)]
        findings: Vec<String>,
        /// The first thing that is wrong.
        #[serde(skip)]
        failure: Option<Failure>,
    }

    struct Purged {
        purged: String,
        /// Other records that have one of the same diffs or base files.
        sharing_content: Vec<String>,
        copies_not_purged: Vec<String>,
    }
}

/// Reads every record, and loads every component that is in force.
fn examine(Evaluator { view, components, source }: &Evaluator) -> Result<(Vec<String>, Vec<BrokenComponent>)> {
    let mut broken = vec![];
    for (project, rule_set) in view.rule_sets()? {
        let deciders = Deciders::load(components, *source, &rule_set, &rule_set.rules)?;
        broken.extend(deciders.broken().map(|problem| BrokenComponent { project: project.clone(), problem }));
    }
    Ok((view.unreadable()?, broken))
}

fn largest_first(sizes: Vec<(String, u64)>) -> Vec<Part> {
    let mut parts: Vec<_> =
        sizes.into_iter().map(|(name, bytes)| Part { name, bytes }).filter(|part| part.bytes > 0).collect();
    parts.sort_by_key(|part| std::cmp::Reverse(part.bytes));
    parts
}

pub async fn doctor(docket: &Docket) -> Diagnosis {
    let (store, home) = (&docket.store, &docket.home);
    store.recheck().await;
    let contents = store.require_sound().and_then(|()| store.contents());
    let format = contents.as_ref().map_err(Clone::clone).and_then(|contents| require_known_format(contents.format));
    let examined = if format.is_ok() { docket.writer.off_the_lock(examine).await } else { Ok(Default::default()) };
    let git = Git::at(&std::env::temp_dir()).args(["--version"]).text().await;
    let failure = format.and(examined.as_ref().map_err(Clone::clone).map(drop)).and(git.clone()).err();
    let (unreadable_records, broken_components) = examined.unwrap_or_default();
    let unreadable = (!unreadable_records.is_empty()).then(|| {
        let hint = "The others still work. `docket restore FILE` brings these back, and `docket repair` drops them.";
        Failure::new(RECORD_UNREADABLE, format!("Records that cannot be read: {}.", unreadable_records.len()), hint)
    });
    let backups = backup::automatic(home).into_iter().rev();
    let tables =
        if contents.is_ok() { store.read(&Scope::Everything, |view| view.table_sizes()).await.ok() } else { None };
    let health = probed_health(docket);
    let failure = failure.or(health.problem.clone());
    Diagnosis {
        space: Space { home: largest_first(home.sizes()), tables: largest_first(tables.unwrap_or_default()) },
        store: home.database().to_string_lossy().into(),
        health,
        findings: if let Integrity::Corrupt(found) = store.integrity() {
            found.into_iter().take(FINDINGS_SHOWN).collect()
        } else {
            vec![]
        },
        sqlite: rusqlite::version(),
        bytes: std::fs::metadata(home.database()).ok().map(|file| file.len()),
        contents: contents.ok(),
        git: git.ok(),
        backups: backups
            .map(|(at, path)| Backup { taken_at: clock::plain(at), file: path.to_string_lossy().into() })
            .collect(),
        failure: failure.or(unreadable).or(broken_components.first().map(|broken| broken.problem.clone())),
        unreadable_records,
        broken_components,
    }
}

pub async fn back_up(docket: &Docket, file: &Path) -> Result {
    docket.store.await_check().await;
    docket.store.back_up(file)
}

/// Writes the whole store as JSON Lines, and returns the number of rows.
pub fn export(docket: &Docket, output: &mut dyn Write) -> Result<u64> {
    docket.store.export(output)
}

/// Reads and checks a backup, for `install`.
pub fn stage_backup(docket: &Docket, file: &Path) -> Result<Staged> {
    docket.store.stage_backup(file)
}

/// Builds a store from what can be read of the live one, for `install`.
pub fn stage_salvage(docket: &Docket) -> Result<(Staged, Salvaged)> {
    docket.store.stage_salvage()
}

/// Builds a store from an export, for `install`. Without `replace`, the live one must be empty.
pub fn stage_export(docket: &Docket, input: impl BufRead, replace: bool) -> Result<Staged> {
    let staged = docket.store.stage_export(input)?;
    docket.store.take_lease()?;
    if !replace && docket.store.contents()?.records > 0 {
        let hint = "Import into a new --home, or pass --replace.";
        return Err(Failure::new(
            "store_not_empty",
            "An export is a whole store, and this one has records already.",
            hint,
        ));
    }
    Ok(staged)
}

/// Replaces the live store's contents, and returns where the old ones are kept.
pub fn install(docket: &Docket, staged: &Staged) -> Result<Option<PathBuf>> {
    docket.store.install(staged)
}

/// The whole id of the record that `text` names.
pub fn whole_id(call: &Call, text: &str) -> Result<String> {
    Ok(call.peek(|view| view.find(&call.name(None, text)))?.item.id)
}

/// An index keeps what the worktree's files once said. The next search builds it again.
fn remove_search_indexes(home: &Home) -> Result {
    let files = std::fs::read_dir(home.join("search")).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut indexes =
        files.filter(|path| path.extension().is_some_and(|ending| ending.as_encoded_bytes().starts_with(b"db")));
    indexes.try_for_each(|path| match std::fs::remove_file(&path) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(Failure::file(&path, &error)),
        _ => Ok(()),
    })
}

/// Erases a record's content everywhere in the home.
pub async fn purge(call: Call, id: &str) -> Result<Purged> {
    require_human(&call.actor)?;
    let name = call.name(None, id);
    let found = call.peek(|view| view.find(&name))?;
    // A policy that fails or objects does not stop the purge.
    let ending = call.respond(&found, "purge", "kind", &[found.kind().name().into()]).await.ok().flatten();
    let erased = call.write(move |transaction, scope: &Scope| {
        let mut stored = transaction.tx.view(scope).find(&name)?;
        if let Some(command) = ending.clone() {
            stored = transaction.offer(stored, command)?;
        }
        Ok((transaction.tx.purge(&stored, &transaction.actor.party)?, stored))
    });
    let (sharing_content, stored) = erased.await?;
    // An agent prints what it reads and writes.
    for agent in call.peek(|view| view.agents_at(&stored))? {
        super::runner::remove_log(&call.docket.home, &agent)?;
    }
    workspace::remove_all(&call.docket.home).await?;
    let untouched = call.docket.store.finish_purge(&stored, &call.actor.party)?;
    remove_search_indexes(&call.docket.home)?;
    Ok(Purged {
        purged: stored.item.id,
        sharing_content,
        copies_not_purged: untouched.iter().map(|path| path.display().to_string()).collect(),
    })
}
