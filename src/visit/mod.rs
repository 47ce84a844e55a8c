//! The life of a request, as one state machine.
//!
//! ```text
//!            ┌──────────── the fill ended, or patience did ────────────┐
//!            v                                                         │
//! begin ─> Lookup ── its key is being filled ─────────────────────> Following
//!            │  ├─── hit, or stale within grace ──────────> Done
//!            │  └─── no slot ──> Queued ── no slot in time ──> deny: stale copy or refusal
//!            │ slot                │ slot
//!            v                     v
//!          fill ── image ──> Collecting ── source in ──┐
//!            └──── other ──────────────────────────> Filling ── upstream done ──> Done
//! ```
//!
//! With shared stores, an image is `Consulting` before it asks for a slot, and again for the lease once it has one.
//!
//! Every wait ends in [`Visit::wake`], which looks at the state afresh, so a spurious wake does no harm.
//! Whatever the request holds at the gate is in its [`Seat`], and [`Visit::end`] gives that back.

mod denial;
mod fill;
mod record;
mod refresh;
mod sharing;
mod storage;
mod telling;

use std::cell::{Cell, OnceCell};

use coldgate_admission::{Ending, Key, Millis, Refusal, Standing, Verdict};
use coldgate_telemetry::{Event, Outcome, Role};

use self::denial::Denial;
pub use self::record::Record;
use self::refresh::Renewal;
use self::storage::Storage;
use self::telling::Telling;
use crate::cluster::Consult;
use crate::config::Plan;
use crate::gate::{Claim, RECHECK_EVERY, Seat};
use crate::image::Order;
use crate::nginx::{Answer, Code, End, Exchange, Flow, Found, Hooks, Request, Setback, process};
use crate::origin::Trip;

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// nginx is looking into the cache, or about to.
    Lookup,
    /// Waiting for another request's fill: in nginx's lock, or at the gate if that let it through.
    Following {
        key: Key,
        in_lock: bool,
    },
    Queued {
        until: Millis,
    },
    /// Waiting for a shared store, or for the replica that has the lease.
    Consulting,
    /// Fetching an image's source.
    Collecting,
    /// On its trip to the origin, or reading the answer of the image pool.
    Filling,
    Done,
}

/// One request in one of the module's locations.
pub struct Visit {
    plan: &'static Plan,
    seat: Option<Seat>,
    image: Option<Order>,
    storage: Storage,
    record: Record,
    telling: Telling,
    state: Cell<State>,
    /// The copy that it is to renew.
    renews: Option<Renewal>,
    /// Boxed, since a hit makes none.
    trip: OnceCell<Box<Trip>>,
    consult: OnceCell<Box<Consult>>,
    /// Its time in the queue is over, and only a store can still answer it.
    has_waited_out: Cell<bool>,
    /// It followed a fill whose answer was not for sharing, so it is no leader.
    was_sent_on: Cell<bool>,
    /// How the fill that it followed ended. It acts on that if the next lookup finds nothing fresh.
    heard: Cell<Option<(Key, Ending)>>,
    /// The origin gave it nothing to send.
    failed: Cell<bool>,
    /// The background update that nginx has posted for it is not needed.
    took_over_update: Cell<bool>,
}

/// The content handler.
pub fn begin(request: Request<'_>) -> Code {
    let is_needless = |stale: &Visit| stale.took_over_update.get();
    if request.update_of().and_then(Exchange::hooks).is_some_and(is_needless) {
        Code::OK
    } else {
        begin_as(request, None)
    }
}

fn begin_as(request: Request<'_>, renews: Option<Renewal>) -> Code {
    let plan = request.location().plan().expect("only a location with a plan has this handler");
    let image = match plan.image.as_ref().map(|rule| Order::take(request, rule)).transpose() {
        Ok(image) => image,
        Err(answered) => return answered,
    };
    let wish = image.as_ref().map(Order::wish);

    let visit = Visit {
        plan,
        seat: plan.gate.as_ref().map(Seat::new),
        image,
        storage: Storage::new(plan),
        record: Record::default(),
        telling: Telling::new(request.is_background()),
        state: State::Lookup.into(),
        renews,
        trip: OnceCell::new(),
        consult: OnceCell::new(),
        has_waited_out: false.into(),
        was_sent_on: false.into(),
        heard: None.into(),
        failed: false.into(),
        took_over_update: false.into(),
    };
    Exchange::begin(request, plan.handler, wish.as_ref().map(|wish| wish.source_url()), visit)
        .unwrap_or_else(|code| plan.image.as_ref().map_or(code, |rule| Order::explain(request, rule, code)))
}

/// Nobody waits for a refresh: it renews a copy that is being served meanwhile.
fn is_refresh(exchange: &Exchange) -> bool {
    exchange.request().is_background()
}

impl Hooks for Visit {
    fn wake(&self, exchange: &Exchange) {
        self.heed_purges(exchange);
        match (self.state.get(), &self.seat, &self.image) {
            (State::Lookup, ..) => self.look_up(exchange, true),
            (State::Following { key, in_lock }, Some(seat), _) => {
                self.keep_following(exchange, seat, key, in_lock)
            }
            (State::Queued { until }, Some(seat), _) => self.keep_queueing(exchange, seat, until),
            (State::Consulting, Some(seat), _) => {
                let consult = self.consult.get().expect("it is consulting");
                self.take_step(exchange, seat, consult, consult.poll())
            }
            (State::Collecting, seat, Some(order)) => {
                self.advance(exchange, order.poll(exchange, seat.as_ref()))
            }
            (State::Filling, ..) => self.keep_filling(exchange),
            _ => {}
        }
    }

    fn key(&self, exchange: &Exchange) -> Option<Vec<u8>> {
        self.renews.as_ref().map(|copy| copy.key.clone()).or_else(|| Some(self.image.as_ref()?.key(exchange)))
    }

    fn try_again(&self, exchange: &Exchange, setback: Setback<'_>) -> bool {
        self.retry(exchange, setback)
    }

    fn answered(&self, exchange: &Exchange, answer: Answer<'_>) {
        self.trip.get().into_iter().for_each(|trip| trip.answered(answer));
        self.heed_purges(exchange);
        self.storage.screen(exchange, answer);
        self.image
            .iter()
            .filter_map(|order| order.hear_report(exchange, answer))
            .for_each(|event| self.plan.meter.note(event));
        // An upgraded connection is no longer cold work, and may stay open for hours.
        if answer.status == 101 {
            self.end(exchange, Ending::Abandoned);
        }
    }

    fn header(&self, exchange: &Exchange) -> Flow {
        let is_filling = self.state.get() == State::Filling;
        match exchange.answer() {
            Some(answer) if answer.cached => {
                self.storage.note_hit();
                self.take_over_update(exchange);
                self.refresh_early(exchange);
            }
            Some(answer) if is_filling => {
                // Followers need not wait for the body of an answer that they will not get.
                if let (Some(ending), Some(seat)) = (self.storage.judge(exchange, answer), &self.seat) {
                    seat.settle(ending);
                    self.publish(ending);
                }
            }
            _ => {}
        }
        self.tell_outcome(matches!(exchange.request().status(), 429 | 500..));
        if let Some(order) = &self.image {
            order.finish_headers(exchange);
        }
        // nginx would drop a fill whose header cannot be sent, and leave its followers to fetch again.
        let is_orphan = is_filling && self.storage.is_storing() && exchange.request().client_left();
        if is_orphan || exchange.request().is_detached() { Flow::Discard } else { Flow::Send }
    }

    fn finished(&self, exchange: &Exchange, end: End) {
        if self.state.get() == State::Filling {
            self.finish_fill(exchange, end);
        }
    }

    fn closed(&self, exchange: &Exchange) {
        if self.state.get() != State::Done {
            self.end(exchange, Ending::Abandoned);
        }
    }
}

impl Visit {
    /// A request's visits, through any internal redirects.
    pub fn all(request: Request<'_>) -> impl Iterator<Item = &Self> {
        Exchange::all(request).filter_map(Exchange::hooks)
    }

    /// What the gate made of it, if there is one.
    pub fn record(&self) -> Option<&Record> {
        self.seat.as_ref().map(|_| &self.record)
    }

    pub fn is_for_image(&self) -> bool {
        self.image.is_some()
    }

    /// The key of the image that it is for.
    pub fn image_key(&self, exchange: &Exchange) -> Option<Vec<u8>> {
        let order = self.image.as_ref()?;
        Some(exchange.cache().map_or_else(|| order.key(exchange), |cache| cache.key_text()))
    }

    /// Whether the fill that it made or followed failed.
    pub fn has_failed(&self) -> bool {
        self.failed.get()
    }

    fn look_up(&self, exchange: &Exchange, may_lock: bool) {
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

    fn look_again(&self, exchange: &Exchange, may_lock: bool) {
        exchange.cancel_wake();
        exchange.forget_lookup();
        self.look_up(exchange, may_lock);
    }

    /// The cache has nothing fresh.
    fn approach(&self, exchange: &Exchange) {
        if self.heed_leader(exchange) {
            return;
        }
        if !is_refresh(exchange) && self.storage.is_within_grace(exchange) {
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

    fn heed_verdict(&self, exchange: &Exchange, seat: &Seat, verdict: Verdict, meets_breaker: bool) {
        match verdict {
            Verdict::Go(_) => self.fill(exchange),
            Verdict::Queue(_) if seat.rule.dry_run => {
                self.record.note(Outcome::DelayedDryRun);
                self.fill(exchange);
            }
            Verdict::Queue(_) => {
                self.record.note(Outcome::Delayed);
                self.storage.watch_purges(exchange);
                self.wait(exchange, State::Queued { until: process::now() + seat.rule.zone.wait() });
            }
            Verdict::Follow => self.follow(exchange, seat, false),
            Verdict::LookAgain => self.look_again(exchange, true),
            Verdict::Refuse(_) if meets_breaker => self.refuse(exchange, seat, Refusal::BreakerOpen),
            Verdict::Refuse(refusal) => self.refuse(exchange, seat, refusal),
        }
    }

    fn follow(&self, exchange: &Exchange, seat: &Seat, in_lock: bool) {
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

    fn keep_following(&self, exchange: &Exchange, seat: &Seat, key: Key, in_lock: bool) {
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
    fn heed_leader(&self, exchange: &Exchange) -> bool {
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

    fn keep_queueing(&self, exchange: &Exchange, seat: &Seat, until: Millis) {
        let refusal = match seat.standing() {
            Standing::Working => return self.fill(exchange),
            Standing::Waiting if process::now() < until => return self.wait(exchange, self.state.get()),
            Standing::Waiting if self.look_a_last_time(exchange, seat) => return,
            Standing::Waiting => Refusal::WaitedOut,
            Standing::Void => Refusal::Displaced,
        };
        self.turn_away(exchange, refusal);
    }

    /// Refuses a request that leads its key, and its followers with it.
    fn turn_away(&self, exchange: &Exchange, refusal: Refusal) {
        let priority = self.seat.as_ref().map(|seat| seat.class(exchange.request()).priority);
        self.end(exchange, priority.map_or(Ending::Abandoned, Ending::Refused));
        self.deny(exchange, Denial::Refused(refusal));
    }

    fn wait(&self, exchange: &Exchange, state: State) {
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
    fn may_wait(&self) -> bool {
        self.record.first_waited().is_some() || process::has_spare_connections()
    }

    fn refuse(&self, exchange: &Exchange, seat: &Seat, refusal: Refusal) {
        if seat.rule.dry_run {
            seat.rule.log_refusal(exchange.request(), refusal);
            self.record.note(Outcome::RejectedDryRun);
            self.tell_refusal(exchange, refusal);
            self.fill(exchange);
        } else {
            self.deny(exchange, Denial::Refused(refusal));
        }
    }

    /// Gives back the cache's lock, then the key and the slot. Only the first call does anything.
    fn end(&self, exchange: &Exchange, ending: Ending) {
        self.state.set(State::Done);
        self.record.stop_clock();
        self.telling.waiting.set(None);
        self.storage.stop_watching(exchange);
        self.consult.get().into_iter().for_each(|consult| consult.abandon());
        exchange.cancel_wake();
        exchange.cache().into_iter().for_each(|cache| cache.release());
        self.seat.iter().for_each(|seat| seat.leave(ending));
    }
}
