//! Erasing a record's content, for when a secret has leaked into it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, params};

use super::{REPLACED, backup};
use crate::base::failure::{Failure, Result};
use crate::base::sqlite::damage;
use crate::base::{clock, sqlite};
use crate::model::{Body, Event, Item, Party};
use crate::store::{Entry, Scope, Store, Stored, Tx, health, schema};

const PURGED: &str = "(purged)";
const LONGEST_SCOUR: Duration = Duration::from_secs(60);

/// Leaves only what Docket wrote, and who took part.
fn blank(item: &mut Item) {
    item.category.take_if(|_| !matches!(item.body, Body::Entry(_)));
    item.attributes.clear();
    // A policy's sentences quote paths and titles.
    (item.standing.requirements, item.standing.flaws) = (vec![], vec![]);
    item.standing.awaits.iter_mut().for_each(|awaited| awaited.step = PURGED.into());
    match &mut item.body {
        Body::Task(task) => {
            (task.description, task.branch, task.outcome) = (PURGED.into(), None, None);
            (task.files, task.questions, item.standing.locks) = (vec![], vec![], vec![]);
        }
        Body::Entry(entry) => {
            (entry.title, entry.description, entry.note) = (PURGED.into(), None, None);
            (entry.criteria, entry.fields) = (vec![], vec![]);
            item.standing.shown.retain(|shown| !shown.key.starts_with("criterion:"));
        }
        Body::Review(review) => {
            (review.revision.intent, review.revision.description, review.revision.patch) = (PURGED.into(), None, None);
            (review.phase, review.plan, review.task) = (None, None, None);
            (review.verdict_reason, review.counter_patch, review.line_comments) = (None, None, 0);
        }
    }
}

impl Tx<'_> {
    /// Returns the ids of other records that have one of the same diffs or base files.
    pub fn purge(&mut self, stored: &Stored, by: &Party) -> Result<Vec<String>> {
        let key = [stored.key];
        let sharing = self.view(&Scope::Everything).rows(
            "SELECT DISTINCT id FROM item_blobs AS others JOIN items ON items.key = others.item
             WHERE others.item != ?1 AND blob IN (SELECT blob FROM item_blobs WHERE item = ?1)",
            key,
            |row| row.get(0),
        )?;
        for sql in [
            "DELETE FROM blobs WHERE key IN (SELECT blob FROM item_blobs WHERE item = ?1 EXCEPT SELECT blob FROM item_blobs WHERE item != ?1)",
            "DELETE FROM item_blobs WHERE item = ?",
            "DELETE FROM revisions WHERE item = ?",
            "DELETE FROM narrowings WHERE item = ?",
            "DELETE FROM sent WHERE item = ?",
            "UPDATE receipts SET reply = '{}' WHERE item = ?",
            "UPDATE journal SET details = NULL WHERE item = ?",
        ] {
            self.run(sql, key)?;
        }
        self.run(
            "UPDATE messages SET body = ?, metadata = NULL, path = NULL, line = NULL WHERE item = ?",
            params![PURGED, stored.key],
        )?;
        self.purge_runs(stored)?;
        // A refusal of another record's command may have seen this one, or quote it.
        self.run(
            "DELETE FROM refusals WHERE item = ?1 OR project = ?2 AND (instr(input, CAST(?3 AS BLOB)) OR instr(message, ?3))",
            params![stored.key, stored.project, stored.item.id],
        )?;
        let (mut item, now) = (stored.item.clone(), clock::now());
        blank(&mut item);
        (item.version, item.updated_at) = (item.version + 1, now.max(item.updated_at));
        let event = Event {
            item: item.id.clone(),
            name: "purged".into(),
            label: by.name.clone(),
            old_status: None,
            new_status: None,
            details: vec![],
        };
        let stored = self.put(stored.project, Some(stored), item, self.journal_head() + 1)?;
        self.run("DELETE FROM lanes WHERE count = 0", [])?;
        self.forget_inputs(&stored)?;
        self.append(&stored, &Entry { at: now, actor: by, command: "purge", policy: "" }, Some(&event), None)?;
        Ok(sharing)
    }
}

/// Old versions of rows linger in free pages and in the WAL until both are rewritten.
fn scour(db: &Connection) -> Result {
    db.execute_batch("VACUUM")?;
    // SQLite gives up at once if another process is in a checkpoint, as a writer is after the rewrite above.
    let start = Instant::now();
    while db.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        if start.elapsed() > LONGEST_SCOUR {
            return Err(Failure::new(
                "purge_incomplete",
                "The content is erased, but a long read by another process keeps its old pages in the WAL.",
                "Run the same purge again when that has ended.",
            ));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn purge_copy(file: &Path, stored: &Stored, by: &Party) -> Result {
    let mut db = sqlite::open(file)?;
    // Damage can hide a record from a query while its bytes are still there.
    if let Some(finding) = health::findings(&db, true)?.first() {
        return Err(damage(finding));
    }
    schema::upgrade(&mut db, schema::CURRENT)?;
    let transaction = db.unchecked_transaction()?;
    let mut tx = Tx::new(&db)?;
    let Some(copy) = tx.view(&Scope::of(stored.project)).item(&stored.item.id)? else { return Ok(()) };
    tx.purge(&copy, by)?;
    transaction.commit()?;
    scour(&db)
}

/// A backup's time says when it was taken.
fn purge_keeping_time(file: &Path, stored: &Stored, by: &Party) -> Result {
    let taken = file.metadata().and_then(|metadata| metadata.modified());
    purge_copy(file, stored, by)?;
    let _ = taken.and_then(|taken| File::options().write(true).open(file)?.set_modified(taken));
    Ok(())
}

impl Store {
    /// Finishes a purge in the store's files and in the copies that Docket keeps. Returns the copies
    /// that it could not rewrite.
    pub fn finish_purge(&self, stored: &Stored, by: &Party) -> Result<Vec<PathBuf>> {
        let home = &self.shared.home;
        let _no_copy_under_way = backup::stop_copying(home)?;
        // The copies first, so that nothing that happens to the live store can leave the content in them.
        let copies = backup::automatic(home).into_iter().chain(home.listed(REPLACED, "")).map(|(_, path)| path);
        let copies = copies.filter(|path| path.extension().is_some_and(|extension| extension == "db"));
        let untouched = copies.filter(|path| purge_keeping_time(path, stored, by).is_err()).collect();
        let scoured = self.shared.pool.open_writer().and_then(|db| {
            db.pragma_update(None, "temp_store", "FILE")?;
            scour(&db)
        });
        scoured.map(|()| untouched).map_err(|failure| self.shared.explain(failure))
    }
}
