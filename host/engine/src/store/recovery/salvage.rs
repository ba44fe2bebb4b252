//! Copying what can still be read of a damaged store into a new one.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use serde::Serialize;

use super::rows::{Table, tables};
use super::{Staged, copy_files};
use crate::base::failure::{At, Failure, Result};
use crate::base::sqlite;
use crate::model::Item;
use crate::store::{Store, Tx, blobs, schema};

/// Rebuilt from the records, so their own rows are not needed.
const DERIVED: [&str; 7] = ["lanes", "awaits", "links", "locks", "flawed", "entry_text", "review_paths"];
/// Rows are tried one by one for this far into a damaged stretch, and in growing steps after it.
const SINGLE_STEPS: i64 = 20_000;

#[derive(Serialize)]
pub struct Salvaged {
    pub rows: BTreeMap<String, u64>,
    /// What could not be saved, in sentences.
    pub lost: Vec<String>,
}

/// What one scan copied.
#[derive(Default)]
struct Run {
    count: u64,
    last_rowid: Option<i64>,
    skipped_a_row: bool,
    reached_the_end: bool,
}

/// Copies rows until the scan ends or meets damage. It fails only if the new store cannot be written.
fn copy_run(damaged: &Connection, fresh: &Connection, table: &Table, sql: &str) -> Result<Run> {
    let mut run = Run::default();
    let Ok(mut statement) = damaged.prepare(sql) else { return Ok(run) };
    let mut rows = statement.query([])?;
    while let Ok(row) = rows.next() {
        let Some(row) = row else { return Ok(Run { reached_the_end: true, ..run }) };
        run.last_rowid = run.last_rowid.max(row.get(table.columns.len()).ok());
        match table.values(row) {
            Ok(values) if table.insert(fresh, &values)?.is_ok() => run.count += 1,
            _ => run.skipped_a_row = true,
        }
    }
    Ok(run)
}

/// Returns how many rows were copied, and whether that was all of them.
fn copy_table(damaged: &Connection, fresh: &Connection, table: &Table) -> Result<(u64, bool)> {
    let (columns, name) = (table.columns.join(", "), &table.name);
    let scan = |sql: String| copy_run(damaged, fresh, table, &sql);
    if let Some(key) = &table.key {
        let forward = scan(table.select())?;
        if forward.reached_the_end {
            return Ok((forward.count, !forward.skipped_a_row));
        }
        let backward = scan(format!("{} ORDER BY {} DESC", table.select(), key.join(" DESC, ")))?;
        return Ok((forward.count + backward.count, false));
    }
    let (mut total, mut from, mut misses) = (0, 0i64, 0);
    loop {
        let run =
            scan(format!("SELECT {columns}, rowid FROM {name} NOT INDEXED WHERE rowid >= {from} ORDER BY rowid"))?;
        total += run.count;
        if run.reached_the_end {
            return Ok((total, from == 0 && !run.skipped_a_row));
        }
        misses = if run.count > 0 { 0 } else { misses + 1 };
        let step = if misses < SINGLE_STEPS { 1 } else { from / 64 + 1 };
        let Some(next) = from.max(run.last_rowid.unwrap_or(from)).checked_add(step) else { return Ok((total, false)) };
        from = next;
    }
}

fn column<T: rusqlite::types::FromSql>(db: &Connection, sql: &str) -> rusqlite::Result<Vec<T>> {
    db.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
}

/// Makes a store agree with itself after rows have gone missing, and says what that showed.
pub(super) fn mend(db: &Connection) -> Result<Vec<String>> {
    let mut flaws = vec![];
    db.execute_batch("BEGIN; DELETE FROM lanes; DELETE FROM awaits; DELETE FROM links; DELETE FROM locks; DELETE FROM flawed; DELETE FROM entry_text; DELETE FROM review_paths")?;
    let tx = Tx::new(db)?;
    for key in column::<i64>(db, "SELECT key FROM items")? {
        let (id, project, body): (String, i64, Vec<u8>) = db
            .prepare_cached("SELECT id, project, body FROM items WHERE key = ?")?
            .query_one([key], |row| row.try_into())?;
        match postcard::from_bytes::<Item>(&body) {
            Ok(item) => tx.reindex(key, project, item)?,
            Err(_) => {
                db.execute("DELETE FROM items WHERE key = ?", [key])?;
                flaws.push(format!("The record {id} is unreadable."));
            }
        }
    }
    for key in column::<i64>(db, "SELECT key FROM blobs")? {
        let (hash, content): (String, Vec<u8>) = db
            .prepare_cached("SELECT hash, content FROM blobs WHERE key = ?")?
            .query_one([key], |row| row.try_into())?;
        if blobs::verified(content, &hash).is_err() {
            db.execute("DELETE FROM blobs WHERE key = ?", [key])?;
        }
    }
    let without_diff =
        "SELECT DISTINCT id FROM item_blobs JOIN items ON items.key = item WHERE blob NOT IN (SELECT key FROM blobs)";
    flaws.extend(column::<String>(db, without_diff)?.iter().map(|id| format!("A diff or base file of {id} is lost.")));
    db.execute("DELETE FROM item_blobs WHERE blob NOT IN (SELECT key FROM blobs)", [])?;

    // A new record could be given a lost one's key, and must not inherit what hung on it.
    for table in tables(db)?.iter().filter(|table| table.columns.iter().any(|column| column == "item")) {
        let orphans =
            db.execute(&format!("DELETE FROM {} WHERE item NOT IN (SELECT key FROM items)", table.name), [])?;
        if orphans > 0 && ["journal", "messages"].contains(&table.name.as_str()) {
            flaws.push(format!("{orphans} rows of {} belong to lost records.", table.name));
        }
    }
    let nameless = db.execute(
        "INSERT INTO projects (key, id, name, folded) SELECT DISTINCT project, 'recovered-' || project, 'recovered-' || project, 'recovered-' || project
         FROM (SELECT project FROM items UNION SELECT project FROM anchors) WHERE project NOT IN (SELECT key FROM projects)",
        [],
    )?;
    db.execute(
        "UPDATE projects SET regime = (SELECT max(key) FROM regimes WHERE project = projects.key AND settings != '')
         WHERE regime IS NULL",
        [],
    )?;
    flaws.extend(
        (nameless > 0).then(|| format!("{nameless} projects lost their names, and are now called recovered-NUMBER.")),
    );
    let lost_rules = "UPDATE projects SET regime = NULL WHERE regime IS NOT NULL AND regime NOT IN
        (SELECT key FROM regimes WHERE policy IS NULL OR policy IN (SELECT hash FROM components)) RETURNING name";
    flaws.extend(
        column::<String>(db, lost_rules)?
            .iter()
            .map(|name| format!("The rules of project {name} are lost; set them again.")),
    );
    db.execute_batch("COMMIT")?;
    Ok(flaws)
}

fn open_damaged(path: &Path) -> Result<Connection> {
    let db = sqlite::open(path)?;
    // Lets SQLite read a file that is shorter than its header says.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    db.execute_batch("PRAGMA cell_size_check = ON; SELECT count(*) FROM sqlite_schema")?;
    Ok(db)
}

/// Each table's columns, with their types.
fn columns_of(db: &Connection) -> Option<Vec<String>> {
    let sql = "SELECT concat_ws(' ', tables.name, columns.name, columns.type)
               FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns WHERE tables.type = 'table' ORDER BY 1";
    column(db, sql).ok()
}

const HEADER_BYTES: usize = 100;

/// Gives a copy the header of a sound store, without its page count.
fn graft_header(copy: &Path, donor: &Path) -> std::io::Result<()> {
    let mut header = fs::read(donor)?[..HEADER_BYTES].to_vec();
    header[28..32].fill(0);
    fs::File::options().write(true).open(copy)?.write_all(&header)
}

impl Store {
    /// Goes by the tables, since the header may be damaged or grafted on.
    fn format_of(&self, damaged: &Connection) -> Result<u32> {
        let claimed = schema::version(damaged)?;
        schema::require_known(claimed)?;
        let Some(columns) = columns_of(damaged) else { return Ok(claimed) };
        for format in [claimed].into_iter().chain((1..=schema::CURRENT).rev()) {
            if columns_of(&self.stage_empty(format)?.db).as_ref() == Some(&columns) {
                return Ok(format);
            }
        }
        Ok(claimed)
    }

    /// Takes the lease, and builds a new store from what is left of the live one.
    pub fn stage_salvage(&self) -> Result<(Staged, Salvaged)> {
        self.take_lease()?;
        self.shared.pool.reset();
        let (live, scratch) = (self.shared.home.database(), self.scratch()?);
        let hopeless = |cause: &str| {
            Failure::new(
                "beyond_repair",
                format!("Nothing can be read from {}: {cause}.", live.display()),
                "Nothing was changed. Use `docket restore FILE`; `docket doctor` lists backups.",
            )
        };
        if !sqlite::has_content(&live) {
            return Err(hopeless("it is missing or empty"));
        }
        let damaged = open_damaged(&live).or_else(|_| {
            let (copy, donor) = (scratch.path().join("damaged.db"), self.stage_empty(schema::CURRENT)?);
            copy_files(&live, &copy)?;
            graft_header(&copy, Path::new(donor.db.path().unwrap_or_default())).at(&copy)?;
            open_damaged(&copy).map_err(|failure| hopeless(&failure.message))
        })?;
        if damaged.prepare("SELECT body FROM items").is_err() {
            return Err(hopeless("its list of tables is gone"));
        }
        let format = self.format_of(&damaged)?;
        let mut staged = self.stage_empty(format)?;
        let mut report = Salvaged { rows: BTreeMap::new(), lost: vec![] };
        staged.db.execute_batch("BEGIN")?;
        for table in tables(&staged.db)?.iter().filter(|table| !DERIVED.contains(&table.name.as_str())) {
            let (count, is_whole) = copy_table(&damaged, &staged.db, table)?;
            report.lost.extend(
                (!is_whole)
                    .then(|| format!("Part of the table {} is unreadable; {count} rows were saved.", table.name)),
            );
            report.rows.insert(table.name.clone(), count);
        }
        staged.db.execute_batch("COMMIT")?;
        // The index may still know the ids of rows that are gone.
        for id in column::<String>(&damaged, "SELECT id FROM items ORDER BY id").unwrap_or_default() {
            if !staged.db.prepare_cached("SELECT 1 FROM items WHERE id = ?")?.exists([&id])? {
                report.lost.push(format!("The record {id} is lost."));
            }
        }
        schema::upgrade(&mut staged.db, schema::CURRENT)?;
        report.lost.extend(mend(&staged.db)?);
        Ok((staged, report))
    }
}
