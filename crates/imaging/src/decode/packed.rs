//! PNG, WebP and GIF sources, which the `image` crate decodes to packed pixels.

use std::io::Cursor;

use image::codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder};
use image::{ImageDecoder, Limits};

use super::{Decoded, Header, Pixels, Scale, Source, orientation};
use crate::Error;
use crate::geometry::Size;
use crate::plane::{Plane, split};
use crate::raster::{Model, Raster};

/// What a decoder may allocate beyond the declared size: a PNG's metadata is compressed, and a
/// GIF's frame can claim to be larger than the picture.
const SPARE_BYTES: u64 = 64 << 20;

fn at_most(bytes: u64) -> Limits {
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(bytes);
    limits
}

pub fn open_png(bytes: &[u8]) -> Result<Source<'_>, Error> {
    Ok(source(
        PngDecoder::with_limits(Cursor::new(bytes), at_most(SPARE_BYTES)).map_err(Error::broken)?,
        true,
    ))
}

pub fn open_gif(bytes: &[u8]) -> Result<Source<'_>, Error> {
    let mut decoder = GifDecoder::new(Cursor::new(bytes)).map_err(Error::broken)?;
    decoder.set_limits(at_most(decoder.total_bytes() + SPARE_BYTES)).map_err(Error::broken)?;
    Ok(source(decoder, true))
}

pub fn open_webp(bytes: &[u8]) -> Result<Source<'_>, Error> {
    // The decoder can run on past the end of its data. The last byte may be mere padding.
    let declared = u32::from_le_bytes([bytes[4], bytes[5], bytes[6], bytes[7]]) as usize;
    if bytes.len() - 7 < declared {
        return Err(Error::broken("the file is shorter than its RIFF header says"));
    }
    Ok(source(WebPDecoder::new(Cursor::new(bytes)).map_err(Error::broken)?, false))
}

fn source<'a>(mut decoder: impl ImageDecoder + 'a, lossless: bool) -> Source<'a> {
    let (width, height) = decoder.dimensions();
    let orientation = orientation(decoder.exif_metadata().ok().flatten().as_deref());
    let icc = decoder.icc_profile().ok().flatten();
    let header = Header { size: Size::new(width, height), orientation, icc, lossless };
    Source { header, pixels: Box::new(Packed(decoder)) }
}

struct Packed<D>(D);

impl<D: ImageDecoder> Pixels for Packed<D> {
    fn decode(self: Box<Self>, _shrink: f64) -> Result<Decoded, Error> {
        let decoder = self.0;
        let (width, height) = decoder.dimensions();
        let (size, colour) = (Size::new(width, height), decoder.color_type());
        let mut packed = vec![0; decoder.total_bytes() as usize];
        decoder.read_image(&mut packed).map_err(Error::broken)?;
        if colour.bytes_per_pixel() > colour.channel_count() {
            narrow(&mut packed);
        }

        let mut planes = match colour.channel_count() {
            1 => vec![Plane { size, samples: packed }],
            2 => split::<2>(size, packed),
            3 => split::<3>(size, packed),
            _ => split::<4>(size, packed),
        };
        let alpha =
            planes.pop_if(|_| colour.has_alpha()).filter(|alpha| alpha.samples.iter().min() != Some(&255));
        let model = if colour.has_color() { Model::Rgb } else { Model::Grey };
        let scales = vec![Scale { x: 1.0, y: 1.0 }; planes.len()];
        Ok(Decoded { raster: Raster { model, planes, alpha }, scales })
    }
}

/// Rounds 16-bit samples to 8 bits, in place.
fn narrow(samples: &mut Vec<u8>) {
    let count = samples.len() / 2;
    for index in 0..count {
        let wide = u16::from_ne_bytes([samples[2 * index], samples[2 * index + 1]]);
        samples[index] = ((u32::from(wide) + 128) / 257) as u8;
    }
    samples.truncate(count);
}
