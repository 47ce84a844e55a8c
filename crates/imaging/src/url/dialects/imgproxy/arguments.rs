//! Reads the arguments of one imgproxy option, from left to right.

use std::ops::RangeInclusive;

use crate::Position;
use crate::edits::Interest;
use crate::options::{Align, Rgba};
use crate::url::refusal::Shown;
use crate::url::values::{self, Expected, MAX_CROP, Manner};
use crate::url::{BadParameter, Rejection};

/// What is left of `name:argument:argument`. An argument that is empty or missing reads as `None`.
pub struct Arguments<'a> {
    pub name: &'a str,
    rest: &'a str,
}

/// Which part of a picture an option means.
#[derive(Clone, Copy, Default)]
pub struct Gravity {
    pub position: Position,
    pub interest: Option<Interest>,
    /// In pixels from the position.
    pub offset: [u32; 2],
}

impl Gravity {
    pub const NORTHWEST: Position = Position { x: Align::Start, y: Align::Start };
}

impl<'a> Arguments<'a> {
    pub fn new(option: &'a str) -> Self {
        let (name, rest) = option.split_once(':').unwrap_or((option, ""));
        Self { name, rest }
    }

    /// Takes all that are left, as one text.
    pub fn rest(&mut self) -> &'a str {
        std::mem::take(&mut self.rest)
    }

    pub fn read<T>(
        &mut self,
        read: impl FnOnce(&str) -> Result<T, Expected>,
    ) -> Result<Option<T>, Rejection> {
        let argument;
        (argument, self.rest) = self.rest.split_once(':').unwrap_or((self.rest, ""));
        let read = (!argument.is_empty()).then(|| read(argument)).transpose();
        read.map_err(|expected| {
            BadParameter::new(Shown(self.name.as_bytes()), argument.as_bytes(), expected).into()
        })
    }

    /// Refuses arguments that nothing has read.
    pub fn finish(mut self) -> Result<(), Rejection> {
        self.rest = self.rest.trim_matches(':');
        self.read(|_| Err::<(), _>("no further argument")).map(drop)
    }

    pub fn number(
        &mut self,
        range: RangeInclusive<f64>,
        expected: Expected,
    ) -> Result<Option<f64>, Rejection> {
        self.read(|argument| Manner::Strict.number(argument, "", range).ok_or(expected))
    }

    pub fn share(&mut self) -> Result<Option<f32>, Rejection> {
        self.read(|share| Manner::Strict.float(share, 0.0..=1.0).ok_or("a share from 0 to 1"))
    }

    /// A compass point alone.
    pub fn position(&mut self) -> Result<Option<Position>, Rejection> {
        self.read(|argument| match gravity(argument) {
            Ok(Gravity { position, interest: None, .. }) => Ok(position),
            _ => Err("ce, no, so, ea, we, noea, nowe, soea or sowe"),
        })
    }

    pub fn flag(&mut self) -> Result<Option<bool>, Rejection> {
        self.read(flag)
    }

    /// Takes an argument that can be honoured only where it asks for what is done anyway.
    pub fn only_flag(&mut self, wanted: bool) -> Result<(), Rejection> {
        let expected = if wanted { "1, the only value supported" } else { "0, the only value supported" };
        self.read(|argument| (flag(argument) == Ok(wanted)).then_some(()).ok_or(expected)).map(drop)
    }

    /// Unix seconds. 0 is never.
    pub fn time(&mut self) -> Result<Option<u64>, Rejection> {
        let time =
            self.read(|argument| values::digits(argument.as_bytes()).ok_or("a time in Unix seconds"))?;
        Ok(time.filter(|&time| time > 0))
    }

    /// `rrggbb`, or `r:g:b` if that is all that is left.
    pub fn background(&mut self) -> Result<Option<Rgba>, Rejection> {
        if self.rest.split(':').count() != 3 {
            return self.read(values::colour);
        }
        let mut rgb = [0; 3];
        for channel in &mut rgb {
            *channel = self.read(|argument| Manner::Strict.level(argument))?.unwrap_or(0);
        }
        Ok(Some(Rgba { rgb, alpha: 255 }))
    }

    pub fn gravity(&mut self) -> Result<Option<Gravity>, Rejection> {
        let Some(mut gravity) = self.read(gravity)? else { return Ok(None) };
        if let Some(Interest::Focus(point)) = &mut gravity.interest {
            for share in point {
                *share = self.share()?.unwrap_or(*share);
            }
        } else {
            for offset in &mut gravity.offset {
                let pixels = self.read(|offset| {
                    let pixels = Manner::Strict.number(offset, "", 0.0..=MAX_CROP);
                    pixels
                        .filter(|&pixels| pixels == 0.0 || pixels >= 1.0)
                        .ok_or("an offset of 0 or more whole pixels")
                })?;
                *offset = pixels.unwrap_or(0.0).round() as u32;
            }
        }
        Ok(Some(gravity))
    }
}

fn flag(argument: &str) -> Result<bool, Expected> {
    match argument {
        "t" | "T" => Ok(true),
        "f" | "F" => Ok(false),
        _ => values::flag(argument).or(Err("1, t, true, 0, f or false")),
    }
}

fn gravity(argument: &str) -> Result<Gravity, Expected> {
    use Align::{Centre, End, Start};
    let ((x, y), interest) = match argument {
        "ce" => ((Centre, Centre), None),
        "no" => ((Centre, Start), None),
        "so" => ((Centre, End), None),
        "ea" => ((End, Centre), None),
        "we" => ((Start, Centre), None),
        "noea" => ((End, Start), None),
        "nowe" => ((Start, Start), None),
        "soea" => ((End, End), None),
        "sowe" => ((Start, End), None),
        "sm" => ((Centre, Centre), Some(Interest::Attention)),
        "fp" => ((Centre, Centre), Some(Interest::Focus([0.5; 2]))),
        _ => return Err("ce, no, so, ea, we, noea, nowe, soea, sowe, sm or fp"),
    };
    Ok(Gravity { position: Position { x, y }, interest, offset: [0; 2] })
}
