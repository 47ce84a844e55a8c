//! JPEG sources: decoded no larger than needed, and left in their own planes.

use super::{Cost, Decoded, EXIF_PREFIX, Frame, Header, Pixels, Source, Unused, orientation};
use crate::codecs::jpeg_component::Component;
use crate::codecs::jpeg_reader::Reader;
use crate::container::jpeg::{self, Scan};
use crate::raster::Model;
use crate::resize::MIN_SHRINK_AFTER_SCALING;
use crate::{Error, Format, Stop};

/// For blocks decoded to 1 to 4 samples a side, the last coefficient in zigzag order that they show.
const LAST_SHOWN: [u8; 4] = [0, 4, 12, 24];

/// The error, in levels, that leaving out the last bits of a progressive file may add.
const MAX_ERROR: f64 = 1.5;

struct Jpeg<'a> {
    file: &'a [u8],
    reader: Reader<'a>,
    unused: Unused,
}

pub fn open(file: &[u8]) -> Result<Source<'_>, Error> {
    let mut reader = Reader::new(file)?;
    let icc = reader.icc_profile()?;
    let orientation = orientation(reader.app1_segments().find(|segment| segment.starts_with(EXIF_PREFIX)));
    let header = Header { size: reader.size(), orientation, icc, lossless: false, may_have_alpha: false };
    let pixels = Box::new(Jpeg { file, reader, unused: Unused::default() });
    Ok(Source { header, format: Some(Format::Jpeg), animation: None, pixels })
}

/// The larger scales in between have no SIMD, and take longer than a whole decode.
pub fn eighths(shrink: f64) -> u32 {
    let enough = |&eighths: &u32| shrink * f64::from(eighths) / 8.0 >= MIN_SHRINK_AFTER_SCALING;
    [1, 2, 3, 4].into_iter().find(enough).unwrap_or(8)
}

impl Jpeg<'_> {
    /// The side that each component's blocks are decoded to.
    fn sides(&self, shrink: f64) -> Vec<u32> {
        let halves = self.unused.half_of_chroma && self.reader.model() == Some(Model::YCbCr);
        let side = |(index, component): (usize, Component)| {
            let density = component.density.x.min(component.density.y);
            let wanted = eighths(shrink * density * if halves && index > 0 { 2.0 } else { 1.0 });
            wanted.min(component.largest_side(eighths(shrink)))
        };
        self.reader.components().enumerate().map(side).collect()
    }

    /// The file without the scans that would not show. Most of a progressive file's time goes into them.
    fn coarser(&self, sides: &[u32]) -> Option<Vec<u8>> {
        let components: Vec<_> = self.reader.components().zip(sides).collect();
        let is_needed = |scan: &Scan, all: &[Scan]| {
            let of_scan = components.iter().find(|(component, _)| component.id == scan.component);
            let Some((component, side)) = of_scan.filter(|(_, side)| **side <= 4 && scan.first > 0) else {
                return true;
            };
            let shows = |scan: &Scan| {
                let lost = f64::from((1_u32 << scan.refines_bit) - 1) * component.mean_step(**side);
                scan.first <= LAST_SHOWN[**side as usize - 1]
                    && (scan.refines_bit == 0 || lost * f64::from(**side) / 8.0 > MAX_ERROR)
            };
            // A refinement can only be read on top of all that came before it.
            let builds_on_it = |later: &Scan| {
                later.component == scan.component
                    && later.first > 0
                    && later.refines_bit > 0
                    && (scan.refines_bit == 0 || later.refines_bit <= scan.refines_bit)
            };
            shows(scan) || all.iter().filter(|later| builds_on_it(later)).any(shows)
        };
        jpeg::with_scans(self.file, is_needed)
    }

    fn planes(&mut self, shrink: f64, stop: Stop<'_>) -> Result<Decoded, Error> {
        let (eighths, sides) = (eighths(shrink), self.sides(shrink));
        // A file that is cut off is refused, even if the part that is wanted is there.
        let rows = self.unused.rows_from.filter(|_| jpeg::is_whole(self.file)).unwrap_or(u32::MAX);
        let is_coarse = self.reader.is_progressive && sides.iter().any(|&side| side < 8);
        match is_coarse.then(|| self.coarser(&sides)).flatten() {
            Some(file) => {
                let mut reader = Reader::new(&file)?;
                reader.is_thinned = true;
                reader.read_planes(eighths, &sides, rows, stop)
            }
            None => self.reader.read_planes(eighths, &sides, rows, stop),
        }
    }
}

impl Pixels for Jpeg<'_> {
    fn leave_out(&mut self, unused: Unused) {
        self.unused = unused;
    }

    fn cost(&self, shrink: f64) -> Cost {
        let sides = self.sides(shrink);
        let sum = |side: &dyn Fn(u32) -> u32| -> u64 {
            let planes = self.reader.components().zip(&sides);
            planes.map(|(component, &own)| component.size(side(own)).pixels()).sum()
        };
        let coefficients = sum(&|_| 8);
        // Scans refine one another, so every coefficient that they hold is kept until the last, in padded rows.
        let is_thinned = self.reader.is_progressive && sides.contains(&1) && jpeg::is_whole(self.file);
        let kept = sum(&|side| if is_thinned && side == 1 { 1 } else { 8 });
        let padding = 3 * 128 * u64::from(self.reader.size().width);
        Cost {
            frame: sum(&|side| side),
            working: u64::from(self.reader.has_several_scans)
                * (2 * kept + kept / 16 + padding + self.file.len() as u64),
            // A Huffman code for each block's mean takes at least a bit.
            least_file_bytes: if self.reader.is_arithmetic { 0 } else { coefficients / 64 / 8 },
        }
    }

    fn next_frame(&mut self, shrink: f64, stop: Stop<'_>) -> Result<Frame, Error> {
        self.planes(shrink, stop).map(Frame::still)
    }
}
