//! What a request does with its slot: a trip to its origin, or an image.

use coldgate_admission::{Ending, Millis, Refusal};
use coldgate_telemetry::Event;

use super::denial::Denial;
use super::{Fault, State, Visit, is_refresh};
use crate::disk;
use crate::gate::Seat;
use crate::image::{Progress, Turn};
use crate::nginx::{Answer, End, Exchange, Setback, process};
use crate::origin::{Failure, Halt, Name, Trip};

/// How often a request whose image is being made looks whether anybody still wants it.
const WANTED_EVERY: Millis = 25;

impl Visit {
    /// It has a slot, or needs none.
    pub(super) fn fill(&self, exchange: &Exchange) {
        self.seat.iter().for_each(Seat::stop_waiting);
        match (self.consult.get(), &self.seat) {
            (Some(consult), Some(seat)) => self.take_step(exchange, seat, consult, consult.try_lease()),
            _ => self.make(exchange),
        }
    }

    /// It has the lease too, or needs none.
    pub(super) fn make(&self, exchange: &Exchange) {
        self.record.note_admitted();
        self.storage.purges.watch(exchange);
        match &self.image {
            Some(order) => {
                self.state.set(State::Collecting);
                // Others may be waiting for a result that can be stored, or for its source.
                exchange.watch_client(exchange.cache().is_none_or(|cache| !cache.may_store()));
                let turn = Turn { plan: self.plan, seat: self.seat.as_ref(), due: self.due() };
                self.consult.get().into_iter().for_each(|consult| order.share(consult.previous()));
                self.advance(exchange, order.start(exchange, turn));
            }
            None => {
                self.state.set(State::Filling);
                let trip = self.trip.get_or_init(|| {
                    Trip::new(exchange, self.plan.origin.as_ref(), &self.plan.meter, None).into()
                });
                self.heed_trip(exchange, trip.start(exchange));
            }
        }
    }

    pub(super) fn keep_filling(&self, exchange: &Exchange) {
        match self.trip.get() {
            Some(trip) => self.heed_trip(exchange, trip.go_on(exchange, || self.wants_retry(exchange))),
            None => self.keep_transforming(exchange),
        }
    }

    pub(super) fn retry(&self, exchange: &Exchange, setback: Setback<'_>) -> bool {
        self.trip.get().is_some_and(|trip| trip.try_again(exchange, setback, || self.wants_retry(exchange)))
    }

    fn wants_retry(&self, exchange: &Exchange) -> bool {
        let is_wanted = |seat: &Seat| seat.followers().or_client_of(exchange.request());
        !self.was_sent_on.get() && self.seat.as_ref().is_some_and(is_wanted)
    }

    fn heed_trip(&self, exchange: &Exchange, progress: Result<(), Halt>) {
        match progress {
            Ok(()) => {}
            Err(Halt::Failed(failure)) => self.fail(exchange, failure),
            Err(Halt::Forbidden) => self.fail(exchange, Failure::Status(502)),
        }
    }

    pub(super) fn advance(&self, exchange: &Exchange, progress: Progress) {
        match progress {
            Progress::Waiting => {}
            Progress::Submitted(socket, time_left) => {
                self.state.set(State::Filling);
                exchange.serve_from(socket, time_left);
                self.keep_transforming(exchange);
            }
            Progress::Failed(failure) => self.fail(exchange, failure),
        }
    }

    /// Stops a transform that nobody waits for any more. Only the gate knows whether others do.
    fn keep_transforming(&self, exchange: &Exchange) {
        let is_running = self.state.get() == State::Filling && exchange.answer().is_none();
        match self.seat.as_ref().filter(|_| is_running && !is_refresh(exchange)) {
            Some(seat) if exchange.request().client_left() && !seat.followers().any() => exchange.abandon(),
            Some(_) => exchange.waker().post_after(WANTED_EVERY),
            None => {}
        }
    }

    /// Ends a fill that is not in the upstream module's hands.
    fn fail(&self, exchange: &Exchange, failure: Failure) {
        match failure {
            Failure::Status(status) => {
                self.tell_fill();
                self.publish(Ending::Failed(status));
                self.end(exchange, Ending::Failed(status));
                self.deny(exchange, Denial::Failed(status));
            }
            Failure::BreakerOpen => self.turn_away(exchange, Refusal::BreakerOpen),
        }
    }

    /// Decides whether the answer is stored. Followers need not wait for the body of one that they will not get.
    pub(super) fn judge(&self, exchange: &Exchange, answer: Answer<'_>) {
        if let (Some(ending), Some(seat)) = (self.storage.judge(exchange, answer), &self.seat) {
            seat.settle(ending);
            self.publish(ending);
        }
    }

    pub(super) fn finish_fill(&self, exchange: &Exchange, end: End) {
        self.trip.get().into_iter().for_each(|trip| trip.finished(exchange, end));
        self.tell_fill();
        if disk::heed_end(exchange) {
            self.plan.meter.note(Event::CacheWriteFailure);
        }
        if matches!(end, End::Failed(_)) && self.image.as_ref().is_some_and(|order| order.awaits_pool()) {
            self.plan.meter.note(Event::TransformFailure);
        }
        if let End::Failed(status) = end {
            let is_origins = exchange.answer().is_some_and(|answer| answer.cached || answer.status == status);
            self.fault.set(Some(if is_origins { Fault::Error } else { Fault::Silence }));
        }
        let ending = self.storage.conclude(exchange, end);
        if let Some(cache) = exchange.cache().filter(|_| self.plan.early_refresh && ending == Ending::Stored)
        {
            cache.note_fill(process::now() - self.record.admitted());
        }
        self.publish(ending);
        self.end(exchange, ending);
    }

    /// Keeps an answer that a purge has overtaken out of the cache, and lets its followers fetch anew.
    pub(super) fn heed_purges(&self, exchange: &Exchange) {
        if self.storage.purges.hear(exchange) && self.storage.is_storing() {
            exchange.cache().into_iter().for_each(|cache| cache.withhold());
            self.seat.iter().for_each(|seat| seat.settle(Ending::Abandoned));
        }
    }

    /// Whether a fetch for it would be stopped by a breaker just now.
    pub(super) fn meets_breaker(&self, exchange: &Exchange) -> bool {
        let upstream =
            || self.image.as_ref().map_or_else(|| Some(Name::of(exchange)), |order| order.upstream(exchange));
        self.plan.origin.as_ref().is_some_and(|rule| upstream().is_some_and(|name| rule.refuses(name)))
    }
}
