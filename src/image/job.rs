//! A transform on the pool. The thread plays the upstream: it writes a whole HTTP response to a socket, and
//! nginx stores and sends that like any origin's. So it never sees an nginx pointer.

use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use coldgate_imaging::{Accepted, Error, Options, Picture, Pool, Settings, Stop, Transform};
use xxhash_rust::xxh3::xxh3_128;

use super::budget::{Budget, Reservation, Unbooked};
use super::problem::Problem;
use super::response::{Made, Previous, response};
use super::source::{self, Source, Trouble};
use crate::nginx::{SharedBytes, allocator, process};

/// nginx reads a response as fast as it can write it to disk, so this only frees a thread from a stuck worker.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

static POOL: OnceLock<(Pool, Budget)> = OnceLock::new();

/// Starts this worker's threads. They end with the process.
pub fn start_pool(threads: NonZeroUsize, ledger: SharedBytes, memory: u64) -> io::Result<()> {
    allocator::limit();
    let start = || Pool::start(threads, process::lower_thread_priority, allocator::trim);
    let pool = process::without_signals(start)?;
    POOL.get_or_init(|| (pool, Budget::open(ledger, memory)));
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
    /// What the client is told, if it gets no picture.
    pub error: OnceLock<String>,
    /// For the error log. It may quote the source.
    pub remark: OnceLock<String>,
    /// Set if the source itself is no good: whether to remember that for a while.
    pub bad_source: OnceLock<bool>,
}

pub struct Job {
    pub source: Source,
    pub previous: Option<Previous>,
    pub options: Options,
    pub accepted: Accepted,
    /// Whether `accepted` has been narrowed to save time.
    pub is_degraded: bool,
    pub settings: &'static Settings,
    pub max_bytes: u64,

    pub report: Arc<Report>,
}

/// Queues a job, or answers a problem at once, and returns the socket that the response will come from.
pub fn submit(job: Result<Job, Problem>, report: &Report) -> io::Result<UnixStream> {
    let ((near, far), now) = (UnixStream::pair()?, process::unix_time());
    near.set_nonblocking(true)?;
    match job {
        // A few bytes into an empty socket cannot block, and should not queue behind transforms.
        Err(problem) => answer(far, report, now, |_| Err((problem, String::new())))?,
        Ok(job) => {
            let (pool, budget) = POOL.get().ok_or(io::ErrorKind::NotFound)?;
            // A failed write means that the request has ended, so nobody is left to tell.
            pool.submit(move || drop(answer(far, &job.report, now, |stop| job.make(budget, now, stop))));
        }
    }
    Ok(near)
}

fn answer(
    mut socket: UnixStream,
    report: &Report,
    now: u64,
    make: impl FnOnce(Stop<'_>) -> Result<Made, Trouble>,
) -> io::Result<()> {
    // nginx sends nothing, so the socket is only readable once it has given up waiting.
    socket.set_nonblocking(true)?;
    let is_unwanted = || (&socket).read(&mut [0]).is_ok();
    if is_unwanted() {
        return Ok(());
    }
    let result = catch_unwind(AssertUnwindSafe(|| make(Stop(&is_unwanted))))
        .unwrap_or_else(|_| Err((Problem::new(500, "The image could not be transformed."), "a panic".into())))
        .map_err(|(problem, detail)| {
            if !detail.is_empty() {
                report.remark.get_or_init(|| detail);
            }
            report.error.get_or_init(|| problem.text.clone());
            problem
        });
    let (head, body) = response(result, now);
    socket.set_nonblocking(false)?;
    socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
    socket.write_all(head.as_bytes())?;
    socket.write_all(&body)
}

impl Job {
    fn make(&self, budget: &Budget, now: u64, stop: Stop<'_>) -> Result<Made, Trouble> {
        self.renew_or_transform(budget, now, stop).map_err(|(problem, detail)| {
            let is_bad = matches!(problem.status, 413 | 415 | 422);
            let (problem, detail) = match (problem.status, self.source.unknown_encoding()) {
                (415, Some(name)) => (
                    Problem::new(502, "The origin gave no usable answer."),
                    format!("its source has Content-Encoding \"{name}\", which cannot be undone"),
                ),
                (422, _) if !self.source.is_whole => (problem.fleeting(), detail),
                _ => (problem, detail),
            };
            if is_bad {
                self.report.bad_source.get_or_init(|| problem.is_remembered);
            }
            (problem, detail)
        })
    }

    fn renew_or_transform(&self, budget: &Budget, now: u64, stop: Stop<'_>) -> Result<Made, Trouble> {
        let (bytes, lifetime) = (self.source.load(self.max_bytes)?, self.source.lifetime);
        let digest = xxh3_128(&bytes);
        self.report.source_bytes.get_or_init(|| bytes.len());
        if let Some(Previous { media_type, body, .. }) =
            self.previous.as_ref().filter(|old| old.source == digest)
            && let Ok(bytes) = source::read(body)
        {
            return Ok(Made { media_type: media_type.clone(), bytes, lifetime, source: Some(digest) });
        }

        let reservation = book(budget, digest)?;
        let transform = self.open(&bytes)?;
        let needed = transform.memory() + bytes.len() as u64;
        if needed > budget.bytes {
            let text = format!("The image needs {} MB of memory, above the limit.", needed.div_ceil(1 << 20));
            return Err((Problem::new(413, &text), format!("{text} (\"image_memory\")")));
        }
        let picture = if reservation.take(needed) {
            self.run(transform, stop)?
        } else {
            // What waits should hold no memory, since none is counted for it.
            drop(transform);
            drop(bytes);
            if !reservation.wait_for(needed, stop.0) {
                return Err(trouble(Error::Stopped));
            }
            self.run(self.open(&self.source.load(self.max_bytes)?)?, stop)?
        };
        let (lifetime, source) =
            if self.is_degraded { (lifetime.brief(now), None) } else { (lifetime, Some(digest)) };
        Ok(Made { media_type: picture.media_type().into(), bytes: picture.bytes, lifetime, source })
    }

    fn open<'a>(&'a self, bytes: &'a [u8]) -> Result<Transform<'a>, Trouble> {
        Transform::open(bytes, &self.options, self.accepted, self.settings).map_err(trouble)
    }

    fn run(&self, transform: Transform<'_>, stop: Stop<'_>) -> Result<Picture, Trouble> {
        let started = Instant::now();
        let result = transform.run(stop).map_err(trouble);
        self.report.took.get_or_init(|| started.elapsed());
        result
    }
}

fn book(budget: &Budget, digest: u128) -> Result<Reservation<'_>, Trouble> {
    budget.book(digest.to_ne_bytes()).map_err(|unbooked| match unbooked {
        Unbooked::Barred => (
            Problem::new(422, "The source image is refused for now, because it may crash its decoder."),
            "two workers died while decoding its source, which is refused for ten minutes".into(),
        ),
        Unbooked::Full => {
            (Problem::new(503, "Too many images are being transformed."), "too many threads".into())
        }
    })
}

fn trouble(error: Error) -> Trouble {
    let detail = error.detail().map(|detail| format!(" ({detail})")).unwrap_or_default();
    (Problem::new(error.status(), error.to_string()), format!("{error}{detail}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_500_that_is_not_stored() {
        let (report, (near, far)) = (Report::default(), UnixStream::pair().unwrap());
        answer(far, &report, 0, |_| panic!("in a codec")).unwrap();
        let response = io::read_to_string(near).unwrap();
        assert!(
            response.starts_with("HTTP/1.1 500 ") && response.contains("X-Accel-Expires: 0\r\n"),
            "{response}"
        );
        assert_eq!(report.remark.get().unwrap(), "a panic");
    }

    #[test]
    fn a_job_that_nobody_waits_for_is_skipped_or_stopped() {
        let (report, (_, far)) = (Report::default(), UnixStream::pair().unwrap());
        answer(far, &report, 0, |_| panic!("it ran")).unwrap();
        assert_eq!(report.error.get(), None);

        let (near, far) = UnixStream::pair().unwrap();
        let mut stops = [true, false];
        let _ = answer(far, &report, 0, |stop| {
            stops = [stop.0(), (drop(near), stop.0()).1];
            Err(trouble(Error::Stopped))
        });
        assert_eq!(stops, [false, true]);
    }
}
