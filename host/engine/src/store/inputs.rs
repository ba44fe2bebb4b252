//! What each decision saw, kept so that it can be replayed, without keeping anything twice.
//!
//! A record's inputs form a chain that is read from its newest decision back. Each link is the
//! difference from what its decision left: the record, and the list of related records that it saw.
//! Only the latest of those is stored whole. What another record showed is stored once, under its
//! digest, where a purge can find it.

use std::collections::hash_map::Entry as Slot;
use std::collections::{HashMap, HashSet};

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::columns::{Packed, pack};
use super::{Stored, Tx, View};
use crate::base::failure::Result;
use crate::base::{delta, digest};
use crate::model::{Actor, Attribute, Command, Context, Item, Snapshot, Summary};

/// The first byte of a link. A whole input starts with a time, which is never 0.
const LINK: u8 = 0;

/// Everything that a decision saw, which is enough to replay it.
#[derive(Serialize, Deserialize)]
pub struct Input {
    pub context: Context,
    pub snapshot: Snapshot,
    pub command: Command,
}

/// A summary, with a digest in place of what it shows.
#[derive(Serialize, Deserialize)]
struct Seen<'a> {
    id: &'a str,
    kind: &'a str,
    status: &'a str,
    created_at: u64,
    closed: bool,
    fulfilled: bool,
    holder: Option<&'a str>,
    shown: Option<i64>,
}

impl<'a> Seen<'a> {
    fn of(project: i64, summary: &'a Summary) -> Self {
        let Summary { id, kind, status, created_at, closed, fulfilled, holder, shown } = summary;
        let shown = (!shown.is_empty()).then(|| digest::number(pack(&(project, id, shown))));
        let (created_at, closed, fulfilled, holder) = (*created_at, *closed, *fulfilled, holder.as_deref());
        Self { id, kind, status, created_at, closed, fulfilled, holder, shown }
    }
}

/// An input without its settings, which a replay replaces, and without its related records.
type Rest<'a> =
    (u64, Actor, Vec<String>, Option<String>, Vec<Attribute>, Option<Item>, Command, Vec<Seen<'a>>, &'a [u8]);

/// A record and the related records that it last saw, both packed.
struct Left {
    item: Vec<u8>,
    related: Vec<u8>,
}

impl Left {
    fn base(&self) -> (Vec<u8>, [u8; 4]) {
        let base = [&self.item[..], &self.related].concat();
        let check = *digest::bytes(&base).first_chunk().expect("32 bytes");
        (base, check)
    }
}

fn unpack_seen(related: &[u8]) -> Vec<Seen<'_>> {
    postcard::from_bytes(related).unwrap_or_default()
}

/// Reads inputs. It must be given each record's in turn, newest first.
pub struct Inputs<'v> {
    pub(super) view: &'v View<'v>,
    left: HashMap<i64, Left>,
}

impl<'v> Inputs<'v> {
    pub(super) fn new(view: &'v View<'v>) -> Self {
        Self { view, left: HashMap::new() }
    }

    /// The input, and how many rows its decision wrote before this one. None if a purge or damage
    /// has taken part of it.
    pub(super) fn read(&mut self, item: i64, stored: &[u8]) -> Result<Option<(Input, usize)>> {
        let Some(link) = stored.strip_prefix(&[LINK]) else {
            self.left.remove(&item);
            return Ok(postcard::from_bytes(stored).ok().map(|input| (input, 0)));
        };
        let left = match self.left.entry(item) {
            Slot::Occupied(left) => left.into_mut(),
            Slot::Vacant(slot) => slot.insert(self.view.left_by_latest(item)?),
        };
        let (base, check) = left.base();
        let link = postcard::from_bytes::<([u8; 4], usize, Vec<delta::Piece>)>(link).ok();
        let rest = link.filter(|link| link.0 == check).and_then(|link| Some((link.1, delta::apply(&base, &link.2)?)));
        let Some((rows_before, rest)) = rest else { return Ok(None) };
        let Ok((now, actor, new_ids, project, attributes, subject, command, contenders, related_before)) =
            postcard::from_bytes::<Rest>(&rest)
        else {
            return Ok(None);
        };
        let related = self.view.summaries(unpack_seen(&left.related))?;
        match &subject {
            Some(subject) => *left = Left { item: pack(subject), related: related_before.to_vec() },
            None => drop(self.left.remove(&item)),
        }
        let context = Context { now, actor, new_ids, project, settings: vec![], attributes };
        Ok(related.zip(self.view.summaries(contenders)?).map(|(related, contenders)| {
            (Input { context, snapshot: Snapshot { subject, related, contenders }, command }, rows_before)
        }))
    }
}

impl View<'_> {
    fn last_related(&self, item: i64) -> Result<Vec<u8>> {
        Ok(self.row("SELECT body FROM last_related WHERE item = ?", [item], |row| row.get(0))?.unwrap_or_default())
    }

    fn left_by_latest(&self, item: i64) -> Result<Left> {
        let body = self.row("SELECT body FROM items WHERE key = ?", [item], |row| row.get(0))?;
        Ok(Left { item: body.unwrap_or_default(), related: self.last_related(item)? })
    }

    fn summaries(&self, seen: Vec<Seen>) -> Result<Option<Vec<Summary>>> {
        let summary = |Seen { id, kind, status, created_at, closed, fulfilled, holder, shown }| {
            let kept =
                |digest| self.row("SELECT body FROM shown WHERE digest = ?", [digest], |row| Ok(row.get(0).ok()));
            let shown = shown.map_or(Ok(Some(Some(Packed(vec![])))), kept)?.flatten();
            let (id, kind, status, holder) = (id.into(), kind.into(), status.into(), holder.map(String::from));
            Ok(shown.map(|Packed(shown)| Summary { id, kind, status, created_at, closed, fulfilled, holder, shown }))
        };
        seen.into_iter().map(summary).collect()
    }

    /// What a record's latest `limit` decisions saw, newest first.
    fn inputs_of(&self, stored: &Stored, limit: usize) -> Result<impl Iterator<Item = Result<Input>>> {
        let sql = "SELECT input FROM journal WHERE item = ? AND input IS NOT NULL ORDER BY key DESC";
        let (rows, mut inputs) = (self.first_rows(limit, sql, [stored.key], |row| row.get(0))?, Inputs::new(self));
        let key = stored.key;
        let read = rows.into_iter().filter_map(move |row: Vec<u8>| inputs.read(key, &row).transpose());
        Ok(read.map(|read| read.map(|(input, _)| input)))
    }

    /// Whether any of a record's decisions found it so.
    pub fn ever_was(&self, stored: &Stored, test: impl Fn(&Item) -> bool) -> Result<bool> {
        for input in self.inputs_of(stored, usize::MAX)? {
            if input?.snapshot.subject.is_some_and(|item| item.id == stored.item.id && test(&item)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The id of the actor who closed a record, and the record as it was just before.
    pub fn closing(&self, stored: &Stored) -> Result<Option<(String, Item)>> {
        let closing = |Input { context, snapshot, .. }| {
            Some((context.actor.party.id, snapshot.subject.filter(|before| !before.standing.closed)?))
        };
        self.inputs_of(stored, 8)?.find_map(|input| input.map(closing).transpose()).transpose()
    }
}

impl Tx<'_> {
    /// What a journal row of `stored` keeps of the input whose decision has just written it.
    pub fn keep_input(&self, stored: &Stored, input: &Input, rows_before: usize) -> Result<Vec<u8>> {
        let Input { context, snapshot: Snapshot { subject, related, contenders }, command } = input;
        let before = match subject {
            // The subject was not written, so there is no chain that this could join.
            Some(subject) if subject.id != stored.item.id => return Ok(pack(input)),
            Some(_) => self.view(&super::Scope::Everything).last_related(stored.key)?,
            None => vec![],
        };
        let kept: HashSet<_> = unpack_seen(&before).iter().filter_map(|seen| seen.shown).collect();
        let keep = |summaries| self.keep_shown(stored.project, summaries, &kept);
        let (related, contenders) = (keep(related)?, keep(contenders)?);
        let left = Left { item: pack(&stored.item), related: if related.is_empty() { vec![] } else { pack(&related) } };
        if left.related != before {
            self.run("INSERT OR REPLACE INTO last_related VALUES (?, ?)", params![stored.key, left.related])?;
        }
        let Context { now, actor, new_ids, project, attributes, settings: _ } = context;
        let rest = pack(&(now, actor, new_ids, project, attributes, subject, command, contenders, before));
        let (base, check) = left.base();
        Ok(pack(&(LINK, check, rows_before, delta::between(&base, &rest))))
    }

    /// Stores what each of them shows, unless its digest is among `kept`.
    fn keep_shown<'s>(&self, project: i64, summaries: &'s [Summary], kept: &HashSet<i64>) -> Result<Vec<Seen<'s>>> {
        let keep = |summary| {
            let seen = Seen::of(project, summary);
            if let Some(digest) = seen.shown.filter(|digest| !kept.contains(digest)) {
                let sql = "INSERT OR IGNORE INTO shown SELECT ?, key, ? FROM items WHERE id = ? AND project = ?";
                self.run(sql, params![digest, pack(&summary.shown), summary.id, project])?;
            }
            Ok(seen)
        };
        summaries.iter().map(keep).collect()
    }

    /// Erases all that decisions saw of a record, which has just been blanked.
    pub(super) fn forget_inputs(&self, stored: &Stored) -> Result {
        for sql in [
            "UPDATE journal SET input = NULL WHERE item = ?",
            "DELETE FROM last_related WHERE item = ?",
            "DELETE FROM shown WHERE item = ?",
        ] {
            self.run(sql, [stored.key])?;
        }
        // Later decisions count on this being there, if the purge left it as it was.
        self.keep_shown(stored.project, &[stored.item.summary()], &HashSet::new())?;
        let sql = "UPDATE journal SET input = NULL WHERE project = ? AND substr(input, 1, 1) != ? AND instr(input, ?)";
        self.run(sql, params![stored.project, [LINK], pack(&stored.item.id)]).map(drop)
    }
}
