//! The steps that turn a decoded frame into the result's pixels, in order.

use crate::colour::{Colours, MAX_KEPT_BYTES};
use crate::decode::{Decoded, Header};
use crate::edits::{Edits, ExtendWith};
use crate::framing::Framing;
use crate::geometry::{Axis, DEFAULT_BOX, Layout, Size};
use crate::ops::lab::Srgb;
use crate::ops::{blur, median, sharpen, tone};
use crate::options::Rgba;
use crate::raster::{Chroma, Raster};
use crate::{Error, Options, Settings, Stop, Watermark, compose};

/// What is done to each frame of one source.
pub(crate) struct Recipe<'a> {
    options: &'a Options,
    watermark: Option<&'a Watermark>,
    icc: Option<Vec<u8>>,
    may_have_alpha: bool,
    pub framing: Framing<'a>,
    /// The size before `extend`. Until [`Self::settle`], the largest that it can be.
    canvas: Size,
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
    pub fn new(header: &Header, options: &'a Options, settings: &'a Settings) -> Result<Self, Error> {
        let framing = Framing::new(header, options)?;
        let canvas = if options.edits.trim.is_some() {
            framing.largest_canvas(header.size.pixels().max(DEFAULT_BOX.pixels()).min(settings.max_pixels))
        } else {
            framing.layout.canvas()
        };
        let watermark = settings.watermark.as_deref().filter(|_| !options.edits.no_watermark);
        Ok(Self {
            options,
            watermark,
            icc: header.icc.clone(),
            may_have_alpha: header.may_have_alpha,
            framing,
            canvas,
        })
    }

    /// The size of the result. Until [`Self::settle`], the largest that it can be.
    pub fn size(&self) -> Size {
        let ([top, right, bottom, left], Size { width, height }) = (self.options.edits.extend, self.canvas);
        Size::new(width.saturating_add(left + right), height.saturating_add(top + bottom))
    }

    /// How many times smaller the source may be decoded.
    pub fn shrink(&self) -> f64 {
        let shrink = self.framing.layout.shrink();
        match self.options.edits {
            // Any small part may be all that is left.
            Edits { trim: Some(_), .. } => 1.0,
            // A decoder's own scaling knows no gamma, so it is left only the finest detail.
            Edits { gamma: Some([gamma, _]), .. } if gamma != 1.0 => shrink / 3.0,
            _ => shrink,
        }
    }

    /// Whether the result shows the upright source as it is, at its own size.
    pub fn changes_nothing(&self) -> bool {
        let is_whole = |axis: Axis| axis.is_whole() && [axis.length, axis.canvas] == [axis.source; 2];
        // These act through the layout or the watermark alone.
        let Edits { kernel, interest, keep_shape, auto_fit, zoom, fill_box, no_watermark, marking, .. } =
            self.options.edits;
        let idle = Edits {
            kernel,
            interest,
            keep_shape,
            auto_fit,
            zoom,
            fill_box,
            no_watermark,
            marking,
            ..Edits::default()
        };
        let Layout { x, y } = self.framing.layout;
        is_whole(x) && is_whole(y) && self.options.edits == idle && self.watermark.is_none()
    }

    /// The most bytes that [`Self::apply`] holds at once, besides the decoded frame.
    pub fn memory(&self) -> u64 {
        /// Tables, rows and bands.
        const FIXED: u64 = 3 << 20;
        let edits = &self.options.edits;
        let wide = self.may_have_alpha || edits.gamma.is_some();
        if self.changes_nothing() && !wide {
            // Three planes, and two in the making.
            return FIXED + 5 * self.size().pixels();
        }
        let filters = edits.blur.is_some() || edits.sharpen.is_some() || edits.median.is_some();
        let has_alpha = self.may_have_alpha || self.adds_background();
        // Five planes, and three in the making. A filter through alpha adds planes of 16 bits.
        let editing = self.size().pixels() * if filters && has_alpha { 14 } else { 8 };
        let marking = self.watermark.map_or(0, |watermark| watermark.memory(self.size(), edits.marking));
        FIXED + self.framing.memory(self.canvas, wide, self.shrink()).max(editing + marking)
    }

    /// Takes the decisions that need pixels from the first frame, so that all frames are treated alike.
    pub fn settle(&mut self, first: &Decoded, stop: Stop<'_>) -> Result<(), Error> {
        self.framing.settle(first, self.icc.as_deref(), self.canvas, stop)?;
        self.canvas = self.framing.layout.canvas();
        stop.check()
    }

    /// Whether the result needs alpha, given whether the source has any.
    pub fn is_transparent(&self, has_alpha: bool) -> bool {
        !self.options.edits.flatten
            && (has_alpha || (self.adds_background() && self.options.background.alpha < 255))
    }

    /// Makes one frame of the result, and gives the profile that it must carry.
    pub fn apply(
        &self,
        decoded: Decoded,
        target: Target,
        stop: Stop<'_>,
    ) -> Result<(Raster, Option<Vec<u8>>), Error> {
        let (edits, Layout { x, y }) = (&self.options.edits, self.framing.layout);
        let Plan { colours, chroma, background, flattens_first } = self.plan(&decoded.raster, target);
        let darkens = self.darkens();
        let [gamma_in, gamma_out] = edits.gamma.unwrap_or([1.0; 2]);
        let padding = [y.offset, x.canvas - x.offset - x.length, y.canvas - y.offset - y.length, x.offset];
        let margin = if edits.grayscale { grey(background) } else { background };

        // Orientation, flip and flop, rotate, trim, crop, the resize within gamma, and sRGB.
        let (mut picture, icc) = self.framing.render(decoded, chroma, colours, background, stop)?;
        let raster = &mut picture;
        if flattens_first {
            compose::flatten(raster, background.on_white());
        }
        if edits.grayscale {
            tone::grayscale(raster, stop)?;
        }
        tone::raise(raster, if darkens { gamma_in } else { 1.0 }, stop)?;
        compose::extend(raster, padding, ExtendWith::Background, margin, stop)?;
        compose::extend(raster, edits.extend, edits.extend_with, margin, stop)?;
        if let Some(side) = edits.median {
            median::median(raster, side, stop)?;
        }
        if let Some(level) = edits.threshold {
            tone::threshold(raster, level, stop)?;
        }
        if let Some(sigma) = edits.blur {
            blur::blur(raster, sigma, stop)?;
        }
        if let Some(by) = edits.modulate {
            tone::modulate(raster, by, stop)?;
        }
        if let Some(how) = edits.sharpen {
            sharpen::sharpen(raster, how, stop)?;
        }
        if let Some(watermark) = self.watermark {
            watermark.mark(raster, edits.marking, stop)?;
        }
        tone::raise(raster, if darkens { 1.0 } else { gamma_in } / gamma_out, stop)?;
        if edits.normalize {
            tone::normalize(raster, stop)?;
        }
        if let Some(colour) = edits.tint {
            tone::tint(raster, colour, stop)?;
        }
        stop.check()?;
        if edits.negate {
            tone::negate(raster);
        }
        if !target.has_alpha {
            compose::flatten(raster, self.options.background.on_white());
        }
        Ok((picture, icc))
    }

    /// Whether there is padding, or there are corners, to fill with the background.
    fn adds_background(&self) -> bool {
        let edits = &self.options.edits;
        let extends = edits.extend != [0; 4] && edits.extend_with == ExtendWith::Background;
        extends || self.framing.is_slanted() || self.framing.layout.is_padded()
    }

    /// Whether a step between the two halves of `gamma` needs the darkened picture. Eight bits of that
    /// lose the shadows, so otherwise the halves are applied as one.
    fn darkens(&self) -> bool {
        let Options { edits, background, .. } = self.options;
        let filters = edits.threshold.is_some() || edits.blur.is_some() || edits.sharpen.is_some();
        let adds_colour =
            self.watermark.is_some() || (self.adds_background() && compose::needs_srgb(*background));
        filters || edits.modulate.is_some() || adds_colour
    }

    fn needs_rgb(&self) -> bool {
        let edits = &self.options.edits;
        edits.grayscale
            || edits.gamma.is_some_and(|[before, after]| self.darkens() || before != after)
            || edits.threshold.is_some()
            || edits.modulate.is_some()
            || edits.normalize
            || edits.tint.is_some()
    }

    /// Unless a step may need whole pixels, a JPEG's chroma goes straight to the size that the encoder takes.
    pub fn chroma(&self, target: Target) -> Chroma {
        let edits = &self.options.edits;
        let composes = self.adds_background() || edits.extend != [0; 4] || self.watermark.is_some();
        let may_convert = self.icc.as_ref().is_some_and(|icc| edits.negate || icc.len() > MAX_KEPT_BYTES);
        if self.needs_rgb() || composes || may_convert { Chroma::Full } else { target.chroma }
    }

    fn plan(&self, source: &Raster, target: Target) -> Plan {
        let Options { edits, background, .. } = self.options;
        let recolours = self.needs_rgb() || edits.negate;

        // What is transparent in one format must not change colour in another, so a format without alpha
        // gets its background last. Where no step could tell, that is done first, which is cheaper.
        let flattens_first = edits.flatten || !(target.has_alpha || recolours);
        let is_opaque = flattens_first || (!target.has_alpha && background.alpha > 0);
        let background = if is_opaque { background.on_white() } else { *background };

        let shows_background = self.adds_background() || (is_opaque && source.alpha.is_some());
        let mixes_colour = self.watermark.is_some() || (shows_background && compose::needs_srgb(background));
        let colours =
            Colours::plan(self.icc.clone(), source.model, recolours || mixes_colour || !target.has_profile);

        let chroma = if colours.converts() { Chroma::Full } else { self.chroma(target) };
        Plan { colours, chroma, background, flattens_first }
    }
}

/// The choices that depend on the frame and the encoder.
struct Plan {
    colours: Colours,
    chroma: Chroma,
    background: Rgba,
    flattens_first: bool,
}

fn grey(colour: Rgba) -> Rgba {
    Rgba { rgb: [Srgb::get().grey(colour.rgb); 3], ..colour }
}

#[cfg(test)]
mod tests;
