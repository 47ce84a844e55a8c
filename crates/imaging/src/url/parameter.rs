//! The image parameters and their names.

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
pub const NAMES: &[(&str, Parameter)] = &[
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
    /// The parameter that has this name in any case, and the name's own spelling.
    pub fn named(name: &[u8]) -> Option<(&'static str, Self)> {
        let name = name.trim_ascii();
        NAMES.iter().copied().find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes()))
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
