//! Which transforms may hold how much memory, and which sources were in hand when a process died.
//!
//! Like a [`Gate`](crate::Gate), it is a view over shared bytes. It has no indexes to fall out of step: a row is
//! written whole before its serial says that it is in use.

use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use bytemuck::{Pod, Zeroable};

use crate::Millis;
use crate::arena::Arena;

/// How long a death counts against a source, and how long two of them bar it.
const REMEMBERED_FOR: Millis = 600_000;
const DEATHS_TO_BAR: u64 = 2;
const SUSPECTS: usize = 256;

/// The digest of a source's bytes.
pub type Suspect = [u8; 16];

/// One transform's row. It is void once closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Booking {
    index: usize,
    serial: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    /// Zero if unused. Otherwise the order of arrival.
    serial: u64,
    /// Zeroes until it is known.
    source: Suspect,
    held: u64,
    /// While it waits. It is not decoding then.
    wanted: u64,
    owner: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    source: Suspect,
    deaths: u64,
    until: Millis,
}

/// The transforms of all processes.
pub struct Ledger<'a> {
    serial: &'a mut u64,
    records: &'a mut [Record],
    rows: &'a mut [Row],
}

impl<'a> Ledger<'a> {
    /// The ledger in `memory`, which is 8-aligned, over 8 kB long and starts as zeroes.
    pub fn new(memory: &'a mut [u8]) -> Self {
        let rows = (memory.len() - size_of::<(u64, [Record; SUSPECTS])>()) / size_of::<Row>();
        let arena = &mut Arena(memory);
        Self { serial: arena.value(), records: arena.array(SUSPECTS), rows: arena.array(rows) }
    }

    /// Whether processes have died with this source in hand too often, and too recently.
    pub fn is_barred(&self, source: Suspect, now: Millis) -> bool {
        self.record(source, now).is_some_and(|at| self.records[at].deaths >= DEATHS_TO_BAR)
    }

    /// A row for a transform of `owner`. `None` if every row is in use.
    pub fn open(&mut self, owner: u32) -> Option<Booking> {
        let index = self.rows.iter().position(|row| row.serial == 0)?;
        *self.serial += 1;
        self.rows[index] = Row { owner: owner.into(), ..Row::zeroed() };
        compiler_fence(SeqCst);
        self.rows[index].serial = *self.serial;
        Some(Booking { index, serial: *self.serial })
    }

    /// Notes the source that a booking is about to decode.
    pub fn suspect(&mut self, booking: Booking, source: Suspect) {
        if self.rows[booking.index].serial == booking.serial {
            self.rows[booking.index].source = source;
        }
    }

    /// Reserves `bytes` of `budget`, or else holds the booking's place in line. It may pass an earlier booking
    /// only if that one is not kept waiting any longer for it.
    pub fn reserve(&mut self, booking: Booking, bytes: u64, budget: u64) -> bool {
        if self.rows[booking.index].serial != booking.serial {
            return false;
        }
        self.rows[booking.index].held = 0;
        let held_after =
            |serial| self.in_use().filter(|row| row.serial > serial).map(|row| row.held).sum::<u64>();
        let mut ahead = self.in_use().filter(|row| row.wanted > 0 && row.serial < booking.serial);
        let fits = held_after(0) + bytes <= budget
            && ahead.all(|row| held_after(row.serial) + bytes + row.wanted <= budget);
        drop(ahead);
        let row = &mut self.rows[booking.index];
        (row.held, row.wanted) = if fits { (bytes, 0) } else { (0, bytes) };
        fits
    }

    /// The bytes that all processes hold.
    pub fn reserved(&self) -> u64 {
        self.in_use().map(|row| row.held).sum()
    }

    /// The bytes that they hold or wait for.
    pub fn demand(&self) -> u64 {
        self.in_use().map(|row| row.held + row.wanted).sum()
    }

    /// Gives back a booking and its memory.
    pub fn close(&mut self, booking: Booking) {
        if self.rows[booking.index].serial == booking.serial {
            self.rows[booking.index].serial = 0;
        }
    }

    /// Gives back all that a process holds, as it leaves in good order.
    pub fn close_all(&mut self, owner: u32) {
        self.rows.iter_mut().filter(|row| row.owner == owner.into()).for_each(|row| row.serial = 0);
    }

    /// Takes back what dead processes held, and counts each death against the sources that were being read.
    pub fn reap(&mut self, mut is_alive: impl FnMut(u32) -> bool, now: Millis) {
        let mut owners: Vec<u64> = self.in_use().map(|row| row.owner).collect();
        owners.sort_unstable();
        owners.dedup();
        for owner in owners.into_iter().filter(|&owner| !is_alive(owner as u32)) {
            let was_reading = |row: &&Row| row.owner == owner && row.wanted == 0 && row.source != [0; 16];
            let mut sources: Vec<Suspect> = self.in_use().filter(was_reading).map(|row| row.source).collect();
            // Several sizes of one source are still one death.
            sources.sort_unstable();
            sources.dedup();
            self.close_all(owner as u32);
            sources.into_iter().for_each(|source| self.blame(source, now));
        }
    }

    fn blame(&mut self, source: Suspect, now: Millis) {
        let known = self.record(source, now);
        let deaths = 1 + known.map_or(0, |at| self.records[at].deaths);
        let oldest = || (0..SUSPECTS).min_by_key(|&at| self.records[at].until).unwrap_or(0);
        self.records[known.unwrap_or_else(oldest)] = Record { source, deaths, until: now + REMEMBERED_FOR };
    }

    fn record(&self, source: Suspect, now: Millis) -> Option<usize> {
        self.records.iter().position(|record| record.source == source && now < record.until)
    }

    fn in_use(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.serial != 0)
    }
}
