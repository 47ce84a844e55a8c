//! Reads single values, as people and templates write them.

use std::ops::RangeInclusive;

use super::MAX_SIDE;
use crate::Format;
use crate::options::{Align, Fit, Position, Rgba};

/// What a good value looks like, to follow the word "expected".
pub type Expected = &'static str;

pub const COLOUR: Expected = "rrggbb or a CSS colour, with # written as %23";

/// Bounds the work of the CSS parser, whose functions can nest.
const MAX_COLOUR_BYTES: usize = 80;

/// Reads `auto` as no value.
pub fn or_auto<T>(value: &str, read: fn(&str) -> Result<T, Expected>) -> Result<Option<T>, Expected> {
    if value.eq_ignore_ascii_case("auto") { Ok(None) } else { read(value).map(Some) }
}

/// A width or height. Layout code computes fractions, which are rounded after `dpr`.
pub fn side(value: &str) -> Result<f64, Expected> {
    number(value, "px", 1.0..=f64::from(MAX_SIDE)).ok_or("a number of pixels from 1 to 16383")
}

pub fn density(value: &str) -> Result<f64, Expected> {
    number(value, "x", 0.1..=10.0).ok_or("a number from 0.1 to 10")
}

pub fn quality(value: &str) -> Result<u8, Expected> {
    number(value, "%", 1.0..=100.0).map(|quality| quality.round() as u8).ok_or("a number from 1 to 100")
}

pub fn format(value: &str) -> Result<Format, Expected> {
    value.parse().or(Err("auto, jpeg, png, webp or avif"))
}

pub fn fit(value: &str) -> Result<Fit, Expected> {
    let named = Fit::ALL.into_iter().find(|fit| value.eq_ignore_ascii_case(fit.name()));
    named.ok_or("cover, contain, fill, inside or outside")
}

pub fn flag(value: &str) -> Result<bool, Expected> {
    let among = |words: &[&str]| words.iter().any(|word| value.eq_ignore_ascii_case(word));
    if among(&["", "1", "true", "yes", "on"]) {
        Ok(true)
    } else if among(&["0", "false", "no", "off"]) {
        Ok(false)
    } else {
        Err("1, 0, true, false, yes, no, on or off")
    }
}

pub fn colour(value: &str) -> Result<Rgba, Expected> {
    if value.len() > MAX_COLOUR_BYTES || !value.is_ascii() {
        return Err(COLOUR);
    }
    let [red, green, blue, alpha] = csscolorparser::parse(value).or(Err(COLOUR))?.to_rgba8();
    Ok(Rgba { rgb: [red, green, blue], alpha })
}

/// Sides or compass points in any order, joined or apart: `top`, `left top`, `south-east`.
pub fn position(value: &str) -> Result<Position, Expected> {
    const EXPECTED: Expected =
        "center, top, right, bottom, left, a corner such as left-top, or a compass point";
    const WORDS: [(&str, Option<Align>, Option<Align>); 10] = [
        ("center", None, None),
        ("centre", None, None),
        ("left", Some(Align::Start), None),
        ("west", Some(Align::Start), None),
        ("right", Some(Align::End), None),
        ("east", Some(Align::End), None),
        ("top", None, Some(Align::Start)),
        ("north", None, Some(Align::Start)),
        ("bottom", None, Some(Align::End)),
        ("south", None, Some(Align::End)),
    ];
    let (mut x, mut y) = (None, None);
    let mut rest = value;
    while !rest.is_empty() {
        let leads = |word: &str| rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let (word, new_x, new_y) = WORDS.into_iter().find(|(word, ..)| leads(word)).ok_or(EXPECTED)?;
        if x.and(new_x).or(y.and(new_y)).is_some() {
            return Err(EXPECTED);
        }
        (x, y) = (x.or(new_x), y.or(new_y));
        rest = rest[word.len()..].trim_start_matches([' ', '-', '_', ',']);
    }
    Ok(Position { x: x.unwrap_or_default(), y: y.unwrap_or_default() })
}

/// A plain decimal within `range`, which may be followed by its `unit`.
fn number(value: &str, unit: &str, range: RangeInclusive<f64>) -> Option<f64> {
    let digits = value.bytes().take_while(|&byte| byte.is_ascii_digit() || byte == b'.').count();
    let (number, suffix) = value.split_at(digits);
    let number = number.parse().ok()?;
    (range.contains(&number) && (suffix.is_empty() || suffix.eq_ignore_ascii_case(unit))).then_some(number)
}
