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
//! A cold request's way is `lookup.rs`, `waiting.rs`, and then `fill.rs` or `denial.rs`.
//!
//! Every wait ends in [`Visit::wake`], which looks at the state afresh, so a spurious wake does no harm.
//! Whatever the request holds at the gate is in its [`Seat`], and [`Visit::end`] gives that back.

mod advice;
mod consulting;
mod denial;
mod fill;
mod lookup;
mod purges;
mod record;
mod refresh;
mod stale;
mod storage;
mod telling;
mod waiting;

use std::cell::{Cell, OnceCell};

use coldgate_admission::{Ending, Key, Millis};

pub use self::record::Record;
use self::refresh::Renewal;
use self::storage::Storage;
use self::telling::Telling;
use crate::cluster::Consult;
use crate::config::Plan;
use crate::gate::Seat;
use crate::image::Order;
use crate::nginx::{Answer, Code, End, Exchange, Flow, Hooks, Request, Setback};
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

/// How the origin gave a request nothing to send.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// nginx has a stale copy to send, or an `error_page` for the error that the origin answered with.
    Error,
    /// The request has no answer of its own, so the error is nginx's or the module's.
    Silence,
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
    fault: Cell<Option<Fault>>,
    /// The background update that nginx has posted for it is not needed.
    took_over_update: Cell<bool>,
}

/// The content handler.
pub fn begin(request: Request<'_>) -> Code {
    if refresh::is_replaced(request) { Code::OK } else { begin_as(request, None) }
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
        fault: None.into(),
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
                advice::note_stored(self.plan);
                self.take_over_update(exchange);
                self.refresh_early(exchange);
            }
            Some(answer) if is_filling => self.judge(exchange, answer),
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

    fn outlasts_client(&self, exchange: &Exchange) -> bool {
        // An image has been made by now, whoever wants it.
        let is_wanted = self.is_for_image() || self.seat.as_ref().is_some_and(|seat| seat.followers().any());
        let is_filling = self.state.get() == State::Filling;
        exchange.answer().filter(|_| is_wanted && is_filling).is_some_and(|answer| {
            self.judge(exchange, answer);
            self.storage.is_storing()
        })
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

    /// Whether the fill that it made or followed failed, and left it no answer of the origin's.
    pub fn is_unanswered(&self) -> bool {
        self.fault.get() == Some(Fault::Silence)
    }

    /// Gives back the cache's lock, then the key and the slot. Only the first call does anything.
    fn end(&self, exchange: &Exchange, ending: Ending) {
        self.state.set(State::Done);
        self.record.stop_clock();
        self.telling.waiting.set(None);
        self.storage.purges.stop_watching(exchange);
        self.consult.get().into_iter().for_each(|consult| consult.abandon());
        exchange.cancel_wake();
        exchange.cache().into_iter().for_each(|cache| cache.release());
        self.seat.iter().for_each(|seat| seat.leave(ending));
    }
}
