//! `image_store` and `image_lease`: the store crate, joined to a worker's threads, events and log.

mod consult;
mod crew;
mod errand;
mod herald;
mod witness;

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use coldgate_admission::Millis;
use coldgate_store::{Address, Leases, Store, Tiers};
use coldgate_telemetry::{StoreCounts, Stores};

pub use self::consult::{Consult, Step};
pub use self::herald::spread;
pub use self::witness::Counts;
use crate::config::MainConf;
use crate::nginx::process;

/// How long an exiting worker gives its last results and leases to reach the stores.
const FAREWELL: Duration = Duration::from_secs(1);

/// Every store and lease of a configuration. Locations that name the same one share its connections.
#[derive(Default)]
pub struct Cluster {
    stores: RefCell<Vec<(String, Arc<Store>)>>,
    leases: RefCell<Vec<(Duration, Arc<Leases>)>>,
}

impl Cluster {
    /// `words` are those of the directive, which tell it from any other.
    pub fn store(&self, words: String, address: Address) -> Arc<Store> {
        let known = |(known, _): &(String, _)| *known == words;
        kept(&self.stores, known, || (words.clone(), Store::new(address, witness::hear).into()))
    }

    /// `None` unless the store is Valkey.
    pub fn leases(&self, store: Arc<Store>, ttl: Duration) -> Option<Arc<Leases>> {
        let known = |(known, leases): &(_, Arc<Leases>)| *known == ttl && Arc::ptr_eq(leases.store(), &store);
        let new = Leases::new(Arc::clone(&store), ttl)?;
        Some(kept(&self.leases, known, || (ttl, new.into())))
    }

    /// One for each server.
    fn servers(&self) -> Vec<Arc<Store>> {
        let mut stores: Vec<_> = self.stores.borrow().iter().map(|(_, store)| Arc::clone(store)).collect();
        stores.sort_by_key(|store| (store.address().kind(), store.address().label.clone()));
        stores.dedup_by(|a, b| a.address().label == b.address().label);
        stores
    }
}

fn kept<K, T>(
    list: &RefCell<Vec<(K, Arc<T>)>>,
    is_it: impl Fn(&(K, Arc<T>)) -> bool,
    new: impl FnOnce() -> (K, Arc<T>),
) -> Arc<T> {
    let mut list = list.borrow_mut();
    let at = list.iter().position(is_it).unwrap_or_else(|| {
        list.push(new());
        list.len() - 1
    });
    Arc::clone(&list[at].1)
}

/// A location's `image_store` and `image_lease`.
pub struct Rule {
    tiers: Tiers,
    leases: Option<Arc<Leases>>,
}

impl Rule {
    /// `None` with neither. Without a store, the lease's server passes results on.
    pub fn new(stores: Vec<Arc<Store>>, leases: Option<Arc<Leases>>) -> Option<Self> {
        let tiers = if stores.is_empty() {
            Tiers::hand_over(Arc::clone(leases.as_ref()?.store()))
        } else {
            Tiers::new(stores)
        };
        Some(Self { tiers, leases })
    }

    /// After this the stores are given up on, whatever holds them up: a name server, or other requests.
    fn patience(&self) -> Millis {
        let stores = self.tiers.stores().iter().chain(self.leases.iter().map(|leases| leases.store()));
        stores.map(|store| store.address().timeout.as_millis() as Millis).sum::<Millis>() + 250
    }
}

/// Starts this worker's threads, if any store is configured.
pub fn start(main: &'static MainConf) -> io::Result<()> {
    let Some(counts) = main.store_counts.get() else { return Ok(()) };
    witness::install(counts);
    crew::start(main.cluster.leases.borrow().iter().map(|(_, leases)| leases))?;
    herald::start(main)
}

/// What the stores have done. Empty if there are none.
pub fn report(main: &MainConf) -> Stores {
    let is_used =
        |kind| main.cluster.stores.borrow().iter().any(|(_, store)| store.address().kind() as usize == kind);
    main.store_counts
        .get()
        .map(|counts| StoreCounts(counts.get()).read(is_used, process::unix_time()))
        .unwrap_or_default()
}

/// Call it as the worker exits.
pub fn stop(main: &MainConf) {
    let deadline = Instant::now() + FAREWELL;
    if crew::finish_writing(deadline) {
        main.cluster.leases.borrow().iter().for_each(|(_, leases)| leases.flush(deadline));
    }
}
