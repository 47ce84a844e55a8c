//! Reads single values, as people and templates write them.

use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::edits::{Crop, ExtendWith, Interest, Kernel, Sharpen};
use crate::options::{Align, Fit, Rgba};
use crate::{Format, Position};

/// What a good value looks like, to follow the word "expected".
pub type Expected = &'static str;

pub const COLOUR: Expected = "rrggbb or a CSS colour, with # written as %23";

/// The longest side that a URL may ask for. Every output format holds it.
pub const MAX_SIDE: u32 = 16_383;

/// No source is wider or taller.
pub const MAX_CROP: f64 = 100_000.0;

/// Bounds the work of the CSS parser, whose functions can nest.
const MAX_COLOUR_BYTES: usize = 80;

/// The threshold of a `trim` that names none.
const TRIM_THRESHOLD: u8 = 10;

/// How numbers are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Manner {
    /// A number out of range, or with anything but its unit behind it, is bad.
    #[default]
    Strict,
    /// Keenpix's: the number that a value starts with is moved into range, and some ranges are narrower.
    Lenient,
}

impl Manner {
    /// A width or height. Layout code computes fractions, which are rounded after `dpr`.
    pub fn side(self, value: &str) -> Result<f64, Expected> {
        match self {
            Self::Strict => self.number(value, "px", 1.0..=f64::from(MAX_SIDE)),
            Self::Lenient => self.number(value, "px", 1.0..=5000.0).map(f64::trunc),
        }
        .ok_or("a number of pixels from 1 to 16383")
    }

    /// `WxH`, `W,H`, `W` or `xH`.
    pub fn size(self, value: &str) -> Result<[Option<f64>; 2], Expected> {
        // The x of `px` parts nothing.
        let parts =
            |&(at, _): &(usize, &str)| !value[..at].ends_with(['p', 'P']) || value[at..].starts_with(',');
        let (width, height) = match value.match_indices(['x', 'X', ',']).find(parts) {
            Some((at, _)) => (&value[..at], &value[at + 1..]),
            None => (value, ""),
        };
        let side = |side: &str| match self.side(side.trim_ascii()) {
            Err(_) if side.is_empty() || self == Self::Lenient => Ok(None),
            read => read.map(Some).or(Err("WxH, W or xH, in pixels from 1 to 16383")),
        };
        Ok([side(width)?, side(height)?])
    }

    pub fn density(self, value: &str) -> Result<f64, Expected> {
        self.number(value, "x", self.either(0.1..=10.0, 1.0..=3.0)).ok_or("a number from 0.1 to 10")
    }

    pub fn quality(self, value: &str) -> Result<u8, Expected> {
        let quality = self.whole(value, "%", self.either(1.0, 30.0)..=100.0);
        quality.map(|quality| quality as u8).ok_or("a number from 1 to 100")
    }

    /// `x,y`, each a share or a percentage.
    pub fn focus(self, value: &str) -> Result<[f32; 2], Expected> {
        let share = |part: &str| match part.strip_suffix('%') {
            Some(percent) => self.number(percent, "", 0.0..=100.0).map(|percent| (percent / 100.0) as f32),
            None => self.float(part, 0.0..=1.0),
        };
        let point = exactly(value, &[',', ':', ' ']).and_then(|[x, y]| Some([share(x)?, share(y)?]));
        point.ok_or("x,y, each from 0 to 1 or from 0%25 to 100%25")
    }

    pub fn crop(self, value: &str) -> Result<Crop, Expected> {
        let offset = |part| self.whole(part, "", 0.0..=self.either(MAX_CROP, 50_000.0));
        let side = |part| self.whole(part, "", 1.0..=self.either(MAX_CROP, 5000.0));
        let crop = exactly(value, &[',', ':', 'x', 'X', ' ']).and_then(|[left, top, width, height]| {
            Some(Crop::At {
                left: offset(left)?,
                top: offset(top)?,
                width: side(width)?,
                height: side(height)?,
            })
        });
        crop.ok_or("left,top,width,height in pixels")
    }

    /// A threshold, or a flag.
    pub fn trim(self, value: &str) -> Result<Option<u8>, Expected> {
        let threshold =
            self.level(value).or_else(|_| flag(value).map(|on| if on { TRIM_THRESHOLD } else { 0 }));
        Ok(Some(threshold.or(Err("no value, or a threshold from 0 to 255"))?)
            .filter(|&threshold| threshold > 0))
    }

    /// One to four lengths, as in CSS.
    pub fn extend(self, value: &str) -> Result<[u32; 4], Expected> {
        let lengths: Option<Vec<u32>> =
            parts(value, &[',', ' ']).take(5).map(|part| self.whole(part, "px", 0.0..=1000.0)).collect();
        match lengths.as_deref() {
            Some(&[all]) => Ok([all; 4]),
            Some(&[down, across]) => Ok([down, across, down, across]),
            Some(&[top, across, bottom]) => Ok([top, across, bottom, across]),
            Some(&[top, right, bottom, left]) => Ok([top, right, bottom, left]),
            _ => Err("one to four numbers of pixels from 0 to 1000"),
        }
    }

    /// Degrees, from 0 up to but not including 360.
    pub fn angle(self, value: &str) -> Result<f32, Expected> {
        let degrees = self.number(value, "deg", -360.0..=360.0).ok_or("degrees from -360 to 360")?;
        Ok((degrees + 360.0).rem_euclid(360.0) as f32 % 360.0)
    }

    pub fn blur(self, value: &str) -> Result<f32, Expected> {
        self.float(value, 0.0..=1000.0).ok_or("a sigma from 0 to 1000")
    }

    /// A sigma, or a flag.
    pub fn sharpen(self, value: &str) -> Result<Option<Sharpen>, Expected> {
        match (self.float(value, 0.0..=10.0), flag(value)) {
            (Some(sigma), _) => Ok(Some(Sharpen::Sigma(sigma))),
            (None, Ok(on)) => Ok(on.then_some(Sharpen::Mild)),
            _ => self.either(Err("no value, or a sigma from 0 to 10"), Ok(Some(Sharpen::Mild))),
        }
    }

    pub fn median(self, value: &str) -> Result<u8, Expected> {
        self.whole(value, "px", 1.0..=25.0).map(|side| side as u8).ok_or("a number from 1 to 25")
    }

    pub fn gamma(self, value: &str) -> Result<f32, Expected> {
        self.float(value, 1.0..=3.0).ok_or("a number from 1 to 3")
    }

    pub fn multiplier(self, value: &str) -> Result<f32, Expected> {
        self.float(value, 0.0..=10.0).ok_or("a number from 0 to 10")
    }

    pub fn lightness(self, value: &str) -> Result<f32, Expected> {
        self.float(value, -100.0..=100.0).ok_or("a number from -100 to 100")
    }

    pub fn level(self, value: &str) -> Result<u8, Expected> {
        self.whole(value, "", 0.0..=255.0).map(|level| level as u8).ok_or("a number from 0 to 255")
    }

    fn either<T>(self, strict: T, lenient: T) -> T {
        if self == Self::Strict { strict } else { lenient }
    }

    fn whole(self, value: &str, unit: &str, range: RangeInclusive<f64>) -> Option<u32> {
        self.number(value, unit, range).map(|number| self.either(number.round(), number) as u32)
    }

    pub fn float(self, value: &str, range: RangeInclusive<f64>) -> Option<f32> {
        // Adding zero takes the sign off -0, which would show in the canonical text.
        self.number(value, "", range).map(|number| number as f32 + 0.0)
    }

    /// A plain decimal, which may be followed by its `unit`.
    pub fn number(self, value: &str, unit: &str, range: RangeInclusive<f64>) -> Option<f64> {
        // Most are short and whole, and every cache hit comes here.
        let (number, suffix) =
            value.parse::<u16>().ok().map(|whole| (whole.into(), "")).or_else(|| leading_decimal(value))?;
        if self == Self::Lenient {
            return Some(number.clamp(*range.start(), *range.end()));
        }
        (range.contains(&number) && (suffix.is_empty() || suffix.eq_ignore_ascii_case(unit)))
            .then_some(number)
    }
}

/// The number that `value` starts with, and the rest.
fn leading_decimal(value: &str) -> Option<(f64, &str)> {
    let mut points = 0;
    let belongs = |&(at, byte): &(usize, u8)| {
        points += usize::from(byte == b'.');
        byte.is_ascii_digit() || (byte == b'.' && points == 1) || (at == 0 && matches!(byte, b'-' | b'+'))
    };
    let (number, suffix) = value.split_at(value.bytes().enumerate().take_while(belongs).count());
    Some((number.parse().ok()?, suffix))
}

fn parts<'a>(value: &'a str, separators: &'a [char]) -> impl Iterator<Item = &'a str> {
    value.split(separators).filter(|part| !part.is_empty())
}

fn exactly<'a, const N: usize>(value: &'a str, separators: &'a [char]) -> Option<[&'a str; N]> {
    parts(value, separators).take(N + 1).collect::<Vec<_>>().try_into().ok()
}

/// A number written in digits alone.
pub fn digits(value: &[u8]) -> Option<u64> {
    str::from_utf8(value).ok().filter(|text| !text.starts_with('+'))?.parse().ok()
}

/// Reads `auto` as no value.
pub fn or_auto<T>(value: &str, read: impl Fn(&str) -> Result<T, Expected>) -> Result<Option<T>, Expected> {
    if value.eq_ignore_ascii_case("auto") { Ok(None) } else { read(value).map(Some) }
}

pub fn format(value: &str) -> Result<Format, Expected> {
    value.parse().or(Err("auto, jpeg, png, webp, avif or gif"))
}

pub fn fit(value: &str) -> Result<Fit, Expected> {
    one_of(value, &Fit::ALL, Fit::name).ok_or("cover, contain, fill, inside or outside")
}

pub fn kernel(value: &str) -> Result<Kernel, Expected> {
    one_of(value, &Kernel::ALL, Kernel::name)
        .ok_or("nearest, linear, cubic, mitchell, lanczos2, lanczos3, mks2013 or mks2021")
}

pub fn extend_with(value: &str) -> Result<ExtendWith, Expected> {
    one_of(value, &ExtendWith::ALL, ExtendWith::name).ok_or("background, copy, repeat or mirror")
}

fn one_of<T: Copy>(value: &str, all: &[T], name: fn(T) -> &'static str) -> Option<T> {
    all.iter().copied().find(|&one| value.eq_ignore_ascii_case(name(one)))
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

/// A position, or a way to find one.
pub fn gravity(value: &str) -> Result<(Position, Option<Interest>), Expected> {
    if value.eq_ignore_ascii_case("entropy") {
        Ok((Position::default(), Some(Interest::Entropy)))
    } else if value.eq_ignore_ascii_case("attention") {
        Ok((Position::default(), Some(Interest::Attention)))
    } else {
        let expected =
            "center, a side such as top, a corner such as left-top, a compass point, entropy or attention";
        Ok((value.parse().or(Err(expected))?, None))
    }
}

/// Words that name no [`Position`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected center, a side such as top, a corner such as left-top, or a compass point")]
pub struct UnknownPosition;

impl FromStr for Position {
    type Err = UnknownPosition;

    /// Sides or compass points in any order, joined or apart: `top`, `left top`, `south-east`.
    fn from_str(value: &str) -> Result<Self, UnknownPosition> {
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
        if value.is_empty() {
            return Err(UnknownPosition);
        }
        let (mut x, mut y) = (None, None);
        let mut rest = value;
        while !rest.is_empty() {
            let leads =
                |word: &str| rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
            let (word, new_x, new_y) =
                WORDS.into_iter().find(|(word, ..)| leads(word)).ok_or(UnknownPosition)?;
            if x.and(new_x).or(y.and(new_y)).is_some() {
                return Err(UnknownPosition);
            }
            (x, y) = (x.or(new_x), y.or(new_y));
            rest = rest[word.len()..].trim_start_matches([' ', '-', '_', ',']);
        }
        Ok(Position { x: x.unwrap_or_default(), y: y.unwrap_or_default() })
    }
}
