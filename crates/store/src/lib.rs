//! What replicas share: results in [`Tiers`] of Valkey and S3, [`Leases`] on the work, and a [`PurgeLog`].
//!
//! Every call may block, for no longer than its store's timeout, and belongs on a thread. None fails for a store's
//! sake: a failure is told to the [`Witness`], and the caller goes on as if the store were empty.
//! `docs/cluster.md` gives the names and formats of all that is stored.

#![forbid(unsafe_code)]

mod address;
mod credentials;
mod lease;
mod name;
mod object;
mod purges;
mod s3;
mod store;
mod tiers;
mod valkey;

pub use address::{Address, Extras, redacted};
pub use lease::{Lease, Leases, Mark, Outcome, Sight};
pub use name::Name;
pub use object::Object;
pub use purges::{PurgeId, PurgeLog, Stamp};
pub use store::{Event, Kind, Operation, Store, Witness};
pub use tiers::{Finding, Tiers};
