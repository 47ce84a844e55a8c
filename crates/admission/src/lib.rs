//! Who may go to the origin now, who waits, and who is refused.
//!
//! A [`Gate`] is a view over a block of bytes that its user shares between processes and guards with a
//! lock. Nothing here reads a clock, draws a random number or knows nginx.

#![forbid(unsafe_code)]

mod arena;
pub mod bulletin;
mod cache_control;
pub mod disks;
pub mod expiry;
mod gate;
mod ledger;
mod lines;
mod lists;
mod notices;
pub mod origins;
mod pace;
pub mod retry;
mod shares;
pub mod sizing;
pub mod stale;
mod table;
mod terms;

pub use cache_control::CacheControl;
pub use gate::Gate;
pub use ledger::{Booking, Ledger, Suspect};
pub use lines::{Lines, Place};
pub use notices::{Cursor, Ending, Notice, Topic};
pub use terms::{
    Arrival, Class, Key, Limits, Load, Millis, Orphan, Priority, Refusal, Sharing, Standing, Ticket, Verdict,
    retry_after,
};
