//! A location to ask, with answers as text.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use coldgate_imaging::{Asked, Dialect, Grammar, Origin, Reading, Rejection, SigningKey};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub const SECRET: &str = "coldgate-test-secret";

#[derive(Clone)]
pub struct Location {
    pub grammar: Grammar,
    pub prefix: &'static str,
    pub preset: Option<&'static str>,
    pub headers: &'static [(&'static str, &'static str)],
    pub now: u64,
}

impl Location {
    /// At `/img/`, with no host allowed.
    pub fn new(dialect: Dialect) -> Self {
        let grammar = Grammar { dialect, ..Grammar::default() };
        Self { grammar, prefix: "/img/", preset: None, headers: &[], now: 1_800_000_000 }
    }

    pub fn at(self, prefix: &'static str) -> Self {
        Self { prefix, ..self }
    }

    pub fn preset(self, preset: &'static str) -> Self {
        Self { preset: Some(preset), ..self }
    }

    pub fn allow(mut self, host: &str) -> Self {
        self.grammar.hosts.allow(host, false).unwrap();
        self
    }

    pub fn key(mut self, id: &str, secret: &str) -> Self {
        self.grammar.keys.push(SigningKey::new(id, secret.as_bytes(), self.grammar.dialect).unwrap());
        self
    }

    pub fn read(&self, url: impl AsRef<[u8]>) -> Result<Reading, Rejection> {
        let mut halves = url.as_ref().splitn(2, |&byte| byte == b'?');
        let header = |name: &str| {
            self.headers
                .iter()
                .find(|(known, _)| known.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.as_bytes())
        };
        self.grammar.read(&Asked {
            path: halves.next().unwrap_or_default(),
            prefix: self.prefix.as_bytes(),
            query: halves.next().unwrap_or_default(),
            preset: self.preset.map(str::as_bytes),
            header: &header,
            now: self.now,
        })
    }

    #[track_caller]
    pub fn reading(&self, url: &str) -> Reading {
        self.read(url).unwrap_or_else(|error| panic!("{url}: {error}"))
    }

    /// `url` has a `{}` for the first of each case. The second is the canonical text.
    #[track_caller]
    pub fn assert_options(&self, url: &str, cases: &[(&str, &str)]) {
        for (part, text) in cases {
            assert_eq!(self.reading(&url.replace("{}", part)).options.to_string(), *text, "{part}");
        }
    }

    #[track_caller]
    pub fn assert_origins(&self, cases: &[(&str, &str)]) {
        for (url, expected) in cases {
            let origin = match self.reading(url).origin {
                Origin::Own { query } => format!("own?{}", String::from_utf8(query).unwrap()),
                Origin::Local { escaped, query, .. } => format!("{escaped}?{query}"),
                Origin::Remote(remote) => remote.to_string(),
            };
            assert_eq!(origin.trim_end_matches('?'), *expected, "{url}");
        }
    }

    /// `url` has a `{}` for the first of each case. The second is part of the message.
    #[track_caller]
    pub fn assert_refused(&self, status: u16, url: &str, cases: &[(&str, &str)]) {
        for (part, words) in cases {
            let rejection = self.read(url.replace("{}", part)).expect_err(part);
            assert!(rejection.status == status && rejection.text.contains(words), "{part}: {rejection:?}");
        }
    }
}

pub fn sign(secret: &str, message: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    URL_SAFE_NO_PAD.encode(mac.chain_update(message).finalize().into_bytes())
}

/// Escapes like JavaScript's `encodeURIComponent`, and a little more.
pub fn escaped(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}
