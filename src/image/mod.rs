//! Image locations: from a URL to a source, to a job for the pool, to a response that proxy_cache stores.

mod headers;
mod job;
mod key;
mod lifetime;
mod source;

use std::cell::{Cell, OnceCell};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};

use coldgate_imaging::{Accepted, Query, Settings};

use self::job::Job;
pub use self::job::start_pool;
use self::source::{Collector, FileStamp};
use crate::nginx::log::Level;
use crate::nginx::{Code, Exchange, Handler, Request, process};
use crate::reply::send_uncacheable;

/// Where a location's sources come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Proxy,
    Files,
}

/// A location's `image_transform` and its companions.
pub struct Rule {
    pub origin: Origin,
    pub settings: Settings,
    /// [`Settings::fingerprint`].
    pub fingerprint: String,
    pub max_bytes: u64,
    /// In milliseconds.
    pub timeout: u64,
    /// In seconds.
    pub cache_valid: u64,
    /// Whether `auth_basic` or `auth_request` guards it.
    pub authenticated: bool,
}

/// The source could not be had just now, for this status. Unlike a [`job::Problem`], that is not remembered.
pub struct Failure(pub u16);

/// One request for an image.
pub struct Order {
    rule: &'static Rule,
    query: Query,
    /// `None` if the URL names a format.
    accepted: Option<Accepted>,
    file: Option<FileStamp>,
    deadline: Cell<u64>,
    /// What the pool's thread wants logged, since it may not call nginx itself.
    remark: OnceCell<Arc<OnceLock<String>>>,
}

impl Order {
    /// Reads a request. One that cannot be served is answered here, before the cache and the gate.
    pub fn take(request: Request<'_>, rule: &'static Rule) -> Result<Self, Code> {
        if !request.only_reads() {
            request.add_header("Allow", "GET, HEAD");
            return Err(send_uncacheable(request, 405, "Images are served for GET and HEAD only."));
        }
        let query =
            Query::parse(request.args()).map_err(|bad| send_uncacheable(request, 400, &bad.to_string()))?;
        let accept = || Accepted::parse(request.headers().values("Accept"), &rule.settings.formats);
        let file = (rule.origin == Origin::Files).then(|| FileStamp::of(request, rule)).transpose();
        Ok(Self {
            rule,
            accepted: query.options.negotiates().then(accept),
            query,
            file: file.map_err(|problem| send_uncacheable(request, problem.status, &problem.text))?,
            deadline: 0.into(),
            remark: OnceCell::new(),
        })
    }

    /// The query without the image's parameters: all of it that the origin and `proxy_cache_key` get to see.
    pub fn source_args(&self) -> &[u8] {
        &self.query.rest
    }

    /// Starts on the source. The exchange's hooks are woken when there is reason to `poll` again.
    pub fn start(&self, exchange: &Exchange, handler: Handler) {
        self.deadline.set(process::now() + self.rule.timeout);
        if self.rule.origin == Origin::Proxy {
            exchange.waker().post_after(self.rule.timeout);
            exchange.start_source(handler, self.source_args(), Collector::new(self.rule, exchange.waker()));
        }
    }

    /// Once the source is there, hands it to the pool. The result is the socket that the response will come
    /// from, and the milliseconds that are left for it.
    pub fn poll(&self, exchange: &Exchange) -> Result<Option<(UnixStream, u64)>, Failure> {
        let request = exchange.request();
        let time_left = self.deadline.get().saturating_sub(process::now());
        let source = match &self.file {
            Some(stamp) => source::open_file(exchange, stamp, self.rule),
            None => {
                let collector =
                    exchange.source().and_then(Exchange::hooks::<Collector>).ok_or(Failure(500))?;
                let result = collector.take();
                if result.is_none() && time_left > 0 {
                    return Ok(None);
                }
                exchange.end_source();
                result.unwrap_or_else(|| {
                    request.log(Level::Error, "the image's source did not arrive within \"image_timeout\"");
                    Err(Failure(504))
                })?
            }
        };
        let job = Job {
            source,
            options: self.query.options.clone(),
            accepted: self.accepted.unwrap_or_default(),
            settings: &self.rule.settings,
            now: process::unix_time(),
            remark: Arc::clone(self.remark.get_or_init(Arc::default)),
        };
        let socket = job.submit().map_err(|error| {
            request.log(Level::Alert, format_args!("cannot start an image transform: {error}"));
            Failure(500)
        })?;
        Ok(Some((socket, time_left)))
    }

    /// Completes the headers of any response to the request.
    pub fn finish_headers(&self, exchange: &Exchange) {
        let request = exchange.request();
        if let Some(remark) = self.remark.get().and_then(|remark| remark.get()) {
            request.log(Level::Error, remark);
        }
        if request.status() < 400 {
            // It is not stored, because nginx would keep a copy for each spelling of Accept.
            if self.accepted.is_some() {
                request.add_header("Vary", "Accept");
            }
            // A picture that `error_page` sends in place of an error is as fleeting as the error.
            if !request.has_no_store_pinned() {
                headers::state_lifetime(exchange, self.rule.authenticated || request.has_user());
            }
        }
    }
}
