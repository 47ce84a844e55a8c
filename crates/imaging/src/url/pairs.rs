//! Splits a query string into names and values.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

/// One `name=value`, or a bare name.
pub struct Pair<'a> {
    /// As it came over the wire.
    pub raw: &'a [u8],
    /// Decoded.
    pub name: Cow<'a, [u8]>,
    raw_value: &'a [u8],
}

impl<'a> Pair<'a> {
    #[inline]
    pub fn new(raw: &'a [u8]) -> Self {
        let mut halves = raw.splitn(2, |&byte| byte == b'=');
        let name = form_decoded(halves.next().unwrap_or_default());
        Self { raw, name, raw_value: halves.next().unwrap_or_default() }
    }

    pub fn is(&self, name: &str) -> bool {
        *self.name == *name.as_bytes()
    }

    /// Decoded. That of a bare name is empty.
    #[inline]
    pub fn value(&self) -> Cow<'a, [u8]> {
        form_decoded(self.raw_value)
    }

    /// Whether nothing follows it in the `query` that it is from.
    pub fn ends(&self, query: &[u8]) -> bool {
        self.raw.as_ptr_range().end == query.as_ptr_range().end
    }

    /// Adds it to another query string.
    pub fn append_to(&self, query: &mut Vec<u8>) {
        append(query, self.raw);
    }
}

/// Adds parameters to a query string.
pub fn append(query: &mut Vec<u8>, more: &[u8]) {
    if !query.is_empty() {
        query.push(b'&');
    }
    query.extend_from_slice(more);
}

/// The same pairs, sorted, and escaped in one way.
pub fn canonical(query: &[u8]) -> Vec<u8> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let text = |pair: Pair<'_>| {
        format!("{}={}", percent_encode(&pair.name, ESCAPED), percent_encode(&pair.value(), ESCAPED))
    };
    let mut texts: Vec<String> = pairs(query).map(text).collect();
    texts.sort_unstable();
    texts.join("&").into()
}

/// The pairs of the part of a URL after `?`.
pub fn pairs(query: &[u8]) -> impl Iterator<Item = Pair<'_>> {
    query.split(|&byte| byte == b'&').map(without_html_escape).filter(|raw| !raw.is_empty()).map(Pair::new)
}

/// Removes what is left of `&amp;` when a URL was escaped for HTML once or more too often.
fn without_html_escape(mut pair: &[u8]) -> &[u8] {
    while let Some(rest) =
        ["amp;", "amp%3B", "amp%3b"].iter().find_map(|left| pair.strip_prefix(left.as_bytes()))
    {
        pair = rest;
    }
    pair
}

/// Undoes percent-escapes and `+`. Allocates only if there are any.
#[inline]
fn form_decoded(raw: &[u8]) -> Cow<'_, [u8]> {
    if raw.iter().any(|byte| matches!(byte, b'+' | b'%')) { unescaped(raw).into() } else { raw.into() }
}

fn unescaped(raw: &[u8]) -> Vec<u8> {
    let spaced: Vec<u8> = raw.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    percent_decode(&spaced).collect()
}
