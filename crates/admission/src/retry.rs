//! When a failed fetch is tried again.

use std::time::UNIX_EPOCH;

use crate::Millis;

/// How a wait is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jitter {
    /// Between `base` and three times the last wait.
    Decorrelated,
    /// Between nothing and `base`, which doubles with each try.
    Full,
}

/// The terms of `cold_retry`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retry {
    /// Counting the first.
    pub tries: u32,
    /// The scale of the first wait.
    pub base: Millis,
    /// The longest wait.
    pub cap: Millis,
    /// Retries for each hundred first tries.
    pub budget: f64,
    /// How waits are drawn.
    pub jitter: Jitter,
}

/// How far one fetch has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    /// The retries so far.
    retries: u32,
    last_wait: Millis,
}

/// Whether an answer with this status says that the same request may well succeed later.
pub fn is_passing(status: u16) -> bool {
    matches!(status, 429 | 502..=504)
}

impl Backoff {
    /// The wait before the next try, or `None` if the tries are spent. `asked` is the origin's `Retry-After`.
    pub fn next(&mut self, retry: &Retry, asked: Option<Millis>, random: u64) -> Option<Millis> {
        if self.retries + 1 >= retry.tries {
            return None;
        }
        let (least, most) = match retry.jitter {
            Jitter::Decorrelated => (retry.base, self.last_wait.max(retry.base) * 3),
            Jitter::Full => (0, retry.base << self.retries.min(24)),
        };
        // The range is cut, not the draw, or most long waits would be exactly `cap`.
        let most = most.min(retry.cap);
        let least = least.min(most / 2);
        self.last_wait = least + random % (most - least + 1);
        self.retries += 1;
        // All who were told the same time must not come back at that time.
        Some(match asked.unwrap_or(0) {
            asked if asked > retry.cap => retry.cap - random % (retry.cap / 10 + 1),
            asked if asked + self.last_wait > retry.cap => asked + random % (retry.cap - asked + 1),
            asked => asked + self.last_wait,
        })
    }
}

/// A `Retry-After`, which is seconds or a date, as a wait from `now`, in seconds since 1970.
pub fn parse_retry_after(value: &[u8], now: u64) -> Option<Millis> {
    let text = str::from_utf8(value).ok()?.trim();
    let date = || Some(httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs());
    let seconds = text.parse::<f64>().ok().or_else(|| Some(date()?.saturating_sub(now) as f64))?;
    Some((seconds * 1000.0) as Millis)
}
