//! Records in the order in which they are handed out: by rank, then by arrival.

use rusqlite::params;

use super::columns::Json;
use super::lanes::{Lane, parse_cursor};
use super::relations::HeldPaths;
use super::{Filter, View};
use crate::base::failure::Result;
use crate::model::Standing;

/// After passing over this many records that bar the caller, it is quicker to skip them by the index.
const BARRED_READ: usize = 64;
/// With more different lists of barred ids than this, it is not.
const BARRED_LISTS: usize = 512;

/// A rank and a key.
type Place = [i64; 2];

/// In two halves, because SQLite does not seek to a pair that ends in a row's key.
macro_rules! select_after {
    ($rest:literal) => {
        concat!(
            concat!("SELECT rank, key, ", $rest, " AND rank = ?2 AND key > ?3"),
            concat!(" UNION ALL SELECT rank, key, ", $rest, " AND rank > ?2 ORDER BY 1, 2")
        )
    };
}

/// For a ready record, each id between line ends, so that a search matches whole ids.
pub(super) fn barred_text(standing: &Standing) -> String {
    if standing.ready { standing.barred.iter().fold("\n".into(), |text, id| text + id + "\n") } else { String::new() }
}

/// One lane, as it looks to one caller.
struct Queue<'a> {
    view: &'a View<'a>,
    lane: Lane,
    /// The caller's id as `barred_text` has it.
    caller: Option<String>,
    held: Option<HeldPaths>,
    after: Place,
    limit: usize,
}

impl Queue<'_> {
    fn first(&mut self) -> Result<Vec<Place>> {
        if let Some(found) = self.read(None, BARRED_READ)? {
            return Ok(found);
        }
        let lists = self.lists_without_caller()?;
        let lists = lists.as_ref().map_or(vec![None], |lists| lists.iter().map(|list| Some(list.as_str())).collect());
        let found = lists.into_iter().map(|list| Ok(self.read(list, usize::MAX)?.unwrap_or_default()));
        Ok(found.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The first records, or the first with this list of barred ids. None if more than `patience` bar the caller.
    fn read(&mut self, list: Option<&str>, mut patience: usize) -> Result<Option<Vec<Place>>> {
        let mut statement = self.view.db.prepare_cached(match list {
            None => select_after!(
                "iif(?4 IS NULL, 0, instr(barred, ?4)), iif(?4 IS NULL, NULL, locks)
                 FROM items INDEXED BY items_by_rank WHERE lane = ?1"
            ),
            Some(_) => select_after!(
                "0, locks FROM items INDEXED BY items_by_barred WHERE lane = ?1 AND barred != '' AND barred = ?4"
            ),
        })?;
        let [rank, key] = self.after;
        let mut rows = statement.query(params![self.lane.key, rank, key, list.or(self.caller.as_deref())])?;
        let mut found = vec![];
        while found.len() < self.limit
            && let Some(row) = rows.next()?
        {
            let (rank, key, is_barred, locks): (_, _, bool, Option<Json<Vec<String>>>) = row.try_into()?;
            if is_barred {
                let Some(left) = patience.checked_sub(1) else { return Ok(None) };
                patience = left;
                continue;
            }
            if let Some(Json(locks)) = locks {
                let paths = self.held.take().map_or_else(|| self.view.held_paths(self.lane.project), Ok)?;
                if self.held.insert(paths).rival(&locks, key).is_some() {
                    continue;
                }
            }
            found.push([rank, key]);
        }
        Ok(Some(found))
    }

    /// The lane's different lists of barred ids that leave the caller out. None if there are too many.
    fn lists_without_caller(&self) -> Result<Option<Vec<String>>> {
        let sql = "SELECT barred FROM items INDEXED BY items_by_barred
                   WHERE lane = ? AND barred != '' AND barred > ? ORDER BY barred";
        let mut lists: Vec<String> = vec![];
        while let Some(list) =
            self.view.row(sql, params![self.lane.key, lists.last().map_or("", String::as_str)], |row| row.get(0))?
        {
            if lists.len() == BARRED_LISTS {
                return Ok(None);
            }
            lists.push(list);
        }
        lists.retain(|list| self.caller.as_ref().is_none_or(|caller| !list.contains(caller)));
        Ok(Some(lists))
    }
}

impl View<'_> {
    /// The keys of the first matching items in queue order, each with the cursor that follows it.
    pub fn in_queue_order(&self, filter: &Filter, cursor: Option<&str>, limit: usize) -> Result<Vec<(i64, String)>> {
        let after = cursor.map_or(Ok([-1; 2]), parse_cursor)?;
        let mut found = vec![];
        for lane in self.lanes(filter)? {
            let caller = filter.for_caller.as_ref().map(|id| format!("\n{id}\n"));
            found.extend(Queue { view: self, lane, caller, held: None, after, limit }.first()?);
        }
        found.sort_unstable();
        Ok(found.into_iter().take(limit).map(|[rank, key]| (key, format!("{rank}.{key}"))).collect())
    }
}
