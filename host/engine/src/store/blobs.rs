//! Diffs and base files, stored once per project by their hash.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rusqlite::params;
use zstd::bulk::Decompressor;

use super::{Stored, Tx, View};
use crate::base::digest;
use crate::base::failure::{Failure, Result};
use crate::base::sqlite::damage;
use crate::model::Patch;

/// The sizes that are compressed. Less saves too little, and a header that claims more is not believed.
const COMPRESSED: RangeInclusive<usize> = 512..=64 << 20;

#[derive(Clone)]
pub struct Blob {
    pub hash: String,
    pub content: Arc<Vec<u8>>,
    /// The content, compressed if that makes it smaller.
    stored: Arc<Vec<u8>>,
}

impl Blob {
    pub fn new(content: Vec<u8>) -> Self {
        let compressed = COMPRESSED.contains(&content.len()).then(|| zstd::bulk::compress(&content, 1).ok());
        let (hash, content) = (digest::hex(&content), Arc::new(content));
        let smaller = compressed.flatten().filter(|compressed| compressed.len() < content.len());
        Self { hash, stored: smaller.map_or_else(|| content.clone(), Arc::new), content }
    }
}

thread_local!(static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default());

fn decompressed(stored: &[u8]) -> Option<Vec<u8>> {
    let size = usize::try_from(zstd::zstd_safe::get_frame_content_size(stored).ok()??).ok();
    let size = size.filter(|size| *size <= *COMPRESSED.end())?;
    DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(stored, size)).ok()
}

/// The bytes that have this hash, whether they were stored compressed or not. SQLite's own checks cannot see a
/// changed byte, and an approval is for these bytes.
pub(super) fn verified(stored: Vec<u8>, hash: &str) -> Result<Vec<u8>> {
    let content = decompressed(&stored).into_iter().chain([stored]).find(|content| digest::hex(content) == hash);
    content.ok_or_else(|| damage(format_args!("the content of blob {hash} has changed")))
}

impl View<'_> {
    /// The bytes of one of a record's patches.
    pub fn diff(&self, stored: &Stored, patch: &Patch) -> Result<Vec<u8>> {
        self.blob(stored, &patch.hash)?.ok_or_else(|| {
            Failure::new("purged", "This diff is no longer in the store.", "Its author can send a new revision.")
        })
    }

    /// None if it was never stored, or has been purged.
    pub fn blob(&self, stored: &Stored, hash: &str) -> Result<Option<Vec<u8>>> {
        self.blob_in(stored.project, hash)
    }

    pub fn blob_in(&self, project: i64, hash: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT content FROM blobs WHERE hash = ? AND project = ?";
        let content = self.row(sql, params![hash, project], |row| row.get(0))?;
        content.filter(|_| self.scope.includes(project)).map(|content| verified(content, hash)).transpose()
    }

    /// Like `blob`, for the diffs of many records in a row. The index of hashes would cost a page for each.
    pub fn attached_diff(&self, stored: &Stored, hash: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT content FROM item_blobs CROSS JOIN blobs ON key = blob WHERE item = ? AND +hash = ? ORDER BY blob DESC";
        self.row(sql, params![stored.key, hash], |row| row.get(0))?.map(|content| verified(content, hash)).transpose()
    }
}

impl Tx<'_> {
    pub fn attach(&self, stored: &Stored, blob: &Blob) -> Result {
        let sql = "SELECT key FROM blobs WHERE hash = ? AND project = ?";
        let known = self
            .view(&super::Scope::Everything)
            .row(sql, params![blob.hash, stored.project], |row| row.get::<_, i64>(0))?;
        if known.is_none() {
            self.run("INSERT INTO blobs VALUES (NULL, ?, ?, ?)", params![stored.project, blob.hash, *blob.stored])?;
        }
        let key = known.unwrap_or_else(|| self.db.last_insert_rowid());
        self.run("INSERT OR IGNORE INTO item_blobs VALUES (?, ?)", [stored.key, key]).map(drop)
    }
}
