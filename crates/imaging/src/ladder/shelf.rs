//! Who wants which rung, and which rungs are kept.
//!
//! A [`Shelf`] is a view over bytes that its user shares between processes and guards with a lock. The samples
//! are elsewhere, in numbered slots. Times are in milliseconds. Nothing here can be wrong in a way that costs
//! more than a second decode.

use bytemuck::{Pod, Zeroable};

use super::{Label, Shape};

/// How long a rung is kept after its last use.
const KEPT_FOR: u64 = 2000;

/// How long a transform waits for a wider one that is still queued.
const PATIENCE: u64 = 250;

/// A row this old was left by a process that died, and whose id is in use again.
const FORGOTTEN_AFTER: u64 = 60_000;

const WANTS: usize = 512;
const SLOTS: usize = 256;

/// Names the bytes of a source.
pub type SourceId = [u64; 4];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Want {
    /// Zero if unused. Otherwise the order of arrival.
    serial: u64,
    source: SourceId,
    shape: Shape,
    since: u64,
    owner: u32,
    has_started: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    /// Zero if unused.
    serial: u64,
    source: SourceId,
    label: Label,
    used_at: u64,
    is_written: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rows {
    serial: u64,
    wants: [Want; WANTS],
    slots: [Slot; SLOTS],
}

/// A transform's row. It is void once it has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    index: usize,
    serial: u64,
}

/// A rung that can be read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kept {
    /// Where its samples are.
    pub slot: usize,
    /// The rest of it.
    pub label: Label,
}

/// A slot to write a rung to. It may hold the memory of an earlier one, which is quicker to reuse than to free.
#[derive(Debug)]
pub struct Claim {
    /// Whatever it holds past the end of the new rung should be freed.
    pub slot: usize,
    /// Other slots, whose memory should be freed.
    pub emptied: Vec<usize>,
    serial: u64,
}

/// What a transform should do next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Advice {
    /// A wider one is about to make its rung.
    Wait,
    /// Go on from this rung, which is its own.
    Take(Kept),
    /// Climb down from this rung, for itself and its followers.
    Climb(Kept),
    /// The same from a decode.
    Decode {
        /// Whether a narrower rung is kept. Wider requests are then likely to follow too.
        is_again: bool,
    },
}

/// The wants and the rungs of all processes.
pub struct Shelf<'a>(&'a mut Rows);

impl<'a> Shelf<'a> {
    /// The length of its memory.
    pub const BYTES: usize = size_of::<Rows>();

    /// The shelf in `memory`, which is 8-aligned and starts as zeroes.
    pub fn new(memory: &'a mut [u8]) -> Self {
        Self(bytemuck::from_bytes_mut(memory))
    }

    /// Enters a want. `None` if there are too many.
    pub fn join(&mut self, owner: u32, source: SourceId, shape: Shape, now: u64) -> Option<Place> {
        let index = self.0.wants.iter().position(|want| !want.is_open(now))?;
        let serial = self.next_serial();
        self.0.wants[index] = Want { serial, source, shape, since: now, owner, has_started: 0 };
        Some(Place { index, serial })
    }

    /// Never has two transforms wait for each other, or one for a process that is not alive.
    pub fn advise(&mut self, place: Place, now: u64, is_alive: impl Fn(u32) -> bool) -> Advice {
        let Some(&mut own) = self.want(place) else { return Advice::Decode { is_again: false } };
        let best = self.kept(own.source).filter(|kept| own.shape.is_served_by(kept.label.shape));
        let best = best.min_by_key(|kept| (!own.shape.is_met_by(kept.label.shape), kept.label.bytes()));
        best.iter().for_each(|kept| self.0.slots[kept.slot].used_at = now);
        let will_serve = |other: &Want| {
            other.leads(&own)
                && (other.has_started != 0 || now < own.since + PATIENCE)
                && is_alive(other.owner)
        };
        match best {
            Some(kept) if own.shape.is_met_by(kept.label.shape) => Advice::Take(kept),
            _ if self.0.wants.iter().filter(|other| other.is_open(now)).any(will_serve) => Advice::Wait,
            Some(kept) => Advice::Climb(kept),
            None => Advice::Decode { is_again: self.kept(own.source).next().is_some() },
        }
    }

    /// Grows whenever a transform joins or starts. Until then, one that has started need not ask for advice.
    pub fn changes(&self) -> u64 {
        self.0.serial
    }

    /// Tells the followers that the transform has a thread and its memory, so that it is worth waiting for.
    pub fn start(&mut self, place: Place) {
        self.want(place).into_iter().for_each(|want| want.has_started = 1);
        self.next_serial();
    }

    /// The rungs that others wait for this transform to make.
    pub fn followers(&mut self, place: Place, now: u64) -> Vec<Shape> {
        let Some(&mut own) = self.want(place) else { return Vec::new() };
        let is_met = |shape: Shape| self.kept(own.source).any(|kept| shape.is_met_by(kept.label.shape));
        let followers = self.0.wants.iter().filter(|other| other.is_open(now) && own.leads(other));
        followers.map(|other| other.shape).filter(|&shape| !is_met(shape)).collect()
    }

    /// Takes back a want.
    pub fn leave(&mut self, place: Place) {
        self.want(place).into_iter().for_each(|want| want.serial = 0);
    }

    /// Makes room for a rung, so that all of them together stay within `room` bytes.
    pub fn claim(&mut self, source: SourceId, label: Label, room: u64, now: u64) -> Option<Claim> {
        let mut emptied = self.sweep(room.checked_sub(label.bytes())?, now);
        let slots = &self.0.slots;
        let likeness = |&at: &usize| slots[emptied[at]].label.bytes().abs_diff(label.bytes());
        let slot = match (0..emptied.len()).min_by_key(likeness) {
            Some(at) => emptied.swap_remove(at),
            None => (0..SLOTS).min_by_key(|&slot| (slots[slot].serial != 0, slots[slot].used_at))?,
        };
        let serial = self.next_serial();
        self.0.slots[slot] = Slot { serial, source, label, used_at: now, is_written: 0 };
        Some(Claim { slot, emptied, serial })
    }

    /// Lets others read the rung.
    pub fn publish(&mut self, claim: &Claim) -> bool {
        let slot = &mut self.0.slots[claim.slot];
        slot.is_written |= u64::from(slot.serial == claim.serial);
        slot.serial == claim.serial
    }

    /// Stops offering a rung that could not be read.
    pub fn withdraw(&mut self, kept: &Kept) {
        let slot = &mut self.0.slots[kept.slot];
        slot.is_written &= u64::from(slot.label != kept.label);
    }

    /// Drops the rungs that have had their time, and then the least recently used, down to `room` bytes.
    /// Gives the slots whose memory should be freed.
    pub fn sweep(&mut self, room: u64, now: u64) -> Vec<usize> {
        let (mut bytes, slots) = (self.bytes(), &mut self.0.slots);
        let mut emptied: Vec<usize> = (0..SLOTS).filter(|&slot| slots[slot].serial != 0).collect();
        emptied.sort_unstable_by_key(|&slot| (slots[slot].used_at, slots[slot].serial));
        emptied.retain(|&slot| {
            let goes = bytes > room || slots[slot].used_at + KEPT_FOR <= now;
            if goes {
                (slots[slot].serial, bytes) = (0, bytes - slots[slot].label.bytes());
            }
            goes
        });
        emptied
    }

    /// Of all the rungs.
    pub fn bytes(&self) -> u64 {
        self.0.slots.iter().filter(|slot| slot.serial != 0).map(|slot| slot.label.bytes()).sum()
    }

    fn kept(&self, source: SourceId) -> impl Iterator<Item = Kept> {
        let is_kept = move |(_, slot): &(usize, &Slot)| {
            slot.serial != 0 && slot.is_written != 0 && slot.source == source
        };
        self.0.slots.iter().enumerate().filter(is_kept).map(|(slot, row)| Kept { slot, label: row.label })
    }

    fn want(&mut self, place: Place) -> Option<&mut Want> {
        Some(&mut self.0.wants[place.index]).filter(|want| want.serial == place.serial)
    }

    fn next_serial(&mut self) -> u64 {
        self.0.serial += 1;
        self.0.serial
    }
}

impl Want {
    fn is_open(&self, now: u64) -> bool {
        self.serial != 0 && now < self.since + FORGOTTEN_AFTER
    }

    fn leads(&self, other: &Self) -> bool {
        self.source == other.source
            && self.shape.covers(other.shape)
            && (self.serial < other.serial || !other.shape.covers(self.shape))
    }
}
