//! The HTTP response that nginx stores for a result. Stored entries must stay readable, so its form only grows.

use std::fmt::Write;

use xxhash_rust::xxh3::xxh3_128;

use super::lifetime::{BRIEFLY, Lifetime};
use super::problem::Problem;
use super::source::Bytes;
use crate::nginx::Exchange;

/// Names the bytes that a result was made from. Clients never see it.
pub const SOURCE_HEADER: &str = "X-Source-Digest";

/// An SVG may hold scripts, and is served from the operator's own origin. Its pictures and fonts are inline.
const SVG_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox";

/// A result.
#[derive(Clone)]
pub struct Made {
    pub media_type: String,
    pub bytes: Vec<u8>,
    pub lifetime: Lifetime,
    /// The source's digest. `None` for a makeshift, which must not outlive its lifetime.
    pub source: Option<u128>,
}

/// The expired result that a new one is to replace.
pub struct Previous {
    pub media_type: String,
    pub body: Bytes,
    pub source: u128,
}

impl Previous {
    pub fn of(exchange: &Exchange) -> Option<Self> {
        let cache = exchange.cache()?;
        let text = |name| str::from_utf8(cache.expired_copy()?.values(name).next()?).ok();
        let source = u128::from_str_radix(text(SOURCE_HEADER)?, 16).ok()?;
        Some(Self { media_type: text("Content-Type")?.into(), body: Bytes::File(cache.body().ok()?), source })
    }
}

/// The head and the body. The head's Cache-Control is only for clients.
pub fn response(result: Result<Made, Problem>, now: u64) -> (String, Vec<u8>) {
    let (status, media_type, until, more, body) = match result {
        Ok(Made { media_type, bytes, lifetime: Lifetime { until, cache_control }, source }) => {
            let mut more = format!("Cache-Control: {cache_control}\r\nETag: \"{:032x}\"", xxh3_128(&bytes));
            let mut add =
                |name, value: &str| write!(more, "\r\n{name}: {value}").expect("a String takes any text");
            source.into_iter().for_each(|digest| add(SOURCE_HEADER, &format!("{digest:032x}")));
            if media_type == "image/svg+xml" {
                add("Content-Security-Policy", SVG_POLICY);
            }
            (200, media_type, until, more, bytes)
        }
        Err(Problem { status, text, is_remembered }) => {
            let (media_type, until) =
                ("text/plain; charset=utf-8".into(), is_remembered.then_some(now + BRIEFLY));
            (status, media_type, until, "Cache-Control: no-store".into(), text.into_bytes())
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
