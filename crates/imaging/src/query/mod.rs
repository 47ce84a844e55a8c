//! Reads the native query string.

mod values;

use std::borrow::Cow;

use percent_encoding::percent_decode;

use crate::Options;

/// The longest side that a URL may ask for. Every output format holds it.
const MAX_SIDE: u32 = 16_383;

/// How much of a bad value its message shows, in bytes after escaping.
const SHOWN_BYTES: usize = 32;

/// A query string, split into image options and everything else.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// The image options, normalised.
    pub options: Options,
    /// The other parameters, undecoded and in their order, joined by `&`.
    pub rest: Vec<u8>,
}

/// A value that cannot be used. Its text names the parameter, and is safe to send to a client.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("Bad value \"{shown}\" for {name}: expected {expected}.")]
pub struct BadParameter {
    name: &'static str,
    shown: String,
    expected: &'static str,
}

impl BadParameter {
    fn new(name: &'static str, value: &[u8], expected: &'static str) -> Self {
        let mut shown = String::new();
        for &byte in value {
            if shown.len() >= SHOWN_BYTES {
                shown.push_str("...");
                break;
            } else if byte.is_ascii_alphanumeric() || b" #$%()*+,-./:;=?[]_{}".contains(&byte) {
                shown.push(char::from(byte));
            } else {
                shown.push_str(percent_encoding::percent_encode_byte(byte));
            }
        }
        Self { name, shown, expected }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Parameter {
    Width,
    Height,
    Dpr,
    Fit,
    Position,
    Enlarge,
    Background,
    Quality,
    Format,
}

const NAMES: [(&str, Parameter); 12] = [
    ("w", Parameter::Width),
    ("h", Parameter::Height),
    ("q", Parameter::Quality),
    ("fmt", Parameter::Format),
    ("dpr", Parameter::Dpr),
    ("fit", Parameter::Fit),
    ("position", Parameter::Position),
    ("pos", Parameter::Position),
    ("gravity", Parameter::Position),
    ("enlarge", Parameter::Enlarge),
    ("background", Parameter::Background),
    ("bg", Parameter::Background),
];

impl Query {
    /// Parses the part of a URL after `?`, as it came over the wire.
    ///
    /// The first value of a parameter counts, and an empty one is no value.
    pub fn parse(raw_query: &[u8]) -> Result<Self, BadParameter> {
        let mut draft = Draft::default();
        let mut rest = Vec::new();
        let mut pairs = raw_query.split(|&byte| byte == b'&').map(without_html_escape).peekable();
        while let Some(pair) = pairs.next() {
            let mut halves = pair.splitn(2, |&byte| byte == b'=').map(form_decoded);
            let name = halves.next().unwrap_or_default();
            let known =
                NAMES.iter().find(|(known, _)| name.trim_ascii().eq_ignore_ascii_case(known.as_bytes()));
            if let Some(&(name, parameter)) = known {
                let value = halves.next().unwrap_or_default();
                let value = value.trim_ascii();
                // A browser takes the `#` of `bg=#fff` for a fragment, and sends nothing from there on.
                if parameter == Parameter::Background && value.is_empty() && pairs.peek().is_none() {
                    return Err(BadParameter::new(name, value, values::COLOUR));
                }
                draft.set(parameter, value).map_err(|expected| BadParameter::new(name, value, expected))?;
            } else if !pair.is_empty() {
                if !rest.is_empty() {
                    rest.push(b'&');
                }
                rest.extend_from_slice(pair);
            }
        }
        Ok(Self { options: draft.finish()?, rest })
    }
}

/// The options so far, before `dpr` is applied.
#[derive(Default)]
struct Draft {
    options: Options,
    width: Option<f64>,
    height: Option<f64>,
    dpr: Option<f64>,
    /// A bit for each parameter that has had a value.
    seen: u64,
}

impl Draft {
    fn set(&mut self, parameter: Parameter, value: &[u8]) -> Result<(), values::Expected> {
        let bit = 1 << parameter as u8;
        if self.seen & bit != 0 || (value.is_empty() && parameter != Parameter::Enlarge) {
            return Ok(());
        }
        self.seen |= bit;
        let value = &*String::from_utf8_lossy(value);
        match parameter {
            Parameter::Width => self.width = values::or_auto(value, values::side)?,
            Parameter::Height => self.height = values::or_auto(value, values::side)?,
            Parameter::Dpr => self.dpr = values::or_auto(value, values::density)?,
            Parameter::Fit => self.options.fit = values::fit(value)?,
            Parameter::Position => self.options.position = values::position(value)?,
            Parameter::Enlarge => self.options.enlarge = values::flag(value)?,
            Parameter::Background => self.options.background = values::colour(value)?,
            Parameter::Quality => self.options.quality = values::or_auto(value, values::quality)?,
            Parameter::Format => self.options.format = values::or_auto(value, values::format)?,
        }
        Ok(())
    }

    fn finish(self) -> Result<Options, BadParameter> {
        let dpr = self.dpr.unwrap_or(1.0);
        let pixels = |side: f64| match (side * dpr).round() as u32 {
            pixels @ ..=MAX_SIDE => Ok(pixels.max(1)),
            _ => Err(BadParameter::new(
                "dpr",
                dpr.to_string().as_bytes(),
                "w and h times dpr to be at most 16383",
            )),
        };
        let (width, height) = (self.width.map(pixels).transpose()?, self.height.map(pixels).transpose()?);
        Ok(Options { width, height, ..self.options }.normalised())
    }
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
fn form_decoded(raw: &[u8]) -> Cow<'_, [u8]> {
    if raw.contains(&b'+') {
        let spaced: Vec<u8> = raw.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
        percent_decode(&spaced).collect()
    } else {
        percent_decode(raw).into()
    }
}
