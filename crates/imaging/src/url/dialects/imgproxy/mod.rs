//! imgproxy's URLs: a signature, options and a source, all in the path.

mod arguments;
mod options;

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD_INDIFFERENT;
use percent_encoding::percent_decode;

use self::arguments::Arguments;
use self::options::Processing;
use super::Found;
use super::path::{after_prefix, first_segment, without_slashes};
use crate::url::draft::Draft;
use crate::url::source::strip_in_any_case;
use crate::url::{Asked, Grammar, Origin, Params, Rejection, signature};

pub fn read(grammar: &Grammar, asked: &Asked<'_>, draft: &mut Draft) -> Result<Found, Rejection> {
    let (signature, signed) = first_segment(after_prefix(asked).unwrap_or(asked.path));
    if !grammar.keys.is_empty() {
        signature::check(&grammar.keys, signature, signed)?;
    }
    let (options, rest) = split_options(signed);
    let (source, extension) = source(rest)?;
    let origin = match strip_in_any_case(&source, "local:").filter(|path| path.starts_with(b"/")) {
        Some(path) => Origin::carried(grammar, &[b"/", without_slashes(path)].concat(), b"")?,
        None => Origin::carried(grammar, &source, b"")?,
    };

    let mut found = Found { origin, expires: None, version: Vec::new() };
    let mut processing = Processing::new(draft, grammar.params);
    for option in &options {
        let option = String::from_utf8_lossy(option);
        let mut arguments = Arguments::new(&option);
        match arguments.name {
            "expires" | "exp" => found.expires = arguments.time()?,
            // Like a parameter of the source, it makes a new cache key, so the same list can switch it off.
            "cachebuster" | "cb" => {
                let version = arguments.rest();
                if grammar.source_params.passes(b"cb") {
                    found.version = version.into();
                }
            }
            _ if asked.preset.is_some() => continue,
            _ => processing.apply(&mut arguments)?,
        }
        arguments.finish()?;
    }
    if let Some(expires) = found.expires {
        signature::check_expiry(expires, asked.now)?;
    }
    if asked.preset.is_none() {
        processing.finish(extension)?;
    }
    Ok(found)
}

/// Reads what it can of the options of a URL that is being rewritten. `signed` follows the signature.
pub fn skim(signed: &[u8], draft: &mut Draft) {
    let (options, rest) = split_options(signed);
    let mut processing = Processing::new(draft, Params::default());
    for option in &options {
        let _ = processing.apply(&mut Arguments::new(&String::from_utf8_lossy(option)));
    }
    let _ = processing.finish(source(rest).map_or(b"", |(_, extension)| extension));
}

/// The decoded options, which are the leading segments with a colon, and what follows them.
pub fn split_options(mut path: &[u8]) -> (Vec<Cow<'_, [u8]>>, &[u8]) {
    let mut options = Vec::new();
    loop {
        let (segment, rest) = first_segment(path);
        let segment = Cow::from(percent_decode(segment));
        if !segment.contains(&b':') {
            return (options, path);
        }
        options.push(segment);
        path = rest;
    }
}

/// The decoded source, and the extension that names the result's format, if any.
pub fn source(path: &[u8]) -> Result<(Cow<'_, [u8]>, &[u8]), Rejection> {
    match first_segment(path) {
        (b"plain", rest) => {
            let (source, extension) = split_extension(without_slashes(rest), b'@');
            Ok((percent_decode(source).into(), extension))
        }
        (b"enc", _) => Err(Rejection::bad("Encrypted sources (enc) are not supported.")),
        _ => {
            let (source, extension) = split_extension(path, b'.');
            let joined: Vec<u8> = percent_decode(source).filter(|&byte| byte != b'/').collect();
            let source = URL_SAFE_NO_PAD_INDIFFERENT.decode(joined);
            let source =
                source.map_err(|_| Rejection::bad("The source must follow /plain/ or be in base64url."))?;
            Ok((source.into(), extension))
        }
    }
}

/// Only a word counts as an extension, so that `logo@2x.png` stays a name.
fn split_extension(text: &[u8], mark: u8) -> (&[u8], &[u8]) {
    match text.iter().rposition(|byte| !byte.is_ascii_alphanumeric()) {
        Some(at) if text[at] == mark => (&text[..at], &text[at + 1..]),
        _ => (text, b""),
    }
}
