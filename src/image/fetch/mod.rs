//! Getting a source from the cache or its origin, once for all the results that want it.
//!
//! A [`Fetch`] makes an [`Attempt`], which is a subrequest, and another for each redirect. It holds the source's
//! key at the gate throughout, within the slot of the request that it serves.

mod attempt;
mod head;
mod verdict;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use coldgate_admission::Ending;
use coldgate_imaging::{Origin, Remote};

use self::attempt::Attempt;
pub use self::head::{Head, locate};
use super::lifetime::BRIEFLY;
use super::problem::Problem;
use super::reader::Wish;
use super::source::Source;
use super::{Rule, Turn, key};
use crate::gate::{Followers, Seat};
use crate::meter::Meter;
use crate::nginx::log::Level;
use crate::nginx::{CacheStatus, Event, Exchange, Handler, process};
use crate::origin::{self, Failure};

/// A source, or a lasting reason why there is none, or a passing one.
pub type Fetched = Result<Result<Source, Problem>, Failure>;

/// What an attempt came to.
enum Outcome {
    Done(Fetched),
    /// Another is needed.
    Again,
}

pub struct Fetch {
    pub rule: &'static Rule,
    pub wish: Rc<Wish>,
    /// `proxy_cache_key`, which may be made of what a subrequest is not shown.
    pub configured_key: Vec<u8>,
    handler: Handler,
    /// Fires when there is an outcome.
    order: Event,
    seat: Option<Seat>,
    /// Those of the result.
    followers: Option<Followers>,
    origin: Option<&'static origin::Rule>,
    meter: &'static Meter,
    /// A copy that expires by then counts as expired.
    due: Option<u64>,
    /// Whether it has stopped asking to follow another fetch.
    goes_itself: Cell<bool>,
    /// `proxy_cache_bypass` and `proxy_no_cache`, as they apply to the result.
    bypasses: Cell<bool>,
    may_store: Cell<bool>,
    /// That of the first URL, wherever redirects lead.
    key: OnceCell<Vec<u8>>,
    /// The URL to ask next, if the source is not the operator's own.
    remote: RefCell<Option<Remote>>,
    redirects: Cell<u8>,
    /// Until when all of them hold.
    redirects_last: Cell<Option<u64>>,
    outcome: RefCell<Option<Outcome>>,
    is_over: Cell<bool>,
}

impl Fetch {
    /// `exchange` is woken when there is reason to `poll`.
    pub fn start(
        exchange: &Exchange,
        rule: &'static Rule,
        wish: Rc<Wish>,
        Turn { plan, seat, due }: Turn<'_>,
    ) -> Rc<Self> {
        let remote =
            if let Origin::Remote(remote) = &wish.reading.origin { Some(remote.clone()) } else { None };
        let fetch = Rc::new(Self {
            rule,
            configured_key: key::configured(exchange, &wish).to_vec(),
            handler: plan.handler,
            wish,
            order: exchange.waker().clone(),
            seat: plan.gate.as_ref().map(Seat::new),
            followers: seat.map(Seat::followers),
            origin: plan.origin.as_ref(),
            meter: &plan.meter,
            due,
            goes_itself: false.into(),
            bypasses: exchange.cache().is_some_and(|cache| cache.status() == CacheStatus::Bypass).into(),
            may_store: exchange.cache().is_some_and(|cache| !cache.is_forbidden()).into(),
            key: OnceCell::new(),
            remote: remote.into(),
            redirects: 0.into(),
            redirects_last: None.into(),
            outcome: None.into(),
            is_over: false.into(),
        });
        fetch.attempt(exchange);
        fetch
    }

    /// The result, once. If it `is_late`, there is one.
    pub fn poll(self: &Rc<Self>, exchange: &Exchange, is_late: bool) -> Option<Fetched> {
        let fetched = match self.outcome.take() {
            Some(Outcome::Done(fetched)) => fetched,
            _ if is_late => {
                exchange
                    .request()
                    .log(Level::Error, "the image's source did not arrive within \"image_timeout\"");
                Err(Failure::Status(504))
            }
            Some(Outcome::Again) => {
                exchange.end_source();
                self.attempt(exchange);
                return None;
            }
            None => return None,
        };
        self.is_over.set(true);
        if let Some(source) = exchange.source() {
            self.leave(source, fetched.as_ref().err().map_or(Ending::Abandoned, |&failure| news_of(failure)));
            exchange.end_source();
            if is_late {
                // If it is waiting, it must end itself.
                source.waker().post();
            }
        }
        Some(fetched)
    }

    /// Sees to it that a source which turned out to be no good is soon asked for again.
    pub fn discredit(source: &Exchange, is_remembered: bool) {
        match source.cache() {
            Some(cache) if is_remembered => cache.expire_by(process::unix_time() + BRIEFLY),
            Some(cache) => cache.withdraw(),
            None => {}
        }
    }

    fn attempt(self: &Rc<Self>, exchange: &Exchange) {
        if exchange.start_source(self.handler, self.wish.source_url(), Attempt::new(self)).is_none() {
            self.decide(Outcome::Done(Err(Failure::Status(500))));
        }
    }

    /// Whether any client waits for the source that `source` fetches.
    fn is_wanted(&self, source: &Exchange) -> bool {
        let result = self.followers.zip(source.request().parent());
        result.is_some_and(|(followers, request)| followers.or_client_of(request))
            || self.seat.as_ref().is_some_and(|seat| seat.followers().any())
    }

    /// The host to ask next, unless it is the operator's own.
    fn stranger(&self) -> Option<origin::Stranger> {
        let remote = self.remote.borrow().clone()?;
        Some(origin::Stranger {
            host: remote.host().into(),
            port: remote.port(),
            address: remote.ip(),
            tls: self.rule.tls.filter(|_| remote.is_tls()),
            may_connect: Box::new(move |address| remote.may_connect(address)),
        })
    }

    fn decide(&self, outcome: Outcome) {
        self.outcome.replace(Some(outcome));
        self.order.post();
    }

    /// Gives back the cache's lock, then the key. Only the first call tells the followers anything.
    fn leave(&self, source: &Exchange, ending: Ending) {
        source.cache().into_iter().for_each(|cache| cache.release());
        self.seat.iter().for_each(|seat| seat.leave(ending));
    }
}

/// What those who wait for the same source are told of a failure.
fn news_of(failure: Failure) -> Ending {
    match failure {
        Failure::Status(status) => Ending::Failed(status),
        // Each finds that out for itself at once.
        Failure::BreakerOpen => Ending::Abandoned,
    }
}
