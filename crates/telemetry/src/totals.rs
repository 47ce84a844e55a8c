//! The numbers that only rise.

use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use coldgate_admission::Refusal;

use crate::{Cause, Outcome};

/// The upper bounds of a histogram's buckets, in milliseconds. A last one takes the rest.
pub(crate) const BOUNDS: [u64; 13] = [1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000];

pub(crate) const CAUSES: [&str; 3] = ["absent", "expired", "uncached"];

pub(crate) const REASONS: [&str; 9] = [
    "queue_full",
    "zone_full",
    "out_of_reach",
    "no_connections",
    "waited_out",
    "displaced",
    "leader_refused",
    "lock_timeout",
    "breaker_open",
];
/// The reasons before this one all come down to a lack of room.
const FIRST_OTHER_REASON: usize = 7;

/// A refusal's place in [`REASONS`]. No client sees a refresh being put off.
pub(crate) fn reason(refusal: Refusal) -> Option<usize> {
    Some(match refusal {
        Refusal::QueueFull => 0,
        Refusal::ZoneFull => 1,
        Refusal::OutOfReach => 2,
        Refusal::NoRoom => 3,
        Refusal::WaitedOut => 4,
        Refusal::Displaced => 5,
        Refusal::LeaderRefused => 6,
        Refusal::FillTooSlow | Refusal::ReplicaTooSlow => 7,
        Refusal::BreakerOpen => 8,
        Refusal::NotNow => return None,
    })
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Histogram {
    pub buckets: [u64; BOUNDS.len() + 1],
    pub micros: u64,
}

impl Histogram {
    pub fn observe(&mut self, time: Duration) {
        self.buckets[BOUNDS.partition_point(|&bound| Duration::from_millis(bound) < time)] += 1;
        self.micros += time.as_micros() as u64;
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    pub fn mean_millis(&self) -> Option<u64> {
        Some(self.micros.checked_div(self.count())? / 1000)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Totals {
    pub outcomes: [u64; Outcome::ALL.len()],
    pub refusals: [u64; REASONS.len()],
    /// Cold requests, by [`Cause`].
    pub misses: [u64; CAUSES.len()],
    /// Those of them whose key had not been cold for that cause within the diagnosis's window.
    pub keys: [u64; CAUSES.len()],
    /// Those of the absent keys that may have been cached once.
    pub vanished_keys: u64,
    /// Times that a key got its first follower.
    pub followed_keys: u64,
    pub client_retries: u64,
    pub lock_timeouts: u64,
    pub lock_age_releases: u64,
    pub first_tries: u64,
    pub retries: u64,
    pub retries_denied: u64,
    pub duplicate_fetches: u64,
    pub origin_failures: u64,
    pub breaker_openings: u64,
    pub transform_failures: u64,
    pub source_bytes: u64,
    pub result_bytes: u64,
    pub cache_write_failures: u64,
    pub purged: u64,
    pub wait: Histogram,
    pub fill: Histogram,
    pub transform: Histogram,
}

impl Totals {
    /// How much each has risen.
    pub fn since(mut self, earlier: &Self) -> Self {
        let words: &mut [u64] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut self));
        let before: &[u64] = bytemuck::cast_slice(std::slice::from_ref(earlier));
        words.iter_mut().zip(before).for_each(|(word, before)| *word = word.saturating_sub(*before));
        self
    }

    pub fn of(&self, outcome: Outcome) -> u64 {
        self.outcomes[outcome as usize]
    }

    pub fn cold(&self) -> u64 {
        self.misses.iter().sum()
    }

    pub fn cold_keys(&self) -> u64 {
        self.keys.iter().sum()
    }

    pub fn keys_that_were(&self, cause: Cause) -> u64 {
        self.keys[cause as usize]
    }

    pub fn origin_requests(&self) -> u64 {
        self.first_tries + self.retries
    }

    pub fn refused(&self) -> u64 {
        self.refusals.iter().sum()
    }

    pub fn refused_for(&self, refusal: Refusal) -> u64 {
        reason(refusal).map_or(0, |at| self.refusals[at])
    }

    pub fn refused_for_room(&self) -> u64 {
        self.refusals[..FIRST_OTHER_REASON].iter().sum()
    }
}
