//! The one count that a cache hit touches.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Two cache lines, since some processors fetch them in pairs.
const WORDS_PER_STRIPE: usize = 16;
const STRIPES: usize = 64;
/// The length of the array behind [`Hits`].
pub const HIT_WORDS: usize = STRIPES * WORDS_PER_STRIPE;

/// A count with a stripe for each worker. Workers that share a stripe, as across a reload, are slower but as exact.
#[derive(Clone, Copy)]
pub struct Hits<'a>(pub &'a [AtomicU64; HIT_WORDS]);

impl Hits<'_> {
    /// Counts a hit of the worker with this number.
    #[inline]
    pub fn add(self, worker: usize) {
        self.0[worker % STRIPES * WORDS_PER_STRIPE].fetch_add(1, Relaxed);
    }

    /// The hits of all workers.
    pub fn total(self) -> u64 {
        self.0.iter().step_by(WORDS_PER_STRIPE).map(|stripe| stripe.load(Relaxed)).sum()
    }
}
