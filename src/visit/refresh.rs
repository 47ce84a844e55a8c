//! Renewing a copy in the background, shortly before it expires or while it is served stale.

use coldgate_admission::Ending;

use super::{Visit, begin_as, is_refresh};
use crate::gate::Seat;
use crate::nginx::{Exchange, Request, process};

/// The copy that a refresh is for.
pub struct Renewal {
    /// Worked out anew, the key might differ, as one with the time or a `map` of the connection would.
    pub key: Vec<u8>,
    /// Its expiry, if that is still to come.
    due: Option<u64>,
}

/// Whether this is a background update of nginx's that a refresh has replaced. The stale hit may have gone on to an
/// `error_page` by now.
pub fn is_replaced(request: Request<'_>) -> bool {
    let is_here = |plan| request.location().plan().is_some_and(|own| std::ptr::eq(own, plan));
    let parent = request.parent().filter(|_| request.is_background());
    parent.into_iter().flat_map(Visit::all).any(|stale| stale.took_over_update.get() && is_here(stale.plan))
}

impl Visit {
    pub(super) fn due(&self) -> Option<u64> {
        self.renews.as_ref()?.due
    }

    /// Lets a hit start a refresh under `cold_early_refresh`.
    pub(super) fn refresh_early(&self, exchange: &Exchange) {
        let may = self.plan.early_refresh && !is_refresh(exchange) && exchange.request().can_be_copied();
        if let Some(copy) = exchange.cache().filter(|_| may).and_then(|cache| cache.fresh_copy())
            && copy.is_due(process::unix_millis(), process::random)
        {
            self.start_refresh(exchange, Some(copy.expiry));
        }
    }

    /// Sends the expired copy under `cold_grace`.
    pub(super) fn serve_in_grace(&self, exchange: &Exchange) {
        let holds_flag = exchange.cache().is_some_and(|cache| cache.lock().is_some());
        self.end(exchange, Ending::Abandoned);
        if holds_flag || self.enforcing_seat().is_some() {
            self.start_refresh(exchange, None);
        }
        exchange.serve_stale();
    }

    /// Replaces nginx's background update, which would hold up the client's connection, with a refresh.
    pub(super) fn take_over_update(&self, exchange: &Exchange) {
        let Some(cache) = exchange.cache().filter(|cache| cache.has_update_posted()) else { return };
        // Whoever does the work holds the UPDATING flag, so that the gate can free it if its worker dies.
        cache.release();
        if exchange.request().can_be_copied() && !self.took_over_update.replace(true) {
            self.start_refresh(exchange, None);
        }
    }

    /// Whether this is a refresh of a copy that another is renewing, with no gate to find that out.
    pub(super) fn is_second_refresh(&self, exchange: &Exchange) -> bool {
        is_refresh(exchange)
            && self.enforcing_seat().is_none()
            && exchange.cache().is_some_and(|cache| cache.lock().is_none() && cache.expired_copy().is_some())
    }

    fn start_refresh(&self, exchange: &Exchange, due: Option<u64>) {
        let Some(cache) = exchange.cache() else { return };
        if self.enforcing_seat().is_none_or(|seat| seat.would_refresh(cache.key()))
            && !self.meets_breaker(exchange)
        {
            exchange.refresh_detached(|copy| begin_as(copy, Some(Renewal { key: cache.key_text(), due })));
        }
    }

    /// Without one, nginx's UPDATING flag is all that keeps refreshes apart.
    fn enforcing_seat(&self) -> Option<&Seat> {
        self.seat.as_ref().filter(|seat| !seat.rule.dry_run)
    }
}
