//! A sample for each of the last few hundred seconds.

use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use bytemuck::{Pod, Zeroable};
use coldgate_admission::Millis;

use crate::presence::Crowd;
use crate::totals::Totals;

const SAMPLES: usize = 512;

/// The highest levels over some time.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Peaks {
    /// The largest crowd on one key.
    pub crowd: Crowd,
    pub waiters: u32,
    pub fetches_of_one_key: u32,
    pub working: u32,
    pub queued: u32,
}

impl Peaks {
    pub fn of(crowd: Crowd) -> Self {
        Self { crowd, waiters: crowd.waiting, fetches_of_one_key: crowd.fetching, ..Self::default() }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            crowd: if other.crowd.size() > self.crowd.size() { other.crowd } else { self.crowd },
            waiters: self.waiters.max(other.waiters),
            fetches_of_one_key: self.fetches_of_one_key.max(other.fetches_of_one_key),
            working: self.working.max(other.working),
            queued: self.queued.max(other.queued),
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sample {
    pub at: Millis,
    pub totals: Totals,
    /// Since the sample before.
    pub peaks: Peaks,
    /// The diagnosis then, as its place in [`Kind::ALL`](crate::Kind::ALL).
    pub kind: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct History {
    taken: u64,
    ring: [Sample; SAMPLES],
}

impl History {
    pub fn push(&mut self, sample: Sample) {
        self.ring[self.taken as usize % SAMPLES] = sample;
        compiler_fence(SeqCst);
        self.taken += 1;
    }

    /// Oldest first. The one that is next to be overwritten is left out: a dying process may have begun on it.
    pub fn samples(&self) -> impl DoubleEndedIterator<Item = &Sample> {
        (self.taken.saturating_sub(SAMPLES as u64 - 1)..self.taken)
            .map(|at| &self.ring[at as usize % SAMPLES])
    }
}
