//! What the shared stores and the lease have done. Any thread may count, with no lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;

/// The engines. A store is given by its place here.
pub const STORES: [&str; 2] = ["valkey", "s3"];

/// What a store is used for. An operation is given by its place here.
pub(crate) const OPERATIONS: [&str; 4] = ["read", "write", "lease", "purge"];

pub(crate) const LOOKUPS: [&str; 3] = ["hit", "miss", "damaged"];
pub(crate) const REQUESTS: [&str; 3] = ["ok", "failed", "skipped"];
pub(crate) const LEASES: [&str; 3] = ["taken", "taken_over", "waited"];

/// In seconds. A failure that nothing has repeated for so long is no longer reported.
const FAILING_FOR: u64 = 60;

/// An operation's counts, when it last failed unless it has worked since, and when that was last logged.
const PER_OPERATION: usize = REQUESTS.len() + 2;
const PER_STORE: usize = LOOKUPS.len() + OPERATIONS.len() * PER_OPERATION;

/// The size of [`StoreCounts`].
pub const STORE_WORDS: usize = STORES.len() * PER_STORE + LEASES.len() + 1;

/// Something that a store did. The numbers are operations.
#[derive(Clone, Copy, Debug)]
pub enum StoreEvent {
    /// It had a fresh result.
    Hit,
    /// It had none.
    Miss,
    /// It had one that could not be read.
    Damaged,
    /// It did as it was asked.
    Worked(usize),
    /// It did not.
    Failed(usize),
    /// It was not asked, or not waited for.
    Skipped(usize),
}

/// What a request did about a lease.
#[derive(Clone, Copy, Debug)]
pub enum LeaseEvent {
    /// It got it at once.
    Taken,
    /// It got it after waiting for a replica that stored nothing.
    TakenOver,
    /// It began to wait for another replica.
    Waited,
}

/// What is worth a line in the log, with the name of the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It has failed, and that has not been logged for a minute.
    Failing(&'static str),
    /// It works again.
    Recovered(&'static str),
}

/// A view over words that all workers share, and that start as zeroes.
#[derive(Clone, Copy)]
pub struct StoreCounts<'a>(pub &'a [AtomicU64; STORE_WORDS]);

/// A copy of the counts.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Stores {
    pub(crate) stores: Vec<Store>,
    #[serde(skip)]
    pub(crate) leases: Vec<u64>,
    /// Whether it may still have entries that were purged while it was down.
    pub(crate) is_catching_up: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Store {
    pub name: &'static str,
    /// The operations that are failing.
    pub failing: Vec<&'static str>,
    #[serde(skip)]
    pub lookups: Vec<u64>,
    #[serde(skip)]
    pub requests: Vec<Vec<u64>>,
}

impl<'a> StoreCounts<'a> {
    /// `now` is in seconds since 1970.
    pub fn note(self, store: usize, event: StoreEvent, now: u64) -> Option<Change> {
        let lookup = |at: usize| {
            self.store(store)[at].fetch_add(1, Relaxed);
            None
        };
        let (operation, outcome) = match event {
            StoreEvent::Hit => return lookup(0),
            StoreEvent::Miss => return lookup(1),
            StoreEvent::Damaged => return lookup(2),
            StoreEvent::Worked(operation) => (operation, 0),
            StoreEvent::Failed(operation) => (operation, 1),
            StoreEvent::Skipped(operation) => (operation, 2),
        };
        let (words, name) = (self.operation(store, operation), OPERATIONS[operation]);
        let [.., failed_at, logged_at] = words else { unreachable!("an operation has its words") };
        words[outcome].fetch_add(1, Relaxed);
        match event {
            StoreEvent::Worked(_) => (failed_at.swap(0, Relaxed) != 0).then_some(Change::Recovered(name)),
            StoreEvent::Failed(_) => {
                failed_at.store(now, Relaxed);
                let is_due = |logged: u64| (now >= logged + FAILING_FOR).then_some(now);
                logged_at.fetch_update(Relaxed, Relaxed, is_due).is_ok().then_some(Change::Failing(name))
            }
            _ => None,
        }
    }

    /// Counts it.
    pub fn note_lease(self, event: LeaseEvent) {
        self.0[STORES.len() * PER_STORE + event as usize].fetch_add(1, Relaxed);
    }

    /// The purges that the stores had at the start have been carried out.
    pub fn note_caught_up(self) {
        self.0[STORE_WORDS - 1].store(1, Relaxed);
    }

    /// Of the stores for which `is_used`.
    pub fn read(self, is_used: impl Fn(usize) -> bool, now: u64) -> Stores {
        let values = |words: &[AtomicU64]| words.iter().map(|word| word.load(Relaxed)).collect::<Vec<_>>();
        let read = |store: usize| {
            let requests: Vec<_> =
                (0..OPERATIONS.len()).map(|operation| values(self.operation(store, operation))).collect();
            let is_failing = |words: &&Vec<u64>| words[REQUESTS.len()] + FAILING_FOR > now;
            let failing = OPERATIONS
                .into_iter()
                .zip(&requests)
                .filter(|(_, words)| is_failing(words))
                .map(|(name, _)| name);
            Store {
                name: STORES[store],
                failing: failing.collect(),
                lookups: values(&self.store(store)[..LOOKUPS.len()]),
                requests,
            }
        };
        let stores = (0..STORES.len()).filter(|&store| is_used(store)).map(read).collect();
        let leases = values(&self.0[STORES.len() * PER_STORE..][..LEASES.len()]);
        Stores { stores, leases, is_catching_up: self.0[STORE_WORDS - 1].load(Relaxed) == 0 }
    }

    fn store(self, store: usize) -> &'a [AtomicU64] {
        &self.0[store * PER_STORE..][..PER_STORE]
    }

    fn operation(self, store: usize, operation: usize) -> &'a [AtomicU64] {
        &self.store(store)[LOOKUPS.len() + operation * PER_OPERATION..][..PER_OPERATION]
    }
}

impl Stores {
    /// As in `valkey_write_failing`.
    pub(crate) fn problems(&self) -> impl Iterator<Item = String> {
        self.stores.iter().flat_map(|store| {
            store.failing.iter().map(|operation| format!("{}_{operation}_failing", store.name))
        })
    }
}
