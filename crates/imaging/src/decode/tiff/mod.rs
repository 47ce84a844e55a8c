//! TIFF sources: the first page, a row of strips or tiles at a time.
//!
//! The `tiff` crate reads the tags. It knows few of the ways in which samples make colours, and its LZW
//! takes twice as long as that of the newest `weezl`, so the rest is put together here.

mod chunks;
mod fax;
mod floats;
mod general;
mod samples;
mod tags;

use tiff::tags::Tag;

use super::rows::{Packing, Rows};
use super::{Cost, Frame, Header, Pixels, Scale, Source, Unused};
use crate::geometry::Orientation;
use crate::stop::Pace;
use crate::{Error, Stop};
use chunks::{Chunks, scaled};
use samples::Samples;
use tags::Tags;

const DNG_VERSION: Tag = Tag::Unknown(50_706);

/// The letters alone could be the first pixels of any file.
const CANON_RAW: &[u8] = b"II*\0\x10\0\0\0CR\x02\0";

struct Tiff<'a> {
    file: &'a [u8],
    packing: Packing,
    chunks: Chunks,
    samples: Samples,
    unused: Unused,
}

pub fn open(file: &[u8]) -> Result<Source<'_>, Error> {
    let mut tags = Tags::new(file)?;
    // The first page of these is a preview, or the sensor's own data.
    let is_preview = tags.number(Tag::NewSubfileType, 0)? & 1 == 1 && tags.has(Tag::SubIfd);
    if is_preview || tags.has(DNG_VERSION) || file.starts_with(CANON_RAW) {
        return Err(Error::Unsupported("a camera's raw file"));
    }
    let size = tags.size()?;
    let chunks = Chunks::new(&mut tags, size, file)?;
    let samples = Samples::new(&mut tags, &chunks)?;
    let orientation = Orientation::from_exif(tags.number(Tag::Orientation, 1).unwrap_or(1) as u8);
    let icc = tags.bytes(Tag::IccProfile).filter(|_| samples.follow_profile());
    let packing = samples.packing(size);
    let header = Header {
        size,
        orientation,
        icc,
        lossless: samples.suit_drawings(),
        may_have_alpha: packing.has_alpha,
    };
    let pixels = Box::new(Tiff { file, packing, chunks, samples, unused: Unused::default() });
    Ok(Source { header, format: None, animation: None, pixels })
}

impl Tiff<'_> {
    /// The eighths of its size that the picture is decoded at, and the form of its rows then.
    fn plan(&self, shrink: f64) -> (u32, Packing) {
        // A picture with alpha is promised to be reduced by `Rows` alone.
        let eighths = if self.packing.has_alpha { 8 } else { self.chunks.eighths_for(shrink) };
        (eighths, Packing { size: scaled(self.packing.size, eighths), ..self.packing })
    }
}

impl Pixels for Tiff<'_> {
    fn leave_out(&mut self, unused: Unused) {
        self.unused = unused;
    }

    fn cost(&self, shrink: f64) -> Cost {
        let (eighths, packing) = self.plan(shrink);
        let cost = packing.cost(shrink * f64::from(eighths) / 8.0, self.chunks.memory());
        Cost { least_file_bytes: self.chunks.least_file_bytes(), ..cost }
    }

    fn next_frame(&mut self, shrink: f64, stop: Stop<'_>) -> Result<Frame, Error> {
        let (eighths, packing) = self.plan(shrink);
        let Self { file, chunks, samples, unused, .. } = self;
        chunks.scale(eighths);
        samples.survey(chunks, file, stop)?;
        let mut pace = Pace::new(stop);
        let scale = f64::from(eighths) / 8.0;
        let mut rows = Rows::new(packing, shrink * scale, stop)
            .until(unused.rows_from.map(|row| (f64::from(row) * scale) as u32));
        let (mut row, mut levels) = (vec![0; packing.row_bytes()], Vec::new());
        for band in 0..chunks.bands() {
            if rows.missing() == 0 {
                break;
            }
            let band = chunks.read_band(band, file, &mut pace, stop)?;
            for y in 0..band.rows.min(rows.missing() as usize) {
                if let [chunk] = &band.chunks[..]
                    && samples.are_pixels(chunk)
                {
                    rows.push(&chunk.row(y)[..row.len()])?;
                    continue;
                }
                for chunk in &band.chunks {
                    samples.place(chunk, y, &mut levels, &mut row);
                }
                samples.finish(&mut row);
                rows.push(&row)?;
            }
        }
        let mut decoded = rows.finish()?;
        decoded.scales.iter_mut().for_each(|plane| *plane = Scale { x: plane.x * scale, y: plane.y * scale });
        Ok(Frame::still(decoded))
    }
}
