//! What all processes know of each upstream: its retry budget and its breaker.
//!
//! Like a [`Gate`](crate::Gate), it is a view over shared bytes. A row that a dying process leaves half written
//! only miscounts, and is right again after the next answer.

use bytemuck::{Pod, Zeroable};

use crate::Millis;
use crate::arena::Arena;

/// The seconds over which first tries and retries are counted.
const WINDOW: usize = 10;
/// Retries in a window that need no first tries to earn them, so that a quiet site can retry too.
const FLOOR: f64 = 5.0;
/// The rows that an upstream may be in.
const WAYS: usize = 8;

/// The terms of `cold_breaker`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Breaker {
    /// How many in a row open it.
    pub failures: u32,
    /// The least time between probes.
    pub cooldown: Millis,
}

/// Leave to go to an upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Its breaker is closed.
    Ordinary,
    /// As the one probe of an open breaker, which has this number.
    Probe(u64),
}

/// Whether an answer with this status counts against its upstream. A client could provoke a 501 or 505 at will.
pub fn is_failure(status: u16) -> bool {
    matches!(status, 429 | 500 | 502..=504 | 506..)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Second {
    number: u64,
    first_tries: u32,
    retries: u32,
}

/// One upstream.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Origin {
    name: u64,
    used: Millis,
    seconds: [Second; WINDOW],
    /// When the next probe may go. Zero while the breaker is closed.
    open_until: Millis,
    probes: u64,
    /// The process whose probe is out, or zero.
    prober: u32,
    failures: u32,
}

impl Origin {
    /// The row of the upstream whose name hashes to `name`, in `memory`, which is 8-aligned and starts as zeroes.
    /// If there is none, it takes that of the neighbour least recently used.
    pub fn find(memory: &mut [u8], name: u64, now: Millis) -> &mut Self {
        let sets = memory.len() / size_of::<[Self; WAYS]>();
        let set = &mut Arena(memory).array::<[Self; WAYS]>(sets)[(name % sets as u64) as usize];
        let row = set.iter_mut().min_by_key(|row| (row.name != name, row.used)).expect("a set has rows");
        if row.name != name {
            *row = Self { name, ..Self::zeroed() };
        }
        row.used = now;
        row
    }

    /// How many upstreams in `memory` have an open breaker. One that nobody asks for stays open, and is left out.
    pub fn count_open(memory: &mut [u8], now: Millis) -> u32 {
        const ASKED_WITHIN: Millis = 60_000;
        let len = memory.len() / size_of::<Self>();
        let rows = Arena(memory).array::<Self>(len).iter();
        rows.filter(|row| row.is_open() && now < row.open_until.max(row.used + ASKED_WITHIN)).count() as u32
    }

    /// Counts a first try towards the budget.
    pub fn note_first_try(&mut self) {
        self.this_second().first_tries += 1;
    }

    /// Takes a retry from a budget of `percent` of the recent first tries, if there is one left.
    pub fn take_retry(&mut self, percent: f64) -> bool {
        let recent = self.seconds.iter().filter(|second| second.number + WINDOW as u64 > self.used / 1000);
        let (first_tries, retries) =
            recent.fold((0, 1), |sum, second| (sum.0 + second.first_tries, sum.1 + second.retries));
        let is_left = f64::from(retries) <= f64::from(first_tries) * percent / 100.0 + FLOOR;
        self.this_second().retries += u32::from(is_left);
        is_left
    }

    fn this_second(&mut self) -> &mut Second {
        let number = self.used / 1000;
        let second = &mut self.seconds[number as usize % WINDOW];
        if second.number != number {
            *second = Second { number, ..Second::zeroed() };
        }
        second
    }

    /// Whether the breaker is open.
    pub fn is_open(&self) -> bool {
        self.open_until != 0
    }

    /// Whether [`Self::pass`] would refuse.
    pub fn refuses(&self, is_alive: impl FnOnce(u32) -> bool) -> bool {
        self.is_open() && (self.used < self.open_until || (self.prober != 0 && is_alive(self.prober)))
    }

    /// Lets a request of the process `owner` through the breaker, or not.
    pub fn pass(&mut self, owner: u32, is_alive: impl FnOnce(u32) -> bool) -> Option<Pass> {
        if self.refuses(is_alive) {
            None
        } else if self.is_open() {
            (self.prober, self.probes) = (owner, self.probes + 1);
            Some(Pass::Probe(self.probes))
        } else {
            Some(Pass::Ordinary)
        }
    }

    /// Notes how a request fared: `None` if it ended before that was known. While the breaker is open, only its
    /// probe counts, since any other set out before it opened.
    pub fn note(&mut self, breaker: &Breaker, pass: Pass, succeeded: Option<bool>, random: u64) {
        let is_probe = pass == Pass::Probe(self.probes) && self.prober != 0;
        if is_probe {
            self.prober = 0;
        }
        match succeeded.filter(|_| is_probe || !self.is_open()) {
            Some(true) => (self.failures, self.open_until) = (0, 0),
            Some(false) => {
                self.failures = self.failures.saturating_add(1);
                if is_probe || self.failures >= breaker.failures {
                    self.open_until = self.used + breaker.cooldown + random % (breaker.cooldown / 4 + 1);
                }
            }
            None => {}
        }
    }
}
