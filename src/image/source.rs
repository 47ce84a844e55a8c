//! Getting a source: from the origin, through the body filter, or from a file.

use std::cell::{Cell, RefCell};
use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fmt, io};

use coldgate_admission::CacheControl;

use super::job::{Bytes, Problem, Source};
use super::lifetime::{Freshness, Lifetime};
use super::{Failure, Rule};
use crate::nginx::log::Level;
use crate::nginx::{Answer, End, Event, Exchange, Flow, Hooks, MappedFile, Request, process};

/// A source, or a lasting reason why there is none, or a passing one.
type Fetched = Result<Result<Source, Problem>, Failure>;

/// The hooks of a source's subrequest.
pub struct Collector {
    rule: &'static Rule,
    order: Event,
    started: Cell<bool>,
    /// Set once the header has been accepted: the lifetime, and whether the body's end is marked.
    accepted: Cell<Option<(Lifetime, bool)>>,
    body: RefCell<Vec<u8>>,
    result: RefCell<Option<Fetched>>,
}

impl Collector {
    /// `order` fires when there is a result.
    pub fn new(rule: &'static Rule, order: &Event) -> Self {
        Self {
            rule,
            order: order.clone(),
            started: false.into(),
            accepted: None.into(),
            body: RefCell::default(),
            result: None.into(),
        }
    }

    pub fn take(&self) -> Option<Fetched> {
        self.result.take()
    }

    /// The first result stands.
    fn decide(&self, result: Fetched) {
        self.result.borrow_mut().get_or_insert(result);
        self.body.take();
        self.order.post();
    }

    /// Why an answer's body is not worth reading, if it is not.
    fn objection(&self, request: Request<'_>, answer: Answer<'_>) -> Option<Fetched> {
        let unusable = |what: fmt::Arguments<'_>| {
            request.log(
                Level::Error,
                format_args!("the origin answered the request for an image's source with {what}"),
            );
            Err(Failure(if answer.status >= 429 { answer.status } else { 502 }))
        };
        let encoding =
            answer.headers.get("Content-Encoding").filter(|name| !name.eq_ignore_ascii_case(b"identity"));
        Some(match (answer.status, encoding) {
            (status @ (404 | 410), _) => Ok(Err(Problem::missing(status))),
            (401 | 403, _) => Ok(Err(Problem::forbidden())),
            (status @ 300..=399, _) => unusable(format_args!("a redirect ({status}), which is not followed")),
            (200, Some(name)) if !name.is_empty() => {
                unusable(format_args!("Content-Encoding \"{}\"", name.escape_ascii()))
            }
            (200, _) if answer.length > Some(self.rule.max_bytes) => {
                Ok(Err(Problem::too_large(self.rule.max_bytes)))
            }
            (200, _) => return None,
            (status, _) => unusable(format_args!("status {status}")),
        })
    }
}

impl Hooks for Collector {
    fn wake(&self, exchange: &Exchange) {
        if !self.started.replace(true) {
            exchange.fetch();
        }
    }

    fn header(&self, exchange: &Exchange) -> Flow {
        let Some(answer) = exchange.answer() else { return Flow::Discard };
        if let Some(objection) = self.objection(exchange.request(), answer) {
            self.decide(objection);
            return Flow::Discard;
        }
        let heeded = |name| answer.headers.values(name).filter(move |_| !exchange.settings().ignores(name));
        let freshness = Freshness {
            cache_control: CacheControl::parse(heeded("Cache-Control")),
            accel_expires: heeded("X-Accel-Expires").next(),
            expires: heeded("Expires").next(),
            date: answer.headers.get("Date"),
            age: answer.headers.get("Age"),
        };
        self.accepted.set(Some((
            lifetime(exchange, self.rule, &freshness),
            answer.length.is_some() || answer.chunked,
        )));
        self.body.borrow_mut().reserve_exact(answer.length.unwrap_or(0) as usize);
        Flow::Collect
    }

    fn collect(&self, piece: &[u8]) -> ControlFlow<()> {
        if (self.body.borrow().len() + piece.len()) as u64 > self.rule.max_bytes {
            self.decide(Ok(Err(Problem::too_large(self.rule.max_bytes))));
        }
        if self.result.borrow().is_some() {
            return ControlFlow::Break(());
        }
        self.body.borrow_mut().extend_from_slice(piece);
        ControlFlow::Continue(())
    }

    fn finished(&self, _: &Exchange, end: End) {
        self.decide(match (end, self.accepted.get()) {
            (End::Complete, Some((lifetime, is_whole))) => {
                Ok(Ok(Source { bytes: Bytes::Memory(self.body.take()), lifetime, is_whole }))
            }
            (End::Failed(status), _) => Err(Failure(status)),
            _ => Err(Failure(502)),
        });
    }
}

fn lifetime(exchange: &Exchange, rule: &Rule, freshness: &Freshness<'_>) -> Lifetime {
    Lifetime::of(
        freshness,
        exchange.settings().valid_for(200).unwrap_or(rule.cache_valid),
        process::unix_time(),
    )
}

/// What tells one version of a file from the next.
pub struct FileStamp {
    pub path: PathBuf,
    size: u64,
    modified: (i64, i64),
}

impl FileStamp {
    pub fn of(request: Request<'_>, rule: &Rule) -> Result<Self, Problem> {
        let file = MappedFile::of(request);
        let metadata = file.metadata().and_then(|metadata| match metadata.is_file() {
            true => Ok(metadata),
            false => Err(ErrorKind::IsADirectory.into()),
        });
        let metadata = metadata.map_err(|error| file_problem(request, &file, &error))?;
        if metadata.len() > rule.max_bytes {
            return Err(Problem::too_large(rule.max_bytes));
        }
        Ok(Self {
            path: file.path().into(),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
        })
    }
}

impl fmt::Display for FileStamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}.{:09}", self.size, self.modified.0, self.modified.1)
    }
}

/// Opens the file. The pool's thread reads it, so a slow disk does not hold up the event loop.
pub fn open_file(exchange: &Exchange, stamp: &FileStamp, rule: &Rule) -> Result<Source, Problem> {
    let mapped = MappedFile::at(exchange.request(), &stamp.path);
    let file = mapped.open().map_err(|error| file_problem(exchange.request(), &mapped, &error))?;
    let lifetime = lifetime(exchange, rule, &Freshness::default());
    Ok(Source { bytes: Bytes::File(file, rule.max_bytes), lifetime, is_whole: true })
}

fn file_problem(request: Request<'_>, file: &MappedFile<'_>, error: &io::Error) -> Problem {
    let problem = match error.kind() {
        ErrorKind::NotFound
        | ErrorKind::NotADirectory
        | ErrorKind::IsADirectory
        | ErrorKind::InvalidFilename => Problem::missing(404),
        ErrorKind::PermissionDenied => Problem::forbidden(),
        _ => Problem::unreadable(),
    };
    if problem.status != 404 || file.logs_not_found() {
        request.log(Level::Error, format_args!("cannot open image {:?}: {error}", file.path()));
    }
    problem
}
