//! The words that a gate and its callers share.

use std::fmt;

use bytemuck::{Pod, Zeroable};

use crate::Cursor;

/// A duration, or a reading of a monotonic clock that all users of a gate share.
pub type Millis = u64;

/// One object in one cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Key {
    /// Tells caches apart: the same key in two caches is two fills.
    pub cache: u64,
    /// The digest of the cache key.
    pub digest: [u8; 16],
}

impl Key {
    /// Which of `buckets` the key falls into. A digest is evenly spread already.
    pub(crate) fn bucket(&self, buckets: usize) -> usize {
        bytemuck::cast::<_, [usize; 16 / size_of::<usize>()]>(self.digest)[0] % buckets
    }
}

/// How much a gate lets through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Limits {
    /// Requests at work at one time.
    pub slots: u32,
    /// Requests that may wait for a slot.
    pub queue: u32,
    /// How long one may wait.
    pub wait: Millis,
}

/// How much a gate holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    /// Those in force.
    pub limits: Limits,
    /// Slots in use.
    pub working: u32,
    /// Those of them that refreshes hold.
    pub refreshing: u32,
    /// Queue places in use.
    pub queued: u32,
    /// Keys that have a leader.
    pub keys: u32,
}

/// How urgent a request is, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// A client waits for it.
    Live,
    /// Gets a slot or a queue place only when no live request wants it.
    Low,
    /// Renews a copy that is being served meanwhile. It never waits.
    Refresh,
}

/// On whose account a request runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    /// A hash of the tenant's name.
    pub tenant: u64,
    /// The request's urgency.
    pub priority: Priority,
}

/// Whether a request and others for its key can be served by one fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// It waits for a fill in flight, or else others wait for its own.
    Leads,
    /// It waits for a fill in flight, but its own answer would not be stored.
    Follows,
    /// It fetches for itself.
    Alone,
}

/// A request that the cache did not answer.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// What it asks for.
    pub key: Key,
    /// Whether it shares a fetch.
    pub sharing: Sharing,
    /// Whose it is.
    pub class: Class,
    /// [`Gate::cursor`](crate::Gate::cursor) from before it looked into the cache.
    pub since: Cursor,
    /// The process that serves it.
    pub owner: u32,
    /// The stamp of the cache lock that it holds, handed back if the owner dies.
    pub lock: Option<u64>,
    /// False if its process has no room for another waiting request.
    pub may_wait: bool,
}

/// A claim to a slot or a queue place. It is void once given back, so doing that twice does no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    pub(crate) serial: u64,
    pub(crate) index: usize,
}

/// What a gate tells an [`Arrival`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It has a slot.
    Go(Ticket),
    /// It has a place in the queue.
    Queue(Ticket),
    /// Its key is being filled: wait for that.
    Follow,
    /// Its key was stored while it was on its way here.
    LookAgain,
    /// It gets nothing.
    Refuse(Refusal),
}

/// What a [`Ticket`] is worth now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// A slot.
    Working,
    /// A queue place.
    Waiting,
    /// Nothing: it was given back, or its place went to a request with a better claim.
    Void,
}

/// Why a request gets no slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// No place is free, and none is held by a request with a weaker claim.
    QueueFull,
    /// As `QueueFull`, but the zone's size rather than `queue` is the limit.
    ZoneFull,
    /// Even at the fastest recent pace, its turn would come after `wait`.
    OutOfReach,
    /// Its process has no room for another waiting request.
    NoRoom,
    /// A refresh found its key in flight, or no slot to spare. Or a key is not worth leading.
    NotNow,
    /// `wait` passed.
    WaitedOut,
    /// Its place went to a request with a better claim.
    Displaced,
    /// The request whose fill it waited for was refused.
    LeaderRefused,
    /// The fill that it waited for outlasted its patience.
    FillTooSlow,
    /// So did that of another replica.
    ReplicaTooSlow,
    /// Its upstream's breaker is open.
    BreakerOpen,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::QueueFull => "the queue is full",
            Self::ZoneFull => "the zone is full",
            Self::OutOfReach => "no slot can come free in time",
            Self::NoRoom => "worker_connections are running out",
            Self::NotNow => "no slot is free for a refresh",
            Self::WaitedOut => "no slot came free in time",
            Self::Displaced => "its queue place went to another tenant or a live request",
            Self::LeaderRefused => "the request that it waited for was refused",
            Self::ReplicaTooSlow => "the replica that it waited for outlasted image_timeout",
            Self::BreakerOpen => "its upstream's breaker is open",
            Self::FillTooSlow => "the fill that it waited for outlasted the cache lock timeout",
        })
    }
}

/// A cache lock that a dead process held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orphan {
    /// The locked object.
    pub key: Key,
    /// [`Arrival::lock`].
    pub lock: u64,
}

/// Whole seconds between 50% and 150% of `base`, so that refused clients do not come back together.
pub fn retry_after(base: Millis, random: u64) -> u64 {
    let least = base.div_ceil(2000).max(1);
    let most = (base.saturating_mul(3) / 2000).max(least);
    least + random % (most - least + 1)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn retry_after_spans_half_to_one_and_a_half() {
        let drawn = |base| (0..100).map(|random| retry_after(base, random)).collect::<BTreeSet<_>>();
        assert_eq!(drawn(2000), [1, 2, 3].into());
        assert_eq!(drawn(5000), (3..=7).collect());
        assert_eq!(drawn(100), [1].into());
    }
}
