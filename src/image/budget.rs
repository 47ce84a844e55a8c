//! `image_memory`: the ledger that the threads of all workers share.

use std::thread;
use std::time::{Duration, Instant};

use coldgate_admission::{Booking, Ledger, Millis, Suspect};

use crate::nginx::{SharedBytes, process};

/// Waiting is rare, and is for transforms that take a hundred times as long.
const LOOK_EVERY: Duration = Duration::from_millis(5);

pub struct Budget {
    ledger: SharedBytes,
    pub bytes: u64,
    /// The event loop's clock, which a thread may not read, and the same moment by the thread's.
    started: (Millis, Instant),
}

/// A transform's row in the ledger. Dropping it gives back its memory.
pub struct Reservation<'b> {
    budget: &'b Budget,
    booking: Booking,
}

/// Why a source gets no row.
pub enum Unbooked {
    Barred,
    Full,
}

impl Budget {
    /// Call it on the event loop.
    pub fn open(ledger: SharedBytes, bytes: u64) -> Self {
        let budget = Self { ledger, bytes, started: (process::now(), Instant::now()) };
        // Anything held in this process's name was a dead namesake's.
        budget.with(|ledger, now| ledger.reap(|owner| owner != std::process::id(), now));
        budget
    }

    /// The worker is leaving in good order, so its sources are not to blame.
    pub fn close(&self) {
        self.with(|ledger, _| ledger.close_all(std::process::id()));
    }

    /// The bytes that all workers hold.
    pub fn reserved(&self) -> u64 {
        self.with(|ledger, _| ledger.reserved())
    }

    /// Notes that this process is about to decode a source.
    pub fn book(&self, source: Suspect) -> Result<Reservation<'_>, Unbooked> {
        let booking = self.with(|ledger, now| {
            ledger.reap(process::is_alive, now);
            if ledger.is_barred(source, now) {
                return Err(Unbooked::Barred);
            }
            ledger.open(std::process::id(), source).ok_or(Unbooked::Full)
        })?;
        Ok(Reservation { budget: self, booking })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Ledger<'_>, Millis) -> T) -> T {
        let now = self.started.0 + self.started.1.elapsed().as_millis() as Millis;
        self.ledger.lock(|bytes| work(&mut Ledger::new(bytes), now))
    }
}

impl Reservation<'_> {
    /// Takes the memory if it is free, and otherwise a place in line.
    pub fn take(&self, bytes: u64) -> bool {
        self.budget.with(|ledger, _| ledger.reserve(self.booking, bytes, self.budget.bytes))
    }

    /// Blocks until it has the memory, or else until `is_unwanted`.
    pub fn wait_for(&self, bytes: u64, is_unwanted: impl Fn() -> bool) -> bool {
        while !is_unwanted() {
            thread::sleep(LOOK_EVERY);
            self.budget.with(|ledger, now| ledger.reap(process::is_alive, now));
            if self.take(bytes) {
                return true;
            }
        }
        false
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.budget.with(|ledger, _| ledger.close(self.booking));
    }
}
