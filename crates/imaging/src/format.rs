//! The formats that a result can have.

use std::fmt;
use std::str::FromStr;

use crate::geometry::Size;

/// An output format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Baseline JPEG.
    Jpeg,
    /// 8-bit PNG.
    Png,
    /// Lossy WebP, still or animated.
    Webp,
    /// 8-bit AVIF.
    Avif,
    /// GIF, still or animated, with up to 256 colours a frame.
    Gif,
}

impl Format {
    pub(crate) const ALL: [Self; 5] = [Self::Jpeg, Self::Png, Self::Webp, Self::Avif, Self::Gif];

    /// The name used in URLs and directives.
    pub fn name(self) -> &'static str {
        &self.media_type()["image/".len()..]
    }

    /// The value for `Content-Type`.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Jpeg => "image/jpeg",
            Self::Png => "image/png",
            Self::Webp => "image/webp",
            Self::Avif => "image/avif",
            Self::Gif => "image/gif",
        }
    }

    pub(crate) fn has_alpha(self) -> bool {
        self != Self::Jpeg
    }

    /// Whether a result in this format keeps an animation.
    pub(crate) fn animates(self) -> bool {
        matches!(self, Self::Webp | Self::Gif)
    }

    /// Whether every client takes it, named or not.
    pub(crate) fn is_universal(self) -> bool {
        matches!(self, Self::Jpeg | Self::Png | Self::Gif)
    }

    /// Whether `q` means anything to it.
    pub(crate) fn has_quality(self) -> bool {
        !matches!(self, Self::Png | Self::Gif)
    }

    /// The longest side that the format can store and that browsers then decode.
    pub(crate) fn max_side(self) -> u32 {
        match self {
            Self::Jpeg => 65_500,
            Self::Png => 1_000_000,
            Self::Webp => 16_383,
            Self::Avif => 16_384,
            Self::Gif => 65_535,
        }
    }

    pub(crate) fn holds(self, size: Size) -> bool {
        size.longest_side() <= self.max_side()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A word that names no [`Format`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected jpeg, png, webp, avif or gif")]
pub struct UnknownFormat;

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(word: &str) -> Result<Self, UnknownFormat> {
        if word.eq_ignore_ascii_case("jpg") {
            return Ok(Self::Jpeg);
        }
        Self::ALL.into_iter().find(|format| word.eq_ignore_ascii_case(format.name())).ok_or(UnknownFormat)
    }
}
