//! The code index of one worktree. It is a database of its own that can always be rebuilt, so
//! nothing here touches the store or its health.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use docket_engine::base::failure::{Failure, Result, STORE_CORRUPT};
use docket_engine::base::sqlite;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, params};

/// Raise it when the tables or the terms change, and old indexes are rebuilt.
const FORMAT: u32 = 3;

const TABLES: &str = "
    CREATE TABLE files (key INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL UNIQUE, stamp INTEGER NOT NULL, pieces INTEGER NOT NULL);
    CREATE TABLE pieces (key INTEGER PRIMARY KEY, name TEXT NOT NULL, first_line INTEGER NOT NULL, last_line INTEGER NOT NULL,
                         start INTEGER, end INTEGER);
    CREATE TABLE totals (files INTEGER NOT NULL, pieces INTEGER NOT NULL, is_whole INTEGER NOT NULL);
    INSERT INTO totals VALUES (0, 0, 0);
    CREATE VIRTUAL TABLE terms USING fts5(text, content = '', contentless_delete = 1, detail = none, tokenize = \"ascii tokenchars '=^/'\");
    INSERT INTO terms (terms, rank) VALUES ('hashsize', 4194304);
    INSERT INTO terms (terms, rank) VALUES ('automerge', 8)";

pub const INDEX_DAMAGED: &str = "index_damaged";

fn failure(error: impl Into<Failure>) -> Failure {
    let failure = error.into();
    let is_damage = failure.is(STORE_CORRUPT) || failure.is("internal_error");
    let hint = if is_damage { "It is rebuilt by itself; search again." } else { failure.hint.as_str() };
    Failure::new(
        if is_damage { INDEX_DAMAGED } else { "index_failed" },
        format!("The search index cannot be used: {}.", failure.message),
        hint,
    )
}

/// What ranking needs of a piece. It is the low bits of the piece's key, so that a list of matches
/// can be scored with no look-up for each.
#[derive(Clone, Copy)]
pub struct Traits(u16);

const TRAIT_BITS: u32 = 10;
const PIECE_BITS: u32 = 20;

impl Traits {
    pub fn new(words: usize, name_words: usize, is_test: bool, is_prose: bool) -> Self {
        let size = (((words + 1) as f32).log2() * 2.0).min(31.0) as u16;
        Self(size | (name_words.min(7) as u16) << 5 | u16::from(is_test) << 8 | u16::from(is_prose) << 9)
    }

    pub fn of(key: i64) -> Self {
        Self((key & ((1 << TRAIT_BITS) - 1)) as u16)
    }

    /// Roughly.
    pub fn words(self) -> f32 {
        (f32::from(self.0 & 31) / 2.0).exp2()
    }

    pub fn name_words(self) -> u16 {
        self.0 >> 5 & 7
    }

    pub fn is_test(self) -> bool {
        self.0 >> 8 & 1 == 1
    }

    pub fn is_prose(self) -> bool {
        self.0 >> 9 & 1 == 1
    }
}

pub fn file_of(piece: i64) -> i64 {
    piece >> (PIECE_BITS + TRAIT_BITS)
}

pub struct Piece {
    /// With spaces between them.
    pub terms: String,
    pub traits: Traits,
    pub name: String,
    pub lines: (u32, u32),
    /// None if the file has to be decoded to find it.
    pub bytes: Option<Range<usize>>,
}

pub struct Located {
    pub path: String,
    pub stamp: i64,
    pub name: String,
    pub lines: (u32, u32),
    pub bytes: Option<Range<usize>>,
}

/// One file's part in an update. No pieces means that it is known but not searched, and no stamp that it is gone.
pub struct Update {
    pub path: String,
    pub stamp: Option<i64>,
    pub pieces: Vec<Piece>,
}

pub struct Totals {
    /// Those that are searched.
    pub files: u64,
    pub pieces: u64,
    /// A run has seen the whole tree since the index was last emptied.
    pub is_whole: bool,
}

pub struct SearchIndex(Connection);

impl SearchIndex {
    /// For reading.
    pub fn open(path: &Path) -> Result<Self> {
        sqlite::open(path).map(Self).map_err(failure)
    }

    /// Reads from one state of the index. None if it does not have this format's tables yet.
    pub fn at_one_moment<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        let _snapshot = self.0.unchecked_transaction().map_err(failure)?;
        (sqlite::version(&self.0).map_err(failure)? == FORMAT).then(read).transpose()
    }

    /// For the one process that holds the index's lock. It starts afresh if asked to, or if it must.
    pub fn open_for_update(path: &Path, afresh: bool) -> Result<Self> {
        let prepare = || {
            let db = sqlite::create(path)?;
            if afresh || sqlite::version(&db).ok() != Some(FORMAT) {
                // In place, because other processes may have it open.
                db.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, true)?;
                db.execute_batch("VACUUM")?;
                db.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, false)?;
                db.execute_batch(&format!(
                    "PRAGMA journal_mode = WAL; BEGIN; {TABLES}; PRAGMA user_version = {FORMAT}; COMMIT"
                ))?;
            }
            db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000; PRAGMA journal_size_limit = 4194304; PRAGMA wal_autocheckpoint = 8000")?;
            Ok::<_, Failure>(Self(db))
        };
        prepare().map_err(failure)
    }

    pub fn totals(&self) -> Result<Totals> {
        self.0
            .prepare_cached("SELECT files, pieces, is_whole FROM totals")
            .and_then(|mut totals| totals.query_one([], |row| row.try_into()))
            .map(|(files, pieces, is_whole)| Totals { files, pieces, is_whole })
            .map_err(failure)
    }

    pub fn declare_whole(&self) -> Result {
        self.0.execute_batch("UPDATE totals SET is_whole = 1 WHERE NOT is_whole").map_err(failure)
    }

    /// Visits the key, path and stamp of `under` and each file below it. Empty is the whole tree.
    pub fn each_file(&self, under: &str, mut visit: impl FnMut(i64, &str, i64)) -> Result {
        let mut each = || {
            let (from, to) = if under.is_empty() {
                (String::new(), char::MAX.to_string())
            } else {
                (under.to_owned(), format!("{under}0"))
            };
            let mut statement =
                self.0.prepare_cached("SELECT key, path, stamp FROM files WHERE path >= ? AND path < ?")?;
            let mut rows = statement.query([&from, &to])?;
            while let Some(row) = rows.next()? {
                let path = row.get_ref(1)?.as_str()?;
                if under.is_empty() || path.as_bytes().get(under.len()).is_none_or(|next| *next == b'/') {
                    visit(row.get(0)?, path, row.get(2)?);
                }
            }
            Ok::<_, rusqlite::Error>(())
        };
        each().map_err(failure)
    }

    pub fn stamps(&self, under: &[String]) -> Result<HashMap<String, i64>> {
        let mut stamps = HashMap::new();
        under
            .iter()
            .try_for_each(|under| self.each_file(under, |_, path, stamp| _ = stamps.insert(path.into(), stamp)))?;
        Ok(stamps)
    }

    /// Visits the keys of the pieces that have all of `terms`, in order, until told to stop.
    pub fn each_match(&self, terms: &[&str], mut visit: impl FnMut(i64) -> ControlFlow<()>) -> Result {
        // Terms are letters, digits and our own marks, so within quotes none can be query syntax.
        let query: String = terms.iter().map(|term| format!("\"{term}\" ")).collect();
        let mut each = || {
            let mut statement = self.0.prepare_cached("SELECT rowid FROM terms WHERE terms MATCH ?")?;
            let mut rows = statement.query([&query])?;
            while let Some(row) = rows.next()?
                && visit(row.get(0)?).is_continue()
            {}
            Ok::<_, rusqlite::Error>(())
        };
        each().map_err(failure)
    }

    pub fn locate(&self, piece: i64) -> Result<Option<Located>> {
        let sql = "SELECT path, stamp, name, first_line, last_line, start, end FROM pieces, files WHERE pieces.key = ? AND files.key = ?";
        let read = |row: &rusqlite::Row| {
            let (path, stamp, name, first, last, start, end) = row.try_into()?;
            Ok(Located {
                path,
                stamp,
                name,
                lines: (first, last),
                bytes: Option::zip(start, end).map(|(start, end)| start..end),
            })
        };
        self.0
            .prepare_cached(sql)
            .and_then(|mut statement| statement.query_row([piece, file_of(piece)], read).optional())
            .map_err(failure)
    }

    /// Applies updates in one transaction, so a kill leaves each file either old or new.
    pub fn apply(&self, updates: impl Iterator<Item = Update>) -> Result {
        let apply = || {
            let transaction = self.0.unchecked_transaction()?;
            let (mut files, mut pieces) = (0, 0);
            for update in updates {
                let (before, after) = (self.remove(&update.path)?, self.insert(&update)?);
                (files, pieces) = (files + i64::from(after > 0) - i64::from(before > 0), pieces + after - before);
            }
            self.0.execute("UPDATE totals SET files = files + ?, pieces = pieces + ?", [files, pieces])?;
            transaction.commit()
        };
        apply().map_err(failure)
    }

    /// Returns how many pieces it had.
    fn remove(&self, path: &str) -> rusqlite::Result<i64> {
        let found = self
            .0
            .prepare_cached("SELECT key, pieces FROM files WHERE path = ?")?
            .query_row([path], |row| <(i64, i64)>::try_from(row))
            .optional()?;
        let Some((file, pieces)) = found else { return Ok(0) };
        let keys = [file, file + 1].map(|file| file << (PIECE_BITS + TRAIT_BITS));
        self.0
            .prepare_cached("DELETE FROM terms WHERE rowid IN (SELECT key FROM pieces WHERE key >= ? AND key < ?)")?
            .execute(keys)?;
        self.0.prepare_cached("DELETE FROM pieces WHERE key >= ? AND key < ?")?.execute(keys)?;
        self.0.prepare_cached("DELETE FROM files WHERE key = ?")?.execute([file])?;
        Ok(pieces)
    }

    fn insert(&self, Update { path, stamp, pieces }: &Update) -> rusqlite::Result<i64> {
        let Some(stamp) = stamp else { return Ok(0) };
        let file = self.0.prepare_cached("INSERT INTO files VALUES (NULL, ?, ?, ?)")?.insert(params![
            path,
            stamp,
            pieces.len()
        ])?;
        let (mut add_piece, mut add_terms) = (
            self.0.prepare_cached("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?)")?,
            self.0.prepare_cached("INSERT INTO terms (rowid, text) VALUES (?, ?)")?,
        );
        for (number, Piece { terms, traits, name, lines, bytes }) in (0..).zip(pieces) {
            let key = (file << PIECE_BITS | number) << TRAIT_BITS | i64::from(traits.0);
            let (start, end) = bytes.as_ref().map(|bytes| (bytes.start, bytes.end)).unzip();
            add_piece.execute(params![key, name, lines.0, lines.1, start, end])?;
            add_terms.execute(params![key, terms])?;
        }
        Ok(pieces.len() as i64)
    }
}
