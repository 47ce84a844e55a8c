//! The response directives of RFC 9111 and RFC 5861 that a shared cache acts on.

use std::fmt;

/// What a response's `Cache-Control` headers say. Times are in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "each field is the directive of that name")]
pub struct CacheControl {
    pub public: bool,
    pub private: bool,
    pub no_store: bool,
    pub no_cache: bool,
    pub must_revalidate: bool,
    pub proxy_revalidate: bool,
    pub immutable: bool,
    pub no_transform: bool,
    pub max_age: Option<u64>,
    pub s_maxage: Option<u64>,
    pub stale_while_revalidate: Option<u64>,
    pub stale_if_error: Option<u64>,
}

/// RFC 9111, 1.2.2: a larger number of seconds counts as this one.
const FOREVER: u64 = 1 << 31;

impl CacheControl {
    /// Reads the values of all of a response's `Cache-Control` headers. The first of a repeated time
    /// counts, and one that is no number counts as zero.
    pub fn parse<'a>(values: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut parsed = Self::default();
        for directive in values.into_iter().flat_map(|value| value.split(|byte| b",;".contains(byte))) {
            let mut parts = directive.splitn(2, |&byte| byte == b'=').map(<[u8]>::trim_ascii);
            let (name, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
            let is_named = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
            if let Some((_, flag)) = parsed.flags().into_iter().find(|(known, _)| is_named(known)) {
                *flag = true;
            } else if let Some((_, time)) = parsed.times().into_iter().find(|(known, _)| is_named(known)) {
                time.get_or_insert(seconds(value));
            }
        }
        parsed
    }

    /// Whether a shared cache must not store the response.
    pub fn is_personal(&self) -> bool {
        self.private || self.no_store
    }

    /// Whether a shared cache may store the response although the request had an `Authorization`.
    pub fn shares_authorized(&self) -> bool {
        self.public || self.s_maxage.is_some()
    }

    /// Whether the response must not be used once it has expired.
    pub fn forbids_stale(&self) -> bool {
        self.must_revalidate || self.proxy_revalidate || self.no_cache || self.no_store
    }

    fn flags(&mut self) -> [(&'static str, &mut bool); 8] {
        [
            ("public", &mut self.public),
            ("private", &mut self.private),
            ("no-store", &mut self.no_store),
            ("no-cache", &mut self.no_cache),
            ("must-revalidate", &mut self.must_revalidate),
            ("proxy-revalidate", &mut self.proxy_revalidate),
            ("immutable", &mut self.immutable),
            ("no-transform", &mut self.no_transform),
        ]
    }

    fn times(&mut self) -> [(&'static str, &mut Option<u64>); 4] {
        [
            ("max-age", &mut self.max_age),
            ("s-maxage", &mut self.s_maxage),
            ("stale-while-revalidate", &mut self.stale_while_revalidate),
            ("stale-if-error", &mut self.stale_if_error),
        ]
    }
}

fn seconds(value: &[u8]) -> u64 {
    let mut digits = value.iter().filter(|&&byte| byte != b'"').map(|&byte| char::from(byte).to_digit(10));
    digits.try_fold(0, |total, digit| Some((total * 10 + u64::from(digit?)).min(FOREVER))).unwrap_or(0)
}

impl fmt::Display for CacheControl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut copy, mut separator) = (*self, "");
        for (name, _) in copy.flags().into_iter().filter(|(_, set)| **set) {
            write!(f, "{}{name}", std::mem::replace(&mut separator, ", "))?;
        }
        for (name, time) in copy.times() {
            if let Some(time) = time {
                write!(f, "{}{name}={time}", std::mem::replace(&mut separator, ", "))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tidy(values: &[&str]) -> String {
        CacheControl::parse(values.iter().map(|value| value.as_bytes())).to_string()
    }

    #[test]
    fn reads_headers_as_origins_write_them() {
        assert_eq!(tidy(&["Max-Age=60,PUBLIC", " s-maxage = \"90\" "]), "public, max-age=60, s-maxage=90");
        assert_eq!(tidy(&["public; max-age=5; max-age=9"]), "public, max-age=5");
        assert_eq!(tidy(&["private=\"Set-Cookie\", x-private, not-public"]), "private");
        assert_eq!(tidy(&["", ",,"]), "");
    }

    #[test]
    fn odd_times_are_safe() {
        assert_eq!(tidy(&["max-age=-1"]), "max-age=0");
        assert_eq!(tidy(&["max-age=soon"]), "max-age=0");
        assert_eq!(tidy(&["max-age=99999999999999999999999"]), "max-age=2147483648");
    }
}
