//! Writes grey or RGB planes as a PNG, in the way that does best on a sample of their rows.
//!
//! No one way suits all pictures. Text and flat colour repeat exactly, and prediction hides that from
//! deflate. A photograph needs prediction, after which looking for repeats costs both time and bytes.

mod filter;
mod layout;

use std::ops::Range;

use zlib_rs::{Deflate, DeflateConfig, DeflateFlush, Status, Strategy};

use crate::raster::Raster;
use crate::stop::Pace;
use crate::{Effort, Error, Stop};
use filter::Filter;
use layout::Layout;

/// Each chunk of pixels costs 12 bytes more.
const CHUNK_BYTES: usize = 128 << 10;

/// The sample is made of bands of this many rows.
const BAND_ROWS: usize = 4;
const BANDS: Range<usize> = 4..64;

#[derive(Clone, Copy)]
struct Method {
    predicts: bool,
    strategy: Strategy,
    level: i32,
}

impl Method {
    /// The quickest first, and last the only one that suits a palette.
    fn all(effort: Effort) -> [Self; 4] {
        let (predicted, plain) = if effort == Effort::Fast { (4, 6) } else { (7, 8) };
        [
            (true, Strategy::HuffmanOnly, 1),
            (true, Strategy::Rle, 1),
            (true, Strategy::Default, predicted),
            (false, Strategy::Default, plain),
        ]
        .map(|(predicts, strategy, level)| Self { predicts, strategy, level })
    }
}

pub fn encode(raster: &Raster, effort: Effort, icc: Option<&[u8]>, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
    let direct = Layout::direct(raster, icc.is_some());
    let indexed = direct.indexed(stop)?;
    let methods = Method::all(effort);
    let ways = methods.map(|method| (&direct, method));
    let height = raster.planes[0].height();
    // A later way must save this share of the bytes to be worth its time.
    let (bands, margin) = match effort {
        Effort::Fast => (sample(height, 32), 0.02),
        Effort::Small => (sample(height, 6), 0.0),
    };
    let share = bands.iter().map(Range::len).sum::<usize>() as f64 / height as f64;

    let (mut best, mut least) = (ways[0], f64::INFINITY);
    for (layout, method) in indexed.iter().map(|layout| (layout, methods[3])).chain(ways) {
        let mut bytes = layout.palette_bytes() as f64;
        compress(layout, method, bands.iter().cloned(), stop, |part| {
            bytes += part.len() as f64 / share;
            Ok(())
        })?;
        if bytes < least * (1.0 - margin) {
            (best, least) = ((layout, method), bytes);
        }
    }

    let (layout, method) = best;
    let mut info = layout.info();
    info.icc_profile = icc.map(Into::into);
    let mut file = Vec::new();
    let encoder = png::Encoder::with_info(&mut file, info).map_err(Error::encoder)?;
    let mut writer = encoder.write_header().map_err(Error::encoder)?;
    compress(layout, method, std::iter::once(0..height), stop, |part| {
        writer.write_chunk(png::chunk::IDAT, part).map_err(Error::encoder)
    })?;
    writer.finish().map_err(Error::encoder)?;
    Ok(file)
}

/// Evenly spaced bands that hold about one in `every` of the rows.
fn sample(height: usize, every: usize) -> Vec<Range<usize>> {
    let count = (height / (every * BAND_ROWS)).clamp(BANDS.start, BANDS.end).min(height.div_ceil(BAND_ROWS));
    let top = |band: usize| (height * (2 * band + 1) / (2 * count)).saturating_sub(BAND_ROWS / 2);
    (0..count).map(|band| top(band)..height.min(top(band) + BAND_ROWS)).collect()
}

/// Hands over, in parts, one zlib stream of these rows.
fn compress(
    layout: &Layout<'_>,
    Method { predicts, strategy, level }: Method,
    bands: impl Iterator<Item = Range<usize>>,
    stop: Stop<'_>,
    mut take: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut deflate = Deflate::new_with_config(DeflateConfig { level, strategy, ..DeflateConfig::default() });
    let (mut part, mut taken) = (vec![0; CHUNK_BYTES], 0);
    let mut feed = |mut input: &[u8], flush: DeflateFlush| loop {
        let (read, filled) = (deflate.total_in(), (deflate.total_out() - taken) as usize);
        let status = deflate.compress(input, &mut part[filled..], flush);
        let has_ended = status.map_err(|error| Error::encoder(error.as_str()))? == Status::StreamEnd;
        input = &input[(deflate.total_in() - read) as usize..];
        let filled = (deflate.total_out() - taken) as usize;
        if has_ended || filled == part.len() {
            take(&part[..filled])?;
            taken = deflate.total_out();
        }
        if has_ended || (input.is_empty() && flush != DeflateFlush::Finish) {
            return Ok::<(), Error>(());
        }
    };

    let (mut filter, mut pace) = (Filter::new(layout.pixel_bytes(), predicts), Pace::new(stop));
    for band in bands {
        if band.start > 0 {
            filter.line(&layout.row(band.start - 1));
        }
        for y in band {
            let line = filter.line(&layout.row(y));
            feed(line, DeflateFlush::NoFlush)?;
            // Deflate spends as long on a byte as the other codecs do on a pixel.
            pace.advance(line.len())?;
        }
    }
    feed(&[], DeflateFlush::Finish)
}
