//! `image_memory`: the ledger of transforms and the shelf of rungs, which the threads of all workers share.

use std::ops::Range;
use std::time::Instant;

use coldgate_admission::{Booking, Ledger, Millis, Suspect, sizing};
use coldgate_imaging::ladder::Shelf;

use crate::nginx::{SharedBytes, memory_file, process};

/// Room for 5,000 transforms, and the shelf.
pub const ZONE_BYTES: usize = 256 * 1024 + Shelf::BYTES;

pub struct Budget {
    zone: SharedBytes,
    pub bytes: u64,
    /// The most of it that rungs may take.
    for_rungs: u64,
    /// The event loop's clock, which a thread may not read, and the same moment by the thread's.
    started: (Millis, Instant),
}

/// What the zone holds, while it is locked.
pub struct Books<'a> {
    pub ledger: Ledger<'a>,
    pub shelf: Shelf<'a>,
    pub now: Millis,
}

/// A transform's row in the ledger. Dropping it gives back its memory.
pub struct Reservation {
    budget: &'static Budget,
    booking: Booking,
}

impl Budget {
    /// Call it on the event loop.
    pub fn open(zone: SharedBytes, bytes: u64, cores: usize) -> Self {
        let for_rungs = sizing::kept_decodes(bytes, cores);
        let budget = Self { zone, bytes, for_rungs, started: (process::now(), Instant::now()) };
        // Anything held in this process's name was a dead namesake's.
        budget.with(|books| books.ledger.reap(|owner| owner != std::process::id(), books.now));
        budget
    }

    /// The worker is leaving in good order, so its sources are not to blame.
    pub fn close(&self) {
        self.with(|books| books.ledger.close_all(std::process::id()));
    }

    /// The bytes that all workers hold.
    pub fn reserved(&self) -> u64 {
        self.with(|books| books.ledger.reserved() + books.shelf.bytes())
    }

    /// `None` if the ledger is full.
    pub fn book(&'static self) -> Option<Reservation> {
        let booking = self.with(|Books { ledger, now, .. }| {
            ledger.reap(process::is_alive, *now);
            ledger.open(std::process::id())
        })?;
        Some(Reservation { budget: self, booking })
    }

    /// Rungs only get what no transform has or waits for.
    pub fn room_for_rungs(&self, ledger: &Ledger<'_>) -> u64 {
        self.for_rungs.min(self.bytes.saturating_sub(ledger.demand()))
    }

    /// Frees the rungs that are old or in the way, and says whether any are left.
    pub fn sweep(&self) -> bool {
        let (emptied, left) = self.with(|Books { ledger, shelf, now }| {
            (shelf.sweep(self.room_for_rungs(ledger), *now), shelf.bytes())
        });
        emptied.into_iter().map(part_for).for_each(memory_file::free);
        left > 0
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Books<'_>) -> T) -> T {
        let now = self.started.0 + self.started.1.elapsed().as_millis() as Millis;
        self.zone.lock(|bytes| {
            let (shelf, ledger) = bytes.split_at_mut(Shelf::BYTES);
            work(&mut Books { ledger: Ledger::new(ledger), shelf: Shelf::new(shelf), now })
        })
    }
}

/// The part of the memory file that belongs to a slot of the shelf.
pub fn part_for(slot: usize) -> Range<u64> {
    let start = slot as u64 * sizing::MAX_KEPT_DECODES;
    start..start + sizing::MAX_KEPT_DECODES
}

impl Reservation {
    /// Notes that this process is about to decode a source, unless that has killed others.
    pub fn may_decode(&self, source: Suspect) -> bool {
        self.budget.with(|Books { ledger, now, .. }| {
            let may = !ledger.is_barred(source, *now);
            if may {
                ledger.suspect(self.booking, source);
            }
            may
        })
    }

    /// Takes the memory if it is free, and otherwise a place in line.
    pub fn take(&self, bytes: u64) -> bool {
        let budget = self.budget;
        let (is_taken, is_overdrawn) = budget.with(|Books { ledger, shelf, now }| {
            let is_taken = ledger.reserve(self.booking, bytes, budget.bytes);
            if !is_taken {
                ledger.reap(process::is_alive, *now);
            }
            (is_taken, shelf.bytes() > budget.room_for_rungs(ledger))
        });
        if is_overdrawn {
            budget.sweep();
        }
        is_taken
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.with(|books| books.ledger.close(self.booking));
    }
}
