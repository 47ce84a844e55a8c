//! The steps that turn a decoded frame into the result's pixels, in order.

use crate::colour::Colours;
use crate::decode::{Decoded, Header};
use crate::geometry::{Layout, Orientation, Size};
use crate::options::Rgba;
use crate::raster::{Chroma, Raster};
use crate::{Error, Options, Settings, Stop, compose, resize};

/// What is done to each frame of one source.
pub(crate) struct Recipe<'a> {
    options: &'a Options,
    orientation: Orientation,
    icc: Option<Vec<u8>>,
    layout: Layout,
}

/// What the encoder can take.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub has_alpha: bool,
    pub chroma: Chroma,
    /// If not, the pixels must be sRGB.
    pub has_profile: bool,
}

impl<'a> Recipe<'a> {
    /// Plans from sizes alone.
    pub fn new(header: &Header, options: &'a Options, _: &'a Settings) -> Result<Self, Error> {
        let layout = Layout::new(header.orientation.upright(header.size), options);
        Ok(Self { options, orientation: header.orientation, icc: header.icc.clone(), layout })
    }

    /// The size of the result. Until [`Self::settle`], the largest that it can be.
    pub fn size(&self) -> Size {
        self.layout.canvas()
    }

    /// How many times smaller the source may be decoded.
    pub fn shrink(&self) -> f64 {
        self.layout.shrink()
    }

    /// Whether the result shows the upright source as it is, at its own size.
    pub fn changes_nothing(&self) -> bool {
        let is_whole = |axis: crate::geometry::Axis| axis.source == axis.length && axis.length == axis.canvas;
        is_whole(self.layout.x) && is_whole(self.layout.y) && self.options.edits == Default::default()
    }

    /// The most bytes that [`Self::apply`] holds at once, besides the decoded frame.
    pub fn memory(&self) -> u64 {
        8 * self.size().pixels()
    }

    /// Takes the decisions that need pixels from the first frame, so that all frames are treated alike.
    pub fn settle(&mut self, _first: &Decoded, stop: Stop<'_>) -> Result<(), Error> {
        stop.check()
    }

    /// Whether the result needs alpha, given whether the source has any.
    pub fn is_transparent(&self, has_alpha: bool) -> bool {
        has_alpha || (self.layout.is_padded() && self.options.background.alpha < 255)
    }

    /// Makes one frame of the result, and gives the profile that it must carry.
    pub fn apply(
        &self,
        decoded: Decoded,
        target: Target,
        stop: Stop<'_>,
    ) -> Result<(Raster, Option<Vec<u8>>), Error> {
        let Self { options, layout, .. } = self;
        let flattens = decoded.raster.alpha.is_some() && !target.has_alpha;
        let background = if target.has_alpha { options.background } else { options.background.on_white() };

        // White and black have the same numbers under every RGB profile.
        let mixes_colour =
            (flattens || layout.is_padded()) && ![Rgba::WHITE.rgb, [0; 3]].contains(&background.rgb);
        let colours =
            Colours::plan(self.icc.clone(), decoded.raster.model, mixes_colour || !target.has_profile);
        // Unless a step needs RGB, a JPEG's chroma goes straight to the size that the encoder takes.
        let chroma = if colours.converts() || layout.is_padded() { Chroma::Full } else { target.chroma };

        let mut raster = resize::resize(decoded, self.orientation, layout, chroma);
        stop.check()?;
        let icc = colours.apply(&mut raster);
        if flattens {
            compose::flatten(&mut raster, background);
        }
        compose::pad(&mut raster, layout, background);
        Ok((raster, icc))
    }
}
