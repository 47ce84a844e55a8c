//! What a URL asks for, in a normal form that does not depend on how it was spelt.

use crate::Format;
use crate::edits::{Edits, ExtendWith, Interest};
use crate::raster::blend;

/// The quality that stands for each format's default on the common scale.
const USUAL_QUALITY: u8 = 75;

/// Where the common scale ends for AVIF, whose files grow severalfold above it to no visible gain.
const FINEST_AVIF: u8 = 80;

/// The options of one transform. Equivalent URLs give equal options, and so equal text.
///
/// The text is a query string. Where a native URL can ask for the options, it parses back to them.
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
    /// Whether `quality` is on one scale for all formats, and not on the codec's own.
    pub(crate) common_scale: bool,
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
pub struct Position {
    pub(crate) x: Align,
    pub(crate) y: Align,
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
    pub(crate) fn name(self) -> &'static str {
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

    /// The quality to encode `format` with, on its own scale, where `default` is the location's.
    pub(crate) fn quality_for(&self, format: Format, default: u8) -> u8 {
        let Some(quality) = self.quality else { return default };
        if !self.common_scale {
            return quality;
        }
        let finest = if format == Format::Avif { FINEST_AVIF.max(default) } else { 100 };
        let (end, own_end) = if quality < USUAL_QUALITY { (1, 1) } else { (100, finest) };
        let from = |start: u8, to: u8| f32::from(to) - f32::from(start);
        let share = from(USUAL_QUALITY, quality) / from(USUAL_QUALITY, end);
        (f32::from(default) + share * from(default, own_end)).round() as u8
    }

    /// Resets every option that cannot affect the result, whatever the source is.
    pub(crate) fn normalise(&mut self) {
        self.edits.normalise();
        self.normalise_layout();
        self.normalise_encoding();
        self.normalise_background();
    }

    fn normalise_layout(&mut self) {
        let sized = self.width.is_some() || self.height.is_some();
        let boxed = self.width.is_some() && self.height.is_some();
        self.edits.zoom.take_if(|zoom| sized || *zoom == 1.0 || (*zoom > 1.0 && !self.enlarge));
        self.enlarge &= sized || self.edits.zoom > Some(1.0);
        if !(boxed || sized && self.fit == Fit::Fill) {
            self.fit = Fit::default();
        }
        let cuts = boxed && self.fit == Fit::Cover;
        let edits = &mut self.edits;
        if !(cuts && edits.interest.is_none() || self.fit == Fit::Contain) {
            self.position = Position::default();
        }
        edits.interest.take_if(|interest| !cuts || *interest == Interest::Focus([0.5; 2]));
        edits.auto_fit &= cuts;
        edits.keep_shape &= cuts && !self.enlarge;
        edits.fill_box.take_if(|_| !sized || self.fit == Fit::Contain);
    }

    fn normalise_encoding(&mut self) {
        let is_lossy = matches!(self.format, None | Some(Format::Jpeg | Format::Webp | Format::Avif));
        self.quality.take_if(|quality| !is_lossy || (self.common_scale && *quality == USUAL_QUALITY));
        self.common_scale &= self.quality.is_some();
        self.still &= !matches!(self.format, Some(Format::Jpeg | Format::Png | Format::Avif));
    }

    fn normalise_background(&mut self) {
        let edits = &self.edits;
        let pads = self.fit == Fit::Contain
            || edits.fill_box.is_some()
            || edits.turns_freely()
            || (edits.extend != [0; 4] && edits.extend_with == ExtendWith::Background);
        let is_jpeg = self.format == Some(Format::Jpeg);
        let is_idle = if is_jpeg || edits.flatten {
            // The padding of a flattened picture is opaque too, which only JPEG sees to by itself.
            self.background = self.background.on_white();
            self.background == Rgba::WHITE && (is_jpeg || !pads)
        } else {
            !pads || self.background.alpha == 0
        };
        if is_idle {
            self.background = Rgba::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_common_scale_runs_through_each_formats_default() {
        let own = |quality, format, default| {
            Options { quality: Some(quality), common_scale: true, ..Options::default() }
                .quality_for(format, default)
        };
        let steps = [1, 50, 75, 90, 100];
        assert_eq!(steps.map(|quality| own(quality, Format::Jpeg, 80)), [1, 53, 80, 92, 100]);
        assert_eq!(steps.map(|quality| own(quality, Format::Webp, 75)), steps);
        assert_eq!(steps.map(|quality| own(quality, Format::Avif, 52)), [1, 35, 52, 69, 80]);
        assert_eq!(own(100, Format::Avif, 90), 90);
    }
}
