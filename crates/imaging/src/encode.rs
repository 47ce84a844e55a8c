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
            Format::Png | Format::Gif => Chroma::Full,
            Format::Jpeg | Format::Avif if self.quality >= FULL_CHROMA_QUALITY => Chroma::Full,
            Format::Jpeg | Format::Avif | Format::Webp => Chroma::Half,
        }
    }

    /// Writes the pixels and the profile. No other metadata has a way into a result.
    pub fn encode(self, mut raster: Raster, icc: Option<&[u8]>) -> Result<Vec<u8>, Error> {
        let stays_grey = raster.model == Model::Grey && matches!(self.format, Format::Jpeg | Format::Png);
        match self.format {
            _ if stays_grey => {}
            Format::Png | Format::Gif => raster.make_rgb(),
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
            Format::Gif => encode_gif(&raster).map_err(Error::encoder),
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
    let (width, height) = (alpha.width(), alpha.height());
    let across = width.div_ceil(BLOCK);
    let rows_of = |block: usize| {
        let (left, top) = (block % across * BLOCK, block / across * BLOCK);
        (top..height.min(top + BLOCK)).map(move |y| y * width + left..y * width + width.min(left + BLOCK))
    };
    for plane in &mut raster.planes {
        let visible_mean = |block| {
            let pairs =
                rows_of(block).flat_map(|row| plane.samples[row.clone()].iter().zip(&alpha.samples[row]));
            weighted_mean(pairs.map(|(&value, &weight)| (value, weight)))
        };
        let means: Vec<Option<u8>> = (0..across * height.div_ceil(BLOCK)).map(visible_mean).collect();
        let mut fill = means.iter().find_map(|&mean| mean).unwrap_or(128);
        for block in 0..means.len() {
            // With nothing visible here, ahead, below or above, the last colour runs on.
            let nearby = [block, block + 1, block + across, block.wrapping_sub(across)];
            fill = nearby.into_iter().find_map(|block| *means.get(block)?).unwrap_or(fill);
            for row in rows_of(block) {
                for (sample, &weight) in plane.samples[row.clone()].iter_mut().zip(&alpha.samples[row]) {
                    *sample = if weight == 0 { fill } else { *sample };
                }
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

fn encode_gif(raster: &Raster) -> image::ImageResult<Vec<u8>> {
    let colour = if raster.alpha.is_some() { image::ColorType::Rgba8 } else { image::ColorType::Rgb8 };
    let (size, packed) = (raster.size(), interleave(raster.planes.iter().chain(&raster.alpha)));
    let mut bytes = Vec::new();
    image::codecs::gif::GifEncoder::new_with_speed(&mut bytes, 10).encode(
        &packed,
        size.width,
        size.height,
        colour.into(),
    )?;
    Ok(bytes)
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
