//! Waiting for another request's fill, or for a slot.

use coldgate_admission::{Ending, Key, Millis, Refusal, Standing};
use coldgate_telemetry::{Event, Outcome, Role};

use super::denial::Denial;
use super::{State, Visit};
use crate::gate::{RECHECK_EVERY, Seat};
use crate::nginx::{Exchange, process};

impl Visit {
    pub(super) fn follow(&self, exchange: &Exchange, seat: &Seat, in_lock: bool) {
        let cache = exchange.cache().expect("only a request with a key follows");
        let key = cache.key();
        self.tell_arrival(exchange);
        if cache.lock().is_some() && cache.expired_copy().is_none() && seat.note_aged_lock(key) {
            self.plan.meter.note(Event::LockAged);
        }
        let obstacle = if self.image.is_none() && self.meets_breaker(exchange) {
            Some(Refusal::BreakerOpen)
        } else if self.may_wait() {
            (process::now() >= self.patience(exchange)).then_some(Refusal::FillTooSlow)
        } else {
            Some(Refusal::NoRoom)
        };
        if let Some(refusal) = obstacle.filter(|_| !in_lock) {
            return self.refuse(exchange, seat, refusal);
        }
        if obstacle.is_some() || !seat.follow(exchange.request(), key, exchange.waker()) {
            // The gate knows better than the lock whether anything is really in flight.
            return self.look_again(exchange, false);
        }
        if !in_lock {
            // It may have taken over an aged lock, and has an expired copy open. It needs neither to wait.
            exchange.forget_lookup();
        }
        self.record.note(Outcome::Coalesced);
        self.telling.waiting.set(Some(self.plan.meter.enter(Role::Waiting, key)));
        self.wait(exchange, State::Following { key, in_lock });
    }

    pub(super) fn keep_following(&self, exchange: &Exchange, seat: &Seat, key: Key, in_lock: bool) {
        let news = seat.take_news();
        let is_patient = process::now() < self.patience(exchange);
        let is_filling = || match in_lock {
            true => exchange.cache().is_some_and(|cache| cache.is_locked_out()),
            false => seat.is_in_flight(exchange.request(), key),
        };
        if news.is_none() && is_patient && is_filling() {
            return self.wait(exchange, self.state.get());
        }
        seat.stop_waiting();
        self.record.stop_clock();
        self.telling.waiting.set(None);
        self.heard.set(news.map(|ending| (key, ending)));
        // After any other news, waiting in the lock for the next leader would only put them in single file.
        let may_lock = matches!(news, None | Some(Ending::Stored | Ending::Abandoned));
        self.look_again(exchange, is_patient && may_lock);
    }

    /// Shares the outcome of the fill that it followed. False if it must go on by itself.
    pub(super) fn heed_leader(&self, exchange: &Exchange) -> bool {
        let (Some((key, ending)), Some(seat)) = (self.heard.take(), &self.seat) else { return false };
        match ending {
            // The answer expired before its last byte was in, as each further fetch's would.
            Ending::Stored
                if exchange
                    .cache()
                    .is_some_and(|cache| cache.key() == key && cache.expired_copy().is_some()) =>
            {
                self.end(exchange, Ending::Abandoned);
                exchange.serve_stale();
            }
            _ if seat.rule.dry_run => return false,
            Ending::Failed(status) => self.deny(exchange, Denial::Failed(status)),
            // A live request does not share the fate of a low-priority one that it could not raise in time.
            Ending::Refused(priority) if priority <= seat.class(exchange.request()).priority => {
                self.deny(exchange, Denial::Refused(Refusal::LeaderRefused));
            }
            Ending::Stored | Ending::Refused(_) | Ending::Unshared | Ending::Abandoned => {
                self.was_sent_on.set(ending == Ending::Unshared);
                return false;
            }
        }
        true
    }

    pub(super) fn keep_queueing(&self, exchange: &Exchange, seat: &Seat, until: Millis) {
        let refusal = match seat.standing() {
            Standing::Working => return self.fill(exchange),
            Standing::Waiting if process::now() < until => return self.wait(exchange, self.state.get()),
            Standing::Waiting if self.look_a_last_time(exchange, seat) => return,
            Standing::Waiting => Refusal::WaitedOut,
            Standing::Void => Refusal::Displaced,
        };
        self.turn_away(exchange, refusal);
    }

    pub(super) fn wait(&self, exchange: &Exchange, state: State) {
        let until = match state {
            State::Queued { until } => until,
            _ => self.patience(exchange),
        };
        self.state.set(state);
        self.record.start_clock();
        exchange.waker().post_after(until.saturating_sub(process::now()).min(RECHECK_EVERY));
        exchange.watch_client(true);
    }

    /// Until when it waits for the fills of others. An image's fill is bounded by its own timeouts.
    fn patience(&self, exchange: &Exchange) -> Millis {
        let since = self.record.first_waited().unwrap_or(process::now());
        if self.image.is_some() { Millis::MAX } else { since + exchange.settings().lock_timeout() }
    }

    /// Waiting requests must not use up the connections that hits need.
    pub(super) fn may_wait(&self) -> bool {
        self.record.first_waited().is_some() || process::has_spare_connections()
    }
}
