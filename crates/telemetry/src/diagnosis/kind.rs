//! The possible diagnoses, and what to do about each.

use serde::{Serialize, Serializer};

/// A diagnosis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// None of the others.
    Calm,
    /// A crowd wants one key.
    HotKey,
    /// More keys are cold than there are slots for.
    ManyUniqueKeys,
    /// A few peers each ask for the same cold keys.
    ReplicaDuplication,
    /// Many keys that were cached went cold together.
    ExpiryWave,
    /// Retries are multiplying the load.
    RetryStorm,
    /// An upstream is being left alone.
    BreakerOpen,
    /// An upstream fails, or is slower than followers will wait.
    OriginFailing,
    /// Answers cannot be stored.
    DiskFailing,
}

impl Kind {
    pub(crate) const ALL: [Self; 9] = [
        Self::Calm,
        Self::HotKey,
        Self::ManyUniqueKeys,
        Self::ReplicaDuplication,
        Self::ExpiryWave,
        Self::RetryStorm,
        Self::BreakerOpen,
        Self::OriginFailing,
        Self::DiskFailing,
    ];

    /// Its name in the JSON and the metrics.
    pub fn name(self) -> &'static str {
        self.names().0
    }

    pub(crate) fn title(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Calm => ("calm", "Calm"),
            Self::HotKey => ("hot_key", "One hot key"),
            Self::ManyUniqueKeys => ("many_unique_keys", "Many unique keys"),
            Self::ReplicaDuplication => ("replica_duplication", "Replicas duplicating work"),
            Self::ExpiryWave => ("expiry_wave", "A purge or expiry wave"),
            Self::RetryStorm => ("retry_storm", "A retry storm"),
            Self::BreakerOpen => ("breaker_open", "An open breaker"),
            Self::OriginFailing => ("origin_failing", "A failing or slow origin"),
            Self::DiskFailing => ("disk_failing", "A failing cache disk"),
        }
    }

    pub(crate) fn action(self) -> &'static str {
        match self {
            Self::Calm => "Nothing to do.",
            Self::HotKey => {
                "Fetch that URL from the origin yourself: see why it is slow, or why it may not be stored. More slots \
                 will not help. Set `cold_grace`, so that its next expiry is served stale."
            }
            Self::ManyUniqueKeys => {
                "Look for a pattern in the hottest keys and tenants. Block a crawler, or drop a parameter that busts \
                 the cache (`image_source_params`, `image_widths`). If the traffic is wanted, add replicas; raise \
                 `slots` only if the origin and the CPU have room."
            }
            Self::ReplicaDuplication => {
                "Send each key to one replica (`hash $request_uri consistent`, or `$image_key`), or move the work to \
                 a shield. Until then, each replica that you add does the same work once more."
            }
            Self::ExpiryWave => {
                "Stop any purge or deploy that is under way, and do not restart or clear the cache: the wave ends as \
                 it refills. Set `cold_grace` to serve stale copies meanwhile. Next time, purge with `soft=1&over=10m`."
            }
            Self::RetryStorm => {
                "Leave retries to one tier: turn them off in the CDN, balancer or client in front, or make it honour \
                 `Retry-After`. Do not raise `slots` or `tries`. Then look for the failure that set it off."
            }
            Self::BreakerOpen => {
                "Repair that upstream. The breaker closes by itself after one good probe, and a reload does not \
                 close it. `cold_grace` serves stale copies meanwhile."
            }
            Self::OriginFailing => {
                "Read the upstream errors in nginx's error log, and check the origin. Set `cold_grace` to serve stale \
                 copies, and `cold_breaker` to let it recover."
            }
            Self::DiskFailing => {
                "Check the space, inodes and permissions of the cache's directory (`df`, `df -i`), and set `max_size` \
                 or `min_free` to fit the disk. Storing resumes by itself."
            }
        }
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
