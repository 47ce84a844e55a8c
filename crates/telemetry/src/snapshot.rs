//! Copies of the journals, from which answers are made without holding a lock.

use std::collections::BTreeMap;

use coldgate_admission::Millis;

use crate::history::{Peaks, Sample};
use crate::hottest::Ranking;
use crate::incidents::Incident;
use crate::presence::Crowd;
use crate::totals::Totals;
use crate::{Finding, Gauges, Host, Stores};

/// One gate at one moment.
pub struct Snapshot {
    pub(crate) name: String,
    pub(crate) now: Millis,
    pub(crate) gauges: Gauges,
    pub(crate) totals: Totals,
    /// How much the totals rose in the time that the diagnosis looks at.
    pub(crate) window: Totals,
    pub(crate) levels: Peaks,
    pub(crate) crowds: BTreeMap<u64, Crowd>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) keys: Ranking,
    pub(crate) tenants: Ranking,
    pub(crate) history: Vec<Sample>,
    pub(crate) incidents: Vec<Incident>,
    pub(crate) processes: Vec<u32>,
}

impl Snapshot {
    /// What is going on, the likeliest cause first. It is never empty.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub(crate) fn most_waiters(&self) -> u32 {
        self.crowds.values().map(|crowd| crowd.waiting).max().unwrap_or(0)
    }
}

/// All gates of one server at one moment.
pub struct Report {
    /// Each gate.
    pub zones: Vec<Snapshot>,
    /// The time of day.
    pub unix_millis: u64,
    /// The bytes that transforms have reserved.
    pub memory_reserved: u64,
    /// The most that they may. Zero if no images are made.
    pub memory_budget: u64,
    /// What the kernel says.
    pub host: Host,
    /// What the shared stores have done.
    pub stores: Stores,
}
