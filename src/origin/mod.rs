//! The way to an origin: resolving, retries and the breaker. It knows nothing of images or of the cache.

mod trip;

use std::rc::Rc;

use coldgate_admission::origins::{Breaker, Origin};
use coldgate_admission::retry::Retry;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use self::trip::{Failure, Halt, Stranger, Trip};
use crate::nginx::{Exchange, SharedZone, process};

/// A location's `cold_retry` and `cold_breaker`.
pub struct Rule {
    pub retry: Option<Retry>,
    pub breaker: Option<Breaker>,
    /// Whether an open breaker is only noted.
    pub dry_run: bool,
    pub table: Rc<SharedZone>,
}

/// What tells one upstream from another.
#[derive(Clone, Copy)]
pub struct Name(u64);

impl Name {
    pub fn new(host: &[u8], port: u16) -> Self {
        Self(xxh3_64_with_seed(&host.to_ascii_lowercase(), port.into()))
    }

    /// That of the exchange's `*_pass`.
    pub fn of(exchange: &Exchange) -> Self {
        let destination = exchange.destination();
        Self::new(destination.host, destination.port)
    }
}

impl Rule {
    /// Whether a request to that upstream would be stopped by its breaker just now.
    pub fn refuses(&self, name: Name) -> bool {
        self.enforces_breaker() && self.with(name, |origin| origin.refuses(process::is_alive))
    }

    fn enforces_breaker(&self) -> bool {
        self.breaker.is_some() && !self.dry_run
    }

    fn with<T>(&self, name: Name, work: impl FnOnce(&mut Origin) -> T) -> T {
        self.table.bytes().lock(|bytes| work(Origin::find(bytes, name.0, process::now())))
    }
}
