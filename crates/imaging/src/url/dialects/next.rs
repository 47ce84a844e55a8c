//! The URLs that `next/image` writes: `url`, `w` and `q`, each exactly once.

use std::borrow::Cow;

use super::Found;
use crate::url::draft::Draft;
use crate::url::pairs::pairs;
use crate::url::parameter::Parameter;
use crate::url::source::is_http;
use crate::url::values::digits;
use crate::url::{Asked, BadParameter, Grammar, Origin, Rejection, signature};

/// Next's `imageSizes` and `deviceSizes`. It had 16 until version 16.
const DEFAULT_WIDTHS: [u32; 16] =
    [16, 32, 48, 64, 96, 128, 256, 384, 640, 750, 828, 1080, 1200, 1920, 2048, 3840];

const MAX_URL_BYTES: usize = 3072;

pub fn read(grammar: &Grammar, asked: &Asked<'_>, draft: &mut Draft) -> Result<Found, Rejection> {
    let url = only("url", asked.query)?;
    let expires = signature::check_query(grammar, asked, &url, None)?;
    let origin = origin(grammar, &url)?;
    if asked.preset.is_none() {
        let widths = if grammar.widths.is_empty() { &DEFAULT_WIDTHS[..] } else { &grammar.widths };
        let number = |parameter: Parameter, is_good: &dyn Fn(u32) -> bool, expected| {
            let name = parameter.name();
            grammar.params.check(name)?;
            let value = only(name.text, asked.query)?;
            let number = digits(&value)
                .and_then(|number| u32::try_from(number).ok())
                .filter(|&number| is_good(number));
            number.ok_or_else(|| Rejection::from(BadParameter::new(name.text, &value, expected)))
        };
        let width =
            number(Parameter::Width, &|width| widths.contains(&width), "one of the configured widths")?;
        let quality =
            number(Parameter::Quality, &|quality| (1..=100).contains(&quality), "a number from 1 to 100")?;
        (draft.width, draft.options.quality) = (Some(width.into()), Some(quality as u8));
    }
    Ok(Found { origin, expires, version: Vec::new() })
}

fn origin(grammar: &Grammar, url: &[u8]) -> Result<Origin, Rejection> {
    let bad = |expected| Err(BadParameter::new("url", url, expected).into());
    if url.len() > MAX_URL_BYTES {
        return bad("at most 3072 bytes");
    }
    if !(is_http(url) || url.starts_with(b"/")) {
        return bad("a path that starts with /, or an http(s) URL");
    }
    let origin = Origin::carried(grammar, url, b"")?;
    match &origin {
        Origin::Local { path, .. } if matches!(path.strip_prefix(b"/_next/image"), Some([] | [b'/', ..])) => {
            bad("a path other than /_next/image")
        }
        _ => Ok(origin),
    }
}

pub fn only<'a>(name: &str, query: &'a [u8]) -> Result<Cow<'a, [u8]>, Rejection> {
    let mut named = pairs(query).filter(|pair| pair.is(name));
    match (named.next(), named.next()) {
        (Some(pair), None) => Ok(pair.value()),
        (None, _) => Err(Rejection::bad(format!("The parameter {name} is required."))),
        _ => Err(Rejection::bad(format!("The parameter {name} is given more than once."))),
    }
}
