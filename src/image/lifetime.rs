//! How long a result lives, and what caches further out are told.

use std::time::UNIX_EPOCH;

use coldgate_admission::CacheControl;
use coldgate_admission::expiry::jittered;

use super::Rule;
use crate::nginx::{Exchange, process};

/// Seconds for which a missing or broken source is remembered, and one that must always be revalidated is not.
pub const BRIEFLY: u64 = 10;

/// The headers of a source that bear on its lifetime.
#[derive(Default)]
pub struct Freshness<'a> {
    pub cache_control: CacheControl,
    pub accel_expires: Option<&'a [u8]>,
    pub expires: Option<&'a [u8]>,
    pub date: Option<&'a [u8]>,
    pub age: Option<&'a [u8]>,
}

/// A result's lifetime.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lifetime {
    /// Until when it is stored, in seconds since 1970. `None` if it must not be.
    pub until: Option<u64>,
    /// What the client is told, if it is sent at once.
    pub cache_control: CacheControl,
}

fn default(exchange: &Exchange, rule: &Rule) -> u64 {
    exchange.settings().valid_for(200).unwrap_or(rule.cache_valid)
}

/// The settings by which a location gives a source its lifetime, as text for a key.
pub fn terms(exchange: &Exchange, rule: &Rule) -> String {
    let ignored = ["Cache-Control", "Expires", "X-Accel-Expires"]
        .into_iter()
        .filter(|name| exchange.settings().ignores(name));
    ignored.fold(default(exchange, rule).to_string(), |terms, name| terms + "," + name)
}

impl Freshness<'_> {
    /// What the source has left now, in a location. Its results inherit the jitter, and expire with it.
    pub fn lifetime(&self, exchange: &Exchange, rule: &Rule) -> Lifetime {
        let now = process::unix_time();
        let whole = Lifetime::of(self, default(exchange, rule), now);
        let jitter =
            |left| if left == BRIEFLY { left } else { jittered(left, rule.ttl_jitter, process::random()) };
        Lifetime { until: whole.until.map(|until| now + jitter(until - now)), ..whole }
    }
}

impl Lifetime {
    /// This one, cut to end at `until`.
    pub fn ending(self, until: u64, now: u64) -> Self {
        Self {
            until: self.until.and(Some(until)),
            cache_control: shortened(self.cache_control, until.saturating_sub(now)),
        }
    }

    /// This one, unless it lasts beyond `time`.
    pub fn ending_by(self, time: u64, now: u64) -> Self {
        self.ending(self.until.map_or(time, |until| until.min(time)), now)
    }

    /// This one, for a makeshift that should soon be replaced.
    pub fn brief(self, now: u64) -> Self {
        let brief = self.ending_by(now + BRIEFLY, now);
        Self { cache_control: CacheControl { immutable: false, ..brief.cache_control }, ..brief }
    }
    /// What a source has left at `now`. `default` is for one that does not say.
    fn of(source: &Freshness<'_>, default: u64, now: u64) -> Self {
        let said = source.cache_control;
        let age = source.age.and_then(number).unwrap_or(0);
        let by_expires = source.expires.map(|expires| {
            let sent = source.date.and_then(date).map_or(now, |sent| sent + age);
            date(expires).unwrap_or(0).saturating_sub(sent)
        });
        let left = |total: Option<u64>| total.map(|total| total.saturating_sub(age));
        let (for_clients, for_caches) = (left(said.max_age).or(by_expires), left(said.s_maxage));
        let for_nginx = source.accel_expires.and_then(|value| match value.strip_prefix(b"@") {
            Some(time) => Some(number(time)?.saturating_sub(now)),
            None => number(value),
        });

        let stored =
            for_nginx.or(said.no_cache.then_some(0)).or(for_caches).or(for_clients).unwrap_or(default);
        let is_stored = !said.is_personal() && for_nginx != Some(0);
        let implied = (!said.is_personal() && !said.no_cache).then_some(stored);
        Self {
            until: is_stored.then_some(now.saturating_add(if stored == 0 { BRIEFLY } else { stored })),
            cache_control: CacheControl { max_age: for_clients.or(implied), s_maxage: for_caches, ..said },
        }
    }
}

/// `stated`, for a copy that has `left` seconds to live.
pub fn shortened(stated: CacheControl, left: u64) -> CacheControl {
    let shorten = |time: Option<u64>| time.map(|time| time.min(left));
    CacheControl { max_age: shorten(stated.max_age), s_maxage: shorten(stated.s_maxage), ..stated }
}

/// `stated`, for a copy that may not be used at all after `left` seconds.
pub fn bounded(stated: CacheControl, left: u64) -> CacheControl {
    let stated = CacheControl { max_age: stated.max_age.or(Some(left)), ..stated };
    CacheControl { stale_while_revalidate: None, stale_if_error: None, ..shortened(stated, left) }
}

/// `stated`, for the client's own cache only.
pub fn made_private(stated: CacheControl) -> CacheControl {
    CacheControl { private: true, public: false, s_maxage: None, ..stated }
}

fn number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.trim().parse::<u32>().ok().map(u64::from)
}

fn date(text: &[u8]) -> Option<u64> {
    let time = httpdate::parse_http_date(str::from_utf8(text).ok()?).ok()?;
    Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sun, 09 Sep 2001 01:46:40 GMT.
    const NOW: u64 = 1_000_000_000;

    fn said(text: &str) -> Freshness<'static> {
        Freshness { cache_control: CacheControl::parse([text.as_bytes()]), ..Freshness::default() }
    }

    #[track_caller]
    fn check(source: Freshness<'_>, stored: Option<u64>, told: &str) {
        let lifetime = Lifetime::of(&source, 999, NOW);
        assert_eq!(
            (lifetime.until.map(|until| until - NOW), &*lifetime.cache_control.to_string()),
            (stored, told)
        );
    }

    #[test]
    fn a_result_lives_as_long_as_its_source_has_left() {
        check(said(""), Some(999), "max-age=999");
        check(Freshness { age: Some(b"40"), ..said("public, max-age=100") }, Some(60), "public, max-age=60");
        check(said("max-age=5, s-maxage=70"), Some(70), "max-age=5, s-maxage=70");
        check(Freshness { accel_expires: Some(b"30"), ..said("max-age=5") }, Some(30), "max-age=5");
    }

    #[test]
    fn expires_counts_by_the_origins_clock() {
        let expires = Some(&b"Sun, 09 Sep 2001 01:47:40 GMT"[..]);
        check(Freshness { expires, ..said("") }, Some(60), "max-age=60");
        check(
            Freshness { expires, date: Some(b"Sun, 09 Sep 2001 01:47:10 GMT"), ..said("") },
            Some(30),
            "max-age=30",
        );
        check(Freshness { expires, ..said("max-age=7") }, Some(7), "max-age=7");
    }

    #[test]
    fn a_source_that_is_stale_at_once_is_kept_briefly() {
        check(said("no-cache"), Some(BRIEFLY), "no-cache");
        check(said("max-age=0"), Some(BRIEFLY), "max-age=0");
        check(Freshness { expires: Some(b"-1"), ..said("") }, Some(BRIEFLY), "max-age=0");
        check(Freshness { age: Some(b"500"), ..said("max-age=100") }, Some(BRIEFLY), "max-age=0");
    }

    #[test]
    fn a_personal_source_is_never_stored() {
        check(said("private, max-age=60"), None, "private, max-age=60");
        check(Freshness { accel_expires: Some(b"30"), ..said("no-store") }, None, "no-store");
        check(Freshness { accel_expires: Some(b"0"), ..said("") }, None, "max-age=0");
    }
}
