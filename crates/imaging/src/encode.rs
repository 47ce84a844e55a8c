//! Brings a raster into the form that its encoder takes.

use crate::codecs::{avif, jpeg_writer, webp};
use crate::plane::interleave;
use crate::raster::{Chroma, Model, Raster, weighted_mean};
use crate::{Error, Format};

/// From this quality up, halved chroma would be the most visible loss.
const FULL_CHROMA_QUALITY: u8 = 90;

/// A format with its settings.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    pub format: Format,
    pub quality: u8,
}

impl Encoding {
    pub fn chroma(self) -> Chroma {
        match self.format {
            Format::Png => Chroma::Full,
            Format::Jpeg | Format::Avif if self.quality >= FULL_CHROMA_QUALITY => Chroma::Full,
            Format::Jpeg | Format::Avif | Format::Webp => Chroma::Half,
        }
    }

    /// Writes the pixels and the profile. No other metadata has a way into a result.
    pub fn encode(self, mut raster: Raster, icc: Option<&[u8]>) -> Result<Vec<u8>, Error> {
        let stays_grey = raster.model == Model::Grey && matches!(self.format, Format::Jpeg | Format::Png);
        match self.format {
            _ if stays_grey => {}
            Format::Png => raster.make_rgb(),
            Format::Jpeg | Format::Webp | Format::Avif => {
                raster.make_ycbcr(Chroma::Full);
                fill_invisible(&mut raster);
                raster.make_ycbcr(self.chroma());
            }
        }
        match self.format {
            Format::Jpeg => jpeg_writer::encode(&raster, &quantisation(self.quality), icc),
            Format::Webp => webp::encode(limited_range(raster), self.quality, icc),
            Format::Avif => avif::encode(&raster, self.quality, icc),
            Format::Png => encode_png(&raster, icc).map_err(Error::encoder),
        }
    }
}

/// Gives invisible pixels the colour of visible ones nearby.
///
/// A lossy codec smears neighbours into each other, so whatever else lay there would show as a
/// fringe, and would cost bytes.
fn fill_invisible(raster: &mut Raster) {
    const BLOCK: usize = 8;
    let Some(alpha) = &raster.alpha else { return };
    let band = alpha.width() * BLOCK;
    for plane in &mut raster.planes {
        let mut fill = 128;
        for (samples, weights) in plane.samples.chunks_mut(band).zip(alpha.samples.chunks(band)) {
            for left in (0..alpha.width()).step_by(BLOCK) {
                let width = BLOCK.min(alpha.width() - left);
                let block =
                    (left..weights.len()).step_by(alpha.width()).flat_map(|start| start..start + width);
                fill = weighted_mean(block.clone().map(|at| (samples[at], weights[at]))).unwrap_or(fill);
                block.filter(|&at| weights[at] == 0).for_each(|at| samples[at] = fill);
            }
        }
    }
}

/// JPEG's steps for luma and chroma, in row order.
///
/// They grow smoothly with frequency, which needs fewer bytes for the same look than the tables
/// in the JPEG standard. `quality` scales them along libjpeg's curve, so its numbers mean what
/// they usually do.
fn quantisation(quality: u8) -> [[u32; 64]; 2] {
    let quality = f32::from(quality);
    let scale = if quality < 50.0 { 50.0 / quality } else { 2.0 - quality / 50.0 };
    let table = |dc: f32, base: f32, growth: f32| {
        std::array::from_fn(|index| {
            let frequency = ((index / 8) as f32).hypot((index % 8) as f32);
            let step = if index == 0 { dc } else { base * (1.0 + growth * frequency.powf(1.2)) };
            (step * scale).round().clamp(1.0, 255.0) as u32
        })
    };
    [table(11.0, 13.5, 0.33), table(8.0, 12.0, 0.4)]
}

/// WebP keeps luma within 16-235 and chroma within 16-240.
fn limited_range(mut raster: Raster) -> Raster {
    for (plane, range) in raster.planes.iter_mut().zip([219, 224, 224]) {
        // Chroma's offset is a little smaller, so that 128 stays neutral.
        let rounding = if range == 219 { 127 } else { 16 };
        for sample in &mut plane.samples {
            *sample = ((u16::from(*sample) * range + rounding) / 255 + 16) as u8;
        }
    }
    raster
}

fn encode_png(raster: &Raster, icc: Option<&[u8]>) -> Result<Vec<u8>, png::EncodingError> {
    let mut info = png::Info::with_size(raster.size().width, raster.size().height);
    info.icc_profile = icc.map(Into::into);
    info.color_type = match (raster.model, raster.alpha.is_some()) {
        (Model::Grey, false) => png::ColorType::Grayscale,
        (Model::Grey, true) => png::ColorType::GrayscaleAlpha,
        (_, false) => png::ColorType::Rgb,
        (_, true) => png::ColorType::Rgba,
    };
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::with_info(&mut bytes, info)?;
    encoder.set_deflate_compression(png::DeflateCompression::Level(3));
    encoder.set_filter(png::Filter::Adaptive);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&interleave(raster.planes.iter().chain(&raster.alpha)))?;
    writer.finish()?;
    Ok(bytes)
}
