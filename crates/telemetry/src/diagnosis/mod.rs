//! Which kind of stampede it is.
//!
//! [`rules`] decides from the [`Signs`] of the last ten seconds, and [`Kind`] has the words for each verdict.

mod kind;
mod rules;

use coldgate_admission::Millis;
use serde::Serialize;

pub use self::kind::Kind;
pub(crate) use self::rules::diagnose;
use crate::Gauges;
use crate::history::Peaks;
use crate::hottest::{Ranked, Ranking};
use crate::totals::Totals;

/// How far back a diagnosis looks.
pub(crate) const WINDOW: Millis = 10_000;

/// How bad it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Nothing is wrong.
    Ok,
    /// The gate is absorbing it.
    Warning,
    /// Clients are being refused or failed, or nothing is being stored.
    Critical,
}

/// One thing that is going on.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// What it is.
    pub kind: Kind,
    /// How bad it is.
    pub severity: Severity,
    /// The kind, for people.
    pub title: &'static str,
    /// What shows it, a sentence each.
    pub evidence: Vec<String>,
    /// What to do first.
    pub action: &'static str,
}

/// The purges of the last few minutes.
pub(crate) struct Purge {
    pub ago: Millis,
    pub entries: u64,
}

/// All that a diagnosis goes by.
pub(crate) struct Signs {
    /// What was counted within the window.
    pub window: Totals,
    /// What was counted in the history before it, and over how long.
    pub earlier: Option<(Totals, Millis)>,
    pub peaks: Peaks,
    /// The size of the largest crowd just now.
    pub crowd_now: u32,
    pub gauges: Gauges,
    pub keys: Ranking,
    /// The key that had the largest crowd.
    pub crowded: Option<Ranked>,
    pub tenants: Ranking,
    /// The addresses that cold requests came from.
    pub clients: u64,
    pub purge: Option<Purge>,
    pub last_breaker: String,
}
