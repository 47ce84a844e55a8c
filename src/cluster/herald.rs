//! Purges between replicas: a thread that passes on this one's, and in the first worker carries out the others'.

use std::io;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use coldgate_store::{Name, PurgeLog, Store};
use crossbeam_channel::{Receiver, Sender};

use super::crew::{self, Word};
use super::witness;
use crate::config::MainConf;
use crate::nginx::log::Level;
use crate::nginx::{CacheStore, process};
use crate::purge::{Selector, Tally, Walks};

/// How often the quickest store is asked for news, and each of the others. All are synced now and then in any case.
const ASK_EVERY: Duration = Duration::from_secs(1);
const ASK_OTHERS_EVERY: Duration = Duration::from_secs(10);
const SYNC_EVERY: Duration = Duration::from_secs(60);

/// How long the answer to a purge waits for the void results to be removed from the stores.
const SWEEP_PATIENCE: Duration = Duration::from_secs(10);

/// nginx's cache loader deletes any file that it does not know, except in a directory named `temp`.
const DIRECTORY: &str = "temp/coldgate-purges";

struct Herald {
    log: PurgeLog<Selector>,
    stores: Vec<Arc<Store>>,
    walks: Walks,
    own: Sender<(Selector, Sender<Tally>)>,
    sweeps: Sender<Sweep>,
}

/// Its sender is dropped when it is done.
type Sweep = (Arc<Store>, Vec<String>, Sender<()>);

static HERALD: OnceLock<Herald> = OnceLock::new();

pub fn start(main: &'static MainConf) -> io::Result<()> {
    let sites = main.sites.borrow();
    // With no cache there is nothing to purge, and no location that uses the stores.
    let Some(cache) = CacheStore::all().min_by_key(|cache| cache.id) else {
        witness::note_caught_up();
        return Ok(());
    };
    let ((own, purges), (sweeps, to_sweep)) =
        (crossbeam_channel::unbounded(), crossbeam_channel::unbounded::<Sweep>());
    let new = Herald {
        log: PurgeLog::new(cache.directory.join(DIRECTORY), Selector::from_bytes),
        stores: main.cluster.servers(),
        walks: Walks::of_this_worker(&sites, main.common().purges.bytes())?,
        own,
        sweeps,
    };
    let herald = HERALD.get_or_init(|| new);
    process::spawn("cold-sweep", move || {
        to_sweep.iter().for_each(|(store, starts, _done)| PurgeLog::<Selector>::sweep(&store, &starts));
    })?;
    process::spawn("cold-spread", move || herald.spread_own(&purges))?;
    if process::is_first_worker() { process::spawn("cold-herald", || herald.watch()) } else { Ok(()) }
}

pub fn log() -> &'static PurgeLog<Selector> {
    &HERALD.get().expect("a worker with stores has started it").log
}

/// Carries out a purge here and passes it on. Without stores, it gives the selector back.
pub fn spread(selector: Selector) -> Result<Receiver<Tally>, Selector> {
    let Some(herald) = HERALD.get() else { return Err(selector) };
    let (done, tally) = crossbeam_channel::bounded(1);
    herald.own.send((selector, done)).map(|()| tally).map_err(|unsent| unsent.0.0)
}

impl Herald {
    /// Purges that come together share their syncs, their walk and their sweeps.
    fn spread_own(&self, purges: &Receiver<(Selector, Sender<Tally>)>) {
        for first in purges {
            let _ = self.log.write_back();
            let batch: Vec<_> = [first].into_iter().chain(purges.try_iter()).collect();
            let start = |(selector, done): (Selector, _)| {
                (self.log.add(&selector.to_bytes()), self.walks.start(selector), done)
            };
            let started: Vec<_> = batch.into_iter().map(start).collect();
            let (sweeping, swept) = crossbeam_channel::bounded(0);
            let unreached: Vec<&str> = self
                .stores
                .iter()
                .filter(|store| !self.sync(store, &sweeping))
                .map(|store| &*store.address().label)
                .collect();
            drop(sweeping);
            let walked: Vec<_> = started
                .into_iter()
                .map(|((id, file), walk, done)| (self.finish(&id, &walk), file.err(), done))
                .collect();
            let _ = swept.recv_timeout(SWEEP_PATIENCE);
            for (tally, unrecorded, done) in walked {
                let Some(mut tally) = tally else { continue };
                tally.unspread = (unreached.len() == self.stores.len()).then(|| match unrecorded {
                    Some(error) => format!("It has not reached the other replicas, and could not be recorded: {error}. Repeat it."),
                    None => "It has not reached the other replicas yet. It is passed on as soon as a store answers.".into(),
                });
                tally.unreached = unreached.iter().map(ToString::to_string).collect();
                let _ = done.send(tally);
            }
        }
    }

    fn watch(&self) {
        let start = Instant::now();
        // For each store: its version at the last sync, when that was, and when to ask next.
        let mut seen = vec![(None, start, start); self.stores.len()];
        let (nobody, _) = crossbeam_channel::bounded(0);
        let mut was_recorded = true;
        loop {
            let mut is_first = true;
            for (store, (known, synced_at, next)) in self.stores.iter().zip(&mut seen) {
                if is_first || *next <= Instant::now() {
                    let version = self.log.version_with(store);
                    if version.is_some() && (version != *known || synced_at.elapsed() > SYNC_EVERY) {
                        *known = version.filter(|_| self.sync(store, &nobody));
                        *synced_at = Instant::now();
                    } else {
                        *known = version;
                    }
                    *next = Instant::now() + if known.is_some() { ASK_OTHERS_EVERY } else { Duration::ZERO };
                    is_first &= known.is_none();
                }
            }
            was_recorded = self
                .log
                .write_back()
                .inspect_err(|error| {
                    if was_recorded {
                        complain(error)
                    }
                })
                .is_ok();
            self.carry_out();
            witness::note_caught_up();
            thread::sleep(ASK_EVERY);
        }
    }

    /// Walks for the pending purges.
    fn carry_out(&self) {
        let (pending, may_have_missed) = self.log.pending();
        if may_have_missed {
            let walk = self.walks.start(Selector::from_bytes(None));
            let _ = walk.recv().map(|_| pending.iter().for_each(|(id, _)| self.log.finish(id)));
        } else {
            let walks: Vec<_> = pending
                .iter()
                .map(|(id, selector)| (id, self.walks.start(Selector::clone(selector))))
                .collect();
            for tally in walks.into_iter().filter_map(|(id, walk)| self.finish(id, &walk)) {
                crew::say(Word::Purged(tally));
            }
        }
    }

    fn finish(&self, id: &str, walk: &Receiver<Tally>) -> Option<Tally> {
        walk.recv().ok().inspect(|_| self.log.finish(id))
    }

    /// Whether the store answered.
    fn sync(&self, store: &Arc<Store>, sweeping: &Sender<()>) -> bool {
        let Some(news) = self.log.sync(store) else { return false };
        // Whoever tells a store of a purge sweeps it.
        let paths = news.iter().flat_map(|selector| selector.source_paths());
        let mut starts: Vec<String> = paths.map(|(path, is_prefix)| Name::start(&path, is_prefix)).collect();
        starts.sort_unstable();
        starts.dedup_by(|later, earlier| later.starts_with(&*earlier));
        let _ = self.sweeps.send((Arc::clone(store), starts, sweeping.clone()));
        true
    }
}

fn complain(error: &io::Error) {
    crew::say(Word::Log(
        Level::Error,
        format!("cannot record a purge in the cache's \"{DIRECTORY}\", so it is kept in memory: {error}"),
    ));
}
