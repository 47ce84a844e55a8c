//! An answer for the server to send.

use serde::Serialize;

/// An HTTP response.
pub struct Reply {
    /// Its status.
    pub status: u16,
    /// Its `Content-Type`.
    pub content_type: &'static str,
    /// Its other headers.
    pub headers: Vec<(&'static str, String)>,
    /// Its body.
    pub body: String,
}

impl Reply {
    pub(crate) fn new(content_type: &'static str, body: String) -> Self {
        Self { status: 200, content_type, headers: Vec::new(), body }
            .with("Cache-Control", "no-store")
            .with("X-Content-Type-Options", "nosniff")
    }

    pub(crate) fn json(value: &impl Serialize) -> Self {
        Self::new("application/json", serde_json::to_string(value).expect("all keys are text") + "\n")
    }

    pub(crate) fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

/// Whether a query has one of these parameters, written just so.
pub(crate) fn asks_for(query: &[u8], pairs: &[&str]) -> bool {
    query.split(|&byte| byte == b'&').any(|pair| pairs.iter().any(|wanted| wanted.as_bytes() == pair))
}
