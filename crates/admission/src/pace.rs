//! How fast slots have lately come free.

use bytemuck::{Pod, Zeroable};

use crate::Millis;

const REMEMBERED: usize = 8;
/// Fewer fills than this say too little to refuse anybody on.
const NEEDED: u64 = 3;
/// After this long without a finished fill, the origin may be quite another.
const FORGOTTEN_AFTER: Millis = 30_000;

/// The time for which each of the last few slots was held.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Pace {
    held: [Millis; REMEMBERED],
    count: u64,
    latest: Millis,
}

impl Pace {
    pub fn record(&mut self, held: Millis, now: Millis) {
        if self.is_forgotten(now) {
            self.count = 0;
        }
        self.held[self.count as usize % REMEMBERED] = held;
        self.count += 1;
        self.latest = now;
    }

    /// The shortest recent fill, or zero if too little is known. The shortest and not the mean, because a
    /// wrong refusal costs more than a wait in vain.
    pub fn fastest(&self, now: Millis) -> Millis {
        if self.count < NEEDED || self.is_forgotten(now) {
            return 0;
        }
        self.held.into_iter().take(self.count as usize).min().unwrap_or(0)
    }

    fn is_forgotten(&self, now: Millis) -> bool {
        now.saturating_sub(self.latest) > FORGOTTEN_AFTER
    }
}
