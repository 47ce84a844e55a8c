//! Writes grey or RGB planes as a PNG, a row at a time.

use std::io::Write;

use png::{BitDepth, ColorType, Filter, Info};

use crate::plane::interleave;
use crate::raster::{Model, Raster};
use crate::stop::Pace;
use crate::{Error, Stop};

/// Each chunk of pixels costs 12 bytes more.
const CHUNK_BYTES: usize = 256 << 10;

/// Levels of deflate. The highest takes several times as long again.
const QUICK: u8 = 3;
const THOROUGH: u8 = 7;

pub fn encode(raster: &Raster, icc: Option<&[u8]>, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
    write(info(raster, icc), QUICK, Filter::Adaptive, |y| row(raster, y), stop)
}

/// Compresses harder, and uses a palette if one holds every colour.
pub fn compact(raster: &Raster, icc: Option<&[u8]>, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
    let mut info = info(raster, icc);
    let is_plain_grey = info.color_type == ColorType::Grayscale;
    let most = if is_plain_grey { 16 } else { 256 };
    let Some(colours) = colours(raster, most, stop)? else {
        return write(info, THOROUGH, Filter::Adaptive, |y| row(raster, y), stop);
    };
    (info.color_type, info.bit_depth) = (
        ColorType::Indexed,
        match colours.len() {
            ..=2 => BitDepth::One,
            3..=4 => BitDepth::Two,
            5..=16 => BitDepth::Four,
            _ => BitDepth::Eight,
        },
    );
    let entries = || colours.iter().map(|colour| colour.to_be_bytes());
    info.palette = Some(entries().flat_map(|[_, red, green, blue]| [red, green, blue]).collect());
    let alphas: Vec<u8> = entries().map(|[alpha, ..]| alpha).take_while(|&alpha| alpha < 255).collect();
    info.trns = (!alphas.is_empty()).then(|| alphas.into());

    let bits = info.bit_depth as usize;
    let indices = |y| {
        let mut packed = vec![0; (raster.planes[0].width() * bits).div_ceil(8)];
        for (x, colour) in argb(raster, y).enumerate() {
            let index = colours.partition_point(|&other| other < colour) as u8;
            packed[x * bits / 8] |= index << (8 - bits - x * bits % 8);
        }
        packed
    };
    write(info, THOROUGH, Filter::NoFilter, indices, stop)
}

/// Every colour in order, and so the opaque ones last, unless there are more than `most`.
fn colours(raster: &Raster, most: usize, stop: Stop<'_>) -> Result<Option<Vec<u32>>, Error> {
    let (mut colours, mut pace) = (Vec::new(), Pace::new(stop));
    for y in 0..raster.planes[0].height() {
        for colour in argb(raster, y) {
            match colours.binary_search(&colour) {
                Ok(_) => {}
                Err(_) if colours.len() == most => return Ok(None),
                Err(place) => colours.insert(place, colour),
            }
        }
        pace.advance(raster.planes[0].width())?;
    }
    Ok(Some(colours))
}

fn argb(raster: &Raster, y: usize) -> impl Iterator<Item = u32> {
    let [red, green, blue] = [0, 1, 2].map(|index| raster.planes[index % raster.planes.len()].row(y));
    let alpha = raster.alpha.as_ref().map(|alpha| alpha.row(y));
    (0..red.len())
        .map(move |x| u32::from_be_bytes([alpha.map_or(255, |alpha| alpha[x]), red[x], green[x], blue[x]]))
}

fn row(raster: &Raster, y: usize) -> Vec<u8> {
    let width = raster.planes[0].width();
    interleave(raster.planes.iter().chain(&raster.alpha), y * width..(y + 1) * width)
}

fn info<'a>(raster: &Raster, icc: Option<&'a [u8]>) -> Info<'a> {
    let mut info = Info::with_size(raster.size().width, raster.size().height);
    info.icc_profile = icc.map(Into::into);
    info.color_type = match (raster.model, raster.alpha.is_some()) {
        (Model::Grey, false) => ColorType::Grayscale,
        (Model::Grey, true) => ColorType::GrayscaleAlpha,
        (_, false) => ColorType::Rgb,
        (_, true) => ColorType::Rgba,
    };
    info
}

fn write(
    info: Info<'_>,
    level: u8,
    filter: Filter,
    row: impl Fn(usize) -> Vec<u8>,
    stop: Stop<'_>,
) -> Result<Vec<u8>, Error> {
    let (height, mut bytes) = (info.height as usize, Vec::new());
    let mut encoder = png::Encoder::with_info(&mut bytes, info).map_err(Error::encoder)?;
    encoder.set_deflate_compression(png::DeflateCompression::Level(level));
    encoder.set_filter(filter);
    let mut writer = encoder.write_header().map_err(Error::encoder)?;
    let mut stream = writer.stream_writer_with_size(CHUNK_BYTES).map_err(Error::encoder)?;
    let mut pace = Pace::new(stop);
    for packed in (0..height).map(row) {
        stream.write_all(&packed).map_err(Error::encoder)?;
        // Deflate spends as long on a byte as the other codecs do on a pixel.
        pace.advance(packed.len())?;
    }
    stream.finish().map_err(Error::encoder)?;
    writer.finish().map_err(Error::encoder)?;
    Ok(bytes)
}
