//! One store of either engine, which is left alone for a while after it has failed.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::Address;
use crate::s3::S3;
use crate::valkey::Valkey;

/// After a failure, one request in this time finds out whether the store is back.
const PAUSE: Duration = Duration::from_secs(2);

/// An engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Or Redis, or Dragonfly.
    Valkey,
    /// Or anything that speaks its protocol.
    S3,
}

/// What a store is used for. A full one fails at some of these and not at others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Looking for a result.
    Read,
    /// Storing one.
    Write,
    /// Taking, keeping or giving up a lease.
    Lease,
    /// Passing on a purge, or looking for one.
    Purge,
}

/// Something that a store did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// It had a fresh result.
    Hit,
    /// It had none, or one that has expired or been purged.
    Miss,
    /// It had one that could not be read.
    Damaged,
    /// It did as it was asked.
    Worked(Operation),
    /// It did not, for this reason, which holds no secret.
    Failed(Operation, &'a str),
    /// It was not asked, since it has just failed or is too far behind.
    Skipped(Operation),
}

/// Hears of each [`Event`], on the thread that met it, with the store's kind and label.
pub type Witness = fn(Kind, &str, Event<'_>);

pub(crate) struct Failure {
    pub reason: String,
    /// Whether it answered at all.
    pub is_refusal: bool,
}

impl Failure {
    pub fn refusal(reason: String) -> Self {
        Self { reason, is_refusal: true }
    }
}

pub(crate) type Answer<T> = Result<T, Failure>;

/// What both engines do. Names are of letters, digits and `-_./`.
pub(crate) trait Objects {
    fn get(&self, name: &str) -> Answer<Option<Vec<u8>>>;

    /// It need not be kept for more than `seconds`.
    fn put(&self, name: &str, bytes: &[u8], seconds: u64) -> Answer<()>;

    /// Removes every object whose name has one of these starts.
    fn remove_under(&self, starts: &[String]) -> Answer<()>;

    fn purge_ids(&self) -> Answer<Vec<String>>;

    fn get_purge(&self, id: &str) -> Answer<Option<Vec<u8>>>;

    fn put_purge(&self, id: &str, bytes: &[u8]) -> Answer<()>;

    fn remove_purges(&self, ids: &[String]) -> Answer<()>;
}

pub(crate) enum Engine {
    Valkey(Valkey),
    S3(S3),
}

impl Engine {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Valkey(_) => Kind::Valkey,
            Self::S3(_) => Kind::S3,
        }
    }
}

/// A store. It connects when it is first used.
pub struct Store {
    pub(crate) address: Address,
    witness: Witness,
    /// For each operation that has failed, when it may be tried again.
    paused: Mutex<[Option<Instant>; 4]>,
}

impl Store {
    /// Makes no connection.
    pub fn new(address: Address, witness: Witness) -> Self {
        Self { address, witness, paused: Mutex::default() }
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Tells the witness.
    pub fn tell(&self, event: Event<'_>) {
        (self.witness)(self.address.kind(), &self.address.label, event);
    }

    /// `None` if it failed, or was not tried.
    pub(crate) fn with<T>(
        &self,
        operation: Operation,
        work: impl FnOnce(&dyn Objects) -> Answer<T>,
    ) -> Option<T> {
        self.attempt(operation, || match &self.address.engine {
            Engine::Valkey(valkey) => work(valkey),
            Engine::S3(s3) => work(s3),
        })
    }

    pub(crate) fn attempt<T>(&self, operation: Operation, work: impl FnOnce() -> Answer<T>) -> Option<T> {
        let (own, now) = (operation as usize, Instant::now());
        let is_paused = locked(&self.paused)[own].as_mut().is_some_and(|until| {
            let is_paused = now < *until;
            *until = if is_paused { *until } else { now + PAUSE + self.address.timeout };
            is_paused
        });
        if is_paused {
            self.tell(Event::Skipped(operation));
            return None;
        }
        let answer = work();
        let (mut paused, until) = (locked(&self.paused), Some(Instant::now() + PAUSE));
        match &answer {
            Ok(_) => paused[own] = None,
            Err(Failure { is_refusal: true, .. }) => paused[own] = until,
            // Only a few requests are large, or slow for a good reason.
            Err(_) if matches!(operation, Operation::Write | Operation::Purge) => paused[own] = until,
            Err(_) => paused.fill(until),
        }
        drop(paused);
        self.tell(
            answer
                .as_ref()
                .map_or_else(|it| Event::Failed(operation, &it.reason), |_| Event::Worked(operation)),
        );
        answer.ok()
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
