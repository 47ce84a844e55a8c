//! What a URL asks for, in a normal form that does not depend on how it was spelt.

use std::fmt;

use crate::Format;
use crate::edits::Edits;
use crate::raster::blend;

/// The options of one transform. Equivalent URLs give equal options, and so equal text.
///
/// The text is a query string that parses back to the same options.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// In pixels of the result: `dpr` has been multiplied in.
    pub(crate) width: Option<u32>,
    pub(crate) height: Option<u32>,
    pub(crate) fit: Fit,
    pub(crate) position: Position,
    pub(crate) enlarge: bool,
    pub(crate) background: Rgba,
    pub(crate) quality: Option<u8>,
    pub(crate) format: Option<Format>,
    /// Only the first frame of an animation.
    pub(crate) still: bool,
    pub(crate) edits: Edits,
}

/// How the picture meets a box of another shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Fit {
    #[default]
    Cover,
    Contain,
    Fill,
    Inside,
    Outside,
}

impl Fit {
    pub const ALL: [Self; 5] = [Self::Cover, Self::Contain, Self::Fill, Self::Inside, Self::Outside];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cover => "cover",
            Self::Contain => "contain",
            Self::Fill => "fill",
            Self::Inside => "inside",
            Self::Outside => "outside",
        }
    }
}

/// The part that `cover` keeps, or the place that `contain` puts the picture in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub x: Align,
    pub y: Align,
}

/// A place along one axis, from the left or the top.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Align {
    Start,
    #[default]
    Centre,
    End,
}

impl Position {
    fn name(self) -> &'static str {
        const COMPASS: [[&str; 3]; 3] = [
            ["northwest", "north", "northeast"],
            ["west", "center", "east"],
            ["southwest", "south", "southeast"],
        ];
        COMPASS[self.y as usize][self.x as usize]
    }
}

/// An sRGB colour with straight alpha. The default is transparent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Rgba {
    pub rgb: [u8; 3],
    pub alpha: u8,
}

impl Rgba {
    pub const WHITE: Self = Self { rgb: [255; 3], alpha: 255 };

    /// The opaque colour that this one gives on a white page.
    pub fn on_white(self) -> Self {
        Self { rgb: self.rgb.map(|value| blend(value, 255, self.alpha)), alpha: 255 }
    }
}

impl Options {
    /// Whether the format is left to `Accept`, so that the answer varies with it.
    pub fn negotiates(&self) -> bool {
        self.format.is_none()
    }

    /// Resets every option that cannot affect the result, whatever the source is.
    pub(crate) fn normalised(mut self) -> Self {
        let sized = self.width.is_some() || self.height.is_some();
        let boxed = self.width.is_some() && self.height.is_some();
        self.enlarge &= sized;
        if !(boxed || sized && self.fit == Fit::Fill) {
            self.fit = Fit::default();
        }
        if !(boxed && matches!(self.fit, Fit::Cover | Fit::Contain)) {
            self.position = Position::default();
        }
        if self.format == Some(Format::Png) {
            self.quality = None;
        }
        let background_is_idle = if self.format == Some(Format::Jpeg) {
            self.background = self.background.on_white();
            self.background == Rgba::WHITE
        } else {
            self.fit != Fit::Contain || self.background.alpha == 0
        };
        if background_is_idle {
            self.background = Rgba::default();
        }
        self
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        let mut pair = |name: &str, value: &dyn fmt::Display| {
            f.write_str(std::mem::replace(&mut separator, "&"))?;
            f.write_str(name)?;
            value.fmt(f)
        };
        // Destructured, so that a new option cannot be left out of the cache key.
        let &Self { width, height, fit, position, enlarge, background, quality, format, .. } = self;
        if let Some(width) = width {
            pair("w=", &width)?;
        }
        if let Some(height) = height {
            pair("h=", &height)?;
        }
        if fit != Fit::default() {
            pair("fit=", &fit.name())?;
        }
        if position != Position::default() {
            pair("position=", &position.name())?;
        }
        if enlarge {
            pair("enlarge=", &"1")?;
        }
        if background != Rgba::default() {
            let Rgba { rgb: [red, green, blue], alpha } = background;
            pair("background=", &format_args!("{:08x}", u32::from_be_bytes([red, green, blue, alpha])))?;
        }
        if let Some(quality) = quality {
            pair("q=", &quality)?;
        }
        if let Some(format) = format {
            pair("fmt=", &format)?;
        }
        Ok(())
    }
}
