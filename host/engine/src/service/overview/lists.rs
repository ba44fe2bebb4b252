//! Many records at once: what awaits the human, lists by status, the task board and the ledger.

use std::collections::{BTreeMap, BTreeSet};

use super::{LoadedDiff, ROWS};
use crate::base::failure::Result;
use crate::model::{Kind, THE_HUMAN};
use crate::sandbox::Meaning;
use crate::service::call::Call;
use crate::service::ledger::{self, FindRecords};
use crate::store::{Filter, Order, Stored, View};

const QUEUE_SHOWN: usize = 10;
const COLUMN_SHOWN: usize = 15;
/// A larger diff is read on its own page before it is decided.
const DIFF_IN_PLACE_BYTES: u32 = 8000;

/// A record that the human can act on where it is listed.
pub struct Card {
    pub stored: Stored,
    /// None if it is too large to be decided there. Empty if the record has no diff.
    pub diff: Option<LoadedDiff>,
}

pub struct NeedsYou {
    pub awaiting: Vec<Card>,
    /// The first reviews that any reviewer may take, less those in `awaiting`.
    pub queue: Vec<Card>,
    /// The whole queue, counted by status. None if all of it is shown.
    pub whole_queue: Option<BTreeMap<String, u64>>,
    /// There is no review or task at all.
    pub is_unused: bool,
}

fn card(view: &View, stored: Stored) -> Result<Card> {
    let diff = match stored.item.patch() {
        None => Some(LoadedDiff::default()),
        Some(patch) if patch.size > DIFF_IN_PLACE_BYTES => None,
        // A purged diff is no reason to refuse the whole list.
        Some(patch) => {
            Some(LoadedDiff { text: view.blob(&stored, &patch.hash)?.unwrap_or_default(), files: patch.files.clone() })
        }
    };
    Ok(Card { stored, diff })
}

pub async fn needs_you(call: &Call) -> Result<NeedsYou> {
    call.read(|view| {
        let (mut awaiting, ready) = (view.inbox(THE_HUMAN, false, ROWS)?, Filter::ready(Kind::Review));
        // Finished work that only waits to land is the least urgent.
        awaiting.sort_by_key(|stored| (stored.item.standing.closed, stored.key));
        let mut queue = view.list(&ready, Order::Queue, None, QUEUE_SHOWN)?;
        queue.items.retain(|queued| !awaiting.iter().any(|listed| listed.key == queued.key));
        let cards = |records: Vec<Stored>| records.into_iter().map(|stored| card(view, stored)).collect::<Result<_>>();
        Ok(NeedsYou {
            awaiting: cards(awaiting)?,
            queue: cards(queue.items)?,
            whole_queue: queue.next_cursor.map(|_| view.count_by_status(&ready)).transpose()?,
            is_unused: view.count(&Filter::all(Kind::Review))? + view.count(&Filter::all(Kind::Task))? == 0,
        })
    })
    .await
}

pub struct List {
    /// All records of the kind, counted by status.
    pub counts: BTreeMap<String, u64>,
    pub records: Vec<Stored>,
    pub next_cursor: Option<String>,
}

/// One page of records, most recently changed first.
pub async fn list(call: &Call, kind: Kind, status: Option<&str>, cursor: Option<&str>) -> Result<List> {
    let (filter, cursor) = (Filter { status: status.map(String::from), ..Filter::all(kind) }, cursor.map(String::from));
    call.read(move |view| {
        let page = view.list(&filter, Order::Recent, cursor.as_deref(), ROWS)?;
        Ok(List {
            counts: view.count_by_status(&Filter::all(kind))?,
            records: page.items,
            next_cursor: page.next_cursor,
        })
    })
    .await
}

/// What the tasks in a column of the board have in common.
pub enum Group {
    Blocked,
    Ready,
    Held,
    Asking,
    /// A status that the policy gives none of the other meanings.
    Status(String),
    Finished,
}

pub struct Column {
    pub group: Group,
    /// Of all its tasks, of which `tasks` are the first.
    pub count: u64,
    pub tasks: Vec<Stored>,
}

pub struct Board {
    /// All tasks, counted by status.
    pub counts: BTreeMap<String, u64>,
    pub columns: Vec<Column>,
}

fn column(view: &View, group: Group, filters: impl IntoIterator<Item = Filter>, order: Order) -> Result<Column> {
    let (mut count, mut tasks) = (0, vec![]);
    for filter in filters {
        count += view.count(&filter)?;
        tasks.extend(view.list(&filter, order, None, COLUMN_SHOWN)?.items);
    }
    tasks.truncate(COLUMN_SHOWN);
    Ok(Column { group, count, tasks })
}

pub async fn board(call: &Call) -> Result<Board> {
    // A task that is ready has a column whatever its status.
    let not_ready = Filter { ready: Some(false), ..Filter::open(Kind::Task) };
    let mut others: Vec<_> = call.peek(|view| view.count_by_status(&not_ready))?.into_keys().collect();
    let queued = call.which_mean(Meaning::Queued, others.clone()).await?;
    let held = call.which_mean(Meaning::Held, others.clone()).await?;
    let asking = call.which_mean(Meaning::Asking, others.clone()).await?;
    others.retain(|status| ![&queued, &held, &asking].iter().any(|known| known.contains(status)));
    call.read(move |view| {
        let with_status = |status: &String| Filter { status: Some(status.clone()), ..not_ready.clone() };
        let mut columns = vec![
            column(view, Group::Blocked, queued.iter().map(with_status), Order::Queue)?,
            column(view, Group::Ready, [Filter::ready(Kind::Task)], Order::Queue)?,
            column(view, Group::Held, held.iter().map(with_status), Order::Recent)?,
            column(view, Group::Asking, asking.iter().map(with_status), Order::Recent)?,
        ];
        for status in &others {
            columns.push(column(view, Group::Status(status.clone()), [with_status(status)], Order::Recent)?);
        }
        columns.push(column(
            view,
            Group::Finished,
            [Filter { closed: Some(true), ..Filter::all(Kind::Task) }],
            Order::Recent,
        )?);
        Ok(Board { counts: view.count_by_status(&Filter::all(Kind::Task))?, columns })
    })
    .await
}

pub struct LedgerSearch {
    /// Every type of record that the ledger has.
    pub types: BTreeSet<String>,
    pub records: Vec<Stored>,
    pub next_cursor: Option<String>,
}

/// Searches the ledger of the call's project.
pub async fn search_ledger(call: &Call, wanted: FindRecords) -> Result<LedgerSearch> {
    let project = call.project().key;
    call.read(move |view| {
        let types = view.lanes(&Filter::all(Kind::Entry))?.into_iter().map(|lane| lane.category).collect();
        let (records, next_cursor) = ledger::search(view, project, wanted)?;
        Ok(LedgerSearch { types, records, next_cursor })
    })
    .await
}
