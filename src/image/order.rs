//! One request for an image, from its URL to the job that answers it.

use std::cell::{Cell, OnceCell, RefCell};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::sync::Arc;

use coldgate_imaging::{Format, Origin};
use coldgate_telemetry::Event;

use super::fetch::Fetch;
use super::file::FileStamp;
use super::job::{self, Job, Report};
use super::lifetime::Freshness;
use super::problem::Problem;
use super::reader::Wish;
use super::response::{Made, Previous, SOURCE_HEADER};
use super::source::Source;
use super::{Rule, Supply, guard, headers};
use crate::cluster;
use crate::config::Plan;
use crate::gate::Seat;
use crate::nginx::log::Level;
use crate::nginx::{Answer, Code, Exchange, Request, process};
use crate::origin::{Failure, Name};
use crate::reply::send_uncacheable;

pub struct Order {
    pub(super) rule: &'static Rule,
    pub(super) wish: Rc<Wish>,
    pub(super) file: Option<FileStamp>,
    deadline: Cell<u64>,
    fetch: OnceCell<Rc<Fetch>>,
    report: OnceCell<Arc<Report>>,
    /// While the pool has a job of it.
    source: RefCell<Option<Arc<Source>>>,
    is_shared: Cell<bool>,
    /// An expired result from a shared store.
    previous: Cell<Option<Previous>>,
}

/// The circumstances in which an order gets its turn.
#[derive(Clone, Copy)]
pub struct Turn<'v> {
    pub plan: &'static Plan,
    pub seat: Option<&'v Seat>,
    /// For an early refresh, the expiry of the result that it renews.
    pub due: Option<u64>,
}

/// How far an order has come.
pub enum Progress {
    Waiting,
    /// The socket that the response will come from, and the milliseconds that are left for it.
    Submitted(UnixStream, u64),
    Failed(Failure),
}

fn refuse(request: Request<'_>, status: u16, text: &str) -> Code {
    request.assign("image_error", || text.into());
    send_uncacheable(request, status, text)
}

impl Order {
    /// Reads a request. One that cannot be served is answered here, before the cache and the gate.
    pub fn take(request: Request<'_>, rule: &'static Rule) -> Result<Self, Code> {
        if !request.only_reads() {
            request.add_header("Allow", "GET, HEAD");
            return Err(refuse(request, 405, "Images are served for GET and HEAD only."));
        }
        let wish = rule.reader.read(request).map_err(|bad| refuse(request, bad.status, &bad.text))?;
        let origin = &wish.reading.origin;
        let file = match origin {
            _ if rule.supply != Supply::Files => None,
            Origin::Own { .. } => Some(FileStamp::of(request, None, rule)),
            Origin::Local { path, .. } => Some(FileStamp::of(request, Some(path), rule)),
            Origin::Remote(_) => None,
        };
        let file = file.transpose().map_err(|problem| {
            // Whether a protected file exists is not to be told either.
            let problem = guard::check(request, origin).err().unwrap_or(problem);
            refuse(request, problem.status, &problem.text)
        })?;
        if !matches!(origin, Origin::Own { .. }) {
            request.assign("image_source", || wish.source_text());
        }
        Ok(Self {
            rule,
            wish: wish.into(),
            file,
            deadline: 0.into(),
            fetch: OnceCell::new(),
            report: OnceCell::new(),
            source: None.into(),
            is_shared: false.into(),
            previous: None.into(),
        })
    }

    /// Answers a request for which `proxy_pass` came to no URL.
    pub fn explain(request: Request<'_>, rule: &Rule, code: Code) -> Code {
        match rule.reader.grammar.hosts.is_empty() {
            _ if !request.uses("image_source") => code,
            true => refuse(request, 403, "No host is allowed as a source."),
            false => refuse(request, 400, "The source must be an http or https URL."),
        }
    }

    /// What it asks for.
    pub fn wish(&self) -> Rc<Wish> {
        Rc::clone(&self.wish)
    }

    /// The upstream that its source would come from.
    pub fn upstream(&self, exchange: &Exchange) -> Option<Name> {
        match &self.wish.reading.origin {
            Origin::Remote(remote) => Some(Name::new(remote.host().as_bytes(), remote.port())),
            _ => self.file.is_none().then(|| Name::of(exchange)),
        }
    }

    /// The stores that it may use. What needs a password is private, and stays out of them.
    pub fn cluster(&self, request: Request<'_>) -> Option<&'static cluster::Rule> {
        self.rule.cluster.as_ref().filter(|_| !self.rule.authenticated && !request.has_user())
    }

    /// Has it keep its result for [`Self::made`].
    pub fn share(&self, previous: Option<Previous>) {
        self.is_shared.set(true);
        self.previous.set(previous);
    }

    pub fn made(&self) -> Option<&Made> {
        self.report.get()?.made.get()
    }

    /// Starts on the source. The exchange's hooks are woken when there is reason to `poll` again.
    pub fn start(&self, exchange: &Exchange, turn: Turn<'_>) -> Progress {
        self.deadline.set(process::now() + self.rule.timeout);
        let (request, seat) = (exchange.request(), turn.seat);
        let source = match (guard::check(request, &self.wish.reading.origin), &self.file) {
            (Err(problem), _) => Err(problem),
            (Ok(()), Some(file)) => file.open(request, Freshness::default().lifetime(exchange, self.rule)),
            (Ok(()), None) => {
                exchange.waker().post_after(self.rule.timeout);
                self.fetch.get_or_init(|| Fetch::start(exchange, self.rule, Rc::clone(&self.wish), turn));
                return self.poll(exchange, seat);
            }
        };
        self.submit(exchange, source, seat)
    }

    /// Once the source is there, hands it to the pool.
    pub fn poll(&self, exchange: &Exchange, seat: Option<&Seat>) -> Progress {
        let fetch = self.fetch.get().expect("only an order that is fetching is polled");
        match fetch.poll(exchange, process::now() >= self.deadline.get()) {
            None => Progress::Waiting,
            Some(Ok(source)) => self.submit(exchange, source, seat),
            Some(Err(failure)) => Progress::Failed(failure),
        }
    }

    fn submit(&self, exchange: &Exchange, source: Result<Source, Problem>, seat: Option<&Seat>) -> Progress {
        let accepted = self.wish.accepted.unwrap_or_default();
        let is_degraded = self.rule.degrades
            && self.rule.settings.formats.iter().find(|&&format| accepted.contains(format))
                == Some(&Format::Avif)
            && accepted.contains(Format::Webp)
            && seat.is_some_and(Seat::has_long_queue);
        let report = self.report.get_or_init(Arc::default);
        let job = source.map(|source| Job {
            source: Arc::downgrade(self.source.borrow_mut().insert(source.into())),
            previous: Previous::of(exchange).or(self.previous.take()),
            is_shared: self.is_shared.get(),
            options: self.wish.reading.options.clone(),
            accepted: if is_degraded { accepted.without(Format::Avif) } else { accepted },
            is_degraded,
            settings: &self.rule.settings,
            max_bytes: self.rule.max_bytes,
            report: Arc::clone(report),
        });
        match job::submit(job, report) {
            Ok(socket) => Progress::Submitted(socket, self.deadline.get().saturating_sub(process::now())),
            Err(error) => {
                exchange
                    .request()
                    .log(Level::Alert, format_args!("cannot start an image transform: {error}"));
                Progress::Failed(Failure::Status(500))
            }
        }
    }

    /// Whether the pool has a job of it, and has yet to answer.
    pub fn awaits_pool(&self) -> bool {
        self.source.borrow().is_some()
    }

    /// Acts on what the job has to tell, now that its response has arrived. The result is for the meter.
    pub fn hear_report(&self, exchange: &Exchange, answer: Answer<'_>) -> Option<Event<'static>> {
        let (report, request) = (self.report.get()?, exchange.request());
        let took = |took: &std::time::Duration| format!("{:.3}", took.as_secs_f64());
        let decode = if report.shared_decode.get().is_some() { "shared" } else { "own" };
        for (name, value) in [
            ("image_source_bytes", report.source_bytes.get().map(ToString::to_string)),
            ("image_transform_time", report.took.get().map(took)),
            ("image_decode", report.took.get().map(|_| decode.into())),
            ("image_error", report.error.get().cloned()),
        ] {
            value.into_iter().for_each(|value| request.assign(name, || value));
        }
        if let Some(remark) = report.remark.get() {
            let remark = remark.replace(char::is_control, " ");
            request.log(Level::Error, format_args!("cannot transform an image: {remark}"));
        }
        if let (Some(&is_remembered), Some(source)) = (report.bad_source.get(), exchange.source()) {
            Fetch::discredit(source, is_remembered);
        }
        match (self.source.take().is_some(), report.error.get()) {
            (false, _) => None,
            (true, Some(_)) => Some(Event::TransformFailure),
            (true, None) => Some(Event::Transform {
                took: *report.took.get()?,
                source_bytes: *report.source_bytes.get()? as u64,
                result_bytes: answer.length?,
            }),
        }
    }

    /// Completes the headers of any response to the request.
    pub fn finish_headers(&self, exchange: &Exchange) {
        let (request, reading) = (exchange.request(), &self.wish.reading);
        if request.status() >= 400 {
            return;
        }
        request.set_header(SOURCE_HEADER, None);
        // These are not stored, because nginx would keep a copy for each spelling of the headers that they name.
        match (self.wish.accepted.map(|_| "Accept"), &reading.vary[..]) {
            (accept, []) => accept.into_iter().for_each(|name| request.add_header("Vary", name)),
            (accept, hints) => request.add_header("Vary", &[accept.as_slice(), hints].concat().join(", ")),
        }
        if let Some(dpr) = reading.content_dpr {
            request.add_header("Content-DPR", &dpr.to_string());
        }
        // A picture that `error_page` sends in place of an error is as fleeting as the error.
        if !request.has_no_store_pinned() {
            headers::state_lifetime(exchange, self.rule.authenticated || request.has_user(), reading.expires);
        }
    }
}
