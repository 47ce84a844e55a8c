//! The image parameters and their names.

use super::Rejection;

/// One thing that a URL can set, under any of its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Width,
    Height,
    Resize,
    Dpr,
    Fit,
    Position,
    Focus,
    Enlarge,
    Kernel,
    Format,
    Quality,
    Animated,
    Background,
    Flatten,
    Crop,
    Trim,
    Extend,
    ExtendWith,
    Rotate,
    Flip,
    Flop,
    Blur,
    Sharpen,
    Median,
    Gamma,
    GammaOut,
    Brightness,
    Saturation,
    Hue,
    Lightness,
    Tint,
    Grayscale,
    Negate,
    Normalize,
    Threshold,
}

/// The commonest come first, and a name before its aliases.
const NAMES: &[(&str, Parameter)] = &[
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
    ("resize", Parameter::Resize),
    ("s", Parameter::Resize),
    ("focus", Parameter::Focus),
    ("fp", Parameter::Focus),
    ("kernel", Parameter::Kernel),
    ("animated", Parameter::Animated),
    ("a", Parameter::Animated),
    ("flatten", Parameter::Flatten),
    ("extract", Parameter::Crop),
    ("crop", Parameter::Crop),
    ("trim", Parameter::Trim),
    ("extend", Parameter::Extend),
    ("extendWith", Parameter::ExtendWith),
    ("rotate", Parameter::Rotate),
    ("r", Parameter::Rotate),
    ("flip", Parameter::Flip),
    ("flop", Parameter::Flop),
    ("blur", Parameter::Blur),
    ("sharpen", Parameter::Sharpen),
    ("median", Parameter::Median),
    ("gamma", Parameter::Gamma),
    ("gammaOut", Parameter::GammaOut),
    ("brightness", Parameter::Brightness),
    ("saturation", Parameter::Saturation),
    ("hue", Parameter::Hue),
    ("lightness", Parameter::Lightness),
    ("tint", Parameter::Tint),
    ("grayscale", Parameter::Grayscale),
    ("greyscale", Parameter::Grayscale),
    ("negate", Parameter::Negate),
    ("normalize", Parameter::Normalize),
    ("normalise", Parameter::Normalize),
    ("threshold", Parameter::Threshold),
];

impl Parameter {
    /// Its first name.
    pub fn name(self) -> Name {
        Name::all().find(|name| name.parameter == self).expect("every parameter has a name")
    }

    /// Its place in a set of parameters.
    pub fn bit(self) -> u64 {
        1 << self as u8
    }

    /// Whether its name alone switches it on.
    pub fn is_flag(self) -> bool {
        use Parameter::*;
        matches!(
            self,
            Enlarge | Animated | Flatten | Trim | Flip | Flop | Sharpen | Grayscale | Negate | Normalize
        )
    }
}

/// One name of a parameter.
#[derive(Clone, Copy)]
pub struct Name {
    pub text: &'static str,
    pub parameter: Parameter,
    /// Lower for a name than for its aliases.
    pub rank: usize,
}

impl Name {
    fn all() -> impl Iterator<Item = Self> {
        NAMES.iter().enumerate().map(|(rank, &(text, parameter))| Self { text, parameter, rank })
    }

    #[inline]
    pub fn in_any_case(text: &[u8]) -> Option<Self> {
        let text = text.trim_ascii();
        Self::all().find(|name| text.eq_ignore_ascii_case(name.text.as_bytes()))
    }

    pub fn exactly(text: &[u8]) -> Option<Self> {
        Self::in_any_case(text).filter(|name| text == name.text.as_bytes())
    }
}

/// The options that a URL may use. By default, all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Params(u64);

impl Default for Params {
    fn default() -> Self {
        Self(u64::MAX)
    }
}

impl Params {
    /// Just these, each under all its names. The error is the first word that names no option.
    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        names.into_iter().try_fold(Self(0), |Self(bits), word| {
            Ok(Self(bits | Name::in_any_case(word.as_bytes()).ok_or(word)?.parameter.bit()))
        })
    }

    pub(super) fn check(self, name: Name) -> Result<(), Rejection> {
        match self.0 & name.parameter.bit() {
            0 => Err(Rejection::bad(format!("The option {} is not allowed here.", name.text))),
            _ => Ok(()),
        }
    }
}
