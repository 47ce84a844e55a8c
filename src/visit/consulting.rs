//! What a cold image request does about other replicas: it looks into the stores with no slot, and tries the lease with one.

use coldgate_admission::{Ending, Key, Refusal, Sharing, Verdict};
use coldgate_telemetry::Outcome;

use super::{State, Visit, is_refresh};
use crate::cluster::{Consult, Step};
use crate::gate::{Claim, Seat};
use crate::image::Order;
use crate::nginx::{Exchange, process};

impl Visit {
    /// Takes its key and starts to look. False if it should go to the gate as if there were no stores.
    pub(super) fn consult_stores(&self, exchange: &Exchange, seat: &Seat, sharing: Sharing) -> bool {
        let rule = self.image.as_ref().and_then(|order| order.cluster(exchange.request()));
        let (Some(rule), Some(cache)) = (rule, exchange.cache()) else { return false };
        let key: Key = cache.key();
        if sharing != Sharing::Leads || !self.may_wait() || (is_refresh(exchange) && !seat.would_refresh(key))
        {
            return false;
        }
        match seat.lead(exchange.request(), key, cache.lock()) {
            Verdict::Go(_) => {}
            Verdict::Refuse(_) => return false,
            verdict => {
                self.heed_verdict(exchange, seat, verdict, false);
                return true;
            }
        }
        let consult = self.consult.get_or_init(|| {
            Consult::new(rule, &seat.rule.location, cache, self.due(), exchange.waker()).into()
        });
        self.storage.purges.watch(exchange);
        self.take_step(exchange, seat, consult, consult.look());
        true
    }

    pub(super) fn take_step(&self, exchange: &Exchange, seat: &Seat, consult: &Consult, step: Step) {
        let (request, now) = (exchange.request(), process::now());
        let timeout = self.plan.image.as_ref().map_or(0, |rule| rule.timeout);
        let deadline = self.record.first_waited().unwrap_or(now) + timeout;
        let wait = |until: u64| {
            self.state.set(State::Consulting);
            exchange.waker().post_after(until.saturating_sub(now));
            exchange.watch_client(true);
        };
        match step {
            Step::Asking(until) => wait(until),
            Step::Held(_) if now >= deadline && seat.rule.dry_run => self.make(exchange),
            Step::Held(_) if now >= deadline => self.turn_away(exchange, Refusal::ReplicaTooSlow),
            Step::Held(until) => {
                self.record.note(Outcome::Coalesced);
                self.record.start_clock();
                wait(until.min(deadline));
            }
            Step::Found(socket, store) => {
                self.record.note_found();
                request.assign("image_store", || store.into());
                self.state.set(State::Filling);
                exchange.serve_from(socket, timeout);
            }
            Step::Missing if self.has_waited_out.get() => self.turn_away(exchange, Refusal::WaitedOut),
            Step::Missing => {
                let cache = exchange.cache().expect("only a request with a key consults");
                let meets_breaker = self.meets_breaker(exchange);
                let claim = Claim {
                    key: cache.key(),
                    sharing: Sharing::Leads,
                    lock: cache.lock(),
                    may_wait: !meets_breaker,
                };
                match seat.ask_for_slot(request, claim, exchange.waker()) {
                    // Its followers share that, or each would look into the stores in turn.
                    Verdict::Refuse(refusal) if !seat.rule.dry_run && !is_refresh(exchange) => {
                        self.turn_away(exchange, if meets_breaker { Refusal::BreakerOpen } else { refusal });
                    }
                    verdict => self.heed_verdict(exchange, seat, verdict, meets_breaker),
                }
            }
            Step::Beaten => {
                seat.give_back_slot();
                self.take_step(exchange, seat, consult, consult.look());
            }
            Step::Cleared => self.make(exchange),
        }
    }

    /// Another replica may have made the result while it queued. False if there is nowhere to look.
    pub(super) fn look_a_last_time(&self, exchange: &Exchange, seat: &Seat) -> bool {
        let Some(consult) = self.consult.get() else { return false };
        self.has_waited_out.set(true);
        seat.stop_waiting();
        self.take_step(exchange, seat, consult, Step::Beaten);
        true
    }

    /// Passes on a result that nginx has stored, and so has found fit to share.
    pub(super) fn publish(&self, ending: Ending) {
        let made = self.image.as_ref().and_then(Order::made).filter(|_| ending == Ending::Stored);
        self.consult
            .get()
            .filter(|_| ending != Ending::Abandoned)
            .into_iter()
            .for_each(|consult| consult.publish(made));
    }
}
