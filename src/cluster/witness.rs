//! What the stores do, for the metrics and the log.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::time::{SystemTime, UNIX_EPOCH};

use coldgate_store::{Event, Kind};
use coldgate_telemetry::{Change, LeaseEvent, STORE_WORDS, StoreCounts, StoreEvent};

use super::crew::{self, Word};
use crate::nginx::SharedWords;
use crate::nginx::log::Level;

/// The counts of all workers.
pub type Counts = SharedWords<STORE_WORDS>;

static WORDS: OnceLock<&[AtomicU64; STORE_WORDS]> = OnceLock::new();

pub fn install(counts: &'static Counts) {
    WORDS.get_or_init(|| counts.get());
}

/// Seconds since 1970, for a thread, which may not read nginx's clock.
pub fn unix_time() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

pub fn note_caught_up() {
    WORDS.get().into_iter().for_each(|words| StoreCounts(words).note_caught_up());
}

pub fn count_lease(event: LeaseEvent) {
    WORDS.get().into_iter().for_each(|words| StoreCounts(words).note_lease(event));
}

/// Logs one failure a minute of each kind, and each recovery.
pub fn hear(kind: Kind, label: &str, event: Event<'_>) {
    let (counted, reason) = match event {
        Event::Hit => (StoreEvent::Hit, ""),
        Event::Miss => (StoreEvent::Miss, ""),
        Event::Damaged => (StoreEvent::Damaged, ""),
        Event::Worked(operation) => (StoreEvent::Worked(operation as usize), ""),
        Event::Skipped(operation) => (StoreEvent::Skipped(operation as usize), ""),
        Event::Failed(operation, reason) => (StoreEvent::Failed(operation as usize), reason),
    };
    let change = WORDS.get().and_then(|words| StoreCounts(words).note(kind as usize, counted, unix_time()));
    crew::say(match change {
        None => return,
        Some(Change::Failing(operation)) => {
            let reason = reason.replace(char::is_control, " ");
            Word::Log(Level::Error, format!("image store {label} failed at a {operation}: {reason:.300}"))
        }
        Some(Change::Recovered(operation)) => {
            Word::Log(Level::Notice, format!("image store {label} takes a {operation} again"))
        }
    });
}
