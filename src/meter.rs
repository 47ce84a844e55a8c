//! The telemetry crate's counts for one gate, in shared memory that survives a reload.

use coldgate_admission::Key;
use coldgate_telemetry::{Event, Gauges, HIT_WORDS, Hits, Journal, Role, Snapshot, Stay};

use crate::nginx::{Conf, SharedWords, SharedZone, process};

pub struct Meter {
    name: String,
    hits: SharedWords<HIT_WORDS>,
    journal: SharedZone,
}

impl Meter {
    pub fn declare(conf: &Conf, name: &str) -> Result<Self, String> {
        Ok(Self {
            name: name.into(),
            hits: SharedWords::declare(conf, &format!("coldgate:hits:{name}"))?,
            journal: SharedZone::with_room(conf, &format!("coldgate:journal:{name}"), Journal::BYTES)?,
        })
    }

    /// All that a hit does. It takes no lock, and writes to no other worker's cache line.
    pub fn count_hit(&self) {
        Hits(self.hits.get()).add(process::worker_number());
    }

    /// Lends the journal under its lock. The gate's must not be held.
    pub fn with<T>(&self, work: impl FnOnce(&mut Journal) -> T) -> T {
        self.journal.bytes().lock(|bytes| work(Journal::over(bytes)))
    }

    pub fn note(&self, event: Event<'_>) {
        self.with(|journal| journal.note(event, process::now()));
    }

    /// Counts a request among those who wait for a key, or fetch it, until the result is dropped.
    pub fn enter(&'static self, role: Role, key: Key) -> Presence {
        Presence { meter: self, stay: self.with(|journal| journal.enter(role, key, process::id())) }
    }

    /// Adds to the history. Each worker calls it once a second.
    pub fn tick(&self, gauges: &Gauges) {
        self.with(|journal| {
            journal.reap(process::is_alive);
            journal.tick(process::now(), process::id(), Hits(self.hits.get()).total(), gauges);
        });
    }

    pub fn snapshot(&self, gauges: &Gauges) -> Snapshot {
        self.with(|journal| {
            journal.reap(process::is_alive);
            journal.snapshot(&self.name, process::now(), Hits(self.hits.get()).total(), gauges)
        })
    }
}

pub struct Presence {
    meter: &'static Meter,
    stay: Option<Stay>,
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.stay.take().into_iter().for_each(|stay| self.meter.with(|journal| journal.leave(stay)));
    }
}
