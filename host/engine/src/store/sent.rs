//! What each reviewer has been sent of each revision.
//!
//! The usual diff is short, and always comes whole with its claim. The record says who has claimed, so such a diff
//! needs no row here and no write.

use rusqlite::params;

use super::columns::{Json, to_json};
use super::{Stored, Tx, View};
use crate::base::failure::Result;
use crate::base::limits;
use crate::model::reading::WIDEST_BYTE;
use crate::model::{Actor, Involvement, Patch, Revision, Spans};

/// The name of the text that is a revision's own diff.
pub const OWN_DIFF: &str = "";

/// A larger diff is not opened to measure it, since that happens under the write lock.
const MEASURED_BYTES: u32 = 128 << 10;

impl View<'_> {
    /// Whether every claim is sent all of this patch's source.
    pub fn comes_with_claim(&self, stored: &Stored, patch: &Patch) -> Result<bool> {
        let source = patch.source();
        if source.bytes() * WIDEST_BYTE <= limits::WHOLE_DIFF_BYTES {
            return Ok(true);
        }
        if source.bytes() > limits::WHOLE_DIFF_BYTES || patch.size > MEASURED_BYTES {
            return Ok(false);
        }
        Ok(self.blob(stored, &patch.hash)?.is_some_and(|diff| source.json_bytes(&diff) <= limits::WHOLE_DIFF_BYTES))
    }

    /// Whether what `actor` was sent of this review went to the process that it is now. A seat is used again by
    /// the next conversation, which has read nothing.
    pub fn was_sent_here(&self, stored: &Stored, actor: &Actor) -> Result<bool> {
        let is_earlier = |claim: &Involvement| claim.party.id == actor.party.id && claim.at < actor.since;
        Ok(!stored.review().reviewers.iter().any(is_earlier)
            || !self.noted_as_sent(stored.key, &actor.party.id, 0, &actor.since.to_string())?.is_empty())
    }

    /// What has been noted for one of a revision's texts.
    pub fn noted_as_sent(&self, item: i64, who: &str, revision: u32, text: &str) -> Result<Spans> {
        let sql = "SELECT spans FROM sent WHERE item = ? AND who = ? AND revision = ? AND text = ?";
        let spans = self.row(sql, params![item, who, revision, text], |row| Ok(row.get::<_, Json<_>>(0)?.0))?;
        Ok(spans.unwrap_or_default())
    }

    /// The parts of a revision's diff that `who` has been sent, or was given a summary of.
    pub fn sent(&self, stored: &Stored, revision: &Revision, who: &str) -> Result<Spans> {
        let mut claims = stored.review().reviewers.iter();
        let has_claimed = claims.any(|claim| claim.party.id == who && claim.revision == revision.number);
        match &revision.patch {
            Some(patch) if has_claimed && self.comes_with_claim(stored, patch)? => Ok(patch.whole()),
            _ => self.noted_as_sent(stored.key, who, revision.number, OWN_DIFF),
        }
    }

    /// What `who` has yet to be sent of the current revision. What the holder was sent counts too if a new
    /// connection would have given it another id, since that cannot be told from a stranger.
    pub fn unread(&self, stored: &Stored, who: &str) -> Result<Spans> {
        let mut unread = stored.item.patch().map(Patch::source).unwrap_or_default();
        let holder = stored.item.holder().filter(|holder| holder.id != who && !holder.outlasts_its_connection());
        for reader in holder.map(|holder| holder.id.as_str()).into_iter().chain([who]) {
            unread = unread.without(&self.sent(stored, &stored.review().revision, reader)?);
        }
        Ok(unread)
    }
}

impl Tx<'_> {
    /// Adds to what has been noted, and returns the sum.
    pub fn note_sent(&self, item: i64, who: &str, revision: u32, text: &str, spans: &Spans) -> Result<Spans> {
        let all = self.view(&super::Scope::Everything).noted_as_sent(item, who, revision, text)?.with(spans);
        let sql = "INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?)";
        self.run(sql, params![item, who, revision, text, to_json(&all)])?;
        Ok(all)
    }

    /// Forgets what went to earlier processes in `actor`'s seat, and notes that the rest goes to this one.
    pub fn restart_sent(&self, item: i64, actor: &Actor) -> Result {
        self.run("DELETE FROM sent WHERE item = ? AND who = ?", params![item, actor.party.id])?;
        self.note_sent(item, &actor.party.id, 0, &actor.since.to_string(), &(0..1).into()).map(drop)
    }

    /// A closed review takes no verdict, so its rows can go.
    pub(super) fn update_sent(&self, new: &Stored) -> Result {
        if new.item.standing.closed && new.item.patch().is_some() {
            self.run("DELETE FROM sent WHERE item = ?", [new.key])?;
        }
        Ok(())
    }
}
