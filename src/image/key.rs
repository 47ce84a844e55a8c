//! The cache keys of a result and of its source.
//!
//! Stored entries are found by them, so a change here empties every operator's cache.

use std::os::unix::ffi::OsStrExt;

use coldgate_imaging::{Dialect, Origin, Reading};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::fetch::{Fetch, Head};
use super::reader::Wish;
use super::{Order, Reader, lifetime};
use crate::nginx::{Exchange, ProxyPass, Request, Url};

/// Spaces part the key, so no text can pass for two parts. Nor can a key made of a host and a URI, by another
/// location of the same cache, pass for one of these.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

impl Order {
    /// The result's key. For [`Hooks::key`](crate::nginx::Hooks::key).
    pub fn key(&self, exchange: &Exchange) -> Vec<u8> {
        let stamp = self.file.as_ref().map(ToString::to_string).unwrap_or_default();
        let (carried, ProxyPass { server, uri, path, .. }) = (self.wish.carried(), exchange.proxy_pass());
        let args = self.wish.source_args();
        let source = match (&self.file, &carried, &self.wish.reading.origin) {
            // A file is the same whatever the other parameters say.
            (Some(file), ..) => [b"file", stamp.as_bytes(), file.path.as_os_str().as_bytes(), b""],
            (_, Some(url), Origin::Remote(_)) => [b"remote", &[][..], url.as_bytes(), args],
            (_, Some(path), _) => [server, uri, path.as_bytes(), args],
            (_, None, _) => [server, uri, path, args],
        };
        let configured = configured(exchange, &self.wish);
        self.rule.reader.key_of(exchange.request(), &self.wish, source, &self.rule.fingerprint, configured)
    }
}

impl Reader {
    /// As much of a result's key as a location that only passes the request on can know.
    pub fn key(&self, request: Request<'_>) -> Vec<u8> {
        // These dialects drop a signature. One that is not checked here must stay in the key, or a copy that is
        // stored under it would be served to any URL. And what cannot be read here, the next server may read.
        let drops_unchecked = self.grammar.dialect != Dialect::Native && self.grammar.keys.is_empty();
        let Some(wish) = (!drops_unchecked).then(|| self.read(request).ok()).flatten() else {
            let (path, accepted) =
                (request.original_path().unwrap_or(request.path()), self.accepted(request).to_string());
            return join(b"url", &[request.host(), path, request.args(), accepted.as_bytes()]);
        };
        let carried = wish.carried();
        let path = carried.as_ref().map_or(request.path(), |carried| carried.as_bytes());
        self.key_of(request, &wish, [b"", b"", path, wish.source_args()], "", b"")
    }

    fn key_of(
        &self,
        request: Request<'_>,
        wish: &Wish,
        source: [&[u8]; 4],
        settings: &str,
        configured: &[u8],
    ) -> Vec<u8> {
        let [server, prefix, path, args] = source;
        let options = wish.reading.options.to_string();
        let accepted = wish.accepted.map(|accepted| accepted.to_string()).unwrap_or_default();
        let (options, settings, accepted) = (options.as_bytes(), settings.as_bytes(), accepted.as_bytes());
        let key = join(
            b"image",
            &[request.host(), server, prefix, path, args, options, settings, accepted, configured],
        );
        match wish.reading.origin {
            Origin::Own { .. } => key,
            // What one location may fetch, another may not.
            _ => join(&key, &[self.location.as_bytes(), &wish.reading.version]),
        }
    }
}

/// The key of the source that `exchange`, a subrequest, would ask `server` for with `head`.
pub(super) fn of_source(exchange: &Exchange, fetch: &Fetch, server: &[u8], head: &Head<'_>) -> Vec<u8> {
    let (Reading { origin, version, .. }, request) = (&fetch.wish.reading, exchange.request());
    let scope = match origin {
        // Each location has its own rules for hosts, addresses and certificates.
        Origin::Remote(_) => [b"remote", fetch.rule.reader.location.as_bytes()].concat(),
        // An operator's own header may choose among an origin's files, or open a private one. Its value may as
        // well differ with each request, so it stays out of the key, and the source is shared less widely instead.
        _ if !head.has_unusual_fields() => Vec::new(),
        Origin::Own { .. } => request.path().into(),
        Origin::Local { .. } => fetch.rule.reader.location.clone().into(),
    };
    let (terms, configured) = (lifetime::terms(exchange, fetch.rule), &fetch.configured_key);
    join(
        b"source",
        &[request.host(), server, head.host(), head.target, &scope, version, terms.as_bytes(), configured],
    )
}

/// `proxy_cache_key`, as if the request had been for the source.
pub(super) fn configured<'x>(exchange: &'x Exchange, wish: &Wish) -> &'x [u8] {
    let carried = wish.carried();
    let url = Url { path: carried.as_deref().map(str::as_bytes), args: wish.source_args() };
    exchange.request().with_url(url, || exchange.configured_key().unwrap_or_default())
}

fn join(start: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let mut key = Vec::with_capacity(256);
    key.extend_from_slice(start);
    for part in parts {
        key.push(b' ');
        // Every hit comes here. A test with no early exit is vectorised, and nearly every part passes it.
        let is_plain =
            part.iter().fold(true, |plain, &byte| plain & byte.is_ascii_graphic() & (byte != b'%'));
        if is_plain {
            key.extend_from_slice(part);
        } else {
            key.extend(percent_encode(part, ESCAPED).flat_map(str::bytes));
        }
    }
    key
}

#[cfg(test)]
mod tests {
    use super::join;

    #[test]
    fn no_text_moves_between_parts() {
        assert_eq!(join(b"image", &[b"a b", b"", b"a%20b\n"]), b"image a%20b  a%2520b%0A");
        assert_ne!(join(b"image", &[b"a b", b"c"]), join(b"image", &[b"a", b"b c"]));
    }
}
