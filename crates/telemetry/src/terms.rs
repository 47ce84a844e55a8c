//! The words that a journal and its callers share.

use std::time::Duration;

use coldgate_admission::{Key, Millis, Refusal};
use serde::Serialize;

/// What a gate made of a request, in rising order of interest to an operator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// The cache answered it.
    #[default]
    Warm,
    /// It got a slot at once.
    Passed,
    /// It shared the outcome of another's fill.
    Coalesced,
    /// It waited, and then fetched.
    Delayed,
    /// It would have been queued.
    DelayedDryRun,
    /// It would have been refused.
    RejectedDryRun,
    /// It got an expired copy in place of a refusal or a failure.
    Stale,
    /// It was refused.
    Rejected,
}

impl Outcome {
    pub(crate) const ALL: [Self; 8] = [
        Self::Warm,
        Self::Passed,
        Self::Coalesced,
        Self::Delayed,
        Self::DelayedDryRun,
        Self::RejectedDryRun,
        Self::Stale,
        Self::Rejected,
    ];

    /// As in `$limit_cold_status`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Warm => "WARM",
            Self::Passed => "PASSED",
            Self::Coalesced => "COALESCED",
            Self::Delayed => "DELAYED",
            Self::DelayedDryRun => "DELAYED_DRY_RUN",
            Self::RejectedDryRun => "REJECTED_DRY_RUN",
            Self::Stale => "STALE",
            Self::Rejected => "REJECTED",
        }
    }
}

/// Why the cache did not answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It has no copy.
    Absent,
    /// Its copy has expired, or is being renewed.
    Expired,
    /// It was not asked.
    Uncached,
}

/// Who asks for what.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    /// `None` where there is no cache.
    pub key: Option<Key>,
    /// A hash of the client's address.
    pub client: u64,
}

/// A request that the cache did not answer, as it reaches the gate.
#[derive(Clone, Copy, Debug)]
pub struct Ask<'a> {
    /// Who asks for what.
    pub subject: Subject,
    /// Why it is cold.
    pub cause: Cause,
    /// The host that it names.
    pub host: &'a [u8],
    /// Its path, or its source's path or URL.
    pub path: &'a [u8],
    /// Its query, whose values are kept out of sight.
    pub query: &'a [u8],
    /// An image's options, which are shown as they are.
    pub options: &'a [u8],
    /// Its tenant's name.
    pub tenant: &'a [u8],
}

/// How a cold request ended.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    /// Who asked for what.
    pub subject: Subject,
    /// What the gate made of it.
    pub outcome: Outcome,
    /// Its time in the queue and as a follower.
    pub waited: Millis,
    /// It got a refusal or an error, after which a client may try again.
    pub turned_away: bool,
}

/// Something to count.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A request got no slot, whatever it was sent in the end.
    Refused(Refusal),
    /// A follower's patience ran out.
    LockTimeout,
    /// A fill outlasted `proxy_cache_lock_age`, so that nginx let another request through.
    LockAged,
    /// A request was at work in its slot for this long.
    Fill(Millis),
    /// A first try at an origin.
    OriginRequest,
    /// A further try.
    Retry,
    /// A further try that the budget did not allow.
    RetryDenied,
    /// A try failed.
    OriginFailure,
    /// The breaker of this upstream opened.
    BreakerOpened(&'a str),
    /// A picture was made.
    Transform {
        /// The time on its thread.
        took: Duration,
        /// The size of its source.
        source_bytes: u64,
        /// Its own size.
        result_bytes: u64,
    },
    /// A picture could not be made.
    TransformFailure,
    /// An answer could not be written to the cache.
    CacheWriteFailure,
    /// A purge removed or expired this many entries.
    Purge {
        /// How many, in all zones.
        entries: u64,
        /// The sum of their [`Journal::fills`](crate::Journal::fills).
        fills: u64,
    },
}

/// What is read from the gate and its neighbours each time, so that it cannot drift.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Gauges {
    /// The limit on requests at work.
    pub slots: u32,
    /// The limit on requests that wait for a slot.
    pub queue: u32,
    /// Slots in use.
    pub working: u32,
    /// Those of them that background refreshes hold.
    pub refreshing: u32,
    /// Queue places in use.
    pub queued: u32,
    /// Keys that have a leader, at work or queued.
    pub keys_in_flight: u32,
    /// Upstreams in use whose breaker is open, in any zone.
    pub open_breakers: u32,
    /// Whether answers are going unstored because a write to a cache failed.
    pub cache_unwritable: bool,
}
