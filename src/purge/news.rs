//! Telling the fills in flight, in every worker, of a purge. What they are fetching may be what it is to remove.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;

use coldgate_admission::bulletin;

use super::selector::Selector;
use crate::nginx::{Cache, Event, SharedBytes, SharedZone, main_conf, wakeup};

/// Room for some hundreds of purges, which need only last until each worker's next turn.
pub const NEWS_BYTES: usize = 256 * 1024;

/// A purge that concerns a fill.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blow {
    Soft,
    Hard,
}

thread_local! {
    static LOOKOUTS: RefCell<BTreeMap<u64, Event>> = const { RefCell::new(BTreeMap::new()) };
    /// How far the news went when this worker last woke its fills.
    static SEEN: Cell<u64> = const { Cell::new(0) };
    /// The last stretch that was read. Most fills ask for the same.
    static READ: RefCell<(Range<u64>, Rc<[Selector]>)> = RefCell::default();
}

fn zone() -> &'static SharedZone {
    &main_conf().expect("a worker has a configuration").common().purges
}

/// Any thread may.
pub(super) fn announce(news: SharedBytes, selector: &Selector) {
    let line = selector.to_bytes();
    news.lock(|ring| news.counter().store(bulletin::post(ring, news.counter().load(SeqCst), &line), SeqCst));
    wakeup::write();
}

/// Wakes this worker's fills, if there has been a purge.
pub fn wake_fills() {
    let latest = zone().counter().load(SeqCst);
    if SEEN.replace(latest) != latest {
        LOOKOUTS.with_borrow(|lookouts| lookouts.values().for_each(Event::post));
    }
}

/// One fill's watch for purges.
pub struct Lookout {
    number: u64,
    read: Cell<u64>,
}

impl Lookout {
    /// `waker` fires after each purge from now on.
    pub fn new(waker: &Event) -> Self {
        LOOKOUTS.with_borrow_mut(|lookouts| {
            let number = lookouts.last_key_value().map_or(0, |(last, _)| last + 1);
            lookouts.insert(number, waker.clone());
            Self { number, read: zone().counter().load(SeqCst).into() }
        })
    }

    /// The hardest purge of the entry since the last call.
    pub fn news(&self, cache: Cache<'_>) -> Option<Blow> {
        let latest = zone().counter().load(SeqCst);
        let unread = Some(self.read.replace(latest)..latest).filter(|unread| !unread.is_empty())?;
        let entry = main_conf()?.sites.borrow().entry(cache.key().cache, &cache.key_text());
        let blow =
            |selector: &Selector| if selector.softness(&entry).is_some() { Blow::Soft } else { Blow::Hard };
        read(unread).iter().filter(|selector| selector.matches(&entry)).map(blow).max()
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        LOOKOUTS.with_borrow_mut(|lookouts| lookouts.remove(&self.number));
    }
}

/// News that has been lost is taken for a purge of everything.
fn read(stretch: Range<u64>) -> Rc<[Selector]> {
    READ.with_borrow_mut(|(last, selectors)| {
        if *last != stretch {
            let zone = zone();
            let lines =
                zone.bytes().lock(|ring| bulletin::read(ring, zone.counter().load(SeqCst), stretch.clone()));
            let parse = |lines: Vec<u8>| {
                serde_json::Deserializer::from_slice(&lines).into_iter().collect::<Result<_, _>>().ok()
            };
            *selectors = lines.and_then(parse).unwrap_or_else(|| [Selector::from_bytes(None)].into());
            *last = stretch;
        }
        Rc::clone(selectors)
    })
}
