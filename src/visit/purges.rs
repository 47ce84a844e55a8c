//! Purges that overtake a request while it queues or fills.

use std::cell::{Cell, RefCell};

use super::stale;
use crate::nginx::Exchange;
use crate::purge::{Blow, Lookout};

#[derive(Default)]
pub struct Purges {
    lookout: RefCell<Option<Lookout>>,
    blow: Cell<Option<Blow>>,
    has_removed_copy: Cell<bool>,
}

impl Purges {
    /// Call it as it starts to queue, and again as it starts to fill: no earlier purge concerns what it fetches.
    pub fn watch(&self, exchange: &Exchange) {
        self.hear(exchange);
        self.blow.set(None);
        if exchange.cache().is_some() {
            self.lookout.borrow_mut().get_or_insert_with(|| Lookout::new(exchange.waker()));
        }
    }

    pub fn stop_watching(&self, exchange: &Exchange) {
        self.hear(exchange);
        self.lookout.take();
    }

    /// Whether its entry has been purged since the last call.
    pub fn hear(&self, exchange: &Exchange) -> bool {
        let blow = self.lookout.borrow().as_ref().and_then(|lookout| lookout.news(exchange.cache()?));
        self.blow.set(self.blow.get().max(blow));
        if blow == Some(Blow::Hard) {
            self.has_removed_copy.set(true);
            stale::forbid(exchange);
        }
        blow.is_some()
    }

    /// The hardest purge of its entry since its fill began.
    pub fn blow(&self) -> Option<Blow> {
        self.blow.get()
    }

    /// Whether the expired copy that it has open has been removed by one.
    pub fn has_removed_copy(&self) -> bool {
        self.has_removed_copy.get()
    }
}
