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
const BAND_ROWS: usize = 5;
const BANDS: Range<usize> = 4..64;

/// Without prediction, drawings repeat further up than a band reaches. That saves about this share more.
const MISSED_REPEATS: f64 = 0.07;

#[derive(Clone, Copy)]
struct Method {
    predicts: bool,
    strategy: Strategy,
    level: i32,
    /// For [`Effort::Small`], though not for its sample.
    thorough_level: i32,
    /// The share of the bytes that it must save to be worth its time.
    price: f64,
}

/// The only one that suits a palette.
const PLAIN: Method =
    Method { predicts: false, strategy: Strategy::Default, level: 6, thorough_level: 8, price: 0.02 };

const METHODS: [Method; 4] = [
    Method { predicts: true, strategy: Strategy::HuffmanOnly, price: 0.0, ..PLAIN },
    Method { predicts: true, strategy: Strategy::Rle, ..PLAIN },
    Method { predicts: true, strategy: Strategy::Default, level: 4, thorough_level: 6, price: 0.08 },
    PLAIN,
];

pub fn encode(raster: &Raster, effort: Effort, icc: Option<&[u8]>, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
    let direct = Layout::direct(raster, icc.is_some());
    let indexed = direct.indexed(stop)?;
    let (height, is_fast) = (raster.planes[0].height(), effort == Effort::Fast);
    let bands = sample(height, if is_fast { 32 } else { 12 });

    let (mut best, mut least) = ((&direct, PLAIN), f64::INFINITY);
    let ways = METHODS.map(|method| (&direct, method));
    for (layout, method) in indexed.iter().map(|layout| (layout, PLAIN)).chain(ways) {
        let price = if is_fast { method.price } else { 0.0 };
        let cost = (1.0 + price) * estimate(layout, method, &bands, height, stop)?;
        if cost < least {
            (best, least) = ((layout, method), cost);
        }
    }

    let (layout, mut method) = best;
    if !is_fast {
        method.level = method.thorough_level;
    }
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

/// The bytes that all `height` rows would take.
fn estimate(
    layout: &Layout<'_>,
    method: Method,
    bands: &[Range<usize>],
    height: usize,
    stop: Stop<'_>,
) -> Result<f64, Error> {
    let measure = |most_rows: usize| {
        let bands = bands.iter().map(|band| band.start..band.end.min(band.start + most_rows));
        let mut bytes = 0;
        compress(layout, method, bands.clone(), stop, |part| {
            bytes += part.len();
            Ok(())
        })?;
        Ok::<_, Error>((bytes as f64, bands.map(|band| band.len()).sum::<usize>() as f64))
    };
    let (bytes, rows) = measure(BAND_ROWS)?;
    // A band's first row finds no repeats in the rows above it, so it says little of the others.
    let is_misled = method.strategy == Strategy::Default && rows < height as f64;
    let (first_bytes, first_rows) = if is_misled { measure(1)? } else { (0.0, 0.0) };
    let doubt = if is_misled && !method.predicts { MISSED_REPEATS } else { 0.0 };
    let of_row = (1.0 - doubt) * (bytes - first_bytes).max(0.0) / (rows - first_rows);
    Ok(layout.palette_bytes() as f64 + first_bytes / first_rows.max(1.0) + of_row * height as f64)
}

/// Hands over, in parts, one zlib stream of these rows.
fn compress(
    layout: &Layout<'_>,
    Method { predicts, strategy, level, .. }: Method,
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
