//! A transform on the pool. The thread plays the upstream: it writes a whole HTTP response to a socket, and
//! nginx stores and sends that like any origin's. So it never sees an nginx pointer.

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use coldgate_imaging::{Accepted, Options, Picture, Pool, Settings};
use xxhash_rust::xxh3::xxh3_128;

use super::lifetime::{BRIEFLY, Lifetime};
use crate::nginx::process;

/// nginx reads a response as fast as it can write it to disk, so this only frees a thread from a stuck worker.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

static POOL: OnceLock<Pool> = OnceLock::new();

/// Starts this worker's threads. They end with the process.
pub fn start_pool(threads: NonZeroUsize) -> io::Result<()> {
    let pool = process::without_signals(|| Pool::start(threads, process::lower_thread_priority))?;
    POOL.get_or_init(|| pool);
    Ok(())
}

pub enum Bytes {
    Memory(Vec<u8>),
    /// With the most that may be read of it.
    File(File, u64),
}

pub struct Source {
    pub bytes: Bytes,
    pub lifetime: Lifetime,
    /// False if only the closing of a connection ended it, so that it may have been cut off unnoticed.
    pub is_whole: bool,
}

/// Why there is no picture, in words for the client.
pub struct Problem {
    pub status: u16,
    pub text: String,
    is_remembered: bool,
}

impl Problem {
    pub fn new(status: u16, text: impl Into<String>) -> Self {
        Self { status, text: text.into(), is_remembered: status < 500 }
    }

    pub fn missing(status: u16) -> Self {
        Self::new(status, "There is no such image.")
    }

    pub fn forbidden() -> Self {
        Self::new(403, "Access to the source image is denied.")
    }

    pub fn too_large(max_bytes: u64) -> Self {
        Self::new(413, format!("The source image is larger than {max_bytes} bytes."))
    }

    pub fn unreadable() -> Self {
        Self::new(500, "The source image could not be read.")
    }
}

pub struct Job {
    pub source: Result<Source, Problem>,
    pub options: Options,
    pub accepted: Accepted,
    pub settings: &'static Settings,
    /// Seconds since 1970.
    pub now: u64,
    pub remark: Arc<OnceLock<String>>,
}

impl Job {
    /// Queues the job, and returns the socket that its response will come from.
    pub fn submit(self) -> io::Result<UnixStream> {
        let (near, far) = UnixStream::pair()?;
        near.set_nonblocking(true)?;
        if self.source.is_err() {
            // A few bytes into an empty socket cannot block, and should not queue behind transforms.
            self.answer(far, coldgate_imaging::transform)?;
        } else {
            let pool = POOL.get().ok_or(io::ErrorKind::NotFound)?;
            // A failed write means that the request has ended, so nobody is left to tell.
            pool.submit(move || drop(self.answer(far, coldgate_imaging::transform)));
        }
        Ok(near)
    }

    fn answer(self, mut socket: UnixStream, transform: Transform) -> io::Result<()> {
        // nginx sends nothing, so the socket is only readable once it has given up waiting.
        socket.set_nonblocking(true)?;
        if socket.read(&mut [0]).is_ok() {
            return Ok(());
        }
        socket.set_nonblocking(false)?;
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;

        let (now, remark) = (self.now, Arc::clone(&self.remark));
        let result = catch_unwind(AssertUnwindSafe(|| self.make(transform))).unwrap_or_else(|_| {
            remark.get_or_init(|| "an image transform panicked".into());
            Err(Problem::new(500, "The image could not be transformed."))
        });
        let (head, body) = response(result, now);
        socket.write_all(head.as_bytes())?;
        socket.write_all(&body)
    }

    fn make(self, transform: Transform) -> Result<(Picture, Lifetime), Problem> {
        let Source { bytes, lifetime, is_whole } = self.source?;
        let bytes = match bytes {
            Bytes::Memory(bytes) => bytes,
            Bytes::File(file, most) => read(file, most).map_err(|error| {
                self.remark.get_or_init(|| format!("cannot read an image: {error}"));
                Problem::unreadable()
            })?,
        };
        let picture = transform(&bytes, &self.options, self.accepted, self.settings).map_err(|error| {
            let detail =
                error.detail().map(|detail| format!(" ({})", detail.escape_debug())).unwrap_or_default();
            self.remark.get_or_init(|| format!("cannot transform an image: {error}{detail}"));
            let problem = Problem::new(error.status(), error.to_string());
            let may_be_cut = !is_whole && problem.status == 422;
            Problem { is_remembered: problem.is_remembered && !may_be_cut, ..problem }
        })?;
        Ok((picture, lifetime))
    }
}

type Transform = fn(&[u8], &Options, Accepted, &Settings) -> Result<Picture, coldgate_imaging::Error>;

fn read(file: File, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(most) as usize);
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The head and body that nginx stores. The head's Cache-Control is only for clients.
fn response(result: Result<(Picture, Lifetime), Problem>, now: u64) -> (String, Vec<u8>) {
    let (status, media_type, until, more, body) = match result {
        Ok((Picture { format, bytes }, Lifetime { until, cache_control })) => {
            let more = format!("Cache-Control: {cache_control}\r\nETag: \"{:032x}\"", xxh3_128(&bytes));
            (200, format.media_type(), until, more, bytes)
        }
        Err(Problem { status, text, is_remembered }) => {
            let until = is_remembered.then_some(now + BRIEFLY);
            (status, "text/plain; charset=utf-8", until, "Cache-Control: no-store".into(), text.into_bytes())
        }
    };
    let reason =
        http::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason()).unwrap_or_default();
    let (expires, length) = (until.map_or("0".into(), |until| format!("@{until}")), body.len());
    let head = format!(
        "HTTP/1.1 {status} {reason}\r\nContent-Type: {media_type}\r\nContent-Length: {length}\r\n{more}\r\n\
         X-Content-Type-Options: nosniff\r\nX-Accel-Expires: {expires}\r\n\r\n"
    );
    (head, body)
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use coldgate_imaging::Query;

    use super::*;

    fn job() -> Job {
        static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::default);
        let lifetime = Lifetime { until: Some(100), cache_control: Default::default() };
        Job {
            source: Ok(Source { bytes: Bytes::Memory(Vec::new()), lifetime, is_whole: true }),
            options: Query::parse(b"").unwrap().options,
            accepted: Accepted::default(),
            settings: &SETTINGS,
            now: 0,
            remark: Arc::default(),
        }
    }

    #[test]
    fn a_panic_is_a_500_that_is_not_stored() {
        let (job, (near, far)) = (job(), UnixStream::pair().unwrap());
        let remark = Arc::clone(&job.remark);
        job.answer(far, |_, _, _, _| panic!("in a codec")).unwrap();
        let response = io::read_to_string(near).unwrap();
        assert!(
            response.starts_with("HTTP/1.1 500 ") && response.contains("X-Accel-Expires: 0\r\n"),
            "{response}"
        );
        assert_eq!(remark.get().unwrap(), "an image transform panicked");
    }

    #[test]
    fn a_job_that_nobody_waits_for_is_skipped() {
        let (job, (_, far)) = (job(), UnixStream::pair().unwrap());
        let remark = Arc::clone(&job.remark);
        job.answer(far, coldgate_imaging::transform).unwrap();
        assert_eq!(remark.get(), None, "the empty source would have been remarked on");
    }
}
