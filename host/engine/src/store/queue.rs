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

impl Filter {
    /// `list` is a record's `barred_text`.
    fn is_barred_by(&self, list: &str) -> bool {
        let entries = || list.split_terminator('\n').skip(1);
        let mut only_for = entries().filter_map(|entry| entry.strip_prefix("only:")).peekable();
        let is_for_others =
            |own: &[String; 3]| only_for.peek().is_some() && !only_for.any(|who| own.iter().any(|it| it == who));
        self.for_caller.as_ref().is_some_and(|id| entries().any(|entry| entry == id))
            || self.addresses.as_ref().is_some_and(is_for_others)
    }

    pub fn bars(&self, standing: &Standing) -> bool {
        self.is_barred_by(&barred_text(standing))
    }
}

/// One lane, as it looks to one caller.
struct Queue<'a> {
    view: &'a View<'a>,
    lane: Lane,
    filter: &'a Filter,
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
                "iif(?4 IS NULL, '', barred), iif(?4 IS NULL, NULL, locks)
                 FROM items INDEXED BY items_by_rank WHERE lane = ?1"
            ),
            Some(_) => select_after!(
                "'', locks FROM items INDEXED BY items_by_barred WHERE lane = ?1 AND barred != '' AND barred = ?4"
            ),
        })?;
        let [rank, key] = self.after;
        let mut rows =
            statement.query(params![self.lane.key, rank, key, list.or(self.filter.for_caller.as_deref())])?;
        let mut found = vec![];
        while found.len() < self.limit
            && let Some(row) = rows.next()?
        {
            let (rank, key, barred, locks): (_, _, String, Option<Json<Vec<String>>>) = row.try_into()?;
            if self.filter.is_barred_by(&barred) {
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
        lists.retain(|list| !self.filter.is_barred_by(list));
        Ok(Some(lists))
    }
}

impl View<'_> {
    /// The keys of the first matching items in queue order, each with the cursor that follows it.
    pub fn in_queue_order(&self, filter: &Filter, cursor: Option<&str>, limit: usize) -> Result<Vec<(i64, String)>> {
        let after = cursor.map_or(Ok([-1; 2]), parse_cursor)?;
        let mut found = vec![];
        for lane in self.lanes(filter)? {
            found.extend(Queue { view: self, lane, filter, held: None, after, limit }.first()?);
        }
        found.sort_unstable();
        Ok(found.into_iter().take(limit).map(|[rank, key]| (key, format!("{rank}.{key}"))).collect())
    }
}
