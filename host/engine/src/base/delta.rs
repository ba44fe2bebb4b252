//! Bytes written as their difference from other bytes.
//!
//! A general compressor splits its input into blocks and windows, so its output grows with what is
//! unchanged. This one's does not: a long run that both share costs one piece.

use serde::{Deserialize, Serialize};

/// The shortest run that is worth a piece.
const RUN: usize = 8;
/// A longer base is indexed in strides, to bound the work.
const INDEXED_PLACES: usize = 1 << 16;

/// New bytes, then a run of the base.
#[derive(Serialize, Deserialize)]
pub struct Piece<'a> {
    new: &'a [u8],
    start: usize,
    length: usize,
}

fn shared_length<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}

pub fn between<'t>(base: &[u8], target: &'t [u8]) -> Vec<Piece<'t>> {
    let stride = base.len() / INDEXED_PLACES + 1;
    let bits = (base.len() / stride + 1).ilog2() + 2;
    let slot = |run: &[u8; RUN]| (u64::from_le_bytes(*run).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as usize;
    let mut places = vec![0u32; 1 << bits];
    // Backwards, so that the first of equal runs wins: it is the one that goes on longest.
    for place in (0..base.len().saturating_sub(RUN - 1)).step_by(stride).rev() {
        places[slot(base[place..].first_chunk().expect("a whole run is left"))] = place as u32;
    }

    let (mut pieces, mut done, mut at) = (vec![], 0, 0);
    while let Some(run) = target[at..].first_chunk() {
        let place = places[slot(run)] as usize;
        if !base[place..].starts_with(run) {
            at += 1;
            continue;
        }
        let before = shared_length(base[..place].iter().rev(), target[done..at].iter().rev());
        let after = shared_length(base[place..].iter(), target[at..].iter());
        pieces.push(Piece { new: &target[done..at - before], start: place - before, length: before + after });
        at += after;
        done = at;
    }
    pieces.extend((done < target.len()).then(|| Piece { new: &target[done..], start: 0, length: 0 }));
    pieces
}

/// None if a piece reaches outside the base.
pub fn apply(base: &[u8], pieces: &[Piece]) -> Option<Vec<u8>> {
    let mut target = vec![];
    for piece in pieces {
        target.extend_from_slice(piece.new);
        target.extend_from_slice(base.get(piece.start..)?.get(..piece.length)?);
    }
    Some(target)
}
