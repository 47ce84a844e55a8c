//! What a server has answered, and what that says of its cache and its gate.

use std::io;
use std::time::Instant;

use ureq::Body;
use ureq::http::{HeaderMap, Response};
use xxhash_rust::xxh3::Xxh3;

use crate::{units, urls};

/// How much of a body is kept as text.
const TEXT_BYTES: usize = 4096;

pub struct Answer {
    pub status: u16,
    headers: HeaderMap,
    pub bytes: u64,
    pub digest: u64,
    /// The start of the body.
    pub text: String,
    /// Until the last byte.
    pub millis: f64,
}

/// What an answer's headers say of where it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Served {
    Cached,
    /// From another request's fill.
    Shared,
    /// Made, after a wait for a slot.
    Queued,
    Made,
}

impl Answer {
    /// Reads the whole body of a request that was sent at `started`.
    pub(super) fn read(response: Response<Body>, started: Instant) -> Result<Self, String> {
        let ((head, body), mut seen) = (response.into_parts(), Seen::default());
        let bytes = io::copy(&mut body.into_reader(), &mut seen);
        Ok(Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            bytes: bytes.map_err(|error| format!("the answer broke off: {error}"))?,
            digest: seen.digest.digest(),
            text: String::from_utf8_lossy(&seen.start).into(),
            millis: units::millis(started.elapsed()),
        })
    }

    pub fn is_good(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// `limit_cold_status` can make a refusal any error, but it keeps its `Retry-After`.
    pub fn is_refusal(&self) -> bool {
        matches!(self.status, 429 | 503) || self.status >= 400 && self.header("retry-after").is_some()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn media_type(&self) -> &str {
        self.header("content-type").and_then(|value| value.split(';').next()).unwrap_or_default()
    }

    /// The status, with the server's own line of text or the place that it redirects to.
    pub fn complaint(&self) -> String {
        let words = match self.header("location") {
            Some(location) => format!(" to {}", urls::masked(location)),
            None if self.media_type() == "text/plain" && self.header("content-encoding").is_none() => {
                format!(" {:.200}", self.text.lines().next().unwrap_or_default())
            }
            None => String::new(),
        };
        format!("status {}{words}", self.status)
    }

    pub fn served(&self) -> Option<Served> {
        served(&self.headers)
    }
}

impl Served {
    pub fn is_work(self) -> bool {
        self >= Self::Queued
    }
}

/// By any header that holds `$limit_cold_status` or a cache's status. No work was done if any tier did none.
fn served(headers: &HeaderMap) -> Option<Served> {
    let said = headers.iter().filter_map(|(name, value)| {
        let is_caches = name.as_str().contains("cache");
        match value.to_str().ok()?.split([' ', ',']).next()? {
            "WARM" | "STALE" => Some(Served::Cached),
            "HIT" | "UPDATING" if is_caches => Some(Served::Cached),
            "COALESCED" => Some(Served::Shared),
            "DELAYED" => Some(Served::Queued),
            "PASSED" | "DELAYED_DRY_RUN" | "REJECTED_DRY_RUN" => Some(Served::Made),
            "MISS" | "EXPIRED" | "BYPASS" if is_caches => Some(Served::Made),
            _ => None,
        }
    });
    said.min()
}

#[derive(Default)]
struct Seen {
    digest: Xxh3,
    start: Vec<u8>,
}

impl io::Write for Seen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.digest.update(bytes);
        self.start.extend_from_slice(&bytes[..bytes.len().min(TEXT_BYTES - self.start.len())]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::header;
    use super::*;

    #[test]
    fn work_was_done_only_if_no_tier_had_the_answer() {
        for (lines, wanted) in [
            (&["X-Anything: PASSED", "X-Cache: MISS"][..], Some(Served::Made)),
            (&["X-Gate: DELAYED", "X-Cache: MISS"], Some(Served::Queued)),
            (&["X-Gate: WARM", "X-Gate: PASSED"], Some(Served::Cached)),
            (&["X-Gate: COALESCED", "X-Cache: MISS"], Some(Served::Shared)),
            (&["CF-Cache-Status: HIT", "X-Gate: PASSED"], Some(Served::Cached)),
            (&["X-Title: HIT parade"], None),
        ] {
            assert_eq!(
                served(&lines.iter().map(|line| header(line).unwrap()).collect()),
                wanted,
                "{lines:?}"
            );
        }
    }
}
