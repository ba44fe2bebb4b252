//! Seats give a conversation over stdio an identity that outlives its process.
//!
//! A seat is a lock file, so the system tells the dead from the living, and taking one needs no
//! write to the store. A note beside it says who had it last.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::conversation::Past;
use super::earlier_selves::departed;
use crate::base::failure::{Failure, Result};
use crate::base::home::{Home, LockFile, remove_if_present, write_atomically};
use crate::base::{clock, digest, limits};
use crate::store::{Scope, Store};

const NOTES: &str = "locks/seats";

#[derive(Clone)]
pub struct Seat {
    pub id: String,
    pub name: String,
    /// Other seats whose earlier work may be this conversation's.
    pub predecessors: Vec<String>,
    pub taken_at: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct SeatNumber {
    row: String,
    number: u32,
}

/// A seat is live while this lasts. The lock is shared, as a thread may call on several servers.
pub(super) struct Tenancy {
    pub seat: Arc<Seat>,
    at: SeatNumber,
    _lock: LockFile,
}

/// The process in a seat, as its client's hooks need to know it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SeatHolder {
    pub client: String,
    pub role: String,
    pub worktree: PathBuf,
    pub directory: PathBuf,
    /// The shared git directory, for a coding agent, which may work in any of the worktrees.
    pub repository: Option<PathBuf>,
    pub conversation: Option<String>,
    /// What that has become by being cleared.
    pub cleared_to: Option<String>,
    /// The client names the conversation in each call, so its process may hold other seats.
    pub is_thread: bool,
    /// The conversation is over, though its process may live and hold the lock.
    pub has_ended: bool,
    /// The process that started it.
    pub parent: Option<u32>,
    pub parents_birth: Option<String>,
    /// That process has started such a server before.
    pub is_reloaded: bool,
    pub pin: Option<String>,
    /// With a name or a token's hash it acts as that, and the seat only lets hooks find it.
    pub agent: Option<String>,
    pub token: Option<String>,
}

/// A seat as another process sees it.
#[derive(Clone)]
pub struct FoundSeat {
    pub holder: SeatHolder,
    pub number: u32,
    pub is_live: bool,
    row: String,
}

/// The seats of one client, in one role, in one worktree.
struct Row<'a> {
    home: &'a Home,
    key: String,
}

fn read_note(path: &Path) -> Option<SeatHolder> {
    Some(serde_json::from_slice(&fs::read(path).ok()?).unwrap_or_default())
}

impl SeatNumber {
    pub fn id(&self) -> String {
        format!("seat:{}-{}", self.row, self.number)
    }

    fn seat(&self, client: &str) -> Seat {
        let name = format!("{}-{:.3}{}", client.chars().take(40).collect::<String>(), self.row, self.number);
        Seat { id: self.id(), name, predecessors: vec![], taken_at: clock::now() }
    }
}

impl SeatHolder {
    pub fn has_conversation(&self, id: &str) -> bool {
        [&self.conversation, &self.cleared_to].iter().any(|own| own.as_deref() == Some(id))
    }

    pub fn has_parent_of(&self, other: &Self) -> bool {
        self.parent.is_some() && (self.parent, &self.parents_birth) == (other.parent, &other.parents_birth)
    }

    fn id_in(&self, seat: &SeatNumber) -> String {
        self.agent.as_ref().map_or_else(|| seat.id(), |agent| format!("agent:{agent}"))
    }

    fn row(&self) -> String {
        let named = self.agent.as_ref().map(|agent| format!("\0{agent}")).unwrap_or_default();
        digest::short(format!("{}\0{}\0{}{named}", self.client, self.role, self.worktree.display()))
    }
}

impl Row<'_> {
    fn at(&self, number: u32) -> SeatNumber {
        SeatNumber { row: self.key.clone(), number }
    }

    fn is_free(&self, number: u32) -> Result<bool> {
        Ok(self.lock(number)?.try_take()? || read_note(&self.note_path(number)).is_some_and(|last| last.has_ended))
    }

    fn write_note(&self, number: u32, mut holder: SeatHolder) -> Result {
        // JSON holds only Unicode.
        for path in [&mut holder.worktree, &mut holder.directory].into_iter().chain(&mut holder.repository) {
            *path = path.to_string_lossy().into_owned().into();
        }
        write_atomically(&self.note_path(number), &serde_json::to_vec(&holder).map_err(Failure::internal)?)
    }

    fn hold(&self, number: u32, seat: Seat) -> Result<Tenancy> {
        Ok(Tenancy { seat: Arc::new(seat), at: self.at(number), _lock: self.lock(number)?.wait_shared()? })
    }

    /// The seat that `holder` had before, unless another conversation is in it.
    fn take_again(&self, number: u32, holder: &SeatHolder, past: &Past) -> Result<Option<Tenancy>> {
        let _turn = self.turn()?;
        let Some(last) = read_note(&self.note_path(number)) else { return Ok(None) };
        if self.is_free(number)? {
            self.write_note(number, holder.clone())?;
        } else if !(holder.is_thread && holder.conversation.as_deref().is_some_and(|id| last.has_conversation(id))) {
            return Ok(None);
        }
        let (predecessors, taken_at) = (past.predecessors.clone(), past.since);
        self.hold(number, Seat { predecessors, taken_at, ..self.at(number).seat(&holder.client) }).map(Some)
    }

    /// The first dead seat, or else a new one.
    fn take_free(&self, holder: &SeatHolder) -> Result<Tenancy> {
        let _turn = self.turn()?;
        let (last_holders, mut dead) = (self.last_holders(), vec![]);
        for (number, last) in (1..).zip(&last_holders) {
            if self.is_free(number)? {
                dead.push((number, holder.conversation.as_deref().is_some_and(|id| last.has_conversation(id))));
            }
        }
        if dead.iter().any(|(_, is_own)| *is_own) {
            dead.retain(|(_, is_own)| *is_own);
        }
        let mut dead = dead.into_iter().map(|(number, _)| number);
        let number = dead.next().unwrap_or(last_holders.len() as u32 + 1);
        let is_reloaded = last_holders.iter().any(|last| last.has_parent_of(holder));
        self.write_note(number, SeatHolder { is_reloaded, ..holder.clone() })?;
        let predecessors = dead.map(|number| self.at(number).id()).collect();
        self.hold(number, Seat { predecessors, ..self.at(number).seat(&holder.client) })
    }

    fn lock(&self, number: u32) -> Result<LockFile> {
        self.home.lock_file(format!("seats/{}-{number}", self.key))
    }

    /// Held while any seat of the row is tried, or a dead one could seem taken.
    fn turn(&self) -> Result<LockFile> {
        self.lock(0)?.wait()
    }

    fn note_path(&self, number: u32) -> PathBuf {
        self.home.join(NOTES).join(format!("{}-{number}.json", self.key))
    }

    fn last_holders(&self) -> Vec<SeatHolder> {
        (1..).map_while(|number| read_note(&self.note_path(number))).collect()
    }

    /// Seats are numbered without gaps, so they go from the last one down.
    fn remove_abandoned(&self, at_work: &HashSet<String>) -> Result {
        let turn = self.turn()?;
        for (index, holder) in self.last_holders().iter().enumerate().rev() {
            let number = index as u32 + 1;
            let (id, note) = (holder.id_in(&self.at(number)), self.note_path(number));
            let taken_at = fs::metadata(&note).and_then(|note| note.modified()).map_or(0, clock::millis);
            let is_recent = clock::now().abs_diff(taken_at) <= limits::UNUSED_KEPT_FOR;
            if is_recent || at_work.contains(&id) || !self.lock(number)?.remove_if_free()? {
                return Ok(());
            }
            remove_if_present(&note)?;
        }
        turn.remove_if_free().map(drop)
    }
}

impl Tenancy {
    /// `spare` is a seat that the process holds for no conversation. `origin` is the conversation that this one is a
    /// fork of.
    pub fn take(
        home: &Home,
        store: &Store,
        holder: SeatHolder,
        spare: Option<Self>,
        origin: Option<&str>,
    ) -> Result<Self> {
        // Or a thread's first calls on two servers could get two seats.
        let _turn = holder.is_thread.then(|| home.lock_file("conversations")?.wait()).transpose()?;
        let row = Row { home, key: holder.row() };
        let conversation = holder.conversation.as_deref().filter(|_| holder.agent.is_none() && holder.token.is_none());
        let past = Past::of(home, conversation, &holder).unwrap_or_default();
        let spare = spare.filter(|spare| spare.at.row == row.key && past.seat.is_none());
        let again = match past.seat.as_ref().filter(|own| holder.is_thread || own.row == row.key) {
            Some(own) => Row { home, key: own.row.clone() }.take_again(own.number, &holder, &past)?,
            None => None,
        };
        let tenancy = match again {
            Some(again) => again,
            None => {
                let taken = match spare {
                    Some(spare) => row.write_note(spare.at.number, holder.clone()).map(|()| spare)?,
                    None => row.take_free(&holder)?,
                };
                let origins = Past::of(home, origin, &holder).unwrap_or_default().ids();
                taken.succeeding(store, past.ids().chain(origins).chain(departed(home, store, &holder)?))
            }
        };
        if let Some(conversation) = conversation {
            let Seat { predecessors, taken_at: since, .. } = Seat::clone(&tenancy.seat);
            Past { seat: Some(tenancy.at.clone()), predecessors, since }.keep(home, conversation, &holder)?;
        }
        Ok(tenancy)
    }

    /// False once the conversation has ended, or another has the seat.
    pub fn is_still_of(&self, home: &Home, conversation: &str) -> bool {
        let note = read_note(&Row { home, key: self.at.row.clone() }.note_path(self.at.number));
        note.is_some_and(|holder| holder.has_conversation(conversation) && !holder.has_ended)
    }

    fn succeeding(self, store: &Store, earlier: impl Iterator<Item = String>) -> Self {
        let mut seat = self.seat.answering_for(earlier);
        if !seat.predecessors.is_empty() {
            // Their work must count as earlier, even if the clock has been set back since.
            let latest = store.peek(&Scope::Everything, |view| view.latest_open_change());
            seat.taken_at = seat.taken_at.max(latest.map_or(0, |at| at + 1));
        }
        Self { seat: Arc::new(seat), ..self }
    }
}

impl FoundSeat {
    fn at(&self) -> SeatNumber {
        SeatNumber { row: self.row.clone(), number: self.number }
    }

    /// Its identity, for reading only.
    pub fn seat(&self) -> Seat {
        self.at().seat(&self.holder.client)
    }

    /// What its holder acts as, unless that has a token.
    pub fn id(&self) -> String {
        self.holder.id_in(&self.at())
    }

    /// Whether a conversation has this seat, or would get it back.
    pub fn is_of(&self, home: &Home, conversation: &str) -> bool {
        let had = || Past::of(home, Some(conversation), &self.holder).and_then(|past| past.seat);
        self.holder.has_conversation(conversation) || (!self.is_live && had() == Some(self.at()))
    }

    /// Notes that one of `seats` was cleared and goes on as `conversation`. If it is not known which, that gets a
    /// seat of its own, and counts as an author of what any of them wrote.
    pub fn note_clearing(home: &Home, seats: &[Self], conversation: &str) -> Result {
        let seats: Vec<_> = seats.iter().filter(|seat| seat.is_live && seat.holder.conversation.is_some()).collect();
        let past = |seat: &Self| Past::of(home, seat.holder.conversation.as_deref(), &seat.holder).unwrap_or_default();
        let inherited = match seats[..] {
            [] => return Ok(()),
            [seat] => {
                let holder = SeatHolder { cleared_to: Some(conversation.into()), ..seat.holder.clone() };
                Row { home, key: seat.row.clone() }.write_note(seat.number, holder)?;
                Past { seat: Some(seat.at()), ..past(seat) }
            }
            _ => {
                let ids: BTreeSet<_> = seats.iter().flat_map(|seat| past(seat).ids().chain([seat.id()])).collect();
                Past { predecessors: ids.into_iter().collect(), ..Past::default() }
            }
        };
        inherited.keep(home, conversation, &seats[0].holder)
    }
}

impl Seat {
    /// It needs no file. The policy reads in its id whom it works for.
    pub(super) fn subagent(&self, thread: &str) -> Self {
        let own = digest::short(thread);
        let under = |id: &String| format!("{id}/{own}");
        let predecessors = self.predecessors.iter().map(under).collect();
        Self { id: under(&self.id), name: format!("{}-{own:.6}", self.name), predecessors, taken_at: self.taken_at }
    }

    /// The same seat, as an author of all that `others` have written until now.
    pub fn answering_for(&self, others: impl IntoIterator<Item = String>) -> Self {
        let mut seat = self.clone();
        for other in others.into_iter().filter(|other| *other != self.id) {
            seat.taken_at = seat.taken_at.max(clock::now() + 1);
            if !seat.predecessors.contains(&other) {
                seat.predecessors.push(other);
            }
        }
        seat
    }

    /// Frees a thread's seat, as the end of its process would.
    pub fn leave(home: &Home, thread: &str) -> Result {
        let past = Past::of(home, Some(thread), &SeatHolder { is_thread: true, ..SeatHolder::default() });
        let Some(SeatNumber { row: key, number }) = past.and_then(|past| past.seat) else { return Ok(()) };
        let row = Row { home, key };
        let _turn = row.turn()?;
        let is_last =
            |holder: &SeatHolder| holder.cleared_to.as_deref().or(holder.conversation.as_deref()) == Some(thread);
        let holder = read_note(&row.note_path(number)).filter(is_last);
        holder.map_or(Ok(()), |holder| row.write_note(number, SeatHolder { has_ended: true, ..holder }))
    }

    /// The seats that a conversation may have acted as, in `holder`'s role.
    pub fn ids_of(home: &Home, conversation: &str, holder: &SeatHolder) -> Vec<String> {
        Past::of(home, Some(conversation), holder).unwrap_or_default().ids().collect()
    }

    /// Removes the dead seats and the conversations that have been unused for a long time, unless `at_work` has
    /// their ids.
    pub fn remove_abandoned(home: &Home, at_work: impl FnOnce() -> Result<HashSet<String>>) -> Result {
        let (old, conversations) = (home.older_than(limits::UNUSED_KEPT_FOR, NOTES, ""), Past::old(home));
        let keys: BTreeSet<_> =
            old.iter().filter_map(|path| Some(path.file_name()?.to_str()?.split_once('-')?.0)).collect();
        if keys.is_empty() && conversations.is_empty() {
            return Ok(());
        }
        let mut at_work = at_work()?;
        let parents: Vec<_> = at_work.iter().filter_map(|id| Some(id.split_once('/')?.0.to_owned())).collect();
        at_work.extend(parents);
        conversations.iter().try_for_each(|note| Past::forget_unless_at_work(note, &at_work))?;
        keys.into_iter().try_for_each(|key| Row { home, key: key.into() }.remove_abandoned(&at_work))
    }

    /// The seats, live or dead, whose last tenant is of interest.
    pub fn sight(home: &Home, is_of_interest: impl Fn(&SeatHolder) -> bool) -> Result<Vec<FoundSeat>> {
        let mut seen = vec![];
        for note in fs::read_dir(home.join(NOTES)).into_iter().flatten().flatten() {
            let name = note.file_name().to_string_lossy().into_owned();
            let Some((key, number)) = name.strip_suffix(".json").and_then(|name| name.split_once('-')) else {
                continue;
            };
            if let (Ok(number), Some(holder)) = (number.parse(), read_note(&note.path()).filter(&is_of_interest)) {
                let row = Row { home, key: key.into() };
                let _turn = row.turn()?;
                seen.push(FoundSeat { holder, number, is_live: !row.is_free(number)?, row: row.key });
            }
        }
        Ok(seen)
    }
}
