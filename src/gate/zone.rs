//! A `limit_cold_zone`: the gate that all workers share, and this worker's requests that wait on it.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;

use coldgate_admission::{Cursor, Ending, Gate, Limits, Lines, Load, Millis, Notice, sizing};
use coldgate_telemetry::Gauges;

use crate::meter::Meter;
use crate::nginx::log::{self, Level};
use crate::nginx::{Event, SharedZone, process, release_orphan, wakeup};

/// What a slot costs where it only proxies: buffers, and a TLS connection on either side.
const PROXY_SLOT_BYTES: u64 = 1 << 20;
const PROXY_WAIT: Millis = 5000;
const LOG_EVERY: Millis = 1000;

/// The limits as written. Where there is none, it depends on what the zone guards.
pub struct ZoneLimits {
    pub slots: Option<NonZeroU32>,
    pub queue: u32,
    pub wait: Option<Millis>,
}

/// A waiting request, as its line knows it.
pub(super) struct Waiter {
    pub news: Cell<Option<Ending>>,
    pub waker: Event,
}

impl Waiter {
    pub fn tell(&self, news: Option<Ending>) {
        self.news.set(news);
        self.waker.post();
    }
}

pub struct Zone {
    pub name: String,
    pub meter: Rc<Meter>,
    limits: ZoneLimits,
    memory: SharedZone,
    slot_bytes: Cell<u64>,
    default_wait: Cell<Millis>,
    pub(super) lines: RefCell<Lines<Rc<Waiter>>>,
    /// How far this worker has read the notices.
    read: Cell<Cursor>,
    next_log: Cell<Millis>,
    unlogged: Cell<u64>,
}

impl Zone {
    pub fn new(name: &str, memory: SharedZone, limits: ZoneLimits, meter: Meter) -> Self {
        Self {
            name: name.into(),
            meter: meter.into(),
            limits,
            memory,
            slot_bytes: PROXY_SLOT_BYTES.into(),
            default_wait: PROXY_WAIT.into(),
            lines: RefCell::default(),
            read: 0.into(),
            next_log: 0.into(),
            unlogged: 0.into(),
        }
    }

    /// Tells the defaults that a slot may hold this much memory, and that an ordinary burst queues this long.
    pub fn expect(&self, slot_bytes: u64, wait: Millis) {
        self.slot_bytes.set(self.slot_bytes.get().max(slot_bytes));
        self.default_wait.set(self.default_wait.get().max(wait));
    }

    /// How long a request may queue.
    pub fn wait(&self) -> Millis {
        self.limits.wait.unwrap_or(self.default_wait.get())
    }

    /// Puts this configuration's limits in force. A worker does it, because a reload may yet fail in the master.
    pub fn open(&self, cores: usize, memory: Option<u64>) {
        let (slots, queue, wait) = (self.limits.slots, self.limits.queue, self.wait());
        let slots =
            slots.map_or_else(|| sizing::slots(cores, memory, self.slot_bytes.get()), NonZeroU32::get);
        self.with(|gate| {
            // Anything held in this process's name was a dead namesake's.
            gate.reap(|owner| owner != process::id(), release_orphan);
            gate.set_limits(Limits { slots, queue, wait });
            self.read.set(gate.cursor());
        });
        if process::is_first_worker() {
            let (name, capacity) = (&self.name, Gate::capacity(self.memory.size()));
            log::write(
                Level::Notice,
                format_args!("limit_cold_zone \"{name}\": slots={slots} queue={queue} wait={wait}ms"),
            );
            if slots as usize + queue as usize > capacity {
                log::write(
                    Level::Warn,
                    format_args!(
                        "limit_cold_zone \"{name}\" is too small: it holds {capacity} slots and queue places in all"
                    ),
                );
            }
        }
    }

    /// Runs `work` under the zone's lock, and wakes the workers if it published anything.
    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Gate<'_>) -> T) -> T {
        self.memory.bytes().lock(|bytes| {
            let (result, cursor) = Gate::with(bytes, process::now(), |gate| (work(gate), gate.cursor()));
            if self.memory.counter().swap(cursor, SeqCst) != cursor {
                wakeup::ring();
            }
            result
        })
    }

    /// [`Gate::cursor`], without the lock: every hit reads it.
    pub(super) fn cursor(&self) -> Cursor {
        self.memory.counter().load(SeqCst)
    }

    /// Wakes the requests of this worker that new notices concern.
    pub fn deliver(&self) {
        if self.cursor() == self.read.get() {
            return;
        }
        let notices = self.with(|gate| gate.notices_since(self.read.replace(gate.cursor())));
        let mut lines = self.lines.borrow_mut();
        let Some(notices) = notices else { return lines.all().for_each(|waiter| waiter.waker.post()) };
        for (cursor, notice) in notices {
            let news = match notice {
                Notice::Fill(_, ending) => Some(ending),
                Notice::Turn(_) => None,
            };
            lines.call(cursor, notice).iter().for_each(|waiter| waiter.tell(news));
        }
    }

    /// What it holds now, added to `common`.
    pub fn gauges(&self, common: Gauges) -> Gauges {
        let Load { limits: Limits { slots, queue, .. }, working, refreshing, queued, keys } =
            self.with(|gate| gate.load());
        Gauges { slots, queue, working, refreshing, queued, keys_in_flight: keys, ..common }
    }

    /// Takes back what dead workers held.
    pub fn reap(&self) {
        self.with(|gate| gate.reap(process::is_alive, release_orphan));
    }

    /// If it is time for another line about refusals, how many have gone unlogged.
    pub(super) fn may_log(&self) -> Option<u64> {
        if process::now() < self.next_log.get() {
            self.unlogged.set(self.unlogged.get() + 1);
            return None;
        }
        self.next_log.set(process::now() + LOG_EVERY);
        Some(self.unlogged.take())
    }
}
