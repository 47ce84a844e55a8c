//! The cache key of a result.
//!
//! Stored entries are found by it, so a change here empties every operator's cache.

use std::os::unix::ffi::OsStrExt;

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::Order;
use crate::nginx::Exchange;

/// Spaces part the key, so no text can pass for two parts. Nor can a key made of a host and a URI, by another
/// location of the same cache, pass for one of these.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

impl Order {
    pub fn key(&self, exchange: &Exchange) -> Vec<u8> {
        let request = exchange.request();
        let stamp = self.file.as_ref().map(ToString::to_string).unwrap_or_default();
        let source = match &self.file {
            Some(file) => [b"file", stamp.as_bytes(), file.path.as_os_str().as_bytes()],
            None => exchange.proxy_target(),
        };
        // A file is the same whatever the other parameters say.
        let args = if self.file.is_some() { &[] } else { self.source_args() };
        let options = self.query.options.to_string();
        let accepted = self.accepted.map(|accepted| accepted.to_string()).unwrap_or_default();
        let configured =
            request.with_args(self.source_args(), || exchange.configured_key()).unwrap_or_default();
        let [server, prefix, path] = source;
        let settings = self.rule.fingerprint.as_bytes();
        join(&[
            request.host(),
            server,
            prefix,
            path,
            args,
            options.as_bytes(),
            settings,
            accepted.as_bytes(),
            configured,
        ])
    }
}

fn join(parts: &[&[u8]]) -> Vec<u8> {
    let mut key = Vec::with_capacity(256);
    key.extend_from_slice(b"image");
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
        assert_eq!(join(&[b"a b", b"", b"a%20b\n"]), b"image a%20b  a%2520b%0A");
        assert_ne!(join(&[b"a b", b"c"]), join(&[b"a", b"b c"]));
    }
}
