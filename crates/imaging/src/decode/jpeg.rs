//! JPEG sources: decoded no larger than needed, and left in their own planes.

use super::{Decoded, EXIF_PREFIX, Header, Pixels, Source, orientation};
use crate::Error;
use crate::codecs::jpeg_reader::Reader;

/// The decoder's own scaling is crude, so the resize must be left at least this much to do.
const MIN_SHRINK_AFTER_DECODE: f64 = 1.15;

pub fn open(bytes: &[u8]) -> Result<Source<'_>, Error> {
    let mut reader = Reader::new(bytes)?;
    let icc = reader.icc_profile()?;
    let orientation = orientation(reader.app1_segments().find(|segment| segment.starts_with(EXIF_PREFIX)));
    let header = Header { size: reader.size(), orientation, icc, lossless: false };
    Ok(Source { header, pixels: Box::new(reader) })
}

impl Pixels for Reader<'_> {
    fn decode(self: Box<Self>, shrink: f64) -> Result<Decoded, Error> {
        // The larger scales in between have no SIMD, and take longer than a whole decode.
        let enough = |&eighths: &u32| shrink * f64::from(eighths) / 8.0 >= MIN_SHRINK_AFTER_DECODE;
        self.read_planes([1, 2, 3, 4].into_iter().find(enough).unwrap_or(8))
    }
}
