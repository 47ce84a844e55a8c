//! Finds what a path carries after the location's prefix.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use crate::url::Asked;
use crate::url::pairs::pairs;
use crate::url::source::{is_http, strip_in_any_case};

/// A source as Keenpix's URLs carry it, decoded: the `rest` of the path, or if that is empty, the first `url`.
pub fn carried<'a>(rest: &'a [u8], query: &'a [u8]) -> Option<Cow<'a, [u8]>> {
    match without_slashes(rest) {
        [] => pairs(query).find(|pair| pair.is("url")).map(|pair| pair.value()),
        rest => Some(decoded_if_whole(rest)),
    }
}

/// What follows the prefix. Where that says nothing, what follows `/img`, or starts a URL.
pub fn after_img<'a>(asked: &Asked<'a>) -> &'a [u8] {
    let known = after_prefix(asked);
    if let Some(rest) = known.filter(|_| asked.prefix != b"/") {
        return rest;
    }
    match first_segment(asked.path) {
        (b"img", rest) => rest,
        _ => known.or_else(|| from_scheme(asked.path)).unwrap_or(asked.path),
    }
}

/// What follows the prefix, which nginx matched against a decoded path with its slashes merged.
pub fn after_prefix<'a>(asked: &Asked<'a>) -> Option<&'a [u8]> {
    let mut rest = asked.path;
    for &wanted in asked.prefix {
        let escape = rest.get(..3).filter(|start| start[0] == b'%' && percent_decode(start).eq([wanted]));
        rest = rest.strip_prefix(escape.unwrap_or(&[wanted]))?;
        if wanted == b'/' {
            rest = without_slashes(rest);
        }
    }
    (!asked.prefix.is_empty()).then_some(rest)
}

/// The first segment, and the rest from its closing slash on.
pub fn first_segment(path: &[u8]) -> (&[u8], &[u8]) {
    let path = without_slashes(path);
    path.split_at(path.iter().position(|&byte| byte == b'/').unwrap_or(path.len()))
}

pub fn without_slashes(path: &[u8]) -> &[u8] {
    &path[path.iter().take_while(|&&byte| byte == b'/').count()..]
}

fn from_scheme(path: &[u8]) -> Option<&[u8]> {
    let is_escaped =
        |rest| ["https%3A", "http%3A"].iter().any(|start| strip_in_any_case(rest, start).is_some());
    let mut rests = (1..path.len()).filter(|&at| path[at - 1] == b'/').map(|at| &path[at..]);
    rests.find(|rest| is_http(rest) || is_escaped(rest))
}

/// Decodes once. A URL with a broken escape was never escaped as a whole, and stays as it is.
fn decoded_if_whole(raw: &[u8]) -> Cow<'_, [u8]> {
    let is_escape =
        |after: &[u8]| after.get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    let decoded = Cow::from(percent_decode(raw));
    let is_whole = raw.split(|&byte| byte == b'%').skip(1).all(is_escape) && str::from_utf8(&decoded).is_ok();
    if is_whole || !is_http(&decoded) { decoded } else { raw.into() }
}
