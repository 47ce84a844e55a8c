//! What it takes to put a cold key down to a purge.
//!
//! A purge tells how many entries it took, but not which, nor whose. Only a key that was once filled can be among them.

use bytemuck::{Pod, Zeroable};
use coldgate_admission::Millis;

/// For how long cold keys may be put down to a purge.
pub(crate) const FELT_FOR: Millis = 300_000;

const WORDS: usize = 16_384;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Purges {
    pub last: Millis,
    /// Until then, any key may have been purged.
    blind_until: Millis,
    /// A Bloom filter of the keys that have been filled. It forgets none, so in the end it holds every key.
    filled: [[u64; WORDS / 4]; 4],
}

impl Purges {
    /// `fills` is the whole server's count.
    pub fn note(&mut self, entries: u64, fills: u64, now: Millis) {
        self.last = now;
        // A fill stores a source and a result at most, so these entries are older than the journal.
        if entries > 2 * fills {
            self.blind_until = now + FELT_FOR;
        }
    }

    pub fn fill(&mut self, key: u64) {
        let (word, bits) = place(key);
        self.filled.as_flattened_mut()[word] |= bits;
    }

    pub fn may_have_taken(&self, key: u64, now: Millis) -> bool {
        let (word, bits) = place(key);
        self.filled.as_flattened()[word] & bits == bits || now < self.blind_until
    }
}

fn place(key: u64) -> (usize, u64) {
    (key as usize % WORDS, 1 << (key >> 58) | 1 << (key >> 52 & 63))
}
