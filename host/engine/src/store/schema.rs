//! The store's format and its migrations.

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::{Connection, TransactionBehavior};

use super::columns::{Packed, pack, to_json};
use super::recovery::backup;
use crate::base::failure::{Failure, Result};
use crate::base::home::Home;
pub use crate::base::sqlite::version;
use crate::model::Item;

const MIGRATIONS: &[&str] =
    &[include_str!("migrations/001.sql"), include_str!("migrations/002.sql"), include_str!("migrations/003.sql")];

const APPLICATION_ID: u32 = u32::from_be_bytes(*b"Dckt");

pub const CURRENT: u32 = MIGRATIONS.len() as u32;

pub fn require_known(version: u32) -> Result {
    if version <= CURRENT {
        return Ok(());
    }
    Err(Failure::new(
        "store_too_new",
        format!("The store has format {version}, from a newer Docket; this one writes format {CURRENT}."),
        "Upgrade Docket and restart this process.",
    ))
}

pub fn is_dockets(db: &Connection) -> Result<bool> {
    Ok(db.query_one("PRAGMA application_id", [], |row| row.get::<_, u32>(0))? == APPLICATION_ID)
}

/// A record that cannot be read keeps its bytes, for `docket repair` to report.
fn packed_record(call: &mut Context) -> rusqlite::Result<Vec<u8>> {
    let json = call.get_raw(0).as_bytes().unwrap_or_default();
    Ok(serde_json::from_slice::<Item>(json).map_or_else(|_| json.to_vec(), |item| pack(&item)))
}

fn likeness(call: &mut Context) -> rusqlite::Result<Option<i64>> {
    Ok(call.get(0).ok().map(|Packed(item)| super::relations::likeness(&item)))
}

fn waiting_proposers(call: &mut Context) -> rusqlite::Result<Option<String>> {
    Ok(call.get(0).ok().map(|Packed(item)| to_json(&super::items::waiting_proposers(&item).collect::<Vec<_>>())))
}

/// Runs the migrations up to `format` in one transaction, so a kill leaves the store as it was.
pub fn upgrade(db: &mut Connection, format: u32) -> Result {
    db.create_scalar_function("packed_record", 1, FunctionFlags::SQLITE_UTF8, packed_record)?;
    db.create_scalar_function("likeness", 1, FunctionFlags::SQLITE_UTF8, likeness)?;
    db.create_scalar_function("waiting_proposers", 1, FunctionFlags::SQLITE_UTF8, waiting_proposers)?;
    let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found = version(&tx)?;
    if found < format {
        MIGRATIONS[found as usize..format as usize].iter().try_for_each(|migration| tx.execute_batch(migration))?;
        tx.pragma_update(None, "user_version", format)?;
        tx.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    Ok(tx.commit()?)
}

/// Brings the live store to this version's format, after a backup if it holds anything.
pub fn migrate(db: &mut Connection, home: &Home) -> Result {
    let found = version(db)?;
    if found > 0 && found < CURRENT {
        backup::take_automatic(db, home, "before-migration")?;
    }
    upgrade(db, CURRENT)
}
