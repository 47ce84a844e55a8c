//! One request's tries at its origin.
//!
//! ```text
//! start ── breaker ──> (Resolving) ──> Away ── a setback, with tries and budget left ──> Pausing ──┐
//!             ^                                                                                    │
//!             └────────────────────────────────────────────────────────────────────────────────────┘
//! ```

use std::cell::{Cell, RefCell};
use std::net::IpAddr;

use coldgate_admission::Millis;
use coldgate_admission::origins::{Pass, is_failure};
use coldgate_admission::retry::{Backoff, is_passing, parse_retry_after};
use coldgate_telemetry::{Event, Role};

use super::{Name, Rule};
use crate::meter::{Meter, Presence};
use crate::nginx::log::{self, Level};
use crate::nginx::{Answer, End, Exchange, Resolution, Server, Setback, Tls, process};

/// How often a request that waits to try again looks whether anybody still wants that.
const WANTED_EVERY: Millis = 100;

/// A server that is not the operator's, in place of the exchange's `*_pass`.
pub struct Stranger {
    pub host: String,
    pub port: u16,
    /// If the host is one.
    pub address: Option<IpAddr>,
    pub tls: Option<Tls>,
    pub may_connect: Box<dyn Fn(IpAddr) -> bool>,
}

/// Why an origin gave nothing just now. An expired copy may stand in.
#[derive(Clone, Copy)]
pub enum Failure {
    Status(u16),
    BreakerOpen,
}

/// Why a trip ended outside the upstream module, so that the exchange is still to be finished.
#[derive(Clone, Copy)]
pub enum Halt {
    Failed(Failure),
    /// The stranger has no address that may be used.
    Forbidden,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Resolving,
    /// In the upstream module's hands.
    Away,
    Pausing {
        until: Millis,
        status: u16,
    },
}

pub struct Trip {
    rule: Option<&'static Rule>,
    meter: &'static Meter,
    /// From its first try until it ends.
    presence: Cell<Option<Presence>>,
    /// Whether it has yet to be noted how the present try fared.
    is_trying: Cell<bool>,
    stranger: Option<Stranger>,
    name: Name,
    /// For the log.
    host: String,
    state: Cell<State>,
    resolution: RefCell<Option<Resolution>>,
    /// The breaker's leave for the present try, until it has been told how that fared.
    pass: Cell<Option<Pass>>,
    is_answered: Cell<bool>,
    /// `None` if retries are left to `proxy_next_upstream`.
    backoff: Cell<Option<Backoff>>,
}

impl Trip {
    pub fn new(
        exchange: &Exchange,
        rule: Option<&'static Rule>,
        meter: &'static Meter,
        stranger: Option<Stranger>,
    ) -> Self {
        let destination = exchange.destination();
        let (host, port) = stranger
            .as_ref()
            .map_or((destination.host, destination.port), |it| (it.host.as_bytes(), it.port));
        let retries = rule.is_some_and(|rule| rule.retry.is_some()) && exchange.request().is_repeatable();
        Self {
            rule,
            meter,
            presence: None.into(),
            is_trying: false.into(),
            name: Name::new(host, port),
            host: host.escape_ascii().to_string(),
            stranger,
            state: State::Resolving.into(),
            resolution: None.into(),
            pass: None.into(),
            is_answered: false.into(),
            backoff: retries.then(Backoff::default).into(),
        }
    }

    /// Makes the first try. The exchange's hooks are woken when there is reason to `go_on`.
    pub fn start(&self, exchange: &Exchange) -> Result<(), Halt> {
        self.pass_breaker().ok_or(Halt::Failed(Failure::BreakerOpen))?;
        if let Some(rule) = self.rule.filter(|rule| rule.retry.is_some()) {
            rule.with(self.name, |origin| origin.note_first_try());
        }
        self.meter.note(Event::OriginRequest);
        self.presence.set(exchange.cache().map(|cache| self.meter.enter(Role::Fetching, cache.key())));
        if self.backoff.get().is_some() {
            exchange.manage_tries();
        }
        self.set_out(exchange).inspect_err(|_| self.presence.set(None))
    }

    /// `is_wanted` is whether any client still waits for the answer.
    pub fn go_on(&self, exchange: &Exchange, is_wanted: impl FnOnce() -> bool) -> Result<(), Halt> {
        self.step(exchange, is_wanted).inspect_err(|_| self.presence.set(None))
    }

    fn step(&self, exchange: &Exchange, is_wanted: impl FnOnce() -> bool) -> Result<(), Halt> {
        match self.state.get() {
            State::Away => Ok(()),
            State::Resolving => self.keep_resolving(exchange, is_wanted),
            State::Pausing { status, .. } if !is_wanted() => Err(Halt::Failed(Failure::Status(status))),
            State::Pausing { until, .. } if process::now() < until => {
                exchange.waker().post_after((until - process::now()).min(WANTED_EVERY));
                Ok(())
            }
            State::Pausing { status, .. } => {
                self.pass_breaker().ok_or(Halt::Failed(Failure::Status(status)))?;
                self.meter.note(Event::Retry);
                if exchange.has_set_out() {
                    self.state.set(State::Away);
                    exchange.fetch_again();
                    return Ok(());
                }
                self.set_out(exchange)
            }
        }
    }

    pub fn is_away(&self) -> bool {
        self.state.get() == State::Away
    }

    /// Decides on another try, and if so waits for its time.
    pub fn try_again(
        &self,
        exchange: &Exchange,
        setback: Setback<'_>,
        is_wanted: impl FnOnce() -> bool,
    ) -> bool {
        let (status, asked) = match setback {
            Setback::Silence(status) => (status, None),
            Setback::Answer(answer) => (answer.status, answer.headers.get("Retry-After")),
        };
        let retry = self
            .rule
            .and_then(|rule| rule.retry.as_ref().filter(|_| is_passing(status)).map(|retry| (rule, retry)));
        let (Some((rule, retry)), Some(mut backoff)) = (retry, self.backoff.get()) else { return false };
        self.note(Some(false));
        let asked = asked.and_then(|value| parse_retry_after(value, process::unix_time()));
        let wait = backoff.next(retry, asked, process::random()).filter(|_| is_wanted()).filter(|_| {
            let is_granted = rule.with(self.name, |origin| {
                (!(rule.enforces_breaker() && origin.is_open())).then(|| origin.take_retry(retry.budget))
            });
            if is_granted == Some(false) {
                self.meter.note(Event::RetryDenied);
            }
            is_granted == Some(true)
        });
        let Some(wait) = wait else { return false };
        exchange.request().log(Level::Info, format_args!("trying again in {wait} ms after a {status}"));
        self.backoff.set(Some(backoff));
        self.state.set(State::Pausing { until: process::now() + wait, status });
        exchange.waker().post_after(wait.min(WANTED_EVERY));
        true
    }

    /// For an answer that is not tried again.
    pub fn answered(&self, answer: Answer<'_>) {
        self.is_answered.set(true);
        // A long answer must not keep the breaker open. For any other request, the end of the body decides.
        if is_failure(answer.status) || matches!(self.pass.get(), Some(Pass::Probe(_))) {
            self.note(Some(!is_failure(answer.status)));
        }
    }

    pub fn finished(&self, exchange: &Exchange, end: End) {
        self.presence.set(None);
        for _ in 0..exchange.take_nginx_retries() {
            self.meter.note(Event::OriginFailure);
            self.meter.note(Event::Retry);
        }
        self.note(match end {
            End::Failed(status) => Some(!is_failure(status)),
            End::Dropped if !self.is_answered.get() => None,
            // With no answer, it is an error status that has been stored.
            _ => Some(self.is_answered.get()),
        });
        self.resolution.take();
    }

    fn pass_breaker(&self) -> Option<()> {
        if let Some(rule) = self.rule.filter(|rule| rule.breaker.is_some()) {
            let pass = rule.with(self.name, |origin| origin.pass(process::id(), process::is_alive));
            self.pass.set(Some(pass.or(rule.dry_run.then_some(Pass::Ordinary))?));
        }
        self.is_trying.set(true);
        Some(())
    }

    /// Tells the meter and the breaker how the present try fared. Only the first call for a try does anything.
    fn note(&self, succeeded: Option<bool>) {
        if self.is_trying.take() && succeeded == Some(false) {
            self.meter.note(Event::OriginFailure);
        }
        let Some((rule, pass)) = self.rule.zip(self.pass.take()) else { return };
        let breaker = rule.breaker.expect("only a breaker gives a pass");
        let (was_open, is_open) = rule.with(self.name, |origin| {
            let was_open = origin.is_open();
            origin.note(&breaker, pass, succeeded, process::random());
            (was_open, origin.is_open())
        });
        if is_open && !was_open {
            self.meter.note(Event::BreakerOpened(&self.host));
        }
        if was_open != is_open {
            let (level, state) = if is_open { (Level::Error, "open") } else { (Level::Warn, "closed again") };
            log::write(
                level,
                format_args!("cold_breaker: the breaker of upstream \"{}\" is {state}", self.host),
            );
        }
    }

    fn set_out(&self, exchange: &Exchange) -> Result<(), Halt> {
        match self.stranger.as_ref().map(|stranger| stranger.address) {
            Some(Some(address)) => self.connect(exchange, vec![address]),
            // nginx can resolve a name too, but then cannot be stopped between tries.
            None if self.backoff.get().is_none() || !exchange.destination().is_unresolved => {
                self.state.set(State::Away);
                exchange.fetch();
                Ok(())
            }
            _ => {
                self.state.set(State::Resolving);
                self.resolution.replace(Some(Resolution::start(
                    exchange.request(),
                    &self.host,
                    exchange.waker(),
                )));
                Ok(())
            }
        }
    }

    fn keep_resolving(&self, exchange: &Exchange, is_wanted: impl FnOnce() -> bool) -> Result<(), Halt> {
        let Some(addresses) = self.resolution.borrow().as_ref().and_then(Resolution::take) else {
            return Ok(());
        };
        match addresses {
            Ok(addresses) => self.connect(exchange, addresses),
            Err(why) => {
                exchange
                    .request()
                    .log(Level::Error, format_args!("{} could not be resolved ({why})", self.host));
                if self.try_again(exchange, Setback::Silence(502), is_wanted) {
                    return Ok(());
                }
                self.note(Some(false));
                Err(Halt::Failed(Failure::Status(502)))
            }
        }
    }

    /// Connects to the very addresses that were checked, so that no second answer of the resolver can differ.
    fn connect(&self, exchange: &Exchange, mut addresses: Vec<IpAddr>) -> Result<(), Halt> {
        addresses
            .retain(|&address| self.stranger.as_ref().is_none_or(|stranger| (stranger.may_connect)(address)));
        if addresses.is_empty() {
            self.note(None);
            return Err(Halt::Forbidden);
        }
        self.state.set(State::Away);
        match &self.stranger {
            Some(Stranger { host, port, tls, .. }) => {
                exchange.fetch_from(&Server { name: host, port: *port, tls: *tls }, &addresses)
            }
            None => exchange.fetch_at(&addresses),
        }
        Ok(())
    }
}

/// A probe that never came back must not keep the next one waiting.
impl Drop for Trip {
    fn drop(&mut self) {
        self.note(None);
    }
}
