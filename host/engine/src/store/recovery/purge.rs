//! Erasing a record's content, for when a secret has leaked into it.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, params};

use super::{REPLACED, STAGING, backup};
use crate::base::failure::{At, Failure, Result};
use crate::base::home::{Home, remove_if_present};
use crate::base::sqlite::damage;
use crate::base::{clock, sqlite};
use crate::model::{Body, Event, Item, Party};
use crate::store::{Entry, Scope, Store, Stored, Tx, health, schema};

const PURGED: &str = "(purged)";

/// Leaves only what Docket wrote, and who took part.
fn blank(item: &mut Item) {
    item.category.take_if(|_| !matches!(item.body, Body::Entry(_)));
    item.attributes.clear();
    match &mut item.body {
        Body::Task(task) => {
            (task.description, task.branch, task.outcome) = (PURGED.into(), None, None);
            (task.files, task.questions, item.standing.locks) = (vec![], vec![], vec![]);
        }
        Body::Entry(entry) => {
            (entry.title, entry.description, entry.note) = (PURGED.into(), None, None);
            (entry.criteria, entry.fields, item.standing.requirements) = (vec![], vec![], vec![]);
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
            // Its watchers' decisions saw what it showed.
            "UPDATE journal SET input = NULL WHERE item IN (SELECT item FROM links WHERE watched = ?)",
            "DELETE FROM refusals WHERE item = ?",
            "UPDATE receipts SET reply = '{}' WHERE item = ?",
            "UPDATE journal SET details = NULL, input = NULL WHERE item = ?",
        ] {
            self.run(sql, key)?;
        }
        self.run(
            "UPDATE messages SET body = ?, metadata = NULL, path = NULL, line = NULL WHERE item = ?",
            params![PURGED, stored.key],
        )?;
        let (mut item, now) = (stored.item.clone(), clock::now());
        blank(&mut item);
        (item.version, item.updated_at) = (item.version + 1, now);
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
        self.append(&stored, &Entry { at: now, actor: by, command: "purge", policy: "" }, Some(&event), None)?;
        Ok(sharing)
    }
}

/// Old versions of rows linger in free pages and in the WAL until both are rewritten.
fn scour(db: &Connection) -> Result {
    db.execute_batch("VACUUM")?;
    if db.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        return Err(Failure::new(
            "purge_incomplete",
            "The content is erased, but a reader kept its old pages in the WAL.",
            "Run the same purge again.",
        ));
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

/// A backup, restore or repair that was killed leaves its unfinished copy behind.
fn remove_unfinished_copies(home: &Home) -> Result {
    let partial = [backup::DIRECTORY, REPLACED].map(|directory| backup::listed(home, directory, backup::PARTIAL));
    partial.iter().flatten().try_for_each(|(_, file)| remove_if_present(file))?;
    backup::listed(home, "", STAGING).iter().try_for_each(|(_, directory)| fs::remove_dir_all(directory).at(directory))
}

impl Store {
    /// Finishes a purge in the store's files and in the copies that Docket keeps. Returns the copies
    /// that it could not rewrite.
    pub fn finish_purge(&self, stored: &Stored, by: &Party) -> Result<Vec<PathBuf>> {
        let home = &self.shared.home;
        let _no_backup_under_way = home.lock_file("backup")?.wait()?;
        let scoured = self.shared.pool.open_writer().and_then(|db| {
            db.pragma_update(None, "temp_store", "FILE")?;
            scour(&db)
        });
        scoured.map_err(|failure| self.shared.explain(failure))?;
        remove_unfinished_copies(home)?;
        let copies =
            backup::automatic(home).into_iter().chain(backup::listed(home, REPLACED, "")).map(|(_, path)| path);
        Ok(copies
            .filter(|path| {
                path.extension().is_some_and(|extension| extension == "db") && purge_copy(path, stored, by).is_err()
            })
            .collect())
    }
}
