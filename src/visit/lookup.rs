//! From the cache to the gate.

use coldgate_admission::{Refusal, Verdict};
use coldgate_telemetry::Outcome;

use super::denial::Denial;
use super::{State, Visit, is_refresh, stale};
use crate::gate::{Claim, Seat};
use crate::nginx::{Exchange, Found, process};

impl Visit {
    pub(super) fn look_up(&self, exchange: &Exchange, may_lock: bool) {
        self.state.set(State::Lookup);
        if exchange.cache().is_none() {
            self.storage.prepare(exchange);
            if self.due().is_some() {
                exchange.settings().use_stale_on_failure();
            }
            if let Some(seat) = &self.seat {
                seat.start_listening();
                let may_share = !is_refresh(exchange) && !self.storage.may_be_authorized(exchange);
                exchange.settings().use_lock(exchange.settings().has_lock() && may_lock && may_share);
            }
        }
        match (exchange.look_up(self.due()), &self.seat) {
            (Found::Answer, _) => self.state.set(State::Done),
            (Found::Nothing, _) => self.approach(exchange),
            (Found::Locked, Some(seat)) => self.follow(exchange, seat, true),
            (Found::Reading, _) | (Found::Locked, None) => {}
        }
    }

    pub(super) fn look_again(&self, exchange: &Exchange, may_lock: bool) {
        exchange.cancel_wake();
        exchange.forget_lookup();
        self.look_up(exchange, may_lock);
    }

    /// The cache has nothing fresh.
    fn approach(&self, exchange: &Exchange) {
        if self.heed_leader(exchange) {
            return;
        }
        if !is_refresh(exchange) && stale::is_within_grace(self.plan, exchange) {
            return self.serve_in_grace(exchange);
        }
        if self.is_second_refresh(exchange) {
            return self.deny(exchange, Denial::Refused(Refusal::NotNow));
        }
        let Some(seat) = &self.seat else { return self.fill(exchange) };
        let Some(sharing) = self.storage.sharing(exchange) else {
            return self.look_again(exchange, true);
        };

        self.tell_arrival(exchange);
        if self.consult_stores(exchange, seat, sharing) {
            return;
        }
        let (key, lock) = exchange.cache().map(|cache| (cache.key(), cache.lock())).unwrap_or_default();
        // With a slot, its trip meets the breaker at once. Only then does an image know whether it needs one.
        let meets_breaker = self.meets_breaker(exchange);
        let claim = Claim { key, sharing, lock, may_wait: self.may_wait() && !meets_breaker };
        self.heed_verdict(
            exchange,
            seat,
            seat.arrive(exchange.request(), claim, exchange.waker()),
            meets_breaker,
        );
    }

    pub(super) fn heed_verdict(
        &self,
        exchange: &Exchange,
        seat: &Seat,
        verdict: Verdict,
        meets_breaker: bool,
    ) {
        match verdict {
            Verdict::Go(_) => self.fill(exchange),
            Verdict::Queue(_) if seat.rule.dry_run => {
                self.record.note(Outcome::DelayedDryRun);
                self.fill(exchange);
            }
            Verdict::Queue(_) => {
                self.record.note(Outcome::Delayed);
                self.storage.purges.watch(exchange);
                self.wait(exchange, State::Queued { until: process::now() + seat.rule.zone.wait() });
            }
            Verdict::Follow => self.follow(exchange, seat, false),
            Verdict::LookAgain => self.look_again(exchange, true),
            Verdict::Refuse(_) if meets_breaker => self.refuse(exchange, seat, Refusal::BreakerOpen),
            Verdict::Refuse(refusal) => self.refuse(exchange, seat, refusal),
        }
    }
}
