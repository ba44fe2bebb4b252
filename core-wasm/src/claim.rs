//! Claims, leases and fencing, for every kind of record that can be claimed.

use crate::change::{Change, Record};
use crate::refusal::{Ruling, refuse};
use crate::types::{Claim, Fence, Involvement, Party, Refusal};

impl Party {
    /// Nothing but the caller's own word stands behind this identity.
    pub fn is_name_only(&self) -> bool {
        self.known_by == "name"
    }

    pub fn has_name_of(&self, other: &Party) -> bool {
        !self.name.is_empty() && self.name.eq_ignore_ascii_case(&other.name)
    }

    /// By connection, or by name where one of the two has nothing else.
    pub fn is(&self, other: &Party) -> bool {
        if self.is_name_only() || other.is_name_only() { self.has_name_of(other) } else { self.id == other.id }
    }
}

/// Who has claimed a record before, as far as fencing cares.
pub struct History {
    /// The caller has.
    pub includes_caller: bool,
    /// Exactly one party has.
    pub single: bool,
}

impl History {
    pub fn of(claimants: &[Involvement], caller: &Party) -> Self {
        Self {
            includes_caller: claimants.iter().any(|claimant| claimant.party.id == caller.id),
            single: claimants.len() == 1,
        }
    }
}

/// Adds `party` to a list of those involved, or moves it on to `revision`.
pub fn involve(involved: &mut Vec<Involvement>, party: &Party, revision: u32, now: u64) {
    match involved.iter_mut().find(|known| known.party == *party) {
        Some(known) => known.revision = revision,
        None => involved.push(Involvement { party: party.clone(), revision, at: now }),
    }
}

/// Notes a claim, and forgets the earliest claimants once their names take too much room. A claim is
/// never refused for the size of its record, so claims must not be able to fill one.
pub fn note_claimant(claimants: &mut Vec<Involvement>, party: &Party, revision: u32, now: u64) {
    const NAME_BYTES_KEPT: usize = 2 << 20;
    let mut bytes = 0;
    let overflows = |Involvement { party, .. }: &Involvement| {
        bytes += party.id.len() + party.name.len();
        bytes > NAME_BYTES_KEPT
    };
    if let Some(last_forgotten) = claimants.iter().rposition(overflows) {
        claimants.drain(..=last_forgotten);
    }
    involve(claimants, party, revision, now);
}

impl<B> Record<B> {
    pub fn grant(&mut self, change: &Change, lease_seconds: u32) {
        self.claim_generation += 1;
        self.claim = Some(Claim { holder: change.party().clone(), renewed_at: 0, expires_at: 0 });
        self.extend_lease(change, lease_seconds);
    }

    pub fn extend_lease(&mut self, change: &Change, lease_seconds: u32) {
        if let Some(claim) = &mut self.claim {
            claim.renewed_at = change.now();
            claim.expires_at = change.now() + u64::from(lease_seconds) * 1000;
        }
    }

    /// Takes the claim if its lease has run out, and renews it if the caller is its holder.
    pub fn keep_lease(&mut self, change: &Change, lease_seconds: u32) -> Option<Claim> {
        let claim = self.claim.as_mut()?;
        // Time in which the holder could not have called is not held against it. Nor may a clock that was
        // set back lengthen a lease.
        let woke_at = change.sleep().filter(|sleep| claim.renewed_at < sleep.end && sleep.start < claim.expires_at);
        if let Some(restart) =
            woke_at.map(|sleep| sleep.end).or((claim.renewed_at > change.now()).then_some(change.now()))
        {
            (claim.renewed_at, claim.expires_at) = (restart, restart + u64::from(lease_seconds) * 1000);
        }
        // A shorter lease in the settings also applies to claims made before.
        claim.expires_at = claim.expires_at.min(claim.renewed_at + u64::from(lease_seconds) * 1000);
        let expired = self.claim.take_if(|claim| claim.expires_at <= change.now());
        if self.is_held_by(change.party()) {
            self.extend_lease(change, lease_seconds);
        }
        expired
    }

    pub fn is_held_by(&self, party: &Party) -> bool {
        self.claim.as_ref().is_some_and(|claim| !party.id.is_empty() && claim.holder.id == party.id)
    }

    /// Checks that the caller speaks for the present claim, and returns who it speaks as.
    pub fn check_fence(&self, caller: &Party, fence: &Fence, history: &History, claim_tool: &str) -> Ruling<Party> {
        let stale = |cause: String| -> Refusal {
            refuse(
                "stale_claim",
                format!("Stale claim: {cause}."),
                format!("Stop work on it, or call {claim_tool} and start from what that returns."),
            )
        };
        let Some(Claim { holder, .. }) = &self.claim else {
            return Err(stale(format!("the claim has ended and {} is now {}", self.id, self.status)));
        };
        if let Some(generation) = fence.generation.filter(|given| *given != self.claim_generation) {
            return Err(stale(format!("generation {generation} is not the current one")));
        }
        let accepted = match (&fence.name, fence.generation) {
            (Some(name), _) if *name != holder.name => false,
            _ if self.is_held_by(caller) => true,
            (Some(_), Some(_)) => true,
            // Without a connection to go by, only a lone reviewer or a generation is unambiguous.
            (None, generation) if caller.id.is_empty() && holder.is_name_only() => {
                generation.is_some() || history.single
            }
            _ => false,
        };
        match accepted {
            true if caller.id.is_empty() => Ok(holder.clone()),
            true => Ok(Party { name: holder.name.clone(), ..caller.clone() }),
            false if history.includes_caller && !self.is_held_by(caller) => {
                Err(stale(format!("{} holds it now", holder.name)))
            }
            false => Err(refuse(
                "not_holder",
                format!("Unauthorized: {} holds the claim on {}.", holder.name, self.id),
                "Send this from the connection that claimed it, or pass that claim's name and claim_generation.",
            )),
        }
    }
}
