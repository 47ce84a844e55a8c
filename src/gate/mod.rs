//! The admission crate's gate, joined to nginx's shared memory, events and log. It knows nothing of images.

mod seat;
mod zone;

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use coldgate_admission::{Millis, Refusal, retry_after};

pub use self::seat::{Claim, Followers, Seat};
pub use self::zone::{Zone, ZoneLimits};
use crate::nginx::log::Level;
use crate::nginx::{Code, Request, SharedFlag, Template, process};
use crate::reply::send_uncacheable;

/// How often a waiting request looks for itself, in case a worker died before it could spread its news.
pub const RECHECK_EVERY: Millis = 1000;

/// A location's `limit_cold` and its companions.
pub struct Rule {
    pub zone: Rc<Zone>,
    pub tenant: Option<Template>,
    pub priority: Option<Template>,
    pub dry_run: bool,
    pub status: u16,
    pub log_level: Level,
    pub retry_after: u64,
    pub message: Rc<str>,
    pub share_authorized: bool,
    pub location: String,
    /// Set once the location has stored an answer, or has logged why not.
    pub storage_known: SharedFlag,
}

impl Rule {
    /// Sends the refusal.
    pub fn refuse(&self, request: Request<'_>) -> Code {
        self.ask_to_wait(request);
        send_uncacheable(request, self.status, &self.message)
    }

    pub fn ask_to_wait(&self, request: Request<'_>) {
        request
            .set_header("Retry-After", Some(&retry_after(self.retry_after, process::random()).to_string()));
    }

    /// Logs a refusal, unless this worker has just logged one for the zone.
    pub fn log_refusal(&self, request: Request<'_>, refusal: Refusal) {
        let Some(skipped) = self.zone.may_log() else { return };
        let dry_run = if self.dry_run { ", dry run," } else { "" };
        let more =
            if skipped > 0 { format!(" ({skipped} more since the last such line)") } else { String::new() };
        let zone = &self.zone.name;
        request.log(
            self.log_level,
            format_args!("limiting cold requests{dry_run} by zone \"{zone}\": {refusal}{more}"),
        );
    }

    /// Notes that the location's cache works.
    pub fn note_stored(&self) {
        // Every hit comes here, so the shared cache line is only written once.
        if !self.storage_known.get().load(Relaxed) {
            self.storage_known.get().store(true, Relaxed);
        }
    }

    /// Notes an ordinary answer that was not stored. If none has been so far, that is logged, once.
    pub fn note_unstored(&self, request: Request<'_>, reason: impl FnOnce() -> String) {
        if !self.storage_known.get().swap(true, Relaxed) {
            let (location, reason) = (&self.location, reason());
            request.log(
                Level::Warn,
                format_args!(
                    "limit_cold: no answer in location \"{location}\" has been stored so far: {reason}"
                ),
            );
        }
    }
}
