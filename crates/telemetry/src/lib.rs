//! What a gate has been doing, and what that means.
//!
//! [`Hits`] and a [`Journal`] are views over memory that their user shares between processes. A [`Report`] is made
//! of the journals' snapshots, and becomes Prometheus text or the status JSON. Nothing here reads a clock or knows nginx.

#![forbid(unsafe_code)]

mod diagnosis;
mod health;
mod history;
mod hits;
mod host;
mod hottest;
mod incidents;
mod journal;
mod label;
mod metrics;
mod page;
mod presence;
mod purges;
mod recent;
mod reply;
mod snapshot;
mod status;
mod stores;
mod terms;
mod totals;

pub use diagnosis::{Finding, Kind, Severity};
pub use health::health;
pub use hits::{HIT_WORDS, Hits};
pub use host::{Host, Throttling};
pub use journal::Journal;
pub use label::masked;
pub use presence::{Role, Stay};
pub use reply::Reply;
pub use snapshot::{Report, Snapshot};
pub use status::status;
pub use stores::{Change, LeaseEvent, STORE_WORDS, STORES, StoreCounts, StoreEvent, Stores};
pub use terms::{Answer, Ask, Cause, Event, Gauges, Outcome, Subject};
