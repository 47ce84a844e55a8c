//! JPEG sources: decoded no larger than needed, and left in their own planes.

use super::{Cost, EXIF_PREFIX, Frame, Header, Pixels, Source, orientation};
use crate::codecs::jpeg_reader::Reader;
use crate::{Error, Format, Stop};

/// The decoder's own scaling is crude, so the resize must be left at least this much to do.
const MIN_SHRINK_AFTER_DECODE: f64 = 1.15;

pub fn open(bytes: &[u8]) -> Result<Source<'_>, Error> {
    let mut reader = Reader::new(bytes)?;
    let icc = reader.icc_profile()?;
    let orientation = orientation(reader.app1_segments().find(|segment| segment.starts_with(EXIF_PREFIX)));
    let header = Header { size: reader.size(), orientation, icc, lossless: false, may_have_alpha: false };
    Ok(Source { header, format: Some(Format::Jpeg), animation: None, pixels: Box::new(reader) })
}

/// The larger scales in between have no SIMD, and take longer than a whole decode.
pub fn eighths(shrink: f64) -> u32 {
    let enough = |&eighths: &u32| shrink * f64::from(eighths) / 8.0 >= MIN_SHRINK_AFTER_DECODE;
    [1, 2, 3, 4].into_iter().find(enough).unwrap_or(8)
}

impl Pixels for Reader<'_> {
    fn cost(&self, shrink: f64) -> Cost {
        let coefficients = self.samples(8);
        Cost {
            frame: self.samples(eighths(shrink)),
            // Scans refine one another, so every coefficient is kept until the last, in padded rows.
            working: if self.has_several_scans { 2 * coefficients + coefficients / 16 } else { 0 },
            // A Huffman code for each block's mean takes at least a bit.
            least_file_bytes: if self.is_arithmetic { 0 } else { coefficients / 64 / 8 },
        }
    }

    fn next_frame(&mut self, shrink: f64, stop: Stop<'_>) -> Result<Frame, Error> {
        self.read_planes(eighths(shrink), stop).map(Frame::still)
    }
}
