//! What a request tells its gate's meter.

use std::cell::Cell;

use coldgate_admission::Refusal;
use coldgate_telemetry::{Answer, Ask, Cause, Event, Outcome, Subject};
use xxhash_rust::xxh3::xxh3_64;

use super::{State, Visit, is_refresh};
use crate::meter::Presence;
use crate::nginx::{CacheStatus, Exchange, process};

#[derive(Default)]
pub struct Telling {
    /// Set once it has been counted as cold.
    subject: Cell<Option<Subject>>,
    /// Whether its outcome has been counted, or is not to be.
    is_told: Cell<bool>,
    /// While it follows a fill.
    pub waiting: Cell<Option<Presence>>,
}

impl Telling {
    /// A refresh has no outcome: the stale hit that set it off has.
    pub fn new(is_refresh: bool) -> Self {
        Self { is_told: is_refresh.into(), ..Self::default() }
    }
}

impl Visit {
    /// Counts it as cold. Only the first call does anything.
    pub(super) fn tell_arrival(&self, exchange: &Exchange) {
        let Some(seat) = self.seat.as_ref().filter(|_| self.telling.subject.get().is_none()) else { return };
        let (request, cache) = (exchange.request(), exchange.cache());
        let subject =
            Subject { key: cache.map(|cache| cache.key()), client: xxh3_64(request.client_address()) };
        self.telling.subject.set(Some(subject));
        let cause = match cache.map(|cache| cache.status()) {
            None | Some(CacheStatus::Bypass) => Cause::Uncached,
            Some(status) if status == CacheStatus::Expired || is_refresh(exchange) => Cause::Expired,
            Some(_) => Cause::Absent,
        };
        let wish = self.image.as_ref().map(|order| order.wish());
        let carried = wish.as_ref().and_then(|wish| wish.carried());
        let options = wish.as_ref().map(|wish| wish.reading.options.to_string()).unwrap_or_default();
        // The query of a remote source may be a credential.
        let path =
            carried.as_ref().and_then(|url| url.split('?').next()).map_or(request.path(), str::as_bytes);
        let query = if wish.is_some() { &[] } else { request.args() };
        let (host, options, tenant) = (request.host(), options.as_bytes(), seat.tenant(request));
        let ask = Ask { subject, cause, host, path, query, options, tenant };
        self.plan.meter.with(|journal| journal.ask(&ask, process::now()));
    }

    pub(super) fn tell_refusal(&self, exchange: &Exchange, refusal: Refusal) {
        if !is_refresh(exchange) {
            self.plan.meter.note(Event::Refused(refusal));
            if refusal == Refusal::FillTooSlow {
                self.plan.meter.note(Event::LockTimeout);
            }
        }
    }

    pub(super) fn tell_fill(&self) {
        self.plan.meter.note(Event::Fill(process::now() - self.record.admitted()));
    }

    /// Counts its outcome, before its client can know it. Only the first call does anything.
    pub(super) fn tell_outcome(&self, is_error: bool) {
        if self.seat.is_none() || self.telling.is_told.replace(true) {
            return;
        }
        match (self.record.outcome(), self.telling.subject.get()) {
            (Outcome::Warm, _) | (_, None) => self.plan.meter.count_hit(),
            (outcome, Some(subject)) => {
                let turned_away = is_error || outcome == Outcome::Rejected;
                let answer = Answer { subject, outcome, waited: self.record.waited(), turned_away };
                self.plan.meter.with(|journal| journal.answer(&answer, process::now()));
            }
        }
    }
}

/// For a request that ends with no response of its own: its client has left, or an `error_page` has taken over.
impl Drop for Visit {
    fn drop(&mut self) {
        if self.state.get() != State::Lookup || self.record.outcome() != Outcome::Warm {
            self.tell_outcome(self.fault.get().is_some());
        }
    }
}
