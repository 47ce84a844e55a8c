//! What has been seen lately, in fixed space.

use bytemuck::{Pod, Zeroable};
use coldgate_admission::Millis;

const BUCKETS: usize = 256;
/// In a bucket. Enough that some hundreds of hashes are as good as sure to be all kept.
const CELLS: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Cell {
    hash: u64,
    until: Millis,
}

/// A set of hashes that each expire. A flood makes it forget early, but it never makes anything up.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Recent([[Cell; CELLS]; BUCKETS]);

impl Recent {
    pub fn contains(&self, hash: u64, now: Millis) -> bool {
        self.0[hash as usize % BUCKETS].iter().any(|cell| cell.hash == hash && now < cell.until)
    }

    /// A newcomer takes the cell of its bucket that expires first.
    pub fn insert(&mut self, hash: u64, until: Millis) {
        let bucket = self.0[hash as usize % BUCKETS].iter_mut();
        *bucket.min_by_key(|cell| (cell.hash != hash, cell.until)).expect("it has cells") =
            Cell { hash, until };
    }

    pub fn members(&self, now: Millis) -> impl Iterator<Item = u64> {
        self.0.as_flattened().iter().filter(move |cell| now < cell.until).map(|cell| cell.hash)
    }
}
