//! What has been seen lately, in fixed space.

use bytemuck::{Pod, Zeroable};
use coldgate_admission::Millis;

const CELLS: usize = 4096;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Cell {
    hash: u64,
    until: Millis,
}

/// A set of hashes that each expire. One to a cell: a flood makes it forget early, but it never makes anything up.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Recent([Cell; CELLS]);

impl Recent {
    pub fn contains(&self, hash: u64, now: Millis) -> bool {
        let cell = self.0[hash as usize % CELLS];
        cell.hash == hash && now < cell.until
    }

    pub fn insert(&mut self, hash: u64, until: Millis) {
        self.0[hash as usize % CELLS] = Cell { hash, until };
    }

    pub fn members(&self, now: Millis) -> impl Iterator<Item = u64> {
        self.0.iter().filter(move |cell| now < cell.until).map(|cell| cell.hash)
    }
}
