//! Hands a raster to the encoder of a format.

mod gif;
mod lossy;
mod palette;
mod png;
mod screen;
mod webp_animation;

use crate::codecs::{avif, avif_tuning, jpeg_writer, webp};
use crate::geometry::Size;
use crate::raster::{Chroma, Model, Raster};
use crate::{Effort, Error, Format, Stop};
use gif::Gif;
use lossy::{limited_range, make_lossy_planes, quantisation};
use webp_animation::WebpAnimation;

/// From this quality up, halved chroma would be the most visible loss.
const FULL_CHROMA_QUALITY: u8 = 90;

/// A format with its settings.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    pub format: Format,
    pub quality: u8,
    pub effort: Effort,
    /// Whether single pixels are likely to matter, as in a thumbnail or a screenshot.
    pub has_fine_detail: bool,
}

impl Encoding {
    pub fn chroma(self) -> Chroma {
        match self.format {
            Format::Png | Format::Gif => Chroma::Full,
            Format::Jpeg | Format::Avif if self.quality >= FULL_CHROMA_QUALITY => Chroma::Full,
            Format::Avif if self.has_fine_detail => Chroma::Full,
            Format::Jpeg | Format::Avif | Format::Webp => Chroma::Half,
        }
    }

    /// Writes the pixels and the profile. No other metadata has a way into a result.
    pub fn encode(self, mut raster: Raster, icc: Option<&[u8]>, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
        match self.format {
            Format::Jpeg if raster.model == Model::Grey => {}
            Format::Png => raster.make_grey_or_rgb(),
            Format::Gif => raster.make_rgb(),
            Format::Jpeg | Format::Webp | Format::Avif => {
                make_lossy_planes(&mut raster, self.chroma());
            }
        }
        stop.check()?;
        match self.format {
            Format::Jpeg => jpeg_writer::encode(&raster, &quantisation(self.quality), self.effort, icc, stop),
            Format::Webp => webp::encode(limited_range(raster), self.quality, self.effort, icc, stop),
            Format::Avif => avif::encode(&raster, self.quality, self.effort, icc),
            Format::Gif => Gif::still(raster, stop),
            Format::Png => png::encode(&raster, self.effort, icc, stop),
        }
    }

    /// For a format that [animates](Format::animates). `plays` is 0 for ever.
    pub fn animator(self, size: Size, plays: u32) -> Result<Box<dyn Animator>, Error> {
        Ok(match self.format {
            Format::Webp => Box::new(WebpAnimation::new(self.quality, self.effort, size, plays)?),
            _ => Box::new(Gif::new(size, Some(plays))),
        })
    }

    /// The most bytes that encoding one frame holds at once, with the raster and the file.
    pub fn memory(self, size: Size, has_alpha: bool) -> u64 {
        let (fixed, opaque, with_alpha) = match self.format {
            Format::Jpeg if self.chroma() == Chroma::Half => (0, 3, 3),
            Format::Jpeg => (0, 5, 5),
            Format::Png => (1 << 20, 6, 8),
            Format::Gif => (2 << 20, 12, 13),
            Format::Webp => (2 << 20, 6, 24),
            Format::Avif => return avif_tuning::memory(size, self.chroma(), has_alpha),
        };
        fixed + size.pixels() * if has_alpha { with_alpha } else { opaque }
    }
}

/// A PNG that takes longer to write, for as few bytes as may be.
pub(crate) fn compact_png(mut raster: Raster, icc: Option<&[u8]>, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
    raster.make_grey_or_rgb();
    png::encode(&raster, Effort::Small, icc, stop)
}

/// Writes an animation a frame at a time. The frames are sRGB, with full chroma.
pub(crate) trait Animator {
    fn push(&mut self, frame: Raster, milliseconds: u32, stop: Stop<'_>) -> Result<(), Error>;

    /// The file will have at least this many bytes.
    fn len(&self) -> usize;

    fn finish(self: Box<Self>, stop: Stop<'_>) -> Result<Vec<u8>, Error>;
}
