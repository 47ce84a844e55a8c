//! BMP sources.

use image::codecs::bmp::BmpDecoder;
use image::{ImageDecoder, ImageError};

use super::rows::Packing;
use super::stoppable::{Stoppable, cause};
use super::{Cost, Frame, Header, Pixels, Source};
use crate::geometry::{Orientation, Size};
use crate::raster::Model;
use crate::{Error, Stop};

/// Where the second header starts. The other places count from there.
const INFO: usize = 14;
const OLDEST_INFO_BYTES: u32 = 12;
const NEWEST_INFO_BYTES: u32 = 124;

struct Bmp<'a> {
    file: &'a [u8],
    packing: Packing,
    least_file_bytes: u64,
}

pub fn open(file: &[u8]) -> Result<Source<'_>, Error> {
    let decoder = decoder(file, Stop::NEVER)?;
    let (width, height) = decoder.dimensions();
    let size = Size::new(width, height);
    let packing = Packing { size, model: Model::Rgb, has_alpha: decoder.color_type().has_alpha() };

    let field = |place: usize| {
        file.get(INFO + place..).and_then(<[u8]>::first_chunk).map_or(0, |&bytes| u32::from_le_bytes(bytes))
    };
    let is_oldest = field(0) == OLDEST_INFO_BYTES;
    let bits = field(if is_oldest { 10 } else { 14 }) & 0xFFFF;
    let has_runs = !is_oldest && matches!(field(16), 1 | 2);
    let least_file_bytes = if has_runs { 0 } else { size.pixels() * u64::from(bits) / 8 };
    let has_profile = field(0) == NEWEST_INFO_BYTES && field(56) == u32::from_be_bytes(*b"MBED");
    let icc =
        has_profile.then(|| file.get(INFO + field(112) as usize..)?.get(..field(116) as usize)).flatten();

    let header = Header {
        size,
        orientation: Orientation::default(),
        icc: icc.map(<[u8]>::to_vec),
        lossless: bits <= 8,
        may_have_alpha: packing.has_alpha,
    };
    Ok(Source {
        header,
        format: None,
        animation: None,
        pixels: Box::new(Bmp { file, packing, least_file_bytes }),
    })
}

fn decoder<'a>(file: &'a [u8], stop: Stop<'a>) -> Result<impl ImageDecoder + 'a, Error> {
    BmpDecoder::new(Stoppable::new(file, stop).buffered()).map_err(refusal)
}

fn refusal(error: ImageError) -> Error {
    match error {
        ImageError::IoError(error) => cause(error),
        ImageError::Unsupported(_) => Error::Unsupported("a rare kind of BMP"),
        error => Error::broken(error),
    }
}

impl Pixels for Bmp<'_> {
    fn cost(&self, shrink: f64) -> Cost {
        Cost { least_file_bytes: self.least_file_bytes, ..self.packing.cost(shrink, self.packing.bytes()) }
    }

    fn next_frame(&mut self, shrink: f64, stop: Stop<'_>) -> Result<Frame, Error> {
        let mut packed = vec![0; self.packing.bytes() as usize];
        decoder(self.file, stop)?.read_image(&mut packed).map_err(refusal)?;
        // Many programs declare alpha and leave it all zero. Browsers then show the picture opaque.
        if self.packing.has_alpha && packed.as_chunks::<4>().0.iter().all(|pixel| pixel[3] == 0) {
            packed.as_chunks_mut::<4>().0.iter_mut().for_each(|pixel| pixel[3] = 255);
        }
        self.packing.collect(&packed, shrink, stop).map(Frame::still)
    }
}
