//! One subrequest for a source.
//!
//! ```text
//! Lookup ── another fetch has the key ──> Following ──> Lookup
//!   │  └─── hit, or a remembered error ──────────────────────────> Done
//!   └────── miss ──> Fetching ──> Reading ───────────────────────> Done
//! ```

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::ControlFlow;
use std::rc::Rc;

use coldgate_admission::{Ending, Key, Verdict as Admission};
use coldgate_telemetry::Event;

use super::head::{Head, local_target, server_of};
use super::verdict::Verdict;
use super::{Fetch, Fetched, Outcome, news_of};
use crate::disk;
use crate::gate::RECHECK_EVERY;
use crate::image::key;
use crate::image::lifetime::BRIEFLY;
use crate::image::problem::Problem;
use crate::image::source::{Bytes, Source};
use crate::nginx::log::Level;
use crate::nginx::{Answer, Code, End, Exchange, Flow, Found, Hooks, Setback, process};
use crate::origin::{Failure, Halt, Trip};
use crate::purge::Lookout;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Lookup,
    Following(Key),
    Fetching,
    /// The header has been accepted. The body goes to the cache, or else to memory.
    Reading {
        is_stored: bool,
    },
    Done,
}

pub struct Attempt {
    fetch: Rc<Fetch>,
    state: Cell<State>,
    trip: OnceCell<Trip>,
    /// What is being read.
    source: RefCell<Option<Source>>,
    is_too_long: Cell<bool>,
    /// From when it sets out for the origin.
    lookout: RefCell<Option<Lookout>>,
    is_purged: Cell<bool>,
}

impl Hooks for Attempt {
    fn wake(&self, exchange: &Exchange) {
        if self.is_purged(exchange) && self.state.get() == (State::Reading { is_stored: true }) {
            exchange.cache().into_iter().for_each(|cache| cache.withhold());
            self.fetch.leave(exchange, Ending::Abandoned);
        }
        match (self.state.get(), self.trip.get()) {
            (State::Reading { .. } | State::Done, _) => {}
            (_, trip) if exchange.is_busy() || trip.is_some_and(Trip::is_away) => {}
            _ if self.fetch.is_over.get() => self.give_up(exchange, Err(Failure::Status(504))),
            (State::Following(key), _) => self.keep_following(exchange, key),
            (_, None) => self.look_up(exchange),
            (_, Some(trip)) => self.heed(exchange, trip.go_on(exchange, || self.fetch.is_wanted(exchange))),
        }
    }

    fn key(&self, exchange: &Exchange) -> Option<Vec<u8>> {
        let make = || {
            let server = self.fetch.remote.borrow().as_ref().map(server_of);
            let server = server.as_ref().map_or(exchange.proxy_pass().server, String::as_bytes);
            let draft = exchange.draft().expect("out of memory");
            self.with_head(exchange, draft, |head| key::of_source(exchange, &self.fetch, server, head))
        };
        Some(self.fetch.key.get_or_init(make).clone())
    }

    fn request(&self, exchange: &Exchange, draft: &[u8]) -> Option<Vec<u8>> {
        self.fetch.wish.carried().map(|_| self.with_head(exchange, draft, |head| head.to_bytes()))
    }

    fn try_again(&self, exchange: &Exchange, setback: Setback<'_>) -> bool {
        self.trip
            .get()
            .is_some_and(|trip| trip.try_again(exchange, setback, || self.fetch.is_wanted(exchange)))
    }

    fn answered(&self, exchange: &Exchange, answer: Answer<'_>) {
        self.trip.get().into_iter().for_each(|trip| trip.answered(answer));
        if let Some(cache) = exchange.cache().filter(|_| answer.status == 304) {
            match self.fetch.renewal(exchange, answer) {
                Some(until) => cache.store_until(until),
                None => exchange.settings().do_not_revalidate(),
            }
        }
    }

    fn header(&self, exchange: &Exchange) -> Flow {
        let (Some(answer), fetch) = (exchange.answer(), &self.fetch) else { return Flow::Discard };
        if answer.status == 304 && exchange.cache().is_some_and(|cache| cache.expired_copy().is_some()) {
            withdraw(exchange);
            // `open_file_cache` might find the copy once more.
            fetch.bypasses.set(true);
            self.again(exchange);
            return Flow::Discard;
        }
        match fetch.judge(exchange, answer) {
            Verdict::Read => return self.accept(exchange, answer),
            Verdict::Redirect(remote) => {
                fetch.redirect(exchange, answer, remote);
                self.again(exchange);
            }
            Verdict::Lacking(status) => self.lack(exchange, status),
            Verdict::Refused(problem) => self.conclude(exchange, Ok(Err(problem)), Ending::Unshared),
            Verdict::Failed(failure) => self.conclude(exchange, Err(failure), news_of(failure)),
        }
        Flow::Discard
    }

    fn collect(&self, piece: &[u8]) -> ControlFlow<()> {
        let Some(Source { bytes: Bytes::Memory(body), .. }) = &mut *self.source.borrow_mut() else {
            return ControlFlow::Break(());
        };
        if (body.len() + piece.len()) as u64 > self.fetch.rule.max_bytes {
            self.is_too_long.set(true);
            return ControlFlow::Break(());
        }
        body.extend_from_slice(piece);
        ControlFlow::Continue(())
    }

    fn finished(&self, exchange: &Exchange, end: End) {
        let max_bytes = self.fetch.rule.max_bytes;
        let is_too_long = self.is_too_long.get() || exchange.stored_len() > max_bytes;
        self.trip.get().into_iter().for_each(|trip| {
            trip.finished(
                exchange,
                match end {
                    _ if is_too_long => End::Complete,
                    End::Dropped if self.fetch.is_over.get() => End::Failed(504),
                    end => end,
                },
            );
        });
        let has_failed_to_store = disk::heed_end(exchange);
        if has_failed_to_store {
            self.fetch.meter.note(Event::CacheWriteFailure);
        }
        match (self.state.get(), end) {
            (State::Done, _) => {}
            (State::Reading { is_stored }, End::Complete | End::Stored) => self.deliver(exchange, is_stored),
            _ if has_failed_to_store => {
                self.fetch.may_store.set(false);
                self.again(exchange);
            }
            _ if is_too_long => {
                self.conclude(exchange, Ok(Err(Problem::too_large(max_bytes))), Ending::Unshared);
            }
            (_, End::Failed(status)) => {
                self.conclude(exchange, Err(Failure::Status(status)), Ending::Failed(status))
            }
            _ => self.conclude(exchange, Err(Failure::Status(502)), Ending::Abandoned),
        }
    }

    fn closed(&self, exchange: &Exchange) {
        self.fetch.leave(exchange, Ending::Abandoned);
    }
}

impl Attempt {
    pub fn new(fetch: &Rc<Fetch>) -> Self {
        Self {
            fetch: Rc::clone(fetch),
            state: State::Lookup.into(),
            trip: OnceCell::new(),
            source: None.into(),
            is_too_long: false.into(),
            lookout: None.into(),
            is_purged: false.into(),
        }
    }

    fn with_head<T>(&self, exchange: &Exchange, draft: &[u8], work: impl FnOnce(&Head<'_>) -> T) -> T {
        let (remote, pass) = (self.fetch.remote.borrow(), exchange.proxy_pass());
        let target = local_target(&self.fetch.wish, &pass);
        let mut head = Head::parse(draft);
        head.target = target.as_deref().unwrap_or(head.target);
        if let Some(remote) = &*remote {
            head.aim_at(remote, pass.server, self.fetch.redirects.get() > 0);
        }
        work(&head)
    }

    fn look_up(&self, exchange: &Exchange) {
        let fetch = &self.fetch;
        self.state.set(State::Lookup);
        if exchange.cache().is_none() {
            fetch.seat.iter().for_each(|seat| seat.start_listening());
            // With no gate, nginx's lock is all there is to keep fetches apart.
            exchange.settings().use_lock(fetch.seat.is_none() && fetch.may_store.get());
            if fetch.bypasses.get() {
                exchange.settings().bypass_cache();
            }
        }
        match (exchange.look_up(fetch.due.filter(|_| !fetch.bypasses.get())), self.state.get()) {
            (Found::Nothing, _) => self.approach(exchange),
            (Found::Reading | Found::Locked, _) | (Found::Answer, State::Done) => {}
            (Found::Answer, State::Reading { .. }) => self.deliver(exchange, true),
            (Found::Answer, _) => {
                let status = exchange.cache().and_then(|cache| cache.remembered_error());
                // Remembered once more, it would outlast its ten seconds.
                let problem =
                    status.map(|status| Problem::of_source(status, fetch.rule.max_bytes).fleeting());
                self.conclude(exchange, problem.map(Err).ok_or(Failure::Status(500)), Ending::Abandoned);
            }
        }
    }

    fn look_again(&self, exchange: &Exchange) {
        exchange.cancel_wake();
        exchange.forget_lookup();
        self.look_up(exchange);
    }

    /// The cache has nothing fresh.
    fn approach(&self, exchange: &Exchange) {
        let (fetch, request) = (&self.fetch, exchange.request());
        let shares = fetch.may_store.get() && !fetch.bypasses.get() && !fetch.goes_itself.get();
        if let (Some(seat), Some(cache)) =
            (&fetch.seat, exchange.cache().filter(|cache| shares && cache.may_store()))
        {
            match seat.lead(request, cache.key(), cache.lock()) {
                Admission::Follow if seat.follow(request, cache.key(), exchange.waker()) => {
                    self.state.set(State::Following(cache.key()));
                    exchange.forget_lookup();
                    return exchange.waker().post_after(RECHECK_EVERY);
                }
                Admission::Follow | Admission::LookAgain => return self.look_again(exchange),
                Admission::Go(_) | Admission::Queue(_) | Admission::Refuse(_) => fetch.goes_itself.set(true),
            }
        }
        if fetch.rule.tls.is_none() && fetch.remote.borrow().as_ref().is_some_and(|remote| remote.is_tls()) {
            request.log(Level::Error, "this nginx cannot fetch a source over TLS");
            return self.give_up(exchange, Err(Failure::Status(502)));
        }
        self.state.set(State::Fetching);
        self.lookout.replace(Some(Lookout::new(exchange.waker())));
        let trip = self.trip.get_or_init(|| Trip::new(exchange, fetch.origin, fetch.meter, fetch.stranger()));
        self.heed(exchange, trip.start(exchange));
    }

    /// Whether a purge has overtaken its trip. The result that it is for still gets the source, and is not stored.
    fn is_purged(&self, exchange: &Exchange) -> bool {
        let blow = self.lookout.borrow().as_ref().and_then(|lookout| lookout.news(exchange.cache()?));
        self.is_purged.set(self.is_purged.get() || blow.is_some());
        self.is_purged.get()
    }

    fn heed(&self, exchange: &Exchange, progress: Result<(), Halt>) {
        let Err(halt) = progress else { return };
        self.give_up(exchange, match halt {
            Halt::Failed(failure) => Err(failure),
            Halt::Forbidden => {
                let why = "the source's host has no public address, and \"image_allow_host\" does not say \"private\"";
                exchange.request().log(Level::Error, why);
                Ok(Err(Problem::new(403, "The source's host is not allowed.")))
            }
        });
    }

    fn keep_following(&self, exchange: &Exchange, key: Key) {
        let seat = self.fetch.seat.as_ref().expect("only a fetch with a seat follows");
        let news = seat.take_news();
        if news.is_none() && seat.is_in_flight(exchange.request(), key) {
            return exchange.waker().post_after(RECHECK_EVERY);
        }
        seat.stop_waiting();
        match news {
            Some(Ending::Failed(status)) => return self.give_up(exchange, Err(Failure::Status(status))),
            // If that one is not found, the next one would not be either.
            Some(Ending::Stored) => self.fetch.goes_itself.set(true),
            _ => {}
        }
        self.look_again(exchange);
    }

    /// Takes the answer's body for the source.
    fn accept(&self, exchange: &Exchange, answer: Answer<'_>) -> Flow {
        let (fetch, lifetime) = (&self.fetch, self.fetch.lifetime(exchange, answer));
        let encoding = answer.headers.values("Content-Encoding").collect::<Vec<_>>().join(&b',');
        let storage = exchange
            .cache()
            .filter(|cache| cache.may_store() && fetch.may_store.get() && !cache.is_forbidden());
        let is_purged = self.is_purged(exchange);
        let storage = storage.zip(lifetime.until);
        let storage =
            storage.filter(|&(cache, _)| answer.cached || !is_purged && disk::has_room(cache, answer.length));
        let is_stored = answer.cached || storage.is_some();
        self.state.set(State::Reading { is_stored });
        self.source.replace(Some(Source {
            bytes: Bytes::Memory(Vec::with_capacity(
                answer.length.filter(|_| !is_stored).unwrap_or(0) as usize
            )),
            encoding: String::from_utf8_lossy(&encoding).to_lowercase(),
            lifetime,
            is_whole: answer.length.is_some() || answer.chunked,
        }));
        match storage {
            _ if answer.cached => {}
            Some((cache, until)) => {
                cache.store_until(until);
                if fetch.redirects.get() > 0 {
                    cache.drop_validators();
                }
                exchange.settings().set_buffering(true);
                exchange.store_body(fetch.rule.max_bytes);
            }
            None => {
                if lifetime.until.is_none() {
                    withdraw(exchange);
                }
                fetch.leave(exchange, if is_purged { Ending::Abandoned } else { Ending::Unshared });
                return Flow::Collect;
            }
        }
        Flow::Discard
    }

    /// The body is in.
    fn deliver(&self, exchange: &Exchange, is_stored: bool) {
        let source = self.source.take().expect("a source is being read");
        let fetched = match exchange.cache().filter(|_| is_stored).map(|cache| cache.body()) {
            None => Ok(Ok(source)),
            Some(Ok(body)) => Ok(Ok(Source { bytes: Bytes::File(body), ..source })),
            Some(Err(error)) => {
                exchange.request().log(Level::Alert, format_args!("cannot read a stored source: {error}"));
                Err(Failure::Status(500))
            }
        };
        // The purge may have looked for the file just before nginx stored or renewed it.
        let is_purged = is_stored && self.is_purged(exchange);
        if is_purged && exchange.cache().is_some_and(|cache| !cache.is_withheld()) {
            withdraw(exchange);
        }
        self.conclude(exchange, fetched, if is_purged { Ending::Abandoned } else { Ending::Stored });
    }

    /// Remembers that there is no source, in place of any copy of one.
    fn lack(&self, exchange: &Exchange, status: u16) {
        // Another location may take a larger source.
        let is_remembered = status != 413 && self.fetch.may_store.get() && !self.is_purged(exchange);
        let cache = exchange.cache().filter(|cache| is_remembered && cache.may_store());
        if status != 413 {
            withdraw(exchange);
        }
        cache.into_iter().for_each(|cache| cache.remember_error(status, process::unix_time() + BRIEFLY));
        let ending = if cache.is_some() { Ending::Stored } else { Ending::Unshared };
        self.conclude(exchange, Ok(Err(Problem::of_source(status, self.fetch.rule.max_bytes))), ending);
    }

    fn again(&self, exchange: &Exchange) {
        self.state.set(State::Done);
        self.lookout.take();
        exchange.cancel_wake();
        exchange.cache().into_iter().for_each(|cache| cache.release());
        self.fetch.decide(Outcome::Again);
    }

    /// Ends a subrequest that is not in the upstream module's hands.
    fn give_up(&self, exchange: &Exchange, fetched: Fetched) {
        let ending = fetched.as_ref().err().map_or(Ending::Unshared, |&failure| news_of(failure));
        self.conclude(exchange, fetched, ending);
        exchange.finish(Code::OK);
    }

    fn conclude(&self, exchange: &Exchange, fetched: Fetched, ending: Ending) {
        self.state.set(State::Done);
        self.source.take();
        self.lookout.take();
        exchange.cancel_wake();
        self.fetch.leave(exchange, ending);
        self.fetch.decide(Outcome::Done(fetched));
    }
}

fn withdraw(exchange: &Exchange) {
    exchange.cache().into_iter().for_each(|cache| cache.withdraw());
}
