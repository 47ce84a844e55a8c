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
//! Every wait ends in [`Visit::wake`], which looks at the state afresh, so a spurious wake does no harm.
//! Whatever the request holds at the gate is in its [`Seat`], and [`Visit::end`] gives that back.

mod record;
mod storage;

use std::cell::Cell;

use coldgate_admission::{Ending, Key, Millis, Refusal, Standing, Verdict};

use self::record::Outcome;
pub use self::record::Record;
use self::storage::Storage;
use crate::config::Plan;
use crate::gate::{Claim, Seat};
use crate::image::{Failure, Order};
use crate::nginx::{Code, End, Exchange, Flow, Found, Hooks, Request, process};

/// How often a waiting request looks for itself, in case a worker died before it could spread its news.
const RECHECK_EVERY: Millis = 1000;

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
    /// Fetching an image's source.
    Collecting,
    /// Reading the answer of the origin or of the image pool.
    Filling,
    Done,
}

/// Why a request gets no fresh answer.
#[derive(Clone, Copy)]
enum Denial {
    Refused(Refusal),
    /// The fill that it made or followed failed with this status.
    Failed(u16),
}

/// One request in one of the module's locations.
pub struct Visit {
    plan: &'static Plan,
    seat: Option<Seat>,
    image: Option<Order>,
    storage: Storage,
    record: Record,
    /// Nobody waits for it: it renews a copy that is being served meanwhile.
    is_refresh: bool,
    state: Cell<State>,
    /// What the fill that it followed has decided for it, unless the cache has something better by now.
    doom: Cell<Option<Denial>>,
    /// The background update that nginx has posted for it is not needed.
    took_over_update: Cell<bool>,
}

/// The content handler.
pub fn begin(request: Request<'_>) -> Code {
    let plan = request.location().plan().expect("only a location with a plan has this handler");
    if request
        .update_of()
        .and_then(Exchange::hooks::<Visit>)
        .is_some_and(|stale| stale.took_over_update.get())
    {
        return Code::OK;
    }
    let image = match plan.image.as_ref().map(|rule| Order::take(request, rule)).transpose() {
        Ok(image) => image,
        Err(answered) => return answered,
    };
    let args = image.as_ref().map(|order| order.source_args().to_vec());
    let is_refresh = request.is_background();
    let visit = Visit {
        plan,
        seat: plan.gate.as_ref().map(|rule| Seat::new(rule, is_refresh)),
        image,
        storage: Storage::new(plan),
        record: Record::default(),
        is_refresh,
        state: State::Lookup.into(),
        doom: None.into(),
        took_over_update: false.into(),
    };
    Exchange::begin(request, plan.handler, args.as_deref(), visit)
}

impl Hooks for Visit {
    fn wake(&self, exchange: &Exchange) {
        match (self.state.get(), &self.seat, &self.image) {
            (State::Lookup, ..) => self.look_up(exchange, true),
            (State::Following { key, in_lock }, Some(seat), _) => {
                self.keep_following(exchange, seat, key, in_lock)
            }
            (State::Queued { until }, Some(seat), _) => self.keep_queueing(exchange, seat, until),
            (State::Collecting, _, Some(order)) => self.keep_collecting(exchange, order),
            _ => {}
        }
    }

    fn key(&self, exchange: &Exchange) -> Option<Vec<u8>> {
        self.image.as_ref().map(|order| order.key(exchange))
    }

    fn header(&self, exchange: &Exchange) -> Flow {
        let is_filling = self.state.get() == State::Filling;
        match exchange.answer() {
            Some(answer) if answer.cached => {
                self.storage.note_hit();
                self.take_over_update(exchange);
            }
            Some(answer) if is_filling => {
                // Followers need not wait for the body of an answer that they will not get.
                if let (Some(ending), Some(seat)) = (self.storage.judge(exchange, answer), &self.seat) {
                    seat.settle(ending);
                }
            }
            _ => {}
        }
        if let Some(order) = &self.image {
            order.finish_headers(exchange);
        }
        // nginx would drop a fill whose header cannot be sent, and leave its followers to fetch again.
        let is_orphan = is_filling && self.storage.is_storing() && exchange.request().client_left();
        if is_orphan || exchange.request().is_detached() { Flow::Discard } else { Flow::Send }
    }

    fn finished(&self, exchange: &Exchange, end: End) {
        if self.state.get() == State::Filling {
            self.end(exchange, self.storage.conclude(exchange, end));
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

    /// Whether it was answered with a refusal or a failure of the module's making.
    pub fn was_denied(&self) -> bool {
        self.record.denied.get()
    }

    fn look_up(&self, exchange: &Exchange, may_lock: bool) {
        self.state.set(State::Lookup);
        if exchange.cache().is_none() {
            self.storage.prepare(exchange);
            if let Some(seat) = &self.seat {
                seat.start_listening();
                let may_share = !self.is_refresh && !self.storage.may_be_authorized(exchange);
                exchange.settings().allow_lock(may_lock && may_share);
            }
        }
        match (exchange.look_up(), &self.seat) {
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
        let cache = exchange.cache();
        let lock = cache.and_then(|cache| cache.lock());
        if !self.is_refresh && self.storage.is_within_grace(exchange) {
            self.end(exchange, Ending::Abandoned);
            if self.seat.is_some() || lock.is_some() {
                self.start_refresh(exchange);
            }
            return exchange.serve_stale();
        }
        let Some(seat) = &self.seat else {
            // With no gate, nginx's UPDATING flag is all that keeps refreshes apart.
            let is_second = self.is_refresh
                && lock.is_none()
                && cache.is_some_and(|cache| cache.expired_copy().is_some());
            return if is_second {
                self.deny(exchange, Denial::Refused(Refusal::NotNow))
            } else {
                self.fill(exchange)
            };
        };
        if let Some(denial) = self.doom.take() {
            return self.deny(exchange, denial);
        }
        let Some(sharing) = self.storage.sharing(exchange, self.is_refresh) else {
            return self.look_again(exchange, true);
        };

        let key = cache.map(|cache| cache.key()).unwrap_or_default();
        let claim = Claim { key, sharing, lock, may_wait: self.may_wait() };
        match seat.arrive(exchange.request(), claim, exchange.waker()) {
            Verdict::Go(_) => self.fill(exchange),
            Verdict::Queue(_) if seat.rule.dry_run => {
                self.record.note(Outcome::DelayedDryRun);
                self.fill(exchange);
            }
            Verdict::Queue(_) => {
                self.record.note(Outcome::Delayed);
                self.wait(exchange, State::Queued { until: process::now() + seat.rule.zone.limits.wait });
            }
            Verdict::Follow => self.follow(exchange, seat, false),
            Verdict::LookAgain => self.look_again(exchange, true),
            Verdict::Refuse(refusal) => self.refuse(exchange, seat, refusal),
        }
    }

    fn follow(&self, exchange: &Exchange, seat: &Seat, in_lock: bool) {
        let key = exchange.cache().expect("only a request with a key follows").key();
        let obstacle = match () {
            () if !self.may_wait() => Some(Refusal::NoRoom),
            () if process::now() >= self.patience(exchange) => Some(Refusal::FillTooSlow),
            () => None,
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
        self.wait(exchange, State::Following { key, in_lock });
    }

    fn keep_following(&self, exchange: &Exchange, seat: &Seat, key: Key, in_lock: bool) {
        let news = seat.take_news();
        let is_patient = process::now() < self.patience(exchange);
        let is_filling = || match in_lock {
            true => exchange.cache().is_some_and(|cache| cache.is_locked_out()),
            false => seat.is_in_flight(key),
        };
        if news.is_none() && is_patient && is_filling() {
            return self.wait(exchange, self.state.get());
        }
        seat.stop_waiting();
        self.record.stop_clock();
        let doom = match news {
            Some(Ending::Failed(status)) => Some(Denial::Failed(status)),
            // A live request does not share the fate of a low-priority one that it could not raise in time.
            Some(Ending::Refused(priority)) if priority <= seat.class(exchange.request()).priority => {
                Some(Denial::Refused(Refusal::LeaderRefused))
            }
            Some(Ending::Refused(_) | Ending::Stored | Ending::Unshared | Ending::Abandoned) | None => None,
        };
        self.doom.set(doom.filter(|_| !seat.rule.dry_run));
        self.look_again(exchange, is_patient && doom.is_none() && news != Some(Ending::Unshared));
    }

    fn keep_queueing(&self, exchange: &Exchange, seat: &Seat, until: Millis) {
        let refusal = match seat.standing() {
            Standing::Working => return self.fill(exchange),
            Standing::Waiting if process::now() < until => return self.wait(exchange, self.state.get()),
            Standing::Waiting => Refusal::WaitedOut,
            Standing::Void => Refusal::Displaced,
        };
        self.end(exchange, Ending::Refused(seat.class(exchange.request()).priority));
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

    /// It has a slot, or needs none.
    fn fill(&self, exchange: &Exchange) {
        self.seat.iter().for_each(Seat::stop_waiting);
        self.record.note_admitted();
        match &self.image {
            Some(order) => {
                self.state.set(State::Collecting);
                // What can be stored is worth finishing for the next client.
                exchange.watch_client(exchange.cache().is_none_or(|cache| !cache.may_store()));
                order.start(exchange, self.plan.handler);
                self.keep_collecting(exchange, order);
            }
            None => {
                self.state.set(State::Filling);
                exchange.fetch();
            }
        }
    }

    fn keep_collecting(&self, exchange: &Exchange, order: &Order) {
        match order.poll(exchange) {
            Ok(None) => {}
            Ok(Some((socket, time_left))) => {
                self.state.set(State::Filling);
                exchange.serve_from(socket, time_left);
            }
            Err(Failure(status)) => {
                self.end(exchange, Ending::Failed(status));
                self.deny(exchange, Denial::Failed(status));
            }
        }
    }

    fn refuse(&self, exchange: &Exchange, seat: &Seat, refusal: Refusal) {
        if seat.rule.dry_run {
            seat.rule.log_refusal(exchange.request(), refusal);
            self.record.note(Outcome::RejectedDryRun);
            self.fill(exchange);
        } else {
            self.deny(exchange, Denial::Refused(refusal));
        }
    }

    /// Answers with the expired copy where that is allowed, and otherwise with an error.
    fn deny(&self, exchange: &Exchange, denial: Denial) {
        self.end(exchange, Ending::Abandoned);
        let request = exchange.request();
        if self.is_refresh {
            return exchange.finish(Code::OK);
        }
        let failed_with = match denial {
            Denial::Refused(_) => None,
            Denial::Failed(status) => Some(status),
        };
        if self.storage.may_stand_in(exchange, failed_with) {
            self.record.note(Outcome::Stale);
            return exchange.serve_stale();
        }
        self.record.denied.set(true);
        exchange.finish(match (denial, &self.seat) {
            (Denial::Refused(refusal), Some(seat)) => {
                self.record.note(Outcome::Rejected);
                seat.rule.log_refusal(request, refusal);
                seat.rule.refuse(request)
            }
            (Denial::Failed(504), _) => request.send_error(504, b"The origin did not answer in time."),
            (Denial::Failed(status @ 500..), _) if self.image.is_none() => {
                request.send_error(status, ORIGIN_FAILED)
            }
            _ => request.send_error(502, ORIGIN_FAILED),
        });
    }

    /// Gives back the cache's lock, then the key and the slot. Only the first call does anything.
    fn end(&self, exchange: &Exchange, ending: Ending) {
        self.state.set(State::Done);
        self.record.stop_clock();
        exchange.cancel_wake();
        exchange.cache().into_iter().for_each(|cache| cache.release());
        self.seat.iter().for_each(|seat| seat.leave(ending));
    }

    /// Replaces nginx's background update, which would hold up the client's connection, with a refresh.
    fn take_over_update(&self, exchange: &Exchange) {
        let Some(cache) = exchange.cache().filter(|cache| cache.has_update_posted()) else { return };
        // Whoever does the work holds the UPDATING flag, so that the gate can free it if its worker dies.
        cache.release();
        // A request with a body cannot be copied.
        if exchange.request().only_reads() && !self.took_over_update.replace(true) {
            self.start_refresh(exchange);
        }
    }

    /// Renews the expired copy that this request is being served, if the gate has room.
    fn start_refresh(&self, exchange: &Exchange) {
        let Some(key) = exchange.cache().map(|cache| cache.key()) else { return };
        if self.seat.as_ref().is_none_or(|seat| seat.rule.dry_run || seat.would_refresh(key)) {
            exchange.request().refresh_detached();
        }
    }
}

const ORIGIN_FAILED: &[u8] = b"The origin gave no usable answer.";
