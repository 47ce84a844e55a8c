//! A transform on the pool. The thread plays the upstream: it writes a whole HTTP response to a socket, and
//! nginx stores and sends that like any origin's. So it never sees an nginx pointer.

use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use coldgate_imaging::{Accepted, Options, Pool, Settings, Stop};

use super::budget::Budget;
use super::making::Making;
use super::problem::Problem;
use super::response::{Made, Previous, response};
use super::source::{self, Source, Trouble};
use crate::nginx::{SharedBytes, allocator, process};

/// nginx reads a response as fast as it can write it to disk, so this only frees a thread from a stuck worker.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// This much of a body is copied behind its head, so that an everyday result wakes nginx once.
const FIRST_WRITE: usize = 256 << 10;

static POOL: OnceLock<(Pool, Budget)> = OnceLock::new();

/// Starts this worker's threads. They end with the process.
pub fn start_pool(threads: NonZeroUsize, ledger: SharedBytes, memory: u64, cores: usize) -> io::Result<()> {
    allocator::limit();
    let on_idle = || {
        source::forget_last();
        allocator::trim();
        POOL.get().is_some_and(|(_, budget)| budget.sweep())
    };
    let start = || Pool::start(threads, process::lower_thread_priority, on_idle);
    let pool = process::without_signals(start)?;
    POOL.get_or_init(|| (pool, Budget::open(ledger, memory, cores)));
    Ok(())
}

/// Call it as the worker exits.
pub fn stop_pool() {
    POOL.get().into_iter().for_each(|(_, budget)| budget.close());
}

/// The bytes of `image_memory` in use by all workers, and its size. `None` without an image location.
pub fn reserved_memory() -> Option<(u64, u64)> {
    POOL.get().map(|(_, budget)| (budget.reserved(), budget.bytes))
}

/// What a job has to tell, since its thread may not call nginx. It is whole before the response is written.
#[derive(Default)]
pub struct Report {
    pub source_bytes: OnceLock<usize>,
    pub took: OnceLock<Duration>,
    /// Set if it went on from another transform's decode.
    pub shared_decode: OnceLock<()>,
    /// The result, if it is for the shared stores.
    pub made: OnceLock<Made>,
    /// What the client is told, if it gets no picture.
    pub error: OnceLock<String>,
    /// For the error log. It may quote the source.
    pub remark: OnceLock<String>,
    /// Set if the source itself is no good: whether to remember that for a while.
    pub bad_source: OnceLock<bool>,
}

pub struct Job {
    /// The order owns it. So one that is in memory goes with its request's slot, however long the job stays queued.
    pub source: Weak<Source>,
    pub previous: Option<Previous>,
    pub options: Options,
    pub accepted: Accepted,
    /// Whether `accepted` has been narrowed to save time.
    pub is_degraded: bool,
    /// Whether to report the result itself.
    pub is_shared: bool,
    pub settings: &'static Settings,
    pub max_bytes: u64,
    pub report: Arc<Report>,
}

/// Queues a job, or answers a problem at once, and returns the socket that the response will come from.
pub fn submit(job: Result<Job, Problem>, report: &Report) -> io::Result<UnixStream> {
    let now = process::unix_time();
    let (near, reply) = Reply::new(now)?;
    match job {
        // A few bytes into an empty socket cannot block, and should not queue behind transforms.
        Err(problem) => reply.send(Err((problem, String::new())), report)?,
        Ok(job) => {
            let (pool, budget) = POOL.get().ok_or(io::ErrorKind::NotFound)?;
            pool.submit(Task { making: Making::new(budget, now), job, reply });
        }
    }
    Ok(near)
}

/// Sends a finished result from the calling thread, once `hand_over` has got its socket to nginx. False if there is none.
pub fn send(made: Made, now: u64, hand_over: impl FnOnce(UnixStream)) -> bool {
    let send = |(near, reply): (_, Reply)| {
        hand_over(near);
        reply.send(Ok(made), &Report::default())
    };
    Reply::new(now).map(send).is_ok()
}

struct Task {
    making: Making,
    job: Job,
    reply: Reply,
}

impl coldgate_imaging::Job for Task {
    fn advance(&mut self, is_crowded: &dyn Fn() -> bool) -> bool {
        let Self { making, job, reply } = self;
        let Some(source) = job.source.upgrade() else { return true };
        let is_done = reply.answer(&job.report, |stop| {
            let made = making
                .advance(job, &source, is_crowded, stop)
                .map_err(|trouble| job.explain(&source, trouble))?;
            made.iter().filter(|_| job.is_shared).for_each(|made| _ = job.report.made.set(made.clone()));
            Ok(made)
        });
        if is_done && !is_crowded() {
            source::forget_last();
        }
        is_done
    }

    fn is_ready(&mut self) -> bool {
        self.making.is_ready() || self.reply.is_unwanted()
    }
}

struct Reply {
    socket: UnixStream,
    now: u64,
}

impl Reply {
    /// With the end that nginx reads.
    fn new(now: u64) -> io::Result<(UnixStream, Self)> {
        let (near, socket) = UnixStream::pair()?;
        near.set_nonblocking(true)?;
        socket.set_nonblocking(true)?;
        Ok((near, Self { socket, now }))
    }

    /// nginx sends nothing, so the socket is only readable once it has given up waiting.
    fn is_unwanted(&self) -> bool {
        (&self.socket).read(&mut [0]).is_ok()
    }

    /// Sends what `make` gives. False if that is nothing yet.
    fn answer(&self, report: &Report, make: impl FnOnce(Stop<'_>) -> Result<Option<Made>, Trouble>) -> bool {
        if self.is_unwanted() {
            return true;
        }
        // Whatever their priorities, Linux may leave an event loop that has just woken behind this thread until its next tick.
        let stop = || {
            thread::yield_now();
            self.is_unwanted()
        };
        let result = catch_unwind(AssertUnwindSafe(|| make(Stop(&stop)))).unwrap_or_else(|_| {
            Err((Problem::new(500, "The image could not be transformed."), "a panic".into()))
        });
        // A failed write means that the request has ended, so nobody is left to tell.
        result.transpose().map(|result| self.send(result, report)).is_some()
    }

    fn send(&self, result: Result<Made, Trouble>, report: &Report) -> io::Result<()> {
        let result = result.map_err(|(problem, detail)| {
            if !detail.is_empty() {
                report.remark.get_or_init(|| detail);
            }
            report.error.get_or_init(|| problem.text.clone());
            problem
        });
        let ((head, body), mut socket) = (response(result, self.now), &self.socket);
        socket.set_nonblocking(false)?;
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
        let (start, rest) = body.split_at(body.len().min(FIRST_WRITE));
        socket.write_all(&[head.as_bytes(), start].concat())?;
        socket.write_all(rest)
    }
}

impl Job {
    /// Names the cause that lies in how the source came, and reports a source that is no good.
    fn explain(&self, source: &Source, (problem, detail): Trouble) -> Trouble {
        let is_bad = matches!(problem.status, 413 | 415 | 422);
        let (problem, detail) = match (problem.status, source.unknown_encoding()) {
            (415, Some(name)) => (
                Problem::new(502, "The origin gave no usable answer."),
                format!("its source has Content-Encoding \"{name}\", which cannot be undone"),
            ),
            (422, _) if !source.is_whole => (problem.fleeting(), detail),
            _ => (problem, detail),
        };
        if is_bad {
            self.report.bad_source.get_or_init(|| problem.is_remembered);
        }
        (problem, detail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair() -> (UnixStream, Reply) {
        Reply::new(0).unwrap()
    }

    #[test]
    fn a_panic_is_a_500_that_is_not_stored() {
        let (report, (near, reply)) = (Report::default(), pair());
        assert!(reply.answer(&report, |_| panic!("in a codec")));
        drop(reply);
        let response = io::read_to_string(near).unwrap();
        assert!(
            response.starts_with("HTTP/1.1 500 ") && response.contains("X-Accel-Expires: 0\r\n"),
            "{response}"
        );
        assert_eq!(report.remark.get().unwrap(), "a panic");
    }

    #[test]
    fn a_job_that_nobody_waits_for_is_skipped_or_stopped() {
        let (report, (_, reply)) = (Report::default(), pair());
        assert!(reply.answer(&report, |_| panic!("it ran")));
        assert_eq!(report.error.get(), None);

        let (near, reply) = pair();
        let mut stops = [true, false];
        assert!(!reply.answer(&report, |stop| {
            stops = [stop.0(), (drop(near), stop.0()).1];
            Ok(None)
        }));
        assert_eq!(stops, [false, true]);
    }
}
