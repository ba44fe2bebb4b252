//! Seats give a stdio process an identity that outlives it.
//!
//! A seat is a lock file, so the system tells the dead from the living, and taking one needs no
//! write to the store. A note beside it says who had it last.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::failure::{Failure, Result};
use crate::base::home::{Home, LockFile, remove_if_present, write_atomically};
use crate::base::{clock, digest, limits};
use crate::store::{Scope, Store};

const NOTES: &str = "locks/seats";

pub struct Seat {
    pub id: String,
    pub name: String,
    /// Other dead seats that might as well have been this process's.
    pub predecessors: Vec<String>,
    pub taken_at: u64,
    _lock: Option<LockFile>,
}

/// The process in a seat, as its client's hooks need to know it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SeatHolder {
    pub client: String,
    pub role: String,
    pub worktree: PathBuf,
    pub directory: PathBuf,
    pub conversation: Option<String>,
    /// The process that started it.
    pub parent: Option<u32>,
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
    key: String,
}

/// The seats of one client, in one role, in one worktree.
struct Row<'a> {
    home: &'a Home,
    key: String,
}

fn read_note(path: &Path) -> Option<SeatHolder> {
    Some(serde_json::from_slice(&fs::read(path).ok()?).unwrap_or_default())
}

fn seat_id(key: &str, number: u32) -> String {
    format!("seat:{key}-{number}")
}

impl Row<'_> {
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
            let (seat, note) = (Seat::numbered(&self.key, number, &holder.client), self.note_path(number));
            let id = holder.agent.as_ref().map_or(seat.id, |agent| format!("agent:{agent}"));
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

impl FoundSeat {
    /// Its identity, for reading only.
    pub fn seat(&self) -> Seat {
        Seat::numbered(&self.key, self.number, &self.holder.client)
    }
}

impl Seat {
    fn numbered(key: &str, number: u32, client: &str) -> Self {
        let name = format!("{}-{key:.3}{number}", client.chars().take(40).collect::<String>());
        Self { id: seat_id(key, number), name, predecessors: vec![], taken_at: clock::now(), _lock: None }
    }

    pub fn take(home: &Home, store: &Store, mut holder: SeatHolder) -> Result<Self> {
        let SeatHolder { client, role, worktree, agent, .. } = &holder;
        let named = agent.as_ref().map(|agent| format!("\0{agent}")).unwrap_or_default();
        let row = Row { home, key: digest::short(format!("{client}\0{role}\0{}{named}", worktree.display())) };
        let _turn = row.turn()?;
        let last_holders = row.last_holders();
        let mut dead = vec![];
        for (number, last) in (1..).zip(&last_holders) {
            let lock = row.lock(number)?;
            if lock.try_take()? {
                dead.push((number, lock, holder.conversation.is_some() && holder.conversation == last.conversation));
            }
        }
        if dead.iter().any(|(.., is_own)| *is_own) {
            dead.retain(|(.., is_own)| *is_own);
        }
        let mut dead = dead.into_iter();
        let (number, lock) = match dead.next() {
            Some((number, lock, _)) => (number, lock),
            None => {
                let number = last_holders.len() as u32 + 1;
                (number, row.lock(number)?.wait()?)
            }
        };
        // JSON holds only Unicode.
        for path in [&mut holder.worktree, &mut holder.directory] {
            *path = path.to_string_lossy().into_owned().into();
        }
        write_atomically(&row.note_path(number), &serde_json::to_vec(&holder).map_err(Failure::internal)?)?;
        let predecessors = dead.map(|(number, ..)| seat_id(&row.key, number)).collect();
        let mut seat = Self { predecessors, _lock: Some(lock), ..Self::numbered(&row.key, number, &holder.client) };
        if !seat.predecessors.is_empty() {
            // Their work must count as earlier, even if the clock has been set back since.
            let latest = store.peek(&Scope::Everything, |view| view.latest_open_change());
            seat.taken_at = seat.taken_at.max(latest.map_or(0, |at| at + 1));
        }
        Ok(seat)
    }

    /// Removes the dead seats that nobody has taken for a long time, unless `at_work` has their ids.
    pub fn remove_abandoned(home: &Home, at_work: impl FnOnce() -> Result<HashSet<String>>) -> Result {
        let old = home.older_than(limits::UNUSED_KEPT_FOR, NOTES, "");
        let keys: BTreeSet<_> =
            old.iter().filter_map(|path| Some(path.file_name()?.to_str()?.split_once('-')?.0)).collect();
        if keys.is_empty() {
            return Ok(());
        }
        let at_work = at_work()?;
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
                seen.push(FoundSeat { holder, number, is_live: row.lock(number)?.is_held()?, key: row.key });
            }
        }
        Ok(seen)
    }
}
