//! Serving an expired copy at once, and renewing it in the background.

use coldgate_admission::Ending;

use super::{Visit, begin_as, is_refresh};
use crate::gate::Seat;
use crate::nginx::Exchange;

impl Visit {
    /// Sends the expired copy under `cold_grace`.
    pub(super) fn serve_in_grace(&self, exchange: &Exchange) {
        let holds_flag = exchange.cache().is_some_and(|cache| cache.lock().is_some());
        self.end(exchange, Ending::Abandoned);
        if holds_flag || self.enforcing_seat().is_some() {
            self.start_refresh(exchange);
        }
        exchange.serve_stale();
    }

    /// Replaces nginx's background update, which would hold up the client's connection, with a refresh.
    pub(super) fn take_over_update(&self, exchange: &Exchange) {
        let Some(cache) = exchange.cache().filter(|cache| cache.has_update_posted()) else { return };
        // Whoever does the work holds the UPDATING flag, so that the gate can free it if its worker dies.
        cache.release();
        // A request with a body cannot be copied.
        if exchange.request().only_reads() && !self.took_over_update.replace(true) {
            self.start_refresh(exchange);
        }
    }

    /// Whether this is a refresh of a copy that another is renewing, with no gate to find that out.
    pub(super) fn is_second_refresh(&self, exchange: &Exchange) -> bool {
        is_refresh(exchange)
            && self.enforcing_seat().is_none()
            && exchange.cache().is_some_and(|cache| cache.lock().is_none() && cache.expired_copy().is_some())
    }

    fn start_refresh(&self, exchange: &Exchange) {
        let Some(cache) = exchange.cache() else { return };
        if self.enforcing_seat().is_none_or(|seat| seat.would_refresh(cache.key())) {
            // Worked out anew, the key might differ, as one with $request_method would for a HEAD.
            exchange.refresh_detached(|copy| begin_as(copy, Some(cache.key_text())));
        }
    }

    /// Without one, nginx's UPDATING flag is all that keeps refreshes apart.
    fn enforcing_seat(&self) -> Option<&Seat> {
        self.seat.as_ref().filter(|seat| !seat.rule.dry_run)
    }
}
