//! Writes grey or RGB planes as a PNG, a row at a time.

use std::io::Write;

use crate::plane::interleave;
use crate::raster::{Model, Raster};
use crate::stop::Pace;
use crate::{Error, Stop};

/// Each chunk of pixels costs 12 bytes more.
const CHUNK_BYTES: usize = 256 << 10;

pub fn encode(raster: &Raster, icc: Option<&[u8]>, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
    let size = raster.size();
    let mut info = png::Info::with_size(size.width, size.height);
    info.icc_profile = icc.map(Into::into);
    info.color_type = match (raster.model, raster.alpha.is_some()) {
        (Model::Grey, false) => png::ColorType::Grayscale,
        (Model::Grey, true) => png::ColorType::GrayscaleAlpha,
        (_, false) => png::ColorType::Rgb,
        (_, true) => png::ColorType::Rgba,
    };
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::with_info(&mut bytes, info).map_err(Error::encoder)?;
    encoder.set_deflate_compression(png::DeflateCompression::Level(3));
    encoder.set_filter(png::Filter::Adaptive);
    let mut writer = encoder.write_header().map_err(Error::encoder)?;
    let mut stream = writer.stream_writer_with_size(CHUNK_BYTES).map_err(Error::encoder)?;
    let (width, mut pace) = (size.width as usize, Pace::new(stop));
    for y in 0..size.height as usize {
        let packed = interleave(raster.planes.iter().chain(&raster.alpha), y * width..(y + 1) * width);
        stream.write_all(&packed).map_err(Error::encoder)?;
        // Deflate spends as long on a byte as the other codecs do on a pixel.
        pace.advance(packed.len())?;
    }
    stream.finish().map_err(Error::encoder)?;
    writer.finish().map_err(Error::encoder)?;
    Ok(bytes)
}
