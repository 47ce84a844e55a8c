//! A transform's part in a [shared decode](coldgate_imaging::ladder), whichever workers the others are in.

use std::cell::Cell;
use std::fs::File;

use coldgate_imaging::ladder::{self, Advice, Kept, Place, Rung, Shape, SourceId};
use coldgate_imaging::{Error, Stop, Transform};

use super::budget::{Books, Budget, part_for};
use crate::nginx::{memory_file, process};

/// A place on the shelf. Dropping it sends on those who wait for it.
pub struct Sharer {
    budget: &'static Budget,
    file: &'static File,
    source: SourceId,
    shape: Shape,
    place: Place,
}

impl Sharer {
    pub fn join(budget: &'static Budget, source: SourceId, shape: Shape) -> Option<Self> {
        let file = memory_file::get()?;
        let place = budget.with(|books| books.shelf.join(std::process::id(), source, shape, books.now))?;
        Some(Self { budget, file, source, shape, place })
    }

    pub fn advice(&self) -> Advice {
        self.budget.with(|books| books.shelf.advise(self.place, books.now, process::is_alive))
    }

    /// The bytes that following the advice takes, beyond the transform's own.
    pub fn memory(&self, advice: Advice) -> u64 {
        match advice {
            Advice::Wait => 0,
            Advice::Take(kept) => kept.label.bytes(),
            Advice::Climb(kept) => self.shape.memory() + 2 * kept.label.bytes(),
            Advice::Decode { .. } => self.shape.memory(),
        }
    }

    /// Gets the transform's rung. `None` if the advice no longer holds.
    pub fn follow(
        &self,
        advice: Advice,
        transform: &mut Transform<'_>,
        stop: Stop<'_>,
    ) -> Result<Option<Rung>, Error> {
        let from = match advice {
            Advice::Wait => return Ok(None),
            Advice::Take(kept) => return Ok(self.read(&kept)),
            Advice::Climb(kept) => Some(kept),
            Advice::Decode { .. } => None,
        };
        self.budget.with(|books| books.shelf.start(self.place));
        // The widths of a page arrive in any order, and a wider one needs a larger decode.
        let seen = Cell::new(0);
        let is_overtaken = || {
            let changes = self.budget.with(|books| books.shelf.changes());
            seen.replace(changes) != changes && self.advice() == Advice::Wait
        };
        let base = match from {
            Some(kept) => self.read(&kept),
            None => match transform.decode(Stop(&|| stop.0() || is_overtaken())) {
                Err(Error::Stopped) if !stop.0() => None,
                decoded => Some(decoded?),
            },
        };
        let climb = |base| {
            let followers = self.budget.with(|books| books.shelf.followers(self.place, books.now));
            ladder::climb(base, self.shape, followers, |rung| self.keep(rung), stop)
        };
        base.map(climb).transpose()
    }

    fn read(&self, kept: &Kept) -> Option<Rung> {
        let rung = Rung::read(&kept.label, self.file, part_for(kept.slot).start);
        if rung.is_none() {
            self.budget.with(|books| books.shelf.withdraw(kept));
        }
        rung
    }

    fn keep(&self, rung: &Rung) -> bool {
        let label = rung.label();
        let claim = self.budget.with(|Books { ledger, shelf, now }| {
            shelf.claim(self.source, label, self.budget.room_for_rungs(ledger), *now)
        });
        let Some(claim) = claim else { return false };
        let part = part_for(claim.slot);
        claim.emptied.iter().copied().map(part_for).for_each(memory_file::free);
        memory_file::free(part.start + label.bytes()..part.end);
        let is_kept = rung.write(self.file, part.start).is_ok()
            && self.budget.with(|books| books.shelf.publish(&claim));
        if !is_kept {
            memory_file::free(part);
        }
        is_kept
    }
}

impl Drop for Sharer {
    fn drop(&mut self) {
        self.budget.with(|books| books.shelf.leave(self.place));
    }
}
